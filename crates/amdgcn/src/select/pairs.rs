//! Arithmetic on 64-bit values. Most are extensions of 32-bit ones, and that is where the savings are.

use super::dwords::IntOp;
use super::dwords::IntOp::*;
use super::reuse::REUSE_DISTANCE;
use super::{Pair, Selector};
use crate::isa::Opcode;
use crate::isa::Opcode::*;
use crate::machine::{Dword, Mods};

/// A 64-bit sum or difference that the scalar unit has computed.
pub struct Sum {
    /// The instruction for the low half, and the operands.
    key: (Opcode, [Pair; 2]),
    result: Pair,
    /// The position in the block at which it was last asked for.
    last_use: usize,
}

const ZERO: Pair = [Dword::ZERO; 2];

pub fn constant_pair(number: i64) -> Pair {
    [number as u32, (number >> 32) as u32].map(Dword::Constant)
}

fn number_in(pair: Pair) -> Option<i64> {
    crate::isa::forms::constant_of(&pair).map(|bits| bits as i64)
}

impl Selector<'_> {
    /// Whether the high dword is only the sign of the low one.
    pub(super) fn is_sign_extended(&self, pair @ [low, high]: Pair) -> bool {
        self.range(high).sign_of == Some(low)
            || high == Dword::ZERO && self.range(low).unsigned < 32
            || number_in(pair).is_some_and(|number| i32::try_from(number).is_ok())
    }

    pub(super) fn add_pairs(&mut self, a: Pair, b: Pair) -> Pair {
        let carries =
            self.range(a[0]).unsigned.max(self.range(b[0]).unsigned) == 32 && ![a[0], b[0]].contains(&Dword::ZERO);
        match (number_in(a), number_in(b)) {
            (Some(a), Some(b)) => constant_pair(a.wrapping_add(b)),
            _ if !carries => [0, 1].map(|half| self.int(Add, a[half], b[half])),
            _ if self.subtarget.has_instruction(VLshlAddU64) && !self.are_scalar([a, b].as_flattened()) => {
                emit!(self, VLshlAddU64, a, 0, b).dwords
            }
            _ => self.with_carry(Add, a, b),
        }
    }

    pub(super) fn subtract_pairs(&mut self, a: Pair, b: Pair) -> Pair {
        match number_in(b) {
            Some(number) => self.add_pairs(a, constant_pair(number.wrapping_neg())),
            None => self.with_carry(Sub, a, b),
        }
    }

    fn with_carry(&mut self, op: IntOp, a: Pair, b: Pair) -> Pair {
        let [first, second] = [0, 1].map(|half| [a[half].into(), b[half].into()]);
        if self.are_scalar([a, b].as_flattened()) {
            let [low, high] = if op == Add { [SAddU32, SAddcU32] } else { [SSubU32, SSubbU32] };
            // What reads SCC cannot be found again by its operands, so the pair is remembered as one.
            let key = (low, [a, b]);
            let here = self.insts.len();
            let is_fixed = [a, b].as_flattened().iter().all(|dword| dword.physical().is_none());
            self.in_block.sums.retain(|known| is_fixed && here <= known.last_use + REUSE_DISTANCE);
            let sum = match self.in_block.sums.iter().position(|known| known.key == key) {
                Some(index) => self.in_block.sums.remove(index).result,
                None => [self.alu_for_scc(low, Mods::default(), &first).dword(), self.alu(high, &second).dword()],
            };
            self.in_block.sums.push(Sum { key, result: sum, last_use: here });
            return sum;
        }
        let [low, high] = if op == Add { [VAddCoU32, VAddCoCiU32] } else { [VSubCoU32, VSubCoCiU32] };
        let [sum, carry] = self.alu_with(low, Mods::default(), &first);
        [sum.dword(), emit!(self, high, second[0], second[1], carry).dword()]
    }

    /// `a * b + addend`, with all 64 bits of the product of two dwords.
    fn widening_multiply_add(&mut self, [a, b]: [Dword; 2], signed: bool, addend: Pair) -> Pair {
        let bits = self.range(a).unsigned + self.range(b).unsigned;
        if self.are_scalar(&[a, b]) || bits <= 32 && addend == ZERO && !signed || [a, b].contains(&Dword::ZERO) {
            let high = if bits <= 32 && !signed {
                Dword::ZERO
            } else {
                self.int(if signed { SMulHigh } else { UMulHigh }, a, b)
            };
            let product = [self.int(Mul, a, b), high];
            return self.add_pairs(product, addend);
        }
        emit!(self, if signed { VMadI64I32 } else { VMadU64U32 }, a, b, addend).dwords
    }

    /// `a * b + addend`.
    pub(super) fn multiply_add(&mut self, a: Pair, b: Pair, addend: Pair) -> Pair {
        let is_unsigned = [a[1], b[1]] == ZERO;
        let is_narrow = is_unsigned || self.is_sign_extended(a) && self.is_sign_extended(b);
        if let Some(factor) = number_in(b).filter(|&factor| (factor as u64).is_power_of_two()) {
            let amount = factor.trailing_zeros();
            let is_vector = !self.are_scalar(&a);
            let stays_a_dword = a[1] == Dword::ZERO && self.range(a[0]).unsigned + amount <= 32;
            // An extended index would need an instruction for its high dword.
            let is_extended = is_narrow && (amount > 0 || a[1] != Dword::ZERO);
            if is_vector && !is_extended && amount <= 4 && self.subtarget.has_instruction(VLshlAddU64) && addend != ZERO
            {
                return emit!(self, VLshlAddU64, a, amount, addend).dwords;
            }
            // One multiply-add is no slower than an extension, a wide shift and two additions.
            if !(is_vector && is_extended && addend != ZERO) || stays_a_dword && addend[0] == Dword::ZERO {
                let scaled = self.shift_pair(Shl, a, amount.into());
                return self.add_pairs(scaled, addend);
            }
        }
        let [low, high] = self.widening_multiply_add([a[0], b[0]], is_narrow && !is_unsigned, addend);
        if is_narrow {
            return [low, high];
        }
        let crossed = [self.int(Mul, a[0], b[1]), self.int(Mul, a[1], b[0])];
        [low, crossed.into_iter().fold(high, |sum, term| self.int(Add, sum, term))]
    }

    /// The upper half of a 128-bit product.
    pub(super) fn high_product(&mut self, a: Pair, b: Pair, signed: bool) -> Pair {
        let lowest = self.int(UMulHigh, a[0], b[0]);
        let first = self.widening_multiply_add([a[0], b[1]], false, [lowest, Dword::ZERO]);
        let second = self.widening_multiply_add([a[1], b[0]], false, [first[0], Dword::ZERO]);
        let carried = self.add_pairs([first[1], Dword::ZERO], [second[1], Dword::ZERO]);
        let mut product = self.widening_multiply_add([a[1], b[1]], false, carried);
        // Read as unsigned, a negative factor is 2^64 too large.
        for [factor, other] in [[a, b], [b, a]].into_iter().filter(|_| signed) {
            let sign = self.int(AShr, factor[1], 31);
            let excess = other.map(|half| self.int(And, half, sign));
            product = self.subtract_pairs(product, excess);
        }
        product
    }

    pub(super) fn shift_pair(&mut self, op: IntOp, pair @ [low, high]: Pair, amount: Dword) -> Pair {
        match (op, amount.constant().map(|amount| amount % 64)) {
            (_, Some(0)) => pair,
            (Shl, Some(amount @ 32..)) => [Dword::ZERO, self.int(Shl, low, amount - 32)],
            (LShr, Some(amount @ 32..)) => [self.int(LShr, high, amount - 32), Dword::ZERO],
            (AShr, Some(amount @ 32..)) => {
                let low = self.int(AShr, high, amount - 32);
                [low, self.int(AShr, low, 31)]
            }
            (Shl, Some(amount)) if high == Dword::ZERO || low == Dword::ZERO => {
                let carried = self.int(LShr, low, 32 - amount);
                let raised = self.int(Shl, high, amount);
                [self.int(Shl, low, amount), self.int(Or, carried, raised)]
            }
            (_, Some(amount)) if high == Dword::ZERO => [self.int(LShr, low, amount), high],
            (LShr | AShr, Some(amount)) if low == Dword::ZERO => {
                [self.int(Shl, high, 32 - amount), self.int(op, high, amount)]
            }
            _ => {
                let [scalar, vector] = match op {
                    Shl => [SLshlB64, VLshlrevB64],
                    LShr => [SLshrB64, VLshrrevB64],
                    _ => [SAshrI64, VAshrrevI64],
                };
                match self.are_scalar(&[low, high, amount]) {
                    true => emit!(self, scalar, pair, amount).dwords,
                    false => emit!(self, vector, amount, pair).dwords,
                }
            }
        }
    }
}
