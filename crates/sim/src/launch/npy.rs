//! NumPy's `.npy` format, for little-endian arrays of plain numbers.
//!
//! The header is a Python literal with three fixed keys. The `npyz` crate reads it with a general Python parser that
//! needs a C compiler to build and trusts the file's sizes, so the three values are picked out here instead.

use super::{Buffer, Element, LaunchError};
use crate::bits::read_le;

const MAGIC: &[u8] = b"\x93NUMPY";
const ZIP_MAGIC: &[u8] = b"PK";
/// NumPy pads the header so that the data starts at a multiple of this.
const DATA_ALIGNMENT: usize = 64;

impl Buffer {
    /// Reads the contents of a `.npy` file.
    pub fn from_npy(file: &[u8]) -> Result<Buffer, LaunchError> {
        let invalid = |message: &str| LaunchError::Invalid(message.into());
        if file.starts_with(ZIP_MAGIC) {
            return Err(invalid(
                "this is a zip archive, such as .npz or a torch.save file; save one array with numpy.save",
            ));
        }
        let (header, data) = split(file).ok_or_else(|| invalid("not a .npy file, or one that is cut short"))?;
        let descr = between(header, "descr", '\'', '\'').ok_or_else(|| invalid("the header has no plain `descr`"))?;
        let element = Element::ALL
            .into_iter()
            .find(|&element| descr.strip_prefix(['<', '|', '=']) == Some(&type_code(element)))
            .ok_or_else(|| invalid(&format!("type `{descr}` is not a little-endian integer or float")))?;
        let shape = shape(header).ok_or_else(|| invalid("the header has no valid `shape`"))?;
        if shape.len() > 1 && value(header, "fortran_order").is_some_and(|order| order.starts_with("True")) {
            return Err(invalid("the array is in Fortran order; save it in C order"));
        }
        Buffer::new(element, shape, data.to_vec())
    }

    /// The contents of a `.npy` file that holds this buffer.
    pub fn to_npy(&self) -> Vec<u8> {
        let order = if self.element().size() == 1 { '|' } else { '<' };
        let code = type_code(self.element());
        let shape: String = self.shape().iter().map(|extent| format!("{extent},")).collect();
        let header = format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({shape}), }}");
        let (version, length_size) = if header.len() + DATA_ALIGNMENT <= u16::MAX.into() { (1, 2) } else { (2, 4) };
        let header_start = MAGIC.len() + 2 + length_size;
        let data_start = (header_start + header.len() + 1).next_multiple_of(DATA_ALIGNMENT);
        let length = (data_start - header_start).to_le_bytes();
        let mut file = [MAGIC, &[version, 0], &length[..length_size], header.as_bytes()].concat();
        file.resize(data_start - 1, b' ');
        file.push(b'\n');
        file.extend_from_slice(self.bytes());
        file
    }
}

fn type_code(element: Element) -> String {
    let kind = match element {
        Element::Bool => 'b',
        _ if element.format().is_some() => 'f',
        _ if element.is_signed() => 'i',
        _ => 'u',
    };
    format!("{kind}{}", element.size())
}

fn split(file: &[u8]) -> Option<(&str, &[u8])> {
    let (length, rest) = match file.strip_prefix(MAGIC)? {
        [1, _, rest @ ..] => rest.split_at_checked(2)?,
        [2 | 3, _, rest @ ..] => rest.split_at_checked(4)?,
        _ => return None,
    };
    let (header, data) = rest.split_at_checked(read_le(length) as usize)?;
    Some((str::from_utf8(header).ok()?, data))
}

/// The header from the value of `key` onwards.
fn value<'a>(header: &'a str, key: &str) -> Option<&'a str> {
    Some(header.split_once(key)?.1.split_once(':')?.1.trim_start())
}

fn between<'a>(header: &'a str, key: &str, open: char, close: char) -> Option<&'a str> {
    Some(value(header, key)?.strip_prefix(open)?.split_once(close)?.0)
}

fn shape(header: &str) -> Option<Vec<u64>> {
    let extents = between(header, "shape", '(', ')')?.split(',').map(str::trim);
    extents.filter(|extent| !extent.is_empty()).map(|extent| extent.parse().ok()).collect()
}
