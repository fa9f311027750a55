//! After the walk: gives the phis their inputs, places the stores, and joins neighbouring copies into wide ones.

use smallvec::SmallVec;
use warpsmith_ir::SecondaryMap;

use super::{Merge, Site, Spiller, WIDEST_ACCESS};
use crate::isa::Opcode;
use crate::machine::{Dword, File, Inst, Label, MachineFunction, Mods, Phi, Reg, dead_code};

impl Spiller<'_> {
    pub(super) fn finish(mut self) {
        self.rename_phi_inputs();
        self.add_merges();
        self.place_stores();
        let file = self.palette.file;
        for (value, slot) in self.slots.iter() {
            if slot.expand() == Some(value) {
                self.function.files[value] = file.slots();
            }
        }
        let spills = &mut self.function.spills;
        let count = if file.is_per_lane() { &mut spills.vgprs } else { &mut spills.sgprs };
        *count += self.slots.values().filter(|slot| slot.is_some()).count() as u32;
        dead_code::run(self.function);
        if file.is_per_lane() {
            widen_copies(self.function);
        }
    }

    fn at_end_of(&mut self, from: Label, value: Reg) -> Dword {
        self.at_end[from].name_of(value).map_or_else(|| self.backing(value), Dword::Virtual)
    }

    fn rename_phi_inputs(&mut self) {
        for label in self.function.blocks.keys() {
            let predecessors = self.function.blocks[label].predecessors.clone();
            let mut phis = std::mem::take(&mut self.function.blocks[label].phis);
            for phi in &mut phis {
                let is_in_slot = self.slots[phi.result].expand() == Some(phi.result);
                for (input, &from) in phi.inputs.iter_mut().zip(&predecessors) {
                    let Some(value) = input.reg().filter(|&reg| self.is_in_file(reg)) else { continue };
                    *input = match self.at_end_of(from, value) {
                        // Two slots can be coalesced, and then nothing is loaded or stored.
                        Dword::Virtual(name) if is_in_slot && self.reloads.contains(name) => self.backing(value),
                        dword => dword,
                    };
                }
            }
            self.function.blocks[label].phis = phis;
        }
    }

    /// A value that went round its loop in one register needs no phi after all.
    fn add_merges(&mut self) {
        let mut phis = Vec::with_capacity(self.merges.len());
        for Merge { label, value, name } in std::mem::take(&mut self.merges) {
            let predecessors = self.function.blocks[label].predecessors.clone();
            let inputs = predecessors.into_iter().map(|from| self.at_end_of(from, value)).collect();
            phis.push((label, Phi { result: name, inputs }));
        }

        let mut aliases = SecondaryMap::<Reg, Option<Reg>>::new();
        let resolve = |aliases: &mut SecondaryMap<Reg, Option<Reg>>, dword: &mut Dword| {
            while let Some(reg) = dword.reg()
                && let Some(alias) = aliases[reg]
            {
                // A chain is as long as its loops are deep, so each walk halves it.
                let next = aliases[alias].unwrap_or(alias);
                aliases[reg] = Some(next);
                *dword = next.into();
            }
        };
        // An outer loop's phi is trivial only once those within it are gone, so the inner ones go first.
        phis.reverse();
        let mut count = usize::MAX;
        while std::mem::replace(&mut count, phis.len()) > phis.len() {
            phis.retain_mut(|(_, phi)| {
                for input in &mut phi.inputs {
                    resolve(&mut aliases, input);
                }
                let mut others = phi.inputs.iter().filter(|&&input| input != phi.result.into());
                let first = others.next().and_then(|input| input.reg());
                let only = first.filter(|&first| others.all(|&other| other == first.into()));
                let is_register = |&reg: &Reg| self.is_in_file(reg) && self.slots[reg].expand() != Some(reg);
                aliases[phi.result] = only.filter(is_register);
                aliases[phi.result].is_none()
            });
        }
        for (label, phi) in phis.into_iter().rev() {
            self.function.blocks[label].phis.push(phi);
        }
        for block in self.function.blocks.values_mut() {
            let inputs = block.phis.iter_mut().flat_map(|phi| &mut phi.inputs);
            for dword in inputs.chain(block.insts.iter_mut().flat_map(Inst::operands_mut)) {
                resolve(&mut aliases, dword);
            }
        }
    }

    /// Out of every loop that does not define the value.
    fn hoist(&self, value: Reg, mut site: Site) -> Site {
        let home = self.next_uses.homes[value].expect("a value has a definition");
        if let (Some(outermost), _) = self.loops.split(site.label, |around| home < around.header) {
            site = Site::end_of(self.dominators.parent(outermost.header).expect("the entry heads no loop"));
        }
        site
    }

    fn place_stores(&mut self) {
        let mut stores = Vec::new();
        for &value in &self.evicted {
            if let Some(slot) = self.slots[value].expand().filter(|&slot| slot != value) {
                let site = self.store_sites[value].expect("it has been evicted");
                stores.push((self.hoist(value, site), value, slot));
            }
        }
        stores.sort_unstable();
        for in_block in stores.chunk_by(|(site, ..), (next, ..)| site.label == next.label) {
            let block = &mut self.function.blocks[in_block[0].0.label];
            let open = if self.palette.file.is_per_lane() { block.lane_code() } else { 0..block.insts.len() };
            let copies = in_block.iter().map(|&(site, value, slot)| {
                ((site.index as usize).clamp(open.start, open.end), Inst::copy(slot.into(), value.into()))
            });
            block.insert_all(copies);
        }
    }
}

/// Joins neighbouring stores, and neighbouring reloads, up to the width of one access.
fn widen_copies(function: &mut MachineFunction) {
    let files = &function.files;
    let direction = |inst: &Inst| {
        let [to, from] = [inst.results(), inst.operands()].map(|dwords| Some(files[dwords.first()?.reg()?]));
        let is_access = (to == Some(File::VectorSlot)) != (from == Some(File::VectorSlot));
        (inst.op == Opcode::Copy && is_access && from.is_some()).then_some((to, from))
    };
    for block in function.blocks.values_mut() {
        block.insts.dedup_by(|second, first| {
            let joins = direction(first).is_some()
                && direction(first) == direction(second)
                && first.results().len() + second.results().len() <= WIDEST_ACCESS;
            if joins {
                let results: SmallVec<[Dword; 4]> = first.results().iter().chain(second.results()).copied().collect();
                let operands: SmallVec<[Dword; 4]> =
                    first.operands().iter().chain(second.operands()).copied().collect();
                *first = Inst::ungrouped(Opcode::Copy, Mods::default(), &results, &operands);
            }
            joins
        });
    }
}
