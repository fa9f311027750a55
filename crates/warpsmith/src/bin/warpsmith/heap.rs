//! Memory for a process that lives for milliseconds.
//!
//! A compile of a few thousand instructions spent a tenth of its time in page faults on the heap, and a twelfth in
//! `malloc` and `free` of small blocks. So the heap gets huge pages, and each thread keeps the small blocks that it
//! frees in a list for each size. They never go back to the system, which a library could not afford.
#![allow(unsafe_code, reason = "an allocator; the figures above earn it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::{self, null_mut};

/// Small sizes are rounded up to a multiple of this, which is also their alignment.
const GRAIN: usize = 16;
const CLASSES: usize = 64;
const SLAB: Layout = Layout::new::<[u128; 4096]>();
const _: () = assert!(SLAB.size() >= CLASSES * GRAIN);

struct Lists {
    /// The first free block of each class. A free block starts with the address of the next.
    free: [Cell<*mut u8>; CLASSES],
    /// The part of the latest slab that was never handed out, and its size.
    fresh: Cell<(*mut u8, usize)>,
}

thread_local! {
    // With no destructor, this can be used for as long as its thread runs.
    static LISTS: Lists = const { Lists { free: [const { Cell::new(null_mut()) }; CLASSES], fresh: Cell::new((null_mut(), 0)) } };
}

pub struct Heap;

#[inline]
fn class_of(size: usize, align: usize) -> Option<usize> {
    Some(size.wrapping_sub(1) / GRAIN).filter(|&class| class < CLASSES && align <= SLAB.align())
}

impl Lists {
    #[inline(never)]
    fn carve(&self, size: usize) -> *mut u8 {
        let (block, room) = match self.fresh.get() {
            (block, room) if room >= size => (block, room),
            // SAFETY: the size is not zero.
            _ => (unsafe { System.alloc(SLAB) }, SLAB.size()),
        };
        if !block.is_null() {
            self.fresh.set((block.wrapping_add(size), room - size));
        }
        block
    }
}

// SAFETY: a small block lies in a slab that is never freed, has its class's size, and is on one list or in one user's
// hands. A layout gives the same class when its block comes back, on whichever thread.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(class) = class_of(layout.size(), layout.align()) else { return unsafe { System.alloc(layout) } };
        LISTS.with(|lists| match lists.free[class].get() {
            block if block.is_null() => lists.carve((class + 1) * GRAIN),
            block => lists.free[class].replace(unsafe { block.cast::<*mut u8>().read() }),
        })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match class_of(layout.size(), layout.align()) {
            Some(class) => unsafe {
                block.cast::<*mut u8>().write(LISTS.with(|lists| lists.free[class].replace(block)))
            },
            None => unsafe { System.dealloc(block, layout) },
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if class_of(layout.size(), layout.align()).is_none() {
            return unsafe { System.alloc_zeroed(layout) };
        }
        let block = unsafe { self.alloc(layout) };
        if !block.is_null() {
            unsafe { block.write_bytes(0, layout.size()) };
        }
        block
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        match [old.size(), size].map(|size| class_of(size, old.align())) {
            [None, None] => unsafe { System.realloc(block, old, size) },
            [before, after] if before == after => block,
            _ => unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(size, old.align()));
                if !moved.is_null() {
                    ptr::copy_nonoverlapping(block, moved, old.size().min(size));
                    self.dealloc(block, old);
                }
                moved
            },
        }
    }
}

/// Has glibc keep what is freed, and moves the top of its heap to the start of a stretch of huge pages.
pub fn prepare() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: these only set thresholds, give advice, and allocate blocks that are never touched.
    unsafe {
        const HUGE_PAGE: usize = 2 << 20;
        const RESERVE: usize = 256 << 20;
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * RESERVE as i32);
        libc::mallopt(libc::M_TOP_PAD, RESERVE as i32);
        let top = std::hint::black_box(libc::malloc(HUGE_PAGE / 8));
        // Under a cap on address space that may have failed, and so would every later step of that size.
        libc::mallopt(libc::M_TOP_PAD, 8 << 20);
        let gap = top.align_offset(HUGE_PAGE);
        libc::madvise(top.wrapping_add(gap), RESERVE - HUGE_PAGE, libc::MADV_HUGEPAGE);
        std::hint::black_box(libc::realloc(top, gap.max(1)));
    }
}

#[cfg(test)]
mod tests {
    /// The tests of this program run on its heap.
    #[test]
    fn blocks_keep_their_contents_as_they_grow_shrink_and_change_threads() {
        let filled = |size: usize| Vec::from_iter((0..size).map(|index| (index + size) as u8));
        let grown =
            move |size: usize| filled(size).into_iter().fold(Vec::new(), |all, byte| [all, vec![byte]].concat());
        let mut blocks = std::thread::spawn(move || Vec::from_iter((0..1100).map(grown))).join().unwrap();
        for (size, block) in blocks.iter_mut().enumerate() {
            block.reserve_exact(size * 7 % 1500);
            block.shrink_to(size + size % 40);
            assert!(vec![0u8; size].iter().all(|&byte| byte == 0));
        }
        assert!(blocks.iter().enumerate().all(|(size, block)| *block == filled(size)));
    }
}
