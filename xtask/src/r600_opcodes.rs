//! R600's opcodes, judged by llc. The generations before Evergreen cannot be simulated, so both compilers get a shader
//! for each operation, and wherever their listings have the same name their bytes must have the same opcode.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use warpsmith::{Emit, Options};

use crate::tools;

/// One of each generation.
pub const PROCESSORS: [&str; 4] = ["r600", "rv770", "cypress", "cayman"];

/// Both compilers start `.text` here in the file, and each of these short shaders this far after the last.
const SPACING: usize = 256;
/// Fewer shared names than this means that the listings were not understood.
const FEWEST_NAMES: usize = 45;

/// Each gives the integer `%r`, from the integers `%i` and `%j` or the floats `%x` and `%y`.
fn operations() -> Vec<String> {
    let each = |names: &'static str, spell: fn(&str) -> String| names.split(',').map(spell);
    fn real(operation: &str) -> String {
        format!("%f = {operation}\n%r = bitcast float %f to i32")
    }
    let groups = [
        each("add,sub,mul,and,or,xor,shl,lshr,ashr", |op| format!("%r = {op} i32 %i, %j")),
        each("xor", |op| format!("%r = {op} i32 %i, -1")),
        each("udiv,sdiv", |op| format!("%r = {op} i32 %i, 7")),
        each("smin,smax,umin,umax", |name| format!("%r = call i32 @llvm.{name}(i32 %i, i32 %j)")),
        each("eq,ne,sgt,sge,ugt,uge", |test| format!("%c = icmp {test} i32 %i, %j\n%r = sext i1 %c to i32")),
        each("oeq,une,ogt,oge", |test| format!("%c = fcmp {test} float %x, %y\n%r = sext i1 %c to i32")),
        each("eq,sgt", |test| format!("%c = icmp {test} i32 %i, 0\n%r = select i1 %c, i32 %j, i32 77")),
        each("fptosi,fptoui", |op| format!("%r = {op} float %x to i32")),
        each("sitofp,uitofp", |op| real(&format!("{op} i32 %i to float"))),
        each("fadd,fmul,fdiv afn", |op| real(&format!("{op} float %x, %y"))),
        each("minnum,maxnum", |name| real(&format!("call float @llvm.{name}(float %x, float %y)"))),
        each("floor,ceil,trunc,rint,exp2,log2,sin,cos,r600.recipsqrt.ieee,r600.recipsqrt.clamped", |name| {
            real(&format!("call float @llvm.{name}(float %x)"))
        }),
    ];
    groups.into_iter().flatten().collect()
}

fn shader((index, operation): (usize, &String)) -> String {
    format!(
        "define amdgpu_ps void @shader{index}(<4 x float> inreg %a) {{
          %x = extractelement <4 x float> %a, i32 0\n%y = extractelement <4 x float> %a, i32 1
          %i = bitcast float %x to i32\n%j = bitcast float %y to i32
          {operation}
          %result = bitcast i32 %r to float\n%v = insertelement <4 x float> %a, float %result, i32 0
          call void @llvm.r600.store.swizzle(<4 x float> %v, i32 0, i32 0)
          ret void
        }}\n"
    )
}

/// The opcode's field, for each name in a listing.
fn opcodes(listing: &[u8], object: &[u8]) -> Result<BTreeMap<String, u32>> {
    let mut opcodes = BTreeMap::new();
    let mut start = 0;
    let mut place = None;
    for line in String::from_utf8_lossy(listing).lines() {
        if line.starts_with("shader") {
            start += SPACING;
            place = None;
        } else if let Some(address) = line.strip_prefix("\tALU clause starting at ") {
            place = Some(start + 8 * address.trim_end_matches(':').parse::<usize>()?);
        } else if let Some(at) = place {
            place = Some(at + 8);
            if let Some(name) = line.strip_prefix("\t  ").and_then(|rest| rest.split(' ').next()) {
                let word =
                    u32::from_le_bytes(*object.get(at + 4..).and_then(<[u8]>::first_chunk).context("it is short")?);
                let has_three_sources = word >> 15 & 7 != 0;
                opcodes.insert(name.to_owned(), word & if has_three_sources { 0x1F << 13 } else { 0x7FF << 7 });
            }
        }
    }
    Ok(opcodes)
}

pub fn check(processor: &str, scratch: &Path) -> Result<()> {
    let shaders = String::from_iter(operations().iter().enumerate().map(shader));
    // LLVM declares the intrinsics and completes their names.
    let ir = tools::pipe(Command::new(tools::llvm_tool("opt", None)?).arg("-S"), shaders.as_bytes())?;
    let by_llc = |kind: &str| {
        let mut command = Command::new(tools::llvm_tool("llc", None)?);
        let file = scratch.join("shaders");
        command.args(["-mtriple=r600", &format!("-mcpu={processor}"), &format!("-filetype={kind}"), "-o"]).arg(&file);
        tools::pipe(&mut command, ir.as_bytes())?;
        anyhow::Ok(fs::read(file)?)
    };
    let by_us =
        |emit| warpsmith::compile(ir.as_bytes(), &Options::new().arch(processor).emit(emit)).map(|output| output.code);
    let theirs = opcodes(&by_llc("asm")?, &by_llc("obj")?)?;
    let mut ours = opcodes(&by_us(Emit::Assembly)?, &by_us(Emit::Object)?)?;
    ours.retain(|name, _| theirs.contains_key(name));
    ensure!(ours.len() >= FEWEST_NAMES, "the listings share only {} names", ours.len());
    ours.retain(|name, opcode| theirs[name] != *opcode);
    ensure!(ours.is_empty(), "these opcodes are not llc's: {ours:x?}");
    Ok(())
}
