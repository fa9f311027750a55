//! Runs kernels with no GPU.
