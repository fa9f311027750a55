//! Calls between llc's objects and ours. A kernel and its callees are in two modules, and give the same answer whichever
//! compiler has each.

mod private_objects;
pub mod split;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use warpsmith::{Emit, Options};
use warpsmith_sim::amdgcn::CodeObject;
use warpsmith_sim::launch::{Arg, Buffer, Element, Launch};

use crate::tools;

/// One for each way of reaching scratch, with each size of wave.
pub const PROCESSORS: [&str; 8] = ["gfx803", "gfx900", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1200", "gfx1250"];
const THREADS: u32 = 70;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Compiler {
    Llc,
    Warpsmith,
}

impl Compiler {
    fn object(self, ir: &str, processor: &str) -> Result<Vec<u8>> {
        if self == Self::Warpsmith {
            return Ok(warpsmith::compile(ir.as_bytes(), &Options::new().arch(processor).emit(Emit::Object))?.code);
        }
        let mut llc = Command::new(tools::llvm_tool("llc", None)?);
        tools::pipe_bytes(llc.arg(format!("-mcpu={processor}")).arg("-filetype=obj"), ir.as_bytes())
    }
}

/// llc 22 passes `inreg` arguments in `s[0:3]` even where its callees keep the scratch descriptor there.
fn without_inreg(ir: &str) -> String {
    ir.replace(" inreg", "")
}

/// llc takes a callee in another object to need no more registers than the functions that it can see.
const MANY_REGISTERS: &str = r#"
    define void @many_registers() {
      call void asm sideeffect "", "~{v127},~{s99}"()
      ret void
    }"#;

fn answer([caller, callee]: [Compiler; 2], processor: &str, has_inreg: bool, scratch: &Path) -> Result<Vec<u64>> {
    let adapt = |ir: &str| if has_inreg { ir.into() } else { without_inreg(ir) };
    fs::write(
        scratch.join("caller.o"),
        caller.object(&(adapt(include_str!("caller.ll")) + MANY_REGISTERS), processor)?,
    )?;
    fs::write(scratch.join("callee.o"), callee.object(&adapt(include_str!("callee.ll")), processor)?)?;
    let mut linker = Command::new(tools::llvm_tool("ld.lld", None)?);
    tools::pipe(linker.args(["-shared", "caller.o", "callee.o", "-o", "calls.hsaco"]).current_dir(scratch), &[])?;
    let answers = Buffer::from_bits(Element::U32, (0..THREADS).map(|_| 0));
    let launch = Launch::new("k", [1; 3], [THREADS, 1, 1]).arg(answers).arg(Arg::Value((0..=u8::MAX).collect()));
    let linked = CodeObject::load(&fs::read(scratch.join("calls.hsaco"))?)?.tolerating_llvm();
    let outcome = linked.run(&launch, Default::default())?;
    Ok(outcome.buffers[&0].bits().collect())
}

pub fn check(processor: &str, scratch: &Path) -> Result<()> {
    use Compiler::{Llc, Warpsmith};
    let expected = answer([Llc; 2], "gfx942", true, scratch)?;
    for compilers in [[Warpsmith, Llc], [Llc, Warpsmith], [Warpsmith; 2]] {
        let has_inreg = compilers[0] == Warpsmith || matches!(processor, "gfx942" | "gfx1100" | "gfx1200");
        let found = answer(compilers, processor, has_inreg, scratch).with_context(|| format!("{compilers:?}"))?;
        ensure!(found == expected, "the answer is wrong when {:?} calls {:?}", compilers[0], compilers[1]);
    }
    Ok(())
}
