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
    gfx1100+wavefrontsize64,gfx1151,gfx1200,gfx1201+wavefrontsize64:+cumode,gfx1250,gfx90a-xnack:-sramecc";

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
    /// Launches that llc is known to get wrong
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    llc_fails: Vec<String>,
    /// Fail if our instructions, or our cycles, are more than this many times llc's for the folders' launches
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
    /// Whether each compiler was given it.
    tried: [bool; 2],
    figures: [Option<Figures>; 2],
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        self.build.restart_optimized()?;
        let programs = [tools::llvm_tool("llc", None)?, std::env::current_exe()?.with_file_name("warpsmith")];
        let columns = format!("{:>7}{:>10}{:>11}", "right", "instr.", "cycles");
        println!("{:36} {:>28} {:>28} {:>14}", "", "llc", "warpsmith", "ours / llc's");
        println!("{:36} {columns} {columns} {:>7}{:>7}", "", "instr.", "cycles");
        let mut faults = 0;
        let mut launches = 0;
        for variant in &self.arch {
            let launches_here = cases::all(Gpu { name: &variant.name, wave_size: variant.wave_size() });
            // The project's own launches are small, so they have a line of their own and no limits.
            let limits = [self.max_instructions, self.max_cycles];
            for (suffix, cases, limits) in
                [("", self.read_cases(variant)?, limits), (", own", launches_here, [None; 2])]
            {
                let is_wanted =
                    |case: &&Case| self.only.is_empty() || self.only.iter().any(|it| case.name.contains(it));
                let rows =
                    Vec::from_iter(cases.iter().filter(is_wanted).map(|case| self.attempt(case, variant, &programs)));
                if rows.is_empty() {
                    continue;
                }
                launches += rows.len();
                faults += rows.iter().filter(|row| row.tried != row.figures.map(|it| it.is_some())).count();
                for (ratio, limit) in report(&format!("{variant}{suffix}"), &rows).into_iter().zip(limits) {
                    if let Some(limit) = limit.filter(|&limit| ratio.is_nan() || ratio > limit) {
                        faults += 1;
                        println!("FAIL on {variant}: {ratio:.3} is over {limit}");
                    }
                }
            }
        }
        ensure!(launches > 0, "there is no such launch");
        ensure!(faults == 0, "{faults} checks fail");
        Ok(())
    }

    fn read_cases(&self, variant: &Variant) -> Result<Vec<Case>> {
        let mut cases = Vec::new();
        let source = if variant.is_rdna() { "gfx1100.ll" } else { "gfx942.ll" };
        for folder in &self.folders {
            for module in tools::modules_under(folder)?.iter().filter(|path| path.ends_with(source)) {
                let name = module.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into();
                let launch = Launch::read(&module.with_file_name("launch.toml"))?;
                cases.push(Case { name, ir: without_processor(&fs::read_to_string(module)?), launch });
            }
        }
        Ok(cases)
    }

    fn attempt(&self, case: &Case, variant: &Variant, programs: &[PathBuf; 2]) -> Row {
        let compilers = [Compiler::Llc, Compiler::Warpsmith];
        let is_excused = [self.llc_fails.contains(&case.name), false];
        let tried = compilers.map(|compiler| self.by.contains(&compiler) && !is_excused[compiler as usize]);
        let figures = compilers.map(|compiler| {
            let program = &programs[compiler as usize];
            let complain = |error: &anyhow::Error| {
                let program = program.file_name().unwrap_or_default().display();
                println!("FAIL {} on {variant} by {program}: {error:#}", case.name);
            };
            tried[compiler as usize].then(|| measure(case, variant, compiler, program).inspect_err(complain).ok())?
        });
        let row = Row { tried, figures };
        if self.verbose {
            report(&format!("  {}", case.name), std::slice::from_ref(&row));
        }
        row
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
    let object = match compiler {
        Compiler::Llc => CodeObject::load(&code)?.tolerating_llvm(),
        Compiler::Warpsmith => CodeObject::load(&code)?,
    };
    let outcome = object.run(&case.launch, Limits::default())?;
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
fn report(title: &str, rows: &[Row]) -> [f64; 2] {
    let [llc, ours] = [0, 1].map(|compiler| {
        let right = Vec::from_iter(rows.iter().filter_map(|row| row.figures[compiler]));
        let [instructions, cycles] = [0, 1].map(|figure| right.iter().map(|it| it[figure]).sum::<u64>());
        let tried = rows.iter().filter(|row| row.tried[compiler]).count();
        let tally = format!("{}/{tried}", right.len());
        if tried == 0 { String::new() } else { format!("{tally:>7}{instructions:>10}{cycles:>11}") }
    });
    let ratios = [0, 1].map(|figure| {
        let ratio = |Row { figures: [llc, ours], .. }: &Row| Some((*ours)?[figure] as f64 / (*llc)?[figure] as f64);
        tools::geometric_mean(&Vec::from_iter(rows.iter().filter_map(ratio)))
    });
    let [instructions, cycles] = ratios.map(|ratio| if ratio.is_nan() { String::new() } else { format!("{ratio:.3}") });
    println!("{}", format!("{title:36} {llc:28} {ours:28} {instructions:>7}{cycles:>7}").trim_end());
    ratios
}
