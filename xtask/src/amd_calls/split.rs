//! Random kernels whose functions are dealt out to two objects, which different compilers make.

use std::fs;
use std::process::Command;

use anyhow::{Result, anyhow, ensure};
use warpsmith::Emit;
use warpsmith_fuzz::{Case, Failure, Stage, Target};
use warpsmith_ir::{Attr, Function, Linkage, Module, Op, Symbol, SymbolKind, Visibility};

use super::{Compiler, MANY_REGISTERS, private_objects};
use crate::tools;

const LDS: u32 = 3;

/// Who compiles the object with the kernel, and who the other.
#[derive(Clone, Copy, Debug)]
pub struct Split([Compiler; 2]);

impl Split {
    pub const BOTH_WAYS: [Self; 2] =
        [Self([Compiler::Warpsmith, Compiler::Llc]), Self([Compiler::Llc, Compiler::Warpsmith])];

    /// The code object that `ld.lld` makes of the two.
    fn code_object(self, case: &Case) -> Result<Vec<u8>> {
        let folder = tempfile::tempdir()?;
        let mut linker = Command::new(tools::llvm_tool("ld.lld", None)?);
        for (side, compiler) in self.0.into_iter().enumerate() {
            let path = folder.path().join(format!("{side}.o"));
            fs::write(&path, object(compiler, case, &part(case, side)?)?)?;
            linker.arg(path);
        }
        tools::pipe_bytes(linker.args(["-shared", "--no-undefined", "-o", "-"]), &[])
    }

    pub fn compiler(self) -> Box<warpsmith_fuzz::Compiler> {
        Box::new(move |case| self.code_object(case).map_err(|error| format!("{self:?}: {error:#}")))
    }

    /// llc's half may provoke an erratum. That is told only of code whose answer is right.
    pub fn judge(self, case: &Case) -> Result<(), Failure> {
        match warpsmith_fuzz::judge(case, &self.compiler()) {
            Err(failure) if failure.stage == Stage::Erratum => Ok(()),
            verdict => verdict,
        }
    }

    /// Whether a case has calls across the objects, and gives its answer when llc makes both.
    pub fn suits(case: &Case) -> bool {
        let is_split = |module: Module| module.functions().any(|body| side_of(&module, body.symbol) != 0);
        case.module().is_ok_and(is_split) && Self([Compiler::Llc; 2]).judge(case).is_ok()
    }
}

/// Three functions in four go to the second object. LDS cannot be allocated across objects, so where a function uses it all
/// stay in the first.
fn side_of(module: &Module, symbol: Symbol) -> usize {
    let is_lds = |op: Op| matches!(op, Op::Symbol(used) if module.symbols[used].address_space == LDS);
    let uses_lds = |body: &Function| body.values().any(|(_, node)| is_lds(node.op));
    let mut functions = module.functions().filter(|body| !module.prototype(body.symbol).is_kernel());
    let data = &module.symbols[symbol];
    let is_function = data.prototype().is_some_and(|prototype| !prototype.is_kernel());
    // By the name, so that a function stays where it is while the case shrinks.
    let lot = data.name.bytes().map(usize::from).sum::<usize>() % 4;
    usize::from(is_function && lot != 0 && !functions.any(uses_lds))
}

/// The module with only one side's definitions.
fn part(case: &Case, side: usize) -> Result<String> {
    let case = Case { ir: private_objects::rewrite(&case.ir), ..case.clone() };
    let mut module = case.module().map_err(anyhow::Error::msg)?;
    let defined = module.symbols.iter().filter(|(_, data)| data.is_definition() && data.address_space != LDS);
    for (symbol, home) in Vec::from_iter(defined.map(|(symbol, _)| (symbol, side_of(&module, symbol)))) {
        let data = &mut module.symbols[symbol];
        data.linkage = Linkage::External;
        data.visibility = Visibility::Protected;
        match &mut data.kind {
            // As LLVM's optimizer finds. A kernel for 1,024 threads has no room for its callees' AGPRs.
            SymbolKind::Function(prototype) if home == side => {
                prototype.attributes.function.set(Attr::String("amdgpu-agpr-alloc".into(), "0".into()));
            }
            _ if home == side => {}
            SymbolKind::Variable(variable) => variable.initializer = None,
            SymbolKind::Function(prototype) => {
                prototype.defined = false;
                module.bodies[symbol] = None;
            }
            _ => {}
        }
    }
    Ok(warpsmith_llvm::print_module(&module) + if side == 0 { MANY_REGISTERS } else { "" })
}

fn object(compiler: Compiler, case: &Case, ir: &str) -> Result<Vec<u8>> {
    if compiler == Compiler::Warpsmith {
        return Ok(warpsmith::compile(ir.as_bytes(), &case.options()?.emit(Emit::Object))?.code);
    }
    let settings = &case.settings;
    let mut llc = Command::new(tools::llvm_tool("llc", None)?);
    llc.args([format!("-O{}", settings.level), format!("-mcpu={}", settings.arch)]);
    llc.args(settings.flags.iter().filter(|flag| flag.starts_with("-mattr=")));
    tools::pipe_bytes(llc.args(["-filetype=obj", "-relocation-model=pic", "-fp-contract=off"]), ir.as_bytes())
}

/// Tries the first `count` seeds that suit, both ways.
pub fn check(processor: &str, count: usize) -> Result<()> {
    let cases =
        (0..100 * count as u64).map(|seed| (seed, warpsmith_fuzz::generate(Target::AmdgcnWithCalls(processor), seed)));
    let cases = Vec::from_iter(cases.filter(|(_, case)| Split::suits(case)).take(count));
    ensure!(cases.len() == count, "llc gets only {} kernels with calls right", cases.len());
    for (seed, case) in cases {
        for split in Split::BOTH_WAYS {
            split.judge(&case).map_err(|failure| anyhow!("seed {seed}, {split:?}: {failure}"))?;
        }
    }
    Ok(())
}
