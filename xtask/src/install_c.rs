//! `cargo xtask install-c`: builds the C API, and installs its header, its libraries and a pkg-config file.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::tools;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that gets include/ and lib/
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
    /// Cargo's profile
    #[arg(long, default_value = "release")]
    profile: String,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let mut build = tools::cargo();
        build.current_dir(tools::root()).args(["rustc", "--package", "warpsmith-c", "--profile", &self.profile]);
        let output = build.args(["--color", "never", "--", "--print", "native-static-libs"]).output()?;
        let messages = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "the build fails:\n{messages}");
        let system_libraries = messages.lines().find_map(|line| line.strip_prefix("note: native-static-libs: "));
        let system_libraries = system_libraries.context("rustc did not say what the static library needs")?;

        let folder = if self.profile == "dev" { "debug" } else { &self.profile };
        let built = std::env::current_exe()?.with_file_name("..").join(folder);
        let libraries = self.prefix.join("lib");
        install(&tools::root().join("include/warpsmith.h"), &self.prefix.join("include"))?;
        install(&built.join(format!("{DLL_PREFIX}warpsmith{DLL_SUFFIX}")), &libraries)?;
        install(&built.join("libwarpsmith.a"), &libraries)?;
        fs::create_dir_all(libraries.join("pkgconfig"))?;
        Ok(fs::write(libraries.join("pkgconfig/warpsmith.pc"), pkg_config(system_libraries))?)
    }
}

/// A new file takes the old one's place, since a running program may have that mapped.
fn install(file: &Path, folder: &Path) -> Result<()> {
    let destination = folder.join(file.file_name().context("the file has no name")?);
    let copy = || {
        fs::create_dir_all(folder)?;
        let fresh = tempfile::NamedTempFile::new_in(folder)?.into_temp_path();
        fs::copy(file, &fresh)?;
        anyhow::Ok(fresh.persist(&destination)?)
    };
    copy().with_context(|| format!("cannot write {}", destination.display()))
}

/// Its paths are relative to itself, so the folder can be moved.
fn pkg_config(system_libraries: &str) -> String {
    let version = env!("CARGO_PKG_VERSION");
    format!(
        "prefix=${{pcfiledir}}/../..\n\
         libdir=${{prefix}}/lib\n\n\
         Name: warpsmith\n\
         Description: A GPU compiler back end: LLVM IR in, NVIDIA or AMD code out\n\
         Version: {version}\n\
         Cflags: -I${{prefix}}/include\n\
         Libs: -L${{libdir}} -lwarpsmith\n\
         Libs.private: {system_libraries}\n"
    )
}
