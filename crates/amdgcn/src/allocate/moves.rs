//! Moves between places: one, or many at once.

use rustc_hash::FxHashMap;

use crate::abi::{SCALAR_TEMPORARIES, STACK_POINTER};
use crate::isa::Opcode::{self, *};
use crate::isa::constants::is_inline;
use crate::isa::forms::{scalar_predicate, segment};
use crate::machine::*;
use crate::processor::Subtarget;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Source {
    At(Place),
    Constant(u32),
}

pub struct Mover {
    pub subtarget: Subtarget,
    pub insts: Vec<Inst>,
    /// The register that the frame starts at; none if it starts at zero.
    pub base: Option<Physical>,
    /// Where a callee's frame starts in this one; none if it starts at the stack pointer.
    pub callee_offset: Option<u32>,
    /// The first of two vector registers that hold nothing.
    pub temporaries: Physical,
}

fn is_scalar(place: Place) -> bool {
    matches!(place, Place::Lane(..)) || matches!(place, Place::Register(register) if !register.is_vector())
}

impl Mover {
    pub fn push(&mut self, op: Opcode, result: Physical, operands: &[Word]) {
        self.insts.push(Inst::simple(op, result.into(), operands));
    }

    /// Temporary 0 breaks a cycle, and 1 carries a word between two places that no instruction connects.
    fn temporary(&self, like: Place, index: u32) -> Place {
        Place::Register(if is_scalar(like) { SCALAR_TEMPORARIES } else { self.temporaries }.plus(index))
    }

    /// Leaves SCC as it is.
    pub fn one(&mut self, to: Place, from: Source) {
        use Place::*;
        let word = match from {
            Source::At(same) if same == to => return,
            Source::At(Register(register)) if !register.is_accumulator() => Some(register.into()),
            Source::Constant(bits) => Some(Word::Constant(bits)),
            Source::At(_) => None,
        };
        let is_vector = |register: Physical| register.is_vector() && !register.is_accumulator();
        let is_short = |word: Word| word.constant().is_none_or(is_inline);
        match (to, from, word) {
            (Register(to), _, Some(word)) if !to.is_accumulator() => {
                self.push(if to.is_vector() { VMovB32 } else { SMovB32 }, to, &[word])
            }
            (Register(to), Source::At(Lane(holder, lane)), _) if !to.is_vector() => {
                self.push(VReadlaneB32, to, &[holder.into(), lane.into()])
            }
            (Lane(holder, lane), _, Some(word)) if is_short(word) => {
                self.push(VWritelaneB32, holder, &[word, lane.into(), holder.into()])
            }
            (Register(to), Source::At(Register(from)), _) if is_vector(to) => {
                self.push(VAccvgprRead, to, &[from.into()])
            }
            (Register(to), Source::At(Register(from)), _) if from.is_accumulator() => {
                self.push(VAccvgprMovB32, to, &[from.into()])
            }
            (Register(to), _, Some(word)) if is_short(word) => self.push(VAccvgprWrite, to, &[word]),
            (Register(to), Source::At(from @ (Frame(_) | CalleeFrame(_))), _) if is_vector(to) => {
                self.access(FlatLoadB32, from, &[to.into()], &[])
            }
            (Frame(_) | CalleeFrame(_), Source::At(Register(from)), _) if is_vector(from) => {
                self.access(FlatStoreB32, to, &[], &[from.into()])
            }
            _ => {
                let between = self.temporary(if let Source::At(lane @ Lane(..)) = from { lane } else { to }, 1);
                self.one(between, from);
                self.one(to, Source::At(between));
            }
        }
    }

    fn access(&mut self, op: Opcode, place: Place, result: &[Word], data: &[Word]) {
        let (mut base, mut offset) = match (place, self.callee_offset) {
            (Place::CalleeFrame(offset), None) => (Some(STACK_POINTER), offset),
            (Place::CalleeFrame(offset), Some(start)) => (self.base, start + offset),
            (Place::Frame(offset), _) => (self.base, offset),
            _ => unreachable!("only the frame is in memory"),
        };
        if offset >= self.subtarget.flat_reach() || base.is_none() && !self.subtarget.has_bare_scratch_offsets() {
            let (address, kept) = (SCALAR_TEMPORARIES, SCALAR_TEMPORARIES.plus(1));
            if let Some(base) = base {
                let is_set = Mods::code(scalar_predicate(warpsmith_ir::IntPredicate::Ne));
                self.push(SCselectB32, kept, &[1.into(), Word::ZERO]);
                self.push(SAddU32, address, &[base.into(), offset.into()]);
                self.insts.push(Inst::new(SCmpU32, is_set, &[], &[&[kept.into()], &[Word::ZERO]]));
            } else {
                self.push(SMovB32, address, &[offset.into()]);
            }
            (base, offset) = (Some(address), 0);
        }
        let (mods, base) = (Mods { code: segment::SCRATCH, ..Mods::imm(offset as i32) }, base.map(Word::Physical));
        self.insts.push(Inst::new(op, mods, &[result], &[&[], data, base.as_slice()]));
    }

    /// Does each move before any that overwrites its source. What is left then is cycles. It may change SCC.
    pub fn all(&mut self, mut moves: Vec<(Place, Source)>) {
        moves.retain(|&(to, from)| from != Source::At(to));
        if moves.len() < 2 {
            return moves.into_iter().for_each(|(to, from)| self.one(to, from));
        }
        let mut readers = FxHashMap::<Place, u32>::default();
        for &(_, from) in &moves {
            if let Source::At(place) = from {
                *readers.entry(place).or_default() += 1;
            }
        }
        let mut pending: FxHashMap<Place, Source> = moves.iter().copied().collect();
        for &(first, _) in &moves {
            let mut next = Some(first);
            while let Some(to) = next.take().filter(|to| readers.get(to).is_none_or(|&count| count == 0))
                && let Some(from) = pending.remove(&to)
            {
                self.one(to, from);
                if let Source::At(freed) = from {
                    readers.entry(freed).and_modify(|count| *count -= 1);
                    next = Some(freed);
                }
            }
        }
        for (first, _) in moves {
            let (mut cycle, mut next) = (Vec::new(), first);
            while let Some(Source::At(from)) = pending.remove(&next) {
                cycle.push(std::mem::replace(&mut next, from));
            }
            self.rotate(&cycle);
        }
    }

    /// Gives each place what the next one holds, and the last what the first does.
    fn rotate(&mut self, cycle: &[Place]) {
        let register = |place: &Place| match *place {
            Place::Register(register) if !register.is_accumulator() => Some(register),
            _ => None,
        };
        if let Some(registers) = cycle.iter().map(register).collect::<Option<Vec<Physical>>>() {
            return registers.windows(2).for_each(|pair| self.swap(pair[0], pair[1]));
        }
        let kept = self.temporary(cycle[0], 0);
        for pair in [&[kept], cycle, &[kept]].concat().windows(2) {
            self.one(pair[0], Source::At(pair[1]));
        }
    }

    fn swap(&mut self, a: Physical, b: Physical) {
        if a.is_vector() {
            let [a, b] = [[Word::Physical(a)], [b.into()]];
            return self.insts.push(Inst::new(VSwapB32, Mods::default(), &[&a, &b], &[&b, &a]));
        }
        [a, b, a].into_iter().for_each(|changed| self.push(SXorB32, changed, &[a.into(), b.into()]));
    }
}
