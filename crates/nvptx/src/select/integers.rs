//! Integer arithmetic, comparisons and pointer offsets.

use super::*;

/// A factor of a 64-bit product that is the extension of a 32-bit one.
#[derive(Clone, Copy)]
struct Narrow {
    operand: Operand,
    /// Which extensions give the wide value.
    signed: bool,
    unsigned: bool,
}

impl Selector<'_> {
    /// The type with which arithmetic reads a value's register.
    fn integer_type(&self, value: Value, signed: bool) -> Ty {
        match self.ty(value) {
            Type::V2I16 => [Ty::U16x2, Ty::S16x2][usize::from(signed)],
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
        let (function, class) = (self.function, self.class(value));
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
            Add => self.integer_op(Mnemonic::Add, ty, &args),
            Sub if function.is_zero(a) => self.integer_op(Mnemonic::Neg, ty, &[b]),
            Sub => self.integer_op(Mnemonic::Sub, ty, &args),
            Mul => match (self.narrow(a), self.narrow(b)) {
                (Some(a), Some(b)) if let Some(product) = self.wide_product(a, b) => product,
                _ if let Some(factor) = function.bits(b).filter(|factor| factor.is_power_of_two()) => {
                    let uses = [self.source(a), Operand::int(factor.ilog2().into())];
                    self.emit(Opcode::plain(Mnemonic::Shl, Ty::bits(class)), class, &uses)
                }
                _ => self.integer_op(Mnemonic::MulLo, ty, &args),
            },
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

    /// Shifts take a 32-bit amount, whatever they shift.
    fn shift_amount(&mut self, amount: Value) -> Operand {
        let amount = match self.function[amount].op {
            Op::Cast { op: CastOp::ZExt, arg } if self.ty(arg) == Type::I32 => arg,
            _ => amount,
        };
        let operand = self.resize(amount, 32, false);
        self.plain(operand, Class::B32)
    }

    fn narrow_constant(number: i64) -> Option<Narrow> {
        let (signed, unsigned) = (i32::try_from(number).is_ok(), u32::try_from(number).is_ok());
        (signed || unsigned).then_some(Narrow { operand: Operand::int(number), signed, unsigned })
    }

    fn narrow(&mut self, value: Value) -> Option<Narrow> {
        let node = &self.function[value];
        match node.op {
            _ if node.ty != Type::I64 => None,
            Op::Scalar(bits) => Self::narrow_constant(bits.get() as i64),
            Op::Cast { op: op @ (CastOp::ZExt | CastOp::SExt), arg } if self.ty(arg) == Type::I32 => {
                let unsigned = op == CastOp::ZExt;
                Some(Narrow {
                    operand: self.source(arg),
                    signed: !unsigned || node.flags.contains(Flags::NNEG),
                    unsigned,
                })
            }
            _ => None,
        }
    }

    fn wide_product(&mut self, a: Narrow, b: Narrow) -> Option<Operand> {
        let unsigned = a.unsigned && b.unsigned;
        (unsigned || a.signed && b.signed).then(|| {
            self.emit(Opcode::plain(Mnemonic::MulWide, Ty::int(32, !unsigned)), Class::B64, &[a.operand, b.operand])
        })
    }

    pub(super) fn integer_compare(&mut self, pred: IntPredicate, [a, b]: [Value; 2]) -> Operand {
        let ty = if pred.is_equality() { Ty::bits(self.class(a)) } else { self.integer_type(a, pred.is_signed()) };
        let uses = [self.source(a), self.source(b)];
        self.emit(Opcode::Setp { comparison: pred.into(), ftz: false, ty }, Class::Pred, &uses)
    }

    pub(super) fn pointer_add(&mut self, [base, index]: [Value; 2], stride: u32) -> Operand {
        let (class, bits) = (self.class(base), self.width(base));
        let narrow = match self.ty(index) {
            _ if bits != 64 || stride == 1 => None,
            Type::I32 => Some(Narrow { operand: self.source(index), signed: true, unsigned: false }),
            _ => self.narrow(index),
        };
        let offset = if let Some(index) = self.function.signed(index) {
            values::immediate(index.wrapping_mul(stride.into()) as u64, bits)
        } else if let Some(product) =
            narrow.zip(Self::narrow_constant(stride.into())).and_then(|(a, b)| self.wide_product(a, b))
        {
            product
        } else {
            let index = self.resize(index, bits, true);
            let index = self.plain(index, class);
            match stride {
                1 => index,
                _ if stride.is_power_of_two() => self.emit(
                    Opcode::plain(Mnemonic::Shl, Ty::bits(class)),
                    class,
                    &[index, Operand::int(stride.ilog2().into())],
                ),
                _ => self.emit(
                    Opcode::plain(Mnemonic::MulLo, Ty::int(bits, true)),
                    class,
                    &[index, Operand::int(stride.into())],
                ),
            }
        };
        let uses = [self.source(base), offset];
        self.emit(Opcode::plain(Mnemonic::Add, Ty::int(bits, true)), class, &uses)
    }

    /// `None` if it is not one of the integer intrinsics.
    pub(super) fn integer_intrinsic(&mut self, id: Intrinsic, args: &[Value]) -> Option<Operand> {
        use Intrinsic::*;
        let x = *args.first().filter(|&&x| self.ty(x).element().is_int() && id.is_lanewise())?;
        let (class, ty) = (self.class(x), self.integer_type(x, matches!(id, Abs | SMin | SMax | SMulHigh)));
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
                let (op, source) = (if id == Ctpop { Mnemonic::Popc } else { Mnemonic::Clz }, self.source(x));
                let count = self.emit(Opcode::plain(op, Ty::bits(class)), Class::B32, &[source]);
                self.reclass(count, Class::B32, class)
            }
            _ => return None,
        })
    }
}
