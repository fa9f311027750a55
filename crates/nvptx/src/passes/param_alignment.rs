//! Raises the alignment of the parameters and results of functions whose every caller is known, so that they move as
//! vectors.

use warpsmith_ir::{Align, Attr, AttrSet, Module, Pointee, Result, SymbolData, Type};
use warpsmith_passes::symbols::address_taken;

use crate::Nvptx;

const VECTOR_ALIGN: Align = Align::covering(16);

pub fn run(module: &mut Module, _: &Nvptx) -> Result<()> {
    let is_candidate =
        |data: &SymbolData| data.linkage.is_local() && data.prototype().is_some_and(|prototype| !prototype.is_kernel());
    if !module.symbols.values().any(is_candidate) {
        return Ok(());
    }
    let exposed = address_taken(module);
    let Module { symbols, types, .. } = module;
    for (_, data) in symbols.iter_mut().filter(|(symbol, data)| is_candidate(data) && !exposed.contains(*symbol)) {
        let prototype = data.prototype_mut().expect("a candidate is a function");
        let raise = |ty: Type, attributes: &mut AttrSet| {
            let passed = attributes.pointee(Pointee::ByVal).unwrap_or(ty);
            let in_an_array = passed != ty || ty.is_aggregate() || ty.is_vector();
            if in_an_array && attributes.stack_align().unwrap_or(types.align(passed)) < VECTOR_ALIGN {
                attributes.set(Attr::StackAlign(VECTOR_ALIGN));
            }
        };
        let signature = types.signature(prototype.ty);
        raise(signature.result, &mut prototype.attributes.result);
        for (index, &ty) in signature.params.iter().enumerate() {
            raise(ty, prototype.attributes.param_mut(index));
        }
    }
    Ok(())
}
