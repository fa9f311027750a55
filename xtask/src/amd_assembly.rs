//! `cargo xtask amd-assembly`: how much of LLVM's tests of its assembler our inline assembly can read.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use warpsmith_amdgcn::{Subtarget, check_assembly};

#[derive(clap::Args)]
pub struct Arguments {
    /// Files of llvm/test/MC/AMDGPU
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The processor that they are for
    #[arg(long)]
    arch: String,
    /// List each line that is refused
    #[arg(short, long)]
    verbose: bool,
}

/// Selection reads these itself, since they are no instructions of the table.
fn is_read_by_selection(mnemonic: &str) -> bool {
    mnemonic.starts_with("v_cmpx_")
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let subtarget = Subtarget::named(&self.arch)?;
        let mut is_read = BTreeMap::<String, bool>::new();
        for file in &self.files {
            let source = fs::read_to_string(file)?;
            for line in source.lines().filter(|line| line.starts_with(|first: char| first.is_ascii_lowercase())) {
                let written = line.split_whitespace().next().unwrap_or_default();
                let mnemonic = ["_dpp", "_sdwa", "_e32", "_e64"]
                    .iter()
                    .fold(written, |name, form| name.strip_suffix(form).unwrap_or(name));
                if is_read_by_selection(mnemonic) {
                    continue;
                }
                let outcome = check_assembly(line, subtarget);
                *is_read.entry(mnemonic.into()).or_default() |= outcome.is_ok();
                if let Some(error) = outcome.err().filter(|_| self.verbose) {
                    println!("{line}: {error}");
                }
            }
        }
        ensure!(!is_read.is_empty(), "the files hold no instruction");
        let unread = Vec::from_iter(is_read.iter().filter(|entry| !entry.1).map(|entry| entry.0.as_str()));
        println!("not read: {}", unread.join(" "));
        println!("{}: {} of {} mnemonics", self.arch, is_read.len() - unread.len(), is_read.len());
        Ok(())
    }
}
