//! CDNA5's copies between global memory and LDS, which the program waits for itself, and its loads with a cache policy.

use warpsmith_ir::{Result, Type, Value, bail, ensure};

use super::addresses::Address;
use super::words::IntOp;
use super::{Selector, Words};
use crate::isa::Opcode::*;
use crate::isa::forms::TENSOR_PARTS;
use crate::isa::{Opcode, Traits};
use crate::machine::{Inst, Mods, Motion, Word};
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
    fn without_multicast(&mut self, word: Word) -> Word {
        let word = self.as_scalar(word);
        self.int(IntOp::And, word, !WORKGROUP_MASK)
    }

    /// Puts in M0 the work-groups that share a load.
    fn multicast(&mut self, op: Opcode, rest: &[Value]) -> Result<()> {
        match (rest, op.has(Traits::MULTICAST)) {
            ([], false) => {}
            (&[mask], true) => {
                let mask = self.word(mask);
                let mask = self.without_multicast(mask);
                self.set_m0(mask);
            }
            _ => bail!("it has the wrong number of arguments"),
        }
        Ok(())
    }

    pub(super) fn async_copy(&mut self, op: Opcode, args: &[Value]) -> Result<Words> {
        let [global, shared, offset, policy, ref rest @ ..] = *args else { bail!("it has too few arguments") };
        ensure!(
            [global, shared].map(|ptr| self.ty(ptr)) == [space::GLOBAL, space::SHARED].map(Type::pointer),
            "it takes a global pointer and a shared one"
        );
        let offset = self.immediate(offset)?;
        ensure!(offset.unsigned_abs() < self.subtarget.processor.flat_reach, "its offset is out of range");
        // The offset is added to both addresses, so no constant of either can join it.
        let address = Address { offset, ..self.global_address(global, 0) };
        let in_lds = self.word(shared);
        let in_lds = self.in_vector(in_lds);
        self.multicast(op, rest)?;
        Ok(self.access([op; 2], self.pinned_policy(policy, op)?, &address, [&[in_lds], &[]], 0))
    }

    pub(super) fn load_with_policy(&mut self, value: Value, op: Opcode, args: &[Value]) -> Result<Words> {
        let [ptr, policy, ref rest @ ..] = *args else { bail!("it has too few arguments") };
        let is_flat = self.ty(ptr) == Type::PTR && !op.has(Traits::MULTICAST);
        ensure!(is_flat || self.ty(ptr) == Type::pointer(space::GLOBAL), "its pointer is to the wrong address space");
        let words = if op.has(Traits::PREFETCHES) { 0 } else { op.data_words(self.subtarget) };
        ensure!(words == 0 || self.data_count(self.ty(value)) == words, "its result must have {words} words");
        let address = self.address(ptr)?;
        self.multicast(op, rest)?;
        Ok(self.access([op; 2], self.pinned_policy(policy, op)?, &address, [&[], &[]], words))
    }

    /// Since LLVM 23 there is a fifth part, which no processor reads.
    pub(super) fn tensor_copy(&mut self, op: Opcode, args: &[Value]) -> Result<Words> {
        let (given, policy) = match *args {
            [ref parts @ .., policy] if matches!(parts.len(), 2 | 4 | 5) => (parts, policy),
            _ => bail!("it cannot take {} arguments", args.len()),
        };
        let has_two_axes =
            given.iter().take(4).skip(2).all(|&part| self.data(part).iter().all(|word| word.constant() == Some(0)));
        let mut parts = Vec::new();
        for (&part, words) in given.iter().zip(TENSOR_PARTS).take(if has_two_axes { 2 } else { 4 }) {
            parts.push(self.descriptor(part, words)?);
        }
        if op == TensorLoadToLds {
            parts[1][0] = self.without_multicast(parts[1][0]);
            self.move_to_scalars(&mut parts[1]);
        }
        let parts: Vec<_> = parts.iter().map(Words::as_slice).collect();
        self.control(SWaitTensorcnt, MOST_TENSORS);
        self.insts.push(Inst::new(op, self.pinned_policy(policy, op)?, &[&[]], &parts));
        Ok(Words::new())
    }

    /// Marks are not counted, so a wait for any of them is a wait for every copy.
    pub(super) fn async_mark(&mut self, op: Opcode) -> Words {
        if op == WaitForMarks {
            self.control(SWaitAsynccnt, 0);
            self.control(SWaitTensorcnt, 0);
        }
        Words::new()
    }
}
