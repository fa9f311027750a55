//! Casts.

use smallvec::smallvec;
use warpsmith_ir::{CastOp, Flags, IntPredicate, Linkage, Node, Op, Result, Type, Value, bail};

use super::alu::pair_of;
use super::dwords::IntOp;
use super::masks::Comparison;
use super::operand::Operand;
use super::{Dwords, Pair, Selector};
use crate::isa::Opcode::*;
use crate::machine::{Dword, Physical};
use crate::processor::Features;
use crate::space;

const TWO_TO_32: f64 = (1u64 << 32) as f64;

impl Selector<'_> {
    pub(super) fn cast(&mut self, value: Value, op: CastOp, arg: Value) -> Result<Dwords> {
        let from = self.ty(arg);
        let to = self.ty(value);
        let data = match op {
            CastOp::Trunc | CastOp::Bitcast => self.data(arg),
            CastOp::PtrToInt | CastOp::IntToPtr if self.width(value) <= self.width(arg) => self.data(arg),
            CastOp::ZExt | CastOp::SExt | CastOp::PtrToInt | CastOp::IntToPtr => {
                let count = self.data_count(to);
                self.extended(arg, op == CastOp::SExt, count)
            }
            CastOp::AddrSpaceCast => self.change_space(arg, to)?,
            // A negative number is poison without a sign. In a type that the hardware lacks, llc's code wraps it, and
            // shipped quantizers count on that.
            CastOp::FpToUi => self.float_to_integer(value, arg, !matches!(to, Type::I16 | Type::I32 | Type::I64)),
            CastOp::FpToSi => self.float_to_integer(value, arg, true),
            CastOp::SiToFp | CastOp::UiToFp => self.integer_to_float(arg, to, op == CastOp::SiToFp).row(2),
            CastOp::FpExt | CastOp::FpTrunc => {
                let x = self.real(arg);
                let single = match from {
                    Type::F16 => emit!(self, VCvtF32F16, x),
                    Type::F64 => emit!(self, VCvtF32F64, x),
                    _ => x,
                };
                self.single_to(to, single).row(2)
            }
        };
        Ok(self.row_from_data(to, data))
    }

    fn single_to(&mut self, ty: Type, single: Operand) -> Operand {
        match ty {
            Type::F16 => emit!(self, VCvtF16F32, single),
            Type::BF16 => emit!(self, VCvtPkBf16F32, single, 0),
            Type::F64 => emit!(self, VCvtF64F32, single),
            _ => single,
        }
    }

    /// A uniform result goes back to the scalar unit, where the arithmetic on it is free.
    pub(super) fn float_to_integer(&mut self, value: Value, arg: Value, signed: bool) -> Dwords {
        let x = self.real(arg);
        let is_double = self.ty(arg) == Type::F64;
        let convert = |signed: bool| match (is_double, signed) {
            (false, false) => VCvtU32F32,
            (false, true) => VCvtI32F32,
            (true, false) => VCvtU32F64,
            (true, true) => VCvtI32F64,
        };
        let dwords: Dwords = if self.width(value) <= 32 {
            emit!(self, convert(signed), x).row(1)
        } else if is_double {
            let whole = emit!(self, VTruncF64, x);
            let high = emit!(self, VFloorF64, emit!(self, VLdexpF64, whole, -32i32 as u32));
            let low = emit!(self, VFmaF64, high, -TWO_TO_32, whole);
            smallvec![emit!(self, convert(false), low).dword(), emit!(self, convert(signed), high).dword()]
        } else {
            // The low dword of a negative number could need more bits than a float has.
            let whole = emit!(self, VTruncF32, x);
            let high = emit!(self, VFloorF32, emit!(self, VMulF32, whole.magnitude(), TWO_TO_32.recip() as f32));
            let low = self.fma(Type::F32, [high, (-TWO_TO_32 as f32).into(), whole.magnitude()]);
            let magnitude = [low, high].map(|half| emit!(self, convert(false), half).dword());
            let sign = if signed { self.int(IntOp::AShr, whole.dword(), 31) } else { Dword::ZERO };
            self.negate_by(magnitude, sign).into_iter().collect()
        };
        if self.analyses.uniformity.is_divergent(value) {
            dwords
        } else {
            dwords.iter().map(|&dword| self.as_scalar(dword)).collect()
        }
    }

    /// `-pair` where `sign` is all ones, `pair` where it is zero.
    fn negate_by(&mut self, pair: Pair, sign: Dword) -> Pair {
        let flipped = pair.map(|half| self.int(IntOp::Xor, half, sign));
        self.subtract_pairs(flipped, [sign; 2])
    }

    /// A `half` overflows before a `float` has to round, so going through one rounds only once.
    fn integer_to_float(&mut self, arg: Value, to: Type, signed: bool) -> Operand {
        let convert = |signed: bool| match (to, signed) {
            (Type::F64, false) => VCvtF64U32,
            (Type::F64, true) => VCvtF64I32,
            (_, false) => VCvtF32U32,
            (_, true) => VCvtF32I32,
        };
        let pair @ [low, high] = self.pair(arg);
        let result =
            if let Some((dword, byte)) = self.lone_byte(low).filter(|_| self.width(arg) == 32 && to != Type::F64) {
                emit!(self, [VCvtF32Ubyte0, VCvtF32Ubyte1, VCvtF32Ubyte2, VCvtF32Ubyte3][usize::from(byte)], dword)
            } else if self.width(arg) == 32 || signed && self.is_sign_extended(pair) {
                emit!(self, convert(signed), low)
            } else if high == Dword::ZERO {
                emit!(self, convert(false), low)
            } else if to == Type::F64 {
                emit!(self, VFmaF64, emit!(self, convert(signed), high), TWO_TO_32, emit!(self, convert(false), low))
            } else {
                // The leading 32 bits, with a sticky one for all below them, round as the whole would.
                let sign = if signed { self.int(IntOp::AShr, high, 31) } else { Dword::ZERO };
                let magnitude = self.negate_by(pair, sign);
                let zeros = self.unary([SClzI32U32, VClzI32U32], magnitude[1]);
                let shift = self.int(IntOp::UMin, zeros, 32);
                let [rest, leading] = self.shift_pair(IntOp::Shl, magnitude, shift);
                let sticky = self.int(IntOp::UMin, rest, 1);
                let rounded = emit!(self, VCvtF32U32, self.int(IntOp::Or, leading, sticky));
                let scaled = emit!(self, VLdexpF32, rounded, self.int(IntOp::Sub, 32, shift));
                self.blend(1 << 31, sign, scaled.dword()).into()
            };
        if to == Type::F16 { self.single_to(to, result) } else { result }
    }

    /// The high dword of the flat addresses of a segment.
    pub(super) fn aperture(&mut self, segment: u32) -> Dword {
        /// Where `amd_queue_t` has those of LDS and of scratch.
        const IN_QUEUE: [i32; 2] = [0x40, 0x44];
        if !self.subtarget.has(Features::APERTURE_REGISTERS) {
            let [shared, private] = IN_QUEUE;
            let queue = self.given(crate::abi::Inputs::QUEUE);
            return self.invariant_load(queue, if segment == space::SHARED { shared } else { private }, 1)[0];
        }
        let base = if segment == space::SHARED { Physical::SHARED_BASE } else { Physical::PRIVATE_BASE };
        emit!(self, SMovB64, base.pair()).dwords[1]
    }

    pub(super) fn is_in_space(&mut self, pointer: Value, asked: u32) -> Pair {
        let address = self.pair(pointer);
        let mut test = |pred: IntPredicate, segment: u32| self.compare_apertures(pred, address, segment);
        if space::is_segment(asked) {
            return test(IntPredicate::Eq, asked);
        }
        let outside = [space::SHARED, space::PRIVATE].map(|segment| test(IntPredicate::Ne, segment));
        self.logic(super::masks::Logic::And, outside[0], outside[1])
    }

    /// Whether a pointer is within some object.
    fn is_never_null(&self, mut pointer: Value) -> bool {
        for _ in 0..8 {
            pointer = match self.function[pointer] {
                Node { op: Op::Alloca { .. }, .. } => return true,
                Node { op: Op::Symbol(symbol), .. } => {
                    return self.module.symbols[symbol].linkage != Linkage::ExternWeak;
                }
                Node { op: Op::Cast { op: CastOp::AddrSpaceCast, arg }, .. } => arg,
                Node { op: Op::PtrAdd { args, .. }, flags, .. } if flags.contains(Flags::INBOUNDS) => args[0],
                _ => return false,
            };
        }
        false
    }

    fn change_space(&mut self, arg: Value, ty: Type) -> Result<Dwords> {
        let [from, to] = [self.ty(arg), ty].map(|ty| ty.address_space().unwrap_or(space::FLAT));
        let pointer = self.pair(arg);
        let (converted, bits, nulls) = match (from, to) {
            (space::FLAT, _) if space::is_segment(to) => {
                (smallvec![self.offset_in_segment(pointer, to)], 64, [Dword::ZERO, Dword::ONES])
            }
            (_, space::FLAT) if space::is_segment(from) => {
                (self.flat_address(pointer[0], from)[..].into(), 32, [Dword::ONES, Dword::ZERO])
            }
            // No pointer of one is in the other, so the result is poison.
            _ if space::is_segment(from) || space::is_segment(to) => return Ok(Dwords::new()),
            (space::CONSTANT_32, _) => return Ok(smallvec![pointer[0], self.high_address_bits()]),
            _ if from.max(to) <= space::CONSTANT_32 => return Ok(self.row(arg)),
            _ => bail!("a cast from address space {from} to {to} is not supported"),
        };
        if self.is_never_null(arg) {
            return Ok(converted);
        }
        let converted: Dwords = converted;
        let is_scalar = self.are_scalar(&pointer) && self.are_scalar(&converted);
        let is_valid = self.compare(Comparison { pred: IntPredicate::Ne, operands: [pointer, [nulls[0]; 2]], bits });
        let choose = |&dword: &Dword| match is_scalar {
            // The comparison's mask is all ones or all zeros.
            true => match nulls[1] {
                Dword::ZERO => self.int(IntOp::And, dword, is_valid[0]),
                _ => emit!(self, SOrNot1B32, dword, is_valid[0]).dword(),
            },
            false => emit!(self, VCndmaskB32, nulls[1], dword, is_valid).dword(),
        };
        Ok(converted.iter().map(choose).collect())
    }

    /// What stands above a 32-bit constant pointer.
    pub(super) fn high_address_bits(&self) -> Dword {
        let text = self.context.prototype.string("amdgpu-32bit-address-high-bits").unwrap_or("0");
        let number = text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u32::from_str_radix(hex, 16));
        number.unwrap_or(0).into()
    }

    /// A pointer outside the segments, as a whole address.
    pub(super) fn full_address(&mut self, pointer: Value) -> Pair {
        match *self.row(pointer) {
            [low] => [low, self.high_address_bits()],
            ref dwords => pair_of(dwords),
        }
    }
}
