//! GFX9's loads from global memory straight into LDS, which pass through no register.

use warpsmith_ir::{Result, Value, bail, ensure};

use super::{Dwords, Selector};
use crate::isa::Opcode::*;
use crate::isa::{Buffer, Form, Segment};
use crate::machine::{Dword, Inst, Mods, Motion, Physical, waits};
use crate::space;

impl Selector<'_> {
    pub(super) fn load_to_shared(&mut self, is_async: bool, args: &[Value]) -> Result<Dwords> {
        let [source, target, size, ref offsets @ .., offset, policy] = *args else {
            bail!("it cannot take {} arguments", args.len())
        };
        let [flat, buffer] = match self.immediate(size)? {
            1 => [FlatLoadLdsU8, BufferLoadLdsU8],
            2 => [FlatLoadLdsU16, BufferLoadLdsU16],
            4 => [FlatLoadLdsB32, BufferLoadLdsB32],
            12 => [FlatLoadLdsB96, BufferLoadLdsB96],
            16 => [FlatLoadLdsB128, BufferLoadLdsB128],
            other => bail!("it cannot load {other} bytes"),
        };
        let op = if offsets.is_empty() { flat } else { buffer };
        let offset = self.immediate(offset)?;
        self.require(op)?;
        let processor = self.subtarget.processor;
        let reach = if offsets.is_empty() { processor.flat_reach } else { processor.buffer_reach };
        ensure!((0..reach as i32).contains(&offset), "its offset is out of range");
        let mods = Mods { offset, motion: Motion::Pinned, ..self.policy(policy, op)? };
        let load = match *offsets {
            [] if matches!(self.ty(source).address_space(), Some(space::GLOBAL | space::FLAT)) => {
                let mut address = self.row(source);
                self.move_to_vectors(&mut address);
                Inst::new(op, Mods { form: Form::Flat(Segment::Global), ..mods }, &[&[]], &[&address, &[], &[]])
            }
            [ref index @ .., vector, scalar] if index.len() <= 1 => {
                let mut address: Dwords = index.iter().chain([&vector]).map(|&part| self.dword(part)).collect();
                self.move_to_tuple(&mut address);
                let resource = self.descriptor(source, 4)?;
                let scalar = self.scalar_offset(scalar)?;
                let form = Form::Buffer(Buffer { idxen: !index.is_empty(), ..Buffer::AT_OFFSET });
                Inst::new(op, Mods { form, ..mods }, &[&[]], &[&address, &[], &resource, &scalar])
            }
            _ => bail!("it takes a global pointer, or a descriptor and two offsets"),
        };
        let base = self.dword(target);
        let set_base = match self.as_scalar(base) {
            Dword::Undefined => Inst::simple(SMovB32, Physical::M0.into(), &[Dword::ZERO]),
            base if let Some(terms) = self.recent_operands(base, SAddU32) => {
                Inst::simple(SAddU32, Physical::M0.into(), &terms)
            }
            base => Inst::simple(SMovB32, Physical::M0.into(), &[base]),
        };
        self.insts.extend([set_base, load]);
        if !is_async {
            self.insts.push(Inst::bare(Mark, waits::BEFORE_SHARED_ACCESS));
        }
        Ok(Dwords::new())
    }
}
