//! Constants. Those of functions go in the module's one block too, each after its parts.

use warpsmith_ir::{Asm, Const, ConstKind, Function, InlineAsm, Op, Type, Value, sign_extend};

use super::instruction::binary_code;
use super::stream::chars;
use super::{ValueId, Writer, signed};
use crate::bitcode::codes::{block, constant};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Constant {
    ty: u64,
    code: u32,
    parts: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    Number(u64),
    Value(ValueId),
}

fn numbers(numbers: impl IntoIterator<Item = u64>) -> Vec<Part> {
    numbers.into_iter().map(Part::Number).collect()
}

impl Writer<'_> {
    fn add_constant(&mut self, ty: Type, code: u32, parts: Vec<Part>) -> ValueId {
        let ty = self.ty(ty);
        ValueId::Constant(self.constants.number(Constant { ty, code, parts }))
    }

    pub(super) fn scalar(&mut self, ty: Type, bits: u64) -> ValueId {
        self.wide(ty, &[bits as u32, (bits >> 32) as u32])
    }

    fn wide(&mut self, ty: Type, words: &[u32]) -> ValueId {
        if words.iter().all(|&word| word == 0) {
            return self.add_constant(ty, constant::NULL, Vec::new());
        }
        let word = |index: usize| u64::from(words.get(index).copied().unwrap_or(0));
        let width = ty.lane_bits();
        let limbs = (0..width.div_ceil(64) as usize).map(|limb| word(2 * limb) | word(2 * limb + 1) << 32);
        let (code, parts) = match width {
            _ if ty.is_float() => (constant::FLOAT, numbers(limbs)),
            ..=64 => (constant::INTEGER, numbers(limbs.map(|bits| signed(sign_extend(bits.into(), width) as i64)))),
            _ => (constant::WIDE_INTEGER, numbers(limbs.map(|limb| signed(limb as i64)))),
        };
        self.add_constant(ty, code, parts)
    }

    pub(super) fn module_constant(&mut self, id: Const) -> ValueId {
        let module = self.module;
        let ty = module.constants[id].ty;
        let (code, parts) = match &module.constants[id].kind {
            ConstKind::Scalar(bits) => return self.scalar(ty, *bits),
            ConstKind::Wide(words) => return self.wide(ty, words),
            ConstKind::Symbol(symbol) => return ValueId::Symbol(*symbol),
            ConstKind::Zero => (constant::NULL, Vec::new()),
            ConstKind::Undef => (constant::UNDEF, Vec::new()),
            ConstKind::Poison => (constant::POISON, Vec::new()),
            ConstKind::Data(bytes) if bytes.is_empty() => (constant::NULL, Vec::new()),
            ConstKind::Data(bytes) => {
                let width = module.types.member(ty, 0).map_or(1, |element| element.lane_bits() as usize / 8);
                let element = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
                (constant::DATA, numbers(bytes.chunks(width).map(element)))
            }
            ConstKind::Aggregate(members) => {
                let members = members.iter().map(|&member| self.module_constant(member)).collect();
                return self.aggregate(ty, members);
            }
            ConstKind::Cast(op, arg) => {
                let [from, arg] = self.typed_constant(*arg);
                (constant::CAST, vec![Part::Number(*op as u64), from, arg])
            }
            ConstKind::PtrAdd(base, offset) => {
                let index_type = module.types.index_type(ty);
                let head = numbers([self.ty(Type::I8), 0]);
                let index = [Part::Number(self.ty(index_type)), Part::Value(self.scalar(index_type, *offset as u64))];
                (constant::ADDRESS, [&head[..], &self.typed_constant(*base), &index].concat())
            }
            ConstKind::Binary(op, args) => {
                let [left, right] = args.map(|arg| Part::Value(self.module_constant(arg)));
                (constant::BINARY, vec![Part::Number(binary_code(*op)), left, right])
            }
        };
        self.add_constant(ty, code, parts)
    }

    fn typed_constant(&mut self, id: Const) -> [Part; 2] {
        [Part::Number(self.ty(self.module.constants[id].ty)), Part::Value(self.module_constant(id))]
    }

    fn aggregate(&mut self, ty: Type, members: Vec<ValueId>) -> ValueId {
        let code = if members.is_empty() { constant::NULL } else { constant::AGGREGATE };
        self.add_constant(ty, code, members.into_iter().map(Part::Value).collect())
    }

    pub(super) fn function_constant(&mut self, function: &Function, value: Value) -> ValueId {
        let ty = function.ty(value);
        match function[value].op {
            Op::Scalar(bits) => self.scalar(ty, bits.get()),
            Op::Wide(words) => self.wide(ty, function.words(words)),
            Op::Symbol(symbol) => ValueId::Symbol(symbol),
            Op::Aggregate(members) => {
                let members = function.list(&members).iter().map(|&member| self.function_constant(function, member));
                let members = members.collect();
                self.aggregate(ty, members)
            }
            Op::Zero => self.add_constant(ty, constant::NULL, Vec::new()),
            Op::Undef => self.add_constant(ty, constant::UNDEF, Vec::new()),
            _ => self.add_constant(ty, constant::POISON, Vec::new()),
        }
    }

    pub(super) fn shuffle_mask(&mut self, lanes: &[u32]) -> ValueId {
        let lane = |&lane: &u32| match lane {
            warpsmith_ir::POISON_LANE => self.add_constant(Type::I32, constant::POISON, Vec::new()),
            _ => self.scalar(Type::I32, lane.into()),
        };
        let members = lanes.iter().map(lane).collect();
        self.aggregate(Type::I32.vector(lanes.len() as u32), members)
    }

    pub(super) fn inline_asm(&mut self, asm: Asm, function_type: u64) -> ValueId {
        let InlineAsm { text, constraints, side_effects } = &self.module.asms[asm];
        let mut fields = vec![function_type, (*side_effects).into()];
        for text in [text, constraints] {
            fields.push(text.len() as u64);
            fields.extend(chars(text));
        }
        self.add_constant(Type::PTR, constant::ASM, numbers(fields))
    }

    pub(super) fn constant_block(&mut self) {
        self.block(block::CONSTANTS, |writer| {
            let mut current_type = None;
            for Constant { ty, code, parts } in &writer.constants.items {
                if current_type.replace(*ty) != Some(*ty) {
                    writer.stream.record(constant::SET_TYPE, &[*ty]);
                }
                let field = |part: &Part| match *part {
                    Part::Number(number) => number,
                    Part::Value(value) => writer.number(value),
                };
                let fields: Vec<u64> = parts.iter().map(field).collect();
                writer.stream.record(*code, &fields);
            }
        });
    }
}
