//! Blocks, the edges between them, and calls.

use rustc_hash::FxHashMap;
use warpsmith_ir::{AttrSet, Block, CallSite, EntityRef, Op, Type};

use super::Decoder;
use crate::interpreter::Prepared;
use crate::interpreter::code::{Action, Call, Control, Edge, Effect, Extra, Pointee, Slot, Step};
use crate::interpreter::target::Family;
use crate::runtime::{FaultKind, weak_topological_order};

impl Decoder<'_> {
    pub(super) fn blocks(&mut self) {
        let function = self.function;
        let blocks: Vec<Block> = function.blocks().collect();
        let mut positions = vec![0; function.block_count()];
        for (position, &block) in blocks.iter().enumerate() {
            positions[block.index()] = position;
            let edges = function.predecessors(block).iter().map(|&from| (from, block));
            self.edge_numbers.extend(edges.zip(0..));
        }
        let successors =
            |&block: &Block| function.successors(block).iter().map(|next| positions[next.index()]).collect();
        let mut successors: Vec<Vec<usize>> = blocks.iter().map(successors).collect();
        let latches = share_latches(&mut successors);
        let mut starts = vec![0; successors.len()];
        let mut nodes = Vec::new();
        for node in weak_topological_order(&successors) {
            starts[node] = self.code.steps.len();
            match blocks.get(node) {
                Some(&block) => {
                    for instruction in function.instructions(block) {
                        self.decode(instruction);
                    }
                }
                None => self.shared_latch(blocks[successors[node][0]]),
            }
            nodes.resize(self.code.steps.len(), node);
        }
        for (step, from) in self.code.steps.iter_mut().zip(nodes) {
            let edges = match &mut step.action {
                Action::Control(Control::Jump(edge)) => std::slice::from_mut(edge),
                Action::Control(Control::Branch(edges)) => &mut edges[..],
                Action::Control(Control::Switch { edges, .. }) => edges,
                _ => continue,
            };
            for edge in edges {
                let to = positions[edge.target];
                edge.target = starts[latches.get(&(from, to)).copied().unwrap_or(to)];
            }
        }
    }

    /// A jump that is not in the program, and so is not counted.
    fn shared_latch(&mut self, header: Block) {
        let action = Action::Control(Control::Jump(Edge { target: header.index(), moves: Box::default() }));
        let (operands, result) = Default::default();
        self.code.steps.push(Step { action, operands, result, instruction: self.instruction, weight: 0 });
    }

    /// An edge from the current block. Its target is the block's id until all blocks are laid out.
    fn edge(&mut self, target: Block) -> Prepared<Edge> {
        let function = self.function;
        let source = function.block_of(self.instruction).expect("a terminator is in a block");
        let number = self.edge_numbers[&(source, target)];
        let moves = function.phis(target).map(|phi| Ok((self.slot(phi)?, self.slot(function.operands(phi)[number])?)));
        Ok(Edge { target: target.index(), moves: moves.collect::<Prepared<_>>()? })
    }

    pub(super) fn terminator(&mut self) -> Prepared<()> {
        let node = &self.function[self.instruction];
        let control = match node.op {
            Op::Jump(target) => Control::Jump(self.edge(target)?),
            Op::Branch { targets: [yes, no], .. } => Control::Branch(Box::new([self.edge(no)?, self.edge(yes)?])),
            Op::Switch { .. } => return self.switch(self.function.targets_of(node)),
            Op::Unreachable => return self.whole(Action::Effect(Effect::Fault(FaultKind::Unreachable))),
            _ => Control::Return,
        };
        self.whole(Action::Control(control))
    }

    fn switch(&mut self, targets: &[Block]) -> Prepared<()> {
        let operands = self.argument_slots()?;
        let mut edges = vec![self.edge(targets[0])?];
        let mut numbers = FxHashMap::from_iter([(targets[0], 0)]);
        let mut cases = FxHashMap::default();
        for (case, &target) in operands.iter().zip(targets).skip(1) {
            let number = *numbers.entry(target).or_insert(edges.len());
            if number == edges.len() {
                edges.push(self.edge(target)?);
            }
            cases.insert(self.code.constants[case.range()].iter().map(|word| word.bits).collect(), number);
        }
        self.control(Control::Switch { cases, edges: edges.into() }, &operands[..1], Slot::default());
        Ok(())
    }

    pub(super) fn by_value(&self, attributes: &AttrSet, pointer: Type) -> Prepared<Option<Pointee>> {
        let Some(ty) = attributes.pointee(warpsmith_ir::Pointee::ByVal) else { return Ok(None) };
        let align = attributes.align().unwrap_or(self.types.align(ty)).bytes();
        Ok(Some(Pointee { size: self.types.size(ty), align, window: self.program.target.window_of(pointer)? }))
    }

    pub(super) fn call(&mut self, site: CallSite) -> Prepared<()> {
        let module = self.program.module;
        let callee = self.function.operands(self.instruction)[0];
        match self.function[callee].op {
            Op::Asm(asm) => return self.inline_assembly(&module.asms[asm]),
            Op::Symbol(symbol) if !module.symbols[symbol].is_definition() => {
                return self.builtin(&module.symbols[symbol].name);
            }
            _ => {}
        }
        let site = &module.call_sites[site];
        let mut call = Call { ty: site.ty, extras: Vec::new(), extra_bytes: 0, extra_align: 8 };
        for (index, ty) in
            self.argument_types().into_iter().enumerate().skip(self.types.signature(site.ty).params.len())
        {
            let attributes = site.attributes.param(index);
            let passed = attributes.pointee(warpsmith_ir::Pointee::ByVal).unwrap_or(ty);
            let access = self.variadic_access(ty)?;
            let stride = self.variadic_stride(passed);
            let align = self.variadic_align(passed);
            let offset = call.extra_bytes.next_multiple_of(align);
            call.extra_bytes = (offset + stride).min(u32::MAX.into());
            call.extra_align = call.extra_align.max(align);
            call.extras.push(Extra { offset, access, by_value: self.by_value(attributes, ty)? });
        }
        let mut operands = vec![self.slot(callee)?];
        let result = self.result()?;
        operands.extend(self.argument_slots()?);
        self.control(Control::Call(Box::new(call)), &operands, result);
        Ok(())
    }

    /// A function that the module leaves to the target or to its runtime.
    fn builtin(&mut self, name: &str) -> Prepared<()> {
        let effect = match name {
            "vprintf" => Effect::Printf,
            "malloc" => Effect::Malloc,
            "free" => Effect::Free,
            "__assertfail" => Effect::FailAssertion,
            "__nvvm_reflect" | "__nvvm_reflect_ocl" | "llvm.nvvm.reflect" => {
                Effect::Reflect(self.program.target.window_of(self.function.ty(self.argument(0)?))?)
            }
            _ => {
                let decoded =
                    match (self.program.target.family, name.strip_prefix("llvm.").and_then(|it| it.split_once('.'))) {
                        (Family::Nvptx, Some(("nvvm", name))) => self.nvvm(name),
                        (Family::Amdgcn, Some(("amdgcn", name))) | (Family::R600, Some(("r600", name))) => {
                            self.amd(name)
                        }
                        _ if name.starts_with("llvm.") => Err("the processor has no such intrinsic".into()),
                        _ => return Err(format!("@{name} is called but not defined")),
                    };
                return decoded.map_err(|message| format!("@{name}: {message}"));
            }
        };
        self.whole(Action::Effect(effect))
    }
}

/// Sends the edges back to a loop's header through one new node, where lanes wait until the trip has ended for all.
/// Returns the node for each such edge.
fn share_latches(successors: &mut Vec<Vec<usize>>) -> FxHashMap<(usize, usize), usize> {
    let mut sources = vec![Vec::new(); successors.len()];
    let mut is_placed = vec![false; successors.len()];
    for from in weak_topological_order(successors) {
        is_placed[from] = true;
        for &to in successors[from].iter().filter(|&&to| is_placed[to]) {
            sources[to].push(from);
        }
    }
    let mut latches = FxHashMap::default();
    for (header, sources) in sources.iter().enumerate().filter(|(_, sources)| sources.len() > 1) {
        latches.extend(sources.iter().map(|&from| ((from, header), successors.len())));
        successors.push(vec![header]);
    }
    for (from, targets) in successors.iter_mut().enumerate() {
        for to in targets {
            *to = latches.get(&(from, *to)).copied().unwrap_or(*to);
        }
    }
    latches
}
