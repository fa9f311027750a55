//! The intrinsics that read and write a wave's own registers: those with names, and the floating-point mode.

use smallvec::smallvec;
use warpsmith_ir::{Op, Result, Value, bail, ensure};

use super::builtins::exactly;
use super::dwords::IntOp;
use super::pairs::constant_pair;
use super::{Dwords, Selector};
use crate::builtin::State;
use crate::isa::Opcode::{SGetregB32, SLshrB64, SMovB32};
use crate::machine::{Dword, Inst, Physical};
use crate::processor::{Features, Generation};

/// The operand of `s_getreg_b32` and `s_setreg_b32` for the low bits of a hardware register.
const fn low_bits(register: i32, count: i32) -> i32 {
    register | (count - 1) << 11
}

const MODE: i32 = 1;
const TRAP_STATUS: i32 = 3;
/// The halves of `llvm.get.fpenv`.
const ENVIRONMENT: [i32; 2] = [low_bits(MODE, 23), low_bits(TRAP_STATUS, 5)];
/// Two bits for `float`, then two for `double` and `half`.
const ROUNDING: i32 = low_bits(MODE, 4);
/// What `llvm.get.fpmode` keeps of `MODE` (`fpmode_mask` in LLVM's `SOPInstructions.td`): rounding, denormals, clamping and
/// IEEE mode, the enabled exceptions, and from GFX9 on the overflow of `half`s.
const MODE_BITS: u32 = 0x7F3FF;
const HALF_OVERFLOW: u32 = 1 << 23;
/// LLVM's numbers for rounding have a gap of this many, between those that C has and AMD's own.
const GAP: u32 = 4;

/// LLVM's number for a value of [`ROUNDING`], without the gap ("AMDGPU Rounding Mode Enumeration Values" in its "User Guide
/// for AMDGPU Backend"). The hardware counts nearest, up, down and zero, where C starts at zero.
fn rounding_number(bits: u32) -> u32 {
    let single = bits & 3;
    let double = bits >> 2;
    if single == double { (single + 1) % 4 } else { 4 + 3 * single + double - u32::from(double > single) }
}

impl Selector<'_> {
    pub(super) fn wave_state(&mut self, state: State, args: &[Value]) -> Result<Dwords> {
        Ok(match state {
            State::ReadRegister => {
                let registers = self.named_registers(exactly::<1>(args)?[0])?;
                let read = |&register| if self.lacks(register) { Dword::ZERO } else { self.snapshot(register) };
                registers.iter().map(read).collect()
            }
            State::WriteRegister => self.write_register(exactly(args)?)?,
            State::GetEnvironment => ENVIRONMENT.iter().map(|&field| self.control(SGetregB32, field)[0]).collect(),
            State::SetEnvironment => {
                let environment = self.pair(exactly::<1>(args)?[0]);
                for (field, dword) in ENVIRONMENT.into_iter().zip(environment) {
                    self.set_hardware_register(field, dword);
                }
                Dwords::new()
            }
            State::GetMode => {
                let mode = self.control(SGetregB32, low_bits(MODE, 24))[0];
                let overflow = if self.subtarget.generation() > Generation::Gcn3 { HALF_OVERFLOW } else { 0 };
                smallvec![self.int(IntOp::And, mode, MODE_BITS | overflow)]
            }
            State::GetRounding => {
                let bits = self.control(SGetregB32, ROUNDING)[0];
                let number = self.look_up((0..16).map(|bits| (bits, rounding_number(bits))), bits);
                // Only the numbers past the gap have a bit above their lowest two.
                let beyond = self.int(IntOp::And, number, !3);
                let gap = self.int(IntOp::UMin, beyond, GAP);
                smallvec![self.int(IntOp::Add, number, gap)]
            }
            State::SetRounding => {
                let number = self.dword(exactly::<1>(args)?[0]);
                let number = self.as_scalar(number);
                let closed_up = self.int(IntOp::Sub, number, GAP);
                let number = self.int(IntOp::UMin, number, closed_up);
                let bits = self.look_up((0..16).map(|bits| (rounding_number(bits), bits)), number);
                self.set_hardware_register(ROUNDING, bits);
                Dwords::new()
            }
        })
    }

    /// In a table of sixteen entries, each a key and a value of four bits.
    fn look_up(&mut self, entries: impl Iterator<Item = (u32, u32)>, key: Dword) -> Dword {
        let table = entries.fold(0, |table, (key, value)| table | i64::from(value) << (4 * key));
        let mut table = constant_pair(table);
        self.move_to_scalars(&mut table);
        let shift = self.int(IntOp::Shl, key, 2);
        let entry = emit!(self, SLshrB64, table, shift).dword();
        self.int(IntOp::And, entry, 15)
    }

    fn lacks(&self, register: Dword) -> bool {
        register == Physical::EXEC_HIGH.into() && self.subtarget.lanes == 32
    }

    fn named_registers(&self, name: Value) -> Result<Dwords> {
        let metadata = &self.module.metadata;
        let Op::Metadata(node) = self.function[name].op else { bail!("its argument must be metadata") };
        let name = metadata.item(node, 0).and_then(|name| metadata.string(name)).unwrap_or("");
        let has_flat_scratch = !self.subtarget.has(Features::WORKGROUP_PROCESSOR);
        Ok(match name {
            "exec" => Physical::EXEC.pair()[..].into(),
            "exec_lo" => smallvec![Physical::EXEC.into()],
            "exec_hi" => smallvec![Physical::EXEC_HIGH.into()],
            "m0" => smallvec![Physical::M0.into()],
            "flat_scratch" if has_flat_scratch => Physical::FLAT_SCRATCH.pair()[..].into(),
            "flat_scratch_lo" if has_flat_scratch => smallvec![Physical::FLAT_SCRATCH.into()],
            "flat_scratch_hi" if has_flat_scratch => smallvec![Physical::FLAT_SCRATCH_HIGH.into()],
            _ => bail!("the register {name:?} is not supported on {}", self.subtarget.processor.name),
        })
    }

    fn write_register(&mut self, [name, value]: [Value; 2]) -> Result<Dwords> {
        let mut registers = self.named_registers(name)?;
        let mut dwords = self.data(value);
        ensure!(dwords.len() == registers.len(), "its value is not of the register's size");
        registers.retain(|register| !self.lacks(*register));
        dwords.truncate(registers.len());
        self.move_to_scalars(&mut dwords);
        if registers.first().is_some_and(|first| Physical::EXEC.pair().contains(first)) {
            self.write_exec(&registers, &dwords)?;
        } else {
            self.insts.extend(registers.iter().zip(dwords).map(|(&to, from)| Inst::simple(SMovB32, to, &[from])));
        }
        Ok(Dwords::new())
    }
}
