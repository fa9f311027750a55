//! Integer operations and casts, on single words.

use warpsmith_ir::{BinaryOp, CastOp, IntPredicate, Intrinsic, Result, Type, Value};

use super::Selector;
use super::writer::Writer;
use crate::isa::AluOp::*;
use crate::machine::Operand;
use crate::machine::Operand::Literal;
use crate::space;

impl Selector<'_> {
    pub(super) fn integer_binary(&mut self, op: BinaryOp, args: [Value; 2]) -> Operand {
        let operands = args.map(|arg| self.word(arg));
        let op = match op {
            BinaryOp::Add => Add,
            BinaryOp::Sub => Sub,
            BinaryOp::Mul => Mul,
            BinaryOp::And => And,
            BinaryOp::Or => Or,
            BinaryOp::Xor => Xor,
            BinaryOp::Shl => Shl,
            BinaryOp::LShr => LShr,
            BinaryOp::AShr => AShr,
            _ => unreachable!("division has been expanded"),
        };
        self.writer.alu(op, operands)
    }

    fn extended(&mut self, value: Value, signed: bool) -> Operand {
        let word = self.word(value);
        let width = self.types.bits(self.ty(value));
        if signed { self.writer.sign_extend(word, width) } else { self.writer.field(word, 0, width) }
    }

    pub(super) fn compare(&mut self, pred: IntPredicate, args: [Value; 2]) -> Operand {
        use IntPredicate as P;
        let [a, b] = args.map(|arg| self.extended(arg, pred.is_signed()));
        let (op, operands) = match pred {
            P::Eq => (Eq, [a, b]),
            P::Ne => (Ne, [a, b]),
            P::Ugt => (UGt, [a, b]),
            P::Uge => (UGe, [a, b]),
            P::Ult => (UGt, [b, a]),
            P::Ule => (UGe, [b, a]),
            P::Sgt => (SGt, [a, b]),
            P::Sge => (SGe, [a, b]),
            P::Slt => (SGt, [b, a]),
            P::Sle => (SGe, [b, a]),
        };
        self.writer.alu(op, operands)
    }

    pub(super) fn cast(&mut self, op: CastOp, arg: Value, to: Type) -> Result<Operand> {
        let word = self.word(arg);
        Ok(match op {
            CastOp::ZExt | CastOp::SExt => self.extended(arg, op == CastOp::SExt),
            CastOp::PtrToInt | CastOp::AddrSpaceCast => {
                self.forbid_escape(arg)?;
                let [from, to] = [self.ty(arg), to].map(Type::address_space);
                if let (Some(from), Some(to)) = (from, to) { self.writer.change_space(word, from, to) } else { word }
            }
            CastOp::SiToFp => self.writer.alu(IntToFloat, [word]),
            CastOp::UiToFp => self.writer.alu(UintToFloat, [word]),
            CastOp::FpToSi | CastOp::FpToUi => {
                // How a conversion rounds depends on its slot, so Mesa and LLVM both truncate first.
                let whole = self.writer.alu(Trunc, [word]);
                self.writer.alu(if op == CastOp::FpToSi { FloatToInt } else { FloatToUint }, [whole])
            }
            CastOp::FpExt => self.writer.alu(HalfToFloat, [word]),
            CastOp::FpTrunc => self.writer.alu(FloatToHalf, [word]),
            CastOp::Trunc | CastOp::IntToPtr | CastOp::Bitcast => unreachable!("these only regroup bits"),
        })
    }

    pub(super) fn integer_intrinsic(&mut self, id: Intrinsic, [a, b, c]: [Operand; 3]) -> Option<Operand> {
        use Intrinsic as I;
        let writer = &mut self.writer;
        Some(match id {
            I::SMin => writer.alu(SMin, [a, b]),
            I::SMax => writer.alu(SMax, [a, b]),
            I::UMin => writer.alu(UMin, [a, b]),
            I::UMax => writer.alu(UMax, [a, b]),
            I::SMulHigh => writer.alu(SMulHigh, [a, b]),
            I::UMulHigh => writer.alu(UMulHigh, [a, b]),
            I::Ctpop => writer.alu(CountOnes, [a]),
            I::Bitreverse => writer.alu(Reverse, [a]),
            I::Abs => {
                let negated = writer.alu(Sub, [Operand::ZERO, a]);
                writer.alu(SMax, [a, negated])
            }
            // The hardware gives -1 for zero.
            I::Ctlz | I::Cttz => {
                let count = writer.alu(if id == I::Ctlz { LeadingZeros } else { TrailingZeros }, [a]);
                if b == Operand::ONES { count } else { writer.alu(UMin, [count, Literal(32)]) }
            }
            I::Bswap => {
                let rotations = [24, 8].map(|by| writer.alu(Funnel, [a, a, Literal(by)]));
                writer.blend(Literal(0x00FF_00FF), rotations[0], rotations[1])
            }
            I::Fshr => writer.alu(Funnel, [a, b, c]),
            I::Fshl => match c {
                Literal(by) if by % 32 == 0 => a,
                _ if a == b || c.literal().is_some() => {
                    let back = writer.alu(Sub, [Operand::ZERO, c]);
                    let back = back.literal().map_or(back, |by| Literal(by % 32));
                    writer.alu(Funnel, [a, b, back])
                }
                // Right by one and then by 31 - c, since no one shift goes by 32.
                _ => {
                    let operands = [
                        writer.alu(LShr, [a, Literal(1)]),
                        writer.alu(Funnel, [a, b, Literal(1)]),
                        writer.alu(Not, [c]),
                    ];
                    writer.alu(Funnel, operands)
                }
            },
            I::InSpace => writer.is_in_space(a, b.literal()?),
            _ => return None,
        })
    }
}

impl Writer {
    /// A null pointer is 0 in generic and global memory, and -1 in the small spaces.
    pub fn change_space(&mut self, pointer: Operand, from: u32, to: u32) -> Operand {
        let null = |space| if space::window(space).is_some() { Operand::ONES } else { Operand::ZERO };
        let [source, target] = [from, to].map(|space| space::window(space).unwrap_or(0));
        if source == target {
            return pointer;
        }
        let is_null = self.alu(Eq, [pointer, null(from)]);
        let moved = self.alu(Add, [pointer, Literal(source.wrapping_sub(target))]);
        self.choose(is_null, null(to), moved)
    }

    fn is_in_space(&mut self, pointer: Operand, space: u32) -> Operand {
        match space::window(space) {
            Some(window) => {
                let top = self.alu(LShr, [pointer, Literal(space::WINDOW_BITS)]);
                self.alu(Eq, [top, Literal(window >> space::WINDOW_BITS)])
            }
            None => self.alu(UGt, [Literal(space::window(space::PRIVATE).unwrap_or(0)), pointer]),
        }
    }
}
