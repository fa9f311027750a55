//! Does two additions or multiplications of `float`s in one of CDNA's packed instructions, where that needs no copies.
//!
//! A packed instruction reads and writes aligned pairs of VGPRs. Some registers are in such pairs anyway, as parts of the
//! tuples that loads, stores and matrix instructions take. From those the pairing spreads, as in superword-level
//! parallelism (Larsen and Amarasinghe, 2000): to the instructions that define a pair, to those that use one, and
//! through phis. A register is never in two pairs.
//!
//! Blocks with matrix instructions are left alone: a plain instruction can issue while an MFMA runs, and a packed one cannot
//! (the thread traces in LLVM's pull request 233721).

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{EntitySet, SecondaryMap};

use super::arithmetic::{Arithmetic, Operation, Term, field};
use super::definitions::Site;
use super::{Dword, File, Inst, Label, MachineFunction, Mods, Reg};
use crate::isa::constants::is_inline;
use crate::isa::{Opcode, Traits};

/// How many users of each half of a pair are tried together.
const MOST_USERS: usize = 8;

type Pair = [Reg; 2];

/// Where the two halves of a packed instruction find one operand.
#[derive(Clone, Copy)]
enum Source {
    /// These halves of a pair.
    Paired(Pair, [bool; 2]),
    /// Two registers that are in no pair yet.
    Free(Pair),
    /// One dword for both.
    Broadcast(Dword),
}

/// Two instructions as one, at the place of one of them.
struct Packed {
    sites: [Site; 2],
    kept: usize,
    operation: Operation,
    terms: SmallVec<[[Term; 2]; 3]>,
}

struct Packer<'a> {
    function: &'a MachineFunction,
    /// Instructions are known by their indices here.
    sites: Vec<Site>,
    /// Where each will stand, once packed.
    positions: Vec<usize>,
    is_packed: Vec<bool>,
    definitions: SecondaryMap<Reg, Option<usize>>,
    users: SecondaryMap<Reg, SmallVec<[u32; 2]>>,
    /// Of the result of each phi, its block and inputs; and of each input, the result of one phi that takes it.
    phis: FxHashMap<Reg, (Label, &'a [Dword])>,
    phi_users: FxHashMap<Reg, Reg>,
    pairs: SecondaryMap<Reg, Option<Pair>>,
    /// The registers in tuples, which cannot choose their neighbours.
    in_tuples: EntitySet<Reg>,
    matrix_blocks: EntitySet<Label>,
    pending: Vec<Pair>,
    packed: Vec<Packed>,
}

pub fn run(function: &mut MachineFunction) {
    if !function.subtarget.has_instruction(Opcode::VPkFmaF32)
        || function.insts().filter_map(Arithmetic::of).nth(1).is_none()
    {
        return;
    }
    let mut packer = Packer::new(function);
    packer.seed();
    while let Some(pair) = packer.pending.pop() {
        packer.pack_definitions(pair);
        packer.pack_users(pair);
        packer.follow_phis(pair);
    }
    let Packer { pairs, mut packed, .. } = packer;
    packed.sort_by_key(|packed| (packed.sites[0].label, packed.sites[packed.kept].index));
    for in_block in packed.chunk_by(|a, b| a.sites[0].label == b.sites[0].label) {
        rewrite(function, &pairs, in_block);
    }
}

impl<'a> Packer<'a> {
    fn new(function: &'a MachineFunction) -> Self {
        let sites: Vec<Site> = function.sites().map(|(site, _)| site).collect();
        let mut this = Self {
            function,
            positions: (0..sites.len()).collect(),
            is_packed: vec![false; sites.len()],
            sites,
            definitions: SecondaryMap::with_capacity(function.files.len()),
            users: SecondaryMap::with_capacity(function.files.len()),
            phis: FxHashMap::default(),
            phi_users: FxHashMap::default(),
            pairs: SecondaryMap::with_capacity(function.files.len()),
            in_tuples: EntitySet::new(),
            matrix_blocks: EntitySet::new(),
            pending: Vec::new(),
            packed: Vec::new(),
        };
        for (number, inst) in function.insts().enumerate() {
            for reg in inst.defs() {
                this.definitions[reg] = Some(number);
            }
            for reg in inst.uses() {
                this.users[reg].push(number as u32);
            }
        }
        for (label, block) in &function.blocks {
            if block.insts.iter().any(|inst| inst.op.has(Traits::MATRIX)) {
                this.matrix_blocks.insert(label);
            }
            for phi in &block.phis {
                this.phis.insert(phi.result, (label, &phi.inputs));
                this.phi_users.extend(phi.inputs.iter().filter_map(|input| Some((input.reg()?, phi.result))));
            }
        }
        this
    }

    /// A register is where its definition puts it, whatever its users would like.
    fn seed(&mut self) {
        let function = self.function;
        let tuples =
            function.insts().flat_map(Inst::result_groups).chain(function.insts().flat_map(Inst::operand_groups));
        for tuple in tuples.filter(|group| group.len() > 1) {
            for dwords in tuple.chunks_exact(2) {
                self.pair_if_free([dwords[0], dwords[1]]);
            }
            self.in_tuples.extend(tuple.iter().filter_map(|dword| dword.reg()));
        }
        self.pending.reverse();
    }

    fn free_pair(&self, dwords: [Dword; 2]) -> Option<Pair> {
        let is_free = |reg: Reg| {
            self.function.files[reg] == File::Vector && self.pairs[reg].is_none() && !self.in_tuples.contains(reg)
        };
        Some([dwords[0].reg()?, dwords[1].reg()?]).filter(|&[low, high]| low != high && is_free(low) && is_free(high))
    }

    fn pair_if_free(&mut self, dwords: [Dword; 2]) {
        if let Some(pair) = self.free_pair(dwords) {
            for reg in pair {
                self.pairs[reg] = Some(pair);
            }
            self.pending.push(pair);
        }
    }

    fn follow_phis(&mut self, pair: Pair) {
        let inputs_of = |phis: Pair| {
            let [low, high] = phis.map(|phi| self.phis.get(&phi).copied());
            low.zip(high).filter(|(low, high)| low.0 == high.0).map(|(low, high)| low.1.iter().zip(high.1))
        };
        let mut found: Vec<_> = inputs_of(pair).into_iter().flatten().map(|(&low, &high)| [low, high]).collect();
        if let [Some(&low), Some(&high)] = pair.map(|input| self.phi_users.get(&input)) {
            found.extend(inputs_of([low, high]).map(|_| [low, high].map(Dword::Virtual)));
        }
        for dwords in found {
            self.pair_if_free(dwords);
        }
    }

    fn pack_definitions(&mut self, pair: Pair) {
        if let [Some(low), Some(high)] = pair.map(|reg| self.definitions[reg]) {
            self.pack([low, high]);
        }
    }

    fn pack_users(&mut self, pair: Pair) {
        let [lows, highs]: [SmallVec<[u32; MOST_USERS]>; 2] =
            pair.map(|reg| self.users[reg].iter().copied().take(MOST_USERS).collect());
        for low in lows {
            _ = highs.iter().find(|&&high| self.pack([low as usize, high as usize]).is_some());
        }
    }

    fn inst(&self, number: usize) -> &'a Inst {
        self.function.at(self.sites[number])
    }

    fn source(&self, terms: [Term; 2]) -> Option<Source> {
        let dwords = terms.map(|term| term.dword);
        let is_addressable = |term: &Term| !term.abs && term.dword.physical().is_none();
        let source = source_among(&self.pairs, dwords).or_else(|| self.free_pair(dwords).map(Source::Free));
        source.filter(|_| terms.iter().all(is_addressable))
    }

    /// The operands of two instructions side by side, with the fewest that are not in pairs yet.
    fn match_terms(&self, low: &Arithmetic, high: &Arithmetic) -> Option<SmallVec<[[Term; 2]; 3]>> {
        let in_order = |order: [usize; 3]| {
            let terms: SmallVec<[[Term; 2]; 3]> =
                low.terms.iter().zip(order).map(|(&term, index)| [term, high.terms[index]]).collect();
            let mut free = SmallVec::<[Pair; 3]>::new();
            let mut on_bus = None;
            for &both in &terms {
                match self.source(both)? {
                    Source::Free(pair) if free.contains(&pair) => {}
                    Source::Free(pair) if free.as_flattened().iter().any(|reg| pair.contains(reg)) => return None,
                    Source::Free(pair) => free.push(pair),
                    Source::Broadcast(dword)
                        if needs_bus(self.function, dword) && *on_bus.get_or_insert(dword) != dword =>
                    {
                        return None;
                    }
                    _ => {}
                }
            }
            Some((free.len(), terms))
        };
        [[0, 1, 2], [1, 0, 2]].into_iter().filter_map(in_order).min_by_key(|&(cost, _)| cost).map(|(_, terms)| terms)
    }

    /// Which of two instructions' places both can take: the later one's if nothing between needs the earlier one's result,
    /// or else the earlier one's if the later one's operands are ready there.
    fn meeting_place(&self, numbers: [usize; 2]) -> Option<usize> {
        let later = usize::from(numbers[1] > numbers[0]);
        let first = numbers[1 - later];
        let last = numbers[later];
        let users = self.inst(first).defs().flat_map(|reg| &self.users[reg]);
        let can_sink = users.into_iter().all(|&user| !(first..=last).contains(&self.positions[user as usize]));
        let mut definitions = self.inst(last).uses().filter_map(|reg| self.definitions[reg]);
        let can_rise = definitions.all(|definition| !(first..=last).contains(&self.positions[definition]));
        can_sink.then_some(later).or(can_rise.then_some(1 - later))
    }

    fn pack(&mut self, numbers: [usize; 2]) -> Option<()> {
        let sites = numbers.map(|number| self.sites[number]);
        if numbers[0] == numbers[1]
            || sites[0].region != sites[1].region
            || self.matrix_blocks.contains(sites[0].label)
            || numbers.iter().any(|&number| self.is_packed[number])
        {
            return None;
        }
        let low = Arithmetic::of(self.inst(numbers[0]))?;
        let high = Arithmetic::of(self.inst(numbers[1]))?;
        let results = numbers.map(|number| self.inst(number).results()[0]);
        let is_paired = self.pairs[results[0].reg()?].is_some_and(|pair| pair.map(Dword::Virtual) == results);
        if low.operation != high.operation || !is_paired && self.free_pair(results).is_none() {
            return None;
        }
        let terms = self.match_terms(&low, &high)?;
        let kept = self.meeting_place(numbers)?;
        for number in numbers {
            self.positions[number] = numbers[kept];
            self.is_packed[number] = true;
        }
        for both in &terms {
            self.pair_if_free(both.map(|term| term.dword));
        }
        self.pair_if_free(results);
        self.packed.push(Packed { sites, kept, operation: low.operation, terms });
        Some(())
    }
}

fn needs_bus(function: &MachineFunction, dword: Dword) -> bool {
    !function.is_vector(dword) && !dword.constant().is_some_and(is_inline)
}

/// `None` unless the dwords are one, or are in one pair.
fn source_among(pairs: &SecondaryMap<Reg, Option<Pair>>, dwords: [Dword; 2]) -> Option<Source> {
    match dwords.map(|dword| pairs[dword.reg()?]) {
        [Some(pair), Some(same)] if pair == same => {
            Some(Source::Paired(pair, dwords.map(|dword| dword == Dword::Virtual(pair[1]))))
        }
        _ => (dwords[0] == dwords[1]).then_some(Source::Broadcast(dwords[0])),
    }
}

/// Replaces the instructions of one block. A dword that is broadcast becomes the low half of a pair with nothing above.
fn rewrite(function: &mut MachineFunction, pairs: &SecondaryMap<Reg, Option<Pair>>, packed: &[Packed]) {
    let mut additions = Vec::new();
    let mut literals = FxHashMap::<Dword, Dword>::default();
    for Packed { sites, kept, operation, terms } in packed {
        let mut add = |function: &mut MachineFunction, file: File, constant: Option<Dword>| {
            let dword = Dword::Virtual(function.files.push(file));
            let undefined = Inst::ungrouped(Opcode::Undefined, Mods::default(), &[dword], &[]);
            let inst = constant.map_or(undefined, |constant| Inst::simple(Opcode::SMovB32, dword, &[constant]));
            additions.push((sites[*kept].index, inst));
            dword
        };
        let mut operands = SmallVec::<[([Dword; 2], [bool; 2]); 3]>::new();
        for both in terms {
            let source = source_among(pairs, both.map(|term| term.dword));
            let dword = match source.expect("packing has paired the operands") {
                Source::Paired(pair, halves) => {
                    operands.push((pair.map(Dword::Virtual), halves));
                    continue;
                }
                Source::Broadcast(literal @ Dword::Constant(bits)) if !is_inline(bits) => {
                    *literals.entry(literal).or_insert_with(|| add(function, File::Scalar, Some(literal)))
                }
                Source::Broadcast(dword) => dword,
                Source::Free(_) => unreachable!("only a search finds free registers"),
            };
            let same = operands.iter().find(|(pair, _)| pair[0] == dword).map(|(pair, _)| pair[1]);
            let above =
                same.or_else(|| dword.reg().map(|reg| function.files[reg]).map(|file| add(function, file, None)));
            operands.push(([dword, above.unwrap_or(dword)], [false; 2]));
        }
        let mods = Mods {
            neg: field(terms.iter().map(|both| both[0].neg)),
            abs: field(terms.iter().map(|both| both[1].neg)),
            high: field(operands.iter().map(|(_, selects)| selects[0])),
            low: field(operands.iter().map(|(_, selects)| !selects[1])),
            ..Mods::default()
        };
        let op = match operation {
            Operation::Add => Opcode::VPkAddF32,
            Operation::Multiply => Opcode::VPkMulF32,
            Operation::MultiplyAdd => Opcode::VPkFmaF32,
        };
        let results = sites.map(|site| function.at(site).results()[0]);
        let groups: SmallVec<[&[Dword]; 3]> = operands.iter().map(|(pair, _)| &pair[..]).collect();
        function.replace(sites[*kept], Inst::new(op, mods, &[&results], &groups));
        function.erase(sites[1 - kept]);
    }
    let block = &mut function.blocks[packed[0].sites[0].label];
    block.insert_all(additions);
    block.insts.retain(|inst| inst.op != Opcode::Undefined || !inst.results().is_empty());
}
