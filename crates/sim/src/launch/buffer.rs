//! Typed, shaped arrays held as the little-endian bytes that a device sees.

use super::LaunchError;
use crate::bits::{read_le, sign_extend};
use crate::float::Format;

/// The type of a buffer's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Element {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    F32,
    F64,
}

impl Element {
    pub const ALL: [Element; 12] = {
        use Element::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64]
    };

    /// The size in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub(super) fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub(super) fn format(self) -> Option<Format> {
        match self {
            Self::F16 => Some(Format::F16),
            Self::F32 => Some(Format::F32),
            Self::F64 => Some(Format::F64),
            _ => None,
        }
    }

    /// The number that an element's bits stand for, rounded if it is a large integer.
    pub(super) fn number(self, bits: u64) -> f64 {
        match self.format() {
            Some(format) => format.to_f64(bits),
            None if self.is_signed() => sign_extend(bits, self.size() as u32 * 8) as f64,
            None => bits as f64,
        }
    }

    /// The exact value of an element that is not a float.
    pub(super) fn integer(self, bits: u64) -> Option<i128> {
        let value = if self.is_signed() { sign_extend(bits, self.size() as u32 * 8).into() } else { bits.into() };
        self.format().is_none().then_some(value)
    }

    /// An element as text, with enough digits to tell it from its neighbours.
    pub(super) fn show(self, bits: u64) -> String {
        match self {
            Self::F16 | Self::F32 => format!("{:?}", self.number(bits) as f32),
            Self::F64 => format!("{:?}", self.number(bits)),
            _ if self.is_signed() => sign_extend(bits, self.size() as u32 * 8).to_string(),
            _ => bits.to_string(),
        }
    }
}

impl std::fmt::Display for Element {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// An array in row-major order. Its bytes always fill its shape exactly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    element: Element,
    shape: Vec<u64>,
    bytes: Vec<u8>,
}

impl Buffer {
    /// Fails unless `bytes` holds exactly the elements of `shape`.
    pub fn new(element: Element, shape: Vec<u64>, bytes: Vec<u8>) -> Result<Self, LaunchError> {
        let size = shape.iter().try_fold(element.size() as u64, |size, &extent| size.checked_mul(extent));
        let buffer = Buffer { element, shape, bytes };
        if size != Some(buffer.bytes.len() as u64) {
            return Err(LaunchError::Invalid(format!("{} bytes do not make {}", buffer.bytes.len(), buffer.layout())));
        }
        Ok(buffer)
    }

    /// A one-dimensional buffer from the bits of each element.
    pub fn from_bits(element: Element, elements: impl IntoIterator<Item = u64>) -> Self {
        let bytes: Vec<u8> =
            elements.into_iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(element.size())).collect();
        Buffer { element, shape: vec![(bytes.len() / element.size()) as u64], bytes }
    }

    pub fn element(&self) -> Element {
        self.element
    }

    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    /// The bits of each element, zero-extended.
    pub fn bits(&self) -> impl Iterator<Item = u64> {
        self.bytes.chunks_exact(self.element.size()).map(read_le)
    }

    pub(super) fn same_layout(&self, other: &Buffer) -> bool {
        self.element == other.element && self.shape == other.shape
    }

    /// The type and shape as text, such as `f32[4, 8]`.
    pub(super) fn layout(&self) -> String {
        format!("{}{:?}", self.element, self.shape)
    }
}
