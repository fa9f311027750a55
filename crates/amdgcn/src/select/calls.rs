//! Calls and returns. Each is one pseudo-instruction that takes its words wherever they are; the moves into the places
//! of the [calling convention](crate::abi) are made once registers are allocated.

use warpsmith_ir::{AttrSet, CallSite, Marker, Op, Prototype, Result, Type, Value, ensure};

use super::{Selector, Words};
use crate::abi;
use crate::builtin::Builtin;
use crate::isa::Opcode;
use crate::machine::{Clobbers, Exit, File, Inst, Physical, Place, Transfer, Word};

fn register_pair(first: Physical) -> [Place; 2] {
    [first, first.plus(1)].map(Place::Register)
}

impl Selector<'_> {
    pub(super) fn call(&mut self, value: Value, site: CallSite, operands: &[Value]) -> Result<Words> {
        let callee = operands[0];
        let args = &operands[1..];
        let symbol = match self.function[callee].op {
            Op::Asm(asm) => return self.assembly(value, &self.module.asms[asm], args),
            Op::Symbol(symbol) => {
                let data = &self.module.symbols[symbol];
                let name = || self.module.display(symbol);
                if let Some(builtin) = Builtin::named(&data.name) {
                    let words = self.builtin(value, builtin, args).map_err(|error| error.explained(name()))?;
                    ensure!(self.ty(value) != Type::I1 || self.are_scalar(&words), "{} does not give an i1", name());
                    return Ok(words);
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
        // A divergent callee has been made uniform by a loop over its values.
        let mut words = self.pair(callee).map(|half| self.as_scalar(half)).to_vec();
        let mut places = register_pair(abi::CALL_TARGET).to_vec();
        for (input, first, count) in self.program.needs[symbol].inputs.places_in_function(self.subtarget) {
            words.extend_from_slice(&self.passed_input(input)[..count as usize]);
            places.extend((0..count).map(|index| Place::Register(first.plus(index))));
        }
        let attributes = &self.module.call_sites[site].attributes;
        let data: Vec<Word> =
            args.iter().enumerate().flat_map(|(index, &arg)| self.passed(arg, attributes.param(index))).collect();
        let place = |index: usize| abi::place_of_word(index, Place::CalleeFrame);
        places.extend((0..data.len()).map(place));
        words.extend_from_slice(&data);

        let count = self.data_count(self.ty(value));
        let result = self.fresh_row(File::Vector, count);
        let frame = &mut self.machine.frame;
        frame.makes_calls = true;
        frame.outgoing_bytes = frame.outgoing_bytes.max(abi::stack_bytes(count.max(data.len())));
        let passed = places.iter().copied().chain(register_pair(abi::RETURN_ADDRESS)).chain((0..count).map(place));
        let passed: Clobbers = passed
            .filter_map(|place| if let Place::Register(register) = place { Some(register) } else { None })
            .collect();
        let changed = self.program.clobbers[symbol].unwrap_or_else(abi::unpreserved);
        self.machine.changed_by_calls = self.machine.changed_by_calls | passed | changed;
        let mods = self.transfer(Transfer { results: (0..count).map(place).collect(), operands: places });
        self.insts.push(Inst::ungrouped(Opcode::Call, mods, &result, &words));
        // Few registers outlive a call, so what is cheap to compute again is not worth one.
        self.computed.clear();
        Ok(self.row_from_data(self.ty(value), result))
    }

    fn passed(&mut self, value: Value, attributes: &AttrSet) -> Words {
        let is_narrow = self.ty(value).is_int() && self.width(value) < 32;
        match (attributes.has(Marker::SignExt), attributes.has(Marker::ZeroExt)) {
            (signed, unsigned) if is_narrow && (signed || unsigned) => self.extended(value, signed, 1),
            _ => self.data(value),
        }
    }

    pub(super) fn leave(&mut self, result: Option<Value>) -> Exit {
        if self.machine.is_kernel {
            return self.end_wave();
        }
        let data =
            result.map(|result| self.passed(result, &self.context.prototype.attributes.result)).unwrap_or_default();
        let places = (0..data.len()).map(|index| abi::place_of_word(index, Place::Frame));
        let operands = register_pair(abi::RETURN_ADDRESS).into_iter().chain(places).collect();
        let mods = self.transfer(Transfer { results: Vec::new(), operands });
        self.insts.push(Inst::ungrouped(Opcode::Return, mods, &[], &[&self.return_address[..], &data].concat()));
        Exit::None
    }
}
