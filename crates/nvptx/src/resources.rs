//! What a kernel needs, as far as that is known before ptxas has run: its own needs, and those of all that it reaches.

use warpsmith_ir::{Align, EntitySet, Function, Module, Result, SecondaryMap, Symbol};
use warpsmith_passes::interprocedural::call_graph::for_each_mention;
use warpsmith_passes::lower::allocas::frame_bytes;

use crate::abi::{Interface, Slot};
use crate::bounds::dimensions;
use crate::kernel_info::KernelInfo;
use crate::space;

/// What bounds a kernel's launches: the attribute's name after `nvvm.`, and the directive.
pub const LAUNCH_BOUNDS: [(&str, &str); 6] = [
    ("reqntid", "reqntid"),
    ("maxntid", "maxntid"),
    ("minctasm", "minnctapersm"),
    ("maxnreg", "maxnreg"),
    ("cluster_dim", "reqnctapercluster"),
    ("maxclusterrank", "maxclusterrank"),
];

/// The size and alignment of a variable.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub size: u64,
    pub align: Align,
}

impl Extent {
    /// Where it ends if it is placed after `end` bytes.
    pub fn after(self, end: u64) -> u64 {
        let mask = self.align.bytes() - 1;
        end.checked_add(mask).map_or(u64::MAX, |past| (past & !mask).saturating_add(self.size))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Kernel {
    pub name: String,
    pub params: Vec<Extent>,
    /// By the names of their attributes.
    pub launch_bounds: Vec<(&'static str, Vec<u32>)>,
    pub shared_bytes: u64,
    /// Its own stack objects.
    pub frame_bytes: u64,
    /// With the deepest chain of its callees.
    pub stack_bytes: u64,
    /// Whether it reaches a dynamic `alloca`, recursion or an indirect call.
    pub has_dynamic_stack: bool,
}

/// What one function or variable needs by itself.
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    pub frame_bytes: u64,
    pub has_dynamic_stack: bool,
    pub shared: Vec<Extent>,
    pub references: Vec<Symbol>,
}

/// The kernels among a module's printed functions.
pub fn of_module(module: &Module, functions: Vec<(Symbol, Footprint)>) -> Result<Vec<Kernel>> {
    let mut footprints = SecondaryMap::<Symbol, Footprint>::new();
    let mut kernels = Vec::new();
    for (symbol, footprint) in functions {
        footprints[symbol] = footprint;
        if module.prototype(symbol).is_kernel() {
            kernels.push((symbol, interface(module, symbol).map_err(|error| error.within(symbol))?));
        }
    }
    for (symbol, data) in module.symbols.iter().filter(|(_, data)| data.address_space == space::SHARED) {
        let extent = |ty| Extent { size: module.types.size(ty), align: data.align.unwrap_or(module.types.align(ty)) };
        footprints[symbol].shared.extend(data.variable().map(|variable| extent(variable.ty)));
    }
    Ok(add_up(kernels, &footprints))
}

fn interface(module: &Module, symbol: Symbol) -> Result<Kernel> {
    let extent = |slot: Slot| Extent { size: slot.size(), align: slot.align() };
    let mut kernel = Kernel {
        name: module.symbols[symbol].name.to_string(),
        params: Interface::of(module, symbol).params.into_iter().map(extent).collect(),
        ..Kernel::default()
    };
    for (name, _) in LAUNCH_BOUNDS {
        let sizes = dimensions(module.prototype(symbol), &format!("nvvm.{name}"))?;
        kernel.launch_bounds.extend(sizes.map(|sizes| (name, sizes.to_vec())));
    }
    Ok(kernel)
}

/// The same from a module that need not be lowered. What only inline assembly or lowering adds is left out.
pub fn estimate(module: &Module) -> Result<Vec<Kernel>> {
    let footprint = |function: &Function| {
        let mut footprint = Footprint { frame_bytes: frame_bytes(function, &module.types), ..Footprint::default() };
        for_each_mention(function, |symbol| footprint.references.push(symbol));
        let counts = KernelInfo::of(module, function);
        footprint.has_dynamic_stack = counts.dynamic_allocas + counts.indirect_calls > 0;
        (function.symbol, footprint)
    };
    of_module(module, module.functions().map(footprint).collect())
}

/// Completes kernels that know only their interfaces.
pub fn add_up(kernels: Vec<(Symbol, Kernel)>, footprints: &SecondaryMap<Symbol, Footprint>) -> Vec<Kernel> {
    let mut stacks = SecondaryMap::new();
    let complete = |(symbol, kernel): (Symbol, Kernel)| {
        let stack = stack_of(symbol, footprints, &mut stacks);
        Kernel {
            shared_bytes: shared_bytes(symbol, footprints),
            frame_bytes: footprints[symbol].frame_bytes,
            stack_bytes: stack.bytes,
            has_dynamic_stack: stack.is_dynamic,
            ..kernel
        }
    };
    kernels.into_iter().map(complete).collect()
}

fn shared_bytes(kernel: Symbol, footprints: &SecondaryMap<Symbol, Footprint>) -> u64 {
    let mut reached = EntitySet::new();
    reached.insert(kernel);
    let mut pending = vec![kernel];
    while let Some(symbol) = pending.pop() {
        for &next in &footprints[symbol].references {
            if reached.insert(next) {
                pending.push(next);
            }
        }
    }
    let variables = reached.iter().flat_map(|symbol| &footprints[symbol].shared);
    variables.filter(|extent| extent.size > 0).fold(0, |end, extent| extent.after(end))
}

#[derive(Clone, Copy)]
struct Stack {
    bytes: u64,
    is_dynamic: bool,
}

/// What a call back into a function that is still being walked adds.
const RECURSION: Stack = Stack { bytes: 0, is_dynamic: true };

fn stack_of(
    kernel: Symbol,
    footprints: &SecondaryMap<Symbol, Footprint>,
    stacks: &mut SecondaryMap<Symbol, Option<Stack>>,
) -> Stack {
    let mut pending = vec![(kernel, false)];
    while let Some((symbol, has_callees_done)) = pending.pop() {
        let footprint = &footprints[symbol];
        if has_callees_done {
            let callees = || footprint.references.iter().filter_map(|&callee| stacks[callee]);
            let deepest = callees().map(|callee| callee.bytes).max().unwrap_or(0);
            let is_dynamic = footprint.has_dynamic_stack || callees().any(|callee| callee.is_dynamic);
            stacks[symbol] = Some(Stack { bytes: footprint.frame_bytes.saturating_add(deepest), is_dynamic });
        } else if stacks[symbol].is_none() {
            stacks[symbol] = Some(RECURSION);
            pending.push((symbol, true));
            pending.extend(footprint.references.iter().map(|&callee| (callee, false)));
        }
    }
    stacks[kernel].unwrap_or(RECURSION)
}
