//! Constructors and destructors. PTX has no sections to list them in, so this follows LLVM's offloading runtime: each
//! gets a constant whose name holds its priority, the runtime gathers those into an array and stores its bounds, and
//! a kernel walks the array. Where no runtime has stored any bounds, the kernel calls this module's own.

use smallvec::smallvec;
use warpsmith_ir::*;
use warpsmith_passes::symbols::structors;

use super::names;
use crate::{Nvptx, space};

pub fn run(module: &mut Module, _: &Nvptx) -> Result<()> {
    for (list, kind) in [("llvm.global_ctors", "init"), ("llvm.global_dtors", "fini")] {
        let Some(list) = module.find(list) else { continue };
        let mut entries = structors(module, list)
            .ok_or_else(|| error!("each entry must be a priority and a function").within(list))?;
        module.remove(list);
        let kernel = format!("nvptx$device${kind}");
        if !entries.is_empty() && module.find(&kernel).is_none() {
            entries.sort_by_key(|entry| entry.0);
            list_by_name(module, kind, &entries);
            make_kernel(module, kernel, kind, entries.into_iter().map(|entry| entry.1).collect());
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

fn list_by_name(module: &mut Module, kind: &str, entries: &[(u64, Symbol)]) {
    let unique = names::fingerprint(module);
    for (index, &(priority, function)) in entries.iter().enumerate() {
        let name = format!(
            "__{kind}_array_object_{}_{unique:x}x{index}_{priority}",
            module.symbols[function].name.replace('.', "_")
        );
        add_pointer(module, name, space::CONST, Linkage::External, ConstKind::Symbol(function));
    }
}

/// Constructors run from the lowest priority up, destructors the other way.
fn make_kernel(module: &mut Module, name: String, kind: &str, mut own: Vec<Symbol>) {
    let bounds = ["start", "end"].map(|bound| format!("__{kind}_array_{bound}"));
    let bounds = bounds.map(|name| {
        module
            .find(&name)
            .unwrap_or_else(|| add_pointer(module, name, space::GLOBAL, Linkage::Weak, ConstKind::Scalar(0)))
    });
    let ty = module.types.function(Signature { result: Type::VOID, params: [].into(), variadic: false });
    let site = module.call_sites.push(CallSiteData { ty, convention: CallConv::C, attributes: Attributes::default() });
    let mut prototype = Prototype { convention: CallConv::PTX_KERNEL, defined: true, ..Prototype::declaration(ty) };
    prototype.attributes.function.set(Attr::String("nvvm.maxntid".into(), "1".into()));
    let kernel = module
        .symbols
        .push(SymbolData { linkage: Linkage::WeakOdr, ..SymbolData::new(name, SymbolKind::Function(prototype)) });

    let mut function = Function::new(kernel, &[]);
    let entry = function.add_block(None);
    let exit = function.terminate(entry, Op::ReturnVoid);
    let b = &mut Builder::before(&mut function, &module.types, exit);
    let (access, backward) = (Access::plain(module.types.align(Type::PTR)), kind == "fini");
    let mut bounds = bounds.map(|bound| {
        let address = b.function.symbol_address(module, bound);
        b.load(Type::PTR, address, access, Flags::empty())
    });
    if backward {
        bounds.reverse();
        own.reverse();
    }
    let walk_the_array = |b: &mut Builder| {
        b.repeat(&[bounds[0]], |b, at| {
            let step = b.function.signed_constant(Type::I32, if backward { -1 } else { 1 });
            let next = b.ptr_add(at[0], step, module.types.size(Type::PTR) as u32, Flags::empty());
            let callee = b.load(Type::PTR, if backward { next } else { at[0] }, access, Flags::empty());
            b.call(site, Type::VOID, callee, &[]);
            (smallvec![next], b.icmp(IntPredicate::Ne, next, bounds[1]))
        });
        smallvec![]
    };
    let call_our_own = |b: &mut Builder| {
        for &symbol in &own {
            let callee = b.function.symbol_address(module, symbol);
            b.call(site, Type::VOID, callee, &[]);
        }
        smallvec![]
    };
    let listed = b.icmp(IntPredicate::Ne, bounds[0], bounds[1]);
    b.either(listed, walk_the_array, call_our_own);
    module.bodies[kernel] = Some(function.into());
}
