//! What the encoder, the printer and selection must agree on: predicates, cache bits, and which
//! encodings an instruction has.

use warpsmith_ir::{FloatPredicate, IntPredicate, Result, ensure};

use super::constants::Immediate;
use super::dpp::Dpp;
use super::matrices::number_in;
use super::sdwa::{Part, Unused};
use super::{Form, Format, HIGH_RESULT, Kind, Opcode, Segment, Traits, Unit};
use crate::isa::{Dword, Inst, Physical};
use crate::processor::{Features, Generation, Subtarget};

/// Comparisons' predicates, by their numbers.
const SCALAR_PREDICATES: [&str; 6] = ["eq", "lg", "gt", "ge", "lt", "le"];
const INTEGER_PREDICATES: [&str; 8] = ["f", "lt", "eq", "le", "gt", "ne", "ge", "t"];
const FLOAT_PREDICATES: [&str; 16] =
    ["f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru"];

/// The names of the predicates or variants that can stand for the `*` of a name, which `after` follows.
pub fn predicates(format: Format, after: &str) -> &'static [&'static str] {
    match format {
        Format::Sopc | Format::Vopc if after.starts_with("_f") => &FLOAT_PREDICATES,
        Format::Sopc => &SCALAR_PREDICATES,
        Format::Vopc => &INTEGER_PREDICATES,
        _ => &["", "rtn_"],
    }
}

pub fn scalar_predicate(pred: IntPredicate) -> Form {
    Form::Compare(pred.unsigned() as u8)
}

pub fn integer_predicate(pred: IntPredicate) -> Form {
    Form::Compare([2, 5, 4, 6, 1, 3][pred.unsigned() as usize])
}

/// The hardware's bits 0 to 3 say whether it holds for less, equal, greater and unordered.
pub fn float_predicate(pred: FloatPredicate) -> Form {
    let bits = pred as u8;
    Form::Compare(bits & 0b1000 | (bits & 0b11) << 1 | bits >> 2 & 1)
}

/// The vector predicate that gives the same answer with the operands exchanged.
pub fn swapped_predicate(bits: u8) -> Form {
    Form::Compare(bits & 0b1010 | (bits & 1) << 2 | bits >> 2 & 1)
}

/// The cache bits, by the usual names and by CDNA3's. RDNA4 has a hint in the low three instead, and then a scope.
pub mod cache {
    use crate::isa::{Opcode, Traits};
    use crate::processor::Generation;

    pub const GLC: u8 = 1;
    pub const SLC: u8 = 2;
    pub const DLC: u8 = 4;
    pub const SC0: u8 = GLC;
    pub const NT: u8 = SLC;
    pub const SC1: u8 = 16;

    /// Makes an atomic update give a result, in every generation.
    pub const RETURN: u8 = 1;
    pub const NON_TEMPORAL: u8 = 1;
    pub const HINT: u8 = 7;
    pub const ENGINE: u8 = 1 << 3;
    pub const DEVICE: u8 = 2 << 3;
    pub const SYSTEM: u8 = 3 << 3;
    /// CDNA5's `scale_offset`: the register offset counts in units of the access's size.
    pub const SCALED: u8 = 1 << 5;
    /// CDNA5's `nv`: the data is not volatile.
    pub const NON_VOLATILE: u8 = 1 << 6;

    /// The number of RDNA4's scope.
    pub fn scope(bits: u8) -> u8 {
        (bits & SYSTEM) >> 3
    }

    pub const SCOPES: [&str; 4] = ["SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"];

    /// What RDNA4 calls an access and its hint, if the hint has a name. That of one depends on the scope.
    pub fn hint_name(op: Opcode, bits: u8) -> Option<[&'static str; 2]> {
        let (kind, names) = match op.has(Traits::STORES) {
            true if op.is_atomic() => ("ATOMIC", "RT RETURN NT NT_RETURN CASCADE_RT - CASCADE_NT -"),
            true => ("STORE", "RT NT HT WB NT_RT RT_NT NT_HT NT_WB"),
            false => ("LOAD", "RT NT HT LU NT_RT RT_NT NT_HT -"),
        };
        match names.split(' ').nth((bits & HINT).into())? {
            "-" => None,
            "WB" | "LU" if bits & SYSTEM == SYSTEM => Some([kind, "BYPASS"]),
            name => Some([kind, name]),
        }
    }

    /// Whether a hint says no more than how long the caches should keep the data.
    pub fn is_temporal_hint(op: Opcode, bits: u8) -> bool {
        if op.is_atomic() { bits & HINT < 4 } else { bits & 3 != 3 }
    }

    /// All the bits of [`flags`] that an instruction can have.
    pub fn all_flags(op: Opcode, generation: Generation) -> u8 {
        let lacking = match op.is_atomic() {
            true if op.has(Traits::NEVER_RETURNS) => DLC | RETURN,
            true => DLC,
            false => 0,
        };
        flags(generation).iter().map(|&(bit, _)| bit).sum::<u8>() & !lacking
    }

    /// The bits that have names of their own.
    pub fn flags(generation: Generation) -> &'static [(u8, &'static str)] {
        match generation {
            Generation::Gcn3 | Generation::Vega | Generation::Cdna2 => &[(GLC, "glc"), (SLC, "slc")],
            Generation::Cdna3 => &[(SC0, "sc0"), (NT, "nt"), (SC1, "sc1")],
            Generation::Rdna2 | Generation::Rdna3 => &[(GLC, "glc"), (SLC, "slc"), (DLC, "dlc")],
            Generation::Rdna4 | Generation::Cdna5 => &[],
        }
    }
}

/// Those of [`DUAL`] that a generation has. CDNA5 has lost the first and added the last five (CDNA5 ISA, "Dual Issue VALU").
pub fn duals(generation: Generation) -> &'static [(Opcode, u8)] {
    if generation == Generation::Cdna5 { &DUAL[1..] } else { &DUAL[..DUAL.len() - 5] }
}

/// The instructions that can be half of a dual issue, and their numbers there.
pub const DUAL: [(Opcode, u8); 17] = {
    use Opcode::*;
    [
        (VAndB32, 18),
        (VFmacF32, 0),
        (VMulF32, 3),
        (VAddF32, 4),
        (VSubF32, 5),
        (VSubrevF32, 6),
        (VMovB32, 8),
        (VCndmaskB32, 9),
        (VMaxF32, 10),
        (VMinF32, 11),
        (VAddNcU32, 16),
        (VLshlrevB32, 17),
        (VSubNcU32, 20),
        (VLshrrevB32, 21),
        (VAshrrevI32, 22),
        (VMaxI32, 23),
        (VMinI32, 24),
    ]
};

/// The dwords of the parts of a tensor's descriptor. One of two dimensions has only the first two.
pub const TENSOR_PARTS: [usize; 4] = [4, 8, 4, 4];

/// The number that a group of constant dwords holds.
#[inline]
pub fn constant_of(dwords: &[Dword]) -> Option<u64> {
    match *dwords {
        [Dword::Constant(low)] => Some(low.into()),
        [Dword::Constant(low), Dword::Constant(high)] => Some(u64::from(high) << 32 | u64::from(low)),
        _ => None,
    }
}

#[inline]
pub fn immediate_of(kind: Kind, dwords: &[Dword]) -> Option<Immediate> {
    Immediate::of(kind, constant_of(dwords)?, dwords.len())
}

impl Opcode {
    /// The dwords of the result and of each operand of an instruction with [`Traits::TUPLES`].
    /// `v_cvt_scale_pk8_f16_fp4` makes eight elements of 16 bits from eight of 4.
    pub fn tuple_dwords(self) -> [usize; 4] {
        let name = self.newest_name();
        let mut parts = name.rsplit('_').map(number_in);
        let [from, to, count] = [(); 3].map(|()| parts.next().unwrap_or(1));
        let result = count * to / 32;
        match self {
            Self::VMqsadU32U8 => [4, 2, 1, 4],
            _ if name.contains("_2xpk16_") => [6, 16, 16, 1],
            // A table of the result's size, in two operands, picked from by the third.
            _ if name.starts_with("v_perm_") => [result, result / 2, result.div_ceil(2), count * from / 32],
            _ => [result, count * from / 32, 1, 1],
        }
    }

    /// Whether it has a field `scale_sel`, which picks a lane and a byte of the scale.
    pub fn picks_scale(self) -> bool {
        self.names().any(|name| name.starts_with("v_cvt_scale_"))
    }

    fn kinds(self) -> impl Iterator<Item = Kind> {
        self.result_kinds().iter().chain(self.operand_kinds()).copied()
    }

    /// Whether an instruction has 64-bit operands or such a result, other than masks.
    pub fn has_wide_operands(self) -> bool {
        self.kinds().any(|kind| kind.dwords(1) == 2)
    }

    /// Whether a dword of DPP or SDWA can follow it.
    fn can_be_extended(self) -> bool {
        self.unit() == Unit::Vector
            && !self.has(Traits::CROSS_LANE | Traits::ORDERED | Traits::MATRIX | Traits::TUPLES)
            && !self.kinds().any(|kind| matches!(kind, Kind::Literal | Kind::Scalar | Kind::ImpliedMask))
    }

    /// Comparisons and the long encodings got theirs with RDNA3.
    pub fn has_dpp_form(self, subtarget: Subtarget) -> bool {
        let generation = subtarget.generation();
        self.can_be_extended()
            && (generation >= Generation::Rdna3
                || matches!(self.encoding(generation).format, Format::Vop1 | Format::Vop2))
            && (subtarget.has(Features::FULL_RATE_64) || !self.has_wide_operands())
    }

    /// Whether it has a short DPP form that serves whatever its registers are. Masks would have to be in VCC, and from
    /// RDNA3 on, that form cannot name every 16-bit register.
    pub fn can_move_lanes(self, subtarget: Subtarget) -> bool {
        matches!(self.encoding(subtarget.generation()).format, Format::Vop1 | Format::Vop2)
            && self.can_be_extended()
            && self.kinds().all(|kind| matches!(kind, Kind::Bits32 | Kind::Float | Kind::Tied))
    }

    /// Whether it has no long encoding.
    pub fn is_only_short(self) -> bool {
        matches!(self, Self::VSwapB32 | Self::VSwapB16 | Self::VSwaprelB32 | Self::VIllegal | Self::VPkFmacF16)
            || self.has(Traits::DOT) && self.format() == Format::Vop2
            || self.operand_kinds().contains(&Kind::Literal)
    }

    pub fn takes_truth_table(self) -> bool {
        matches!(self, Self::VBitop3B32 | Self::VBitop3B16)
    }

    /// Whether it is a `Sopk` wait, which would add a register to its count if that were not `null`.
    pub fn names_null(self) -> bool {
        matches!(self, Self::SWaitcntVscnt | Self::SWaitcntVmcnt | Self::SWaitcntExpcnt | Self::SWaitcntLgkmcnt)
    }

    /// Whether a matrix instruction can add a constant, in place of a tuple.
    pub fn takes_constant_accumulator(self) -> bool {
        self.operand_kinds().last() == Some(&Kind::Tied) && !self.has(Traits::SPARSE)
    }

    /// Or such a result.
    pub fn has_16_bit_operands(self) -> bool {
        self.kinds().any(Kind::is_16_bit)
    }

    /// That form has no literal. Only on GCN3 can it accumulate.
    pub fn has_sdwa_form(self, generation: Generation) -> bool {
        generation < Generation::Rdna3
            && matches!(self.encoding(generation).format, Format::Vop1 | Format::Vop2 | Format::Vopc)
            && self.can_be_extended()
            && (self.widens_fp8() || !self.has_wide_operands())
            && (generation == Generation::Gcn3 || !self.operand_kinds().contains(&Kind::Tied))
    }

    /// Whether it has an SDWA form that serves whatever its registers are.
    pub fn can_pick_parts(self, subtarget: Subtarget) -> bool {
        let is_dword = |kind: Kind| matches!(kind, Kind::Bits32 | Kind::Bits16 | Kind::Float | Kind::Half);
        subtarget.has(Features::SDWA)
            && matches!(self.encoding(subtarget.generation()).format, Format::Vop1 | Format::Vop2)
            && !self.has(Traits::CROSS_LANE | Traits::ORDERED | Traits::TINY_FLOATS)
            && self.needs() != Features::GFX950_INSTS
            && self.kinds().all(is_dword)
    }

    /// Whether it can have an output modifier.
    pub fn scales_result(self) -> bool {
        (self.has(Traits::TRANSCENDENTAL)
            || matches!(self.result_kinds(), [Kind::Half | Kind::Float | Kind::Double, ..]))
            && matches!(self.format(), Format::Vop1 | Format::Vop2 | Format::Vop3)
            && !self.has(Traits::DOT | Traits::TINY_FLOATS)
            && !self.operand_kinds().contains(&Kind::Literal)
    }

    /// Whether `op_sel` picks the halves of its 16-bit operands and result, which are not packed.
    pub fn picks_halves(self, subtarget: Subtarget) -> bool {
        let is_only_long = self.encoding(subtarget.generation()).format == Format::Vop3;
        self.unit() == Unit::Vector
            && self.has_16_bit_operands()
            && (subtarget.has(Features::TRUE16) || is_only_long && subtarget.generation() > Generation::Gcn3)
    }

    /// Whether it converts 8-bit floats to `float`s, with no scale.
    pub fn widens_fp8(self) -> bool {
        self.has(Traits::TINY_FLOATS) && self.format() == Format::Vop1
    }

    /// Whether `op_sel` picks the byte or the half of the source that gfx950 widens with a scale.
    pub fn widens_with_scale(self) -> bool {
        self.has(Traits::TINY_FLOATS) && !self.has(Traits::PARTIAL) && self.needs() == Features::GFX950_INSTS
    }

    pub fn takes_scales(self) -> bool {
        self.operand_kinds().contains(&Kind::Scale)
    }

    /// Whether it writes one byte of its result, where the others with [`Traits::PARTIAL`] write two.
    pub fn writes_byte(self) -> bool {
        self.has(Traits::PARTIAL)
            && ["_sr_fp8_", "_sr_bf8_", "_pk_fp4_"].iter().any(|it| self.newest_name().contains(it))
    }

    /// Whether `byte_sel` picks the byte of its source, which is so from RDNA4 on.
    pub fn picks_source_byte(self, generation: Generation) -> bool {
        self.widens_fp8() && generation.is_rdna() && self.operand_kinds() == [Kind::Bits32]
    }

    /// Whether it exchanges lanes between the two registers of its result.
    pub fn swaps_lanes(self) -> bool {
        matches!(self, Self::VPermlane16SwapB32 | Self::VPermlane32SwapB32)
    }
}

impl Inst {
    #[inline]
    pub fn is_dpp(&self) -> bool {
        self.mods.is_dpp()
    }

    #[inline]
    pub fn is_sdwa(&self) -> bool {
        self.mods.is_sdwa()
    }

    /// Whether it writes a chosen part of its result, and leaves the rest as it was, with no operand to say so.
    pub fn writes_part(&self) -> bool {
        match self.mods.form {
            _ if self.op.has(Traits::KEEPS_HALF) => true,
            Form::Sdwa(sdwa, _) => sdwa.result != Part::Dword && sdwa.unused == Unused::Preserve,
            _ => {
                self.mods.high & HIGH_RESULT != 0 && self.op.result_kinds().first().is_some_and(|kind| kind.is_16_bit())
            }
        }
    }

    /// The number of `mul:2`, `mul:4` or `div:2`, or zero.
    pub fn output_modifier(&self) -> u8 {
        if self.op.format() == Format::Vopc || self.op.takes_truth_table() { 0 } else { self.mods.detail() }
    }

    /// Whether it has VCCZ, EXECZ or SCC as an operand.
    pub fn reads_flag(&self) -> bool {
        self.operands()
            .iter()
            .any(|dword| dword.physical().is_some_and(|it| (Physical::VCCZ..=Physical::SCC).contains(&it)))
    }

    /// What a matrix instruction adds its product to.
    pub fn accumulator(&self) -> &[Dword] {
        self.operand(self.op.operand_kinds().len() - 1)
    }

    /// All else that a matrix instruction reads: its multiplicands, and any scales or indices.
    pub fn multiplicands(&self) -> &[Dword] {
        &self.operands()[..self.operands().len() - self.accumulator().len()]
    }

    /// GCN3 reaches global memory with `flat_*` instructions.
    pub fn encoded_segment(&self, generation: Generation) -> Option<Segment> {
        self.segment().map(|segment| if generation == Generation::Gcn3 { Segment::Flat } else { segment })
    }

    /// Whether an allocated vector instruction fits in one dword. That form takes its second operand from a VGPR, keeps
    /// masks in VCC, and has no modifiers but the signs in DPP16's dword.
    pub fn is_short(&self, subtarget: Subtarget) -> bool {
        let format = self.op.encoding(subtarget.generation()).format;
        let mods = self.mods;
        let second = 1 + usize::from(self.op.operand_kinds().get(1) == Some(&Kind::Literal));
        let fits = |(&kind, dwords): (&Kind, &[Dword])| match dwords[0] {
            Dword::Physical(register) if kind.is_mask() => register == Physical::VCC,
            // From RDNA3 on, the top bit of a 16-bit operand's field picks the half.
            Dword::Physical(register) if kind.is_16_bit() && subtarget.generation() >= Generation::Rdna3 => {
                register < Physical::vgpr(128)
            }
            _ => true,
        };
        matches!(format, Format::Vop1 | Format::Vop2 | Format::Vopc)
            && (mods.neg | mods.abs == 0 || matches!(mods.form, Form::Dpp(Dpp::Rows(_), _)))
            && (mods.high == 0 || self.op.is_only_short())
            && !mods.clamp
            && self.output_modifier() == 0
            && (self.op.operand_kinds().len() < 2
                || matches!(self.operand(second)[0], Dword::Physical(register) if register.is_vector()))
            && self.op.result_kinds().iter().chain(self.op.operand_kinds()).zip(self.groups()).all(fits)
    }

    /// Whether an allocated instruction, as assembly may write it, has an encoding that holds all its parts.
    pub fn check_encoding(&self, subtarget: Subtarget) -> Result<()> {
        if self.op.unit() != Unit::Vector {
            return Ok(());
        }
        let generation = subtarget.generation();
        let is_short = self.is_short(subtarget);
        let is_vector = |dwords: &[Dword]| dwords[0].physical().is_some_and(Physical::is_vector);
        let has_literal =
            self.sources().any(|(kind, dwords)| immediate_of(kind, dwords).and_then(Immediate::literal).is_some());
        ensure!(!has_literal || !self.is_dpp() && !self.is_sdwa(), "DPP and SDWA take no literal");
        ensure!(
            is_short || !has_literal || subtarget.has(Features::VOP3_LITERAL),
            "only the short encoding can have a literal"
        );
        let must_be_short = self.op.is_only_short() || self.is_dpp() && generation < Generation::Rdna3;
        ensure!(is_short || !must_be_short, "it has only the short encoding, which cannot hold these operands");
        ensure!(!self.is_dpp() || is_vector(self.operand(0)), "a movement between lanes takes a VGPR");
        if self.is_sdwa() {
            let is_newer = subtarget.has(Features::SDWA);
            let names_mask = is_newer && self.op.format() == Format::Vopc;
            let fits = |(kind, dwords): (Kind, &[Dword])| match kind {
                Kind::Mask => names_mask || dwords[0] == Physical::VCC.into(),
                _ => is_newer || is_vector(dwords),
            };
            let has_field = !(names_mask && self.mods.clamp) && (is_newer || self.output_modifier() == 0);
            ensure!(has_field && self.op.kinds().zip(self.groups()).all(fits), "SDWA cannot hold these operands");
        }
        Ok(())
    }

    /// The operands that an ALU instruction has source fields for, with their kinds.
    pub fn sources(&self) -> impl Iterator<Item = (Kind, &[Dword])> {
        let kinds = self.op.operand_kinds().iter().copied();
        let is_named = |source: &(Kind, &[Dword])| match source.0 {
            Kind::Tied => self.op.has(Traits::MATRIX) && !self.op.has(Traits::SPARSE),
            kind => !matches!(kind, Kind::ImpliedMask | Kind::Scale),
        };
        // A matrix instruction's first accumulator can be a constant.
        let as_read = |(kind, dwords): (Kind, _)| (if kind == Kind::Tied { Kind::Bits32 } else { kind }, dwords);
        kinds.zip(self.operand_groups()).filter(is_named).map(as_read)
    }
}

impl Subtarget {
    #[inline]
    pub fn has_instruction(self, op: Opcode) -> bool {
        op.encoding(self.generation()).format != Format::Absent && self.has(op.needs())
    }

    /// CDNA2 kept only the barriers and semaphores of the global data share.
    pub fn has_gds(self) -> bool {
        self.has_instruction(Opcode::DsGwsInit) && !self.has(Features::UNIFIED_AGPRS)
    }

    /// How many SGPRs and literals a vector instruction can read.
    #[inline]
    pub fn constant_bus(self, op: Opcode) -> usize {
        1 + usize::from(self.has(Features::VOP3_LITERAL) && !op.has(Traits::NARROW_BUS))
    }

    /// The offset of an access to a segment is below this, and for a global address not below its negative.
    pub fn flat_reach(self, segment: Segment) -> u32 {
        /// What the last dword of the widest access adds, where each is an instruction of its own.
        const LAST_DWORD: u32 = 12;
        match segment {
            Segment::Flat if self.has(Features::FLAT_OFFSET_IGNORED) => 1,
            Segment::Scratch if !self.has(Features::SEGMENT_ACCESSES) => self.processor.buffer_reach - LAST_DWORD,
            _ => self.processor.flat_reach,
        }
    }
}
