//! The global data share, address space 2: a memory like LDS that all work-groups share.
//!
//! Its instructions are those of LDS with one more bit, and M0 holds the base and the size of the part that they may reach
//! (RDNA3 ISA, "Global Data Share"). HSA's runtime allocates none, so a kernel that uses it needs another loader.

use warpsmith_ir::{Result, Symbol, Value, ensure};

use super::{Dwords, Selector};
use crate::isa::Opcode::{SMovB32, SWaitcnt};
use crate::isa::{Form, Opcode};
use crate::machine::{Dword, File, Inst, Mods, Motion, Physical};
use crate::space;

/// From address 0, as much as the size's sixteen bits can admit.
pub const ALL_OF_IT: Dword = Dword::Constant(0xFFFF);

impl Selector<'_> {
    pub(super) fn require_gds(&self) -> Result<()> {
        let processor = self.subtarget.processor.name;
        ensure!(self.subtarget.has_gds(), "{processor} has no global data share");
        Ok(())
    }

    pub(super) fn gds_address(&self, variable: Symbol) -> Dword {
        self.program.gds_offsets.get(&variable).copied().unwrap_or(0).into()
    }

    /// It reads its data late and may overtake accesses to LDS, so it is waited for at once.
    pub(super) fn access_gds(&mut self, mut inst: Inst, m0: Dword) {
        inst.mods = Mods { form: Form::Gds, motion: Motion::Pinned, ..Mods::at_offset(inst.mods.offset) };
        self.insts.extend([Inst::simple(SMovB32, Physical::M0.into(), &[m0]), inst, Inst::bare(SWaitcnt, 0)]);
    }

    /// `ds.append` and `ds.consume` of a counter there. As in LLVM, the pointer is all of M0.
    pub(super) fn count_in_gds(&mut self, op: Opcode, [counter, _]: [Value; 2]) -> Result<Dwords> {
        self.require_gds()?;
        ensure!(self.ty(counter).address_space() == Some(space::REGION), "its arguments are of the wrong type");
        let mut counter = self.row(counter);
        self.move_to_scalars(&mut counter);
        let result = self.fresh_row(File::Vector, 1);
        self.access_gds(Inst::new(op, Mods::default(), &[&result], &[]), counter[0]);
        Ok(result)
    }
}
