//! CDNA5's copies between global memory and LDS, which the program waits for itself, and its loads with a cache policy.

use warpsmith_ir::{Result, Type, Value, bail, ensure};

use super::addresses::Address;
use super::dwords::IntOp;
use super::{Dwords, Selector};
use crate::isa::Opcode::*;
use crate::isa::forms::TENSOR_PARTS;
use crate::isa::{Opcode, Traits};
use crate::machine::{Dword, Inst, Mods, Motion};
use crate::space;

/// The bits of M0, and of a tensor descriptor's second part, that name the work-groups which share a load.
const WORKGROUP_MASK: u32 = 0xFFFF;
/// How many tensor copies may be in flight when another is issued, as in LLVM's `fixTDM`.
pub const MOST_TENSORS: i32 = 10;

impl Selector<'_> {
    fn pinned_policy(&self, policy: Value, op: Opcode) -> Result<Mods> {
        Ok(Mods { motion: Motion::Pinned, ..self.policy(policy, op)? })
    }

    /// LLVM names an erratum of multicast loads, `McastFullMaskBug`. With an empty mask a load serves only its own
    /// work-group, which gets the same data (CDNA5 ISA, "Multicast Load"). AMD's code object rewriter does likewise for
    /// the first stepping (ROCm/llvm-project, pull request 3297).
    fn without_multicast(&mut self, dword: Dword) -> Dword {
        let dword = self.as_scalar(dword);
        self.int(IntOp::And, dword, !WORKGROUP_MASK)
    }

    /// Puts in M0 the work-groups that share a load.
    fn multicast(&mut self, op: Opcode, rest: &[Value]) -> Result<()> {
        match (rest, op.has(Traits::MULTICAST)) {
            ([], false) => {}
            (&[mask], true) => {
                let mask = self.dword(mask);
                let mask = self.without_multicast(mask);
                self.set_m0(mask);
            }
            _ => bail!("it has the wrong number of arguments"),
        }
        Ok(())
    }

    pub(super) fn async_copy(&mut self, op: Opcode, args: &[Value]) -> Result<Dwords> {
        let [global, shared, offset, policy, ref rest @ ..] = *args else { bail!("it has too few arguments") };
        ensure!(
            [global, shared].map(|ptr| self.ty(ptr)) == [space::GLOBAL, space::SHARED].map(Type::pointer),
            "it takes a global pointer and a shared one"
        );
        let offset = self.immediate(offset)?;
        ensure!(offset.unsigned_abs() < self.subtarget.processor.flat_reach, "its offset is out of range");
        // The offset is added to both addresses, so no constant of either can join it.
        let address = Address { offset, ..self.global_address(global, 0) };
        let in_lds = self.dword(shared);
        let in_lds = self.in_vector(in_lds);
        self.multicast(op, rest)?;
        Ok(self.access([op; 2], self.pinned_policy(policy, op)?, &address, [&[in_lds], &[]], 0))
    }

    pub(super) fn load_with_policy(&mut self, value: Value, op: Opcode, args: &[Value]) -> Result<Dwords> {
        let [ptr, policy, ref rest @ ..] = *args else { bail!("it has too few arguments") };
        let is_flat = self.ty(ptr) == Type::PTR && !op.has(Traits::MULTICAST);
        ensure!(is_flat || self.ty(ptr) == Type::pointer(space::GLOBAL), "its pointer is to the wrong address space");
        let dwords = if op.has(Traits::PREFETCHES) { 0 } else { op.data_dwords(self.subtarget) };
        ensure!(dwords == 0 || self.data_count(self.ty(value)) == dwords, "its result must have {dwords} dwords");
        let address = self.address(ptr)?;
        self.multicast(op, rest)?;
        Ok(self.access([op; 2], self.pinned_policy(policy, op)?, &address, [&[], &[]], dwords))
    }

    /// Since LLVM 23 there is a fifth part, which no processor reads.
    pub(super) fn tensor_copy(&mut self, op: Opcode, args: &[Value]) -> Result<Dwords> {
        let (given, policy) = match *args {
            [ref parts @ .., policy] if matches!(parts.len(), 2 | 4 | 5) => (parts, policy),
            _ => bail!("it cannot take {} arguments", args.len()),
        };
        let has_two_axes =
            given.iter().take(4).skip(2).all(|&part| self.data(part).iter().all(|dword| dword.constant() == Some(0)));
        let mut parts = Vec::new();
        for (&part, dwords) in given.iter().zip(TENSOR_PARTS).take(if has_two_axes { 2 } else { 4 }) {
            parts.push(self.descriptor(part, dwords)?);
        }
        if op == TensorLoadToLds {
            parts[1][0] = self.without_multicast(parts[1][0]);
            self.move_to_scalars(&mut parts[1]);
        }
        let parts: Vec<_> = parts.iter().map(Dwords::as_slice).collect();
        self.control(SWaitTensorcnt, MOST_TENSORS);
        self.insts.push(Inst::new(op, self.pinned_policy(policy, op)?, &[&[]], &parts));
        Ok(Dwords::new())
    }

    /// Marks are not counted, so a wait for any of them is a wait for every copy.
    pub(super) fn async_mark(&mut self, op: Opcode) -> Dwords {
        if op == WaitForMarks {
            self.control(SWaitAsynccnt, 0);
            self.control(SWaitTensorcnt, 0);
        }
        Dwords::new()
    }
}
