//! The barriers that a wave signals first and waits for later: RDNA4's of the work-group, and CDNA5's of the cluster, its
//! named ones, and those in LDS (CDNA5 ISA, "Barriers").

use smallvec::smallvec;
use warpsmith_ir::{IntPredicate, Result, Type, Value, bail, ensure};

use super::dwords::IntOp;
use super::{Dwords, Selector};
use crate::abi::{CLUSTER_BARRIER, GROUP_BARRIER};
use crate::isa::Opcode::*;
use crate::isa::counts::alu_results;
use crate::isa::forms::scalar_predicate;
use crate::isa::{Opcode, Traits};
use crate::machine::{Dword, File, Inst, Mods, Motion, Physical};
use crate::processor::Features;
use crate::program::barriers::BARRIER_BYTES;
use crate::space;

/// The bits of a barrier's number, and of its count of members.
const FIELD_BITS: u32 = 6;
/// Where M0 has that count.
const MEMBERS_SHIFT: u32 = 16;

impl Selector<'_> {
    fn on_barrier(&mut self, op: Opcode, barrier: Dword) -> Dwords {
        let result = self.fresh_row(File::Scalar, op.result_kinds().len());
        self.insts.push(Inst::new(op, Mods::default(), &[&result[..]][..result.len()], &[&[barrier]]));
        result
    }

    pub(super) fn numbered_barrier(&mut self, op: Opcode, barrier: i32) -> Result<Dwords> {
        self.require(op)?;
        ensure!(
            barrier == GROUP_BARRIER || barrier == CLUSTER_BARRIER && self.subtarget.has(Features::CLUSTERS),
            "only the barriers of a whole work-group and of a whole cluster can be given by number"
        );
        let barrier = Dword::Constant(barrier as u32);
        if op != SBarrierSignalIsfirst {
            return Ok(self.on_barrier(op, barrier));
        }
        // In a work-group of one wave the instruction does nothing, and that wave is the first.
        self.alu_for_scc(SCmpU32, scalar_predicate(IntPredicate::Eq).into(), &[0.into(), 0.into()]);
        self.on_barrier(op, barrier);
        self.control(SWaitKmcnt, 0);
        Ok(smallvec![emit!(self, SCselectB32, Dword::ONES, 0).dword(); self.subtarget.mask_dwords()])
    }

    pub(super) fn named_barrier(&mut self, op: Opcode, args: &[Value]) -> Result<Dwords> {
        let count = 1 + usize::from(matches!(op, SBarrierInit | SBarrierSignal));
        ensure!(args.len() == count, "it takes {count} arguments, not {}", args.len());
        let dwords: Dwords = args.iter().map(|&arg| self.dword(arg)).collect();
        let address = self.as_scalar(dwords[0]);
        let mut setting = self.field(address, BARRIER_BYTES.ilog2(), FIELD_BITS, false);
        if let Some(&members) = dwords.get(1) {
            let members = self.as_scalar(members);
            let members = self.extend_dword(members, FIELD_BITS, false);
            let members = self.int(IntOp::Shl, members, MEMBERS_SHIFT);
            setting = self.int(IntOp::Or, setting, members);
        }
        self.set_m0(setting);
        Ok(self.on_barrier(op, Physical::M0.into()))
    }

    /// It writes SCC only when the barrier answers.
    pub(super) fn leave_barrier(&mut self) -> Dwords {
        self.control(SBarrierLeave, 0);
        self.control(SWaitKmcnt, 0)
    }

    pub(super) fn arrive(&mut self, op: Opcode, args: &[Value]) -> Result<Dwords> {
        let is_async = op.has(Traits::ASYNC);
        let (ptr, data) = match *args {
            [ptr] if is_async => (ptr, Dwords::new()),
            [ptr, count] if !is_async && self.ty(count) == Type::I64 => (ptr, self.row(count)),
            _ => bail!("it cannot take these arguments"),
        };
        ensure!(self.ty(ptr) == Type::pointer(space::SHARED), "its barrier must be in LDS");
        let address = self.address(ptr)?;
        // LLVM's `fixDsAtomicAsyncBarrierArriveB64`.
        let drain = is_async.then(|| Inst::bare(SWaitcntDepctr, alu_results::MEMORY_SOURCES));
        self.insts.extend(drain.clone());
        let mods = Mods { motion: Motion::Pinned, ..Mods::default() };
        let state = self.access([op; 2], mods, &address, [&data, &[]], data.len());
        self.insts.extend(drain);
        Ok(state)
    }

    /// To a dword that is the same in all running lanes.
    pub(super) fn set_m0(&mut self, dword: Dword) {
        let dword = if dword == Dword::Undefined { Dword::ZERO } else { self.as_scalar(dword) };
        self.insts.push(Inst::simple(SMovB32, Physical::M0.into(), &[dword]));
    }
}
