//! Reading inputs, and writing outputs so that a failure leaves what was there before. `-` is the standard stream.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use warpsmith_ir::limits;

use crate::{Error, Input, Output};

pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

/// What messages call an input.
pub fn name(path: &Path) -> String {
    if is_standard(path) { "<stdin>".into() } else { path.display().to_string() }
}

pub fn read(path: &Path) -> Result<Vec<u8>, Error> {
    if is_standard(path) { limits::read_stream(io::stdin(), 0) } else { limits::read_file(path) }
        .map_err(|cause| Error::input(format_args!("cannot read {}: {cause}", name(path))))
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
    Draft::of(path, bytes)?.publish()
}

/// Writes all the files or none.
pub fn write_folder(folder: &Path, files: impl Iterator<Item = (String, Vec<u8>)>) -> Result<(), Error> {
    fs::create_dir_all(folder).map_err(|cause| unwritable(folder, &cause))?;
    let drafts: Vec<Draft> =
        files.map(|(name, bytes)| Draft::of(&folder.join(name), &bytes)).collect::<Result<_, _>>()?;
    drafts.into_iter().try_for_each(Draft::publish)
}

/// A finished file beside the place that it is for. If it is dropped, nothing is left of it.
pub struct Draft(Option<(NamedTempFile, PathBuf)>);

fn unwritable(path: &Path, cause: &io::Error) -> Error {
    let name = if is_standard(path) { "to standard output".into() } else { path.display().to_string() };
    Error::input(format_args!("cannot write {name}: {cause}"))
}

impl Draft {
    /// What is not a plain file, such as `/dev/null`, is written through at once.
    pub fn of(path: &Path, bytes: &[u8]) -> Result<Self, Error> {
        let write = || {
            if is_standard(path) {
                return io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()).map(|()| None);
            }
            let place = match fs::symlink_metadata(path) {
                Ok(link) if link.is_symlink() && path.is_file() => path.canonicalize()?,
                Ok(other) if !other.is_file() => return fs::write(path, bytes).map(|()| None),
                _ => path.into(),
            };
            let folder = place.parent().unwrap_or(Path::new(""));
            let mut draft =
                tempfile::Builder::new().prefix(".warpsmith").make_in(folder, |draft| File::create_new(draft))?;
            draft.as_file_mut().write_all(bytes)?;
            Ok(Some((draft, place)))
        };
        write().map(Self).map_err(|cause| unwritable(path, &cause))
    }

    pub fn publish(self) -> Result<(), Error> {
        let Some((draft, place)) = self.0 else { return Ok(()) };
        // Renaming over a file makes ext4 flush the new one, which takes as long as compiling a small kernel.
        _ = fs::remove_file(&place);
        draft.persist(&place).map(drop).map_err(|failure| unwritable(&place, &failure.error))
    }
}

/// The environment that this command is installed in, if it was started by its path. For the Python package's script,
/// the running program is an interpreter that may be elsewhere.
pub fn own_environment() -> Vec<PathBuf> {
    let started =
        std::env::args_os().take(2).map(PathBuf::from).filter(|path| path.file_stem() == Some("warpsmith".as_ref()));
    started.filter_map(|path| Some(path.parent()?.parent()?.into())).collect()
}
