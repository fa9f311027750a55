//! Memory for a process that lives for milliseconds.
//!
//! A compile of a few thousand instructions spent a tenth of its time in page faults on the heap, and a twelfth in
//! `malloc` and `free`. So each thread carves blocks from slabs of one huge page, and keeps those that it frees in a list
//! for each size class. They never go back to the system, which a library could not afford.
//!
//! Each parallel stage of a compile starts threads of its own, so a thread that ends leaves its lists to one that starts.
#![allow(unsafe_code, reason = "an allocator; the figures above earn it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::{self, null_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Every block is aligned to this. Up to [`LARGEST_EXACT`], each multiple of it is a size class.
const GRAIN: usize = 16;
const LARGEST_EXACT: usize = 1 << 10;
/// Above that, each doubling of the size has four classes, so a block wastes less than a fifth of itself.
const STEP_BITS: u32 = 2;
/// Larger blocks are the system's, so that little of a slab is left over.
const LARGEST: usize = 256 << 10;
const CLASSES: usize = Class::of(LARGEST).index + 1;

const HUGE_PAGE: usize = 2 << 20;
const SLAB: Layout = match Layout::from_size_align(HUGE_PAGE, HUGE_PAGE) {
    Ok(layout) => layout,
    Err(_) => unreachable!(),
};

#[derive(Clone, Copy, PartialEq, Eq)]
struct Class {
    index: usize,
    size: usize,
}

impl Class {
    /// The least that holds `size` bytes, which is more than none.
    #[inline]
    const fn of(size: usize) -> Self {
        let last = size - 1;
        if size <= LARGEST_EXACT {
            return Self { index: last / GRAIN, size: size.next_multiple_of(GRAIN) };
        }
        let shift = last.ilog2() - STEP_BITS;
        let doublings = (last.ilog2() - LARGEST_EXACT.ilog2()) as usize;
        let step = (last >> shift) - (1 << STEP_BITS);
        Self { index: LARGEST_EXACT / GRAIN + (doublings << STEP_BITS) + step, size: ((last >> shift) + 1) << shift }
    }
}

struct Lists {
    /// The first free block of each class. A free block starts with the address of the next.
    free: [Cell<*mut u8>; CLASSES],
    /// The part of the latest slab that was never handed out, and its size.
    fresh: Cell<(*mut u8, usize)>,
}

thread_local! {
    // With no destructor, this can be used for as long as its thread runs.
    static LISTS: Lists = const { Lists::new() };
    static AT_EXIT: LeaveLists = const { LeaveLists };
}

/// The lists of threads that have ended, with a slot for each thread that a compile may have. A lock could allocate.
static LEFT: [AtomicPtr<Lists>; 64] = [const { AtomicPtr::new(null_mut()) }; _];

struct LeaveLists;

impl Drop for LeaveLists {
    fn drop(&mut self) {
        // SAFETY: the size is not zero.
        let left = unsafe { System.alloc(Layout::new::<Lists>()) }.cast::<Lists>();
        if !left.is_null() {
            let moved = Lists::new();
            LISTS.with(|lists| lists.swap(&moved));
            // SAFETY: it was allocated for this.
            unsafe { left.write(moved) };
            for slot in &LEFT {
                if slot.compare_exchange(null_mut(), left, Release, Relaxed).is_ok() {
                    break;
                }
            }
        }
    }
}

fn take_left_lists() -> Option<Lists> {
    let left = LEFT.iter().map(|slot| slot.swap(null_mut(), Acquire)).find(|left| !left.is_null())?;
    // SAFETY: `LeaveLists` allocated and wrote it, and the swap made it ours alone.
    unsafe {
        let lists = left.read();
        System.dealloc(left.cast(), Layout::new::<Lists>());
        Some(lists)
    }
}

pub struct Heap;

#[inline]
fn class_of(size: usize, align: usize) -> Option<Class> {
    ((1..=LARGEST).contains(&size) && align <= GRAIN).then(|| Class::of(size))
}

fn new_slab() -> *mut u8 {
    // SAFETY: the size is not zero.
    let slab = unsafe { System.alloc(SLAB) };
    #[cfg(target_os = "linux")]
    if !slab.is_null() {
        // SAFETY: this is only advice, about memory that is ours.
        unsafe { libc::madvise(slab.cast(), SLAB.size(), libc::MADV_HUGEPAGE) };
    }
    slab
}

impl Lists {
    const fn new() -> Self {
        Self { free: [const { Cell::new(null_mut()) }; CLASSES], fresh: Cell::new((null_mut(), 0)) }
    }

    fn swap(&self, other: &Self) {
        for (first, other_first) in self.free.iter().zip(&other.free) {
            first.swap(other_first);
        }
        self.fresh.swap(&other.fresh);
    }

    #[inline(never)]
    fn carve(&self, size: usize) -> *mut u8 {
        let is_first = self.fresh.get().0.is_null();
        if is_first && AT_EXIT.try_with(|_| ()).is_err() {
            // The thread has left its lists already, and a slab would be lost with it.
            // SAFETY: the size is a class's, so it is not zero.
            return unsafe { System.alloc(Layout::from_size_align_unchecked(size, GRAIN)) };
        }
        if is_first && let Some(left) = take_left_lists() {
            // This loses only what the thread freed before it first needed a block.
            self.swap(&left);
        }
        let (block, room) = match self.fresh.get() {
            (block, room) if room >= size => (block, room),
            _ => (new_slab(), SLAB.size()),
        };
        if !block.is_null() {
            self.fresh.set((block.wrapping_add(size), room - size));
        }
        block
    }
}

// SAFETY: a block with a class never goes back to the system, has its class's size, and is on one list or in one user's
// hands. A layout gives the same class when its block comes back, on whichever thread.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(class) = class_of(layout.size(), layout.align()) else { return unsafe { System.alloc(layout) } };
        LISTS.with(|lists| match lists.free[class.index].get() {
            block if block.is_null() => lists.carve(class.size),
            block => lists.free[class.index].replace(unsafe { block.cast::<*mut u8>().read() }),
        })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match class_of(layout.size(), layout.align()) {
            Some(class) => unsafe {
                block.cast::<*mut u8>().write(LISTS.with(|lists| lists.free[class.index].replace(block)))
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

/// Asks glibc to keep the large blocks that are freed, and not to fault their pages in again.
pub fn prepare() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: these only set thresholds.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 512 << 20);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::{CLASSES, Class, GRAIN, HUGE_PAGE, LARGEST};

    #[test]
    fn each_size_has_a_class_that_holds_it() {
        let mut sizes = [None; CLASSES];
        for size in 1..=LARGEST {
            let class = Class::of(size);
            assert!(class.size >= size && class.size.is_multiple_of(GRAIN));
            assert_eq!(*sizes[class.index].get_or_insert(class.size), class.size);
        }
    }

    #[test]
    fn threads_that_follow_each_other_share_their_memory() {
        let slab_of_a_block = || {
            let block = std::hint::black_box(vec![1u8; 100]);
            block.as_ptr().addr() / HUGE_PAGE
        };
        let slabs = HashSet::<usize>::from_iter((0..200).map(|_| std::thread::spawn(slab_of_a_block).join().unwrap()));
        assert!(slabs.len() < 50, "200 threads took {} slabs", slabs.len());
    }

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
