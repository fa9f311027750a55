//! Atomic updates, and the waits and cache controls with which any access keeps its ordering.
//!
//! The sequences are those of the section "Memory Model" in LLVM's "User Guide for AMDGPU Backend". A release waits for
//! what came before, and on CDNA3 writes the L2 cache back if other devices or chiplets are to see it. An acquire waits
//! for the access, and then invalidates the caches that are nearer than its scope.

use warpsmith_ir::*;

use super::alu::pair_of;
use super::masks::Comparison;
use super::{Selector, Words};
use crate::isa::Opcode::{self, *};
use crate::isa::forms::cache::*;
use crate::machine::waits::Counters;
use crate::machine::*;
use crate::space;

/// How far an ordering reaches, with the scopes that the hardware cannot tell apart made one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Wave,
    Group,
    Device,
    System,
}

impl Reach {
    fn of(scope: Scope) -> Self {
        use Scope::*;
        match scope {
            Thread | ThreadOneSpace | Wavefront | WavefrontOneSpace => Self::Wave,
            Block | Workgroup | WorkgroupOneSpace => Self::Group,
            Cluster | ClusterOneSpace | Device | Agent | AgentOneSpace => Self::Device,
            System | SystemOneSpace => Self::System,
        }
    }

    /// CDNA3's scope bits.
    fn bits(self) -> u8 {
        [0, SC0, SC1, SC0 | SC1][self as usize]
    }
}

/// For 32 and for 64 bits, the `Flat` instruction and the LDS one.
fn opcodes(op: RmwOp, has_result: bool) -> Option<[[Opcode; 2]; 2]> {
    Some(match op {
        RmwOp::Xchg => [[FlatAtomicSwapB32, DsStorexchgRtnB32], [FlatAtomicSwapB64, DsStorexchgRtnB64]],
        RmwOp::Add => [[FlatAtomicAddU32, DsAddU32], [FlatAtomicAddU64, DsAddU64]],
        RmwOp::Sub => [[FlatAtomicSubU32, DsSubU32], [FlatAtomicSubU64, DsSubU64]],
        RmwOp::And => [[FlatAtomicAndB32, DsAndB32], [FlatAtomicAndB64, DsAndB64]],
        RmwOp::Or => [[FlatAtomicOrB32, DsOrB32], [FlatAtomicOrB64, DsOrB64]],
        RmwOp::Xor => [[FlatAtomicXorB32, DsXorB32], [FlatAtomicXorB64, DsXorB64]],
        RmwOp::Min => [[FlatAtomicMinI32, DsMinI32], [FlatAtomicMinI64, DsMinI64]],
        RmwOp::Max => [[FlatAtomicMaxI32, DsMaxI32], [FlatAtomicMaxI64, DsMaxI64]],
        RmwOp::UMin => [[FlatAtomicMinU32, DsMinU32], [FlatAtomicMinU64, DsMinU64]],
        RmwOp::UMax => [[FlatAtomicMaxU32, DsMaxU32], [FlatAtomicMaxU64, DsMaxU64]],
        RmwOp::UIncWrap => [[FlatAtomicIncU32, DsIncU32], [FlatAtomicIncU64, DsIncU64]],
        RmwOp::UDecWrap => [[FlatAtomicDecU32, DsDecU32], [FlatAtomicDecU64, DsDecU64]],
        RmwOp::FAdd => {
            [[FlatAtomicAddF32, if has_result { DsAddRtnF32 } else { DsAddF32 }], [FlatAtomicAddF64, DsAddF64]]
        }
        _ => return None,
    })
}

impl Selector<'_> {
    fn wait_for(&mut self, counters: Counters) {
        self.insts.push(Inst::bare(Wait, counters.bits().into()));
    }

    /// Whether all the waves within a reach share their nearest cache, which keeps their accesses in order.
    fn shares_a_cache(&self, reach: Reach) -> bool {
        reach == Reach::Wave || reach == Reach::Group && (self.subtarget.cu_mode || !self.subtarget.is_rdna())
    }

    fn release(&mut self, reach: Reach) {
        if reach >= Reach::Device && !self.subtarget.is_rdna() {
            self.insts.push(Inst::new(BufferWbl2, Mods { cache: reach.bits(), ..Mods::default() }, &[], &[]));
        }
        self.complete(reach);
    }

    fn complete(&mut self, reach: Reach) {
        self.wait_for(match reach {
            Reach::Wave => Counters::empty(),
            Reach::Group if !self.subtarget.is_rdna() => Counters::OTHERS,
            _ => Counters::all(),
        });
    }

    fn invalidate(&mut self, reach: Reach) {
        let caches: &[Opcode] = match reach {
            _ if self.shares_a_cache(reach) => &[],
            _ if !self.subtarget.is_rdna() => &[BufferInv],
            Reach::Group => &[BufferGl0Inv],
            _ => &[BufferGl1Inv, BufferGl0Inv],
        };
        let mods = Mods { cache: if self.subtarget.is_rdna() { 0 } else { reach.bits() }, ..Mods::default() };
        self.insts.extend(caches.iter().map(|&op| Inst::new(op, mods, &[], &[])));
    }

    pub(super) fn fence(&mut self, ordering: Ordering, scope: Scope) {
        let reach = Reach::of(scope);
        if ordering.releases() {
            self.release(reach)
        } else {
            self.complete(reach)
        }
        if ordering.acquires() {
            self.invalidate(reach);
        }
    }

    fn cache_bits(&self, value: Value, reach: Reach) -> u8 {
        let (node, rdna) = (&self.function[value], self.subtarget.is_rdna());
        let (is_load, is_store) = (matches!(node.op, Op::Load { .. }), matches!(node.op, Op::Store { .. }));
        let streams =
            || self.module.metadata.attached(self.function.attachments(value), KnownKind::NonTemporal).is_some();
        let pick = |[on_cdna, load, store]: [u8; 3]| {
            if !rdna {
                on_cdna
            } else if is_load {
                load
            } else {
                store
            }
        };
        match node.op.access().map_or(Ordering::NotAtomic, |access| access.ordering) {
            _ if !is_load && !is_store => pick([if reach == Reach::System { SC1 } else { 0 }, 0, 0]),
            ordering if ordering > Ordering::Unordered => {
                pick([reach.bits(), if self.shares_a_cache(reach) { 0 } else { GLC }, 0])
            }
            _ if node.flags.contains(Flags::VOLATILE) => pick([SC0 | SC1, GLC | DLC, DLC]),
            _ if streams() => pick([NT, SLC | DLC, GLC | SLC | DLC]),
            _ => 0,
        }
    }

    /// Emits an access with all that its ordering needs around it.
    pub(super) fn in_order(
        &mut self,
        value: Value,
        access: Access,
        emit: impl FnOnce(&mut Self, Mods) -> Words,
    ) -> Words {
        let node = &self.function[value];
        let in_space = self.function.address(value).and_then(|ptr| self.ty(ptr).address_space()).unwrap_or(space::FLAT);
        // No other work-group can see LDS, so none can synchronize through it.
        let reach = Reach::of(access.scope).min(if in_space == space::SHARED { Reach::Group } else { Reach::System });
        let (is_volatile, is_load) = (node.flags.contains(Flags::VOLATILE), matches!(node.op, Op::Load { .. }));
        let motion = match access.ordering {
            _ if is_volatile || access.ordering > Ordering::Unordered => Motion::Pinned,
            _ if is_load && (space::is_constant(in_space) || self.module.is_invariant_load(self.function, value)) => {
                Motion::Invariant
            }
            _ => Motion::Plain,
        };
        match access.ordering {
            Ordering::SeqCst if is_load => self.complete(reach),
            ordering if ordering.releases() => self.release(reach),
            _ => {}
        }
        let words = emit(self, Mods { cache: self.cache_bits(value, reach), motion, ..Mods::default() });
        if access.ordering.acquires() && !matches!(node.op, Op::Store { .. }) {
            self.complete(reach);
            self.invalidate(reach);
        } else if is_volatile && in_space != space::SHARED && !access.ordering.is_atomic() {
            self.wait_for(Counters::all() - Counters::OTHERS);
        }
        words
    }

    fn update(
        &mut self,
        value: Value,
        access: Access,
        ops: [Opcode; 2],
        data: [&[Word]; 2],
        has_result: bool,
    ) -> Result<Words> {
        let address = self.address(self.function.operands(value)[0])?;
        self.require(ops[usize::from(address.segment.is_none())])?;
        let words = if has_result { data[0].len() } else { 0 };
        Ok(self.in_order(value, access, |this, mods| {
            this.access(
                ops,
                Mods { cache: mods.cache | if has_result { GLC } else { 0 }, ..mods },
                &address,
                data,
                words,
            )
        }))
    }

    pub(super) fn atomic_update(
        &mut self,
        value: Value,
        op: RmwOp,
        access: Access,
        [ptr, operand]: [Value; 2],
    ) -> Result<Words> {
        let has_result = self.uses[value] > 0 || op == RmwOp::Xchg && self.ty(ptr) == Type::pointer(space::SHARED);
        let data = self.row(operand);
        let ops = opcodes(op, has_result).and_then(|ops| ops.get(data.len() - 1).copied());
        let ops = ops.ok_or_else(|| error!("this atomic update should have been expanded before selection"))?;
        self.update(value, access, ops, [&data, &[]], has_result)
    }

    pub(super) fn compare_and_swap(&mut self, value: Value, access: Access, failure: Ordering) -> Result<Words> {
        let &[ptr, expected, new] = self.function.operands(value) else { unreachable!("a cmpxchg has three operands") };
        let bits = self.width(expected);
        ensure!(bits <= 64, "AMD's processors have no atomics of {bits} bits");
        let ops =
            [[FlatAtomicCmpswapB32, DsCmpstoreRtnB32], [FlatAtomicCmpswapB64, DsCmpstoreRtnB64]][bits as usize / 64];
        let [expected, new] = [expected, new].map(|operand| self.row(operand));
        let expected_first = self.ty(ptr) == Type::pointer(space::SHARED) && !self.subtarget.is_rdna();
        let data: [&[Word]; 2] = if expected_first { [&expected, &new] } else { [&new, &expected] };
        let mut words =
            self.update(value, Access { ordering: access.ordering.join(failure), ..access }, ops, data, true)?;
        let operands = [pair_of(&words), pair_of(&expected)];
        let swapped = self.compare_vectors(Comparison { pred: IntPredicate::Eq, operands, bits });
        words.push(emit!(self, VCndmaskB32, 0, 1, swapped).word());
        self.masks_of_bits.insert(words[words.len() - 1], swapped);
        Ok(words)
    }
}
