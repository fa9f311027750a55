//! Reading inputs, and writing outputs so that a failure leaves what was there before. `-` is the standard stream.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use warpsmith_ir::limits::INPUT_BYTES;

use crate::{Error, Input, Output};

pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

/// What messages call an input.
pub fn name(path: &Path) -> String {
    if is_standard(path) { "<stdin>".into() } else { path.display().to_string() }
}

pub fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let too_long = || io::Error::other(format!("it is past the limit of {INPUT_BYTES} bytes"));
    let read = || {
        let (source, size): (Box<dyn Read>, u64) = if is_standard(path) {
            (Box::new(io::stdin()), 0)
        } else {
            let file = File::open(path)?;
            let size = file.metadata()?.len();
            (Box::new(file), size)
        };
        if size > INPUT_BYTES {
            return Err(too_long());
        }
        let (mut source, mut bytes) = (source.take(INPUT_BYTES), Vec::with_capacity(size as usize));
        source.read_to_end(&mut bytes)?;
        if bytes.len() as u64 == INPUT_BYTES && source.into_inner().read(&mut [0])? > 0 {
            Err(too_long())
        } else {
            Ok(bytes)
        }
    };
    read().map_err(|cause| Error::input(format_args!("cannot read {}: {cause}", name(path))))
}

/// The files of a program, read whole.
pub struct Program(Vec<(String, Vec<u8>, bool)>);

impl Program {
    pub fn read(modules: &[PathBuf], libraries: &[PathBuf]) -> Result<Self, Error> {
        let paths = modules.iter().map(|path| (path, false)).chain(libraries.iter().map(|path| (path, true)));
        paths.map(|(path, is_library)| Ok((name(path), read(path)?, is_library))).collect::<Result<_, _>>().map(Self)
    }

    pub fn inputs(&self) -> Vec<Input<'_>> {
        self.0
            .iter()
            .map(|(name, bytes, is_library)| Input { name: name.into(), bytes, is_library: *is_library })
            .collect()
    }
}

pub fn warn(warning: &impl std::fmt::Display) {
    _ = writeln!(io::stderr(), "warning: {warning}");
}

/// Shows an output's log and warnings, and writes its code.
pub fn deliver(output: &Output, path: Option<&Path>) -> Result<(), Error> {
    _ = io::stderr().write_all(output.log.as_bytes());
    output.warnings.iter().for_each(warn);
    path.map_or(Ok(()), |path| write(path, &output.code))
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    if is_standard(path) {
        let written = io::stdout().write_all(bytes).and_then(|()| io::stdout().flush());
        return written.map_err(|cause| Error::input(format_args!("cannot write to standard output: {cause}")));
    }
    replace(path, bytes).map_err(|cause| Error::input(format_args!("cannot write {}: {cause}", path.display())))
}

/// Writes beside the file and moves that into its place. What is not a plain file, such as `/dev/null`, is written through.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(link) if link.is_symlink() && path.is_file() => return replace(&path.canonicalize()?, bytes),
        Ok(other) if !other.is_file() => return fs::write(path, bytes),
        _ => {}
    }
    let folder = path.parent().unwrap_or(Path::new(""));
    let mut draft = tempfile::Builder::new().prefix(".warpsmith").make_in(folder, |draft| File::create_new(draft))?;
    draft.as_file_mut().write_all(bytes)?;
    // Renaming over a file makes ext4 flush the new one, which takes as long as compiling a small kernel.
    _ = fs::remove_file(path);
    draft.persist(path).map(drop).map_err(|failure| failure.error)
}
