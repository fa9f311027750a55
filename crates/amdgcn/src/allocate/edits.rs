//! The numbers that registers are given, and the changes to the code that go with them.
//!
//! All files are allocated against one numbering of the instructions, so nothing is changed until each has succeeded.

use warpsmith_ir::{EntityRef, SecondaryMap};

use crate::machine::{Dword, Inst, Label, MachineFunction, Phi, Reg};

/// A dword of an instruction, or an input of a phi.
struct Renaming {
    label: Label,
    index: usize,
    position: usize,
    name: Dword,
}

pub struct Edits {
    /// Of each virtual register, its number within its file.
    pub numbers: SecondaryMap<Reg, u32>,
    first_new: usize,
    /// For each new virtual register, the value that it is a piece of.
    pieces: Vec<Reg>,
    operands: Vec<Renaming>,
    phi_inputs: Vec<Renaming>,
    insts: Vec<(Label, usize, Inst)>,
    phis: Vec<(Label, Phi)>,
}

impl Edits {
    pub fn new(function: &MachineFunction) -> Self {
        Self {
            numbers: SecondaryMap::with_capacity(function.files.len()),
            first_new: function.files.len(),
            pieces: Vec::new(),
            operands: Vec::new(),
            phi_inputs: Vec::new(),
            insts: Vec::new(),
            phis: Vec::new(),
        }
    }

    /// A virtual register for a value while it is in another physical register than its first.
    pub fn split_off(&mut self, value: Reg, number: u32) -> Reg {
        let piece = Reg::new(self.first_new + self.pieces.len());
        self.pieces.push(value);
        self.numbers[piece] = number;
        piece
    }

    pub fn rename(&mut self, label: Label, index: usize, position: usize, name: Dword) {
        self.operands.push(Renaming { label, index, position, name });
    }

    pub fn rename_input(&mut self, label: Label, phi: usize, edge: usize, name: Dword) {
        self.phi_inputs.push(Renaming { label, index: phi, position: edge, name });
    }

    /// Before the instruction at `index`.
    pub fn insert(&mut self, label: Label, index: usize, inst: Inst) {
        self.insts.push((label, index, inst));
    }

    pub fn add_phi(&mut self, label: Label, phi: Phi) {
        self.phis.push((label, phi));
    }

    /// Returns the numbers, and for each piece of a split live range the value that it belongs to.
    pub fn apply(mut self, function: &mut MachineFunction) -> (SecondaryMap<Reg, u32>, SecondaryMap<Reg, Option<Reg>>) {
        let mut originals = SecondaryMap::new();
        for value in self.pieces {
            originals[function.files.push(function.files[value])] = Some(value);
        }
        for Renaming { label, index, position, name } in self.operands {
            function.blocks[label].insts[index].dwords_mut()[position] = name;
        }
        for Renaming { label, index, position, name } in self.phi_inputs {
            function.blocks[label].phis[index].inputs[position] = name;
        }
        for (label, phi) in self.phis {
            function.blocks[label].phis.push(phi);
        }
        self.insts.sort_by_key(|&(label, index, _)| (label, index));
        let mut insts = self.insts.into_iter().peekable();
        while let Some(&(label, ..)) = insts.peek() {
            let in_block = std::iter::from_fn(|| insts.next_if(|&(block, ..)| block == label));
            function.blocks[label].insert_all(in_block.map(|(_, index, inst)| (index, inst)));
        }
        (self.numbers, originals)
    }
}
