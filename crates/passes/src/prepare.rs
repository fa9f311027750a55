//! What must hold of a module before any pass looks at it: no kernel is called, so passes may trust what a launch
//! guarantees of a kernel's arguments and size.

use warpsmith_ir::{Attr, Module, Result};

use crate::lower::kernel_calls;

pub fn run(module: &mut Module) -> Result<()> {
    kernel_calls::run(module)
}

/// Says in every function what an option has said, since passes ask the function.
pub fn flush_f32_denormals(module: &mut Module) {
    let mode = Attr::String("denormal-fp-math-f32".into(), "preserve-sign,preserve-sign".into());
    for prototype in
        module.symbols.values_mut().filter_map(|data| data.prototype_mut()).filter(|prototype| prototype.defined)
    {
        prototype.attributes.function.set(mode.clone());
    }
}

/// The same for the functions that do not say otherwise.
pub fn add_default_attribute(module: &mut Module, key: &str, value: &str) {
    for prototype in module.symbols.values_mut().filter_map(|data| data.prototype_mut()) {
        if prototype.defined && prototype.string(key).is_none() {
            prototype.attributes.function.set(Attr::String(key.into(), value.into()));
        }
    }
}
