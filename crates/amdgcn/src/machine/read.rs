//! Reads a [dump](super::dump) back as the body of a kernel, so that a machine pass can be tested alone.
//!
//! It takes the instructions that inline assembly does, and the pseudo-instructions but for calls. It panics on anything
//! else, since only tests write its input.

use warpsmith_ir::{EntityRef, Symbol};

use super::dump::{FILES, MOTIONS, TESTS};
use super::{Dword, Exit, File, Inst, Label, MachineBlock, MachineFunction, Phi, Physical, Place, Reg, Transfer};
use crate::isa::parse::{Group, parse};
use crate::isa::{Form, Format, Opcode};

fn lookup<T: Copy>(names: &[(&str, T)], wanted: &str) -> Option<T> {
    names.iter().find(|(name, _)| *name == wanted).map(|(_, item)| *item)
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ' ']).filter(|item| !item.is_empty())
}

fn label(name: &str) -> Label {
    Label::new(name.trim().strip_prefix("bb").expect("a label").parse().expect("a label's number"))
}

fn physical(name: &str) -> Dword {
    Physical::named(name).unwrap_or_else(|| panic!("`{name}` is no register"))[0]
}

impl MachineFunction {
    /// Replaces the blocks and registers. The function is allocated if the text has no virtual register.
    pub fn read_body(&mut self, text: &str) {
        self.blocks.clear();
        self.files.clear();
        self.transfers.clear();
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(';')) {
            self.read_line(line);
        }
        self.is_allocated = self.files.is_empty();
    }

    fn last_block(&mut self) -> &mut MachineBlock {
        self.blocks.values_mut().next_back().expect("code comes after a label")
    }

    fn read_line(&mut self, line: &str) {
        let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
        match first {
            _ if let Some(file) = lookup(&FILES, first) => {
                for name in items(rest) {
                    let reg = self.reg(name);
                    self.files[reg] = file;
                }
            }
            _ if let Some(name) = first.strip_suffix(':') => assert_eq!(self.blocks.push(header(rest)), label(name)),
            _ if let Some(test) = lookup(&TESTS, first) => {
                let (taken, other) = rest.split_once(',').expect("a branch has two targets");
                self.last_block().exit = Exit::Branch(test, [taken, other].map(label));
            }
            "jump" => self.last_block().exit = Exit::Jump(label(rest)),
            "phi" => {
                let (result, inputs) = rest.split_once(" <- ").expect("a phi has inputs");
                let phi = Phi { result: self.reg(result), inputs: self.dwords(inputs).into_iter().collect() };
                self.last_block().phis.push(phi);
            }
            _ => {
                let inst = self.read_inst(line);
                self.last_block().insts.push(inst);
            }
        }
    }

    fn reg(&mut self, name: &str) -> Reg {
        let reg = Reg::new(name[1..].parse().expect("a register's number"));
        while !self.files.is_valid(reg) {
            self.files.push(File::Scalar);
        }
        reg
    }

    fn dwords(&mut self, list: &str) -> Group {
        let dword = |name: &str| match name {
            "undef" => Dword::Undefined,
            _ if name.starts_with('%') => self.reg(name).into(),
            _ if let Some(digits) = name.strip_prefix("0x") => u32::from_str_radix(digits, 16).expect("a dword").into(),
            _ => name.parse().map_or_else(|_| physical(name), |number: i32| number.cast_unsigned().into()),
        };
        items(list).map(dword).collect()
    }

    fn read_inst(&mut self, line: &str) -> Inst {
        let mut parts = line.split("; ");
        let code = parts.next().unwrap_or_default();
        let (mnemonic, operands) = code.split_once(' ').unwrap_or((code, ""));
        let is_named = |op: &&Opcode| op.format() == Format::Pseudo && op.names().any(|name| name == mnemonic);
        let mut inst = match Opcode::ALL.iter().find(is_named) {
            Some(&op) => self.pseudo(op, operands),
            None => self.real(code),
        };
        for note in parts {
            if let Some(places) = note.strip_prefix("in ") {
                let results = items(places).filter_map(|name| physical(name).physical()).map(Place::Register).collect();
                inst.mods.form = Form::Transfer(self.transfers.len() as u32);
                self.transfers.push(Transfer { results, ..Transfer::default() });
            } else {
                inst.mods.motion = lookup(&MOTIONS, note).unwrap_or_else(|| panic!("`{note}` is no note"));
            }
        }
        inst
    }

    fn pseudo(&mut self, op: Opcode, text: &str) -> Inst {
        let (text, number) = text.split_once('#').unwrap_or((text, "0"));
        let form = match number.parse().expect("a number") {
            symbol if op == Opcode::Address => {
                Form::Address { symbol: Symbol::new(symbol as usize), through_got: false }
            }
            0 => Form::Plain,
            immediate => Form::Immediate(immediate),
        };
        let (results, operands) = text.split_once("<-").unwrap_or((text, ""));
        Inst::ungrouped(op, form.into(), &self.dwords(results), &self.dwords(operands))
    }

    /// Each `%1` and `[%1 %2]` becomes a placeholder, as inline assembly has them.
    fn real(&mut self, code: &str) -> Inst {
        let mut placeholders = Vec::new();
        let mut line = String::new();
        let mut rest = code;
        while let Some((before, after)) = rest.split_once('%') {
            let tuple_start = before.strip_suffix('[');
            let ends = |c: char| if tuple_start.is_some() { c == ']' } else { !c.is_ascii_digit() };
            let end = after.find(ends).unwrap_or(after.len());
            line += &format!("{}${}", tuple_start.unwrap_or(before), placeholders.len());
            placeholders.push(self.dwords(&format!("%{}", &after[..end])));
            rest = &after[end + usize::from(tuple_start.is_some())..];
        }
        parse(&(line + rest), self.subtarget, &placeholders).unwrap_or_else(|error| panic!("{code}: {error}"))
    }
}

fn header(facts: &str) -> MachineBlock {
    let mut block = MachineBlock::default();
    for (key, value) in facts.split(';').filter_map(|fact| fact.trim().split_once(' ')) {
        match key {
            "from" => block.predecessors = items(value).map(label).collect(),
            "linear" => block.linear_predecessor = Some(label(value)),
            "skipped" => block.skipped_from = Some(label(value)),
            "depth" => block.depth = value.parse().expect("a depth"),
            _ => panic!("`{key}` is no fact of a block"),
        }
    }
    block
}
