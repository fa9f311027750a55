//! PTX has no generic variables. They move to global memory, and their users get the generic address of that.

use warpsmith_ir::{Module, Result, SecondaryMap};
use warpsmith_passes::symbols::{Substitute, substitute};

use crate::{Nvptx, space};

pub fn run(module: &mut Module, _: &Nvptx) -> Result<()> {
    let mut moved = SecondaryMap::new();
    for (symbol, data) in &mut module.symbols {
        if data.address_space == space::GENERIC && data.variable().is_some() && !data.is_reserved() {
            data.address_space = space::GLOBAL;
            moved[symbol] = Some(Substitute { symbol, offset: 0 });
        }
    }
    substitute(module, &moved)
}
