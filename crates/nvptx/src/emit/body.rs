//! A function's definition: its declarations of registers and stack, and its blocks.

use warpsmith_ir::{EntityRef, PrimaryMap, Result};

use super::Emitter;
use super::text::{Short, Text};
use crate::machine::{MachineFunction, Operand, Template, TemplateId};

/// The made-up names, each of which is followed by a number and the module's suffix.
pub(super) const STEMS: [&str; 7] =
    ["param", "retval", "func_retval", "__local_depot", "prototype_", "$L__BB", "$L__table"];

/// Each class's type and the prefix of its registers' names.
pub(super) const CLASSES: [(&str, &str); 5] =
    [(".pred", "%p"), (".b16", "%rs"), (".b32", "%r"), (".b64", "%rd"), (".b128", "%rq")];

/// About what an instruction takes.
const BYTES_PER_INSTRUCTION: usize = 40;

pub(super) struct Body<'a, 'm> {
    pub emitter: &'a mut Emitter<'m>,
    pub function: &'a MachineFunction,
    pub templates: &'a PrimaryMap<TemplateId, Template>,
    /// Each register's name: its class's prefix, and its number within the class.
    pub names: Vec<Short>,
}

impl Emitter<'_> {
    pub(super) fn definition(
        &mut self,
        out: &mut Text,
        function: &MachineFunction,
        templates: &PrimaryMap<TemplateId, Template>,
    ) -> Result<()> {
        let insts = || function.layout.iter().flat_map(|&label| &function.blocks[label].insts);
        let mut names = vec![Short::default(); function.classes.len()];
        let mut counts = [1u32; CLASSES.len()];
        let mut is_target = vec![false; function.blocks.len()];
        let mut total = 0;
        for inst in insts() {
            total += 1;
            for &operand in if inst.opcode.is_branch() { function.uses(inst) } else { function.defs(inst) } {
                match operand {
                    Operand::Label(label) => is_target[label.index()] = true,
                    Operand::Reg(reg) if names[reg.index()].is_empty() => {
                        let class = function.classes[reg] as usize;
                        names[reg.index()] = Short::numbered(CLASSES[class].1, counts[class]);
                        counts[class] += 1;
                    }
                    _ => {}
                }
            }
        }
        out.reserve(total * BYTES_PER_INSTRUCTION);

        let prototype = self.module.prototype(function.symbol);
        self.head(out.put("\n"), function.symbol, function.symbol, &function.interface);
        if prototype.is_kernel() {
            self.launch_bounds(out, prototype)?;
        }
        out.put("{\n");
        if function.frame_size > 0 {
            out.put("\t.local .align ").number(function.frame_align.bytes());
            out.put(" .b8 ").put(&self.frame_name(function.symbol));
            out.put("[").number(function.frame_size).put("];\n");
        }
        for (&(ty, prefix), count) in CLASSES.iter().zip(counts).filter(|&(_, count)| count > 1) {
            out.put("\t.reg ").put(ty).put(" ").put(prefix).put("<").number(count).put(">;\n");
        }
        out.put("\n");

        self.begin_rows(function);
        self.mark_row(out, prototype.subprogram);
        self.lines.mark(out, prototype.subprogram);
        let mut body = Body { emitter: self, function, templates, names };
        for &label in &function.layout {
            let block = &function.blocks[label];
            if is_target[label.index()] {
                body.operand(out, Operand::Label(label));
                out.put(":\n");
            }
            if block.no_unroll {
                out.put("\t.pragma \"nounroll\";\n");
            }
            for inst in &block.insts {
                body.emitter.mark_row(out, inst.location.expand());
                body.emitter.lines.mark(out, inst.location.expand());
                body.instruction(out, inst);
            }
        }
        self.end_rows(out);
        out.put("}\n");
        Ok(())
    }
}
