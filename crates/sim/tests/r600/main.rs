//! The R600 simulator on llc's bytes, and on those bytes with one thing wrong.
//!
//! `cypress.txt` and `cayman.txt` are what llc 22 makes of `kernel.ll`: each word beside its line of the listing.

use warpsmith_sim::launch::{Buffer, Element, Launch};
use warpsmith_sim::r600;
use warpsmith_sim::runtime::Limits;

const THREADS: u32 = 128;

struct Kernel {
    machine: u32,
    words: Vec<u64>,
    registers: u32,
    stack: u32,
    lds_words: u32,
}

impl Kernel {
    fn parse(machine: u32, registers: u32, listing: &str) -> Self {
        let words = listing.lines().map(|line| u64::from_str_radix(&line[..16], 16).unwrap()).collect();
        Kernel { machine, words, registers, stack: 2, lds_words: THREADS }
    }

    fn cypress() -> Self {
        Self::parse(9, 4, include_str!("cypress.txt"))
    }

    fn cayman() -> Self {
        Self::parse(15, 3, include_str!("cayman.txt"))
    }

    fn with(mut self, address: usize, edit: impl Fn(u64) -> u64) -> Self {
        self.words[address] = edit(self.words[address]);
        self
    }

    /// A 32-bit ELF file with one function, `k`.
    fn object(&self) -> Vec<u8> {
        let bytes = |words: &[u32]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
        let text = Vec::from_iter(self.words.iter().flat_map(|word| word.to_le_bytes()));
        // Each section's name, type, link and contents.
        let sections = [
            (0, 0, 0, Vec::new()),
            (0, 3, 0, b"\0k\0.text\0.AMDGPU.config\0".to_vec()),
            (3, 1, 0, text),
            (9, 1, 0, bytes(&[0x288D4, self.registers | self.stack << 8, 0x288E8, self.lds_words])),
            (0, 2, 1, bytes(&[0, 0, 0, 0, 1, 0, 0, 0x12 | 2 << 16])),
        ];
        let mut file =
            bytes(&[0x464C_457F, 0x01_0101, 0, 0, 1 | 224 << 16, 1, 0, 0, 52, self.machine, 52, 40 << 16, 5 | 1 << 16]);
        let mut offset = 52 + 40 * sections.len() as u32;
        for (name, kind, link, contents) in &sections {
            file.extend(bytes(&[*name, *kind, 0, 0, offset, contents.len() as u32, *link, 0, 1, 16]));
            offset += contents.len() as u32;
        }
        file.extend(sections.into_iter().flat_map(|section| section.3));
        file
    }

    #[track_caller]
    fn fails(&self, cause: &str) {
        let error = run(&self.object()).expect_err("it should fail");
        assert!(error.contains(cause), "`{cause}` is not in: {error}");
    }
}

fn run(object: &[u8]) -> Result<Vec<u64>, String> {
    let launch = Launch::new("k", [1; 3], [THREADS, 1, 1])
        .arg(Buffer::from_bits(Element::U32, (0..THREADS).map(|t| (3 * t).into())));
    let outcome = r600::run(object, &launch, Limits::steps(3000)).map_err(|error| error.to_string())?;
    Ok(outcome.buffers[&0].bits().collect())
}

#[test]
fn llcs_code_gives_the_right_answer() {
    let sum = |t: u32| (0..=t).fold(3 * t, |sum, _| sum.wrapping_mul(3 * t).wrapping_add(1000));
    let expected = Vec::from_iter((0..THREADS).map(|t| u64::from(sum(t ^ 127))));
    for kernel in [Kernel::cypress(), Kernel::cayman()] {
        assert_eq!(run(&kernel.object()).as_ref(), Ok(&expected));
    }
}

#[test]
fn what_is_not_declared_cannot_be_used() {
    Kernel { registers: 3, ..Kernel::cypress() }.fails("undeclared register: T3");
    Kernel { stack: 1, ..Kernel::cypress() }.fails("stack overflow");
    Kernel { lds_words: THREADS - 1, ..Kernel::cayman() }.fails("out-of-bounds");
}

#[test]
fn a_bundle_must_fit_its_slots() {
    const LAST: u64 = 1 << 31;
    let multiply = Kernel::cypress().words[24];
    Kernel::cypress().with(23, |_| multiply & !LAST).fails("no slot is left");
    Kernel::cayman().with(24, |_| 0x0000_0c80_0000_4800).fails("missing from one of the slots");
    Kernel::cypress().with(31, |write| write | 1 << 61).fails("outside slot x");
    Kernel::cypress().with(28, |test| test & !LAST).fails("runs past its clause");
}

#[test]
fn a_bundle_must_fit_its_read_ports() {
    Kernel::cayman().with(33, |xor| xor & !(7 << 50)).fails("two registers through one port");
    // CNDE_INT T1.X, KC0[0].X, KC0[1].X, KC0[2].X
    Kernel::cypress().with(18, |_| 0x0023_8082_8010_2080).fails("more than two pairs of constants");
    Kernel::cypress().with(24, |multiply| multiply | 4 << 50).fails("a bank swizzle that its slot does not");
}

#[test]
fn nothing_outlives_a_clause() {
    Kernel::cypress().with(16, |shift| shift | 254).fails("forwards from a slot");
    Kernel::cypress().with(16, |shift| shift | 1 << 9).fails("index register that its clause has not set");
    Kernel::cypress().with(16, |shift| shift | 3 << 29).fails("predicate that its clause has not set");
    Kernel::cypress().with(0, |clause| clause & !(3 << 30)).fails("has not locked");
    Kernel::cypress().with(38, |pop| pop & !0xFF).fails("left in the queue");
}

#[test]
fn a_damaged_object_never_panics() {
    let object = Kernel::cypress().object();
    let flips = (0..8 * object.len()).step_by(5).map(|bit| {
        let mut damaged = object.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        damaged
    });
    let refused = flips
        .chain((0..object.len()).step_by(7).map(|length| object[..length].to_vec()))
        .filter(|damaged| run(damaged).is_err());
    assert!(refused.count() > object.len() / 7);
}
