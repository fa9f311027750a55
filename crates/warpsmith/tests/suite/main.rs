//! The compiler as its users meet it. Nothing here needs LLVM or a GPU.
#![cfg(feature = "cli")]

mod amd_launches;
mod amdgcn;
mod clients;
mod command_line;
mod files;
mod generated;
mod library;
mod limits;
mod linking;
mod lowering;
mod optimizer;
mod passes;
mod r600;
mod refinement;
mod resources;
mod rewrites;
mod semantics;
mod source_lines;
mod support;
mod support_library;
mod threads;
mod variables;
