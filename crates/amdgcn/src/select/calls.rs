//! Calls and returns. Each is one pseudo-instruction that takes its dwords wherever they are; the moves into the places
//! of the [calling convention](crate::abi) are made once registers are allocated.

use warpsmith_ir::Symbol;
use warpsmith_ir::{AttrSet, CallSite, Marker, Op, Prototype, Result, Type, Value, ensure};

use super::bits::Piece;
use super::{Dwords, Selector};
use crate::abi;
use crate::abi::convention::{ArgumentPlaces, Convention, Passing};
use crate::builtin::Builtin;
use crate::isa::Opcode;
use crate::machine::{Clobbers, Exit, File, Inst, Physical, Place, Transfer};

fn register_pair(first: Physical) -> [Place; 2] {
    [first, first.plus(1)].map(Place::Register)
}

impl Selector<'_> {
    pub(super) fn call(&mut self, value: Value, site: CallSite, operands: &[Value]) -> Result<Dwords> {
        let callee = operands[0];
        let args = &operands[1..];
        let symbol = match self.function[callee].op {
            Op::Asm(asm) => return self.assembly(value, &self.module.asms[asm], args),
            Op::Symbol(symbol) => {
                let data = &self.module.symbols[symbol];
                let name = || self.module.display(symbol);
                if let Some(builtin) = Builtin::named(&data.name) {
                    let dwords = self.builtin(value, builtin, args).map_err(|error| error.explained(name()))?;
                    ensure!(self.ty(value) != Type::I1 || self.are_scalar(&dwords), "{} does not give an i1", name());
                    return Ok(dwords);
                }
                ensure!(!data.is_reserved(), "the intrinsic {} is not supported on AMD's processors", name());
                ensure!(
                    !data.prototype().is_some_and(Prototype::is_kernel),
                    "{} is a kernel, and cannot be called",
                    name()
                );
                symbol
            }
            _ => self.program.any_callee,
        };
        let prototype = self.module.symbols.get(symbol).and_then(|data| data.prototype());
        let convention = prototype.map_or(Convention::Llvm, Convention::of);
        // A divergent callee has been made uniform by a loop over its values.
        let mut dwords = self.pair(callee).map(|half| self.as_scalar(half)).to_vec();
        let mut places = Vec::new();
        for (input, first, count) in self.program.needs[symbol].inputs.places_in_function(self.subtarget) {
            dwords.extend_from_slice(&self.passed_input(input)[..count as usize]);
            places.extend((0..count).map(|index| Place::Register(first.plus(index))));
        }
        let mut arguments = self.argument_places(symbol, Place::CalleeFrame);
        for (index, &arg) in args.iter().enumerate() {
            let mut attributes = self.module.call_sites[site].attributes.param(index).clone();
            if let Some(callee) = prototype {
                attributes.extend(callee.attributes.param(index));
            }
            let data = self.passed(arg, &attributes, convention);
            for (place, dword) in arguments.take(Passing::of(&attributes), data.len()).zip(data) {
                let is_sgpr = matches!(place, Place::Register(register) if !register.is_vector());
                dwords.push(if is_sgpr { self.as_scalar(dword) } else { dword });
                places.push(place);
            }
        }
        let is_taken = register_pair(abi::CALL_TARGET).iter().any(|place| places.contains(place));
        places.splice(0..0, register_pair(if is_taken { abi::RETURN_ADDRESS } else { abi::CALL_TARGET }));

        let count = self.passed_count(self.ty(value), convention);
        let result = self.fresh_row(File::Vector, count);
        let results: Vec<Place> =
            (0..count).map(|index| convention.place_of_result(index, Place::CalleeFrame)).collect();
        let frame = &mut self.machine.frame;
        frame.makes_calls = true;
        frame.outgoing_bytes =
            frame.outgoing_bytes.max(arguments.frame_bytes).max(convention.result_bytes_in_frame(count));
        let passed = places.iter().chain(&results).copied().chain(register_pair(abi::RETURN_ADDRESS));
        let passed: Clobbers = passed
            .filter_map(|place| if let Place::Register(register) = place { Some(register) } else { None })
            .collect();
        let changed = self.program.clobbers[symbol].unwrap_or_else(abi::call_clobbered);
        self.machine.call_clobbered = self.machine.call_clobbered | passed | changed;
        let scales_stack_pointer = convention.scales_stack_pointer(self.subtarget);
        let mods = self.transfer(Transfer { results, operands: places, scales_stack_pointer, verbatim: None });
        self.insts.push(Inst::ungrouped(Opcode::Call, mods, &result, &dwords));
        // Few registers outlive a call, so what is cheap to compute again is not worth one.
        self.reuse.fence();
        Ok(self.received(self.ty(value), result, convention))
    }

    /// `frame` makes a place in the callee's frame.
    pub(super) fn argument_places(&self, callee: Symbol, frame: fn(u32) -> Place) -> ArgumentPlaces {
        // A call through a pointer cannot see the attributes.
        let is_direct = callee != self.program.any_callee && !self.program.address_taken.contains(callee);
        let promising = is_direct.then(|| self.module.prototype(callee));
        ArgumentPlaces::new(self.subtarget, self.program.needs[callee].inputs, promising, frame)
    }

    /// The lanes and lane width of each leaf of a type, if the convention spreads the lanes of any. A leaf that it leaves
    /// as it is counts as one lane.
    fn spread_leaves(&self, ty: Type, convention: Convention) -> Option<Vec<(u32, u32)>> {
        let types = self.types;
        let mut leaves = Vec::new();
        if convention == Convention::Llvm && (ty.is_vector() || ty.is_aggregate()) {
            types.for_each_leaf(ty, 0, &mut |leaf, _| {
                let lanes = if convention.spreads_lanes(leaf, types) { leaf.lanes() } else { 1 };
                leaves.push((lanes, types.bits(leaf) / lanes));
            });
        }
        leaves.iter().any(|&(lanes, _)| lanes > 1).then_some(leaves)
    }

    pub(super) fn passed_count(&mut self, ty: Type, convention: Convention) -> usize {
        match self.spread_leaves(ty, convention) {
            Some(leaves) => leaves.iter().map(|&(lanes, bits)| (lanes * bits.div_ceil(32)) as usize).sum(),
            None => self.data_count(ty),
        }
    }

    fn passed(&mut self, value: Value, attributes: &AttrSet, convention: Convention) -> Dwords {
        let is_narrow = self.ty(value).is_int() && self.width(value) < 32;
        let signed = attributes.has(Marker::SignExt);
        if is_narrow && (signed || attributes.has(Marker::ZeroExt)) {
            return self.extended(value, signed, 1);
        }
        let data = self.data(value);
        let Some(leaves) = self.spread_leaves(self.ty(value), convention) else { return data };
        let mut spread = Dwords::new();
        let mut start = 0;
        for (lanes, bits) in leaves {
            for lane in 0..lanes {
                spread.extend(self.slice(&data, start + lane * bits, bits));
            }
            start += (lanes * bits).next_multiple_of(32);
        }
        spread
    }

    /// The row of a value that has been passed.
    pub(super) fn received(&mut self, ty: Type, dwords: Dwords, convention: Convention) -> Dwords {
        let Some(leaves) = self.spread_leaves(ty, convention) else { return self.row_from_data(ty, dwords) };
        let mut data = Dwords::new();
        let mut dwords = dwords.into_iter();
        for (lanes, bits) in leaves {
            let pieces: Vec<Piece> =
                (0..lanes).map(|_| (dwords.by_ref().take(bits.div_ceil(32) as usize).collect(), bits)).collect();
            data.extend(self.concatenate(&pieces));
        }
        data
    }

    pub(super) fn leave(&mut self, result: Option<Value>) -> Exit {
        if self.machine.is_kernel {
            return self.end_wave();
        }
        let convention = self.machine.convention;
        let data = result
            .map(|result| self.passed(result, &self.context.prototype.attributes.result, convention))
            .unwrap_or_default();
        let places = (0..data.len()).map(|index| convention.place_of_result(index, Place::Frame));
        let operands = register_pair(abi::RETURN_ADDRESS).into_iter().chain(places).collect();
        let mods = self.transfer(Transfer { operands, ..Transfer::default() });
        self.insts.push(Inst::ungrouped(
            Opcode::Return,
            mods,
            &[],
            &[&self.incoming.return_address[..], &data].concat(),
        ));
        Exit::None
    }
}
