//! The readers and the printer, through the crate's API.

mod bitcode;
mod errors;
mod limits;
mod printer;
mod support;
mod syntax;
mod upgrade;
