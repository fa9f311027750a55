//! What a function starts with: its ids, its arguments, and addresses for the variables that it mentions.

use warpsmith_ir::{ConstKind, EntityRef, Op, Pointee, Result, Symbol, SymbolKind, Type, Value, bail, ensure, error};
use warpsmith_passes::analysis::origins;
use warpsmith_passes::interprocedural::call_graph::for_each_mention;

use super::frame::Frame;
use super::rows::Shape;
use super::{Operands, Selector};
use crate::isa::AluOp::*;
use crate::isa::REGISTERS;
use crate::machine::{Argument, Operand, Placement, Stage, Var};
use crate::space;

/// The sizes of the grid come first in constant buffer 0. Arguments are aligned from here, not from zero.
const FIRST_ARGUMENT: u64 = 36;
/// A constant buffer has 4096 vectors, and four words follow the arguments.
const ARGUMENT_BYTES: u64 = (64 << 10) - 16 - FIRST_ARGUMENT;
const LDS_BYTES: u64 = 32 << 10;

impl Selector<'_> {
    pub(super) fn enter(&mut self) -> Result<()> {
        ensure!(
            self.context.module.signature(self.function.symbol).result == Type::VOID,
            "an entry point cannot return a value"
        );
        self.place_variables()?;
        self.frame = Frame::new(self.function, self.context, &mut self.writer.machine)?;
        if self.writer.machine.stage == Stage::Kernel { self.kernel_arguments() } else { self.shader_inputs() }
    }

    fn input(&mut self, register: usize, channel: usize) -> Var {
        self.writer.machine.input_registers = register as u32 + 1;
        self.writer.machine.vars.push(Placement {
            channel: Some(channel as u8),
            group: None,
            register: Some(register as u8),
        })
    }

    fn shader_inputs(&mut self) -> Result<()> {
        for (register, &param) in self.function.params().iter().enumerate() {
            let ty = self.ty(param);
            let fits = !ty.is_aggregate()
                && self.types.lane_bits(ty) == 32
                && ty.lanes() <= 4
                && register < REGISTERS as usize;
            ensure!(fits, "argument {register} of a shader must be one register of up to four 32-bit lanes");
            let lanes = Vec::from_iter((0..ty.lanes() as usize).map(|channel| self.input(register, channel)));
            self.writer.machine.bind(&lanes);
            self.define(param, &Operands::from_iter(lanes.into_iter().map(Operand::Var)));
        }
        Ok(())
    }

    fn id_in(&mut self, register: usize, known_zeros: u32) -> [Operand; 3] {
        [0, 1, 2].map(|channel| {
            let id = self.input(register, channel);
            self.writer.assume(id, known_zeros, false)
        })
    }

    fn kernel_arguments(&mut self) -> Result<()> {
        // A block has at most 1024 threads.
        self.thread_id = self.id_in(0, !0x3FF);
        self.block_id = self.id_in(1, 0);
        let mut end = 0;
        for (index, &param) in self.function.params().iter().enumerate() {
            let attributes = self.context.prototype.attributes.param(index);
            let by_reference = attributes.pointee(Pointee::ByRef);
            let by_value = attributes.pointee(Pointee::ByVal);
            let ty = by_reference.or(by_value).unwrap_or(self.ty(param));
            let align = by_reference.or(by_value).and(attributes.align()).unwrap_or(self.types.align(ty));
            let start = align.round_up(end);
            let size = self.types.size(ty);
            end = start.saturating_add(size);
            ensure!(
                end <= ARGUMENT_BYTES,
                "the arguments take more than the {ARGUMENT_BYTES} bytes that a constant buffer has for them"
            );
            self.writer
                .machine
                .arguments
                .push(Argument { size: size as u32, align: align.bytes().min(ARGUMENT_BYTES) as u32 });
            let start = (FIRST_ARGUMENT + start) as u32;
            let mut row = Operands::new();
            if by_reference.is_some() {
                self.has_arguments_by_reference = true;
                row.push(Operand::Literal(start));
            } else if by_value.is_some() {
                row.push(self.copy_to_frame(param, start, size as u32)?);
            } else {
                let types = self.types;
                types.for_each_leaf(ty, 0, &mut |leaf, offset| {
                    row.extend(self.constants(0, start + offset as u32, leaf))
                });
            }
            self.define(param, &row);
        }
        self.implicit_arguments = (FIRST_ARGUMENT + end.next_multiple_of(4)) as u32;
        Ok(())
    }

    fn copy_to_frame(&mut self, param: Value, start: u32, size: u32) -> Result<Operand> {
        let space_of_param =
            self.ty(param).address_space().filter(|&number| matches!(number, space::PRIVATE | space::GENERIC));
        let space_of_param =
            space_of_param.ok_or_else(|| error!("a `byval` argument must be in private or generic memory"))?;
        for offset in (0..size).step_by(4) {
            let ty = Type::int(8 * (size - offset).min(4));
            let word = self.constants(0, start + offset, ty)[0];
            let address = self.writer.alu(Add, [self.frame.address(param), Operand::Literal(offset)]);
            self.frame.store(&mut self.writer, self.function, param, address, word, 4);
        }
        Ok(self.writer.change_space(self.frame.address(param), space::PRIVATE, space_of_param))
    }

    /// A scalar or vector at a byte offset in a constant buffer.
    pub(super) fn constants(&mut self, buffer: u8, offset: u32, ty: Type) -> Operands {
        let words = offset / 4..(offset + self.types.store_size(ty) as u32).div_ceil(4);
        let bits = self.bits_of_words(words.map(|word| Operand::Constant { buffer, word: word as u16 }));
        self.gather(&[bits], 8 * (offset % 4), Shape::of(self.types, ty))
    }

    /// Whether a pointer leads into an argument that was passed by reference. Those have offsets, not addresses.
    pub(super) fn points_to_arguments(&self, pointer: Value) -> Result<bool> {
        if !self.has_arguments_by_reference || self.ty(pointer) != Type::pointer(space::CONSTANT) {
            return Ok(false);
        }
        let is_argument = |origin: &Value| match self.function[*origin].op {
            Op::Param(index) => {
                self.context.prototype.attributes.param(index as usize).pointee(Pointee::ByRef).is_some()
            }
            _ => false,
        };
        match origins(self.function, pointer) {
            Some(origins) if origins.iter().all(is_argument) => Ok(true),
            Some(origins) if !origins.iter().any(is_argument) => Ok(false),
            _ => bail!(
                "this pointer may lead either to a `byref` argument or elsewhere, and R600 reads those differently"
            ),
        }
    }

    pub(super) fn forbid_escape(&self, pointer: Value) -> Result<()> {
        ensure!(
            !self.points_to_arguments(pointer)?,
            "a `byref` argument has no address that can be stored or converted"
        );
        Ok(())
    }

    /// Shared variables are laid out for each kernel, with those of no size last, where the launch adds its bytes.
    fn place_variables(&mut self) -> Result<()> {
        let module = self.context.module;
        let mut mentioned = Vec::new();
        for_each_mention(self.function, |symbol| mentioned.push(symbol));
        let size = |symbol: Symbol| {
            module.symbols[symbol].variable().map_or(0, |variable| self.context.types.size(variable.ty))
        };
        mentioned.sort_by_key(|&symbol| (size(symbol) == 0, symbol));
        mentioned.dedup();
        let mut end = 0;
        for symbol in mentioned {
            let data = &module.symbols[symbol];
            let name = || module.display(symbol);
            let address = match &data.kind {
                // Any call is refused or is an intrinsic, so only a comparison can look at this.
                SymbolKind::Function(_) => Operand::Literal(1 + symbol.index() as u32),
                SymbolKind::Variable(variable) if data.address_space == space::SHARED => {
                    let is_blank = |id| matches!(module.constants[id].kind, ConstKind::Undef | ConstKind::Poison);
                    ensure!(
                        variable.initializer.is_none_or(is_blank),
                        "{} is in shared memory, which cannot be initialized",
                        name()
                    );
                    let start = data.align.unwrap_or(self.types.align(variable.ty)).round_up(end).next_multiple_of(4);
                    end = start.saturating_add(size(symbol));
                    ensure!(end <= LDS_BYTES, "the shared variables take more than the {LDS_BYTES} bytes that there are");
                    Operand::Literal(start as u32)
                }
                _ => Operand::Table(self.tables.offset(symbol).ok_or_else(|| {
                    error!("{} is not a constant with an initializer, and R600 has no other variables outside shared memory", name())
                })?),
            };
            self.addresses.insert(symbol, address);
        }
        self.writer.machine.lds_bytes = end as u32;
        Ok(())
    }
}
