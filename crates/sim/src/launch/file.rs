//! Reads `launch.toml` and the buffers that it names.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Arg, Buffer, Element, Launch, LaunchError, Tolerance};
use crate::float::Rounding;

const VERSION: i64 = 1;

/// Read on its own first, so that a newer file is refused for its version and not for a new key.
#[derive(Deserialize)]
struct Versioned {
    version: Option<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LaunchTable {
    #[serde(rename = "version")]
    _version: Option<i64>,
    kernel: String,
    grid: Vec<u32>,
    block: Vec<u32>,
    #[serde(default)]
    shared: u32,
    #[serde(default)]
    arg: Vec<ArgTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ArgTable {
    r#type: Option<Element>,
    value: Option<Number>,
    bytes: Option<String>,
    buffer: Option<String>,
    expect: Option<String>,
    rtol: Option<f64>,
    atol: Option<f64>,
    alias: Option<usize>,
    offset: Option<u64>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged, expecting = "expected a number")]
enum Number {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

impl Launch {
    /// Reads and validates a launch file. Buffer files are relative to it.
    pub fn read(path: &Path) -> Result<Launch, LaunchError> {
        Ok(Launch::read_with_paths(path)?.0)
    }

    /// Also gives the paths of the buffer files.
    pub fn read_with_paths(path: &Path) -> Result<(Launch, Vec<PathBuf>), LaunchError> {
        let malformed = |message: String| LaunchError::Malformed { path: path.into(), message };
        let bytes = read_file(path)?;
        warpsmith_ir::refuse_utf16(&bytes).map_err(|cause| malformed(cause.into()))?;
        let text = String::from_utf8(bytes).map_err(|_| malformed("not UTF-8 text".into()))?;
        Launch::parse_with_paths(&text, path.parent().unwrap_or(Path::new(""))).map_err(|error| match error {
            LaunchError::Invalid(message) => malformed(message),
            other => other,
        })
    }

    /// Parses and validates the text of a launch file whose buffer files are relative to `directory`.
    pub fn parse(text: &str, directory: &Path) -> Result<Launch, LaunchError> {
        Ok(Launch::parse_with_paths(text, directory)?.0)
    }

    fn parse_with_paths(text: &str, directory: &Path) -> Result<(Launch, Vec<PathBuf>), LaunchError> {
        let syntax = |error: toml::de::Error| LaunchError::Invalid(error.to_string().trim_end().into());
        let version = toml::from_str::<Versioned>(text).map_err(syntax)?.version.unwrap_or(VERSION);
        if version != VERSION {
            return Err(LaunchError::Invalid(format!("version {version} is not supported, only version {VERSION}")));
        }
        let table: LaunchTable = toml::from_str(text).map_err(syntax)?;
        let mut launch = Launch::new(table.kernel, extents("grid", table.grid)?, extents("block", table.block)?);
        launch.shared = table.shared;
        for (index, arg) in table.arg.iter().enumerate() {
            launch.args.push(arg.resolve(directory).map_err(|error| match error {
                LaunchError::Invalid(message) => LaunchError::Invalid(format!("argument {index}: {message}")),
                other => other,
            })?);
        }
        launch.validate()?;
        let files = table.arg.iter().flat_map(|arg| [&arg.buffer, &arg.expect]).flatten();
        Ok((launch, files.map(|file| directory.join(file)).collect()))
    }
}

impl ArgTable {
    fn resolve(&self, directory: &Path) -> Result<Arg, LaunchError> {
        let invalid = |message: &str| Err(LaunchError::Invalid(message.into()));
        let has_tolerance = self.rtol.is_some() || self.atol.is_some();
        if self.buffer.is_none() && (self.expect.is_some() || has_tolerance) {
            return invalid("`expect`, `rtol` and `atol` go only with `buffer`");
        }
        if self.alias.is_none() && self.offset.is_some() {
            return invalid("`offset` goes only with `alias`");
        }
        match (self.r#type, self.value, &self.bytes, &self.buffer, self.alias) {
            (Some(element), Some(value), None, None, None) => scalar(element, value).map(Arg::Value),
            (None, None, Some(digits), None, None) => hex(digits).map(Arg::Value),
            (None, None, None, Some(file), None) => Ok(Arg::Buffer {
                initial: read_buffer(&directory.join(file))?,
                expect: self.expect.as_ref().map(|file| read_buffer(&directory.join(file))).transpose()?,
                tolerance: has_tolerance
                    .then(|| Tolerance { rtol: self.rtol.unwrap_or(0.0), atol: self.atol.unwrap_or(0.0) }),
            }),
            (None, None, None, None, Some(of)) => Ok(Arg::Alias { of, offset: self.offset.unwrap_or(0) }),
            _ => invalid("give exactly one of `type` with `value`, `bytes`, `buffer` and `alias`"),
        }
    }
}

fn extents(key: &str, numbers: Vec<u32>) -> Result<[u32; 3], LaunchError> {
    numbers.try_into().map_err(|_| LaunchError::Invalid(format!("`{key}` takes three numbers: x, y and z")))
}

fn scalar(element: Element, value: Number) -> Result<Vec<u8>, LaunchError> {
    let integer = |value: i128| {
        if let Some(format) = element.format() {
            return Ok(format.round_integer(value < 0, value.unsigned_abs() as u64, Rounding::NearestEven));
        }
        let count = if element == Element::Bool { 2 } else { 1i128 << (8 * element.size()) };
        let least = if element.is_signed() { -count / 2 } else { 0 };
        let fits = (least..least + count).contains(&value);
        fits.then_some(value as u64).ok_or_else(|| format!("{value} is out of range for {element}"))
    };
    let bits = match (value, element.format()) {
        (Number::Signed(value), _) => integer(value.into()),
        (Number::Unsigned(value), _) => integer(value.into()),
        (Number::Float(value), Some(format)) => Ok(format.round(value, Rounding::NearestEven)),
        (Number::Float(value), None) => Err(format!("{value:?} is not an integer, as {element} requires")),
    };
    let bits = bits.map_err(LaunchError::Invalid)?;
    // Rounding is expected of a float, but not that a number becomes infinite or vanishes.
    let written = match value {
        Number::Signed(value) => value as f64,
        Number::Unsigned(value) => value as f64,
        Number::Float(value) => value,
    };
    let stored = element.number(bits);
    if stored != written && (stored.is_infinite() || stored == 0.0) {
        return Err(LaunchError::Invalid(format!("{written:?} is out of range for {element}, and would be {stored}")));
    }
    Ok(bits.to_le_bytes()[..element.size()].to_vec())
}

fn hex(digits: &str) -> Result<Vec<u8>, LaunchError> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(&pair[0])? << 4 | digit(pair.get(1)?)?) as u8);
    let bytes: Option<_> = digits.as_bytes().chunks(2).map(byte).collect();
    bytes.ok_or_else(|| LaunchError::Invalid("`bytes` takes two hexadecimal digits for each byte".into()))
}

fn read_buffer(path: &Path) -> Result<Buffer, LaunchError> {
    Buffer::from_npy(&read_file(path)?)
        .map_err(|error| LaunchError::Malformed { path: path.into(), message: error.to_string() })
}

fn read_file(path: &Path) -> Result<Vec<u8>, LaunchError> {
    warpsmith_ir::limits::read_file(path).map_err(|source| LaunchError::Io { path: path.into(), source })
}
