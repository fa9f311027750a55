//! Constants, of the module and of functions.

use num_bigint::{BigInt, Sign};
use warpsmith_ir::{
    Const, ConstKind, Constant, FloatKind, InlineAsm, Node, Op, Symbol, Type, TypeKind, Value, sign_extend,
};

use super::Printer;
use super::names::{Locals, Quoted};

impl Printer<'_> {
    pub(super) fn symbol_name(&mut self, symbol: Symbol) {
        let label = self.symbol_names.label(self.module, symbol);
        put!(self, "@{label}");
    }

    pub(super) fn typed_constant(&mut self, constant: Const) {
        self.ty(self.module.constants[constant].ty);
        self.text(" ");
        self.constant(constant);
    }

    pub(super) fn constant(&mut self, constant: Const) {
        let types = &self.module.types;
        let &Constant { ty, ref kind } = &self.module.constants[constant];
        match *kind {
            ConstKind::Scalar(bits) => self.scalar(ty, bits),
            ConstKind::Wide(ref words) => self.wide(ty, words),
            ConstKind::Zero if ty.is_scalar() => self.wide(ty, &[]),
            ConstKind::Zero => self.text("zeroinitializer"),
            ConstKind::Undef => self.text("undef"),
            ConstKind::Poison => self.text("poison"),
            ConstKind::Data(ref bytes) => self.data(ty, bytes),
            ConstKind::Aggregate(ref members) => {
                self.bracketed(ty, members, |printer, &member| printer.typed_constant(member))
            }
            ConstKind::Symbol(symbol) => self.symbol_name(symbol),
            ConstKind::Cast(op, arg) => {
                put!(self, "{op} (");
                self.typed_constant(arg);
                self.text(" to ");
                self.ty(ty);
                self.text(")");
            }
            ConstKind::PtrAdd(base, offset) => {
                self.text("getelementptr (i8, ");
                self.typed_constant(base);
                let index = types.index_type(ty);
                put!(self, ", {index} {})", sign_extend(offset as u128, index.lane_bits().min(64)));
            }
            ConstKind::Binary(op, args) => {
                put!(self, "{op} (");
                self.separated(args, Self::typed_constant);
                self.text(")");
            }
        }
    }

    fn data(&mut self, ty: Type, bytes: &[u8]) {
        match self.module.types.member(ty, 0) {
            None => self.text("zeroinitializer"),
            Some(Type::I8) if ty.is_aggregate() => put!(self, "c{}", Quoted(bytes)),
            Some(lane) => self.bracketed(ty, bytes.chunks((lane.lane_bits() as usize / 8).max(1)), |printer, bytes| {
                put!(printer, "{lane} ");
                printer.scalar(lane, bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
            }),
        }
    }

    pub(super) fn typed_operand(&mut self, locals: &Locals, value: Value) {
        self.ty(locals.function.ty(value));
        self.text(" ");
        self.operand(locals, value);
    }

    pub(super) fn operand(&mut self, locals: &Locals, value: Value) {
        let function = locals.function;
        let value = locals.function.resolve(value);
        let Node { ty, op, .. } = function[value];
        match op {
            Op::Scalar(bits) => self.scalar(ty, bits.get()),
            Op::Wide(words) => self.wide(ty, function.words(words)),
            Op::Zero => self.text(if ty == Type::TOKEN { "none" } else { "zeroinitializer" }),
            Op::Undef => self.text("undef"),
            Op::Poison => self.text("poison"),
            Op::Aggregate(members) => match function.list(&members) {
                [first, rest @ ..] if ty.is_vector() && rest.iter().all(|lane| lane == first) => {
                    self.text("splat (");
                    self.typed_operand(locals, *first);
                    self.text(")");
                }
                members => self.bracketed(ty, members, |printer, &member| printer.typed_operand(locals, member)),
            },
            Op::Symbol(symbol) => self.symbol_name(symbol),
            Op::Asm(asm) => {
                let InlineAsm { text, constraints, side_effects } = &self.module.asms[asm];
                self.text(if *side_effects { "asm sideeffect " } else { "asm " });
                put!(self, "{}, {}", Quoted(text.as_bytes()), Quoted(constraints.as_bytes()));
            }
            Op::Metadata(md) => self.metadata_item(md, "!{}"),
            _ => put!(self, "%{}", locals.values[value]),
        }
    }

    pub(super) fn scalar(&mut self, ty: Type, bits: u64) {
        match ty.kind() {
            TypeKind::Int(1) => put!(self, "{}", bits != 0),
            TypeKind::Int(width) => put!(self, "{}", sign_extend(bits.into(), width.min(128))),
            TypeKind::Float(FloatKind::Half) => put!(self, "0xH{bits:04X}"),
            TypeKind::Float(FloatKind::BFloat) => put!(self, "0xR{bits:04X}"),
            TypeKind::Float(FloatKind::Single) => self.double(widen(bits as u32)),
            TypeKind::Float(FloatKind::Double) => self.double(bits),
            TypeKind::Pointer(_) if bits == 0 => self.text("null"),
            _ => put!(self, "{bits}"),
        }
    }

    /// In decimal if six places are exact.
    fn double(&mut self, bits: u64) {
        let decimal = format!("{:.6e}", f64::from_bits(bits));
        match decimal.split_once('e').filter(|_| decimal.parse().map(f64::to_bits) == Ok(bits)) {
            Some((digits, exponent)) => put!(self, "{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0)),
            None => put!(self, "0x{bits:016X}"),
        }
    }

    fn wide(&mut self, ty: Type, words: &[u32]) {
        let word = |index: usize| words.get(index).copied().unwrap_or(0);
        let width = ty.lane_bits();
        if width <= 64 {
            self.scalar(ty, u64::from(word(1)) << 32 | u64::from(word(0)));
        } else if ty.is_float() {
            put!(self, "0xL{:08X}{:08X}{:08X}{:08X}", word(1), word(0), word(3), word(2));
        } else {
            let number = BigInt::from_slice(Sign::Plus, words);
            let is_negative = number.bits() == u64::from(width);
            put!(self, "{}", if is_negative { number - (BigInt::from(1) << width) } else { number });
        }
    }
}

/// Text spells a `float` as the `double` of the same value. The processor's conversion would make a NaN quiet.
fn widen(bits: u32) -> u64 {
    let float = f32::from_bits(bits);
    if float.is_nan() {
        u64::from(bits >> 31) << 63 | 0x7FF << 52 | u64::from(bits & 0x7F_FFFF) << 29
    } else {
        f64::from(float).to_bits()
    }
}
