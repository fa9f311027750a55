//! What an instruction may do besides computing its result: the one query behind every pass that moves, merges or
//! deletes code.

bitflags::bitflags! {
    /// No bits set means a pure function of the operands, safe to compute anywhere.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    pub struct Effects: u8 {
        /// Reads memory that the program can address.
        const READS = 1;
        /// Writes such memory, or orders other accesses to it.
        const WRITES = 1 << 1;
        /// Must happen, in order with others of its kind: volatile accesses, clocks, hidden state, not returning.
        const OBSERVABLE = 1 << 2;
        /// Communicates with other threads, so the set of threads that reach it together must not change.
        const CONVERGENT = 1 << 3;
        /// Is undefined for some operands, so it cannot be computed speculatively.
        const MAY_TRAP = 1 << 4;
    }
}

impl Effects {
    /// Whether the instruction must stay even when nothing uses its result.
    pub fn must_stay(self) -> bool {
        self.intersects(Self::WRITES | Self::OBSERVABLE)
    }
}
