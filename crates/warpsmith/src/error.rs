//! The public error, and how a place in the input or the module becomes text.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use warpsmith_ir as ir;

/// Quoting a line copies it several times, and one line can be the whole input.
const LONGEST_QUOTED_LINE: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The options are wrong.
    Usage,
    /// The input is invalid, or needs something that the target does not have.
    Input,
    /// A bug in warpsmith.
    Internal,
    /// The input states another version of NVVM IR than `-nvvmir-version` allows.
    Version,
}

/// Why a compile was refused. It displays as the cause followed by the place.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    position: Option<(usize, usize)>,
    symbol: Option<String>,
    /// The lines that show where.
    place: String,
    log: String,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause alone, on one line.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The line and column in text input, each counted from 1.
    pub fn position(&self) -> Option<(usize, usize)> {
        self.0.position
    }

    /// The function or variable at fault, spelled like `@kernel`.
    pub fn symbol(&self) -> Option<&str> {
        self.0.symbol.as_deref()
    }

    /// What debugging flags wrote before the error.
    pub fn log(&self) -> &str {
        &self.0.log
    }

    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        let place = String::new();
        let log = String::new();
        Self(Box::new(Details { kind, message, position: None, symbol: None, place, log }))
    }

    pub(crate) fn usage(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub(crate) fn input(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    pub(crate) fn with_log(mut self, log: String) -> Self {
        self.0.log = log;
        self
    }

    /// A reader's error, with the line that it points to.
    pub(crate) fn in_text(cause: &ir::Error, name: &str, input: &[u8]) -> Self {
        let mut error = Self::input(cause);
        let Some(offset) = cause.offset else {
            error.0.place = format!(" --> {name}");
            return error;
        };
        let (before, after) = input.split_at(offset.min(input.len()));
        let is_newline = |byte: &u8| *byte == b'\n';
        let line = 1 + before.iter().filter(|byte| is_newline(byte)).count();
        let left = before.rsplit(is_newline).next().unwrap_or_default();
        let right = after.split(is_newline).next().unwrap_or_default();
        let column =
            1 + left.utf8_chunks().map(|chunk| chunk.valid().chars().count() + chunk.invalid().len()).sum::<usize>();
        error.0.position = Some((line, column));
        if left.len() + right.len() > LONGEST_QUOTED_LINE {
            error.0.place = format!(" --> {name}:{line}:{column}");
            return error;
        }

        let left = String::from_utf8_lossy(left);
        let right = String::from_utf8_lossy(right);
        let word = right.find([' ', '\t', '\r', ',', ')']).unwrap_or(right.len());
        let text = format!("{left}{}", right.trim_end_matches('\r'));
        let snippet = Snippet::source(&text)
            .line_start(line)
            .path(name)
            .annotation(AnnotationKind::Primary.span(left.len()..left.len() + word));
        let rendered = Renderer::plain().render(&[Level::ERROR.primary_title("").element(snippet)]);
        error.0.place = rendered.split_once('\n').map_or("", |(_title, place)| place).into();
        error
    }

    /// An error of the verifier or a pass, with its function and instruction.
    pub(crate) fn in_module(cause: &ir::Error, name: &str, module: &ir::Module) -> Self {
        let mut error = Self::input(cause);
        error.0.place = format!(" --> {name}");
        let Some(symbol) = cause.symbol else { return error };
        let spelled = module.display(symbol);
        error.0.place += &format!(", in {spelled}");
        error.0.symbol = Some(spelled);
        let mut source = module.symbols[symbol].prototype().and_then(|prototype| prototype.subprogram);
        if let (Some(instruction), Some(function)) = (cause.instruction, &module.bodies[symbol]) {
            source = function.location(instruction).or(source);
            error.0.place +=
                &format!("\n  |  {}", warpsmith_llvm::print_instruction(module, function, instruction).trim());
        }
        error.0.place += &describe_place(&ir::SourceMap::new(module), source);
        error
    }
}

/// A line for a place in the user's source, and one for each call that it was inlined at. Each starts with a newline.
pub(crate) fn describe_place(sources: &ir::SourceMap, place: Option<ir::Md>) -> String {
    let places = place.into_iter().flat_map(|place| sources.inlining(place)).filter(|place| place.line > 0);
    let line =
        |(depth, place)| format!("\n --> {}{}", if depth > 0 { "inlined at " } else { "" }, sources.spell(place));
    places.enumerate().map(line).collect()
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { message, place, .. } = &*self.0;
        write!(f, "{message}{}{place}", if place.is_empty() { "" } else { "\n" })
    }
}

impl std::error::Error for Error {}

/// Keeps a bug from unwinding into the host's process.
pub(crate) fn contain_panics<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::new(ErrorKind::Internal, format_args!("internal compiler error: {}", cause.unwrap_or("no message"))))
    })
}
