//! Code with fixed registers and branches of its own, which is one `Call` until registers are allocated. This pass then
//! puts it in the call's place, so that the later ones give it waits and cover its hazards.

use warpsmith_ir::{EntityRef, PrimaryMap};

use super::{Clobbers, Exit, Inst, Label, MachineBlock, MachineFunction, Registers};
use crate::isa::Opcode::Call;

/// What a function keeps for itself beside the registers of such code: enough for its moves and its spills.
const SPARE_REGISTERS: u32 = 12;

/// The blocks are numbered from 0. Nothing branches to the first, and the last falls through.
#[derive(Clone, Debug)]
pub struct Verbatim(pub Vec<MachineBlock>);

/// Those that no function reserves, for the scratch descriptor, the stack, long branches or moves.
pub fn usable_registers() -> Clobbers {
    Clobbers { scalars: Registers::of((4..32).chain(34..94)), vectors: Registers::ALL - Registers::of([32, 33]) }
}

impl MachineFunction {
    pub fn make_room_for_verbatim(&mut self, used: Clobbers) {
        self.call_clobbered = self.call_clobbered | used;
        self.verbatim_vgprs |= used.vectors;
        let most_scalars = usable_registers().scalars.end();
        self.budget.scalars = self.budget.scalars.max(most_scalars.min(used.scalars.end() + SPARE_REGISTERS));
        self.budget.vectors = self.budget.vectors.max(Registers::ALL.len().min(used.vectors.end() + SPARE_REGISTERS));
    }
}

impl Exit {
    fn relabelled(self, new: impl Fn(Label) -> Label) -> Self {
        match self {
            Self::None => Self::None,
            Self::Jump(target) => Self::Jump(new(target)),
            Self::Branch(test, targets) => Self::Branch(test, targets.map(new)),
        }
    }
}

/// Real calls have become jumps by now.
fn code_of<'a>(function: &'a MachineFunction, inst: &Inst) -> Option<&'a [MachineBlock]> {
    (inst.op == Call).then(|| function.transfer(inst).verbatim.as_ref()).flatten().map(|code| &code.0[..])
}

pub fn run(function: &mut MachineFunction) {
    if function.transfers.iter().all(|transfer| transfer.verbatim.is_none()) {
        return;
    }
    // The labels of the first and the last piece of each block.
    let mut pieces = PrimaryMap::<Label, [Label; 2]>::new();
    let mut count = 0;
    for block in function.blocks.values() {
        let added: usize =
            block.insts.iter().filter_map(|inst| code_of(function, inst)).map(|code| code.len() - 1).sum();
        pieces.push([count, count + added].map(Label::new));
        count += added + 1;
    }
    let mut blocks = PrimaryMap::<Label, MachineBlock>::new();
    for (_, old) in std::mem::take(&mut function.blocks) {
        let last_piece = |label: Label| pieces[label][1];
        let mut piece = MachineBlock {
            predecessors: old.predecessors.into_iter().map(last_piece).collect(),
            linear_predecessor: old.linear_predecessor.map(last_piece),
            skipped_from: old.skipped_from.map(last_piece),
            depth: old.depth,
            ..MachineBlock::default()
        };
        for inst in old.insts {
            let Some(code) = code_of(function, &inst) else {
                piece.insts.push(inst);
                continue;
            };
            let first = blocks.len();
            for block in code {
                piece.insts.extend(block.insts.iter().map(|written| written.clone().on(inst.line)));
                if block.exit != Exit::None {
                    piece.exit = block.exit.relabelled(|target| Label::new(first + target.index()));
                    blocks.push(std::mem::replace(&mut piece, MachineBlock { depth: old.depth, ..Default::default() }));
                }
            }
        }
        piece.exit = old.exit.relabelled(|target| pieces[target][0]);
        blocks.push(piece);
    }
    function.blocks = blocks;
}
