//! `cargo xtask fuzz`: a range of random kernels, each failure shrunk and written out.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressIterator, ProgressStyle};
use warpsmith_fuzz::{Case, Compiler, Stage, Target};

use crate::amd_calls::split::Split;
use crate::tools;

#[derive(clap::Args)]
pub struct Arguments {
    /// An AMD processor with any features, as in gfx1100+wavefrontsize64 [default: each seed picks one of NVIDIA's]
    #[arg(long)]
    arch: Option<String>,
    /// The first seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    first: u64,
    /// How many seeds to try
    #[arg(long, value_name = "N", default_value_t = 20_000)]
    count: u64,
    /// Try only the seeds of this optimization level
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(0..=3))]
    level: Option<u32>,
    /// Write each failure to a folder in this one [default: print it]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the kernel of one seed, and stop
    #[arg(long, value_name = "SEED")]
    print: Option<u64>,
    /// Test this llc instead of warpsmith, as a check on the generator and the interpreter
    #[arg(long, value_name = "PATH", conflicts_with = "arch")]
    llc: Option<PathBuf>,
    /// Have llc compile some functions of each AMD kernel and warpsmith the others, both ways
    #[arg(long, requires = "arch")]
    split: bool,
    #[command(flatten)]
    build: tools::Build,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let target = match self.arch.as_deref().map_or(Target::Nvptx, Target::of) {
            Target::Amdgcn(arch) if self.split => Target::AmdgcnWithCalls(arch),
            target => target,
        };
        if let Some(seed) = self.print {
            print!("{}", warpsmith_fuzz::generate(target, seed));
            return Ok(());
        }
        self.build.restart_optimized()?;
        let compilers: Vec<Box<Compiler>> = match self.llc.clone() {
            Some(llc) => vec![Box::new(move |case| compile_with(&llc, case).map_err(|error| error.to_string()))],
            None if self.split => Split::BOTH_WAYS.map(Split::compiler).into(),
            None => vec![Box::new(warpsmith_fuzz::warpsmith)],
        };
        let start = Instant::now();
        let mut tried = 0;
        let mut failures = 0;
        // What llc refuses, and the errata that it provokes, say nothing about the generator.
        let is_llcs_fault = |seed| {
            let verdict = warpsmith_fuzz::judge(&warpsmith_fuzz::generate(target, seed), &compilers[0]);
            verdict.is_err_and(|failure| matches!(failure.stage, Stage::Compile | Stage::Erratum))
        };
        let is_taken = |&seed: &u64| match self.split {
            true => Split::suits(&warpsmith_fuzz::generate(target, seed)),
            false => self.llc.is_none() || !is_llcs_fault(seed),
        };
        let has_level =
            |&seed: &u64| self.level.is_none_or(|level| warpsmith_fuzz::generate(target, seed).settings.level == level);
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len} seeds, {eta} left")?;
        let progress = ProgressBar::new(self.count).with_style(style);
        let seeds = (self.first..=u64::MAX)
            .filter(has_level)
            .take(self.count as usize)
            .progress_with(progress.clone())
            .filter(is_taken)
            .inspect(|_| tried += 1);
        let first_finding = |seed| {
            let is_suspect = |index: &usize| {
                !self.split || Split::BOTH_WAYS[*index].judge(&warpsmith_fuzz::generate(target, seed)).is_err()
            };
            (0..compilers.len())
                .filter(is_suspect)
                .find_map(|index| warpsmith_fuzz::run(target, [seed].into_iter(), &compilers[index]).next())
        };
        for finding in seeds.filter_map(first_finding) {
            failures += 1;
            progress.suspend(|| println!("seed {}: {}", finding.seed, finding.failure));
            let case = finding.case;
            match &self.out {
                Some(folder) => case.write(&folder.join(finding.seed.to_string()))?,
                None => progress.suspend(|| println!("{case}")),
            }
        }
        ensure!(tried > 0, "no seed was tried");
        ensure!(failures == 0, "{failures} of {tried} seeds fail");
        println!("all {tried} seeds pass, in {:.1?}", start.elapsed());
        Ok(())
    }
}

fn compile_with(llc: &Path, case: &Case) -> Result<Vec<u8>> {
    let mut command = Command::new(llc);
    command.args([format!("-O{}", case.settings.level), format!("-mcpu={}", case.settings.arch)]);
    command.args(["-mattr=+ptx90", "-fp-contract=off"]).args(case.ir.contains("p3:32").then_some("-nvptx-short-ptr"));
    tools::pipe_bytes(&mut command, case.ir.as_bytes())
}
