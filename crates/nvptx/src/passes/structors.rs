//! Constructors and destructors. PTX has no sections to list them in, so this follows LLVM's offloading runtime: each
//! gets a constant whose name holds its priority, the runtime gathers those into an array and stores its bounds, and
//! a kernel walks the array. Where no runtime has stored any bounds, the kernel calls this module's own.

use smallvec::smallvec;
use warpsmith_ir::{
    Access, Builder, CallConv, ConstKind, Flags, IntPredicate, Linkage, Module, Result, Symbol, SymbolData, SymbolKind,
    Type, Variable,
};
use warpsmith_passes::lower::structors::{Entry, List, add_kernel};

use super::names;
use crate::{Nvptx, space};

pub fn run(module: &mut Module, _: &Nvptx) -> Result<()> {
    for kind in List::KINDS {
        let kernel = format!("nvptx$device${kind}");
        if let Some(list) = List::take(module, kind)?.filter(|_| module.find(&kernel).is_none()) {
            list_by_name(module, &list);
            make_kernel(module, kernel, &list);
        }
    }
    Ok(())
}

fn add_pointer(module: &mut Module, name: String, space: u32, linkage: Linkage, value: ConstKind) -> Symbol {
    let variable = Variable::new(Type::PTR, Some(module.constant(Type::PTR, value)));
    module.symbols.push(SymbolData {
        address_space: space,
        linkage,
        ..SymbolData::new(name, SymbolKind::Variable(variable))
    })
}

fn list_by_name(module: &mut Module, List { kind, entries }: &List) {
    let unique = names::fingerprint(module);
    for (index, &Entry { priority, function }) in entries.iter().enumerate() {
        let name = format!(
            "__{kind}_array_object_{}_{unique:x}x{index}_{priority}",
            module.symbols[function].name.replace('.', "_")
        );
        add_pointer(module, name, space::CONST, Linkage::External, ConstKind::Symbol(function));
    }
}

fn make_kernel(module: &mut Module, name: String, list: &List) {
    let bounds = ["start", "end"].map(|bound| {
        let name = format!("__{}_array_{bound}", list.kind);
        module
            .find(&name)
            .unwrap_or_else(|| add_pointer(module, name, space::GLOBAL, Linkage::Weak, ConstKind::Scalar(0)))
    });
    add_kernel(module, name, CallConv::PTX_KERNEL, &[("nvvm.maxntid", "1")], |b, module, site| {
        let access = Access::plain(module.types.align(Type::PTR));
        let [start, end] = bounds.map(|bound| {
            let address = b.function.symbol_address(module, bound);
            b.load(Type::PTR, address, access, Flags::empty())
        });
        let is_backward = list.runs_backward();
        let [first, last] = if is_backward { [end, start] } else { [start, end] };
        let walk_the_array = |b: &mut Builder| {
            b.repeat(&[first], |b, at| {
                let step = b.function.signed_constant(Type::I32, if is_backward { -1 } else { 1 });
                let next = b.ptr_add(at[0], step, module.types.size(Type::PTR) as u32, Flags::empty());
                let callee = b.load(Type::PTR, if is_backward { next } else { at[0] }, access, Flags::empty());
                b.call(site, Type::VOID, callee, &[]);
                (smallvec![next], b.icmp(IntPredicate::Ne, next, last))
            });
            smallvec![]
        };
        let call_our_own = |b: &mut Builder| {
            list.call_each(b, module, site);
            smallvec![]
        };
        let is_listed = b.icmp(IntPredicate::Ne, first, last);
        b.either(is_listed, walk_the_array, call_our_own);
    });
}
