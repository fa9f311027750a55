//! The source files that a report may quote.
//!
//! A module can name any path, and a report gets passed on. So a file is quoted only if the module proves by a checksum
//! that it was compiled from it, or the user has opened its folder.

use std::fs;
use std::path::{Path, PathBuf};

use md5::{Digest, Md5};
use sha1::Sha1;
use sha2::Sha256;
use warpsmith_ir::{Checksum, ChecksumKind, SourceMap};

use crate::Error;

/// A larger file is not source code.
const MOST_SOURCE_BYTES: u64 = 16 << 20;

pub struct Source {
    pub name: String,
    /// `None` if the file is not on this machine, or may not be quoted.
    pub lines: Option<Vec<String>>,
}

/// In the order of the files' numbers.
pub fn read(map: &SourceMap, folders: &[PathBuf]) -> Result<Vec<Source>, Error> {
    let resolve = |folder: &PathBuf| {
        folder.canonicalize().map_err(|cause| Error::usage(format_args!("--sources {}: {cause}", folder.display())))
    };
    let folders: Vec<PathBuf> = folders.iter().map(resolve).collect::<Result<_, _>>()?;
    let source = |(path, checksum): (&String, &Option<&Checksum>)| {
        let path = Path::new(path);
        let text = quotable(path, *checksum, &folders).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let lines = text.map(|text| text.lines().map(|line| line.trim().into()).collect());
        Source { name: path.file_name().unwrap_or_default().to_string_lossy().into(), lines }
    };
    Ok(map.paths().iter().zip(map.checksums()).map(source).collect())
}

fn quotable(path: &Path, checksum: Option<&Checksum>, folders: &[PathBuf]) -> Option<Vec<u8>> {
    // Neither `..` nor a link leads out of a folder.
    let path = path.canonicalize().ok()?;
    let is_open = folders.iter().any(|folder| path.starts_with(folder));
    let is_source = path.metadata().is_ok_and(|file| file.is_file() && (1..=MOST_SOURCE_BYTES).contains(&file.len()));
    if !is_source || !is_open && checksum.is_none() {
        return None;
    }
    fs::read(path).ok().filter(|bytes| is_open || checksum.is_some_and(|checksum| matches(checksum, bytes)))
}

fn matches(checksum: &Checksum, bytes: &[u8]) -> bool {
    let digits = match checksum.kind {
        ChecksumKind::Md5 => format!("{:x}", Md5::digest(bytes)),
        ChecksumKind::Sha1 => format!("{:x}", Sha1::digest(bytes)),
        ChecksumKind::Sha256 => format!("{:x}", Sha256::digest(bytes)),
    };
    digits.eq_ignore_ascii_case(&checksum.digits)
}
