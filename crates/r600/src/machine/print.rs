//! Machine IR as text, for `-print-after`.

use std::fmt;
use std::fmt::Display;

use super::{Inst, MachineFunction, Op, Operand, Source};

impl Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let bar = if self.absolute { "|" } else { "" };
        write!(f, "{}{bar}", if self.negate { "-" } else { "" })?;
        match self.operand {
            Operand::Var(var) => write!(f, "{var}{bar}"),
            Operand::Literal(bits) => write!(f, "{bits:#x}{bar}"),
            Operand::Constant { buffer, word } => write!(f, "CB{buffer}[{word}]{bar}"),
            other => write!(f, "{other:?}{bar}"),
        }
    }
}

impl Display for Inst {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for result in &self.results {
            write!(f, "{result} ")?;
        }
        f.write_str(if self.results.is_empty() { "" } else { "= " })?;
        match self.op {
            Op::Alu(op) | Op::Lds(op, _) => f.write_str(op.name())?,
            other => write!(f, "{other:?}")?,
        }
        self.sources.iter().try_for_each(|source| write!(f, " {source}"))
    }
}

impl Display for MachineFunction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for block in &self.blocks {
            for inst in &block.insts {
                writeln!(f, "  {inst}")?;
            }
            writeln!(f, "{:?}", block.end)?;
        }
        Ok(())
    }
}
