//! The target's answers to the shared passes.

use warpsmith_ir::{Align, DataLayout, Function, Module, Result, RmwOp, Type, Value, bail, ensure};
use warpsmith_passes::legalize::Action;
use warpsmith_passes::{CommonOptions, Context, Level, Target};

use crate::{Processor, legality, space};

pub const TRIPLE: &str = "r600--";

pub struct R600 {
    pub processor: Processor,
    pub(crate) level: Level,
}

pub fn is_r600(triple: &str) -> bool {
    triple.split('-').next() == Some("r600")
}

/// The layout to read a module with: its own if it has one, or else LLVM's.
pub fn data_layout(stated: &str) -> Result<DataLayout> {
    const USUAL: &str = "e-m:e-p:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-\
                         v1024:1024-v2048:2048-n32:64-S32-A5-G1";
    let layout = DataLayout::parse(if stated.is_empty() { USUAL } else { stated })?;
    let is_word = |space| layout.pointer(space).bits == 32;
    ensure!(
        (0..space::CONSTANT_BUFFERS.end).all(is_word) && layout.unusual_spaces().next().is_none(),
        "the data layout `{stated}` has pointers that are not 32 bits"
    );
    Ok(layout)
}

impl R600 {
    /// With no processor given, the functions' `target-cpu` serves. An object is for one processor, so they must agree.
    pub fn new(common: &CommonOptions, module: &Module) -> Result<Self> {
        let arch = common.arch.as_deref();
        let mut named =
            module.functions().filter_map(|function| module.prototype(function.symbol).string("target-cpu"));
        let name = arch.or_else(|| named.next());
        if arch.is_none()
            && let Some(first) = name
            && let Some(other) = named.find(|&other| other != first)
        {
            bail!("the functions are for both {first} and {other}; name one processor");
        }
        Ok(Self { processor: name.map_or(Ok(Processor::OLDEST), str::parse)?, level: common.level })
    }
}

impl Target for R600 {
    fn legality(&self, function: &Function, instruction: Value, context: &Context) -> Action {
        legality::of(self.processor, function, instruction, context)
    }

    fn packed_lanes(&self, _: Type) -> u32 {
        1
    }

    fn widest_access(&self, space: u32) -> u64 {
        if matches!(space, space::SHARED | space::PRIVATE) { 4 } else { 16 }
    }

    /// Fetches and stores of whole words need only a word's alignment.
    fn widest_aligned(&self, space: u32, align: Align) -> u64 {
        let is_enough = align.bytes() >= 4 && !space::CONSTANT_BUFFERS.contains(&space);
        self.widest_access(space).min(if is_enough { u64::MAX } else { align.bytes() })
    }

    fn has_atomic(&self, op: RmwOp, ty: Type) -> bool {
        use RmwOp::*;
        let is_word = ty.is_pointer() || matches!(ty, Type::I32 | Type::F32);
        is_word && matches!(op, Xchg | Add | Sub | And | Or | Xor | Max | Min | UMax | UMin | UIncWrap | UDecWrap)
    }

    fn narrowest_cmpxchg(&self) -> u32 {
        32
    }

    fn generic_space(&self) -> Option<u32> {
        Some(space::GENERIC)
    }

    fn is_read_only(&self, space: u32) -> bool {
        matches!(space, space::CONSTANT | space::PARAMETERS) || space::CONSTANT_BUFFERS.contains(&space)
    }

    fn is_small(&self, space: u32) -> bool {
        !matches!(space, space::GENERIC | space::GLOBAL | space::CONSTANT)
    }

    fn spaces_overlap(&self, a: u32, b: u32) -> bool {
        a == b || a.min(b) == space::GENERIC || !self.is_small(a) && !self.is_small(b)
    }

    fn private_space(&self) -> u32 {
        space::PRIVATE
    }
}
