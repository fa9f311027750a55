//! What follows the operands, such as `offset:16`, `glc`, `vmcnt(0)` or `row_shr:1`.

use std::ops::RangeInclusive;

use warpsmith_ir::{Result, ensure, error};

use super::expression::{Group, evaluate, number};
use super::symbols;
use crate::isa::counts::{Counts, JOINT};
use crate::isa::dpp::{Dpp, Dpp16, movement};
use crate::isa::forms::cache;
use crate::isa::sdwa::{Part, Sdwa, Unused};
use crate::isa::{Form, Format, HIGH_RESULT, Kind, Mods, OUTPUT_MODIFIERS, Opcode, Segment, Traits, Unit};
use crate::processor::{Features, Subtarget};

const WORDS: [&str; 13] = [
    "scale_offset",
    "glc",
    "slc",
    "dlc",
    "sc0",
    "sc1",
    "nt",
    "idxen",
    "offen",
    "lds",
    "clamp",
    "row_mirror",
    "row_half_mirror",
];

pub struct Modifiers {
    op: Opcode,
    mods: Mods,
    subtarget: Subtarget,
    counts: Counts,
    /// The masks and `bound_ctrl`, which may come before the movement.
    masks: Dpp16,
    /// What SDWA does with the rest of the result, if that is said.
    unused: Option<Unused>,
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
        rest.trim_start().starts_with(':')
            || token.contains("cnt(")
            || token.starts_with("depctr_")
            || WORDS.contains(&token)
    }

    pub fn read(op: Opcode, form: Form, tokens: &[&str], subtarget: Subtarget, placeholders: &[Group]) -> Result<Mods> {
        let low = if op.has(Traits::MIXED) { 0b111 } else { 0 };
        let mut this = Self {
            op,
            mods: Mods { low, ..form.into() },
            subtarget,
            counts: Counts::NONE,
            masks: Dpp16::UNMASKED,
            unused: None,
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
        match &mut this.mods.form {
            Form::Dpp(Dpp::Rows(dpp)) => *dpp = Dpp16 { control: dpp.control, ..this.masks },
            Form::Sdwa(sdwa) if sdwa.result != Part::Dword => sdwa.unused = this.unused.unwrap_or(Unused::Preserve),
            _ => ensure!(this.masks == Dpp16::UNMASKED, "it has masks but no movement between lanes"),
        }
        Ok(this.mods)
    }

    fn count(&mut self, name: &str, value: &str) -> Option<()> {
        if self.op == Opcode::SWaitcntDepctr {
            let so_far = if self.mods.form == Form::Plain { symbols::NO_DEPENDENCE } else { self.mods.immediate() };
            self.mods.form = Form::Immediate(symbols::with_dependence(so_far, name, number(value)?)?);
            return Some(());
        }
        let &(counter, _) = JOINT.iter().find(|joint| joint.1 == name && self.op == Opcode::SWaitcnt)?;
        self.counts[counter] =
            u8::try_from(number(value)?).ok().filter(|&count| count <= counter.most(self.subtarget))?;
        self.mods.form = Form::Immediate(self.counts.pack(self.subtarget));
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
        let field = |width: u32| number(value).filter(|count| (0..1 << width).contains(count)).map(|count| count as u8);
        match name {
            "clamp" if !is_mfma && !op.has(Traits::CROSS_LANE) && !op.operand_kinds().contains(&Kind::Literal) => {
                mods.clamp = true
            }
            "op_sel" if op.writes_byte() => mods.high = bits()? & 0b1100,
            "op_sel" if is_partial => mods.high = bits()? << (4 - op.operand_kinds().len()) & 0b1000,
            "byte_sel" if op.writes_byte() => mods.high = field(2)? << 2,
            "op_sel" if is_packed || op.widens_with_scale() => mods.high = bits()? & all,
            "op_sel" if op.has(Traits::CROSS_LANE) && op.operand_kinds().len() > 2 && op != Opcode::VWritelaneB32 => {
                mods.high = bits()? & 0b11
            }
            "op_sel" if op.picks_halves(self.subtarget) => {
                let count = op.operand_kinds().iter().filter(|kind| !matches!(kind, Kind::Tied | Kind::Mask)).count();
                let result = if bits()? >> count & 1 == 0 { 0 } else { HIGH_RESULT };
                mods.high = bits()? & !(!0 << count) | result;
            }
            "fi" if op.swaps_lanes() => mods.high |= field(1)?,
            "bound_ctrl" if op.swaps_lanes() => mods.high |= field(1)? << 1,
            "mul" | "div" if op.scales_result() && mods.form == Form::Plain => {
                match OUTPUT_MODIFIERS.iter().position(|known| known.split_once(':') == Some((name, value)))? {
                    0 => {}
                    scale => mods.form = Form::OutputModifier(scale as u8),
                }
            }
            "op_sel_hi" if is_packed => mods.low = !bits()? & all & 0b111,
            "neg_lo" if is_packed => mods.neg = bits()? & all,
            "neg_hi" if is_packed => mods.abs = bits()? & all,
            "bitop3" if op == Opcode::VBitop3B32 => mods.form = Form::TruthTable(field(8)?),
            "cbsz" if is_mfma && let Form::Mfma(mfma) = &mut mods.form => mfma.cbsz = field(3)?,
            "abid" if is_mfma && let Form::Mfma(mfma) = &mut mods.form => mfma.abid = field(4)?,
            "blgp" if is_mfma && let Form::Mfma(mfma) = &mut mods.form => mfma.blgp = field(3)?,
            _ => return None,
        }
        Some(())
    }

    /// Sub-dword addressing.
    fn parts(&mut self, name: &str, value: &str) -> Option<()> {
        let mut sdwa = match self.mods.form {
            Form::Sdwa(sdwa) => sdwa,
            Form::Plain if self.op.has_sdwa_form(self.subtarget) => Sdwa::default(),
            _ => return None,
        };
        match (name, value) {
            ("dst_sel", _) => sdwa.result = Part::named(value)?,
            ("dst_unused", _) => self.unused = Some(Unused::ALL.into_iter().find(|unused| unused.name() == value)?),
            ("src0_sel", _) => sdwa.operands[0] = Part::named(value)?,
            ("src1_sel", _) if self.op.operand_kinds().len() == 2 => sdwa.operands[1] = Part::named(value)?,
            _ => return None,
        }
        self.mods.form = Form::Sdwa(sdwa);
        Some(())
    }

    fn lanes(&mut self, name: &str, value: &str) -> Option<()> {
        let amount = number(value).and_then(|number| i32::try_from(number).ok());
        let generation = self.subtarget.generation();
        let mask = amount.filter(|mask| (0..16).contains(mask)).map(|mask| mask as u8);
        let rows = |control: i32| Form::Dpp(Dpp::Rows(Dpp16 { control: control as u16, ..Dpp16::UNMASKED }));
        match name {
            _ if self.mods.is_sdwa() || !self.op.has_dpp_form(self.subtarget) => return None,
            "row_mask" => self.masks.row_mask = mask?,
            "bank_mask" => self.masks.bank_mask = mask?,
            // Both `:0` and `:1` set it.
            "bound_ctrl" => self.masks.bound_ctrl = true,
            "quad_perm" => self.mods.form = rows(packed_list(value, 2, 4..=4)?),
            "dpp8" if self.subtarget.has(Features::DPP8) => {
                self.mods.form = Form::Dpp(Dpp::lanes(packed_list(value, 3, 8..=8)?));
            }
            _ => {
                let control = (0x100..0x170).find(|&control| movement(control, generation) == Some((name, amount)))?;
                self.mods.form = rows(control);
            }
        }
        Some(())
    }

    fn offset(&mut self, name: &str, value: &str) -> Option<()> {
        if let Form::TwoOffsets(offsets) = &mut self.mods.form {
            let index = ["offset0", "offset1"].iter().position(|&known| known == name)?;
            offsets[index] = u8::try_from(number(value)?).ok()?;
            return Some(());
        }
        if name != "offset" {
            return None;
        }
        if let Some(arguments) = value.strip_prefix("swizzle(").filter(|_| self.op == Opcode::DsSwizzleB32) {
            self.mods.offset = swizzle(arguments.strip_suffix(')')?)? as i32;
            return Some(());
        }
        let reach = |segment| i64::from(self.subtarget.flat_reach(segment));
        let range = match (self.op.format(), self.mods.segment()) {
            (Format::Ds, _) => 0..1 << 16,
            (Format::Smem, _) => 0..1 << 20,
            (Format::Buffer, _) => 0..self.subtarget.processor.buffer_reach.into(),
            (_, Some(Segment::Flat)) => 0..reach(Segment::Flat),
            (_, Some(segment)) => -reach(segment)..reach(segment),
            _ => return None,
        };
        self.mods.offset = number(value).filter(|bytes| range.contains(bytes))? as i32;
        Some(())
    }

    fn access(&mut self, name: &str, value: &str) -> Option<()> {
        let generation = self.subtarget.generation();
        let (kind, hints) = cache::hints(self.op);
        match name {
            "glc" if self.op.takes_scalar_glc(generation) => self.mods.cache |= cache::GLC,
            _ if self.op.unit() != Unit::VectorMemory => return None,
            "glc" if self.op.has(Traits::NEVER_RETURNS) => return None,
            "lds" if self.op.has(Traits::TO_SHARED) => {}
            "format"
                if self.op.has(Traits::TYPED)
                    && let Form::Buffer(buffer) = &mut self.mods.form =>
            {
                buffer.format = u8::try_from(number(value)?).ok().filter(|&format| format < 128)?;
            }
            "scale_offset"
                if self.subtarget.has(Features::SIGNED_VECTOR_OFFSETS) && self.op.format() == Format::Flat =>
            {
                self.mods.cache |= cache::SCALED
            }
            "idxen" if let Form::Buffer(buffer) = &mut self.mods.form => buffer.idxen = true,
            "offen" if let Form::Buffer(buffer) = &mut self.mods.form => buffer.offen = true,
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
