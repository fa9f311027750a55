//! The edits that several passes make, up to copying blocks and putting the result back into SSA form.

mod cloner;
pub mod scopes;
pub mod ssa;
mod versions;

use warpsmith_ir::{Block, Function, Value};

pub use self::cloner::Cloner;
pub use self::versions::Versions;

/// Makes `earlier` promise no more than `later` does. Returns false if it cannot stand for `later`.
pub(crate) fn weaken(function: &mut Function, earlier: Value, later: Value) -> bool {
    if function.attachments(earlier) != function.attachments(later) {
        function.set_attachments(earlier, None);
    }
    let flags = function[later].flags;
    function[earlier].flags &= flags;
    function.range(earlier) == function.range(later)
}

/// Visits each instruction of these blocks with its operands resolved. `visit` may replace it and build before it.
#[inline]
pub(crate) fn walk(function: &mut Function, blocks: &[Block], mut visit: impl FnMut(&mut Function, Block, Value)) {
    for &block in blocks {
        let mut cursor = function.first(block);
        while let Some(value) = cursor {
            cursor = function.next(value);
            function.resolve_operands(value);
            visit(function, block, value);
        }
    }
}
