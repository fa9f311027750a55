//! Lowerings that every GPU needs: of what has no instruction and no library to call.

pub mod allocas;
pub mod atomics;
pub mod bulk_memory;
pub mod integer_division;
pub mod kernel_calls;
pub mod kernel_pointers;
pub mod portable;
pub mod private_atomics;
pub mod sizes;
pub mod structors;
pub mod tail_calls;
pub mod variables;
pub mod variadics;
