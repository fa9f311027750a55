//! A cursor over the dotted words of an intrinsic's name.
//!
//! Words are written with their leading dot, as PTX modifiers are, so most go from the name into the instruction
//! unchanged, and an absent one is the empty string.

/// A word or run of words, with its leading dot; or the empty string.
pub(crate) type Word = &'static str;

/// What is left of a name. A method that does not match consumes nothing.
pub(crate) struct Name<'a> {
    rest: &'a str,
}

impl<'a> Name<'a> {
    /// Splits a name into its first word, which has no dot, and the rest.
    pub fn split(name: &'a str) -> (&'a str, Self) {
        let (head, rest) = name.split_at(name.find('.').unwrap_or(name.len()));
        (head, Self { rest })
    }

    /// Consumes these whole words if they come next.
    pub fn eat(&mut self, words: &str) -> bool {
        match self.rest.strip_prefix(words) {
            Some(rest) if rest.is_empty() || rest.starts_with('.') => {
                self.rest = rest;
                true
            }
            _ => false,
        }
    }

    pub fn expect(&mut self, words: &str) -> Option<()> {
        self.eat(words).then_some(())
    }

    /// The words if they come next, or else the empty string.
    pub fn optional(&mut self, words: Word) -> Word {
        self.renamed(words, words)
    }

    /// `modifier` if the words come next, or else the empty string.
    pub fn renamed(&mut self, words: &str, modifier: Word) -> Word {
        when(self.eat(words), modifier)
    }

    /// The first of the choices that comes next.
    pub fn one_of(&mut self, choices: &[Word]) -> Option<Word> {
        choices.iter().copied().find(|words| self.eat(words))
    }

    /// The value beside the first of the choices that comes next.
    pub fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(words, _)| self.eat(words)).map(|&(_, value)| value)
    }

    /// Consumes the next word if `read` makes something of it.
    pub fn read<T>(&mut self, read: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let (word, after) = Self::split(self.rest.strip_prefix('.')?);
        let value = read(word)?;
        *self = after;
        Some(value)
    }

    /// The number in a word like `.x4` or `.envreg31`.
    pub fn numbered(&mut self, prefix: &str) -> Option<u32> {
        self.read(|word| decimal(word.strip_prefix(prefix)?))
    }

    /// Whether this text comes anywhere in the rest.
    pub fn mentions(&self, text: &str) -> bool {
        self.rest.contains(text)
    }

    pub fn is_finished(&self) -> bool {
        self.rest.is_empty()
    }

    /// Whether only mangled types remain, as in `.i32.p0`. The declaration says what the types really are.
    pub fn is_overload_suffix(&self) -> bool {
        let starts_with = |word: &str, prefix: &str| {
            word.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        };
        // A typed pointer spells out its pointee, whose name may hold anything.
        let mut words = self.rest.split('.').skip(1).take_while(|word| !starts_with(word, "p"));
        words.all(|word| ["i", "f", "bf", "v"].iter().any(|prefix| starts_with(word, prefix)))
    }
}

/// A number in its one usual spelling, with no sign or leading zero.
pub(crate) fn decimal(digits: &str) -> Option<u32> {
    if digits != "0" && digits.starts_with(['0', '+']) { None } else { digits.parse().ok() }
}

/// The modifier if the condition holds, or else the empty string.
pub(crate) const fn when(condition: bool, modifier: Word) -> Word {
    if condition { modifier } else { "" }
}
