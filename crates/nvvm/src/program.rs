//! A program: the modules added to it, and the result and log of its last compile.

use warpsmith::{ErrorKind, Input};

use crate::options;
use crate::status::Status;

#[derive(Default)]
pub struct Program {
    modules: Vec<Module>,
    pub result: Vec<u8>,
    pub log: String,
}

struct Module {
    name: String,
    bytes: Vec<u8>,
    is_lazy: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Verify,
    Compile,
}

impl Program {
    pub fn add(&mut self, name: String, mut source: &[u8], is_lazy: bool) -> Status {
        // C callers often count the terminator of a text module. Bitcode comes in whole words.
        if !source.starts_with(b"BC\xC0\xDE")
            && !source.starts_with(b"\xDE\xC0\x17\x0B")
            && !source.starts_with(b"!<arch>")
        {
            source = source.strip_suffix(b"\0").unwrap_or(source);
        }
        let mut bytes = Vec::new();
        if bytes.try_reserve_exact(source.len()).is_err() {
            return Status::OutOfMemory;
        }
        bytes.extend_from_slice(source);
        self.modules.push(Module { name, bytes, is_lazy });
        Status::Success
    }

    pub fn run(&mut self, action: Action, flags: &[String]) -> Status {
        let (status, log) = self.attempt(action, flags).map_or_else(|failure| failure, |log| (Status::Success, log));
        // The log is a C string, and a message may quote any byte of the input.
        self.log = log.replace('\0', "\\0");
        status
    }

    /// Returns the log.
    fn attempt(&mut self, action: Action, flags: &[String]) -> Result<String, (Status, String)> {
        if action == Action::Compile {
            self.result.clear();
        }
        let options = options::parse(flags).map_err(|cause| (Status::InvalidOption, format!("error: {cause}")))?;
        if self.modules.iter().all(|module| module.is_lazy) {
            return Err((Status::NoModuleInProgram, "error: the program has no module, lazy ones aside".into()));
        }
        let inputs = Vec::from_iter(self.modules.iter().map(Module::input));
        let outcome = match action {
            Action::Verify => warpsmith::verify(&inputs, &options).map(|()| Vec::new()),
            Action::Compile => warpsmith::compile_all(&inputs, &options).map(|output| {
                self.result = output.code;
                output.warnings
            }),
        };
        let warnings = outcome.map_err(|error| {
            let status = match error.kind() {
                ErrorKind::Usage => Status::InvalidOption,
                ErrorKind::Version => Status::IrVersionMismatch,
                _ if action == Action::Verify => Status::InvalidIr,
                _ => Status::Compilation,
            };
            (status, format!("error: {error}"))
        })?;
        Ok(warnings.iter().map(|warning| format!("warning: {warning}\n")).collect())
    }
}

impl Module {
    fn input(&self) -> Input<'_> {
        if self.is_lazy { Input::library(&self.name, &self.bytes) } else { Input::module(&self.name, &self.bytes) }
    }
}
