//! Counts the steps that each number takes to reach 1 under the Collatz rule.

#![no_std]
#![feature(abi_ptx, stdarch_nvptx)]

use core::arch::nvptx::{_block_dim_x, _block_idx_x, _thread_idx_x, trap};
use core::iter::successors;

fn steps(start: u32) -> u32 {
    let next = |&n: &u64| (n > 1).then(|| if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
    successors(Some(u64::from(start)), next).count() as u32 - 1
}

/// # Safety
/// `numbers` points to `count` numbers.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn collatz(numbers: *mut u32, count: u32) {
    let index = unsafe { _block_idx_x() * _block_dim_x() + _thread_idx_x() } as u32;
    if index < count {
        let number = unsafe { &mut *numbers.add(index as usize) };
        *number = steps(*number);
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe { trap() }
}
