//! What `!nvvm.annotations` still says after the upgrade layer: which variables and parameters are images or managed.

use rustc_hash::FxHashMap;
use warpsmith_ir::{EntitySet, Module, Symbol, keywords};

keywords! {
    /// An opaque object that PTX names with a type of its own.
    pub enum Handle {
        Texture = ".texref",
        Surface = ".surfref",
        Sampler = ".samplerref",
    }
}

#[derive(Default)]
pub struct Annotations {
    /// By symbol, and for a function by parameter.
    handles: FxHashMap<(Symbol, Option<u64>), Handle>,
    managed: EntitySet<Symbol>,
}

impl Annotations {
    pub fn of(module: &Module) -> Self {
        let metadata = &module.metadata;
        let mut found = Self::default();
        for &entry in metadata.named("nvvm.annotations") {
            let Some((subject, pairs)) = metadata.items(entry).split_first() else { continue };
            let Some(symbol) = subject.and_then(|md| module.pointee(metadata.constant(md)?)) else { continue };
            for pair in pairs.chunks_exact(2) {
                let param = pair[1]
                    .and_then(|md| module.metadata_number(md))
                    .filter(|_| module.symbols[symbol].prototype().is_some());
                let handle = match pair[0].and_then(|md| metadata.string(md)) {
                    Some("texture" | "rdoimage") => Handle::Texture,
                    Some("surface" | "wroimage" | "rdwrimage") => Handle::Surface,
                    Some("sampler") => Handle::Sampler,
                    Some("managed") => {
                        found.managed.insert(symbol);
                        continue;
                    }
                    _ => continue,
                };
                found.handles.insert((symbol, param), handle);
            }
        }
        found
    }

    pub fn variable_handle(&self, variable: Symbol) -> Option<Handle> {
        self.handles.get(&(variable, None)).copied()
    }

    pub fn param_handle(&self, function: Symbol, index: usize) -> Option<Handle> {
        self.handles.get(&(function, Some(index as u64))).copied()
    }

    pub fn is_managed(&self, variable: Symbol) -> bool {
        self.managed.contains(variable)
    }
}
