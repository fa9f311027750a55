//! What follows the operands, such as `offset:16`, `glc`, `vmcnt(0)` or `row_shr:1`.

use std::ops::RangeInclusive;

use warpsmith_ir::{Result, ensure, error};

use super::expression::evaluate;
use super::operands::{Group, number};
use crate::isa::counts::{Counts, JOINT};
use crate::isa::forms::{DPP, SDWA, addressing, cache, dpp, movement, sdwa, segment};
use crate::isa::{Format, Kind, Mods, Opcode, Traits, Unit};
use crate::processor::{Features, Subtarget};

const WORDS: [&str; 11] =
    ["glc", "slc", "dlc", "sc0", "sc1", "nt", "idxen", "offen", "clamp", "row_mirror", "row_half_mirror"];

pub struct Modifiers {
    op: Opcode,
    mods: Mods,
    subtarget: Subtarget,
    counts: Counts,
    /// The masks of rows and banks, and the rest of a DPP word but its control.
    masks: i32,
    /// Whether SDWA fills the rest of the result with zeros.
    pads_result: bool,
}

/// Such as `[1,0,1]`, with the first in the lowest bits.
fn packed_list(text: &str, bits: u32, lengths: RangeInclusive<usize>) -> Option<i32> {
    let items: Vec<&str> = text.strip_prefix('[')?.strip_suffix(']')?.split(',').collect();
    let item = |item: &str| {
        evaluate(item, &[]).filter(|number| (0..1 << bits).contains(number) && lengths.contains(&items.len()))
    };
    items.iter().rev().try_fold(0, |all, &spelled| Some(all << bits | item(spelled)? as i32))
}

/// The offset of `ds_swizzle_b32` that a pattern stands for ("pattern" in LLVM's "Syntax of AMDGPU Instruction Modifiers").
/// Outside a quad's permutation, a lane's number goes through an AND, an OR and an XOR, with five bits for each.
fn swizzle(arguments: &str) -> Option<i64> {
    const QUAD_PERMUTATION: i64 = 0x8000;
    let masks = |and: i64, or: i64, xor: i64| and | or << 5 | xor << 10;
    let (mode, rest) = arguments.split_once(',')?;
    let numbers: Option<Vec<i64>> = rest.split(',').map(|text| evaluate(text, &[])).collect();
    let is_size = |size: i64, sizes: RangeInclusive<i64>| sizes.contains(&size) && size.count_ones() == 1;
    match (mode.trim(), numbers.as_deref()) {
        ("QUAD_PERM", _) => Some(QUAD_PERMUTATION | i64::from(packed_list(&format!("[{rest}]"), 2, 4..=4)?)),
        ("SWAP", Some(&[size])) if is_size(size, 1..=16) => Some(masks(31, 0, size)),
        ("REVERSE", Some(&[size])) if is_size(size, 2..=32) => Some(masks(31, 0, size - 1)),
        ("BROADCAST", Some(&[size, lane])) if is_size(size, 2..=32) && (0..size).contains(&lane) => {
            Some(masks(32 - size, lane, 0))
        }
        ("BITMASK_PERM", _) => {
            let letters = rest.trim().strip_prefix('"')?.strip_suffix('"').filter(|letters| letters.len() == 5)?;
            letters.chars().try_fold(0, |all, letter| {
                let bit = match letter {
                    '0' => masks(0, 0, 0),
                    '1' => masks(0, 1, 0),
                    'p' => masks(1, 0, 0),
                    'i' => masks(1, 0, 1),
                    _ => return None,
                };
                Some(all << 1 | bit)
            })
        }
        _ => None,
    }
}

impl Modifiers {
    pub fn is_one(token: &str) -> bool {
        let rest = token.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        rest.trim_start().starts_with(':') || token.contains("cnt(") || WORDS.contains(&token)
    }

    pub fn read(op: Opcode, code: u8, tokens: &[&str], subtarget: Subtarget, placeholders: &[Group]) -> Result<Mods> {
        let low = if op.has(Traits::MIXED) { 0b111 } else { 0 };
        let mut this = Self {
            op,
            mods: Mods { low, ..Mods::code(code) },
            subtarget,
            counts: Counts::NONE,
            masks: dpp::ALL_ROWS_AND_BANKS,
            pads_result: false,
        };
        for token in tokens {
            let (name, value) = token.split_at(token.find([':', '(']).unwrap_or(token.len()));
            let name = name.trim();
            let value = value.trim_start_matches(':').trim();
            let given = evaluate(value, placeholders).map(|number| number.to_string());
            let value = given.as_deref().unwrap_or(value);
            let read = match op.unit() {
                Unit::Scalar => this.count(name, value),
                Unit::Vector => {
                    this.arithmetic(name, value).or_else(|| this.parts(name, value)).or_else(|| this.lanes(name, value))
                }
                _ => this.offset(name, value).or_else(|| this.access(name, value)),
            };
            read.ok_or_else(|| error!("`{token}` is not supported there"))?;
        }
        ensure!(
            this.mods.code == DPP && this.mods.imm & dpp::PICKS == 0 || this.masks == dpp::ALL_ROWS_AND_BANKS,
            "it has masks but no movement between lanes"
        );
        let is_partial = this.mods.code == SDWA && sdwa::part(this.mods.imm, sdwa::RESULT) != sdwa::DWORD;
        ensure!(!is_partial || this.pads_result, "a `dst_sel` is supported only with `dst_unused:UNUSED_PAD`");
        this.mods.imm |= if this.mods.code == DPP && this.mods.imm & dpp::PICKS == 0 { this.masks } else { 0 };
        Ok(this.mods)
    }

    fn count(&mut self, name: &str, value: &str) -> Option<()> {
        let &(counter, _) = JOINT.iter().find(|joint| joint.1 == name && self.op == Opcode::SWaitcnt)?;
        self.counts[counter] =
            u8::try_from(number(value)?).ok().filter(|&count| count <= counter.most(self.subtarget))?;
        self.mods.imm = self.counts.pack(self.subtarget);
        Some(())
    }

    fn arithmetic(&mut self, name: &str, value: &str) -> Option<()> {
        let op = self.op;
        let mods = &mut self.mods;
        let bits = || packed_list(value, 1, 1..=4).map(|bits| bits as u8);
        let is_mfma = op.has(Traits::MATRIX) && !self.subtarget.generation().is_rdna();
        let is_partial = op.has(Traits::PARTIAL);
        let is_packed = op.format() == Format::Vop3p && !is_mfma;
        let all = !(!0 << op.operand_kinds().len());
        let field = |shift: u32, width: u32| {
            number(value).filter(|count| (0..1 << width).contains(count)).map(|count| (count as i32) << shift)
        };
        match name {
            "clamp" if !is_mfma && !op.has(Traits::CROSS_LANE) && !op.operand_kinds().contains(&Kind::Literal) => {
                mods.clamp = true
            }
            "op_sel" if op.writes_byte() => mods.high = bits()? & 0b1100,
            "op_sel" if is_partial => mods.high = bits()? << (4 - op.operand_kinds().len()) & 0b1000,
            "byte_sel" if op.writes_byte() => mods.high = field(2, 2)? as u8,
            "op_sel" if is_packed => mods.high = bits()? & all,
            "op_sel" if op.has(Traits::CROSS_LANE) && op.operand_kinds().len() > 2 && op != Opcode::VWritelaneB32 => {
                mods.high = bits()? & 0b11
            }
            "op_sel_hi" if is_packed => mods.low = !bits()? & all & 0b111,
            "neg_lo" if is_packed => mods.neg = bits()? & all,
            "neg_hi" if is_packed => mods.abs = bits()? & all,
            "bitop3" if op == Opcode::VBitop3B32 => mods.imm = field(0, 8)?,
            "cbsz" if is_mfma => mods.imm |= field(0, 3)?,
            "abid" if is_mfma => mods.imm |= field(3, 4)?,
            "blgp" if is_mfma => mods.imm |= field(7, 3)?,
            _ => return None,
        }
        Some(())
    }

    /// Sub-dword addressing.
    fn parts(&mut self, name: &str, value: &str) -> Option<()> {
        let count = self.op.operand_kinds().len();
        let selected = match (name, value) {
            _ if self.mods.code == DPP || !self.op.has_sdwa_form(self.subtarget) => return None,
            ("dst_sel", _) => Some(sdwa::RESULT),
            ("dst_unused", "UNUSED_PAD" | "UNUSED_SEXT" | "UNUSED_PRESERVE") => {
                self.pads_result = value == "UNUSED_PAD";
                None
            }
            ("src0_sel", _) => Some(sdwa::OPERANDS[0]),
            ("src1_sel", _) if count == 2 => Some(sdwa::OPERANDS[1]),
            _ => return None,
        };
        if self.mods.code != SDWA {
            self.mods.code = SDWA;
            self.mods.imm = sdwa::selecting(sdwa::DWORD, &[sdwa::DWORD; 2][..count]);
        }
        if let Some(shift) = selected {
            let part = sdwa::PARTS.iter().position(|&part| part == value)? as i32;
            self.mods.imm = self.mods.imm & !(7 << shift) | part << shift;
        }
        Some(())
    }

    fn lanes(&mut self, name: &str, value: &str) -> Option<()> {
        let amount = number(value).and_then(|number| i32::try_from(number).ok());
        let generation = self.subtarget.generation();
        let masked =
            |shift: u32| Some(self.masks & !(15 << shift) | amount.filter(|mask| (0..16).contains(mask))? << shift);
        match name {
            _ if self.mods.code == SDWA || !self.op.can_move_lanes(self.subtarget) => return None,
            "row_mask" => self.masks = masked(20)?,
            "bank_mask" => self.masks = masked(16)?,
            // Both `:0` and `:1` set it.
            "bound_ctrl" => self.masks |= dpp::ZERO_FILL,
            "quad_perm" => (self.mods.code, self.mods.imm) = (DPP, packed_list(value, 2, 4..=4)?),
            "dpp8" if self.subtarget.has(Features::DPP8) => {
                (self.mods.code, self.mods.imm) = (DPP, packed_list(value, 3, 8..=8)? | dpp::PICKS)
            }
            _ => {
                (self.mods.code, self.mods.imm) =
                    (DPP, (0x100..0x170).find(|&control| movement(control, generation) == Some((name, amount)))?)
            }
        }
        Some(())
    }

    fn offset(&mut self, name: &str, value: &str) -> Option<()> {
        let flat = i64::from(self.subtarget.flat_reach(self.mods.code));
        let has_two = self.op.has(Traits::TWO_ADDRESSES);
        if self.op == Opcode::DsSwizzleB32
            && name == "offset"
            && let Some(arguments) = value.strip_prefix("swizzle(")
        {
            self.mods.imm = swizzle(arguments.strip_suffix(')')?)? as i32;
            return Some(());
        }
        let (range, shift) = match (name, self.op.format()) {
            ("offset0", _) if has_two => (0..256, 0),
            ("offset1", _) if has_two => (0..256, 8),
            ("offset", Format::Ds) if !has_two => (0..1 << 16, 0),
            ("offset", Format::Smem) => (0..1 << 20, 0),
            ("offset", Format::Buffer) => (0..self.subtarget.processor.buffer_reach.into(), 0),
            ("offset", Format::Flat) => (if self.mods.code == segment::FLAT { 0 } else { -flat }..flat, 0),
            _ => return None,
        };
        self.mods.imm |= (number(value).filter(|count| range.contains(count))? as i32) << shift;
        Some(())
    }

    fn access(&mut self, name: &str, value: &str) -> Option<()> {
        let generation = self.subtarget.generation();
        let is_buffer = self.op.format() == Format::Buffer;
        let (kind, hints) = cache::hints(self.op);
        match name {
            _ if self.op.unit() != Unit::VectorMemory => return None,
            "format" if self.op.has(Traits::TYPED) => {
                self.mods.high = u8::try_from(number(value)?).ok().filter(|&format| format < 128)?
            }
            "idxen" if is_buffer => self.mods.code |= addressing::INDEX,
            "offen" if is_buffer => self.mods.code |= addressing::OFFSET,
            "th" if self.subtarget.has(Features::CACHE_SCOPES) => {
                self.mods.cache |=
                    hints.iter().position(|hint| !hint.is_empty() && value == format!("TH_{kind}_{hint}"))? as u8
            }
            "scope" if self.subtarget.has(Features::CACHE_SCOPES) => {
                self.mods.cache |= (cache::SCOPES.iter().position(|&scope| scope == value)? as u8) << 3
            }
            _ => {
                self.mods.cache |= cache::flags(generation).iter().find(|flag| flag.1 == name)?.0
                    & cache::all_flags(self.op, generation)
            }
        }
        Some(())
    }
}
