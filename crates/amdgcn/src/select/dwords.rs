//! Arithmetic on single dwords. It folds constants, picks the unit, and keeps track of how wide each result can be, so
//! that extensions which would change nothing are left out.

use super::Selector;
use super::operand::Operand;
use crate::isa::Opcode;
use crate::isa::Opcode::*;
use crate::machine::Dword;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum IntOp {
    Add,
    Sub,
    Mul,
    UMulHigh,
    SMulHigh,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
    UMin,
    UMax,
    SMin,
    SMax,
}

impl IntOp {
    /// The scalar instruction and the vector one.
    fn opcodes(self) -> [Opcode; 2] {
        match self {
            Self::Add => [SAddU32, VAddNcU32],
            Self::Sub => [SSubU32, VSubNcU32],
            Self::Mul => [SMulI32, VMulLoU32],
            Self::UMulHigh => [SMulHiU32, VMulHiU32],
            Self::SMulHigh => [SMulHiI32, VMulHiI32],
            Self::And => [SAndB32, VAndB32],
            Self::Or => [SOrB32, VOrB32],
            Self::Xor => [SXorB32, VXorB32],
            Self::Shl => [SLshlB32, VLshlrevB32],
            Self::LShr => [SLshrB32, VLshrrevB32],
            Self::AShr => [SAshrI32, VAshrrevI32],
            Self::UMin => [SMinU32, VMinU32],
            Self::UMax => [SMaxU32, VMaxU32],
            Self::SMin => [SMinI32, VMinI32],
            Self::SMax => [SMaxI32, VMaxI32],
        }
    }

    fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::LShr | Self::AShr)
    }

    fn evaluate(self, a: u32, b: u32) -> u32 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::UMulHigh => ((u64::from(a) * u64::from(b)) >> 32) as u32,
            Self::SMulHigh => ((i64::from(a as i32) * i64::from(b as i32)) >> 32) as u32,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a.wrapping_shl(b),
            Self::LShr => a.wrapping_shr(b),
            Self::AShr => (a as i32).wrapping_shr(b) as u32,
            Self::UMin => a.min(b),
            Self::UMax => a.max(b),
            Self::SMin => (a as i32).min(b as i32) as u32,
            Self::SMax => (a as i32).max(b as i32) as u32,
        }
    }
}

/// What is known of a dword from the instruction that made it.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    /// It is the zero extension of this many bits.
    pub unsigned: u32,
    /// It is the sign extension of this many.
    pub signed: u32,
    /// It is all copies of this dword's sign bit.
    pub sign_of: Option<Dword>,
}

impl Default for Range {
    fn default() -> Self {
        Self::unsigned(32)
    }
}

impl Range {
    pub fn unsigned(bits: u32) -> Self {
        Self { unsigned: bits.min(32), signed: (bits + 1).min(32), sign_of: None }
    }

    pub fn signed(bits: u32) -> Self {
        Self { signed: bits.clamp(1, 32), ..Self::default() }
    }

    /// Of a dword that is one of the two, or made of their bits.
    pub fn either(self, other: Self) -> Self {
        Self { unsigned: self.unsigned.max(other.unsigned), signed: self.signed.max(other.signed), sign_of: None }
    }

    fn after(op: IntOp, a: Self, b: Self, constant: Option<u32>) -> Self {
        let both = |unsigned: u32, signed: u32| Self {
            signed: signed.min(unsigned + 1).clamp(1, 32),
            ..Self::unsigned(unsigned)
        };
        let widest = a.either(b);
        match (op, constant.map(|amount| amount % 32)) {
            (IntOp::Add, _) => both(widest.unsigned + 1, widest.signed + 1),
            (IntOp::Sub, _) => Self::signed(widest.signed + 1),
            (IntOp::Mul, _) => both(a.unsigned + b.unsigned, a.signed + b.signed),
            (IntOp::UMulHigh, _) => Self::unsigned((a.unsigned + b.unsigned).saturating_sub(32)),
            (IntOp::And | IntOp::UMin, _) => both(a.unsigned.min(b.unsigned), widest.signed),
            (IntOp::Shl, Some(amount)) => both(a.unsigned + amount, a.signed + amount),
            (IntOp::LShr, amount) => Self::unsigned(a.unsigned.saturating_sub(amount.unwrap_or(0))),
            (IntOp::AShr, amount) => Self::signed(a.signed.saturating_sub(amount.unwrap_or(0))),
            (IntOp::Shl | IntOp::SMulHigh, _) => Self::default(),
            _ => widest,
        }
    }
}

impl Selector<'_> {
    #[inline]
    pub(super) fn range(&self, dword: Dword) -> Range {
        match dword {
            Dword::Virtual(reg) => self.facts.ranges[reg],
            Dword::Constant(bits) => Range {
                signed: 33 - bits.leading_zeros().max(bits.leading_ones()),
                ..Range::unsigned(32 - bits.leading_zeros())
            },
            _ => Range::default(),
        }
    }

    #[inline]
    pub(super) fn set_range(&mut self, dword: Dword, range: Range) -> Dword {
        if let Dword::Virtual(reg) = dword {
            self.facts.ranges[reg] = range;
        }
        dword
    }

    pub(super) fn int(&mut self, op: IntOp, a: impl Into<Dword>, b: impl Into<Dword>) -> Dword {
        let [a, b] = [a.into(), b.into()].map(|dword| if dword == Dword::Undefined { Dword::ZERO } else { dword });
        let commutes = !op.is_shift() && op != IntOp::Sub;
        let (a, b) = if commutes && a.constant().is_some() { (b, a) } else { (a, b) };
        if let Some(simpler) = self.simplify(op, a, b) {
            return simpler;
        }
        if op == IntOp::Or
            && let Some(joined) = self.join_bytes(a, b)
        {
            return joined;
        }
        let [scalar, vector] = op.opcodes();
        let ranges = [a, b].map(|dword| self.range(dword));
        let fit = |bits: fn(&Range) -> u32| ranges.iter().all(|range| bits(range) <= 24);
        let result = match op {
            _ if self.are_scalar(&[a, b]) && self.subtarget.has_instruction(scalar) => {
                self.fused_scalars(op, a, b).unwrap_or_else(|| emit!(self, scalar, a, b))
            }
            _ if op.is_shift() => emit!(self, vector, b, a),
            // A full multiplication runs at a quarter of the rate.
            IntOp::Mul if fit(|range| range.unsigned) => emit!(self, VMulU32U24, a, b),
            IntOp::Mul if fit(|range| range.signed) => emit!(self, VMulI32I24, a, b),
            IntOp::UMulHigh if fit(|range| range.unsigned) => emit!(self, VMulHiU32U24, a, b),
            _ => emit!(self, vector, a, b),
        };
        if let Some(constant) = b.constant().filter(|_| self.is_vector(a)) {
            self.note_operation(result.dword(), op, a, constant);
        }
        let sign_of = Some(a).filter(|_| op == IntOp::AShr && b == Dword::Constant(31));
        self.set_range(result.dword(), Range { sign_of, ..Range::after(op, ranges[0], ranges[1], b.constant()) })
    }

    /// One scalar instruction for this operation and the one before it. That one goes if nothing else uses it.
    fn fused_scalars(&mut self, op: IntOp, a: Dword, b: Dword) -> Option<Operand> {
        match op {
            IntOp::Add if self.subtarget.has_instruction(SLshl1AddU32) => {
                let scaled = |dword: Dword, other: Dword| match self.recent_operands(dword, SLshlB32)? {
                    [base, Dword::Constant(amount @ 1..=4)] => Some((base, amount, other)),
                    _ => None,
                };
                let (base, amount, addend) = scaled(a, b).or_else(|| scaled(b, a))?;
                let fused = [SLshl1AddU32, SLshl2AddU32, SLshl3AddU32, SLshl4AddU32][amount as usize - 1];
                Some(emit!(self, fused, base, addend))
            }
            // `(x ^ sign) - sign`, with which signed division starts.
            IntOp::Sub => {
                let signed = self.range(b).sign_of?;
                let flipped = self.recent_operands(a, SXorB32)?;
                (flipped == [signed, b] || flipped == [b, signed]).then(|| emit!(self, SAbsI32, signed))
            }
            _ => None,
        }
    }

    fn simplify(&mut self, op: IntOp, a: Dword, b: Dword) -> Option<Dword> {
        use IntOp::*;
        let (Dword::Constant(constant), width) = (b, self.range(a).unsigned) else { return None };
        Some(match (op, constant) {
            _ if let Dword::Constant(other) = a => op.evaluate(other, constant).into(),
            (Add | Sub | Or | Xor | Shl | LShr | AShr | UMax, 0) | (Mul, 1) => a,
            (Mul | And | UMulHigh | SMulHigh | UMin, 0) | (Or, u32::MAX) => b,
            (UMulHigh, 1) => Dword::ZERO,
            (And, _) if constant.trailing_ones() >= width => a,
            (And, _) if constant.trailing_zeros() >= width => Dword::ZERO,
            (LShr, ..32) if constant >= width => Dword::ZERO,
            (UMulHigh, _) if width <= constant.leading_zeros() => Dword::ZERO,
            (UMulHigh, 2..) if constant.is_power_of_two() => self.int(LShr, a, 32 - constant.ilog2()),
            (AShr, _) if width < 32 => self.int(LShr, a, b),
            (AShr, _) if self.range(a).signed == 1 => a,
            (Mul, _) if constant.is_power_of_two() => self.int(Shl, a, constant.ilog2()),
            (Mul, 3..) if (constant - 1).is_power_of_two() && width > 24 && self.is_vector(a) => {
                let raised = self.int(Shl, a, constant.ilog2());
                self.int(Add, raised, a)
            }
            (Mul, u32::MAX) => self.int(Sub, 0, a),
            (Shl, ..32)
                if let Some((whole, offset)) = self.shifted_down(a)
                    && offset == constant =>
            {
                self.int(And, whole, u32::MAX << constant)
            }
            (Shl, ..32)
                if let Some((whole, mask)) = self.masked(a)
                    && !mask << constant == 0 =>
            {
                self.int(Shl, whole, b)
            }
            (And, _)
                if constant.trailing_ones() == constant.count_ones()
                    && self.shifted_down(a).is_some_and(|(_, skipped)| skipped + constant.count_ones() <= 32) =>
            {
                self.field(a, 0, constant.count_ones(), false)
            }
            _ => return None,
        })
    }

    /// The dword that one has just been shifted down from, and how far.
    fn shifted_down(&self, dword: Dword) -> Option<(Dword, u32)> {
        let [whole, amount] = match self.is_vector(dword) {
            true => self.recent_operands(dword, VLshrrevB32).map(|[amount, whole]| [whole, amount])?,
            false => self.recent_operands(dword, SLshrB32)?,
        };
        Some((whole, amount.constant()? % 32)).filter(|_| whole.reg().is_some())
    }

    /// The dword that one has just been masked out of, and the mask.
    fn masked(&self, dword: Dword) -> Option<(Dword, u32)> {
        match self.recent_operands(dword, if self.is_vector(dword) { VAndB32 } else { SAndB32 })? {
            [Dword::Constant(mask), whole] | [whole, Dword::Constant(mask)] => Some((whole, mask)),
            _ => None,
        }
    }

    /// The lowest `bits` of a dword, extended to all of it.
    pub(super) fn extend_dword(&mut self, dword: Dword, bits: u32, signed: bool) -> Dword {
        self.field(dword, 0, bits, signed)
    }

    /// `bits` of a dword from `offset` up, extended to all of it.
    pub(super) fn field(&mut self, dword: Dword, offset: u32, bits: u32, signed: bool) -> Dword {
        let range = self.range(dword);
        let end = offset + bits;
        let result = match (signed, dword) {
            (true, _) if range.signed <= end => return self.int(IntOp::AShr, dword, offset),
            (false, _) if range.unsigned <= end => return self.int(IntOp::LShr, dword, offset),
            _ if let Some((whole, skipped)) = self.shifted_down(dword)
                && skipped + end <= 32 =>
            {
                return self.field(whole, skipped + offset, bits, signed);
            }
            (false, _) if offset == 0 => return self.int(IntOp::And, dword, !(u32::MAX << bits)),
            (_, Dword::Constant(_) | Dword::Undefined) => {
                let raised = self.int(IntOp::Shl, dword, 32 - end);
                return self.int(if signed { IntOp::AShr } else { IntOp::LShr }, raised, 32 - bits);
            }
            _ if self.is_vector(dword) => emit!(self, if signed { VBfeI32 } else { VBfeU32 }, dword, offset, bits),
            _ if (offset, bits) == (0, 8) => emit!(self, SSextI32I8, dword),
            _ if (offset, bits) == (0, 16) => emit!(self, SSextI32I16, dword),
            _ => emit!(self, if signed { SBfeI32 } else { SBfeU32 }, dword, bits << 16 | offset),
        };
        if !signed && self.is_vector(dword) {
            self.note_bytes(result.dword(), dword, offset as i32, !(u32::MAX << bits));
        }
        self.set_range(result.dword(), if signed { Range::signed(bits) } else { Range::unsigned(bits) })
    }

    /// The 32 bits of `[low, high]` from `amount` up, which counts modulo 32.
    pub(super) fn funnel(&mut self, [low, high]: [Dword; 2], amount: Dword) -> Dword {
        match amount.constant().map(|amount| amount % 32) {
            Some(0) => low,
            Some(amount) if self.are_scalar(&[low, high]) || [low, high].contains(&Dword::ZERO) => {
                let parts = [self.int(IntOp::LShr, low, amount), self.int(IntOp::Shl, high, 32 - amount)];
                self.int(IntOp::Or, parts[0], parts[1])
            }
            None if self.are_scalar(&[low, high, amount]) => {
                let amount = self.int(IntOp::And, amount, 31);
                emit!(self, SLshrB64, [low, high], amount).dword()
            }
            constant => emit!(self, VAlignbitB32, high, low, constant.map_or(amount, Dword::Constant)).dword(),
        }
    }

    /// The bits of `chosen` where `mask` has ones, and of `other` elsewhere.
    pub(super) fn blend(&mut self, mask: u32, chosen: Dword, other: Dword) -> Dword {
        if self.are_scalar(&[chosen, other]) || chosen.constant().or(other.constant()) == Some(0) {
            let parts = [self.int(IntOp::And, chosen, mask), self.int(IntOp::And, other, !mask)];
            return self.int(IntOp::Or, parts[0], parts[1]);
        }
        emit!(self, VBfiB32, mask, chosen, other).dword()
    }

    /// An operation of one operand, on whichever unit has the dword.
    pub(super) fn unary(&mut self, [scalar, vector]: [Opcode; 2], dword: Dword) -> Dword {
        emit!(self, if self.is_vector(dword) { vector } else { scalar }, dword).dword()
    }
}
