//! The accesses that a kernel makes, as the sanitizer and speculation see them.

use super::footprint::Footprint;
use super::sanitizer::{Actor, Manner, Sanitizer};
use super::{Access, FaultKind, Memory, Space};

/// Who follows a launch's accesses. Never both: a sanitized launch runs on one thread.
#[derive(Clone, Debug)]
pub(super) enum Watch {
    Sanitizer(Box<Sanitizer>),
    Footprint { footprint: Footprint, is_speculative: bool },
}

impl Memory {
    /// A kernel's load. `alignment` is a power of two.
    #[inline]
    pub fn load(
        &mut self,
        thread: usize,
        space: Space,
        address: u64,
        size: usize,
        alignment: u64,
    ) -> Result<&[u8], FaultKind> {
        self.count_poll(space, address);
        if self.watch.is_some() {
            self.with_watch(|memory, watch| {
                let bytes = memory.read(thread, space, address, size, alignment)?;
                memory.show(watch, thread, (space, address), bytes, None)
            })?;
        }
        self.read(thread, space, address, size, alignment)
    }

    /// A kernel's store. `alignment` is a power of two.
    #[inline]
    pub fn store(
        &mut self,
        thread: usize,
        space: Space,
        address: u64,
        bytes: &[u8],
        alignment: u64,
    ) -> Result<(), FaultKind> {
        self.note_progress(thread, space, address, bytes);
        if self.watch.is_some() {
            // If it cannot be read, the write below says why.
            self.with_watch(|memory, watch| match memory.read(thread, space, address, bytes.len(), alignment) {
                Ok(old) => memory.show(watch, thread, (space, address), old, Some(bytes)),
                Err(_) => Ok(()),
            })?;
        }
        self.write(thread, space, address, bytes.len(), alignment)?.copy_from_slice(bytes);
        Ok(())
    }

    /// Reports an access to shared memory that the executor keeps itself: a load of `old`, or a store of `new` over it.
    #[inline]
    pub fn observe_shared(
        &mut self,
        thread: usize,
        address: u64,
        old: &[u8],
        new: Option<&[u8]>,
    ) -> Result<(), FaultKind> {
        self.with_watch(|memory, watch| memory.show(watch, thread, (Space::Shared, address), old, new))
    }

    #[inline]
    fn with_watch(&mut self, f: impl FnOnce(&Self, &mut Watch) -> Result<(), FaultKind>) -> Result<(), FaultKind> {
        let Some(mut watch) = self.watch.take() else { return Ok(()) };
        let result = f(self, &mut watch);
        self.watch = Some(watch);
        result
    }

    fn show(
        &self,
        watch: &mut Watch,
        thread: usize,
        (space, address): (Space, u64),
        old: &[u8],
        new: Option<&[u8]>,
    ) -> Result<(), FaultKind> {
        let (space, address) = self.width().resolve(space, address);
        match (watch, space) {
            (Watch::Footprint { is_speculative: true, .. }, Space::Global) if self.manner == Manner::Strong => {
                Err(order_dependent())
            }
            (Watch::Footprint { footprint, .. }, Space::Global) => {
                let touched = if new.is_some() { &mut footprint.written } else { &mut footprint.read };
                touched.insert(address, old.len());
                Ok(())
            }
            (Watch::Sanitizer(sanitizer), Space::Global | Space::Shared) => {
                let access = Access { is_write: new.is_some(), space, address, size: old.len() };
                let key = if space == Space::Shared { self.shared_key(address) } else { address };
                match new {
                    Some(new) => sanitizer.write(self.actor(thread), access, key, [old, new]),
                    None => sanitizer.read(self.actor(thread), access, key, old),
                }
            }
            _ => Ok(()),
        }
    }

    /// `thread` at the instruction that is running.
    pub fn actor(&self, thread: usize) -> Actor {
        Actor { thread, site: self.site, manner: self.manner }
    }

    /// Runs `f` with its accesses made in `manner`.
    #[inline]
    pub fn in_manner<T>(&mut self, manner: Manner, f: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.manner, manner);
        let result = f(self);
        self.manner = before;
        result
    }

    #[inline]
    pub fn sanitizer(&mut self) -> Option<&mut Sanitizer> {
        match self.watch.as_deref_mut()? {
            Watch::Sanitizer(sanitizer) => Some(sanitizer),
            Watch::Footprint { .. } => None,
        }
    }

    /// Comes before anything whose result depends on the blocks that ran earlier. It ends a speculation.
    pub fn require_order(&self) -> Result<(), FaultKind> {
        match self.watch.as_deref() {
            Some(Watch::Footprint { is_speculative: true, .. }) => Err(order_dependent()),
            _ => Ok(()),
        }
    }

    pub(super) fn sanitize(&mut self) {
        self.watch = Some(Box::new(Watch::Sanitizer(Box::default())));
    }

    pub(super) fn record_footprint(&mut self) {
        self.watch = Some(Box::new(Watch::Footprint { footprint: Footprint::default(), is_speculative: false }));
    }

    pub(super) fn speculate(&mut self) {
        self.watch = Some(Box::new(Watch::Footprint { footprint: Footprint::default(), is_speculative: true }));
    }

    fn footprint(&self) -> &Footprint {
        match self.watch.as_deref() {
            Some(Watch::Footprint { footprint, .. }) => footprint,
            _ => unreachable!("the memories of a parallel run record their footprints"),
        }
    }

    /// Whether this copy has read anything that `original` has written.
    pub(super) fn depends_on(&self, original: &Memory) -> bool {
        self.footprint().read.intersects(&original.footprint().written)
    }

    /// Makes the writes that `copy` made.
    pub(super) fn commit(&mut self, copy: &Memory) {
        let mut replay = |address: u64, size: usize| {
            let bytes = copy.read(0, Space::Global, address, size, 1)?;
            self.store(0, Space::Global, address, bytes, 1)
        };
        for run in copy.footprint().written.runs() {
            // A run can span two allocations that touch.
            if replay(run.start, (run.end - run.start) as usize).is_err() {
                for address in run {
                    replay(address, 1).expect("the copy wrote this byte");
                }
            }
        }
    }
}

fn order_dependent() -> FaultKind {
    FaultKind::Unsupported("this depends on earlier blocks, so it cannot run ahead of them".into())
}
