//! The one error type of the compiler: a cause, and the place that it points to.

use std::fmt;

use crate::{Symbol, Value};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Boxed, so that a `Result` on a hot path stays in registers.
#[derive(Clone, Debug)]
pub struct Error(Box<Diagnostic>);

/// What an [`Error`] holds. The outermost caller, who has the input and the module, turns the place into text.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub message: String,
    /// A byte offset into text input.
    pub offset: Option<usize>,
    pub symbol: Option<Symbol>,
    /// An instruction of `symbol`.
    pub instruction: Option<Value>,
}

impl Error {
    #[cold]
    pub fn new(message: impl fmt::Display) -> Self {
        Self(Box::new(Diagnostic { message: message.to_string(), offset: None, symbol: None, instruction: None }))
    }

    /// Puts what was being done before the cause.
    pub fn explained(mut self, doing: impl fmt::Display) -> Self {
        self.0.message = format!("{doing}: {}", self.0.message);
        self
    }

    /// Points at a place in the text, unless the error has one already.
    pub fn at_offset(mut self, offset: usize) -> Self {
        self.0.offset.get_or_insert(offset);
        self
    }

    /// Points at an instruction, unless the error has one already.
    pub fn at(mut self, instruction: Value) -> Self {
        if self.0.symbol.is_none() {
            self.0.instruction.get_or_insert(instruction);
        }
        self
    }

    /// Points at a function or variable, unless the error has one already.
    pub fn within(mut self, symbol: Symbol) -> Self {
        self.0.symbol.get_or_insert(symbol);
        self
    }
}

impl std::ops::Deref for Error {
    type Target = Diagnostic;

    fn deref(&self) -> &Diagnostic {
        &self.0
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Makes an [`Error`] from a format string.
#[macro_export]
macro_rules! error {
    ($($format:tt)*) => { $crate::Error::new(format_args!($($format)*)) };
}

/// Returns an [`Error`] made from a format string.
#[macro_export]
macro_rules! bail {
    ($($format:tt)*) => { return Err($crate::error!($($format)*)) };
}

/// Returns an [`Error`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($format:tt)*) => {
        if !$condition {
            $crate::bail!($($format)*);
        }
    };
}
