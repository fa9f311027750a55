//! What a function starts with: its inputs and its arguments.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use warpsmith_ir::{Intrinsic, Node, Op, Result, Value};
use warpsmith_ir::{Pointee, bail, ensure};

use super::alu::pair_of;
use super::dwords::{IntOp, Range};
use super::pairs::constant_pair;
use super::{Dwords, Pair, Selector};
use crate::abi;
use crate::abi::MOST_FRAME_BYTES;
use crate::abi::convention::{Convention, Passing};
use crate::abi::{Argument, Arguments, Inputs};
use crate::isa::{Form, Opcode};
use crate::machine::{Dword, File, Inst, Mods, Physical, Place, Transfer};
use crate::processor::Features;
use crate::space;

/// The dwords that one scalar load can bring.
const WIDEST_LOAD: usize = 16;

/// A function's argument, as it arrives.
enum Received {
    Dwords(Dwords),
    /// At this offset in the frame.
    Object(u32),
}

/// What the hardware or the caller has passed besides the arguments.
pub struct Incoming {
    inputs: SmallVec<[(Inputs, Pair); 8]>,
    /// In a kernel, where the hidden arguments start.
    hidden_offset: u32,
    /// Of each pointer into a kernel's arguments, how far it is from their start.
    pub(super) argument_offsets: FxHashMap<Pair, u32>,
    pub(super) return_address: Pair,
    pub(super) cluster_slot: Option<Dword>,
}

impl Default for Incoming {
    fn default() -> Self {
        Self {
            inputs: SmallVec::new(),
            hidden_offset: 0,
            argument_offsets: FxHashMap::default(),
            return_address: [Dword::Undefined; 2],
            cluster_slot: None,
        }
    }
}

impl Selector<'_> {
    pub(super) fn enter(&mut self) -> Result<()> {
        let function = self.function;
        let inputs = self.program.needs[self.function.symbol].inputs;
        let is_dynamic = |value: Value| match function[value].op {
            Op::Alloca { count, .. } => {
                function.bits(count).is_none() || function.block_of(value) != Some(function.entry())
            }
            _ => true,
        };
        let moves_stack = |node: &Node| {
            matches!(
                node.op,
                Op::Alloca { .. } | Op::Intrinsic { id: Intrinsic::StackSave | Intrinsic::StackRestore, .. }
            )
        };
        self.machine.frame.is_dynamic = function.collect(moves_stack).into_iter().any(is_dynamic);

        let mut dwords = Vec::new();
        let mut places = Vec::new();
        let mut receive = |this: &mut Self, first: Physical, count: u32| {
            let row = this.fresh_row(if first.is_vector() { File::Vector } else { File::Scalar }, count as usize);
            dwords.extend_from_slice(&row);
            places.extend((0..count).map(|index| Place::Register(first.plus(index))));
            row
        };
        let mut preloaded = Dwords::new();
        let given = if let Some(state) = self.machine.initial_state {
            self.machine.frame.scratch_inputs = state.scratch_places();
            preloaded = receive(self, state.first_preloaded(), state.preloaded_dwords);
            state.places()
        } else {
            inputs.places_in_function(self.subtarget).collect()
        };
        self.incoming.inputs =
            given.into_iter().map(|(input, first, count)| (input, pair_of(&receive(self, first, count)))).collect();
        let mut arguments = Vec::new();
        if !self.machine.is_kernel {
            self.incoming.return_address = pair_of(&receive(self, abi::RETURN_ADDRESS, 2));
            arguments = self.receive_arguments(&mut dwords, &mut places)?;
        }
        let mods = self.transfer(Transfer { results: places, ..Transfer::default() });
        self.insts.push(Inst::ungrouped(Opcode::Entry, mods, &dwords, &[]));
        for (param, argument) in arguments {
            let row = match argument {
                Received::Dwords(data) => self.received(self.ty(param), data, self.machine.convention),
                Received::Object(offset) => self.object_address(param, offset)?,
            };
            self.define(param, &row);
        }
        if !self.machine.is_kernel {
            return Ok(());
        }
        self.read_cluster_slot();
        self.load_arguments(&preloaded)
    }

    /// The modifiers of an instruction that moves dwords as the calling convention says.
    pub(super) fn transfer(&mut self, transfer: Transfer) -> Mods {
        self.machine.transfers.push(transfer);
        Form::Transfer(self.machine.transfers.len() as u32 - 1).into()
    }

    fn receive_arguments(
        &mut self,
        dwords: &mut Vec<Dword>,
        places: &mut Vec<Place>,
    ) -> Result<Vec<(Value, Received)>> {
        let convention = self.machine.convention;
        let mut arguments = Vec::new();
        let mut given = self.argument_places(self.function.symbol, Place::Frame);
        for (index, &param) in self.function.params().iter().enumerate() {
            let attributes = self.context.prototype.attributes.param(index);
            if let Some(object) = attributes.pointee(Pointee::ByVal).filter(|_| convention == Convention::Llvm) {
                let align = attributes.align().unwrap_or(self.types.align(object));
                let end = align.round_up(given.frame_bytes.into()).saturating_add(self.types.size(object));
                ensure!(
                    end <= MOST_FRAME_BYTES,
                    "the arguments are past the hardware's limit of {MOST_FRAME_BYTES} bytes"
                );
                arguments.push((param, Received::Object(given.take_object(align, self.types.size(object) as u32))));
                continue;
            }
            let count = self.passed_count(self.ty(param), convention);
            let taken: Vec<Place> = given.take(Passing::of(attributes), count).collect();
            if self.analyses.uses[param] > 0 {
                let file = |place: &Place| match place {
                    Place::Register(register) if !register.is_vector() => File::Scalar,
                    _ => File::Vector,
                };
                let row: Dwords = taken.iter().map(|place| self.fresh(file(place))).collect();
                dwords.extend_from_slice(&row);
                places.extend(taken);
                arguments.push((param, Received::Dwords(row)));
            }
        }
        let result = self.passed_count(self.module.signature(self.function.symbol).result, convention);
        self.machine.frame.bytes = given.frame_bytes.max(convention.result_bytes_in_frame(result));
        Ok(arguments)
    }

    /// The value of a `byval` parameter whose object lies in the frame.
    fn object_address(&mut self, param: Value, offset: u32) -> Result<Dwords> {
        let address = self.aligned_address(self.frame_base(), offset, 0);
        match self.ty(param).address_space() {
            Some(space::PRIVATE) => {
                self.machine.frame_offsets.insert(param, offset);
                Ok(smallvec![address])
            }
            Some(space::FLAT) => Ok(self.flat_address(address, space::PRIVATE)[..].into()),
            _ => bail!("a `byval` parameter must be a private or flat pointer"),
        }
    }

    /// Loads the dwords of the argument segment that are used and not preloaded, in few and wide loads.
    fn load_arguments(&mut self, preloaded: &[Dword]) -> Result<()> {
        let arguments = Arguments::of(self.module, self.function.symbol)?;
        self.incoming.hidden_offset = arguments.hidden_offset();
        let params = self.function.params().iter().copied().zip(arguments.explicit);
        let used: Vec<_> = params.filter(|(param, _)| self.analyses.uses[*param] > 0).collect();
        let mut is_needed = vec![false; arguments.bytes.div_ceil(4) as usize];
        for (_, argument) in used.iter().filter(|(_, argument)| !argument.by_reference) {
            let end = argument.offset as usize + self.types.store_size(argument.ty) as usize;
            is_needed[argument.offset as usize / 4..end.div_ceil(4)].fill(true);
        }
        let is_wide = |(_, argument): &(Value, Argument)| self.types.align(argument.ty).bytes() >= 8;
        let wide_starts =
            Vec::from_iter(used.iter().filter(|used| is_wide(used)).map(|(_, argument)| argument.offset as usize / 4));
        let base = self.given(Inputs::ARGUMENTS);
        let mut segment = preloaded.to_vec();
        while let rest @ [needed, ..] = &is_needed[segment.len()..] {
            // A load from an odd dword would put a pointer in an odd pair of registers, which no instruction takes.
            let next_wide = wide_starts.get(wide_starts.partition_point(|&start| start < segment.len()));
            let reach = next_wide.filter(|_| segment.len() % 2 == 1).map_or(rest.len(), |start| start - segment.len());
            let is_worthwhile = |&count: &usize| {
                count <= reach.max(1)
                    && rest[count / 2..count].contains(&true)
                    && 2 * rest[..count].iter().filter(|&&dword| dword).count() > count
            };
            match (0..=WIDEST_LOAD.ilog2()).rev().map(|size| 1 << size).find(is_worthwhile).filter(|_| *needed) {
                Some(count) => segment.extend(self.invariant_load(base, 4 * segment.len() as i32, count)),
                None => segment.push(Dword::Undefined),
            }
        }
        for (param, argument) in used {
            let mut data = Dwords::new();
            if argument.by_reference {
                data.extend(self.argument_address(argument.offset));
            } else {
                let types = self.types;
                types.for_each_leaf(argument.ty, argument.offset.into(), &mut |leaf, offset| {
                    data.extend(self.slice(&segment, 8 * offset as u32, types.bits(leaf)));
                });
            }
            let row = self.row_from_data(self.ty(param), data);
            self.define(param, &row);
        }
        Ok(())
    }

    fn argument_address(&mut self, offset: u32) -> Pair {
        let address = self.add_pairs(self.given(Inputs::ARGUMENTS), constant_pair(offset.into()));
        self.incoming.argument_offsets.insert(address, offset);
        address
    }

    /// An input as it arrived.
    pub(super) fn given(&self, input: Inputs) -> Pair {
        self.incoming
            .inputs
            .iter()
            .find(|&&(inputs, _)| inputs.intersects(input))
            .map_or([Dword::Undefined; 2], |&(_, dwords)| dwords)
    }

    fn has_separate_ids(&self) -> bool {
        self.machine.is_kernel && !self.subtarget.has(Features::PACKED_THREAD_IDS)
    }

    /// An input as a callee would get it.
    pub(super) fn passed_input(&mut self, input: Inputs) -> Pair {
        match self.given(input) {
            _ if input == Inputs::ITEMS && self.has_separate_ids() => {
                let join = |packed: Dword, (id, shift): (Inputs, u32)| {
                    let id = self.int(IntOp::Shl, self.given(id)[0], shift);
                    self.int(IntOp::Or, packed, id)
                };
                [Inputs::AXES.into_iter().zip([0, 10, 20]).fold(Dword::ZERO, join), Dword::Undefined]
            }
            _ if input.intersects(Inputs::GROUPS) && self.subtarget.has(Features::ARCHITECTED_SGPRS) => {
                [self.group_id(input), Dword::Undefined]
            }
            _ if input == Inputs::ARGUMENTS && self.incoming.hidden_offset != 0 => {
                self.argument_address(self.incoming.hidden_offset)
            }
            given => given,
        }
    }

    pub(super) fn input(&mut self, input: Inputs) -> Dwords {
        let Some(axis) = input.item_axis() else {
            return self.passed_input(input).into_iter().collect();
        };
        let packed = self.given(input)[0];
        let needed = self.program.needs[self.function.symbol].inputs;
        let width = |axis: usize| u32::BITS - (self.analyses.bounds.extent(axis) - 1).leading_zeros();
        if self.has_separate_ids() {
            return smallvec![self.set_range(packed, Range::unsigned(width(axis)))];
        }
        if self.machine.is_kernel {
            // The hardware leaves zeros for the axes that the kernel does not ask for.
            let last = if needed.contains(Inputs::ITEM_Z) { 2 } else { usize::from(needed.contains(Inputs::ITEM_Y)) };
            let top = (0..=last).rev().find(|&axis| width(axis) > 0).unwrap_or(0);
            let range = Range::unsigned(10 * top as u32 + width(top));
            let bits = width(axis);
            self.set_range(packed, range);
            return smallvec![if bits == 0 { Dword::ZERO } else { self.field(packed, 10 * axis as u32, bits, false) }];
        }
        let shifted = self.int(IntOp::LShr, packed, 10 * axis as u32);
        smallvec![self.extend_dword(shifted, 10, false)]
    }
}
