//! Every opcode of every format, decoded by the simulator and by `llvm-objdump`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;

use anyhow::{Result, ensure};
use warpsmith_sim::amdgcn::CodeObject;

use super::Llvm;

/// An instruction of each format with opcode zero, and the first bit and the width of the opcode.
type Format = (u128, u32, u32);

const SHORT: &[Format] = &[
    (0xbe80_0000, 8, 8),
    (0x8000_0000, 23, 7),
    (0xbf00_0000, 16, 7),
    (0xb000_0000, 23, 5),
    (0xbf80_0000, 16, 7),
    (0x7e00_0100, 9, 8),
    (0x0000_0100, 25, 6),
    (0x7c00_0100, 17, 8),
];

/// VOP3, VOP3P, DS, SMEM, global and buffer.
fn long_formats(processor: &str) -> [Format; 6] {
    let vop3 = (0xd400_0000, 16, 10);
    let vop3p = (0xcc00_0000, 16, if processor.starts_with("gfx125") { 8 } else { 7 });
    let ds = (0xd800_0000, 18, 8);
    let smem = (0xf400_0000, 18, 8);
    let buffer = (0xe000_0000, 18, 8);
    match processor.get(..5) {
        Some("gfx10") => [vop3, vop3p, ds, smem, (0x7d_0000_dc00_8000, 18, 7), buffer],
        Some("gfx11") => [vop3, vop3p, ds, smem, (0x7c_0000_dc02_0000, 18, 7), buffer],
        Some("gfx12") => [vop3, vop3p, ds, (smem.0, 13, 6), (0xee00_007c, 14, 8), (0x80_0000_c400_0000, 14, 8)],
        _ => {
            let vop3 = (0xd000_0000, 16, 10);
            let vop3p = (0xd380_0000, 16, 7);
            let global = (0x7f_0000_dc00_8000, 18, 7);
            [vop3, vop3p, (ds.0, 17, 8), (0xc000_0000, 18, 8), global, (buffer.0, 18, 7)]
        }
    }
}

/// LLVM wants the fields of sources that an opcode lacks to be zero, so the vector formats are tried with one source,
/// two and three, and with what packed instructions have for no modifiers.
const SOURCES: [u128; 5] = {
    let one = 0x120 << 32;
    let two = 0x140 << 41;
    let three = 0x160 << 50;
    [one, one | two, one | two | three, one | two | 1 << 14 | 3 << 59, one | two | three | 1 << 14 | 3 << 59]
};

/// Each instruction is a function by itself, in this many bytes. `s_nop`s bring the disassembler back into step.
const STRIDE: u64 = 32;
const S_NOP: u32 = 0xbf80_0000;

impl Llvm<'_> {
    /// Returns how many instructions both know. The simulator may know none that LLVM does not, or by another name.
    pub fn check_opcodes(&self) -> Result<usize> {
        let long = long_formats(&self.variant.name);
        let mut assembly =
            String::from(".amdgpu_metadata\namdhsa.version: [1, 2]\namdhsa.kernels: []\n.end_amdgpu_metadata\n");
        let mut count = 0;
        for (index, &(zero, low, width)) in long.iter().chain(SHORT).enumerate() {
            let operands = if index < 2 { &SOURCES[..] } else { &[0] };
            for bits in (0..1 << width).flat_map(|opcode| operands.iter().map(move |rest| zero | opcode << low | rest))
            {
                let [a, b, c] = [0, 32, 64].map(|low| (bits >> low) as u32);
                let padding = STRIDE / 4 - 3;
                writeln!(assembly, ".type f{count},@function\nf{count}: .long {a}, {b}, {c}\n.size f{count}, 12")?;
                writeln!(assembly, ".fill {padding}, 4, {S_NOP}")?;
                count += 1;
            }
        }
        let object = self.assemble(&assembly)?;
        let theirs = self.disassemble(&object)?;
        let mut agreed = BTreeMap::new();
        for (address, name) in CodeObject::load(&fs::read(&object)?)?.instructions() {
            let (Ok(name), Some(text), 0) = (name, theirs.get(&address), address % STRIDE) else { continue };
            let mnemonic = text.split(' ').next().unwrap_or_default();
            let is_same = [mnemonic.trim_end_matches("_e32"), mnemonic.trim_end_matches("_e64")].contains(&&*name);
            ensure!(is_same || mnemonic == ".long", "`{name}` is `{text}` to llvm-objdump");
            *agreed.entry(name).or_default() |= is_same;
        }
        let unknown = Vec::from_iter(agreed.iter().filter(|&(_, agrees): &(_, &bool)| !agrees).map(|(name, _)| name));
        ensure!(unknown.is_empty(), "llvm-objdump does not know {unknown:?}");
        Ok(agreed.values().filter(|&&agrees| agrees).count())
    }
}
