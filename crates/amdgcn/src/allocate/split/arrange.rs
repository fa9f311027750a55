//! Arranges the registers for one instruction.
//!
//! Each tuple of operands, and each result that cannot simply take a freed register, gets a *window* of consecutive
//! registers. Whatever else lies in a window moves out. The first plan disturbs as little as it can. If that runs out of
//! registers, the second packs the windows from the bottom, which needs no more than the demand.

use std::cmp::Reverse;
use std::ops::Range;

use smallvec::SmallVec;

use super::{NoRoom, Placed, Splitter};
use crate::allocate::bundles::alignment;
use crate::machine::liveness::reads_late;
use crate::machine::{Inst, Reg, Registers};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Plan {
    Gentle,
    Packed,
}

/// Consecutive registers, and the ranges of the instruction's dwords that they hold.
struct Window {
    operands: Range<usize>,
    results: Range<usize>,
    first: u32,
}

impl Window {
    fn width(&self) -> u32 {
        self.operands.len().max(self.results.len()) as u32
    }

    fn registers(&self) -> Registers {
        Registers::below(self.first + self.width()) - Registers::below(self.first)
    }
}

struct Arrangement {
    windows: SmallVec<[Window; 4]>,
    /// The values that move for good.
    moved: Vec<Placed>,
}

fn values(inst: &Inst, range: &Range<usize>) -> impl Iterator<Item = Reg> {
    inst.dwords()[range.clone()].iter().filter_map(|dword| dword.reg())
}

impl Splitter<'_> {
    pub(super) fn pass_instruction(&mut self, inst: &Inst, index: usize) -> Result<(), NoRoom> {
        let point = self.liveness.point(self.label, index);
        let Arrangement { windows, moved } =
            self.arrange(inst, point, Plan::Gentle).or_else(|NoRoom| self.arrange(inst, point, Plan::Packed))?;

        let filled = windows.iter().flat_map(|window| values(inst, &window.operands).zip(window.first..));
        let mut moves: Vec<(Reg, u32, u32)> = filled
            .chain(moved.iter().copied())
            .map(|(value, to)| (value, self.registers.number_of(value), to))
            .collect();
        moves.sort_unstable();
        moves.dedup();
        self.copy(self.label, index, &moves);
        for &(value, _) in &moved {
            self.registers.release(value);
        }
        for &(value, number) in &moved {
            self.registers.put(value, number);
        }

        for range in self.groups_in_file(inst).into_iter().filter(|range| range.start >= inst.results().len()) {
            let holds_it = |window: &&Window| {
                let is_same_tuple =
                    window.results.is_empty() && inst.dwords()[window.operands.clone()] == inst.dwords()[range.clone()];
                window.operands == range || is_same_tuple
            };
            let first = windows.iter().find(holds_it).map(|window| window.first);
            for ((position, value), offset) in range.clone().zip(values(inst, &range)).zip(0..) {
                let number = first.map_or_else(|| self.registers.number_of(value), |first| first + offset);
                let name = self.name((value, number));
                self.edits.rename(self.label, index, position, name);
            }
        }

        self.release_dying(inst, point);
        for window in &windows {
            for (value, number) in values(inst, &window.results).zip(window.first..) {
                self.define(value, number);
            }
        }
        let is_open = |range: &Range<usize>| !windows.iter().any(|window| window.results == *range);
        for range in inst.group_ranges().filter(|range| range.end <= inst.results().len()).filter(is_open) {
            self.define_anywhere(&inst.dwords()[range], point + 1)?;
        }
        Ok(())
    }

    fn groups_in_file(&self, inst: &Inst) -> SmallVec<[Range<usize>; 6]> {
        let file = Some(self.palette.file);
        inst.group_ranges().filter(|range| self.function.file_of_group(&inst.dwords()[range.clone()]) == file).collect()
    }

    /// The windows that an instruction needs, with no registers yet. A tied one comes first, and then the operands'.
    fn windows(&self, inst: &Inst, plan: Plan) -> SmallVec<[Window; 4]> {
        let mut windows = SmallVec::<[Window; 4]>::new();
        let mut groups = self.groups_in_file(inst);
        if inst.tied_operand().is_some_and(|tied| self.function.file_of_group(tied) == Some(self.palette.file)) {
            let operands = groups.pop().expect("it is the last group");
            windows.push(Window { operands, results: groups.remove(0), first: 0 });
        }
        let (results, operands) = groups.split_at(groups.partition_point(|range| range.start < inst.results().len()));
        for (index, range) in operands.iter().enumerate().filter(|(_, range)| range.len() > 1) {
            let is_same = |other: &Range<usize>| inst.dwords()[other.clone()] == inst.dwords()[range.clone()];
            if !operands[..index].iter().any(is_same) {
                windows.push(Window { operands: range.clone(), results: 0..0, first: 0 });
            }
        }
        for range in results {
            let claims_home = plan == Plan::Gentle && values(inst, range).any(|value| self.needs_its_home(value));
            if range.len() > 1 || reads_late(inst, self.function.subtarget) || claims_home {
                windows.push(Window { operands: 0..0, results: range.clone(), first: 0 });
            }
        }
        windows
    }

    /// Whether a value that went elsewhere would have to be moved later, to join a tuple or a phi.
    fn needs_its_home(&self, value: Reg) -> bool {
        self.home(value).is_some() && self.bundles.get(self.bundles.position_of(value).bundle).members.len() > 1
    }

    fn arrange(&mut self, inst: &Inst, point: u32, plan: Plan) -> Result<Arrangement, NoRoom> {
        let mut windows = self.windows(inst, plan);
        if plan == Plan::Packed {
            windows.sort_by_key(|window| Reverse(window.width()));
        }
        let is_late = reads_late(inst, self.function.subtarget);
        // The registers that are filled before the instruction, and those that no untied result may take.
        let mut read = Registers::default();
        let mut closed = Registers::default();
        let mut written = Registers::default();
        for window in &mut windows {
            let blocked = if window.operands.is_empty() { closed } else { read | written };
            let align = alignment(self.function, self.palette.file, window.width() as usize);
            let open = (self.palette.allowed - blocked).windows(window.width(), align);
            let first = match plan {
                Plan::Gentle => self.least_disturbing(inst, window, open, point),
                Plan::Packed => open.lowest(),
            };
            window.first = first.ok_or(NoRoom)?;
            let all_die = values(inst, &window.operands).all(|value| !self.liveness.is_live_at(value, point + 1));
            if !window.operands.is_empty() {
                read |= window.registers();
            }
            if !window.results.is_empty() {
                written |= window.registers();
            }
            if !window.results.is_empty() || !all_die || is_late || plan == Plan::Packed {
                closed |= window.registers();
            }
        }
        let moved = self.vacate(inst, &windows, [read, written], point, plan)?;
        Ok(Arrangement { windows, moved })
    }

    fn least_disturbing(&self, inst: &Inst, window: &Window, open: Registers, point: u32) -> Option<u32> {
        let moves_for = |first: u32| {
            let mut wanted = values(inst, &window.operands);
            let cost_of = |number: u32| {
                let value = wanted.next();
                let holder = self.registers.holder(number);
                let is_overwritten =
                    |held: Reg| !window.results.is_empty() && self.liveness.is_live_at(held, point + 1);
                let is_displaced =
                    holder.is_some_and(|held| is_overwritten(held) || value.is_some_and(|it| it != held));
                u32::from(value.is_some() && value != holder) + u32::from(is_displaced)
            };
            (first..first + window.width()).map(cost_of).sum::<u32>()
        };
        let in_place = values(inst, &window.operands).next().map(|value| self.registers.number_of(value));
        if let Some(first) = in_place.filter(|&first| open.contains(first) && moves_for(first) == 0) {
            return Some(first);
        }
        let leader = values(inst, &window.results).chain(values(inst, &window.operands)).next()?;
        let wanted = self.wanted(leader).filter(|&first| open.contains(first));
        let is_home_of_results = !window.results.is_empty() && self.home(leader).is_some();
        if let Some(first) = wanted.filter(|&first| is_home_of_results || moves_for(first) == 0) {
            return Some(first);
        }
        let end = self.bundles.get(self.bundles.position_of(leader).bundle).end();
        open.numbers().min_by_key(|&first| {
            let is_claimed = |&number: &u32| self.next_claim(number, point + 1) < end;
            moves_for(first) + (first..first + window.width()).filter(is_claimed).count() as u32
        })
    }

    /// Finds new registers for the values that cannot stay where they are.
    fn vacate(
        &mut self,
        inst: &Inst,
        windows: &[Window],
        [read, written]: [Registers; 2],
        point: u32,
        plan: Plan,
    ) -> Result<Vec<Placed>, NoRoom> {
        let liveness = self.liveness;
        let survives = |value: Reg| liveness.is_live_at(value, point + 1);
        // Where the windows hold each operand, in a register that it can keep for as long as it lives.
        let in_windows = windows.iter().flat_map(|window| values(inst, &window.operands).zip(window.first..));
        let lasting: SmallVec<[Placed; 32]> =
            in_windows.filter(|&(value, number)| !(survives(value) && written.contains(number))).collect();

        let mut moved = Vec::new();
        let mut free = self.registers.free();
        let mut displaced = Vec::new();
        let affected = (read | written).numbers().filter_map(|number| self.registers.holder(number));
        let mut affected: SmallVec<[Reg; 32]> = affected.chain(lasting.iter().map(|&(value, _)| value)).collect();
        affected.sort_unstable();
        affected.dedup();
        for value in affected {
            let number = self.registers.number_of(value);
            let is_in_the_way = read.contains(number) || written.contains(number) && survives(value);
            match lasting.iter().find(|&&(other, _)| other == value) {
                _ if lasting.contains(&(value, number)) => {}
                // It is copied, and need not be moved back.
                Some(_) if plan == Plan::Gentle && survives(value) && !is_in_the_way => {}
                Some(&placed) => {
                    moved.push(placed);
                    free |= Registers::only(number);
                }
                None if is_in_the_way => displaced.push(value),
                None => {}
            }
        }
        free = free - read - written;
        for value in displaced {
            let number = self.choose(value, free, point)?;
            free = free - Registers::only(number);
            moved.push((value, number));
        }
        Ok(moved)
    }
}
