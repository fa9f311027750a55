//! `cargo xtask amd-runs`: launches on any of AMD's processors, compiled by llc and by warpsmith.
//!
//! llc's column judges the simulator, which must also name each of its instructions as `llvm-objdump` does. Ours
//! judges the compiler, and the ratios compare the two on the launches that both get right.

#[path = "../../crates/warpsmith/tests/suite/amd_launches/cases/mod.rs"]
pub mod cases;

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cases::{Case, Gpu};
use warpsmith_sim::amdgcn::CodeObject;
use warpsmith_sim::launch::Launch;
use warpsmith_sim::runtime::Limits;

use crate::amd_simulator::{Llvm, Variant};
use crate::tools;

/// One of each instruction set and wave size, and the settings that change the rules.
const VARIANTS: &str = "gfx900,gfx906,gfx90a,gfx942,gfx950,gfx1030,gfx1030+wavefrontsize64,gfx1100,\
    gfx1100+wavefrontsize64,gfx1151,gfx1200,gfx1201+wavefrontsize64:+cumode,gfx90a-xnack:-sramecc";

#[derive(clap::Args)]
pub struct Arguments {
    /// Folders of launches, each in a folder of its own with launch.toml, gfx942.ll and gfx1100.ll [default: only the
    /// project's own launches of intrinsics, which always run]
    folders: Vec<PathBuf>,
    /// Processors, each with any features, as in gfx900,gfx1100+wavefrontsize64:+cumode
    #[arg(long, value_delimiter = ',', default_value = VARIANTS)]
    arch: Vec<Variant>,
    /// Whose code to run
    #[arg(long, value_enum, value_delimiter = ',', default_value = "llc,warpsmith")]
    by: Vec<Compiler>,
    /// Run only the launches whose names have one of these in them
    #[arg(long, value_name = "TEXT", value_delimiter = ',')]
    only: Vec<String>,
    /// Launches that llc is known to get wrong, as NAME or NAME@PROCESSOR
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    llc_fails: Vec<String>,
    /// Fail if our instructions, or our cycles, are more than this many times llc's on any processor
    #[arg(long, value_name = "RATIO")]
    max_instructions: Option<f64>,
    #[arg(long, value_name = "RATIO")]
    max_cycles: Option<f64>,
    /// Give a line for each launch
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    build: tools::Build,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Compiler {
    Llc,
    Warpsmith,
}

/// Instructions and cycles.
type Figures = [u64; 2];

/// A launch, with each compiler's figures if its code was right.
struct Row {
    name: String,
    figures: [Option<Figures>; 2],
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        self.build.restart_optimized()?;
        let programs = [tools::llvm_tool("llc", None)?, std::env::current_exe()?.with_file_name("warpsmith")];
        let mut faults = 0;
        println!("{:34} {:^28} {:^28} {:^14}", "", "llc", "warpsmith", "ours / llc's");
        println!(
            "{:34} {1} {1} {2:>7}{3:>7}",
            "",
            format_args!("{:>7}{:>10}{:>11}", "right", "instr.", "cycles"),
            "instr.",
            "cycles"
        );
        for variant in &self.arch {
            let mut rows = Vec::new();
            let mut tried = [0; 2];
            for case in self.cases(variant)? {
                let is_known =
                    |known: &String| *known == case.name || *known == format!("{}@{}", case.name, variant.name);
                let mut figures = [None; 2];
                for &compiler in &self.by {
                    if compiler == Compiler::Llc && self.llc_fails.iter().any(is_known) {
                        continue;
                    }
                    let (index, program) = (compiler as usize, &programs[compiler as usize]);
                    tried[index] += 1;
                    match measure(&case, variant, compiler, program) {
                        Ok(measured) => figures[index] = Some(measured),
                        Err(error) => {
                            faults += 1;
                            let program = program.file_name().unwrap_or_default().display();
                            println!("FAIL {} on {variant} by {program}: {error:#}", case.name);
                        }
                    }
                }
                rows.push(Row { name: case.name, figures });
                if let Some(row) = rows.last().filter(|_| self.verbose) {
                    report(&format!("  {}", row.name), std::slice::from_ref(row), [1; 2]);
                }
            }
            let ratios = report(&variant.to_string(), &rows, tried);
            for (ratio, most) in ratios.into_iter().zip([self.max_instructions, self.max_cycles]) {
                if let Some(most) = most.filter(|&most| ratio.is_nan() || ratio > most) {
                    faults += 1;
                    println!("FAIL on {variant}: {ratio:.3} is over {most}");
                }
            }
        }
        ensure!(faults == 0, "{faults} checks fail");
        Ok(())
    }

    fn cases(&self, variant: &Variant) -> Result<Vec<Case>> {
        let mut cases = Vec::new();
        let source = if variant.is_rdna() { "gfx1100.ll" } else { "gfx942.ll" };
        for folder in &self.folders {
            for module in tools::modules_under(folder)?.iter().filter(|path| path.ends_with(source)) {
                let name = module.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into();
                let launch = Launch::read(&module.with_file_name("launch.toml"))?;
                cases.push(Case { name, ir: without_processor(&fs::read_to_string(module)?), launch });
            }
        }
        cases.extend(cases::all(Gpu { name: &variant.name, wave_size: variant.wave_size() }));
        cases.retain(|case| self.only.is_empty() || self.only.iter().any(|part| case.name.contains(part)));
        ensure!(!cases.is_empty(), "there is no such launch for {variant}");
        Ok(cases)
    }
}

/// llc lets a function's own processor and features override its flags.
fn without_processor(ir: &str) -> String {
    let is_kept = |word: &&str| !word.starts_with("\"target-cpu\"=") && !word.starts_with("\"target-features\"=");
    Vec::from_iter(ir.split(' ').filter(is_kept)).join(" ")
}

fn measure(case: &Case, variant: &Variant, compiler: Compiler, program: &Path) -> Result<Figures> {
    let code = match compiler {
        Compiler::Llc => compile_once(program, variant, &case.ir)?,
        Compiler::Warpsmith => variant.compile(Command::new(program).args(["llc", "-O3"]), &case.ir)?,
    };
    let outcome = CodeObject::load(&code)?.run(&case.launch, Limits::default())?;
    case.launch.check(&outcome)?;
    Ok([outcome.instructions, outcome.cycles].map(Option::unwrap_or_default))
}

/// llc's code, which is kept in the target folder once the simulator has named all its instructions right.
fn compile_once(llc: &Path, variant: &Variant, ir: &str) -> Result<Vec<u8>> {
    let mut hasher = DefaultHasher::new();
    (llc, variant.to_string(), ir).hash(&mut hasher);
    let folder = std::env::current_exe()?.with_file_name("amd-runs");
    let kept = folder.join(format!("{:016x}.o", hasher.finish()));
    if !kept.exists() {
        fs::create_dir_all(&folder)?;
        let draft = tempfile::NamedTempFile::new_in(&folder)?;
        fs::write(&draft, variant.compile(Command::new(llc).arg("-O3"), ir)?)?;
        Llvm::new(variant, &folder).compare_names(draft.path())?;
        draft.persist(&kept)?;
    }
    fs::read(&kept).with_context(|| format!("cannot read {}", kept.display()))
}

/// Prints totals, and returns the geometric means of the ratios.
fn report(title: &str, rows: &[Row], tried: [usize; 2]) -> [f64; 2] {
    let [llc, ours] = [0, 1].map(|compiler| {
        let right = Vec::from_iter(rows.iter().filter_map(|row| row.figures[compiler]));
        let [instructions, cycles] = [0, 1].map(|figure| right.iter().map(|it| it[figure]).sum::<u64>());
        let tally = format!("{}/{}", right.len(), tried[compiler]);
        if tried[compiler] == 0 { String::new() } else { format!("{tally:>7}{instructions:>10}{cycles:>11}") }
    });
    let ratios = [0, 1].map(|figure| {
        let ratio = |Row { figures: [llc, ours], .. }: &Row| Some((*ours)?[figure] as f64 / (*llc)?[figure] as f64);
        tools::geometric_mean(&Vec::from_iter(rows.iter().filter_map(ratio)))
    });
    let [instructions, cycles] = ratios.map(|ratio| if ratio.is_nan() { String::new() } else { format!("{ratio:.3}") });
    println!("{}", format!("{title:34} {llc:28} {ours:28} {instructions:>7}{cycles:>7}").trim_end());
    ratios
}
