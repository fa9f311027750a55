//! The words of LLVM's text that the reader and the printer share, beyond those that the IR's own enums carry.

use warpsmith_ir::{BinaryOp, CallConv, CastOp, Flags, ModRef};

/// Any other convention is spelled `cc N`.
pub const CONVENTIONS: [(&str, CallConv); 26] = [
    ("ccc", CallConv::C),
    ("fastcc", CallConv::FAST),
    ("ptx_kernel", CallConv::PTX_KERNEL),
    ("amdgpu_kernel", CallConv::AMDGPU_KERNEL),
    ("spir_kernel", CallConv::SPIR_KERNEL),
    ("ptx_device", CallConv(72)),
    ("spir_func", CallConv(75)),
    ("coldcc", CallConv(9)),
    ("ghccc", CallConv(10)),
    ("anyregcc", CallConv(13)),
    ("preserve_mostcc", CallConv(14)),
    ("preserve_allcc", CallConv(15)),
    ("swiftcc", CallConv(16)),
    ("tailcc", CallConv(18)),
    ("preserve_nonecc", CallConv(21)),
    ("amdgpu_vs", CallConv(87)),
    ("amdgpu_gs", CallConv(88)),
    ("amdgpu_ps", CallConv(89)),
    ("amdgpu_cs", CallConv(90)),
    ("amdgpu_hs", CallConv(93)),
    ("amdgpu_ls", CallConv(95)),
    ("amdgpu_es", CallConv(96)),
    ("amdgpu_gfx", CallConv(100)),
    ("amdgpu_cs_chain", CallConv(104)),
    ("amdgpu_cs_chain_preserve", CallConv(105)),
    ("amdgpu_gfx_whole_wave", CallConv(124)),
];

/// In the order printed. A word that stands for several flags comes before its parts.
pub const FLAGS: [(&str, Flags); 16] = [
    ("inbounds", Flags::INBOUNDS.union(Flags::NUSW)),
    ("nusw", Flags::NUSW),
    ("nuw", Flags::NUW),
    ("nsw", Flags::NSW),
    ("exact", Flags::EXACT),
    ("disjoint", Flags::DISJOINT),
    ("nneg", Flags::NNEG),
    ("samesign", Flags::SAMESIGN),
    ("fast", Flags::FAST),
    ("reassoc", Flags::REASSOC),
    ("nnan", Flags::NNAN),
    ("ninf", Flags::NINF),
    ("nsz", Flags::NSZ),
    ("arcp", Flags::ARCP),
    ("contract", Flags::CONTRACT),
    ("afn", Flags::AFN),
];

pub const ADDRESS_FLAGS: Flags = Flags::INBOUNDS.union(Flags::NUSW).union(Flags::NUW);

/// The flags that an operator may carry.
pub fn binary_flags(op: BinaryOp) -> Flags {
    use BinaryOp::*;
    match op {
        Add | Sub | Mul | Shl => Flags::NUW | Flags::NSW,
        UDiv | SDiv | LShr | AShr => Flags::EXACT,
        Or => Flags::DISJOINT,
        URem | SRem | And | Xor => Flags::empty(),
        FAdd | FSub | FMul | FDiv | FRem => Flags::FAST,
    }
}

/// The flags that a cast may carry.
pub fn cast_flags(op: CastOp) -> Flags {
    match op {
        CastOp::Trunc => Flags::NUW | Flags::NSW,
        CastOp::ZExt | CastOp::UiToFp => Flags::NNEG,
        CastOp::FpTrunc | CastOp::FpExt => Flags::FAST,
        _ => Flags::empty(),
    }
}

/// The words of `nofpclass`. A word that stands for several classes comes before its parts.
pub const FLOAT_CLASSES: [(&str, u16); 16] = [
    ("all", 0x3FF),
    ("nan", 0x003),
    ("snan", 0x001),
    ("qnan", 0x002),
    ("inf", 0x204),
    ("ninf", 0x004),
    ("pinf", 0x200),
    ("zero", 0x060),
    ("nzero", 0x020),
    ("pzero", 0x040),
    ("sub", 0x090),
    ("nsub", 0x010),
    ("psub", 0x080),
    ("norm", 0x108),
    ("nnorm", 0x008),
    ("pnorm", 0x100),
];

/// The words of `memory`, in the order of their numbers in bitcode.
pub const ACCESSES: [(&str, ModRef); 4] =
    [("none", ModRef::NONE), ("read", ModRef::READ), ("write", ModRef::WRITE), ("readwrite", ModRef::BOTH)];

pub fn meaning<T: Copy>(table: &[(&str, T)], word: &[u8]) -> Option<T> {
    table.iter().find(|&&(spelling, _)| spelling.as_bytes() == word).map(|&(_, meaning)| meaning)
}

pub fn word_for<T: PartialEq>(table: &[(&'static str, T)], meaning: T) -> Option<&'static str> {
    table.iter().find(|(_, other)| *other == meaning).map(|&(spelling, _)| spelling)
}

/// Whether a byte may stand in a keyword, or in a name without quotes.
#[inline]
pub fn is_name_byte(byte: u8) -> bool {
    static TABLE: [bool; 256] = {
        let mut table = [false; 256];
        let mut index = 0;
        while index < table.len() {
            table[index] = matches!(index as u8, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'$' | b'.' | b'_');
            index += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}
