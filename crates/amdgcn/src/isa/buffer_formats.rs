//! The formats that a typed buffer access can name (LLVM's `AMDGPUAsmUtils.cpp`).
//!
//! GFX9 has one field for the sizes of the channels and one for their type. RDNA numbers the pairs that exist.

use crate::processor::Generation;

/// One normalized byte.
pub const DEFAULT: u8 = 1;

const SIZES: &str = "INVALID 8 16 8_8 32 16_16 10_11_11 11_11_10 10_10_10_2 2_10_10_10 8_8_8_8 32_32 16_16_16_16 \
    32_32_32 32_32_32_32 RESERVED_15";
const TYPES: &str = "UNORM SNORM USCALED SSCALED UINT SINT RESERVED_6 FLOAT";

/// For each size, a bit for each type that it can have.
const RDNA2_TYPES: [u8; 15] = [1, 0x3F, 0xBF, 0x3F, 0xB0, 0xBF, 0xBF, 0xBF, 0x3F, 0x3F, 0x3F, 0xB0, 0xBF, 0xB0, 0xB0];
const RDNA3_TYPES: [u8; 15] = [1, 0x3F, 0xBF, 0x3F, 0xB0, 0xBF, 0x80, 0x80, 0x33, 0x3F, 0x3F, 0xB0, 0xBF, 0xB0, 0xB0];

/// A format by GFX9's two numbers.
#[derive(Clone, Copy)]
pub struct Parts {
    pub sizes: u8,
    pub ty: u8,
}

fn position(names: &str, name: &str) -> Option<u8> {
    names.split(' ').position(|known| known == name).map(|index| index as u8)
}

impl Parts {
    pub const DEFAULT: Self = Self { sizes: DEFAULT, ty: 0 };

    /// With what `BUF_DATA_FORMAT_32`, `BUF_NUM_FORMAT_UINT` or `BUF_FMT_32_UINT` says.
    pub fn with(self, name: &str) -> Option<Self> {
        if let Some(sizes) = name.strip_prefix("BUF_DATA_FORMAT_") {
            return Some(Self { sizes: position(SIZES, sizes)?, ..self });
        }
        if let Some(ty) = name.strip_prefix("BUF_NUM_FORMAT_") {
            return Some(Self { ty: position(TYPES, ty)?, ..self });
        }
        let both = name.strip_prefix("BUF_FMT_")?;
        let (sizes, ty) = both.rsplit_once('_').unwrap_or((both, "UNORM"));
        Some(Self { sizes: position(SIZES, sizes)?, ty: position(TYPES, ty)? })
    }

    pub fn number(self, generation: Generation) -> Option<u8> {
        if !generation.is_rdna() {
            return Some(self.ty << 4 | self.sizes);
        }
        let table = if generation == Generation::Rdna2 { RDNA2_TYPES } else { RDNA3_TYPES };
        let types = table.get(usize::from(self.sizes)).filter(|&types| types >> self.ty & 1 == 1)?;
        let before: u32 = table[..self.sizes.into()].iter().map(|types| types.count_ones()).sum();
        Some((before + (types & !(!0 << self.ty)).count_ones()) as u8)
    }
}
