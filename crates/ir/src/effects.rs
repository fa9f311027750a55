//! What an instruction may do besides computing its result: the one query behind every pass that moves, merges or
//! deletes code.

use crate::{AttrSet, BulkOp, CallSite, Flags, Function, Marker, Module, Op, Ordering, Pointee, Value};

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

impl Module {
    #[inline]
    pub fn effects(&self, function: &Function, value: Value) -> Effects {
        match function[value].op {
            Op::Binary { op, .. } if !op.is_division() => Effects::empty(),
            Op::PtrAdd { .. } | Op::Cast { .. } | Op::ICmp { .. } | Op::Select(_) | Op::Phi(_) => Effects::empty(),
            Op::Load { access, .. } | Op::Store { access, .. }
                if access.ordering == Ordering::NotAtomic && !function[value].flags.contains(Flags::VOLATILE) =>
            {
                Effects::MAY_TRAP
                    | if let Op::Load { .. } = function[value].op { Effects::READS } else { Effects::WRITES }
            }
            _ => self.uncommon_effects(function, value),
        }
    }

    fn uncommon_effects(&self, function: &Function, value: Value) -> Effects {
        let node = &function[value];
        let accessing = |plain: Effects, ordering: Ordering| {
            let mut effects = plain | Effects::MAY_TRAP;
            if node.flags.contains(Flags::VOLATILE) || ordering > Ordering::Unordered {
                effects |= Effects::OBSERVABLE;
            }
            if ordering > Ordering::Monotonic {
                effects |= Effects::READS | Effects::WRITES;
            }
            effects
        };
        let both = Effects::READS | Effects::WRITES;
        match node.op {
            Op::Binary { op, args: [_, divisor] } if op.is_division() => match function.signed(divisor) {
                Some(0) | None => Effects::MAY_TRAP,
                Some(-1) if op.is_signed() => Effects::MAY_TRAP,
                Some(_) => Effects::empty(),
            },
            Op::Intrinsic { id, .. } => id.effects(),
            // Each run of an alloca gives new memory, so it stays where it is.
            Op::Alloca { .. } => Effects::READS | Effects::MAY_TRAP,
            Op::Load { access, .. } => accessing(Effects::READS, access.ordering),
            Op::Store { access, .. } => accessing(Effects::WRITES, access.ordering),
            Op::AtomicRmw { access, .. } | Op::CmpXchg { access, .. } => accessing(both, access.ordering),
            Op::Fence { ordering, .. } => accessing(both, ordering),
            Op::Bulk { op: BulkOp::Set, .. } => accessing(Effects::WRITES, Ordering::NotAtomic),
            Op::Bulk { .. } | Op::VaArg(_) => accessing(both, Ordering::NotAtomic),
            Op::Call { site, args } => self.call_effects(site, &function[function.list(&args)[0]].op),
            op if op.is_terminator() => Effects::OBSERVABLE,
            _ => Effects::empty(),
        }
    }

    /// What both the call and the callee allow.
    fn call_effects(&self, site: CallSite, callee: &Op) -> Effects {
        let callee_prototype = match *callee {
            Op::Symbol(symbol) => self.symbols[symbol].prototype().map(|prototype| (symbol, prototype)),
            _ => None,
        };
        if let Some(effects) = callee_prototype.and_then(|(_, prototype)| prototype.effects) {
            return effects;
        }
        let attributes = &self.call_sites[site].attributes.function;
        let mut effects = attributes.call_effects();
        let mut convergent = attributes.has(Marker::Convergent);
        if let Op::Asm(asm) = *callee {
            let asm = &self.asms[asm];
            // Front ends leave `convergent` off assembly that shuffles, and mark what touches memory by a side effect.
            convergent = true;
            if asm.side_effects || asm.constraints.contains("~{memory}") {
                effects = Effects::all();
            }
        } else if let Some((symbol, prototype)) = callee_prototype {
            effects &= prototype.attributes.function.call_effects();
            // An intrinsic that no table describes may be a barrier that its declaration does not mark.
            convergent |= prototype.has(Marker::Convergent) || self.symbols[symbol].is_reserved();
        }
        // The copy of a `byval` argument is the caller's read, whatever the callee promises.
        let copies = |params: &[AttrSet]| params.iter().any(|param| param.pointee(Pointee::ByVal).is_some());
        let copies_argument = || {
            copies(&self.call_sites[site].attributes.params)
                || callee_prototype.is_some_and(|(_, prototype)| copies(&prototype.attributes.params))
        };
        if !effects.contains(Effects::READS | Effects::MAY_TRAP) && copies_argument() {
            effects |= Effects::READS | Effects::MAY_TRAP;
        }
        effects.set(Effects::CONVERGENT, convergent);
        effects
    }
}
