//! The fields of an image instruction.

use super::{Opcode, Traits};
use crate::processor::{Features, Generation, Subtarget};

/// Numbered as the `DIM` field is.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Dimension {
    D1,
    D2,
    D3,
    Cube,
    D1Array,
    D2Array,
    D2Msaa,
    D2MsaaArray,
}

impl Dimension {
    pub const ALL: [Self; 8] =
        [Self::D1, Self::D2, Self::D3, Self::Cube, Self::D1Array, Self::D2Array, Self::D2Msaa, Self::D2MsaaArray];

    /// As the assembler spells it.
    pub fn name(self) -> &'static str {
        ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"][self as usize]
    }

    /// By its name in an intrinsic. Those with several samples are only for inline assembly.
    pub fn named(name: &str) -> Option<Self> {
        let index = ["1d", "2d", "3d", "cube", "1darray", "2darray"].iter().position(|&known| known == name)?;
        Some(Self::ALL[index])
    }

    pub fn coordinates(self) -> usize {
        match self {
            Self::D1 => 1,
            Self::D2 | Self::D1Array => 2,
            Self::D3 | Self::Cube | Self::D2Array | Self::D2Msaa => 3,
            Self::D2MsaaArray => 4,
        }
    }

    /// Whether the last coordinate picks a layer. GFX9 is told only this.
    pub fn is_layered(self) -> bool {
        matches!(self, Self::Cube | Self::D1Array | Self::D2Array | Self::D2MsaaArray)
    }

    /// How many coordinates have gradients.
    pub fn axes(self) -> usize {
        self.coordinates() - usize::from(self.is_layered())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Image {
    pub dimension: Dimension,
    /// A bit for each channel.
    pub dmask: u8,
    /// The coordinates count texels.
    pub unorm: bool,
    /// The coordinates have 16 bits.
    pub a16: bool,
    /// The data has 16 bits.
    pub d16: bool,
}

impl Image {
    pub const PLAIN: Self = Self { dimension: Dimension::D1, dmask: 0, unorm: false, a16: false, d16: false };

    /// The VGPRs of an instruction's texel. A gather has one channel of four texels.
    pub fn data_dwords(self, op: Opcode, subtarget: Subtarget) -> usize {
        let channels = if op.gathers(subtarget.generation()) { 4 } else { self.dmask.count_ones().max(1) as usize };
        if self.d16 && subtarget.has(Features::D16_FORMATS) { channels.div_ceil(2) } else { channels }
    }
}

impl Opcode {
    /// From RDNA3 on, `image_msaa_load` does so from four samples.
    pub fn gathers(self, generation: Generation) -> bool {
        self == Self::ImageMsaaLoad && generation >= Generation::Rdna3
            || self.newest_name().starts_with("image_gather4")
    }

    /// The SGPRs of an image instruction's sampler.
    pub fn sampler_dwords(self) -> usize {
        if self.has(Traits::SAMPLES) && self != Self::ImageMsaaLoad { 4 } else { 0 }
    }
}
