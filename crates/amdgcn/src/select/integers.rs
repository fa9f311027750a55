//! Integer and pointer arithmetic.

use smallvec::smallvec;
use warpsmith_ir::{BinaryOp, Intrinsic, Op, Result, Type, Value, bail};

use super::alu::pair_of;
use super::dwords::{IntOp, Range};
use super::operand::Operand;
use super::pairs::constant_pair;
use super::{Dwords, Pair, Selector};
use crate::isa::Opcode;
use crate::isa::Opcode::*;
use crate::machine::{Dword, Reg};
use crate::processor::Features;

/// The selector with which `v_perm_b32` reverses the bytes of its second operand.
const REVERSED_BYTES: u32 = 0x0001_0203;

impl Selector<'_> {
    pub(super) fn integer_binary(&mut self, value: Value, op: BinaryOp, args: [Value; 2]) -> Result<Dwords> {
        let ty = self.ty(value);
        let bits = self.width(value);
        let (op, packed) = match op {
            _ if ty == Type::I1 => return Ok(self.mask_binary(value, op, args).into_iter().collect()),
            BinaryOp::And => return Ok(self.bitwise(IntOp::And, args)),
            BinaryOp::Or => return Ok(self.bitwise(IntOp::Or, args)),
            BinaryOp::Xor => return Ok(self.bitwise(IntOp::Xor, args)),
            BinaryOp::Add => (IntOp::Add, VPkAddU16),
            BinaryOp::Sub => (IntOp::Sub, VPkSubU16),
            BinaryOp::Mul => (IntOp::Mul, VPkMulLoU16),
            BinaryOp::Shl => (IntOp::Shl, VPkLshlrevB16),
            BinaryOp::LShr => (IntOp::LShr, VPkLshrrevB16),
            BinaryOp::AShr => (IntOp::AShr, VPkAshrrevI16),
            _ => bail!("division should have been expanded before selection"),
        };
        let is_shift = matches!(op, IntOp::Shl | IntOp::LShr | IntOp::AShr);
        Ok(match op {
            _ if ty.is_vector() => self.packed_integers(packed, if is_shift { [args[1], args[0]] } else { args }),
            _ if is_shift => self.shift(op, args),
            IntOp::Mul if bits <= 32 => smallvec![self.multiply(args)],
            _ if bits <= 32 => {
                let [a, b] = args.map(|arg| self.dword(arg));
                smallvec![self.int(op, a, b)]
            }
            _ => self.wide_arithmetic(op, args).into_iter().collect(),
        })
    }

    fn bitwise(&mut self, op: IntOp, args: [Value; 2]) -> Dwords {
        let [a, b] = args.map(|arg| self.row(arg));
        let differ = |dword: &Dword| dword.reg().is_some();
        if a.len() == 2 && a.iter().chain(&b).all(differ) && self.are_scalar(&a) && self.are_scalar(&b) {
            let wide = [SAndB64, SOrB64, SXorB64][op as usize - IntOp::And as usize];
            if !self.is_sign_extended(pair_of(&a)) && !self.is_sign_extended(pair_of(&b)) {
                return emit!(self, wide, pair_of(&a), pair_of(&b)).row(2);
            }
        }
        a.iter().zip(&b).map(|(&a, &b)| self.int(op, a, b)).collect()
    }

    fn packed_integers(&mut self, op: Opcode, args: [Value; 2]) -> Dwords {
        let operands = args.map(|arg| self.packed(arg));
        self.alu(op, &operands).row(1)
    }

    fn shift(&mut self, op: IntOp, [shifted, amount]: [Value; 2]) -> Dwords {
        let bits = self.width(shifted);
        // The hardware reads five or six bits of the amount, so junk above them does no harm.
        let amount = if bits < 5 { self.extended(amount, false, 1)[0] } else { self.dword(amount) };
        if let Some(offset) = amount.constant().filter(|&offset| offset < bits && bits < 32 && op != IntOp::Shl) {
            let dword = self.dword(shifted);
            return smallvec![self.field(dword, offset, bits - offset, op == IntOp::AShr)];
        }
        let count = bits.div_ceil(32) as usize;
        let dwords =
            if op == IntOp::Shl { self.row(shifted) } else { self.extended(shifted, op == IntOp::AShr, count) };
        match *dwords {
            [dword] => smallvec![self.int(op, dword, amount)],
            _ => self.shift_pair(op, pair_of(&dwords), amount).into_iter().collect(),
        }
    }

    fn multiply(&mut self, args: [Value; 2]) -> Dword {
        let [a, b] = args.map(|arg| self.dword(arg));
        let is_small = self.width(args[0]) <= 24
            || self.width(args[0]) == 32 && args.iter().all(|&arg| self.analyses.known.of(self.function, arg).fits(24));
        if is_small && !self.are_scalar(&[a, b]) && !b.constant().is_some_and(u32::is_power_of_two) {
            let bits = [a, b].map(|dword| self.range(dword).unsigned.min(24));
            let product = emit!(self, VMulU32U24, a, b).dword();
            return self.set_range(product, Range::unsigned(bits[0] + bits[1]));
        }
        self.int(IntOp::Mul, a, b)
    }

    /// A 64-bit value, with a constant zero for a high dword that is known to be one.
    pub(super) fn wide(&mut self, value: Value) -> Pair {
        let pair = self.pair(value);
        let is_narrow =
            pair[1].reg().is_some() && self.width(value) == 64 && self.analyses.known.of(self.function, value).fits(32);
        if is_narrow { [pair[0], Dword::ZERO] } else { pair }
    }

    /// The factors of a 64-bit product that an addition can take in.
    fn factors_of(&mut self, value: Value) -> Option<[Pair; 2]> {
        match self.function[value].op {
            _ if !self.is_foldable(value) || self.width(value) != 64 => None,
            Op::Binary { op: BinaryOp::Mul, args } => Some(args.map(|arg| self.wide(arg))),
            Op::Binary { op: BinaryOp::Shl, args: [shifted, amount] } => {
                let amount = self.function.bits(amount).filter(|&amount| amount < 31)?;
                Some([self.wide(shifted), constant_pair(1 << amount)])
            }
            _ => None,
        }
    }

    fn wide_arithmetic(&mut self, op: IntOp, args: [Value; 2]) -> Pair {
        if op == IntOp::Mul {
            let [a, b] = args.map(|arg| self.wide(arg));
            return self.multiply_add(a, b, constant_pair(0));
        }
        let [a, b] = args.map(|arg| self.pair(arg));
        match op {
            IntOp::Sub => self.subtract_pairs(a, b),
            _ if let Some([x, y]) = self.factors_of(args[0]) => self.multiply_add(x, y, b),
            _ if let Some([x, y]) = self.factors_of(args[1]) => self.multiply_add(x, y, a),
            // There a multiplication is as fast as an addition, and this one extends the sign as well.
            _ if self.subtarget.has(Features::FULL_RATE_64) && self.range(a[1]).sign_of == Some(a[0]) => {
                self.multiply_add(a, constant_pair(1), b)
            }
            _ if self.subtarget.has(Features::FULL_RATE_64) && self.range(b[1]).sign_of == Some(b[0]) => {
                self.multiply_add(b, constant_pair(1), a)
            }
            _ => self.add_pairs(a, b),
        }
    }

    /// The low dword of `index * stride`.
    pub(super) fn scaled_dword(&mut self, index: Value, stride: u32) -> Dword {
        let dword = self.extended(index, true, 1)[0];
        let is_small =
            |this: &mut Self| this.width(index) <= 64 && this.analyses.known.of(this.function, index).fits(24);
        if self.is_vector(dword)
            && !stride.is_power_of_two()
            && stride < 1 << 24
            && self.width(index) > 24
            && is_small(self)
        {
            return emit!(self, VMulU32U24, dword, stride).dword();
        }
        self.int(IntOp::Mul, dword, stride)
    }

    pub(super) fn pointer_add(&mut self, [base, index]: [Value; 2], stride: u32) -> Dwords {
        let address = self.pair(base);
        if self.width(base) <= 32 {
            let offset = self.scaled_dword(index, stride);
            return smallvec![self.int(IntOp::Add, address[0], offset)];
        }
        self.add_scaled(address, index, stride).into_iter().collect()
    }

    /// `address + index * stride`.
    pub(super) fn add_scaled(&mut self, address: Pair, index: Value, stride: u32) -> Pair {
        let factors = match self.factors_of(index) {
            Some(factors) if stride == 1 => factors,
            _ if self.width(index) == 64 => [self.wide(index), constant_pair(stride.into())],
            _ => [pair_of(&self.extended(index, true, 2)), constant_pair(stride.into())],
        };
        self.multiply_add(factors[0], factors[1], address)
    }

    pub(super) fn integer_intrinsic(&mut self, id: Intrinsic, args: &[Value]) -> Option<Dwords> {
        use Intrinsic::*;
        let x = self.dword(args[0]);
        Some(smallvec![match id {
            SMin | SMax | UMin | UMax => {
                let (op, packed) = match id {
                    SMin => (IntOp::SMin, VPkMinI16),
                    SMax => (IntOp::SMax, VPkMaxI16),
                    UMin => (IntOp::UMin, VPkMinU16),
                    _ => (IntOp::UMax, VPkMaxU16),
                };
                if self.ty(args[0]).is_vector() {
                    return Some(self.packed_integers(packed, [args[0], args[1]]));
                }
                let [a, b] = [0, 1].map(|index| self.extended(args[index], matches!(id, SMin | SMax), 1)[0]);
                self.int(op, a, b)
            }
            Abs => match self.extended(args[0], true, 1)[0] {
                x if self.is_vector(x) => {
                    let negated = self.int(IntOp::Sub, 0, x);
                    self.int(IntOp::SMax, x, negated)
                }
                x => emit!(self, SAbsI32, x).dword(),
            },
            SMulHigh | UMulHigh => {
                let [a, b] = [0, 1].map(|index| self.pair(args[index]));
                if self.width(args[0]) == 64 {
                    return Some(self.high_product(a, b, id == SMulHigh).into_iter().collect());
                }
                self.int(if id == SMulHigh { IntOp::SMulHigh } else { IntOp::UMulHigh }, a[0], b[0])
            }
            Ctpop => return Some(self.count_ones(args[0])),
            // For zero, the instructions give -1.
            Ctlz | Cttz =>
                match self.unary(if id == Ctlz { [SClzI32U32, VClzI32U32] } else { [SCtzI32B32, VCtzI32B32] }, x) {
                    count if self.function.is_zero(args[1]) => self.int(IntOp::UMin, count, 32),
                    count => count,
                },
            Bitreverse => self.unary([SBrevB32, VBfrevB32], x),
            Bswap => emit!(self, VPermB32, 0, x, REVERSED_BYTES).dword(),
            Fshl | Fshr => {
                let low = self.dword(args[1]);
                let amount = self.dword(args[2]);
                match (id, amount.constant()) {
                    (Fshr, _) => self.funnel([low, x], amount),
                    (_, Some(amount)) if amount % 32 == 0 => x,
                    (_, Some(amount)) => self.funnel([low, x], amount.wrapping_neg().into()),
                    _ if low == x => {
                        let back = self.int(IntOp::Sub, 0, amount);
                        self.funnel([x, x], back)
                    }
                    // To the left by n is to the right by 1, and then by 31 - n.
                    _ => {
                        let halved = [self.funnel([low, x], 1.into()), self.int(IntOp::LShr, x, 1)];
                        let rest = self.int(IntOp::Xor, amount, u32::MAX);
                        self.funnel(halved, rest)
                    }
                }
            }
            _ => return None,
        }])
    }

    fn count_ones(&mut self, value: Value) -> Dwords {
        let mut dwords = self.row(value);
        let count = match dwords[..] {
            _ if !self.are_scalar(&dwords) => {
                dwords.iter().fold(Dword::ZERO, |sum, &dword| emit!(self, VBcntU32B32, dword, sum).dword())
            }
            [low] | [low, Dword::ZERO] => emit!(self, SBcnt1I32B32, low).dword(),
            _ => emit!(self, SBcnt1I32B64, pair_of(&dwords)).dword(),
        };
        dwords.fill(Dword::ZERO);
        dwords[0] = self.set_range(count, Range::unsigned(5 + dwords.len() as u32));
        dwords
    }

    /// A vector of two lanes as the operand of a packed instruction, which can take each lane from either half.
    pub(super) fn packed(&mut self, vector: Value) -> Operand {
        let function = self.function;
        let lane_bits = self.types.lane_bits(self.ty(vector));
        if let Op::FNeg(inner) = function[vector].op {
            return -self.packed(inner);
        }
        let pair = self.pair(vector);
        let both = |dwords: Pair, half: u8| Operand { halves: [half; 2], ..dwords.into() };
        match (function[vector].op, pair[0]) {
            _ if lane_bits == 32 => match pair.map(|dword| self.half_of_pair(dword)) {
                [(dwords, low), (same, high)] if dwords == same && dwords[0].reg().is_some() => {
                    Operand { halves: [low, high], ..dwords.into() }
                }
                _ => pair.into(),
            },
            (_, Dword::Constant(bits)) if bits >> 16 == bits & 0xFFFF => both([Dword::Constant(bits & 0xFFFF); 2], 0),
            (Op::Concat(ref lanes), _) if let &[first, second] = function.list(lanes) => {
                match [first, second].map(|lane| self.half(lane)) {
                    [(dword, low), (same, high)] if dword == same && dword.reg().is_some() => {
                        Operand { halves: [low, high], ..dword.into() }
                    }
                    _ => pair.into(),
                }
            }
            _ => pair.into(),
        }
    }

    /// The pair of registers that a dword is likely to be in, and which half of it.
    fn half_of_pair(&self, dword: Dword) -> (Pair, u8) {
        let within = |half: u8| {
            let low = Reg::from_u32(dword.reg()?.as_u32().checked_sub(half.into())?);
            self.facts
                .loaded_pairs
                .contains(low)
                .then(|| ([low, Reg::from_u32(low.as_u32() + 1)].map(Dword::Virtual), half))
        };
        within(0).or_else(|| within(1)).unwrap_or(([dword, Dword::Undefined], 0))
    }

    /// The dword that a 16-bit value is in, and which half of it.
    pub(super) fn half(&mut self, value: Value) -> (Dword, u8) {
        match self.function[value].op {
            Op::Slice { arg, offset } if offset % 32 == 16 => (self.row(arg)[offset as usize / 32], 1),
            _ => (self.dword(value), 0),
        }
    }
}
