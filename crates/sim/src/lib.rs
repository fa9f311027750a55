//! Runs kernels with no GPU, as the oracle for the compiler.
//!
//! A [`launch::Launch`] goes to an executor and comes back as a [`launch::Outcome`]. The executors are the [`ptx`]
//! simulator and a real GPU through [`cuda`]. Simulators build on [`runtime`], [`float`] and [`bits`], and share no
//! code with the back ends that they judge.

pub mod bits;
pub mod cuda;
pub mod float;
pub mod launch;
pub mod ptx;
pub mod runtime;
