//! The processors that PTX can target, and the versions of PTX itself.

use std::fmt;
use std::str::FromStr;

use Variant::{Architecture, Family, Portable};

/// A version of PTX, as ten times its number: 87 is 8.7.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct PtxVersion(pub u32);

impl PtxVersion {
    /// Whether NVIDIA has released this version, from 3.2, the oldest that we write, to 9.5.
    pub const fn known(self) -> bool {
        matches!(self.0, 32 | 40..=43 | 50..=51 | 60..=65 | 70..=78 | 80..=88 | 90..=95)
    }
}

impl fmt::Display for PtxVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0 / 10, self.0 % 10)
    }
}

/// How much portability a target gives up for features.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Variant {
    /// Runs on every later processor.
    Portable,
    /// The suffix `f`: runs on later processors of the same family.
    Family,
    /// The suffix `a`: runs on this architecture alone.
    Architecture,
}

/// Each processor's number and variant, and the PTX version that introduced it.
#[rustfmt::skip]
const PROCESSORS: &[(u8, Variant, u8)] = &[
    (20, Portable, 32), (21, Portable, 32),
    (30, Portable, 32), (32, Portable, 40), (35, Portable, 32), (37, Portable, 41),
    (50, Portable, 40), (52, Portable, 41), (53, Portable, 42),
    (60, Portable, 50), (61, Portable, 50), (62, Portable, 50),
    (70, Portable, 60), (72, Portable, 61), (75, Portable, 63),
    (80, Portable, 70), (86, Portable, 71), (87, Portable, 74), (88, Portable, 90), (89, Portable, 78),
    (90, Portable, 78), (90, Architecture, 80),
    (100, Portable, 86), (100, Architecture, 86), (100, Family, 88),
    (101, Portable, 86), (101, Architecture, 86), (101, Family, 88),
    (103, Portable, 88), (103, Architecture, 88), (103, Family, 88),
    (107, Portable, 94), (107, Architecture, 94), (107, Family, 94),
    (110, Portable, 90), (110, Architecture, 90), (110, Family, 90),
    (120, Portable, 87), (120, Architecture, 87), (120, Family, 88),
    (121, Portable, 88), (121, Architecture, 88), (121, Family, 88),
];

/// A target of PTX, such as `sm_90a`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Processor(u8);

impl Processor {
    pub(crate) const COUNT: usize = PROCESSORS.len();

    /// Every processor, oldest first.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> + Clone {
        (0..Self::COUNT).map(Self::from_index)
    }

    /// The number in its name: 90 for `sm_90a`.
    pub const fn sm(self) -> u32 {
        PROCESSORS[self.index()].0 as u32
    }

    /// The oldest version of PTX that can name it.
    pub const fn least_ptx(self) -> PtxVersion {
        PtxVersion(PROCESSORS[self.index()].2 as u32)
    }

    const fn suffix(self) -> &'static str {
        match self.variant() {
            Portable => "",
            Family => "f",
            Architecture => "a",
        }
    }

    pub(crate) const fn variant(self) -> Variant {
        PROCESSORS[self.index()].1
    }

    /// The number of the first processor of its family.
    pub(crate) const fn family(self) -> u32 {
        match self.sm() {
            // PTX 9.0 renamed it to sm_110.
            101 => 110,
            sm => sm / 10 * 10,
        }
    }

    pub(crate) const fn from_index(index: usize) -> Self {
        Self(index as u8)
    }

    pub(crate) const fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.sm(), self.suffix())
    }
}

impl fmt::Debug for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Processor {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let rest = name.strip_prefix("sm_").filter(|rest| !rest.starts_with(['0', '+'])).unwrap_or("");
        let (number, suffix) = rest.split_at(rest.trim_end_matches(['a', 'f']).len());
        let sm = number.parse().ok();
        Self::all().find(|processor| Some(processor.sm()) == sm && processor.suffix() == suffix).ok_or_else(|| {
            let known: Vec<_> = Self::all().map(|processor| processor.to_string()).collect();
            format!("unknown NVIDIA processor `{name}`; the known ones are {}", known.join(", "))
        })
    }
}
