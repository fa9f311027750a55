//! A program has one data layout: its first module's. Another module may state its own, so long as that changes the
//! size or offsets of nothing that the module keeps in memory.

use warpsmith_ir::{DataLayout, Function, Module, Op, Result, Type, Types, ensure};

/// A module's types as its own layout has them.
pub(super) struct OwnLayout(Types);

impl OwnLayout {
    /// Checks a module's aggregates and variables. `None` if it was read with its own layout.
    pub fn check(module: &Module, stated: Option<DataLayout>) -> Result<Option<Self>> {
        let Some(layout) = stated.filter(|layout| layout != module.types.layout()) else { return Ok(None) };
        let this = Self(module.types.laid_out_by(layout)?);
        let variables = module.symbols.values().filter_map(|data| Some(data.variable()?.ty));
        for ty in module.types.added_aggregates().chain(variables) {
            this.check_type(&module.types, ty)?;
        }
        Ok(Some(this))
    }

    pub fn check_body(&self, types: &Types, function: &Function) -> Result<()> {
        for (_, node) in function.values() {
            match node.op {
                Op::Load { .. } => self.check_type(types, node.ty)?,
                Op::Store { args: [stored, _], .. } => self.check_type(types, function.ty(stored))?,
                Op::Alloca { allocated, .. } => self.check_type(types, allocated)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn check_type(&self, types: &Types, ty: Type) -> Result<()> {
        // Loading a body from bitcode adds only the results of instructions, which no file lays out.
        let is_added_since = ty.is_aggregate() && !self.0.has_aggregate(ty);
        ensure!(
            is_added_since || types.lies_alike(&self.0, ty),
            "its data layout `{}` lays out {} differently from the first module's, `{}`",
            self.0.layout().text(),
            types.display(ty),
            types.layout().text()
        );
        Ok(())
    }
}
