//! NVIDIA processors, PTX versions and the NVVM intrinsics.
