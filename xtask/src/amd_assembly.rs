//! `cargo xtask amd-assembly`: inline assembly against LLVM's tests of its assembler.
//!
//! `llvm-mc` says which lines each processor has. A mnemonic counts as read once a kernel with one of its lines compiles.
//! Each line that needs no rewriting must also be encoded as `llvm-mc` encodes it, and printed so that it does.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use warpsmith::{Emit, Options};
use warpsmith_amdgcn::{Subtarget, plain_mnemonic, reassemble};

use crate::amd_output::{assemble_each, spelled_bytes};

const PROCESSORS: &str = "gfx803,gfx900,gfx908,gfx90a,gfx942,gfx950,gfx1010,gfx1030,gfx1100,gfx1200,gfx1250";

#[derive(clap::Args)]
pub struct Arguments {
    /// llvm/test/MC/AMDGPU
    folder: PathBuf,
    #[arg(long, value_delimiter = ',', default_value = PROCESSORS)]
    arch: Vec<String>,
    /// Compile every line, and list those that are refused
    #[arg(short, long)]
    verbose: bool,
}

fn mnemonic(line: &str) -> &str {
    line.split_whitespace().next().unwrap_or_default()
}

/// Each register or range of the three files that a line names: its letter and its numbers.
fn registers(line: &str) -> impl Iterator<Item = (&str, std::ops::RangeInclusive<u32>)> {
    line.split(|c: char| !c.is_ascii_alphanumeric() && !"_[:".contains(c)).filter_map(|word| {
        let (file, range) = word.trim_start_matches('[').split_at_checked(1).filter(|parts| "vsa".contains(parts.0))?;
        let range = range.trim_start_matches('[');
        let (low, high) = range.split_once(':').unwrap_or((range, range));
        Some((file, low.parse().ok()?..=high.parse().ok()?))
    })
}

/// What two lines share if they differ only in their numbers. The sizes and the alignments of tuples still count.
fn shape(line: &str) -> (String, Vec<(usize, u32)>) {
    let operands = line[mnemonic(line).len()..].chars().filter(|c| !c.is_ascii_digit() && !c.is_whitespace());
    let tuples = registers(line).map(|(_, range)| (range.clone().count(), range.start() % 2)).filter(|it| it.0 > 1);
    (mnemonic(line).chars().chain([' ']).chain(operands).collect(), tuples.collect())
}

/// Compiles a kernel that gives a value to every register of a line.
fn compile(line: &str, processor: &str) -> Result<()> {
    let mut constraints = String::from("{vcc}");
    let mut arguments = String::from("i64 0");
    for (file, range) in registers(line) {
        constraints += &format!(",{{{file}[{}:{}]}}", range.start(), range.end());
        arguments += &format!(", <{} x i32> zeroinitializer", range.count());
    }
    let text = match mnemonic(line) {
        branch if branch == "s_branch" || branch.starts_with("s_cbranch_") => format!("{branch} 1f\\0A1:"),
        _ => line.replace('"', "\\22"),
    };
    let ir = format!(
        "target triple = \"amdgcn-amd-amdhsa\"
        define amdgpu_kernel void @k() {{
          call void asm sideeffect \"s_cmp_eq_u32 0, 0\\0A{text}\", \"{constraints}\"({arguments})
          ret void
        }}"
    );
    warpsmith::compile(ir.as_bytes(), &Options::new().arch(processor).emit(Emit::Object))?;
    Ok(())
}

/// The line in the encoding that we chose for it, and without the hints that we drop.
fn in_our_encoding(line: &str, ours: &str) -> String {
    let suffix = &mnemonic(ours)[plain_mnemonic(mnemonic(ours)).len()..];
    let operands = line[mnemonic(line).len()..].replace("matrix_a_reuse", "").replace("matrix_b_reuse", "");
    format!("{}{suffix}{operands}", plain_mnemonic(mnemonic(line)))
}

/// Whether we give the same results with other bytes.
fn has_another_encoding(line: &str, processor: &str) -> bool {
    let name = plain_mnemonic(mnemonic(line));
    let is_alias = matches!(name, "v_mul_lo_i32" | "v_fmaak_f64" | "v_fmamk_f64");
    let has_adjacent_coordinates = name.starts_with("image_") && line.contains("[v") && !processor.starts_with("gfx12");
    // A 16-bit float can be inline, or the literal.
    let has_either_constant = (name.ends_with("_bf16") || name.starts_with("v_s_")) && line.contains("0.5")
        || name.starts_with("s_cmp_") && line.contains("0x3800");
    // llvm-mc takes a longer form for a modifier, even if that changes nothing.
    let has_idle_modifier = ["fi:0", "byte_sel:0", "bound_ctrl:0"].iter().any(|idle| line.contains(idle))
        && (name.ends_with("_swap_b32") || name.starts_with("v_cvt_f32_") && name.ends_with('8'))
        || name.starts_with("s_dcache_discard") && line.contains("offset:0");
    // RDNA1 has no `hold_cnt`, whose bit we set.
    is_alias
        || has_adjacent_coordinates
        || has_either_constant
        || has_idle_modifier
        || processor.starts_with("gfx101") && line.contains("depctr_")
}

/// Returns how many lines were compared, and the differences.
fn compare_encodings(lines: &[(&str, String)], processor: &str) -> Result<(usize, Vec<String>)> {
    let subtarget = Subtarget::named(processor)?;
    let comparable = lines.iter().filter(|(line, _)| !has_another_encoding(line, processor));
    let read = Vec::from_iter(comparable.filter_map(|(line, bytes)| Some((line, bytes, reassemble(line, subtarget)?))));
    let printed = assemble_each(processor, read.iter().map(|(.., (text, _))| text))?;
    let respelled = assemble_each(processor, read.iter().map(|(line, _, (text, _))| in_our_encoding(line, text)))?;
    let mut differences = Vec::new();
    for (((line, original, (text, words)), printed), respelled) in read.iter().zip(printed).zip(respelled) {
        let ours = spelled_bytes(words);
        let theirs = respelled.as_ref().unwrap_or(original);
        if ours != *theirs {
            differences.push(format!("`{line}` is {theirs} to llvm-mc, and {ours} to us"));
        } else if printed.as_ref() != Some(&ours) {
            differences.push(format!("`{line}` is printed as `{text}`, which is {printed:?} to llvm-mc"));
        }
    }
    Ok((read.len(), differences))
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let mut paths = Vec::from_iter(fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path()));
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "s"));
        paths.sort();
        let sources: Vec<String> = paths.iter().map(fs::read_to_string).collect::<Result<_, _>>()?;
        let mut shapes = HashSet::new();
        let lines = sources.iter().flat_map(|source| source.lines());
        let lines = lines.map(|line| line.split(['/', ';']).next().unwrap_or_default().trim());
        let is_instruction = |line: &&str| {
            line.starts_with(|first: char| first.is_ascii_lowercase())
                && !mnemonic(line).contains(':')
                && !line.contains(['=', '\\', '*'])
        };
        let lines = Vec::from_iter(lines.filter(is_instruction).filter(|line| shapes.insert(shape(line))));
        ensure!(!lines.is_empty(), "the folder holds no instruction");
        let mut differences = 0;
        for processor in &self.arch {
            differences += self.survey(&lines, processor)?;
        }
        ensure!(differences == 0, "{differences} lines are encoded differently");
        Ok(())
    }

    /// Returns how many lines are encoded differently.
    fn survey(&self, lines: &[&str], processor: &str) -> Result<usize> {
        let encodings = assemble_each(processor, lines)?;
        ensure!(encodings.len() == lines.len(), "llvm-mc read {} lines of {}", encodings.len(), lines.len());
        let known = Vec::from_iter(lines.iter().zip(encodings).filter_map(|(&line, bytes)| Some((line, bytes?))));
        let mut is_read = BTreeMap::<&str, bool>::new();
        for (line, _) in &known {
            let is_read = is_read.entry(plain_mnemonic(mnemonic(line))).or_default();
            if self.verbose || !*is_read {
                let outcome = compile(line, processor);
                *is_read |= outcome.is_ok();
                if let Some(error) = outcome.err().filter(|_| self.verbose) {
                    println!("{processor}: {error:#}");
                }
            }
        }
        let (compared, differences) = compare_encodings(&known, processor)?;
        for difference in &differences {
            println!("FAIL on {processor}: {difference}");
        }
        let unread = Vec::from_iter(is_read.iter().filter(|entry| !entry.1).map(|entry| *entry.0));
        println!("{processor} does not read: {}", unread.join(" "));
        let count = is_read.len();
        println!(
            "{processor}: {} of {count} mnemonics; {compared} of {} lines compared",
            count - unread.len(),
            known.len()
        );
        Ok(differences.len())
    }
}
