//! The larger edits that several passes make: copying blocks, and putting the result back into SSA form.

mod cloner;
pub mod scopes;
pub mod ssa;
mod versions;

pub use self::cloner::Cloner;
pub use self::versions::Versions;
