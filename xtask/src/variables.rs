//! Our DWARF for clang's `-g` modules: the tools accept it, and it lists the variables that llc's does.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use warpsmith::{OptLevel, Options};

use crate::tools;

pub struct Case {
    pub name: &'static str,
    source: &'static str,
    arch: &'static str,
    clang_flags: &'static str,
}

pub const CASES: [Case; 4] = [
    Case {
        name: "CUDA",
        source: "variables.cu",
        arch: "sm_90",
        clang_flags: "-x cuda --cuda-device-only --offload-arch=sm_90 -nogpuinc --cuda-feature=+ptx80",
    },
    Case {
        name: "HIP",
        source: "variables.cu",
        arch: "gfx942",
        clang_flags: "-x hip --cuda-device-only --offload-arch=gfx942 -nogpuinc",
    },
    Case {
        name: "OpenCL for NVIDIA",
        source: "variables.cl",
        arch: "sm_90",
        clang_flags: "--target=nvptx64-nvidia-cuda -march=sm_90 -Xclang -target-feature -Xclang +ptx80",
    },
    Case {
        name: "OpenCL for AMD",
        source: "variables.cl",
        arch: "gfx1100",
        clang_flags: "--target=amdgcn-amd-amdhsa -mcpu=gfx1100",
    },
];

impl Case {
    pub fn check(&self, ptxas: &Path, scratch: &Path) -> Result<()> {
        let mut clang = Command::new(tools::llvm_tool("clang", None)?);
        clang.args(self.clang_flags.split(' ')).args(["-nogpulib", "-g", "-O0", "-S", "-emit-llvm", "-o", "-"]);
        let ir = tools::pipe_bytes(clang.arg(tools::root().join("xtask/sources").join(self.source)), &[])?;
        let ours = warpsmith::compile(&ir, &Options::new().arch(self.arch).level(OptLevel::O0))?.code;
        let form = if self.is_for_nvidia() { "-filetype=asm" } else { "-filetype=obj" };
        let mut llc = Command::new(tools::llvm_tool("llc", None)?);
        let theirs = tools::pipe_bytes(llc.args(["-O0", form, &format!("-mcpu={}", self.arch)]), &ir)?;

        let theirs = self.variables(&theirs, ptxas, scratch)?;
        let ours = self.variables(&ours, ptxas, scratch)?;
        ensure!(theirs.len() >= 8, "llc lists only {theirs:?}");
        // On AMD, llc gives no place to a variable in LDS.
        ensure!(ours.is_superset(&theirs), "we lack {:?}", Vec::from_iter(theirs.difference(&ours)));
        if !self.is_for_nvidia() {
            dwarfdump("--verify", &scratch.join("debug.o"))?;
        }
        Ok(())
    }

    fn is_for_nvidia(&self) -> bool {
        self.arch.starts_with("sm_")
    }

    /// The names of the variables and parameters that have a place. It leaves the ELF file as `debug.o`.
    fn variables(&self, code: &[u8], ptxas: &Path, scratch: &Path) -> Result<BTreeSet<String>> {
        let object = scratch.join("debug.o");
        if self.is_for_nvidia() {
            let ptx = scratch.join("debug.ptx");
            fs::write(&ptx, code)?;
            let mut assemble = Command::new(ptxas);
            tools::pipe(assemble.args(["-g", &format!("-arch={}", self.arch), "-o"]).arg(&object).arg(ptx), &[])?;
        } else {
            fs::write(&object, code)?;
        }
        let dump = dwarfdump("--debug-info", &object)?;
        let has_place = |entry: &&str| {
            ["DW_TAG_variable", "DW_TAG_formal_parameter"].iter().any(|tag| entry.contains(tag))
                && entry.contains("DW_AT_location")
        };
        let name = |entry: &str| {
            let named =
                entry.lines().find(|line| line.contains("DW_AT_name") || line.contains("DW_AT_abstract_origin"))?;
            named.split('"').nth(1).map(String::from)
        };
        Ok(dump.split("\n\n").filter(has_place).filter_map(name).collect())
    }
}

fn dwarfdump(action: &str, file: &Path) -> Result<String> {
    tools::pipe(Command::new(tools::llvm_tool("llvm-dwarfdump", None)?).arg(action).arg(file), &[])
}
