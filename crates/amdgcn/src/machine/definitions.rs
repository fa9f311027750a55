//! Where each virtual register is defined and how often it is used, for the passes that fuse instructions.

use warpsmith_ir::SecondaryMap;

use super::{Dword, Inst, Label, MachineFunction, Reg};
use crate::isa::Opcode;

/// An instruction's place.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Site {
    pub label: Label,
    pub index: usize,
    /// The same for all instructions of a block that no pinned one separates.
    pub region: u32,
}

pub struct Definitions {
    sites: SecondaryMap<Reg, Option<Site>>,
    uses: SecondaryMap<Reg, u32>,
}

impl Definitions {
    pub fn of(function: &MachineFunction) -> Self {
        let mut sites = SecondaryMap::with_capacity(function.files.len());
        let mut uses = SecondaryMap::with_capacity(function.files.len());
        for (site, inst) in function.sites() {
            for reg in inst.defs() {
                sites[reg] = Some(site);
            }
            for reg in inst.uses() {
                uses[reg] += 1;
            }
        }
        let phi_inputs = function.blocks.values().flat_map(|block| &block.phis).flat_map(|phi| &phi.inputs);
        for reg in phi_inputs.filter_map(|input| input.reg()) {
            uses[reg] += 1;
        }
        Self { sites, uses }
    }

    /// `None` for the result of a phi, and for what is no virtual register.
    pub fn site(&self, dword: Dword) -> Option<Site> {
        self.sites[dword.reg()?]
    }

    pub fn is_used_once(&self, dword: Dword) -> bool {
        dword.reg().is_some_and(|reg| self.uses[reg] == 1)
    }

    /// The instruction that exists only for a dword's one user.
    pub fn sole_site(&self, dword: Dword) -> Option<Site> {
        self.site(dword).filter(|_| self.is_used_once(dword))
    }

    /// A constant, also where selection has put it in an SGPR.
    pub fn constant(&self, function: &MachineFunction, dword: Dword) -> Option<u32> {
        match self.site(dword).map(|site| function.at(site)) {
            Some(inst) if inst.op == Opcode::SMovB32 => inst.operands()[0].constant(),
            _ => dword.constant(),
        }
    }
}

impl MachineFunction {
    pub fn sites(&self) -> impl Iterator<Item = (Site, &Inst)> {
        let insts = self
            .blocks
            .iter()
            .flat_map(|(label, block)| block.insts.iter().enumerate().map(move |numbered| (label, numbered)));
        insts.scan((0, false), |(region, was_pinned), (label, (index, inst))| {
            *region += u32::from(index == 0 || *was_pinned || inst.is_pinned());
            *was_pinned = inst.is_pinned();
            Some((Site { label, index, region: *region }, inst))
        })
    }

    pub fn at(&self, site: Site) -> &Inst {
        &self.blocks[site.label].insts[site.index]
    }

    /// The new instruction takes the old one's source line.
    pub fn replace(&mut self, site: Site, inst: Inst) {
        let old = &mut self.blocks[site.label].insts[site.index];
        *old = inst.on(old.line);
    }

    /// Leaves an instruction that does nothing, so that sites stay valid until dead code is deleted.
    pub fn erase(&mut self, site: Site) {
        self.replace(site, Inst::ungrouped(Opcode::Undefined, Default::default(), &[], &[]));
    }
}
