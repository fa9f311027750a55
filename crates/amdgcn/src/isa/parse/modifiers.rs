//! What follows the operands, such as `offset:16`, `glc`, `vmcnt(0)` or `row_shr:1`.

use std::ops::{Range, RangeInclusive};

use warpsmith_ir::{Result, bail, ensure, error};

use super::expression::{Group, evaluate, number};
use super::symbols;
use crate::isa::buffer_formats::Parts;
use crate::isa::counts::{Counts, JOINT};
use crate::isa::dpp::{Dpp, Dpp16, movement};
use crate::isa::forms::cache;
use crate::isa::image::Dimension;
use crate::isa::sdwa::{Part, Sdwa, Unused};
use crate::isa::{Form, Format, HIGH_RESULT, Kind, Mods, OUTPUT_MODIFIERS, Opcode, Segment, Traits, Unit};
use crate::processor::{Features, Generation, Subtarget};

/// Those that have no value.
const FLAGS: &str = "glc slc dlc sc0 sc1 nt nv idxen offen lds gds scale_offset unorm da a16 d16 tfe lwe r128 clamp \
    row_mirror row_half_mirror matrix_a_reuse matrix_b_reuse";

pub struct Modifiers {
    op: Opcode,
    mods: Mods,
    subtarget: Subtarget,
    counts: Counts,
    dpp: Option<Dpp>,
    /// All of DPP16 but the movement, which may come later.
    masks: Dpp16,
    sdwa: Option<Sdwa>,
    format: Parts,
}

/// Of a typed access whose sizes and type do not go together.
const NO_FORMAT: u8 = u8::MAX;

/// Those that the offset field of a scalar access can hold.
pub fn scalar_offsets(subtarget: Subtarget) -> Range<i64> {
    match subtarget.generation() {
        Generation::Gcn3 => 0..1 << 20,
        Generation::Rdna4 | Generation::Cdna5 => -1 << 23..1 << 23,
        _ => -1 << 20..1 << 20,
    }
}

/// A number of so many bits.
fn field(text: &str, width: u32) -> Option<u8> {
    number(text).filter(|number| (0..1 << width).contains(number)).map(|number| number as u8)
}

/// Before RDNA3, `bound_ctrl:0` sets it too.
fn bound_ctrl(value: &str, generation: Generation) -> Option<bool> {
    Some(field(value, 1)? == 1 || generation < Generation::Rdna3)
}

fn items(list: &str) -> Option<impl Iterator<Item = &str>> {
    Some(list.strip_prefix('[')?.strip_suffix(']')?.split(',').map(str::trim))
}

/// Such as `[1,0,1]`, with the first in the lowest bits.
fn packed_list(text: &str, bits: u32, lengths: RangeInclusive<usize>) -> Option<i32> {
    let items: Vec<&str> = items(text)?.collect();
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
            || FLAGS.split(' ').any(|flag| flag == token)
    }

    pub fn read(op: Opcode, form: Form, tokens: &[&str], subtarget: Subtarget, placeholders: &[Group]) -> Result<Mods> {
        let low = if op.has(Traits::MIXED) { 0b111 } else { 0 };
        let mut this = Self {
            op,
            mods: Mods { low, ..form.into() },
            subtarget,
            counts: Counts::NONE,
            dpp: None,
            masks: Dpp16::UNMASKED,
            sdwa: None,
            format: Parts::DEFAULT,
        };
        for token in tokens {
            let (name, value) = token.split_at(token.find([':', '(']).unwrap_or(token.len()));
            let name = name.trim();
            let value = value.trim_start_matches(':').trim();
            let given = evaluate(value, placeholders).map(|number| number.to_string());
            let value = given.as_deref().unwrap_or(value);
            let read = match op.unit() {
                Unit::Scalar => this.count(name, value),
                _ if op.has(Traits::MATRIX) => this.matrix(name, value).or_else(|| this.arithmetic(name, value)),
                Unit::Vector => {
                    this.arithmetic(name, value).or_else(|| this.parts(name, value)).or_else(|| this.lanes(name, value))
                }
                _ => this
                    .offset(name, value)
                    .or_else(|| this.access(name, value))
                    .or_else(|| this.cache_policy(name, value)),
            };
            read.ok_or_else(|| error!("`{token}` is not supported there"))?;
        }
        this.finish()
    }

    fn finish(self) -> Result<Mods> {
        let Self { mods, masks, .. } = self;
        let has_masks = Dpp16 { fetches_inactive: false, ..masks } != Dpp16::UNMASKED;
        ensure!(mods.buffer().format != NO_FORMAT, "there is no such format");
        let form = match (self.dpp, self.sdwa) {
            (Some(Dpp::Rows(Dpp16 { control, .. })), None) => {
                Form::Dpp(Dpp::Rows(Dpp16 { control, ..masks }), mods.detail())
            }
            (Some(Dpp::Lanes { selectors, .. }), None) if !has_masks => {
                Form::Dpp(Dpp::Lanes { selectors, fetches_inactive: masks.fetches_inactive }, mods.detail())
            }
            (None, Some(sdwa)) if masks == Dpp16::UNMASKED && mods.high == 0 => Form::Sdwa(sdwa, mods.detail()),
            (None, None) if masks == Dpp16::UNMASKED => mods.form,
            (None, None) => bail!("it has masks but no movement between lanes"),
            _ => bail!("its modifiers do not go together"),
        };
        Ok(Mods { form, ..mods })
    }

    fn count(&mut self, name: &str, value: &str) -> Option<()> {
        if self.op == Opcode::SWaitcntDepctr {
            let so_far = if self.mods.form == Form::Plain { symbols::NO_DEPENDENCE } else { self.mods.immediate() };
            self.mods.form = Form::Immediate(symbols::with_dependence(so_far, name, number(value)?)?);
            return Some(());
        }
        let &(counter, _) = JOINT.iter().find(|&&(_, spelling)| spelling == name && self.op == Opcode::SWaitcnt)?;
        self.counts[counter] =
            u8::try_from(number(value)?).ok().filter(|&count| count <= counter.most(self.subtarget))?;
        self.mods.form = Form::Immediate(self.counts.pack(self.subtarget));
        Some(())
    }

    fn arithmetic(&mut self, name: &str, value: &str) -> Option<()> {
        let op = self.op;
        let generation = self.subtarget.generation();
        let mods = &mut self.mods;
        let bits = || packed_list(value, 1, 1..=4).map(|bits| bits as u8);
        let is_mfma = op.has(Traits::MATRIX) && !generation.is_rdna();
        let is_packed = op.format() == Format::Vop3p && !is_mfma;
        let count = op.operand_kinds().iter().filter(|kind| !matches!(kind, Kind::Tied | Kind::Mask)).count();
        let all = !(!0 << if op.has(Traits::MATRIX) { 3 } else { count });
        // The bit after those of the sources is the result's.
        let with_result = |bits: u8| bits & all | if bits >> count & 1 == 0 { 0 } else { HIGH_RESULT };
        match name {
            "clamp" if !is_mfma && !op.has(Traits::CROSS_LANE) => mods.clamp = true,
            "op_sel" if op.writes_byte() => mods.high |= bits()?,
            "byte_sel" if op.writes_byte() => mods.high |= field(value, 2)? << 2,
            "op_sel" if op.picks_source_byte(generation) => mods.high |= with_result(bits()?) & HIGH_RESULT,
            "byte_sel" if op.picks_source_byte(generation) => mods.high |= field(value, 2)?.reverse_bits() >> 6,
            "op_sel" if is_packed || op.takes_scales() => mods.high = bits()? & all,
            "op_sel" if op.has(Traits::CROSS_LANE) && op.operand_kinds().len() > 2 && op != Opcode::VWritelaneB32 => {
                mods.high = bits()? & 0b11
            }
            "op_sel" if op.has(Traits::PARTIAL) || op.widens_with_scale() || op.picks_halves(self.subtarget) => {
                mods.high |= with_result(bits()?)
            }
            "scale_sel" if op.picks_scale() => mods.high = field(value, 4)?,
            "fi" if op.swaps_lanes() => mods.high |= field(value, 1)?,
            "bound_ctrl" if op.swaps_lanes() => mods.high |= u8::from(bound_ctrl(value, generation)?) << 1,
            "mul" | "div" if op.scales_result() => {
                match OUTPUT_MODIFIERS.iter().position(|known| known.split_once(':') == Some((name, value)))? {
                    0 => {}
                    scale => mods.form = Form::OutputModifier(scale as u8),
                }
            }
            "op_sel_hi" if is_packed => mods.low = !bits()? & all & 0b111,
            "op_sel_hi" if op.takes_scales() => mods.low = bits()? & 0b11,
            "neg_lo" if is_packed => mods.neg = bits()? & all,
            "neg_hi" if is_packed => mods.abs = bits()? & all,
            "bitop3" if op.takes_truth_table() => mods.form = Form::TruthTable(field(value, 8)?),
            _ => return None,
        }
        Some(())
    }

    fn matrix(&mut self, name: &str, value: &str) -> Option<()> {
        let op = self.op;
        let generation = self.subtarget.generation();
        let Form::Mfma(mfma) = &mut self.mods.form else { return None };
        let named = |prefix: &str, names: &[&str]| match value.strip_prefix(prefix) {
            Some(given) => names.iter().position(|&known| known == given).map(|number| number as u8),
            None => field(value, 3).filter(|&number| usize::from(number) < names.len()),
        };
        let format = || named("MATRIX_FMT_", &["FP8", "BF8", "FP6", "BF6", "FP4"]).filter(|_| op.chooses_formats());
        let multiplicand = usize::from(name.starts_with("matrix_b"));
        match (name, generation.is_rdna()) {
            ("cbsz", false) => mfma.cbsz = field(value, 3)?,
            ("abid", false) => mfma.abid = field(value, 4)?,
            ("blgp", false) => mfma.blgp = field(value, 3)?,
            ("neg", false) if mfma.negates(generation) => mfma.blgp = packed_list(value, 1, 3..=3)? as u8,
            ("index_key", true) if op.has(Traits::SPARSE) => self.mods.high = field(value, 2)?,
            ("matrix_a_fmt", true) => mfma.cbsz = format()?,
            ("matrix_b_fmt", true) => mfma.blgp = format()?,
            ("matrix_a_scale" | "matrix_b_scale", true) if op.takes_scales() => {
                self.mods.high |= named("MATRIX_SCALE_ROW", &["0", "1"])? << multiplicand
            }
            ("matrix_a_scale_fmt" | "matrix_b_scale_fmt", true) if op.takes_scales() => {
                mfma.scale_formats[multiplicand] = named("MATRIX_SCALE_FMT_", &["E8", "E5M3", "E4M3"])?
            }
            // A promise that the next product has the same multiplicand is dropped, since products may be reordered.
            ("matrix_a_reuse" | "matrix_b_reuse", true) => {}
            _ => return None,
        }
        Some(())
    }

    /// Sub-dword addressing.
    fn parts(&mut self, name: &str, value: &str) -> Option<()> {
        let has_result_part = self.op.format() != Format::Vopc && !self.op.widens_fp8();
        let unused = if has_result_part { Unused::Preserve } else { Unused::Pad };
        let mut sdwa = self.sdwa.unwrap_or(Sdwa { unused, ..Sdwa::default() });
        match name {
            "dst_sel" if has_result_part => sdwa.result = Part::named(value)?,
            "dst_unused" if has_result_part => sdwa.unused = Unused::ALL.into_iter().find(|it| it.name() == value)?,
            "src0_sel" => sdwa.operands[0] = Part::named(value)?,
            "src1_sel" if self.op.operand_kinds().len() >= 2 => sdwa.operands[1] = Part::named(value)?,
            _ => return None,
        }
        self.sdwa = Some(sdwa);
        self.op.has_sdwa_form(self.subtarget.generation()).then_some(())
    }

    fn lanes(&mut self, name: &str, value: &str) -> Option<()> {
        let amount = number(value).and_then(|number| i32::try_from(number).ok());
        let generation = self.subtarget.generation();
        let rows = |control: i32| Some(Dpp::Rows(Dpp16 { control: control as u16, ..Dpp16::UNMASKED }));
        match name {
            _ if !self.op.has_dpp_form(self.subtarget) => return None,
            "row_mask" => self.masks.row_mask = field(value, 4)?,
            "bank_mask" => self.masks.bank_mask = field(value, 4)?,
            "bound_ctrl" => self.masks.bound_ctrl = bound_ctrl(value, generation)?,
            "fi" if generation.is_rdna() => self.masks.fetches_inactive = field(value, 1)? == 1,
            _ if self.op.has_wide_operands() && !matches!(name, "row_newbcast" | "row_share") => return None,
            "quad_perm" => self.dpp = rows(packed_list(value, 2, 4..=4)?),
            "dpp8" if self.subtarget.has(Features::DPP8) => self.dpp = Some(Dpp::lanes(packed_list(value, 3, 8..=8)?)),
            _ => {
                self.dpp = rows((0x100..0x170).find(|&control| movement(control, generation) == Some((name, amount)))?)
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
            (Format::Smem, _) => scalar_offsets(self.subtarget),
            (Format::Buffer, _) => 0..self.subtarget.processor.buffer_reach.into(),
            (_, Some(Segment::Flat)) if self.subtarget.generation() < Generation::Rdna4 => 0..reach(Segment::Flat),
            (_, Some(segment)) => -reach(segment)..reach(segment),
            _ => return None,
        };
        self.mods.offset = number(value).filter(|bytes| range.contains(bytes))? as i32;
        Some(())
    }

    fn cache_policy(&mut self, name: &str, value: &str) -> Option<()> {
        let op = self.op;
        let generation = self.subtarget.generation();
        let has_scopes = self.subtarget.has(Features::CACHE_SCOPES);
        let is_scalar = op.format() == Format::Smem;
        let spells =
            |bits: &u8| cache::hint_name(op, *bits).is_some_and(|[kind, hint]| value == format!("TH_{kind}_{hint}"));
        self.mods.cache |= match name {
            _ if op.format() == Format::Ds || is_scalar && op.has(Traits::ORDERED | Traits::PREFETCHES) => return None,
            "th" if has_scopes && value == "TH_DEFAULT" => 0,
            "th" if has_scopes && value == "TH_ATOMIC_RT_RETURN" && op.is_atomic() => cache::RETURN,
            "th" if has_scopes => {
                let hint = (0..=cache::HINT).chain([cache::SYSTEM | 3]).find(spells)? & cache::HINT;
                Some(hint).filter(|&hint| hint < 4 || !is_scalar)?
            }
            "scope" if has_scopes => (cache::SCOPES.iter().position(|&scope| scope == value)? as u8) << 3,
            "nv" if generation == Generation::Cdna5 && op.format() != Format::Image => cache::NON_VOLATILE,
            "scale_offset" if generation == Generation::Cdna5 && (is_scalar || op.format() == Format::Flat) => {
                cache::SCALED
            }
            "glc" if is_scalar && !has_scopes => cache::GLC,
            "glc" if op.has(Traits::NEVER_RETURNS) => return None,
            _ if is_scalar && name != "dlc" => return None,
            _ => cache::flags(generation).iter().find(|&&(_, spelling)| spelling == name)?.0,
        };
        Some(())
    }

    fn access(&mut self, name: &str, value: &str) -> Option<()> {
        let op = self.op;
        let generation = self.subtarget.generation();
        match (name, &mut self.mods.form) {
            ("lds", _) if op.has(Traits::TO_SHARED) => {}
            ("gds", _) if op.has(Traits::GLOBAL_SYNC) => {}
            ("gds", form @ Form::Plain) if op.format() == Format::Ds && self.subtarget.has_gds() => *form = Form::Gds,
            ("idxen", Form::Buffer(buffer)) => buffer.idxen = true,
            ("offen", Form::Buffer(buffer)) => buffer.offen = true,
            ("format", Form::Buffer(buffer)) if op.has(Traits::TYPED) && !value.starts_with('[') => {
                buffer.format = field(value, 7)?
            }
            ("format" | "dfmt" | "nfmt", Form::Buffer(buffer)) if op.has(Traits::TYPED) => {
                self.format = match name {
                    "dfmt" => Parts { sizes: field(value, 4)?, ..self.format },
                    "nfmt" => Parts { ty: field(value, 3)?, ..self.format },
                    _ => items(value)?.try_fold(self.format, Parts::with)?,
                };
                // The other part may still follow.
                buffer.format = self.format.number(generation).unwrap_or(NO_FORMAT);
            }
            ("dmask", Form::Image(image)) => image.dmask = field(value, 4)?,
            ("dim", Form::Image(image)) if generation.is_rdna() => {
                let name = value.strip_prefix("SQ_RSRC_IMG_").unwrap_or(value);
                image.dimension = Dimension::ALL.into_iter().find(|dimension| dimension.name() == name)?;
            }
            ("da", Form::Image(image)) if !generation.is_rdna() => image.dimension = Dimension::D1Array,
            ("unorm", Form::Image(image)) => image.unorm = true,
            ("a16", Form::Image(image)) if self.subtarget.has(Features::PACKED_D16) => image.a16 = true,
            ("d16", Form::Image(image)) => image.d16 = true,
            _ => return None,
        }
        Some(())
    }
}
