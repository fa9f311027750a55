//! A machine function as text: assembly on virtual registers, with the graphs and the files spelled out.
//!
//! A virtual register is an SGPR unless a line at the top lists it. Tests read this form back.

use std::fmt::{self, Display, Write};

use super::{Dword, Exit, File, Inst, Label, MachineBlock, MachineFunction, Motion, Phi, Place, Test};
use crate::isa::Opcode;
use crate::isa::print::print;

pub(super) const FILES: [(&str, File); 4] = [
    ("vgprs", File::Vector),
    ("agprs", File::Accumulator),
    ("sgpr-slots", File::ScalarSlot),
    ("vgpr-slots", File::VectorSlot),
];
pub(super) const TESTS: [(&str, Test); 6] = [
    ("if-scc", Test::SccSet),
    ("unless-scc", Test::SccClear),
    ("if-no-lanes", Test::NoLanes),
    ("if-lanes", Test::SomeLanes),
    ("if-vcc", Test::VccSet),
    ("unless-vcc", Test::VccClear),
];
pub(super) const MOTIONS: [(&str, Motion); 3] =
    [("invariant", Motion::Invariant), ("pinned", Motion::Pinned), ("spill", Motion::Spill)];

fn name_of<T: PartialEq>(names: &[(&'static str, T)], wanted: T) -> Option<&'static str> {
    names.iter().find(|(_, item)| *item == wanted).map(|(name, _)| *name)
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

impl MachineFunction {
    pub fn dump(&self) -> String {
        let mut text = String::new();
        _ = self.write_dump(&mut text);
        text
    }

    fn write_dump(&self, text: &mut String) -> fmt::Result {
        for (name, file) in FILES.into_iter().filter(|_| !self.is_allocated) {
            let regs = list(self.files.keys().filter(|&reg| self.files[reg] == file));
            if !regs.is_empty() {
                writeln!(text, "{name} {regs}")?;
            }
        }
        for (label, block) in &self.blocks {
            write_header(text, label, block)?;
            for Phi { result, inputs } in &block.phis {
                writeln!(text, "\tphi {result} <- {}", list(inputs))?;
            }
            for inst in &block.insts {
                self.write_inst(text, inst)?;
            }
            match block.exit {
                Exit::None => {}
                Exit::Jump(target) => writeln!(text, "\tjump {target}")?,
                Exit::Branch(test, targets) => {
                    writeln!(text, "\t{} {}", name_of(&TESTS, test).ok_or(fmt::Error)?, list(targets))?;
                }
            }
        }
        Ok(())
    }

    fn write_inst(&self, text: &mut String, inst: &Inst) -> fmt::Result {
        text.push('\t');
        print(inst, self.subtarget, text);
        if inst.op == Opcode::Entry {
            let spell = |place: &Place| match *place {
                Place::Register(register) => Dword::from(register).to_string(),
                other => format!("{other:?}"),
            };
            write!(text, "; in {}", list(self.transfer(inst).results.iter().map(spell)))?;
        }
        if let Some(motion) = name_of(&MOTIONS, inst.mods.motion) {
            write!(text, "; {motion}")?;
        }
        writeln!(text)
    }
}

fn write_header(text: &mut String, label: Label, block: &MachineBlock) -> fmt::Result {
    let facts = [
        ("from", list(&block.predecessors)),
        ("linear", list(block.linear_predecessor)),
        ("skipped", list(block.skipped_from)),
        ("depth", list(Some(block.depth).filter(|&depth| depth > 0))),
    ];
    write!(text, "{label}:")?;
    for (key, value) in facts.into_iter().filter(|(_, value)| !value.is_empty()) {
        write!(text, " {key} {value};")?;
    }
    writeln!(text)
}
