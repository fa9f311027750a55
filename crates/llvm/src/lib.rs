//! Readers and a printer for LLVM IR.
