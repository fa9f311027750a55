//! Writes machine code. A pure operation is first simplified, then looked up among those that dominate it, and only
//! then added, with what is known of its result's bits.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use warpsmith_ir::{PrimaryMap, SecondaryMap};

use crate::isa::AluOp::*;
use crate::isa::{AluOp, Class};
use crate::machine::Operand::Literal;
use crate::machine::{Block, End, Inst, MachineFunction, Op, Operand, Source, Stage, Var};
use crate::processor::Processor;

pub const SIGN: u32 = 1 << 31;

type Expression = (AluOp, [Source; 3]);

#[derive(Clone, Copy, Default)]
struct Facts {
    /// The bits that are always clear.
    zeros: u32,
    /// Whether all bits are alike.
    is_mask: bool,
    definition: Option<Expression>,
    block: usize,
}

pub struct Writer {
    pub machine: MachineFunction,
    /// The first operation that was asked for and that the processor lacks.
    pub missing: Option<AluOp>,
    facts: SecondaryMap<Var, Facts>,
    available: FxHashMap<Expression, Var>,
    /// The keys of `available`, oldest first, so that those of an arm can be forgotten at its end.
    history: Vec<Expression>,
    /// For the variable part of an address that this block stores to: a constant part, and the index of that word.
    pub word_indices: FxHashMap<Operand, (u32, Operand)>,
}

impl Writer {
    /// `expected` is about how many operations there will be.
    pub fn new(processor: Processor, stage: Stage, expected: usize) -> Self {
        let machine = MachineFunction {
            processor,
            stage,
            blocks: vec![Block::default()],
            vars: PrimaryMap::new(),
            groups: PrimaryMap::new(),
            arrays: Vec::new(),
            input_registers: 0,
            lds_bytes: 0,
            arguments: Vec::new(),
        };
        let facts = SecondaryMap::with_capacity(expected);
        let available = FxHashMap::with_capacity_and_hasher(expected / 2, Default::default());
        Self { machine, missing: None, facts, available, history: Vec::new(), word_indices: FxHashMap::default() }
    }

    pub fn finish(self) -> MachineFunction {
        self.machine
    }

    pub fn has(&self, op: AluOp) -> bool {
        op.exists_on(self.machine.processor)
    }

    pub fn current_block(&self) -> usize {
        self.machine.blocks.len() - 1
    }

    pub fn end_block(&mut self, end: End) {
        let block = self.current_block();
        self.machine.blocks[block].end = end;
        self.machine.blocks.push(Block::default());
        self.word_indices = FxHashMap::default();
    }

    pub fn scope(&self) -> usize {
        self.history.len()
    }

    /// Forgets the operations since a [`Self::scope`], which do not dominate what follows.
    pub fn leave(&mut self, scope: usize) {
        for expression in self.history.drain(scope..) {
            self.available.remove(&expression);
        }
    }

    pub fn append(&mut self, inst: Inst) {
        if let Op::Alu(op) | Op::Lds(op, _) = inst.op
            && !self.has(op)
        {
            self.missing.get_or_insert(op);
        }
        let block = self.current_block();
        self.machine.blocks[block].insts.push(inst);
    }

    pub fn push(&mut self, op: Op, results: &[Var], operands: &[Operand]) {
        self.append(Inst::new(op, results, operands));
    }

    /// Adds an instruction with one result, whose `zeros` are known to be clear.
    pub fn produce(&mut self, op: Op, operands: &[Operand], zeros: u32) -> Operand {
        let result = self.machine.fresh();
        self.push(op, &[result], operands);
        self.assume(result, zeros, false)
    }

    pub fn assume(&mut self, var: Var, zeros: u32, is_mask: bool) -> Operand {
        self.facts[var] = Facts { zeros, is_mask, ..Facts::default() };
        Operand::Var(var)
    }

    pub fn in_register(&mut self, operand: Operand) -> Operand {
        if operand.var().is_some() { operand } else { self.alu(Move, [operand]) }
    }

    /// The constant cache gives a bundle two pairs of words, so a third goes through a register.
    pub fn readable<const N: usize>(&mut self, operands: [Operand; N]) -> [Operand; N] {
        let mut operands = operands.map(|operand| if operand == Operand::Undefined { Operand::ZERO } else { operand });
        if N == 3 && operands.iter().all(|operand| matches!(operand, Operand::Constant { .. })) {
            operands[0] = self.in_register(operands[0]);
        }
        operands
    }

    pub fn alu<const N: usize>(&mut self, op: AluOp, operands: [Operand; N]) -> Operand {
        debug_assert!(op.is_pure() && op.sources() == N);
        let mut all = [Operand::ZERO; 3];
        all[..N].copy_from_slice(&self.readable(operands));
        if op.class() == Class::Commutative && all[0].literal().is_some() {
            all.swap(0, 1);
        }
        match op.class() {
            Class::Float => self.intern(op, all.map(|operand| self.modified(operand, !op.is_ternary()))),
            _ => self.simplify(op, all).unwrap_or_else(|| self.intern(op, all.map(Source::from))),
        }
    }

    /// A float's negation and absolute value are changes to its sign bit, which a source can make as it reads.
    fn modified(&self, operand: Operand, has_absolute: bool) -> Source {
        let mut source = Source::from(operand);
        while let Some((op, [inner, Literal(bits), _])) = self.definition(source.operand) {
            match (op, bits) {
                (Xor, SIGN) => source.negate ^= !source.absolute,
                (And, 0x7FFF_FFFF) if has_absolute => source.absolute = true,
                (Or, SIGN) if has_absolute => {
                    source.negate ^= !source.absolute;
                    source.absolute = true;
                }
                _ => break,
            }
            source.operand = inner;
        }
        match source.operand {
            Literal(bits)
                if Literal(bits ^ SIGN).inline_code().is_some()
                    && [0.0, -0.5, -1.0].contains(&f32::from_bits(bits)) =>
            {
                Source { operand: Literal(bits ^ SIGN), negate: source.negate ^ !source.absolute, ..source }
            }
            _ => source,
        }
    }

    /// `MULADD_IEEE` rounds its product, so it gives what the two operations would.
    pub fn float_add(&mut self, a: Operand, b: Operand) -> Operand {
        for (product, addend) in [(a, b), (b, a)] {
            let [product, addend] = self.readable([product, addend]).map(|operand| self.modified(operand, false));
            let is_constant = |source: &Source| matches!(source.operand, Operand::Constant { .. });
            if let Some((FMul, [x, y, _])) = self.nearby(product.operand)
                && !(x.absolute || y.absolute || [x, y, addend].iter().all(is_constant))
            {
                return self.intern(FMulAdd, [Source { negate: x.negate ^ product.negate, ..x }, y, addend]);
            }
        }
        self.alu(FAdd, [a, b])
    }

    pub(super) fn intern(&mut self, op: AluOp, mut sources: [Source; 3]) -> Operand {
        if sources.iter().all(|source| matches!(source.operand, Operand::Constant { .. })) {
            sources[0].operand = self.in_register(sources[0].operand);
        }
        let Entry::Vacant(vacant) = self.available.entry((op, sources)) else {
            return Operand::Var(self.available[&(op, sources)]);
        };
        let result = *vacant.insert(self.machine.fresh());
        self.history.push((op, sources));
        let operands = sources.map(|source| source.operand);
        let is_mask = match op {
            And | Or | Xor | Not => operands.iter().all(|&operand| self.is_mask(operand)),
            IfZero | IfPositive | IfNotNegative => self.is_mask(operands[1]) && self.is_mask(operands[2]),
            AShr => operands[1] == Literal(31),
            SignedField => operands[2] == Literal(1),
            _ => op.as_test().is_some(),
        };
        let zeros = self.zeros_of(op, operands);
        let block = self.current_block();
        self.facts[result] = Facts { zeros, is_mask, definition: Some((op, sources)), block };
        self.append(Inst {
            op: Op::Alu(op),
            results: smallvec::smallvec![result],
            sources: sources[..op.sources()].into(),
        });
        Operand::Var(result)
    }

    /// The integer operation that gave an operand.
    pub fn definition(&self, operand: Operand) -> Option<(AluOp, [Operand; 3])> {
        let (op, sources) = self.facts[operand.var()?].definition?;
        (op.class() != Class::Float).then(|| (op, sources.map(|source| source.operand)))
    }

    /// The operation that gave an operand in this block. Reusing one from further away would keep its sources alive.
    pub fn nearby(&self, operand: Operand) -> Option<Expression> {
        self.computed_in(operand, self.current_block())
    }

    fn computed_in(&self, operand: Operand, block: usize) -> Option<Expression> {
        let facts = &self.facts[operand.var()?];
        facts.definition.filter(|_| facts.block == block)
    }

    /// The test, for the end of `block`, that passes the lanes in which a mask is `wanted`.
    pub fn test(&self, mask: Operand, wanted: bool, block: usize) -> Inst {
        let fused = match self.computed_in(mask, block) {
            Some((Not, [inner, ..])) => return self.test(inner.operand, !wanted, block),
            Some((op, [a, b, _])) => op.as_test().and_then(|test| match wanted {
                true => Some((test, [a, b])),
                false => test.inverse().map(|(test, swaps)| (test, if swaps { [b, a] } else { [a, b] })),
            }),
            None => None,
        };
        let mask = if mask == Operand::Undefined { Operand::ZERO } else { mask };
        let (op, sources) =
            fused.unwrap_or((if wanted { TestNe } else { TestEq }, [mask.into(), Operand::ZERO.into()]));
        Inst { op: Op::Alu(op), results: Default::default(), sources: sources[..].into() }
    }

    pub fn is_mask(&self, operand: Operand) -> bool {
        matches!(operand, Operand::ZERO | Operand::ONES) || operand.var().is_some_and(|var| self.facts[var].is_mask)
    }

    pub fn zeros(&self, operand: Operand) -> u32 {
        match operand {
            Operand::Var(var) => self.facts[var].zeros,
            Literal(bits) => !bits,
            // The size of a block, which is at most 1024.
            Operand::Constant { buffer: 0, word: 6..=8 } if self.machine.stage == Stage::Kernel => !0x7FF,
            _ => 0,
        }
    }

    /// How many low bits can be set.
    pub fn width(&self, operand: Operand) -> u32 {
        32 - self.zeros(operand).leading_ones()
    }

    fn zeros_of(&self, op: AluOp, [a, b, c]: [Operand; 3]) -> u32 {
        let outside = |low: u32, width: u32| !(low_bits(width) & !low_bits(low));
        let low = |operand| self.zeros(operand).trailing_ones();
        let product_low = low(a) + low(b);
        let product_width = self.width(a) + self.width(b);
        match (op, b, c) {
            (Move, ..) => self.zeros(a),
            (And, ..) => self.zeros(a) | self.zeros(b),
            (Or | Xor | UMax | SMax | SMin, ..) => self.zeros(a) & self.zeros(b),
            (IfZero | IfPositive | IfNotNegative | Blend, ..) => self.zeros(b) & self.zeros(c),
            (UMin, ..) => outside(0, self.width(a).min(self.width(b))),
            (Shl, Literal(by), _) => !(!self.zeros(a) << (by % 32)),
            (Shl, ..) => low_bits(low(a)),
            (LShr, Literal(by), _) => !(!self.zeros(a) >> (by % 32)),
            (LShr, ..) => outside(0, self.width(a)),
            (Add, ..) => outside(low(a).min(low(b)), self.width(a).max(self.width(b)) + 1),
            (Sub, ..) => low_bits(low(a).min(low(b))),
            (Mul | Mul24, ..) => outside(product_low, product_width),
            (MulAdd24, ..) => outside(product_low.min(low(c)), product_width.max(self.width(c)) + 1),
            (UMulHigh, ..) => outside(0, product_width.saturating_sub(32)),
            (UnsignedField, _, Literal(width)) => outside(0, width),
            (CountOnes, ..) => outside(0, 6),
            (FloatToHalf, ..) => outside(0, 16),
            _ => 0,
        }
    }
}

pub fn low_bits(count: u32) -> u32 {
    1u32.checked_shl(count).unwrap_or(0).wrapping_sub(1)
}
