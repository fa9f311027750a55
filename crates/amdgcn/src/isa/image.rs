//! The fields of an image instruction.

/// Numbered as the `DIM` field is.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Dimension {
    D1,
    D2,
    D3,
    Cube,
    D1Array,
    D2Array,
}

impl Dimension {
    const ALL: [Self; 6] = [Self::D1, Self::D2, Self::D3, Self::Cube, Self::D1Array, Self::D2Array];

    /// As the intrinsics spell it.
    pub fn name(self) -> &'static str {
        ["1d", "2d", "3d", "cube", "1darray", "2darray"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|dimension| dimension.name() == name)
    }

    pub fn coordinates(self) -> usize {
        match self {
            Self::D1 => 1,
            Self::D2 | Self::D1Array => 2,
            Self::D3 | Self::Cube | Self::D2Array => 3,
        }
    }

    /// Whether the last coordinate picks a layer. GFX9 is told only this.
    pub fn is_layered(self) -> bool {
        matches!(self, Self::Cube | Self::D1Array | Self::D2Array)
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
