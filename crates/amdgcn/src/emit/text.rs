//! A function's code: its instructions, and its branches once their distances are known.
//!
//! A branch reaches 2^15 dwords either way. One that must go further computes its target from the program counter, which
//! makes the code longer and may put others out of reach in turn.

use std::fmt::Write;

use warpsmith_ir::{EntityRef, Md};

use super::{Emitter, Fixup, Part, Relocation, assembly};
use crate::isa::Opcode::*;
use crate::isa::counts::alu_results;
use crate::isa::encode::encode;
use crate::isa::print::print;
use crate::isa::{Form, Opcode};
use crate::machine::{Exit, Inst, Label, MachineFunction, Mods, Physical, Test};
use crate::processor::{Features, Subtarget};

const KERNEL_ALIGN: u64 = 256;
const NOP: u32 = 0xBF80_0000;
/// See [`Features::BRANCH_OFFSET_3F`].
const FAULTY_DISTANCE: i64 = 0x3F;
/// Any distance that needs a literal.
const FAR: i64 = 1 << 20;
const CODE_END: u32 = 0xBF9F_0000;

/// Stands in an instruction for a literal that a relocation will fill in.
const PLACEHOLDER: u32 = 0x1234_5678;

#[derive(Clone, Copy)]
struct Branch {
    from: Label,
    test: Option<Test>,
    to: Label,
    /// The dwords of a jump that can go anywhere, if it needs one.
    long_jump: Option<i64>,
    /// Whether a no-op follows, to keep it from the distance that RDNA1 gets wrong.
    is_padded: bool,
}

impl Branch {
    fn dwords(&self) -> i64 {
        self.long_jump.map_or(1 + i64::from(self.is_padded), |dwords| dwords + i64::from(self.test.is_some()))
    }
}

fn branch_opcode(test: Option<Test>) -> Opcode {
    test.map_or(SBranch, |test| {
        [SCbranchScc1, SCbranchScc0, SCbranchExecz, SCbranchExecnz, SCbranchVccnz, SCbranchVccz][test as usize]
    })
}

/// The branches that falling through does not make needless.
fn branches(function: &MachineFunction) -> Vec<Branch> {
    let mut found = Vec::new();
    let mut next = None;
    for (from, block) in
        function.blocks.iter().rev().filter(|(_, block)| block.exit != Exit::None || !block.insts.is_empty())
    {
        let mut add =
            |test: Option<Test>, to: Label| found.push(Branch { from, test, to, long_jump: None, is_padded: false });
        match block.exit {
            Exit::None => {}
            Exit::Jump(to) if Some(to) == next => {}
            Exit::Jump(to) => add(None, to),
            Exit::Branch(test, [taken, otherwise]) if Some(taken) == next => add(Some(test.inverse()), otherwise),
            Exit::Branch(test, [taken, otherwise]) => {
                if Some(otherwise) != next {
                    add(None, otherwise);
                }
                add(Some(test), taken);
            }
        }
        next = Some(from);
    }
    found.reverse();
    found
}

/// Lengthens the branches that need it, and returns where each block starts.
fn relax(branches: &mut [Branch], sizes: &[usize], reach: i64, long_jump: i64, subtarget: Subtarget) -> Vec<i64> {
    loop {
        let mut starts = Vec::new();
        let mut ends = Vec::new();
        let mut pending = branches.iter().peekable();
        let mut position = 0;
        for (index, &size) in sizes.iter().enumerate() {
            starts.push(position);
            position += size as i64;
            while let Some(branch) = pending.next_if(|branch| branch.from.index() == index) {
                position += branch.dwords();
                ends.push(position);
            }
        }
        let mut changed = false;
        for (branch, end) in branches.iter_mut().zip(ends).filter(|(branch, _)| branch.long_jump.is_none()) {
            let distance = starts[branch.to.index()] - end + i64::from(branch.is_padded);
            let is_faulty = distance == FAULTY_DISTANCE && subtarget.has(Features::BRANCH_OFFSET_3F);
            branch.is_padded |= is_faulty;
            branch.long_jump = (!(-reach..reach).contains(&distance)).then_some(long_jump);
            changed |= branch.long_jump.is_some() || is_faulty;
        }
        if !changed {
            return starts;
        }
    }
}

/// The program counter, which is that of the second instruction, plus a distance.
fn from_counter(first: Physical, distance: [u32; 2], subtarget: Subtarget) -> Vec<Inst> {
    let [low, high] = first.pair();
    // RDNA4 leaves the address's sign unextended.
    let extension = subtarget.has(Features::PC_UNEXTENDED).then(|| Inst::simple(SSextI32I16, high, &[high]));
    let steps = [
        Some(Inst::new(SGetpcB64, Mods::default(), &[&[low, high]], &[])),
        scalar_wait(subtarget),
        extension.clone(),
        extension.and(scalar_wait(subtarget)),
        Some(Inst::simple(SAddU32, low, &[low, distance[0].into()])),
        Some(Inst::simple(SAddcU32, high, &[high, distance[1].into()])),
    ];
    steps.into_iter().flatten().collect()
}

/// These sequences are made after hazards have been covered.
fn scalar_wait(subtarget: Subtarget) -> Option<Inst> {
    subtarget.loses_scalar_writes().then(|| Inst::bare(SWaitcntDepctr, alu_results::SCALAR))
}

/// The addends of an address's two literals: how far each is past the program counter.
fn addends(subtarget: Subtarget) -> [i64; 2] {
    let before = from_counter(Physical(0), [0; 2], subtarget).len() as i64 - 3;
    [4 * before + 4, 4 * before + 12]
}

fn long_jump(bytes: i64, function: &MachineFunction) -> Vec<Inst> {
    let subtarget = function.subtarget;
    let temporaries = function.scalar_temporaries();
    let mut insts = Vec::new();
    if subtarget.has(Features::MEMORY_WAR_HAZARDS) {
        insts.push(Inst::bare(SWaitcntDepctr, alu_results::MEMORY_SOURCES));
    }
    if subtarget.has(Features::TRANSLATION_COUNTER) {
        insts.push(Inst::bare(SWaitXcnt, 0));
    }
    // The distance is from the end of `s_getpc_b64`.
    let bytes = bytes - 4 * insts.len() as i64;
    insts.extend(from_counter(temporaries, [bytes as u32, (bytes >> 32) as u32], subtarget));
    insts.extend(scalar_wait(subtarget));
    insts.push(Inst::new(SSetpcB64, Mods::default(), &[], &[&temporaries.pair()]));
    insts
}

impl Emitter<'_> {
    /// Returns whether any branch is long.
    pub(super) fn encode(&mut self, function: &MachineFunction) -> bool {
        let mut body = Vec::new();
        let mut sizes = Vec::with_capacity(function.blocks.len());
        // Each address's place among the body's dwords.
        let mut addresses = Vec::new();
        let mut lines = Vec::from_iter(self.module.prototype(function.symbol).subprogram.map(|start| (0, 0, start)));
        for block in function.blocks.values() {
            let start = body.len();
            for inst in &block.insts {
                if let Some(line) =
                    inst.line.0.expand().filter(|&line| lines.last().is_none_or(|&(.., last_line)| last_line != line))
                {
                    lines.push((sizes.len(), body.len() - start, line));
                }
                if inst.op == Address {
                    addresses.push((sizes.len(), body.len() - start, inst));
                    for part in &address_insts(inst, function.subtarget) {
                        encode(part, function.subtarget, &mut body);
                    }
                    let end = body.len();
                    (body[end - 3], body[end - 1]) = (0, 0);
                } else {
                    encode(inst, function.subtarget, &mut body);
                }
            }
            sizes.push(body.len() - start);
        }
        let mut branches = branches(function);
        // One of its instructions has a literal.
        let jump_dwords = long_jump(FAR, function).len() as i64 + 1;
        let starts =
            relax(&mut branches, &sizes, self.target.options.branch_reach.into(), jump_dwords, function.subtarget);

        let mut code = Vec::with_capacity(body.len() + branches.len());
        let mut pending = branches.iter().peekable();
        let mut rest = &body[..];
        let mut listing = String::new();
        let number = function.symbol.index();
        let mut listed_line = self.module.prototype(function.symbol).subprogram.filter(|_| self.assembly.is_some());
        if let Some(start) = listed_line {
            self.lines.list(&mut listing, start);
        }
        for label in function.blocks.keys() {
            code.extend(rest.split_off(..sizes[label.index()]).unwrap_or_default());
            if self.assembly.is_some() {
                self.list_block(&mut listing, function, label, &mut listed_line);
            }
            while let Some(branch) = pending.next_if(|branch| branch.from == label) {
                for inst in
                    branch_insts(branch, starts[branch.to.index()] - (code.len() as i64 + branch.dwords()), function)
                {
                    encode(&inst, function.subtarget, &mut code);
                    match self.assembly {
                        Some(_) if branch.long_jump.is_some() || inst.op == SNop => {
                            list(&mut listing, &inst, function.subtarget)
                        }
                        Some(_) => {
                            _ = writeln!(
                                listing,
                                "\t{} .LBB{number}_{}",
                                inst.op.name(function.subtarget.generation()),
                                branch.to.index()
                            )
                        }
                        None => {}
                    }
                }
            }
        }
        let align = if function.is_kernel { KERNEL_ALIGN } else { 4 };
        let start = self.append_padded(&code, align, NOP);
        for (block, offset, inst) in addresses {
            let Form::Address { symbol, through_got } = inst.mods.form else { unreachable!("it names its symbol") };
            let symbol = self.object.index_of(self.module, symbol);
            let first = starts[block] as u64 + offset as u64;
            let fixups = if through_got {
                [Fixup::TableLow, Fixup::TableHigh]
            } else {
                [Fixup::RelativeLow, Fixup::RelativeHigh]
            };
            let relocation = |(fixup, addend): (Fixup, i64)| Relocation {
                offset: start + 4 * first + 4 + addend as u64,
                fixup,
                symbol,
                addend,
            };
            self.object
                .section(Part::Text)
                .relocations
                .extend(fixups.into_iter().zip(addends(function.subtarget)).map(relocation));
        }
        let index = self.object.define(self.module, function.symbol, Part::Text, start, 4 * code.len() as u64);
        let rows = lines.into_iter().map(|(block, dword, location)| (starts[block] as usize + dword, location));
        self.lines.add_function(function, index, code.len(), rows);
        if let Some(text) = &mut self.assembly {
            assembly::function(text, &self.object.symbols[index], align, &listing);
        }
        branches.iter().any(|branch| branch.long_jump.is_some())
    }

    fn list_block(&mut self, listing: &mut String, function: &MachineFunction, label: Label, line: &mut Option<Md>) {
        let block = &function.blocks[label];
        let subtarget = function.subtarget;
        if label.index() > 0 && (block.exit != Exit::None || !block.insts.is_empty()) {
            _ = writeln!(listing, ".LBB{}_{}:", function.symbol.index(), label.index());
        }
        // The only branch within a block skips the padding of a prologue that loads preloaded arguments.
        let mut preloaded_entry = None;
        for (index, inst) in block.insts.iter().enumerate() {
            if preloaded_entry == Some(index) {
                _ = writeln!(listing, ".Lpreloaded{}:", function.symbol.index());
            }
            if let Some(location) = inst.line.0.expand().filter(|&location| line.replace(location) != Some(location)) {
                self.lines.list(listing, location);
            }
            if inst.op == SBranch && index + 1 + (inst.mods.immediate() as usize) < block.insts.len() {
                preloaded_entry = Some(index + 1 + inst.mods.immediate() as usize);
                _ = writeln!(listing, "\ts_branch .Lpreloaded{}", function.symbol.index());
                continue;
            }
            let Form::Address { symbol, through_got } = inst.mods.form else {
                list(listing, inst, subtarget);
                continue;
            };
            let index = self.object.index_of(self.module, symbol);
            let name = assembly::Name(&self.object.symbols[index].name);
            let kind = if through_got { "gotpcrel32" } else { "rel32" };
            let mut halves = ["lo", "hi"].into_iter().zip(addends(subtarget));
            for part in address_insts(inst, subtarget) {
                list(listing, &part, subtarget);
                if let Some(kept) = listing.strip_suffix(&format!("{PLACEHOLDER:#x}\n")).map(str::len)
                    && let Some((half, addend)) = halves.next()
                {
                    listing.truncate(kept);
                    _ = writeln!(listing, "{name}@{kind}@{half}+{addend}");
                }
            }
        }
    }

    fn append_padded(&mut self, dwords: &[u32], align: u64, padding: u32) -> u64 {
        let text = self.object.section(Part::Text);
        let start = text.reserve(4 * dwords.len() as u64, align);
        let gap = std::iter::repeat_n(&padding, (start as usize - text.bytes.len()) / 4);
        text.bytes.extend(gap.chain(dwords).flat_map(|dword| dword.to_le_bytes()));
        start
    }

    /// The hardware fetches instructions ahead, and must find harmless ones past the last.
    pub(super) fn pad_text(&mut self) {
        let (line, dwords, padding) =
            if self.target.subtarget.generation().is_rdna() { (128, 96, CODE_END) } else { (64, 256, NOP) };
        self.append_padded(&vec![padding; dwords], line, padding);
        if let Some(text) = &mut self.assembly {
            _ = writeln!(text, "\t.p2alignl {}, {padding:#x}\n\t.fill {dwords}, 4, {padding:#x}", line.ilog2());
        }
    }
}

/// `distance` is in dwords, from the end of the branch.
fn branch_insts(branch: &Branch, distance: i64, function: &MachineFunction) -> Vec<Inst> {
    let Some(dwords) = branch.long_jump else {
        let short = Inst::bare(branch_opcode(branch.test), distance as i32 + i32::from(branch.is_padded));
        return [short].into_iter().chain(branch.is_padded.then(|| Inst::bare(SNop, 0))).collect();
    };
    let skip = branch.test.map(|test| Inst::bare(branch_opcode(Some(test.inverse())), dwords as i32));
    skip.into_iter().chain(long_jump(4 * (distance + dwords - 1), function)).collect()
}

fn address_insts(address: &Inst, subtarget: Subtarget) -> Vec<Inst> {
    from_counter(address.results()[0].physical().expect("registers are allocated"), [PLACEHOLDER; 2], subtarget)
}

fn list(listing: &mut String, inst: &Inst, subtarget: Subtarget) {
    listing.push('\t');
    print(inst, subtarget, listing);
    listing.push('\n');
}
