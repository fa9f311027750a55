//! A test case, which is one `.ll` file: its first line gives the settings, and those give the launch.
//!
//! Every kernel takes the same five pointers first. The rest of its arguments, and the contents of its buffers, come
//! from the settings' `data` seed.

use std::path::Path;
use std::str::FromStr;
use std::{fmt, fs, io};

use warpsmith::{OptLevel, Options};
use warpsmith_ir::{DataLayout, Module, Pointee};
use warpsmith_llvm::ReadOptions;
use warpsmith_sim::launch::{Arg, Buffer, Element, Launch};

use crate::dice::Dice;
use crate::listing::KERNEL;

/// The bytes of `%in` that each thread may read, starting [`INPUT_STRIDE`] bytes after its neighbour's.
pub const INPUT_BYTES: u32 = 256;
pub const INPUT_STRIDE: u32 = 32;
/// Each thread's share of `%out`, where it leaves its results.
pub const OUTPUT_BYTES: u32 = 1024;
/// Each thread's share of `%scratch`, which `%alias` reaches too, [`ALIAS_OFFSET`] bytes further on.
pub const SCRATCH_BYTES: u32 = 160;
pub const ALIAS_OFFSET: u32 = 16;
/// The first bytes of `%counters`, which all threads update at once.
pub const COUNTER_BYTES: u32 = 64;
/// Each block's share of the rest, through which its threads talk.
pub const MAILBOX_BYTES: u32 = 512;
/// The most threads in a block: enough for two waves of any size.
pub const MAX_THREADS: u32 = 66;
const MAX_BLOCKS: u32 = 8;

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Settings {
    pub arch: String,
    /// From 0 to 3.
    pub level: u32,
    pub blocks: u32,
    pub threads: u32,
    pub data: u64,
    /// Flags of `llc` that force rare paths of the compiler.
    pub flags: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Case {
    pub settings: Settings,
    pub ir: String,
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { arch, level, blocks, threads, data, flags } = &self.settings;
        write!(f, "; arch={arch} level={level} blocks={blocks} threads={threads} data={data}")?;
        for flag in flags {
            write!(f, " {flag}")?;
        }
        write!(f, "\n{}", self.ir)
    }
}

impl FromStr for Case {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (header, ir) = text.split_once('\n').unwrap_or((text, ""));
        let field = |key: &str| {
            let found = header.split_whitespace().find_map(|field| field.strip_prefix(key)?.strip_prefix('='));
            found.ok_or_else(|| format!("the first line has no `{key}=`"))
        };
        let number = |key, most: u64| {
            field(key)?
                .parse()
                .ok()
                .filter(|&number| number <= most)
                .ok_or_else(|| format!("`{key}` must be a number up to {most}"))
        };
        let settings = Settings {
            arch: field("arch")?.into(),
            level: number("level", 3)? as u32,
            blocks: number("blocks", MAX_BLOCKS.into())? as u32,
            threads: number("threads", MAX_THREADS.into())? as u32,
            data: number("data", u64::MAX)?,
            flags: header.split_whitespace().filter(|field| field.starts_with('-')).map(str::to_owned).collect(),
        };
        Ok(Case { settings, ir: ir.into() })
    }
}

impl Case {
    /// How to compile it, with the checker on after every pass.
    pub fn options(&self) -> Result<Options, warpsmith::Error> {
        let level = [OptLevel::O0, OptLevel::O1, OptLevel::O2, OptLevel::O3][self.settings.level.min(3) as usize];
        let options = Options::new().arch(&self.settings.arch).level(level).flag("-verify-each")?;
        self.settings.flags.iter().try_fold(options, |options, flag| options.flag(flag))
    }

    pub fn module(&self) -> Result<Module, String> {
        let options = ReadOptions {
            keep_names: true,
            keep_variables: false,
            keep_alignments: true,
            layout: &|_, stated| Ok(DataLayout::parse(stated)?),
        };
        warpsmith_llvm::read(self.ir.as_bytes(), &options).map_err(|error| {
            let line = error
                .offset
                .map(|offset| self.ir[self.ir[..offset].rfind('\n').map_or(0, |end| end + 1)..].lines().next());
            format!("{error}\n{}", line.flatten().unwrap_or_default())
        })
    }

    pub(crate) fn launch(&self, module: &Module) -> Result<Launch, String> {
        /// Far more than the generator passes.
        const MAX_ARGUMENT_BYTES: u64 = 1 << 16;
        let Settings { blocks, threads, data, .. } = self.settings;
        let kernel = module.find(&KERNEL[1..]).filter(|&kernel| module.symbols[kernel].prototype().is_some());
        let kernel = kernel.ok_or_else(|| format!("there is no function {KERNEL}"))?;
        // Each argument has dice of its own, so that fewer threads still see the same data.
        let words = |argument: usize| {
            let dice = Dice::new(Dice::new(data).bits() ^ argument as u64);
            std::iter::repeat_with(move || interesting_word(&dice))
        };
        let buffer = |argument, bytes: u32| Buffer::from_bits(Element::U64, words(argument).take(bytes as usize / 8));
        let mut launch = Launch::new(&KERNEL[1..], [blocks, 1, 1], [threads, 1, 1])
            .arg(buffer(0, INPUT_BYTES + blocks * threads * INPUT_STRIDE))
            .arg(Buffer::from_bits(
                Element::U64,
                (0..blocks * threads * OUTPUT_BYTES / 8).map(|_| 0x5555_5555_5555_5555),
            ))
            .arg(buffer(2, blocks * threads * SCRATCH_BYTES))
            .arg(Arg::Alias { of: 2, offset: ALIAS_OFFSET.into() })
            .arg(buffer(4, COUNTER_BYTES + blocks * MAILBOX_BYTES));
        for (index, &ty) in module.signature(kernel).params.iter().enumerate().skip(launch.args.len()) {
            let attributes = module.prototype(kernel).attributes.param(index);
            let ty = attributes.pointee(Pointee::ByVal).or(attributes.pointee(Pointee::ByRef)).unwrap_or(ty);
            let size = module.types.size(ty).min(MAX_ARGUMENT_BYTES) as usize;
            let mut bytes = Vec::from_iter(words(index).flat_map(u64::to_le_bytes).take(size));
            for bit in (ty.lane_bits() as usize..8 * size).filter(|_| ty.is_int()) {
                bytes[bit / 8] &= !(1 << (bit % 8));
            }
            launch.args.push(Arg::Value(bytes));
        }
        Ok(launch)
    }

    /// Writes `kernel.ll`, and a `launch.toml` with its buffers for `warpsmith run` and `warpsmith check`.
    pub fn write(&self, directory: &Path) -> io::Result<()> {
        fs::create_dir_all(directory)?;
        fs::write(directory.join("kernel.ll"), self.to_string())?;
        let launch = self.module().and_then(|module| self.launch(&module)).map_err(io::Error::other)?;
        let mut toml = format!("kernel = {:?}\ngrid = {:?}\nblock = {:?}\n", launch.kernel, launch.grid, launch.block);
        for (index, arg) in launch.args.iter().enumerate() {
            let keys = match arg {
                Arg::Value(bytes) => {
                    format!("bytes = \"{}\"", String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))))
                }
                Arg::Alias { of, offset } => format!("alias = {of}\noffset = {offset}"),
                Arg::Buffer { initial, .. } => {
                    fs::write(directory.join(format!("arg{index}.npy")), initial.to_npy())?;
                    format!("buffer = \"arg{index}.npy\"")
                }
            };
            toml += &format!("\n[[arg]]\n{keys}\n");
        }
        fs::write(directory.join("launch.toml"), toml)
    }
}

/// Bits that are often at some edge, whether they are read as integers or as floats.
fn interesting_word(dice: &Dice) -> u64 {
    let moderate = || f64::from(dice.below(4001) as i32 - 2000) / f64::from(dice.pick(&[1, 2, 8, 7]));
    let half = || match dice.below(8) {
        0 => dice.pick(&[0, 1, u32::MAX, 1 << 31, u32::MAX >> 1, 0x7f80_0000, 0xff80_0000, 0x8000_8000, 0x7c00_7f80]),
        1 => (dice.below(33) as i32 - 16) as u32,
        2 | 3 => (moderate() as f32).to_bits(),
        _ => dice.bits() as u32,
    };
    match dice.below(10) {
        0 => dice.pick(&[0, 1, u64::MAX, 1 << 63, u64::MAX >> 1, 0x7ff << 52]),
        1 => (dice.bits() as i64 >> dice.below(64)) as u64,
        2 => moderate().to_bits(),
        _ => u64::from(half()) << 32 | u64::from(half()),
    }
}
