//! The passes that look across functions.

pub mod arguments;
pub mod attributes;
pub mod call_graph;
pub mod globals;
pub mod inline;
