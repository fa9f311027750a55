//! Integer arithmetic, comparisons and pointer offsets.

use smallvec::SmallVec;
use warpsmith_ir::{BinaryOp, CastOp, Flags, IntPredicate, Intrinsic, Node, Op, Type, Value};

use super::{Operands, Selector, values};
use crate::machine::{Class, Hole, Mnemonic, Opcode, Operand, Template, Ty};

#[derive(Clone, Copy)]
enum Factor {
    Value(Value),
    Number(i64),
}

/// A 32-bit factor of a 64-bit product.
#[derive(Clone, Copy)]
struct Narrow {
    factor: Factor,
    /// Which extensions give the wide value.
    signed: bool,
    unsigned: bool,
}

impl Selector<'_> {
    /// The type with which arithmetic reads a value's register.
    fn integer_type(&self, value: Value, signed: bool) -> Ty {
        match self.ty(value) {
            Type::V2I16 if signed => Ty::S16x2,
            Type::V2I16 => Ty::U16x2,
            _ => Ty::int(self.class(value).bits(), signed),
        }
    }

    /// `op` on the sources of `args`, giving a register like the first's.
    pub(super) fn integer_op(&mut self, op: Mnemonic, ty: Ty, args: &[Value]) -> Operand {
        let uses: SmallVec<[Operand; 3]> = args.iter().map(|&arg| self.source(arg)).collect();
        self.emit(Opcode::plain(op, ty), self.class(args[0]), &uses)
    }

    pub(super) fn integer_binary(&mut self, value: Value, op: BinaryOp, args @ [a, b]: [Value; 2]) -> Operand {
        use BinaryOp::*;
        let function = self.function;
        let class = self.class(value);
        if op.is_bitwise() {
            return match op {
                Xor if function.signed(b) == Some(-1) => self.integer_op(Mnemonic::Not, Ty::bits(class), &[a]),
                Xor => self.integer_op(Mnemonic::Xor, Ty::bits(class), &args),
                And => self.integer_op(Mnemonic::And, Ty::bits(class), &args),
                _ => self.integer_op(Mnemonic::Or, Ty::bits(class), &args),
            };
        }
        let ty = self.integer_type(value, !matches!(op, UDiv | URem | LShr));
        match op {
            Add if let Some(product) = self.foldable_product(a) => self.multiply(product, Some(b), class),
            Add if let Some(product) = self.foldable_product(b) => self.multiply(product, Some(a), class),
            Add => self.integer_op(Mnemonic::Add, ty, &args),
            Sub if let Some((x, Factor::Number(by))) = self.foldable_product(b).filter(|_| !function.is_zero(a)) => {
                self.multiply((x, Factor::Number(by.wrapping_neg())), Some(a), class)
            }
            Sub if function.is_zero(a) => self.integer_op(Mnemonic::Neg, ty, &[b]),
            Sub => self.integer_op(Mnemonic::Sub, ty, &args),
            Mul => self.multiply((a, self.factor(b)), None, class),
            UDiv | SDiv => self.integer_op(Mnemonic::Div, ty, &args),
            URem | SRem => self.integer_op(Mnemonic::Rem, ty, &args),
            _ => {
                let opcode = if op == Shl {
                    Opcode::plain(Mnemonic::Shl, Ty::bits(class))
                } else {
                    Opcode::plain(Mnemonic::Shr, ty)
                };
                let uses = [self.source(a), self.shift_amount(b)];
                self.emit(opcode, class, &uses)
            }
        }
    }

    /// A 128-bit sum or difference. Its halves are one instruction, so that nothing comes between them and the carry.
    pub(super) fn add_with_carry(&mut self, value: Value, op: BinaryOp, args: [Value; 2]) {
        let name = if op == BinaryOp::Add { "add" } else { "sub" };
        let mut template = Template::default();
        for (half, mnemonic) in [(0, format!("{name}.cc.s64 ")), (1, format!("\n\t{name}c.s64 "))] {
            template.text.push_str(&mnemonic);
            for (operand, separator) in [(half, ", "), (2 + half, ", "), (4 + half, ";")] {
                template.push_hole(Hole::Operands(operand..operand + 1));
                template.text.push_str(separator);
            }
        }
        let id = self.catalog.templates.push(template);
        let halves: Operands = args.into_iter().flat_map(|arg| self.operands(arg)).collect();
        let uses: Operands = halves.into_iter().map(|half| self.plain(half, Class::B64)).collect();
        let defs = self.define_fresh(value);
        self.push(Opcode::Template { id, removable: true, one_statement: false }, &defs, &uses);
    }

    /// Shifts take a 32-bit amount, whatever they shift.
    fn shift_amount(&mut self, amount: Value) -> Operand {
        let amount = match self.function[amount].op {
            Op::Cast { op: CastOp::ZExt, arg } if self.ty(arg) == Type::I32 => arg,
            _ => amount,
        };
        let operand = self.resize(amount, 32, false);
        self.plain(operand, Class::B32)
    }

    fn factor(&self, value: Value) -> Factor {
        self.function.signed(value).map_or(Factor::Value(value), Factor::Number)
    }

    /// The factors of a term that only one sum uses.
    fn foldable_product(&self, term: Value) -> Option<(Value, Factor)> {
        let Node { op: Op::Binary { op, args: [x, y] }, ty, .. } = self.function[term] else { return None };
        let factor = match op {
            BinaryOp::Mul => self.factor(y),
            BinaryOp::Shl => Factor::Number(
                1 << self.function.bits(y).filter(|&amount| amount < 31 && amount + 1 < ty.lane_bits().into())?,
            ),
            _ => return None,
        };
        (ty.is_int() && self.is_foldable(term)).then_some((x, factor))
    }

    /// A factor of a 64-bit product as a 32-bit one, if it is the extension of one.
    fn narrow(&self, factor: Factor) -> Option<Narrow> {
        let (factor, signed, unsigned) = match factor {
            Factor::Number(number) => (factor, i32::try_from(number).is_ok(), u32::try_from(number).is_ok()),
            // An index of 32 bits.
            Factor::Value(value) if self.ty(value) == Type::I32 => (factor, true, false),
            Factor::Value(value) => match self.function[value] {
                Node { op: Op::Cast { op: op @ (CastOp::ZExt | CastOp::SExt), arg }, flags, .. }
                    if self.ty(arg) == Type::I32 =>
                {
                    (Factor::Value(arg), op == CastOp::SExt || flags.contains(Flags::NNEG), op == CastOp::ZExt)
                }
                _ => return None,
            },
        };
        Some(Narrow { factor, signed, unsigned })
    }

    /// `x * factor + addend` in a register of `class`, to which an index `x` is first extended or cut.
    fn multiply(&mut self, (x, factor): (Value, Factor), addend: Option<Value>, class: Class) -> Operand {
        let narrow = [Factor::Value(x), factor].map(|factor| self.narrow(factor).filter(|_| class == Class::B64));
        let (ops, ty, factors, factor_class) = match narrow {
            [Some(a), Some(b)] if a.unsigned && b.unsigned || a.signed && b.signed => (
                [Mnemonic::MulWide, Mnemonic::MadWide],
                Ty::int(32, !(a.unsigned && b.unsigned)),
                [a.factor, b.factor],
                Class::B32,
            ),
            _ => ([Mnemonic::MulLo, Mnemonic::MadLo], Ty::int(class.bits(), true), [Factor::Value(x), factor], class),
        };
        let [x, y] = factors.map(|factor| match factor {
            Factor::Number(number) => values::immediate(number as u64, factor_class.bits()),
            Factor::Value(value) if self.class(value) == factor_class => self.source(value),
            Factor::Value(index) => {
                let resized = self.resize(index, factor_class.bits(), true);
                self.plain(resized, factor_class)
            }
        });
        let doubling = if let Factor::Number(number @ 1..) = factor {
            (number.count_ones() == 1).then(|| number.ilog2())
        } else {
            None
        };
        let addend = addend.map(|addend| self.source(addend));
        // ptxas makes one instruction of a 64-bit scaling and an add, but two of the `mad` that says the same.
        if let Some(addend) = addend.filter(|_| class != Class::B64 || doubling.is_none() && factor_class == class) {
            return self.emit(Opcode::plain(ops[1], ty), class, &[x, y, addend]);
        }
        let (opcode, y) = match doubling {
            Some(amount) if factor_class == class => {
                (Opcode::plain(Mnemonic::Shl, Ty::bits(class)), Operand::int(amount.into()))
            }
            _ => (Opcode::plain(ops[0], ty), y),
        };
        let Some(addend) = addend else { return self.emit(opcode, class, &[x, y]) };
        let product = self.emit_or_reuse(opcode, class, &[x, y]);
        self.emit(Opcode::plain(Mnemonic::Add, Ty::S64), class, &[addend, product])
    }

    pub(super) fn integer_compare(&mut self, pred: IntPredicate, [a, b]: [Value; 2]) -> Operand {
        let ty = if pred.is_equality() { Ty::bits(self.class(a)) } else { self.integer_type(a, pred.is_signed()) };
        let uses = [self.source(a), self.source(b)];
        self.emit(Opcode::Setp { comparison: pred.into(), ftz: false, ty }, Class::Pred, &uses)
    }

    pub(super) fn pointer_add(&mut self, [base, index]: [Value; 2], stride: u32) -> Operand {
        let class = self.class(base);
        let bits = self.width(base);
        let offset = match self.function.signed(index) {
            Some(index) => values::immediate(index.wrapping_mul(stride.into()) as u64, bits),
            None if stride == 1 && self.width(index) == bits => self.source(index),
            None => return self.multiply((index, Factor::Number(stride.into())), Some(base), class),
        };
        let uses = [self.source(base), offset];
        self.emit(Opcode::plain(Mnemonic::Add, Ty::int(bits, true)), class, &uses)
    }

    /// `None` if it is not one of the integer intrinsics.
    pub(super) fn integer_intrinsic(&mut self, id: Intrinsic, args: &[Value]) -> Option<Operand> {
        use Intrinsic::*;
        let x = *args.first().filter(|&&x| self.ty(x).element().is_int() && id.is_lanewise())?;
        let class = self.class(x);
        let ty = self.integer_type(x, matches!(id, Abs | SMin | SMax | SMulHigh));
        Some(match id {
            Abs => self.integer_op(Mnemonic::Abs, ty, &[x]),
            SMin | UMin => self.integer_op(Mnemonic::Min, ty, args),
            SMax | UMax => self.integer_op(Mnemonic::Max, ty, args),
            SMulHigh | UMulHigh => self.integer_op(Mnemonic::MulHi, ty, args),
            Bitreverse => self.integer_op(Mnemonic::Brev, Ty::bits(class), args),
            Fshl => self.integer_op(Mnemonic::FunnelLeft, Ty::B32, &[args[1], x, args[2]]),
            Fshr => self.integer_op(Mnemonic::FunnelRight, Ty::B32, &[args[1], x, args[2]]),
            Bswap => {
                let uses = [self.source(x), Operand::int(0), Operand::int(0x0123)];
                self.emit(Opcode::plain(Mnemonic::Prmt, Ty::B32), class, &uses)
            }
            Ctpop | Ctlz => {
                let op = if id == Ctpop { Mnemonic::Popc } else { Mnemonic::Clz };
                let source = self.source(x);
                let count = self.emit(Opcode::plain(op, Ty::bits(class)), Class::B32, &[source]);
                self.reclass(count, Class::B32, class)
            }
            _ => return None,
        })
    }
}
