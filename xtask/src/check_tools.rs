//! `cargo xtask check-tools`: what warpsmith writes, judged by the programs that must read it.
//!
//! LLVM's `opt` reads our IR, and ptxas assembles our PTX for every processor. No one ptxas knows them all, so each
//! processor goes to the first that does. LLVM also judges the [AMD simulator](amd_simulator) and our
//! [output for AMD](amd_output).

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use warpsmith::Options;
use warpsmith_fuzz::{Case, Target};
use warpsmith_nvptx_isa::Processor;

use crate::amd_simulator::{self, Llvm};
use crate::examples::EXAMPLES;
use crate::{amd_calls, amd_output, r600_opcodes, source_lines, tools, variables};

#[derive(clap::Args)]
pub struct Arguments {
    /// LLVM's opt [default: opt-22, or opt]
    #[arg(long, value_name = "PATH")]
    opt: Option<PathBuf>,
    /// Each ptxas to use, newest first, separated as in PATH
    #[arg(long, value_name = "PATHS", env = "PTXAS", default_value = "ptxas")]
    ptxas: std::ffi::OsString,
    /// How many random kernels to assemble for each processor
    #[arg(long, value_name = "N", default_value_t = 4)]
    random: usize,
    /// Check only the AMD simulator
    #[arg(long)]
    amd_simulator: bool,
    /// Check only the AMD simulator and back end, for this processor
    #[arg(long, value_name = "PROCESSOR")]
    amd: Option<String>,
}

/// No ptxas makes code for a processor before this one, but it does read PTX that was written for one.
const OLDEST_ASSEMBLED: u32 = 50;

#[derive(Default)]
struct Tally {
    checks: usize,
    failures: usize,
}

impl Tally {
    fn record(&mut self, what: impl std::fmt::Display, outcome: Result<()>) {
        self.checks += 1;
        if let Err(cause) = outcome {
            self.failures += 1;
            println!("FAILED {what}: {cause:#}");
        }
    }
}

fn check_amd_simulator<'a>(processors: impl Iterator<Item = &'a str>, scratch: &Path, tally: &mut Tally) {
    for processor in processors {
        let variant = processor.into();
        let llvm = Llvm::new(&variant, scratch);
        let report =
            |count| println!("on {processor}, llc's code fails with any one of {count} waits and nops weakened");
        tally.record(format_args!("the simulator on {processor}"), llvm.check_simulator().map(report));
        let report = |count| println!("on {processor}, the simulator and llvm-objdump agree on {count} opcodes");
        tally.record(format_args!("the simulator's opcodes on {processor}"), llvm.check_opcodes().map(report));
        tally.record(format_args!("the tests' encodings for {processor}"), llvm.check_encodings());
    }
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let mut tally = Tally::default();
        let instruction_sets = self.chosen(amd_simulator::INSTRUCTION_SETS);
        if self.amd_simulator || self.amd.is_some() {
            check_amd_simulator(instruction_sets, scratch.path(), &mut tally);
            if !self.amd_simulator {
                self.check_amd_output(scratch.path(), &mut tally);
            }
            ensure!(tally.failures == 0, "{} of {} checks fail", tally.failures, tally.checks);
            return Ok(());
        }
        let opt = tools::llvm_tool("opt", self.opt.clone())?;
        for folder in [
            "examples",
            "crates/warpsmith/tests/passes",
            "crates/warpsmith/tests/optimizer",
            "crates/fuzz/tests",
            "crates/llvm/tests",
        ] {
            for module in tools::modules_under(&tools::root().join(folder))? {
                tally.record(module.display(), reprint(&opt, &module, scratch.path()));
            }
        }
        println!("{} was given {} modules as we print them", opt.display(), tally.checks);
        check_amd_simulator(instruction_sets, scratch.path(), &mut tally);
        self.check_amd_output(scratch.path(), &mut tally);
        for processor in r600_opcodes::PROCESSORS {
            tally.record(format_args!("the opcodes of {processor}"), r600_opcodes::check(processor, scratch.path()));
        }
        self.assemble_all(scratch.path(), &mut tally)?;
        let newest_ptxas = env::split_paths(&self.ptxas).next().unwrap_or_default();
        tally.record("line tables", source_lines::check(&newest_ptxas, scratch.path()));
        for case in variables::CASES {
            tally.record(format_args!("the variables of {}", case.name), case.check(&newest_ptxas, scratch.path()));
        }
        ensure!(tally.failures == 0, "{} of {} checks fail", tally.failures, tally.checks);
        println!("all {} checks pass", tally.checks);
        Ok(())
    }

    fn chosen<'a>(&self, processors: impl IntoIterator<Item = &'a str>) -> impl Iterator<Item = &'a str> {
        processors.into_iter().filter(|&name| self.amd.as_deref().is_none_or(|only| only == name))
    }

    fn check_amd_output(&self, scratch: &Path, tally: &mut Tally) {
        let mut seeds = 0..;
        let mut instructions = 0;
        for processor in self.chosen(warpsmith_amdgcn::PROCESSORS.iter().map(|processor| processor.name)) {
            let table = amd_output::check_table(processor).map(|count| instructions += count);
            tally.record(format_args!("the instruction table for {processor}"), table);
            let count = if amd_simulator::PROCESSORS.contains(&processor) { 5 * self.random } else { self.random };
            for seed in seeds.by_ref().take(count) {
                let case = warpsmith_fuzz::generate(Target::Amdgcn(processor), seed);
                tally.record(format_args!("seed {seed} on {processor}"), amd_output::check_kernel(&case, scratch));
            }
        }
        for processor in self.chosen(amd_calls::PROCESSORS) {
            tally.record(
                format_args!("calls between llc's code and ours on {processor}"),
                amd_calls::check(processor, scratch),
            );
            tally.record(
                format_args!("random kernels split between llc and us on {processor}"),
                amd_calls::split::check(processor, self.random),
            );
        }
        println!("llvm-mc was given {instructions} sample instructions, and {} kernels", seeds.start);
    }

    fn assemble_all(&self, scratch: &Path, tally: &mut Tally) -> Result<()> {
        let with_help = |program: PathBuf| Ok((tools::pipe(Command::new(&program).arg("--help"), &[])?, program));
        let assemblers: Vec<_> = env::split_paths(&self.ptxas).map(with_help).collect::<Result<_>>()?;
        let mut seeds = 0..;
        for processor in Processor::all() {
            let arch = processor.to_string();
            let machine = if processor.sm() < OLDEST_ASSEMBLED { &format!("sm_{OLDEST_ASSEMBLED}") } else { &arch };
            let found = assemblers.iter().find(|(help, _)| help.contains(&format!("'{machine}'")));
            let Some((_, ptxas)) = found else {
                tally
                    .record(&arch, Err(anyhow::anyhow!("no ptxas in --ptxas knows it; 13 and 12.9 together know all")));
                continue;
            };
            let check = |ptx: Result<String>| assemble(ptxas, machine, &ptx?, scratch);
            let plain = Options::new().arch(&arch);
            for example in EXAMPLES {
                // Shuffles came with sm_30.
                if processor.sm() < 30 && fs::read_to_string(example.path())?.contains("shfl") {
                    continue;
                }
                for (pointers, options) in [("64-bit", &plain), ("short", &plain.clone().flag("-nvptx-short-ptr")?)] {
                    let what = format_args!("{} on {arch} with {pointers} pointers", example.name);
                    tally.record(what, check(example.compile(options)));
                }
            }
            let cases = seeds.by_ref().filter_map(|seed| Some((seed, random_kernel(seed, processor)?)));
            for (seed, case) in cases.take(self.random) {
                let ptx = warpsmith_fuzz::warpsmith(&case).map_err(anyhow::Error::msg);
                tally.record(
                    format_args!("seed {seed} on {arch}"),
                    check(ptx.and_then(|ptx| Ok(String::from_utf8(ptx)?))),
                );
            }
        }
        println!("ptxas was given code for {} processors", Processor::all().count());
        Ok(())
    }
}

/// A seed's kernel moved to `processor`, unless it was made for a later one or has 32-bit generic pointers, which no
/// ptxas takes.
fn random_kernel(seed: u64, processor: Processor) -> Option<Case> {
    let mut case = warpsmith_fuzz::generate(Target::Nvptx, seed);
    let made_for: Processor = case.settings.arch.parse().ok()?;
    case.settings.arch = processor.to_string();
    (made_for.sm() <= processor.sm() && case.ir.contains("nvptx64")).then_some(case)
}

/// LLVM must read our text and our bitcode as the same module.
fn reprint(opt: &Path, module: &Path, scratch: &Path) -> Result<()> {
    let as_llvm_reads = |name: &str| {
        let written = scratch.join(name);
        let arguments = vec!["warpsmith".into(), "opt".into(), module.into(), "-o".into(), written.clone().into()];
        ensure!(warpsmith::command_line(arguments) == 0, "warpsmith opt fails");
        let text = tools::pipe(Command::new(opt).args(["-passes=verify", "-S"]), &fs::read(written)?)?;
        // LLVM upgrades a layout only in bitcode, and lists predecessors in the order in which it read them.
        let lines = text.lines().filter(|line| !line.starts_with("target datalayout"));
        Ok(Vec::from_iter(lines.map(|line| line.split("  ; preds").next().unwrap_or(line).to_owned())))
    };
    let text = as_llvm_reads("printed.ll")?;
    let bitcode = as_llvm_reads("printed.bc")?;
    let difference = text.iter().zip(&bitcode).find(|(text, bitcode)| text != bitcode);
    ensure!(text == bitcode, "the text and the bitcode differ: {difference:?}");
    Ok(())
}

fn assemble(ptxas: &Path, machine: &str, ptx: &str, scratch: &Path) -> Result<()> {
    let source = scratch.join("kernel.ptx");
    fs::write(&source, ptx).context("cannot write the PTX")?;
    let mut command = Command::new(ptxas);
    command.arg(format!("-arch={machine}")).arg(source).arg("-o").arg(scratch.join("kernel.cubin"));
    tools::pipe(&mut command, &[]).map(drop)
}
