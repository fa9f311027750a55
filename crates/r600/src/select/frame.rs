//! Private memory, which is registers that are picked by an index.
//!
//! An index picks a register but not a channel. So each *region* of objects lies along one channel, and different
//! regions share registers. A region too long for that is striped over all four, and an access to it that cannot tell
//! its stripe touches them all. Objects share a region only if some access may reach more than one of them.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{Align, EntitySet, Function, Op, Pointee, Result, Type, Value, ensure, error};
use warpsmith_passes::Context;
use warpsmith_passes::analysis::origins;

use super::Operands;
use super::writer::{Writer, low_bits};
use crate::isa::AluOp::*;
use crate::isa::REGISTERS;
use crate::machine::Operand::Literal;
use crate::machine::{Array, Element, MachineFunction, Operand};
use crate::{machine, space};

/// The most words that unstriped regions put in a channel, which leaves it some room for values.
const MOST_IN_A_CHANNEL: u32 = 96;
const FRAME_BYTES: u64 = 16 * REGISTERS as u64;

#[derive(Clone, Default)]
struct Region {
    /// Its first address, and its size.
    start: u32,
    words: u32,
    /// One array, or four stripes.
    arrays: SmallVec<[u16; 4]>,
}

#[derive(Default)]
pub struct Frame {
    /// The first is for the objects that accesses cannot tell apart.
    regions: Vec<Region>,
    /// The region and the address of each object.
    objects: FxHashMap<Value, (usize, u32)>,
}

impl Frame {
    pub fn new(function: &Function, context: &Context, machine: &mut MachineFunction) -> Result<Self> {
        let objects = objects(function, context)?;
        if objects.is_empty() {
            return Ok(Self::default());
        }
        ensure!(machine.processor.has_compute(), "private arrays are not supported on {}", machine.processor.name);
        let mut aliased = EntitySet::new();
        let mut all_aliased = false;
        let is_object = |value: &Value| {
            matches!(function[*value].op, Op::Alloca { .. }) || objects.iter().any(|object| object.value == *value)
        };
        for access in function.collect(|node| node.op.access().is_some()) {
            let pointer =
                function.address(access).filter(|&pointer| function.ty(pointer) == Type::pointer(space::PRIVATE));
            match pointer.map(|pointer| origins(function, pointer).filter(|origins| origins.iter().all(is_object))) {
                Some(Some(origins)) if origins.len() > 1 => aliased.extend(origins),
                Some(None) => all_aliased = true,
                _ => {}
            }
        }
        let (common, apart): (Vec<&Object>, Vec<&Object>) =
            objects.iter().partition(|object| all_aliased || aliased.contains(object.value));

        let mut frame = Self::default();
        let mut end = 16u64;
        let mut loads = [0; 4];
        for members in [&common[..]].into_iter().chain(apart.chunks(1)) {
            let start = members.iter().fold(end.next_multiple_of(16), |start, object| object.align.round_up(start));
            end = start;
            for &&Object { value, size, align } in members {
                let address = align.round_up(end).next_multiple_of(4);
                end = address.saturating_add(size);
                ensure!(
                    end - start <= FRAME_BYTES && end >> space::WINDOW_BITS == 0,
                    "private arrays take more than the {FRAME_BYTES} bytes that the registers hold"
                );
                frame.objects.insert(value, (frame.regions.len(), address as u32));
            }
            let words = (end - start).div_ceil(4) as u32;
            let least_loaded = (0..4).rev().min_by_key(|&channel| loads[channel]).unwrap_or(0);
            let (channels, length) = if loads[least_loaded] + words <= MOST_IN_A_CHANNEL {
                (least_loaded..least_loaded + 1, words)
            } else {
                (0..4, words.div_ceil(4))
            };
            let mut arrays = SmallVec::new();
            for channel in channels.filter(|_| words > 0) {
                loads[channel] += length;
                ensure!(
                    loads[channel] < REGISTERS,
                    "private arrays take more than the {FRAME_BYTES} bytes that the registers hold"
                );
                arrays.push(machine.arrays.len() as u16);
                machine.arrays.push(Array { channel: channel as u8, length });
            }
            frame.regions.push(Region { start: start as u32, words, arrays });
        }
        Ok(frame)
    }

    pub fn address(&self, object: Value) -> Operand {
        Literal(self.objects[&object].1)
    }

    /// `None` if there is no memory for the pointer to be valid in.
    fn locate(&self, writer: &mut Writer, function: &Function, pointer: Value, address: Operand) -> Option<Place<'_>> {
        let object = origins(function, pointer).and_then(|origins| self.objects.get(origins.first()?));
        let region = self.regions.get(object.map_or(0, |&(region, _)| region)).filter(|region| region.words > 0)?;
        let offset = writer.alu(Add, [address, Literal(region.start.wrapping_neg())]);
        let (index, stripe) = match region.arrays.len() {
            1 => (writer.alu(LShr, [offset, Literal(2)]), Operand::ZERO),
            _ => (writer.alu(LShr, [offset, Literal(4)]), writer.field(offset, 2, 2)),
        };
        let is_in_bounds = offset.literal().is_none_or(|offset| offset / 4 < region.words);
        is_in_bounds.then_some(Place { arrays: &region.arrays, index, stripe })
    }

    /// Up to four bytes, with junk above them.
    pub fn load(
        &self,
        writer: &mut Writer,
        function: &Function,
        pointer: Value,
        address: Operand,
        bytes: u32,
    ) -> Operand {
        let Some(place) = self.locate(writer, function, pointer, address) else { return Operand::Undefined };
        let words: Operands = place.arrays.iter().map(|&array| place.read(writer, array)).collect();
        let word = writer.pick(place.stripe, &words);
        let shift = writer.bit_offset(address, bytes);
        writer.alu(LShr, [word, shift])
    }

    pub fn store(
        &self,
        writer: &mut Writer,
        function: &Function,
        pointer: Value,
        address: Operand,
        value: Operand,
        bytes: u32,
    ) {
        let Some(place) = self.locate(writer, function, pointer, address) else { return };
        let shift = writer.bit_offset(address, bytes);
        let [mask, value] = [Literal(low_bits(8 * bytes)), value].map(|word| writer.alu(Shl, [word, shift]));
        for (&array, stripe) in place.arrays.iter().zip(0..) {
            let is_here = writer.alu(Eq, [place.stripe, Literal(stripe)]);
            let word = match writer.alu(And, [mask, is_here]) {
                Operand::ZERO => continue,
                Operand::ONES => value,
                mask => {
                    let old = place.read(writer, array);
                    writer.blend(mask, value, old)
                }
            };
            // The write follows its index at once, in a clause that may have no lock to spare.
            let word = if matches!(word, Operand::Constant { .. }) { writer.in_register(word) } else { word };
            let (element, index) = place.element(array);
            writer.push(machine::Op::WriteArray(element), &[], &Operands::from_iter([word].into_iter().chain(index)));
        }
    }
}

/// A stack object or a `byval` argument.
struct Object {
    value: Value,
    size: u64,
    align: Align,
}

fn objects(function: &Function, context: &Context) -> Result<Vec<Object>> {
    let types = context.types;
    let mut objects = Vec::new();
    for (index, &param) in function.params().iter().enumerate() {
        let attributes = context.prototype.attributes.param(index);
        let object =
            |ty| Object { value: param, size: types.size(ty), align: attributes.align().unwrap_or(types.align(ty)) };
        objects.extend(attributes.pointee(Pointee::ByVal).map(object));
    }
    for alloca in function.collect(|node| matches!(node.op, Op::Alloca { .. })) {
        if let Op::Alloca { allocated, count, align } = function[alloca].op {
            let count = function
                .bits(count)
                .ok_or_else(|| error!("a stack object must have a fixed size on R600").at(alloca))?;
            if function.block_of(alloca) != Some(function.entry()) {
                return Err(error!("R600 has no stack for an object that outlives its trip round a loop").at(alloca));
            }
            objects.push(Object { value: alloca, size: types.size(allocated).saturating_mul(count), align });
        }
    }
    Ok(objects)
}

/// A word of a region.
struct Place<'a> {
    arrays: &'a [u16],
    index: Operand,
    stripe: Operand,
}

impl Place<'_> {
    fn element(&self, array: u16) -> (Element, Option<Operand>) {
        match self.index {
            Literal(offset) => (Element { array, offset: offset as u8, is_indexed: false }, None),
            index => (Element { array, offset: 0, is_indexed: true }, Some(index)),
        }
    }

    fn read(&self, writer: &mut Writer, array: u16) -> Operand {
        let (element, index) = self.element(array);
        writer.produce(machine::Op::ReadArray(element), index.as_slice(), 0)
    }
}

impl Writer {
    /// One of a power of two of words, by the low bits of an index.
    pub fn pick(&mut self, index: Operand, words: &[Operand]) -> Operand {
        let [_, _, ..] = words else { return words[0] };
        let (low, high) = words.split_at(words.len() / 2);
        let operands =
            [self.alu(And, [index, Literal(low.len() as u32)]), self.pick(index, low), self.pick(index, high)];
        self.alu(IfZero, operands)
    }

    /// How far into its word an aligned access starts, as a shift reads an amount.
    pub fn bit_offset(&mut self, address: Operand, bytes: u32) -> Operand {
        if bytes >= 4 || self.zeros(address).trailing_ones() >= 2 {
            Operand::ZERO
        } else {
            self.alu(Shl, [address, Literal(3)])
        }
    }
}
