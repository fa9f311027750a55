//! The passes that restructure loops. They take only loops in the form that [`simplify`] gives them.

pub mod hints;
pub mod induction;
pub mod invariants;
mod promotion;
pub mod rotate;
mod shape;
pub mod simplify;
mod trips;
pub mod unroll;
pub mod unswitch;
