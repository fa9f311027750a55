//! Small edits to LLVM's text that mostly leave it readable, and often valid.
//!
//! Changing bytes at random rarely gets past the reader. These edits swap a word for another of its kind, so they reach
//! the verifier and the passes with what a faulty front end would write.

use crate::dice::Dice;

/// Words that can stand for one another.
const KINDS: &[&str] = &[
    "add sub mul udiv sdiv urem srem shl lshr ashr and or xor",
    "fadd fsub fmul fdiv frem",
    "eq ne ugt uge ult ule sgt sge slt sle",
    "oeq one ogt oge olt ole ord uno ueq une",
    "zext sext trunc bitcast fptosi fptoui sitofp uitofp fpext fptrunc ptrtoint inttoptr addrspacecast",
    "nsw nuw exact inbounds volatile fast contract afn",
    "unordered monotonic acquire release acq_rel seq_cst",
    "xchg nand max min umax umin fmax fmin uinc_wrap udec_wrap usub_sat",
    "internal private weak linkonce_odr available_externally external common appending extern_weak",
    "ptx_kernel amdgpu_kernel fastcc ptx_device amdgpu_ps",
    "noinline alwaysinline optnone convergent noreturn noduplicate",
    "global constant",
    "undef poison zeroinitializer null true false",
];
const TYPES: &str = "i1,i2,i7,i8,i16,i24,i32,i33,i64,i65,i128,i200,half,bfloat,float,double,fp128,ptr,ptr addrspace(3),\
    ptr addrspace(5),<1 x i32>,<2 x i1>,<3 x i8>,<2 x i16>,<5 x i32>,<2 x i64>,<3 x half>,<4 x float>,<2 x double>,\
    <2 x ptr>,<9 x i5>,{},[0 x i8],[3 x i16],{ double }";
const NUMBERS: &str = "0 1 -1 2 3 4 5 7 8 15 16 31 32 33 63 64 127 128 255 256 1024 65535 65536 2147483647 -2147483648 \
    4294967295 4294967296 9223372036854775807 -9223372036854775808";
/// How many words away a replacement for a name is looked for.
const REACH: u32 = 120;

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || "%@!._-".contains(character)
}

/// Words, and single characters between them.
fn pieces(mut text: &str) -> Vec<&str> {
    let next = || {
        let end = text.find(|character| !is_in_word(character)).unwrap_or(text.len());
        let piece;
        (piece, text) = text.split_at(end.max(text.chars().next()?.len_utf8()));
        Some(piece)
    };
    std::iter::from_fn(next).collect()
}

fn is_type(word: &str) -> bool {
    TYPES.split(',').any(|known| known == word)
        || word.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok())
}

/// One edit, chosen by the seed.
pub fn mutate(text: &str, seed: u64) -> String {
    let dice = Dice::new(seed);
    if dice.one_in(5) {
        return move_lines(text, &dice);
    }
    let mut pieces = pieces(text);
    for _ in 0..pieces.len().min(64) {
        let at = dice.below(pieces.len() as u32) as usize;
        let old = pieces[at];
        let Some(new) = replacement(&pieces, at, &dice).filter(|&new| new != old) else { continue };
        // A type or a number changed everywhere keeps the module consistent.
        if !old.starts_with(['%', '@', '!']) && (dice.flip() || is_type(old) && !dice.one_in(4)) {
            for piece in pieces.iter_mut().filter(|piece| **piece == old) {
                *piece = new;
            }
        }
        pieces[at] = new;
        break;
    }
    pieces.concat()
}

fn replacement<'a>(pieces: &[&'a str], at: usize, dice: &Dice) -> Option<&'a str> {
    let old = pieces[at];
    let one_of = |list: &'static str, separator| dice.pick(&Vec::from_iter(list.split(separator)));
    let is_defined_here = pieces.get(at + 2) == Some(&"=");
    match old.chars().next()? {
        '%' | '@' | '!' if is_defined_here => None,
        '%' if dice.one_in(4) => Some(dice.pick(&["undef", "poison", "zeroinitializer", one_of(NUMBERS, ' ')])),
        sigil @ ('%' | '@' | '!') => {
            let near = pieces.iter().skip(at.saturating_sub(REACH as usize)).take(REACH as usize * 5 / 4);
            dice.pick_late(near.copied().filter(|piece| piece.starts_with(sigil)))
        }
        _ if old.parse::<i128>().is_ok() => Some(one_of(NUMBERS, ' ')),
        _ if is_type(old) => Some(one_of(TYPES, ',')),
        _ => KINDS.iter().find(|kind| kind.split(' ').any(|word| word == old)).map(|kind| one_of(kind, ' ')),
    }
}

fn move_lines(text: &str, dice: &Dice) -> String {
    let mut lines = Vec::from_iter(text.split('\n'));
    let from = dice.below(lines.len() as u32) as usize;
    let line = if dice.one_in(4) { lines[from] } else { lines.remove(from) };
    if !dice.one_in(3) {
        lines.insert((from + dice.below(17) as usize).saturating_sub(8).min(lines.len()), line);
    }
    lines.join("\n")
}
