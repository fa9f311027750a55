//! Constructors and destructors, which a GPU runs in a kernel of one thread that its runtime launches.

use warpsmith_ir::{
    Attr, Attributes, Builder, CallConv, CallSite, CallSiteData, Const, ConstKind, Function, Linkage, Module, Op,
    Prototype, Result, Signature, Symbol, SymbolData, SymbolKind, Type, error,
};

#[derive(Clone, Copy)]
pub struct Entry {
    pub priority: u64,
    pub function: Symbol,
}

pub struct List {
    /// `init` or `fini`.
    pub kind: &'static str,
    /// From the lowest priority up.
    pub entries: Vec<Entry>,
}

impl List {
    pub const KINDS: [&str; 2] = ["init", "fini"];

    /// Takes one of the lists out of a module. `None` if it has no entries.
    pub fn take(module: &mut Module, kind: &'static str) -> Result<Option<Self>> {
        let name = if kind == "init" { "llvm.global_ctors" } else { "llvm.global_dtors" };
        let Some(list) = module.find(name) else { return Ok(None) };
        let malformed = || error!("each entry must be a priority and a function").within(list);
        let mut entries = entries(module, list).ok_or_else(malformed)?;
        module.remove(list);
        entries.sort_by_key(|entry| entry.priority);
        Ok((!entries.is_empty()).then_some(Self { kind, entries }))
    }

    /// Destructors run from the highest priority down.
    pub fn runs_backward(&self) -> bool {
        self.kind == "fini"
    }

    pub fn call_each(&self, b: &mut Builder, module: &Module, site: CallSite) {
        let mut entries = self.entries.clone();
        if self.runs_backward() {
            entries.reverse();
        }
        for entry in entries {
            let callee = b.function.symbol_address(module, entry.function);
            b.call(site, Type::VOID, callee, &[]);
        }
    }
}

/// Adds a kernel with no parameters. `build` makes its body, and is given the site for calls of constructors.
pub fn add_kernel(
    module: &mut Module,
    name: String,
    convention: CallConv,
    attributes: &[(&str, &str)],
    build: impl FnOnce(&mut Builder, &Module, CallSite),
) {
    let ty = module.types.function(Signature { result: Type::VOID, params: [].into(), variadic: false });
    let site = module.call_sites.push(CallSiteData { ty, convention: CallConv::C, attributes: Attributes::default() });
    let mut prototype = Prototype { convention, defined: true, ..Prototype::declaration(ty) };
    for &(key, value) in attributes {
        prototype.attributes.function.set(Attr::String(key.into(), value.into()));
    }
    let data = SymbolData { linkage: Linkage::WeakOdr, ..SymbolData::new(name, SymbolKind::Function(prototype)) };
    let kernel = module.symbols.push(data);
    let mut body = Function::new(kernel, &[]);
    let entry = body.add_block(None);
    let exit = body.terminate(entry, Op::ReturnVoid);
    build(&mut Builder::before(&mut body, &module.types, exit), module, site);
    module.bodies[kernel] = Some(body.into());
}

/// The priorities and functions of a list such as `llvm.global_ctors`; `None` if it holds anything else.
fn entries(module: &Module, list: Symbol) -> Option<Vec<Entry>> {
    let Some(initializer) = module.symbols[list].variable()?.initializer else { return Some(Vec::new()) };
    let entry = |&entry: &Const| {
        let &[priority, function, ..] = module.constants[entry].kind.parts() else { return None };
        let ConstKind::Scalar(priority) = module.constants[priority].kind else { return None };
        let function = module.pointee(function).filter(|&symbol| module.symbols[symbol].prototype().is_some())?;
        Some(Entry { priority, function })
    };
    // A null function ends the list.
    let is_listed = |&&entry: &&Const| {
        module.constants[entry]
            .kind
            .parts()
            .get(1)
            .is_some_and(|&function| module.constants[function].kind != ConstKind::Scalar(0))
    };
    module.constants[initializer].kind.parts().iter().take_while(is_listed).map(entry).collect()
}
