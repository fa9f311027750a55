//! Reading inputs and writing outputs. `-` is the standard stream.
//!
//! An output is written into its file, so that links, modes and open handles stay as they are. That happens only once
//! every output of the command is complete and could be opened, and never to a file that the command has read.
//!
//! A write that fails leaves no file half written. What lies past a file's old end is written first, since that is what
//! runs out of room, and is cut off again if it does. A file whose old bytes are then partly overwritten is emptied.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;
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

/// Shows an output's log and warnings.
pub fn show(output: &Output) {
    _ = io::stderr().write_all(output.log.as_bytes());
    output.warnings.iter().for_each(warn);
}

pub fn print(text: impl AsRef<[u8]>) -> Result<(), Error> {
    write(&[(Path::new("-"), text.as_ref())], &[])
}

/// Writes all the outputs, or none if any cannot be opened or is one of `inputs`.
pub fn write(outputs: &[(&Path, &[u8])], inputs: &[PathBuf]) -> Result<(), Error> {
    let mut opened = Vec::<Destination>::new();
    for &(path, _) in outputs {
        let destination = Destination::open(path).map_err(|cause| unwritable(path, &cause))?;
        if let Sink::Plain(handle) = &destination.sink {
            if let Some(input) = inputs.iter().find(|input| plain_file(input).as_ref() == Some(handle)) {
                let output = path.display();
                let input = name(input);
                return Err(Error::usage(format_args!("writing {output} would destroy the input {input}")));
            }
            if opened.iter().any(|other| matches!(&other.sink, Sink::Plain(other) if other == handle)) {
                return Err(Error::usage(format_args!("{} is named for two outputs", path.display())));
            }
        }
        opened.push(destination);
    }
    for (destination, &(path, bytes)) in opened.iter_mut().zip(outputs) {
        destination.grow(bytes).map_err(|cause| unwritable(path, &cause))?;
    }
    for (destination, &(path, bytes)) in opened.iter_mut().zip(outputs) {
        destination.fill(bytes).map_err(|cause| unwritable(path, &cause))?;
    }
    for destination in &mut opened {
        destination.created = None;
    }
    Ok(())
}

pub fn write_folder(folder: &Path, files: &[(String, Vec<u8>)], inputs: &[PathBuf]) -> Result<(), Error> {
    fs::create_dir_all(folder).map_err(|cause| unwritable(folder, &cause))?;
    let paths = Vec::from_iter(files.iter().map(|(name, _)| folder.join(name)));
    let outputs = paths.iter().zip(files).map(|(path, (_, bytes))| (path.as_path(), bytes.as_slice()));
    write(&Vec::from_iter(outputs), inputs)
}

fn unwritable(path: &Path, cause: &io::Error) -> Error {
    let name = if is_standard(path) { "to standard output".into() } else { path.display().to_string() };
    Error::input(format_args!("cannot write {name}: {cause}"))
}

/// The identity of an input that is a plain file. Opening a pipe again could block.
fn plain_file(path: &Path) -> Option<Handle> {
    match is_standard(path) {
        true => Handle::stdin().ok(),
        false => path.is_file().then(|| Handle::from_path(path).ok())?,
    }
}

/// An open output. Dropping it undoes an unfinished write.
struct Destination<'a> {
    sink: Sink,
    /// A file that was not there before, and goes again unless all is written.
    created: Option<&'a Path>,
    /// While a plain file is being written, how many of its old bytes are intact.
    intact: Option<u64>,
}

enum Sink {
    Plain(Handle),
    /// A device or a pipe.
    Special(File),
    Standard,
}

impl<'a> Destination<'a> {
    fn open(path: &'a Path) -> io::Result<Self> {
        // The shell has chosen whether this appends, and opening the file again would not.
        if is_standard(path) || ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"].map(Path::new).contains(&path) {
            return Ok(Self { sink: Sink::Standard, created: None, intact: None });
        }
        let created = fs::symlink_metadata(path).is_err().then_some(path);
        let file = File::options().write(true).create(true).truncate(false).open(path)?;
        let sink = if file.metadata()?.is_file() { Sink::Plain(Handle::from_file(file)?) } else { Sink::Special(file) };
        Ok(Self { sink, created, intact: None })
    }

    /// Writes those of the bytes that lie past the end of a plain file.
    fn grow(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Sink::Plain(handle) = &self.sink else { return Ok(()) };
        let mut file = handle.as_file();
        let old_length = file.seek(SeekFrom::End(0))?;
        self.intact = Some(old_length);
        file.write_all(split(bytes, old_length).1)
    }

    /// Writes the bytes that [`Self::grow`] left.
    fn fill(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.sink {
            // Emptying the file first makes ext4 flush it, which takes as long as compiling a small kernel.
            Sink::Plain(handle) => {
                let file = handle.as_file_mut();
                let old_length = self.intact.replace(0).expect("the file has been grown");
                file.rewind()?;
                file.write_all(split(bytes, old_length).0)?;
                file.set_len(bytes.len() as u64)?;
                self.intact = None;
                Ok(())
            }
            Sink::Special(file) => file.write_all(bytes),
            Sink::Standard => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
        }
    }
}

impl Drop for Destination<'_> {
    fn drop(&mut self) {
        if let (Sink::Plain(handle), Some(length)) = (&self.sink, self.intact) {
            _ = handle.as_file().set_len(length);
        }
        if let Some(path) = self.created {
            _ = fs::remove_file(path);
        }
    }
}

/// The bytes before a file's end, and those past it.
fn split(bytes: &[u8], length: u64) -> (&[u8], &[u8]) {
    bytes.split_at(length.min(bytes.len() as u64) as usize)
}

/// The environment that this command is installed in, if it was started by its path. For the Python package's script,
/// the running program is an interpreter that may be elsewhere.
pub fn own_environment() -> Vec<PathBuf> {
    let started =
        std::env::args_os().take(2).map(PathBuf::from).filter(|path| path.file_stem() == Some("warpsmith".as_ref()));
    started.filter_map(|path| Some(path.parent()?.parent()?.into())).collect()
}
