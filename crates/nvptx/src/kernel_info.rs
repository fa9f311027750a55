//! The `kernel-info` report: what a kernel's own code needs and does that tends to cost time.

use warpsmith_ir::*;
use warpsmith_passes::lower::allocas::fixed_size;

use crate::abi::Interface;
use crate::passes::ranges::dimensions;
use crate::space;

const LAUNCH_BOUNDS: [&str; 6] =
    ["nvvm.reqntid", "nvvm.maxntid", "nvvm.minctasm", "nvvm.maxnreg", "nvvm.cluster_dim", "nvvm.maxclusterrank"];

/// Counts are of places in the code, not of times run, and leave out the kernel's callees.
#[derive(Clone, Debug, Default)]
pub struct KernelInfo {
    pub name: String,
    pub param_bytes: u64,
    /// Of the static shared variables that it names.
    pub shared_bytes: u64,
    pub stack_bytes: u64,
    pub dynamic_allocas: u64,
    pub direct_calls: u64,
    pub indirect_calls: u64,
    pub inline_assembly: u64,
    pub memory_accesses: u64,
    /// The accesses whose address space the hardware has to work out.
    pub generic_accesses: u64,
    pub launch_bounds: Vec<(&'static str, Vec<u32>)>,
}

pub fn kernel_info(module: &Module) -> Result<Vec<KernelInfo>> {
    let kernels = module.functions().filter(|function| module.prototype(function.symbol).is_kernel());
    kernels.map(|kernel| describe(module, kernel).map_err(|error| error.within(kernel.symbol))).collect()
}

fn describe(module: &Module, kernel: &Function) -> Result<KernelInfo> {
    let (name, param_bytes) =
        (module.symbols[kernel.symbol].name.to_string(), Interface::of(module, kernel.symbol).param_bytes());
    let mut info = KernelInfo { name, param_bytes, ..KernelInfo::default() };
    for key in LAUNCH_BOUNDS {
        let sizes = dimensions(module.prototype(kernel.symbol), key)?;
        info.launch_bounds.extend(sizes.map(|sizes| (key.trim_start_matches("nvvm."), sizes.to_vec())));
    }
    let append = |end: u64, size: u64, align: Align| align.round_up(end).saturating_add(size).min(limits::TYPE_BYTES);
    for value in kernel.blocks().flat_map(|block| kernel.instructions(block)) {
        let operands = kernel.operands(value);
        match kernel[value].op {
            Op::Alloca { align, .. } => match fixed_size(kernel, &module.types, value) {
                Some(size) => info.stack_bytes = append(info.stack_bytes, size, align),
                None => info.dynamic_allocas += 1,
            },
            Op::Call { .. } => match kernel[operands[0]].op {
                Op::Symbol(callee) => info.direct_calls += u64::from(!module.symbols[callee].is_reserved()),
                Op::Asm(_) => info.inline_assembly += 1,
                _ => info.indirect_calls += 1,
            },
            op => {
                let addresses = op
                    .address_operand()
                    .map_or(&operands[..if matches!(op, Op::Bulk { .. }) { 2 } else { 0 }], |at| &operands[at..=at]);
                for space in addresses.iter().filter_map(|&address| kernel.ty(address).address_space()) {
                    info.memory_accesses += 1;
                    info.generic_accesses += u64::from(space == space::GENERIC);
                }
            }
        }
    }
    let uses = kernel.use_counts();
    for (value, node) in kernel.values() {
        if let Op::Symbol(symbol) = node.op
            && let SymbolData { kind: SymbolKind::Variable(variable), address_space: space::SHARED, align, .. } =
                &module.symbols[symbol]
            && uses[value] > 0
        {
            info.shared_bytes = append(
                info.shared_bytes,
                module.types.size(variable.ty),
                align.unwrap_or(module.types.align(variable.ty)),
            );
        }
    }
    Ok(info)
}
