//! The `kernel-info` report: what a kernel's own code does that tends to cost time.

use warpsmith_ir::{Function, Module, Op, Value};
use warpsmith_passes::analysis::fixed_size;

use crate::space;

/// Counts are of places in the code, not of times run, and leave out the kernel's callees.
#[derive(Clone, Debug, Default)]
pub struct KernelInfo {
    pub dynamic_allocas: u64,
    pub direct_calls: u64,
    pub indirect_calls: u64,
    pub inline_assembly: u64,
    pub memory_accesses: u64,
    /// The accesses whose address space the hardware has to work out.
    pub generic_accesses: u64,
}

impl KernelInfo {
    pub fn of(module: &Module, kernel: &Function) -> Self {
        let mut info = Self::default();
        for value in kernel.blocks().flat_map(|block| kernel.instructions(block)) {
            info.count(module, kernel, value);
        }
        info
    }

    fn count(&mut self, module: &Module, kernel: &Function, value: Value) {
        let op = kernel[value].op;
        let operands = kernel.operands(value);
        match op {
            Op::Alloca { .. } => self.dynamic_allocas += u64::from(fixed_size(kernel, &module.types, value).is_none()),
            Op::Call { .. } => match kernel[operands[0]].op {
                Op::Symbol(callee) => self.direct_calls += u64::from(!module.symbols[callee].is_reserved()),
                Op::Asm(_) => self.inline_assembly += 1,
                _ => self.indirect_calls += 1,
            },
            _ => {}
        }
        let addresses = match op {
            Op::Bulk { .. } => &operands[..2],
            _ => op.address_operand().map_or(&[][..], |index| &operands[index..=index]),
        };
        for space in addresses.iter().filter_map(|&address| kernel.ty(address).address_space()) {
            self.memory_accesses += 1;
            self.generic_accesses += u64::from(space == space::GENERIC);
        }
    }
}
