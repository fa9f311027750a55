//! Moves between places: one, or many at once. None of them changes SCC.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::spill::WIDEST_ACCESS;
use crate::abi::STACK_POINTER;
use crate::isa::Opcode::*;
use crate::isa::constants::is_inline;
use crate::isa::forms::scalar_predicate;
use crate::isa::{Form, Opcode, Segment};
use crate::machine::{Dword, Inst, Mods, Motion, Physical, Place, Registers};
use crate::processor::{Features, Subtarget};

const LOADS: [Opcode; WIDEST_ACCESS] = [FlatLoadB32, FlatLoadB64, FlatLoadB96, FlatLoadB128];
const STORES: [Opcode; WIDEST_ACCESS] = [FlatStoreB32, FlatStoreB64, FlatStoreB96, FlatStoreB128];

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Source {
    At(Place),
    Constant(u32),
}

pub type Move = (Place, Source);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Direction {
    Store,
    Load,
}

/// A move that is an access to scratch.
#[derive(Clone, Copy)]
struct Access {
    direction: Direction,
    memory: Place,
    register: Physical,
}

pub struct Mover {
    pub subtarget: Subtarget,
    pub insts: Vec<Inst>,
    /// The SGPR that holds another while a cycle is rotated, or the address of a distant part of the frame.
    pub temporary: Physical,
    /// The SGPR that carries a dword between two places that no instruction connects.
    pub carrier: Physical,
    /// The register that the frame starts at; none if it starts at zero.
    pub base: Option<Physical>,
    /// Where a callee's frame starts in this one; none if it starts at the stack pointer.
    pub callee_offset: Option<u32>,
    /// The VGPRs that hold nothing during the moves at hand.
    pub free_vgprs: Registers,
    /// Two dwords of the frame, which stand in for those VGPRs where there are none.
    pub emergency_offset: u32,
    pub has_used_emergency: bool,
}

fn is_scalar(place: Place) -> bool {
    match place {
        Place::Register(register) => !register.is_vector(),
        Place::Lane(..) | Place::ScalarFrame(_) => true,
        Place::Frame(_) | Place::CalleeFrame(_) => false,
    }
}

fn is_vgpr(register: Physical) -> bool {
    register.is_vector() && !register.is_agpr()
}

impl Access {
    fn of((to, from): Move) -> Option<Self> {
        let (direction, memory, register) = match (to, from) {
            (Place::Register(register), Source::At(memory)) => (Direction::Load, memory, register),
            (memory, Source::At(Place::Register(register))) => (Direction::Store, memory, register),
            _ => return None,
        };
        let is_access = register.is_vector() && matches!(memory, Place::Frame(_) | Place::CalleeFrame(_));
        is_access.then_some(Self { direction, memory, register })
    }

    fn is_followed_by(self, next: Self) -> bool {
        let is_adjacent = match (self.memory, next.memory) {
            (Place::Frame(a), Place::Frame(b)) | (Place::CalleeFrame(a), Place::CalleeFrame(b)) => a + 4 == b,
            _ => false,
        };
        let is_same_bank = self.register.is_agpr() == next.register.is_agpr();
        is_adjacent && is_same_bank && self.direction == next.direction && self.register.plus(1) == next.register
    }
}

impl Mover {
    pub fn push(&mut self, op: Opcode, result: Physical, operands: &[Dword]) {
        self.insts.push(Inst::simple(op, result.into(), operands));
    }

    fn push_spill(&mut self, mut inst: Inst) {
        inst.mods.motion = Motion::Spill;
        self.insts.push(inst);
    }

    pub fn one(&mut self, to: Place, from: Source) {
        use Place::*;
        if from == Source::At(to) {
            return;
        }
        if let Some(access) = Access::of((to, from)) {
            return self.access(access, 1);
        }
        // What any ALU instruction can read.
        let operand = match from {
            Source::At(Register(register)) if !register.is_agpr() => Some(register.into()),
            Source::Constant(bits) => Some(Dword::Constant(bits)),
            Source::At(_) => None,
        };
        let short_operand = operand.filter(|dword| dword.constant().is_none_or(is_inline));
        match (to, from) {
            (Register(to), _)
                if !to.is_agpr()
                    && let Some(operand) = operand =>
            {
                self.push(if to.is_vector() { VMovB32 } else { SMovB32 }, to, &[operand])
            }
            (Register(to), _) if let Some(operand) = short_operand => self.push(VAccvgprWrite, to, &[operand]),
            (Register(to), Source::At(Register(from))) => {
                self.push(if to.is_agpr() { VAccvgprMovB32 } else { VAccvgprRead }, to, &[from.into()])
            }
            (Register(to), Source::At(Lane(holder, lane))) if !to.is_vector() => {
                self.push_spill(Inst::simple(VReadlaneB32, to.into(), &[holder.into(), lane.into()]))
            }
            (Lane(holder, lane), _) if let Some(operand) = short_operand => {
                self.push_spill(Inst::simple(VWritelaneB32, holder.into(), &[operand, lane.into(), holder.into()]))
            }
            (Register(to), Source::At(ScalarFrame(offset))) if !to.is_vector() => self.load_sgpr(to, offset),
            (ScalarFrame(offset), _) if let Some(operand) = short_operand => self.store_sgpr(offset, operand),
            (Frame(_) | CalleeFrame(_), _) => self.through_vgpr(to, from),
            _ => {
                self.one(Register(self.carrier), from);
                self.one(to, Source::At(Register(self.carrier)));
            }
        }
    }

    fn through_vgpr(&mut self, to: Place, from: Source) {
        let free = self.free_vgprs.lowest();
        let carrier = Place::Register(Physical::vgpr(free.unwrap_or(0)));
        let emergency = Place::Frame(self.emergency_offset + 4);
        if free.is_none() {
            self.has_used_emergency = true;
            self.one(emergency, Source::At(carrier));
        }
        self.one(carrier, from);
        self.one(to, Source::At(carrier));
        if free.is_none() {
            self.one(carrier, Source::At(emergency));
        }
    }

    /// An SGPR in the frame is in the first lane's memory, whichever lanes are running. Its VGPRs are reserved ones.
    fn access_first_lane(&mut self, direction: Direction, offset: u32, data: Physical) {
        let address = data.plus(1);
        self.push(SMovB32, self.carrier, &[Physical::EXEC.into()]);
        self.push(SMovB32, Physical::EXEC, &[1.into()]);
        self.push(VMovB32, address, &[offset.into()]);
        if let Some(base) = self.base {
            self.push(VAddNcU32, address, &[base.into(), address.into()]);
        }
        let mods = Mods::from(Form::Flat(Segment::Scratch));
        self.push_spill(match direction {
            Direction::Load => Inst::new(FlatLoadB32, mods, &[&[data.into()]], &[&[address.into()], &[], &[]]),
            Direction::Store => Inst::new(FlatStoreB32, mods, &[&[]], &[&[address.into()], &[data.into()], &[]]),
        });
        self.push(SMovB32, Physical::EXEC, &[self.carrier.into()]);
    }

    fn reserved_vgpr(&self) -> Physical {
        Physical::vgpr(self.free_vgprs.lowest().expect("two VGPRs are reserved where SGPRs spill to scratch"))
    }

    fn store_sgpr(&mut self, offset: u32, operand: Dword) {
        let data = self.reserved_vgpr();
        self.push(VWritelaneB32, data, &[operand, Dword::ZERO, data.into()]);
        self.access_first_lane(Direction::Store, offset, data);
    }

    fn load_sgpr(&mut self, to: Physical, offset: u32) {
        let data = self.reserved_vgpr();
        self.access_first_lane(Direction::Load, offset, data);
        self.push(VReadlaneB32, to, &[data.into(), Dword::ZERO]);
    }

    /// Moves `width` dwords, from the given register and offset up.
    fn access(&mut self, Access { direction, memory, register }: Access, width: usize) {
        let (mut base, mut offset) = match (memory, self.callee_offset) {
            (Place::CalleeFrame(offset), None) => (Some(STACK_POINTER), offset),
            (Place::CalleeFrame(offset), Some(start)) => (self.base, start + offset),
            (Place::Frame(offset), _) => (self.base, offset),
            _ => unreachable!("only the frame is in memory"),
        };
        if offset >= self.subtarget.flat_reach(Segment::Scratch)
            || base.is_none() && !self.subtarget.has(Features::BARE_SCRATCH_OFFSETS)
        {
            let address = self.temporary;
            if let Some(base) = base {
                let is_set = Mods::from(scalar_predicate(warpsmith_ir::IntPredicate::Ne));
                self.push(SCselectB32, self.carrier, &[1.into(), Dword::ZERO]);
                self.push(SAddU32, address, &[base.into(), offset.into()]);
                self.insts.push(Inst::new(SCmpU32, is_set, &[], &[&[self.carrier.into()], &[Dword::ZERO]]));
            } else {
                self.push(SMovB32, address, &[offset.into()]);
            }
            base = Some(address);
            offset = 0;
        }
        let mods = Mods { form: Form::Flat(Segment::Scratch), ..Mods::at_offset(offset as i32) };
        let base = base.map(Dword::Physical);
        let data: SmallVec<[Dword; WIDEST_ACCESS]> =
            (0..width as u32).map(|index| register.plus(index).into()).collect();
        self.push_spill(match direction {
            Direction::Load => Inst::new(LOADS[width - 1], mods, &[&data], &[&[], &[], base.as_slice()]),
            Direction::Store => Inst::new(STORES[width - 1], mods, &[&[]], &[&[], &data, base.as_slice()]),
        });
    }

    /// Moves of which none writes what another reads. Neighbouring accesses become wide ones.
    pub fn independent(&mut self, moves: impl IntoIterator<Item = Move>) {
        let mut accesses = SmallVec::<[Access; 8]>::new();
        for (to, from) in moves {
            match Access::of((to, from)) {
                Some(access) => accesses.push(access),
                None => self.one(to, from),
            }
        }
        accesses.sort_by_key(|access| (access.direction, access.register));
        for mut run in accesses.chunk_by(|a, b| a.is_followed_by(*b)) {
            while let [first, ..] = *run {
                let is_misaligned = self.subtarget.has(Features::ALIGNED_TUPLES) && first.register.number() % 2 == 1;
                let width = if is_misaligned { 1 } else { run.len().min(WIDEST_ACCESS) };
                self.access(first, width);
                run = &run[width..];
            }
        }
    }

    /// Does each move before any that overwrites its source. What is left then is cycles.
    pub fn all(&mut self, mut moves: Vec<Move>) {
        moves.retain(|&(to, from)| from != Source::At(to));
        if let [(to, from)] = moves[..] {
            return self.one(to, from);
        }
        let mut readers = FxHashMap::<Place, u32>::default();
        for &(_, from) in &moves {
            if let Source::At(place) = from {
                *readers.entry(place).or_default() += 1;
            }
        }
        let mut blocked: FxHashMap<Place, Source> =
            moves.iter().copied().filter(|(to, _)| readers.contains_key(to)).collect();
        let mut ready: Vec<Move> = moves.iter().copied().filter(|(to, _)| !readers.contains_key(to)).collect();
        while !ready.is_empty() {
            self.independent(ready.iter().copied());
            for (_, from) in std::mem::take(&mut ready) {
                let Source::At(place) = from else { continue };
                let count = readers.get_mut(&place).expect("it has been counted");
                *count -= 1;
                if *count == 0 {
                    ready.extend(blocked.remove_entry(&place));
                }
            }
        }
        for (first, _) in moves {
            let mut cycle = Vec::new();
            let mut next = first;
            while let Some(Source::At(from)) = blocked.remove(&next) {
                cycle.push(std::mem::replace(&mut next, from));
            }
            self.rotate(&cycle);
        }
    }

    /// Gives each place what the next one holds, and the last what the first does.
    fn rotate(&mut self, cycle: &[Place]) {
        let vgpr = |place: &Place| match *place {
            Place::Register(register) if is_vgpr(register) => Some(Dword::Physical(register)),
            _ => None,
        };
        if let Some(vgprs) = cycle.iter().map(vgpr).collect::<Option<Vec<Dword>>>() {
            for pair in vgprs.windows(2) {
                let (a, b) = pair.split_at(1);
                self.insts.push(Inst::new(VSwapB32, Mods::default(), &[a, b], &[b, a]));
            }
            return;
        }
        let free_vgprs = self.free_vgprs;
        let kept = match free_vgprs.lowest() {
            _ if is_scalar(cycle[0]) => Place::Register(self.temporary),
            Some(free) => {
                self.free_vgprs = free_vgprs - Registers::only(free);
                Place::Register(Physical::vgpr(free))
            }
            None => {
                self.has_used_emergency = true;
                Place::Frame(self.emergency_offset)
            }
        };
        for pair in [&[kept], cycle, &[kept]].concat().windows(2) {
            self.one(pair[0], Source::At(pair[1]));
        }
        self.free_vgprs = free_vgprs;
    }
}
