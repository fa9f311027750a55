//! What a matrix instruction takes and how long it runs, all of which its name tells: `v_mfma_f32_32x32x4_2b_f16`
//! multiplies two blocks of 32 by 4 `half`s with two of 4 by 32, into `float`s.

use super::{Kind, Opcode, Traits};
use crate::processor::{Features, Generation, Subtarget};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Shape {
    /// The registers of each multiplicand, of the result, and of what it is added to.
    pub multiplicand_dwords: [usize; 2],
    pub result_dwords: usize,
    pub addend_dwords: usize,
    /// Those of a sparse multiplicand's indices, or of each scale.
    pub extra_dwords: usize,
    pub timing: Timing,
}

/// What runs a matrix instruction on CDNA.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Engine {
    Core,
    Floats,
    Doubles,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Timing {
    /// Of four cycles each.
    pub passes: u8,
    pub engine: Engine,
}

/// The fields of a matrix instruction. Of these, a WMMA has only its timing and the formats.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Mfma {
    pub timing: Timing,
    /// The size of the groups of blocks that share their A operand, or A's format where there are several.
    pub cbsz: u8,
    /// Which block of a group is broadcast.
    pub abid: u8,
    /// How B's lanes are permuted, or its format where there are several.
    pub blgp: u8,
    /// The formats of a WMMA's two scales.
    pub scale_formats: [u8; 2],
}

impl Mfma {
    pub fn plain(timing: Timing) -> Self {
        Self { timing, cbsz: 0, abid: 0, blgp: 0, scale_formats: [0; 2] }
    }

    /// Whether `blgp` has a bit that negates each operand instead.
    pub fn negates(self, generation: Generation) -> bool {
        self.timing.engine == Engine::Doubles && generation == Generation::Cdna3
    }
}

/// The first number in a text, or else 1.
pub(super) fn number_in(text: &str) -> usize {
    text.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok()).unwrap_or(1)
}

impl Opcode {
    /// Whether its multiplicands can each be of 8, 6 or 4 bits.
    pub fn chooses_formats(self) -> bool {
        self.names().any(|name| name.ends_with("f8f6f4"))
    }

    /// Whether it has a scale for every 16 elements, and not for every 32.
    pub fn scales_by_16(self) -> bool {
        self.names().any(|name| name.contains("_scale16_"))
    }
}

impl Shape {
    pub fn operand_dwords(self, op: Opcode, index: usize) -> usize {
        match op.operand_kinds()[index] {
            Kind::Scale | Kind::Vector => self.extra_dwords,
            _ => self.multiplicand_dwords.get(index).copied().unwrap_or(self.addend_dwords),
        }
    }

    /// With multiplicands of the formats that these numbers choose: two of 8 bits, two of 6, and one of 4.
    pub fn with_formats(self, formats: [u8; 2], generation: Generation) -> Option<Self> {
        let bits = |index: usize| [8, 8, 6, 6, 4].get(usize::from(formats[index])).copied();
        let bits = [bits(0)?, bits(1)?];
        // Narrow multiplicands take half the passes (CDNA4 ISA, "MFMA VALU Opcodes"). On CDNA5 only the narrowest do.
        let is_fast = bits[0].max(bits[1]) < if generation == Generation::Cdna5 { 6 } else { 8 };
        Some(Self {
            multiplicand_dwords: [0, 1].map(|index| self.multiplicand_dwords[index] * bits[index] / 8),
            timing: Timing { passes: self.timing.passes >> u32::from(is_fast), ..self.timing },
            ..self
        })
    }

    pub fn of(op: Opcode, subtarget: Subtarget) -> Self {
        let parts: Vec<&str> = op.newest_name().split('_').filter(|&part| !part.starts_with("scale")).collect();
        let result = parts[2];
        let multiplicand = parts[parts.len() - 1].rsplit('x').next().unwrap_or_default();
        // CDNA2's own instructions have no mark between the depth and the type.
        let multiplicand = if multiplicand == "xf32" || multiplicand == "f32" {
            "f32"
        } else {
            multiplicand.trim_start_matches(|c: char| c.is_ascii_digit())
        };
        let sizes: Vec<usize> = parts[3].split('x').map(number_in).collect();
        let blocks = parts.get(4).filter(|part| part.ends_with('b')).map_or(1, |part| number_in(part));
        let dwords = |elements: usize, bits: usize, lanes: usize| (blocks * elements * bits).div_ceil(32 * lanes);
        let lanes = subtarget.lanes as usize;
        let generation = subtarget.generation();
        // RDNA3 repeats the multiplicands in each row of 16 lanes, and gives each element of the result a whole dword.
        let (multiplicand_lanes, result_bits) =
            if subtarget.has(Features::WIDE_WMMA) { (16, 32) } else { (lanes, number_in(result)) };
        let engine = match parts[parts.len() - 1] {
            _ if result == "f64" => Engine::Doubles,
            "f32" if matches!(generation, Generation::Cdna3 | Generation::Cdna5) => Engine::Floats,
            _ => Engine::Core,
        };
        let is_slow = engine != Engine::Core || multiplicand == "f8f6f4" || generation <= Generation::Cdna2;
        let passes = match (sizes[0], blocks) {
            // LLVM's `GFX1250SpeedModel`.
            _ if generation == Generation::Cdna5 => 2 << u32::from(is_slow || multiplicand == "iu8"),
            (4, _) if engine == Engine::Doubles => 4,
            (_, 1) if engine == Engine::Doubles && subtarget.has(Features::SLOW_MATRIX_RESULTS) => 16,
            (rows, 1) => (rows as u8 / 4) << u32::from(is_slow),
            (rows, _) => rows as u8 / 2,
        };
        let is_sparse = op.has(Traits::SPARSE);
        let multiplicand_elements = [(sizes[0] * sizes[2]) >> u32::from(is_sparse), sizes[1] * sizes[2]];
        // A sparse instruction has one tuple for both of these.
        let addend_bits = if result == "bf16f32" { 32 } else { result_bits };
        let result_bits = if is_sparse { addend_bits } else { result_bits };
        let has_long_indices = is_sparse && generation.is_rdna() && sizes[2] == 128;
        Self {
            multiplicand_dwords: multiplicand_elements
                .map(|elements| dwords(elements, number_in(multiplicand), multiplicand_lanes)),
            result_dwords: dwords(sizes[0] * sizes[1], result_bits, lanes),
            addend_dwords: dwords(sizes[0] * sizes[1], addend_bits, lanes),
            extra_dwords: 1 + usize::from(has_long_indices || op.scales_by_16()),
            timing: Timing { passes, engine },
        }
    }
}
