//! The control-flow finalizer: gathers steps into clauses, joins neighbouring clauses, writes the program that starts
//! them, and works out how much stack that needs.

use warpsmith_ir::{Result, ensure};

use crate::allocate::Allocation;
use crate::isa::{AluOp, CLAUSE_WORDS};
use crate::machine::{End, Inst, MachineFunction, Op, Stage};
use crate::processor::Processor;
use crate::schedule::{Bundle, Locks, ScheduledBlock, Step};

/// The configuration has a byte for the size of the stack.
const MOST_STACK_ENTRIES: u32 = 255;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StackEffect {
    None,
    PushBefore,
    PopAfter,
}

pub struct AluClause {
    pub bundles: Vec<Bundle>,
    pub words: usize,
    pub locks: Locks,
    pub effect: StackEffect,
}

/// An instruction of the control-flow program. Targets count these.
pub enum Control {
    Alu(AluClause),
    Fetches {
        insts: Vec<Inst>,
        by_vertex_cache: bool,
    },
    /// A write, an export or a wait.
    Memory(Inst),
    Push,
    Pop,
    /// These two go to their target if no lane is left.
    Jump {
        target: usize,
        pops: u32,
    },
    Else {
        target: usize,
    },
    LoopStart {
        exit: usize,
    },
    Break {
        end: usize,
    },
    LoopEnd {
        body: usize,
    },
    /// Runs the driver's shader that fetches a vertex's attributes.
    FetchVertex,
    End,
}

pub struct Program {
    pub controls: Vec<Control>,
    pub stack_entries: u32,
}

impl Program {
    pub fn kills(&self) -> bool {
        let is_kill = |bundle: &Bundle| bundle.slots[0].op == AluOp::KillIfGreater;
        self.controls
            .iter()
            .any(|control| matches!(control, Control::Alu(clause) if clause.bundles.iter().any(is_kill)))
    }
}

/// The jump of a branch that saved no lanes.
struct TailJump {
    control: usize,
    /// How many constructs were open around it.
    depth: usize,
}

struct Finalizer<'a> {
    processor: Processor,
    stage: Stage,
    allocation: &'a Allocation,
    controls: Vec<Control>,
    /// The jump, `ELSE` or loop start of each construct that is open.
    open: Vec<usize>,
    tail_jumps: Vec<TailJump>,
    loops: u32,
    branches: u32,
    stack_entries: u32,
}

pub fn build(function: &MachineFunction, mut blocks: Vec<ScheduledBlock>, allocation: &Allocation) -> Result<Program> {
    let processor = function.processor;
    let stage = function.stage;
    let mut finalizer = Finalizer {
        processor,
        stage,
        allocation,
        controls: Vec::new(),
        open: Vec::new(),
        tail_jumps: Vec::new(),
        loops: 0,
        branches: 0,
        stack_entries: 0,
    };
    if stage == Stage::Vertex {
        finalizer.controls.push(Control::FetchVertex);
        finalizer.stack_entries = 1;
    }
    let tails = flatten_tail_branches(&mut blocks);
    for (block, is_tail) in blocks.into_iter().zip(tails) {
        let mut steps = block.steps.into_iter().peekable();
        while let Some(step) = steps.next() {
            match step {
                Step::Bundle(first) => {
                    let mut bundles = vec![first];
                    while let Some(Step::Bundle(next)) =
                        steps.next_if(|step| matches!(step, Step::Bundle(next) if !next.starts_clause))
                    {
                        bundles.push(next);
                    }
                    finalizer.add_bundles(bundles);
                }
                Step::Memory(inst) if inst.results.is_empty() => finalizer.controls.push(Control::Memory(inst)),
                Step::Memory(inst) => finalizer.add_fetch(inst),
            }
        }
        if is_tail {
            finalizer.tail_jumps.push(TailJump { control: finalizer.controls.len(), depth: finalizer.open.len() });
            finalizer.controls.push(Control::Jump { target: 0, pops: 1 });
        }
        finalizer.end_block(block.end);
    }
    let Finalizer { controls, stack_entries, .. } = finalizer;
    ensure!(stack_entries <= MOST_STACK_ENTRIES, "branches and loops nest deeper than the hardware's stack allows");
    Ok(Program { controls, stack_entries })
}

/// A branch with one arm, that ends where the arm around it does, need not save its lanes: the outer branch brings them
/// back. So a row of early exits takes one place on the stack. Returns which blocks end in the test of such a branch.
fn flatten_tail_branches(blocks: &mut [ScheduledBlock]) -> Vec<bool> {
    let mut tails = vec![false; blocks.len()];
    let mut open = Vec::new();
    for index in 0..blocks.len() {
        let end = blocks[index].end;
        let start = if matches!(end, End::Else | End::Join | End::Repeat) { open.pop() } else { None };
        if matches!(end, End::If | End::Else | End::Loop) {
            open.push(index);
        }
        if let Some(start) = start.filter(|&start| end == End::Join && blocks[start].end == End::If)
            && let Some(next) = blocks[index + 1..].iter().find(|next| next.end != End::Next || !next.steps.is_empty())
            && next.end == End::Join
            && next.steps.is_empty()
        {
            tails[start] = true;
            blocks[start].end = End::Next;
            blocks[index].end = End::Next;
        }
    }
    tails
}

impl Finalizer<'_> {
    /// Nothing jumps to the end of a plain clause, so the bundles can join it if they fit.
    fn add_bundles(&mut self, mut bundles: Vec<Bundle>) {
        let words: usize = bundles.iter().map(Bundle::words).sum();
        let operands = || bundles.iter().flat_map(Bundle::operands);
        if let Some(Control::Alu(last @ AluClause { effect: StackEffect::None, .. })) = self.controls.last_mut()
            && last.words + words <= CLAUSE_WORDS
            && !last.bundles.last().is_some_and(Bundle::ends_clause)
            && let Some(locks) = last.locks.covering(operands())
        {
            last.words += words;
            last.locks = locks;
            return last.bundles.append(&mut bundles);
        }
        let locks = Locks::default().covering(operands()).expect("the scheduler has kept to two locks");
        self.controls.push(Control::Alu(AluClause { bundles, words, locks, effect: StackEffect::None }));
    }

    fn add_fetch(&mut self, inst: Inst) {
        let is_texture = matches!(inst.op, Op::Texture { .. });
        let by_vertex_cache =
            !is_texture && self.processor.has_vertex_cache() && !matches!(self.stage, Stage::Kernel | Stage::Compute);
        // The fetches of a clause do not wait for each other. A texture's coordinates are read as a whole register.
        let locations = &self.allocation.locations;
        let feeds = |earlier: &Inst| {
            let mut written = earlier.results.iter().filter_map(|&result| locations[result]);
            let read = || inst.reads().filter_map(|var| locations[var]);
            written.any(|to| read().any(|from| from == to || is_texture && from.register == to.register))
        };
        match self.controls.last_mut() {
            Some(Control::Fetches { insts, by_vertex_cache: same })
                if *same == by_vertex_cache
                    && insts.len() < self.processor.most_fetches_in_a_clause()
                    && !insts.iter().any(feeds) =>
            {
                insts.push(inst);
            }
            _ => self.controls.push(Control::Fetches { insts: vec![inst], by_vertex_cache }),
        }
    }

    fn end_block(&mut self, end: End) {
        match end {
            End::Next => {}
            End::If => {
                self.push_before_test();
                self.open_with(Control::Jump { target: 0, pops: 1 });
            }
            End::Else => {
                let jump = self.close();
                self.controls[jump] = Control::Jump { target: self.controls.len(), pops: 0 };
                self.open_with(Control::Else { target: 0 });
            }
            End::Join => {
                match self.controls.last_mut() {
                    Some(Control::Alu(AluClause { effect: effect @ StackEffect::None, .. })) => {
                        *effect = StackEffect::PopAfter
                    }
                    _ => self.controls.push(Control::Pop),
                }
                let inside = self.tail_jumps.partition_point(|jump| jump.depth < self.open.len());
                let start = self.close();
                let after = self.controls.len();
                for jump in self.tail_jumps.drain(inside..).map(|jump| jump.control).chain([start]) {
                    if let Control::Jump { target, .. } | Control::Else { target } = &mut self.controls[jump] {
                        *target = after;
                    }
                }
                self.branches -= 1;
            }
            End::Loop => {
                self.loops += 1;
                self.open_with(Control::LoopStart { exit: 0 });
            }
            End::Repeat => {
                self.push_before_test();
                let start = self.close();
                let end = self.controls.len() + 3;
                self.controls[start] = Control::LoopStart { exit: end + 1 };
                let jump = Control::Jump { target: end, pops: 1 };
                self.controls.extend([
                    jump,
                    Control::Break { end },
                    Control::Pop,
                    Control::LoopEnd { body: start + 1 },
                ]);
                self.loops -= 1;
                self.branches -= 1;
            }
            End::Return => self.controls.push(Control::End),
        }
    }

    fn open_with(&mut self, control: Control) {
        self.open.push(self.controls.len());
        self.controls.push(control);
    }

    fn close(&mut self) -> usize {
        self.open.pop().expect("blocks nest")
    }

    /// Saves the lanes before the last clause, whose test will switch some off.
    fn push_before_test(&mut self) {
        self.branches += 1;
        // An entry holds a loop, or four branches, and narrow waves take two for a loop. Mesa and LLVM each add up to
        // two branches' worth, depending on the generation.
        let per_loop = if self.processor.wave_size < 64 { 2 } else { 1 };
        self.stack_entries = self.stack_entries.max(per_loop * self.loops + (self.branches + 2).div_ceil(4));

        // `ALU_PUSH_BEFORE` fails in nested loops on Cayman, and near the end of an entry on some others. Mesa and LLVM
        // disagree on how near, and this covers both.
        let is_unsafe =
            self.processor.is_cayman() && self.loops > 1 || self.processor.has_stack_erratum() && self.branches >= 3;
        let last = self.controls.len() - 1;
        match &mut self.controls[last] {
            _ if is_unsafe => self.controls.insert(last, Control::Push),
            Control::Alu(clause) => clause.effect = StackEffect::PushBefore,
            _ => unreachable!("a test is the last step of its block"),
        }
    }
}
