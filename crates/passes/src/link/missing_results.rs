//! Calls that expect a result of a function that has none. Numba declares each `void` function of libdevice as giving
//! a pointer, and never looks at it.

use warpsmith_ir::{AttrSet, CallSiteData, Node, Op, Result, Type, error};

use super::Linker;

impl Linker {
    /// Gives those calls the definition's type, once all is linked. A use of the result is an error.
    pub fn drop_missing_results(&mut self) -> Result<()> {
        if self.missing_results.is_empty() {
            return Ok(());
        }
        self.module.edit_functions(|module, function| {
            let use_counts = function.use_counts();
            for call in function.collect(|node| node.ty != Type::VOID && matches!(node.op, Op::Call { .. })) {
                let Op::Call { site, args } = function[call].op else { continue };
                let Some(callee) = function.callee(call) else { continue };
                let Some(conflict) = self.missing_results.get(&callee) else { continue };
                if use_counts[call] > 0 {
                    return Err(error!("{conflict}").at(call));
                }
                let mut signature = module.types.signature(module.call_sites[site].ty).clone();
                signature.result = Type::VOID;
                let mut data = CallSiteData { ty: module.types.function(signature), ..module.call_sites[site].clone() };
                data.attributes.result = AttrSet::default();
                function[call] = Node::new(Type::VOID, Op::Call { site: module.call_sites.push(data), args });
            }
            Ok(())
        })
    }
}
