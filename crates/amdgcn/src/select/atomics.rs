//! Atomic updates.

use warpsmith_ir::{Access, IntPredicate, Ordering, Result, RmwOp, Type, Value, ensure, error};

use super::alu::pair_of;
use super::masks::Comparison;
use super::{Dwords, Selector};
use crate::isa::Opcode;
use crate::isa::Opcode::*;
use crate::isa::forms::cache;
use crate::machine::{Dword, Mods, Motion};
use crate::processor::Features;
use crate::space;

/// For 32 and for 64 bits, the `Flat` instruction and the LDS one.
fn opcodes(op: RmwOp, ty: Type, has_result: bool) -> Option<[[Opcode; 2]; 2]> {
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
        RmwOp::FMin => [[FlatAtomicMinF32, DsMinF32], [FlatAtomicMinF64, DsMinF64]],
        RmwOp::FMax => [[FlatAtomicMaxF32, DsMaxF32], [FlatAtomicMaxF64, DsMaxF64]],
        RmwOp::FAdd if ty == Type::V2F16 => {
            [[FlatAtomicPkAddF16, if has_result { DsPkAddRtnF16 } else { DsPkAddF16 }]; 2]
        }
        RmwOp::FAdd if ty == Type::V2BF16 => {
            [[FlatAtomicPkAddBf16, if has_result { DsPkAddRtnBf16 } else { DsPkAddBf16 }]; 2]
        }
        RmwOp::FAdd => {
            [[FlatAtomicAddF32, if has_result { DsAddRtnF32 } else { DsAddF32 }], [FlatAtomicAddF64, DsAddF64]]
        }
        _ => return None,
    })
}

impl Selector<'_> {
    fn update(
        &mut self,
        value: Value,
        access: Access,
        ops: [Opcode; 2],
        data: [&[Dword]; 2],
        has_result: bool,
    ) -> Result<Dwords> {
        let address = self.address(self.function.operands(value)[0])?;
        self.require(address.pick(ops))?;
        let dwords = if has_result { data[0].len() } else { 0 };
        Ok(self.in_order(value, access, |this, mods| {
            this.access(
                ops,
                Mods { cache: mods.cache | if has_result { cache::RETURN } else { 0 }, ..mods },
                &address,
                data,
                dwords,
            )
        }))
    }

    pub(super) fn atomic_update(
        &mut self,
        value: Value,
        op: RmwOp,
        access: Access,
        [ptr, operand]: [Value; 2],
    ) -> Result<Dwords> {
        let has_result = self.analyses.uses[value] > 0
            || op == RmwOp::Xchg && self.ty(ptr).address_space().is_some_and(space::is_data_share);
        let data = self.row(operand);
        let ops = opcodes(op, self.ty(operand), has_result).and_then(|ops| ops.get(data.len() - 1).copied());
        let ops = ops.ok_or_else(|| error!("this atomic update should have been expanded before selection"))?;
        self.update(value, access, ops, [&data, &[]], has_result)
    }

    pub(super) fn ordered_add(&mut self, [ptr, operand]: [Value; 2]) -> Result<Dwords> {
        let op = FlatAtomicOrderedAddB64;
        self.require(op)?;
        ensure!(
            self.ty(ptr) == Type::pointer(space::GLOBAL) && self.ty(operand) == Type::I64,
            "it takes a global pointer and an i64"
        );
        let address = self.address(ptr)?;
        let data = self.row(operand);
        let mods = Mods { cache: cache::RETURN, motion: Motion::Pinned, ..Mods::default() };
        Ok(self.access([op; 2], mods, &address, [&data, &[]], 2))
    }

    pub(super) fn compare_and_swap(&mut self, value: Value, access: Access, failure: Ordering) -> Result<Dwords> {
        let &[ptr, expected, new] = self.function.operands(value) else { unreachable!("a cmpxchg has three operands") };
        let bits = self.width(expected);
        ensure!(bits <= 64, "AMD's processors have no atomics of {bits} bits");
        let ops =
            [[FlatAtomicCmpswapB32, DsCmpstoreRtnB32], [FlatAtomicCmpswapB64, DsCmpstoreRtnB64]][bits as usize / 64];
        let [expected, new] = [expected, new].map(|operand| self.row(operand));
        let expected_first = self.ty(ptr).address_space().is_some_and(space::is_data_share)
            && !self.subtarget.has(Features::LDS_SWAP_NEW_FIRST);
        let data: [&[Dword]; 2] = if expected_first { [&expected, &new] } else { [&new, &expected] };
        let mut dwords =
            self.update(value, Access { ordering: access.ordering.join(failure), ..access }, ops, data, true)?;
        let operands = [pair_of(&dwords), pair_of(&expected)];
        let swapped = self.compare_vectors(Comparison { pred: IntPredicate::Eq, operands, bits });
        dwords.push(emit!(self, VCndmaskB32, 0, 1, swapped).dword());
        self.in_block.masks_of_bits.insert(dwords[dwords.len() - 1], swapped);
        Ok(dwords)
    }
}
