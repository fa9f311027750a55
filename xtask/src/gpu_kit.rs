//! `cargo xtask gpu-kit`: a folder with all that is needed to judge our NVIDIA code on a machine that has no Rust, no
//! LLVM and no network. `python3 run.py` in it gives the table.
//!
//! The launches and the examples go in as PTX. This program goes in too, since it makes the examples' data, and so does
//! the Python package, through which Triton compiles.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use warpsmith::Options;
use warpsmith_sim::launch::Launch;

use crate::examples::EXAMPLES;
use crate::gpu::Code;
use crate::tools;

/// Small enough to send along with a job.
const MOST_BYTES: u64 = 60 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// Folders of launches, each in a folder of its own with launch.toml and modules named like sm_80.ll or sm_80.raw.ll
    folders: Vec<PathBuf>,
    /// The folder to make
    #[arg(long, value_name = "DIR", default_value = "target/gpu-kit")]
    out: PathBuf,
    /// The examples' processor; the driver compiles its PTX for any later one
    #[arg(long, default_value = "sm_80")]
    arch: String,
    /// The Cargo profile of the programs in it
    #[arg(long, default_value = "release")]
    profile: String,
    /// LLVM's llc [default: llc-22, or llc]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        ensure!(!self.out.exists(), "{} exists already; remove it, or name another with --out", self.out.display());
        let llc = tools::llvm_tool("llc", self.llc.clone())?;
        // A kit appears only once it is whole.
        let parent = self.out.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(parent)?;
        let draft = tempfile::tempdir_in(parent)?;
        let kit = new_folder(draft.path(), "kit")?;

        let examples = new_folder(&kit, "examples")?;
        for example in &EXAMPLES {
            Code::compile(example, &self.arch, &llc)?.write(&examples, example)?;
        }
        let launches = new_folder(&kit, "launches")?;
        let mut count = 0;
        for folder in &self.folders {
            count += add_launches(folder, &launches)?;
        }
        self.add_programs(&kit)?;

        let bytes = size_of_folder(&kit)?;
        ensure!(bytes < MOST_BYTES, "the kit would take {} MiB, and may take {}", bytes >> 20, MOST_BYTES >> 20);
        fs::rename(&kit, &self.out)?;
        println!("{}: {count} launches, {} MiB. In it, run `python3 run.py`.", self.out.display(), bytes >> 20);
        Ok(())
    }

    fn add_programs(&self, kit: &Path) -> Result<()> {
        let this = std::env::current_exe()?;
        let target = this.ancestors().nth(2).context("this program is not in Cargo's target folder")?;
        let mut build = tools::cargo();
        build.current_dir(tools::root()).args(["build", "--quiet", "--profile", &self.profile]);
        build.args(["--package", "xtask", "--package", "warpsmith-python", "--target-dir"]).arg(target);
        ensure!(build.status()?.success(), "the build fails");
        let built = target.join(if self.profile == "dev" { "debug" } else { &self.profile });
        copy(&built.join("xtask"), &kit.join("xtask"))?;

        let python = tools::root().join("python");
        let package = new_folder(kit, "warpsmith")?;
        copy(&built.join("lib_native.so"), &package.join("_native.abi3.so"))?;
        for entry in fs::read_dir(python.join("warpsmith"))? {
            let entry = entry?;
            if entry.path().extension().is_some_and(|extension| extension == "py") {
                copy(&entry.path(), &package.join(entry.file_name()))?;
            }
        }
        copy(&python.join("benchmarks/gpu_kit.py"), &kit.join("run.py"))?;
        copy(&python.join("benchmarks/triton_gpu.py"), &kit.join("triton_gpu.py"))
    }
}

/// Compiles each NVIDIA module that has a launch beside it. Returns how many there were.
fn add_launches(folder: &Path, into: &Path) -> Result<usize> {
    let group = folder.canonicalize().with_context(|| format!("cannot read {}", folder.display()))?;
    let group = into.join(group.file_name().unwrap_or_default());
    let mut count = 0;
    for module in tools::modules_under(folder)? {
        let name = module.file_name().unwrap_or_default().to_string_lossy();
        let launch = module.with_file_name("launch.toml");
        let Some((arch, _)) = name.split_once('.').filter(|_| name.starts_with("sm_") && launch.exists()) else {
            continue;
        };
        let home = module.parent().context("a module is in a folder")?;
        let destination = group.join(home.strip_prefix(folder)?);
        let (_, buffers) = Launch::read_with_paths(&launch)?;
        for file in buffers.iter().chain([&launch]) {
            let is_plain = |inner: &&Path| inner.components().all(|part| matches!(part, Component::Normal(_)));
            let inner = file.strip_prefix(home).ok().filter(is_plain);
            copy(
                file,
                &destination.join(inner.with_context(|| format!("{} is outside its launch's folder", file.display()))?),
            )?;
        }
        let options =
            Options::new().arch(arch).features("+ptx80").find_libdevice().input_name(module.to_string_lossy());
        let output = warpsmith::compile(&fs::read(&module)?, &options)?;
        fs::write(destination.join(&*name).with_extension("ptx"), output.code)?;
        count += 1;
    }
    ensure!(count > 0, "{} has no launch for NVIDIA", folder.display());
    Ok(count)
}

fn new_folder(parent: &Path, name: &str) -> Result<PathBuf> {
    let folder = parent.join(name);
    fs::create_dir(&folder)?;
    Ok(folder)
}

/// Replaces an earlier copy, even one that is read-only.
fn copy(from: &Path, to: &Path) -> Result<()> {
    if to.exists() {
        fs::remove_file(to)?;
    }
    fs::create_dir_all(to.parent().context("a file is in a folder")?)?;
    fs::copy(from, to).with_context(|| format!("cannot copy {}", from.display()))?;
    Ok(())
}

fn size_of_folder(folder: &Path) -> Result<u64> {
    let mut bytes = 0;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        bytes += if entry.file_type()?.is_dir() { size_of_folder(&entry.path())? } else { entry.metadata()?.len() };
    }
    Ok(bytes)
}
