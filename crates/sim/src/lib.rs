//! Runs kernels with no GPU, as the oracle for the compiler.
//!
//! A [`launch::Launch`] goes to an executor and comes back as a [`launch::Outcome`]. The executors are the IR
//! [`interpreter`], the [`ptx`], [`amdgcn`] and [`r600`] simulators and a real GPU through [`cuda`]. All but the last
//! build on [`runtime`], [`float`] and [`bits`], and share no code with the passes and back ends that they judge.

pub mod amdgcn;
pub mod bits;
pub mod cuda;
pub mod float;
pub mod interpreter;
pub mod launch;
pub mod ptx;
pub mod r600;
pub mod runtime;
