//! The processor and options that a module is compiled for.

use warpsmith_ir::{
    Align, DataLayout, Function, Module, Op, Prototype, Result, RmwOp, Scope, SymbolData, Type, Value, bail, ensure,
};
use warpsmith_passes::analysis::cost::Price;
use warpsmith_passes::legalize::Action;
use warpsmith_passes::{CommonOptions, Context, Target};

use crate::isa::Opcode;
use crate::processor::{Features, Subtarget};
use crate::{legality, space};

pub const TRIPLE: &str = "amdgcn-amd-amdhsa";

const LAYOUT: &str = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-\
    p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-\
    v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9";

/// A module's own layout holds if its pointers are the hardware's. Any other was written for no target at all.
/// One from before the later address spaces gets our entries for them, as by LLVM's `UpgradeDataLayoutString`.
pub fn data_layout(text: &str) -> Result<DataLayout> {
    let stated = DataLayout::parse(text)?;
    let ours = DataLayout::parse(LAYOUT)?;
    let agrees = |space: u32| {
        let [stated, ours] = [&stated, &ours].map(|layout| layout.pointer(space));
        stated.bits == ours.bits && stated.index_bits == ours.index_bits
    };
    if !(0..=space::PRIVATE).all(agrees) {
        return Ok(ours);
    }
    if let Some(space) = stated.unusual_spaces().find(|&space| space > space::BUFFER_STRIDED) {
        bail!("the data layout gives address space {space} pointers of a size that AMD's GPUs do not have");
    }
    let mut completed = text.to_owned();
    for space in (space::CONSTANT_32..=space::BUFFER_STRIDED).filter(|&space| !agrees(space)) {
        let prefix = format!("p{space}:");
        let entry = LAYOUT.split('-').find(|entry| entry.starts_with(&prefix)).expect("ours has every space");
        completed = format!("{completed}-{entry}");
    }
    Ok(if completed == text { stated } else { DataLayout::parse(&completed)? })
}

#[derive(Clone, Debug)]
pub struct Options {
    /// Without it, the module's flag serves, or else 6.
    pub code_object_version: Option<u8>,
    /// Whether `amdgpu-codegenprepare` widens uniform 16-bit operations, which selection does anyway.
    pub widen_uniform: bool,
    /// False inlines every call that can be.
    pub function_calls: bool,
    /// A cap on each file of registers, to force spilling.
    pub most_registers: Option<u32>,
    /// The dwords that a short branch can cover. Lowering it forces long ones.
    pub branch_reach: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            code_object_version: None,
            widen_uniform: false,
            function_calls: true,
            most_registers: None,
            branch_reach: 1 << 15,
        }
    }
}

pub struct Amdgcn {
    pub common: CommonOptions,
    pub options: Options,
    /// In the modes of the module's first kernel. [`Self::subtarget_of`] gives a function's own.
    pub subtarget: Subtarget,
    /// Whether the user or the module named the processor. Passes on the IR can do without.
    pub(crate) processor_is_known: bool,
    pub(crate) code_object_version: u8,
}

/// The attribute in which `amdgpu-propagate-modes` leaves the modes that a function runs in, as a list of features.
pub(crate) const MODES: &str = "warpsmith-modes";

/// A function's `target-features`, unless they came with another processor. Most only repeat what the processor has.
pub(crate) fn stated_features(prototype: &Prototype, subtarget: Subtarget) -> &str {
    let is_for_another = prototype.string("target-cpu").is_some_and(|cpu| cpu != subtarget.processor.name);
    prototype.string("target-features").filter(|_| !is_for_another).unwrap_or("")
}

/// From LLVM 24 a triple can name the processor: `amdgpu9.42` is gfx942.
fn processor_in(triple: &str) -> Option<String> {
    let (major, rest) = triple.strip_prefix("amdgpu")?.split('-').next()?.split_once('.')?;
    Some(format!("gfx{major}{rest}"))
}

impl Amdgcn {
    pub fn new(common: CommonOptions, options: Options, module: &Module) -> Result<Self> {
        let prototypes =
            || module.symbols.values().filter_map(SymbolData::prototype).filter(|prototype| prototype.defined);
        let in_triple = processor_in(&module.triple);
        let in_functions = || prototypes().find_map(|prototype| prototype.string("target-cpu"));
        let named = common.arch.as_deref().or_else(in_functions).or(in_triple.as_deref());
        let mut subtarget = Subtarget::named(named.unwrap_or("gfx942"))?;
        let is_for_it =
            |prototype: &&Prototype| prototype.string("target-cpu").is_none_or(|cpu| cpu == subtarget.processor.name);
        if common.arch.is_none() && !prototypes().all(|prototype| is_for_it(&prototype)) {
            bail!("one code object is for one processor, but the functions name several; choose with --arch or -mcpu");
        }
        let first_kernel = prototypes().filter(is_for_it).find(|prototype| prototype.is_kernel());
        subtarget.set_all(first_kernel.map_or("", |kernel| stated_features(kernel, subtarget)))?;
        for kernel in prototypes().filter(|prototype| prototype.is_kernel()) {
            let mut of_kernel = subtarget;
            of_kernel.set_all(stated_features(kernel, subtarget))?;
            let agree = |first: Option<bool>, later: Option<bool>| first.is_none() || first == later;
            ensure!(
                agree(subtarget.xnack, of_kernel.xnack) && agree(subtarget.sramecc, of_kernel.sramecc),
                "one code object has one target id, but its kernels ask for both {subtarget} and {of_kernel}"
            );
            subtarget.xnack = of_kernel.xnack;
            subtarget.sramecc = of_kernel.sramecc;
        }
        if let Some(feature) = subtarget.set_all(&common.features)? {
            bail!(
                "unknown feature `{feature}`; the modes for AMD are cumode, precise-memory, xnack, sramecc and \
                 wavefrontsize32 or 64"
            );
        }
        let flagged = module.flag("amdhsa_code_object_version").map(|hundreds| (hundreds / 100).min(255) as u8);
        let code_object_version = options.code_object_version.or(flagged).unwrap_or(6);
        Ok(Self { processor_is_known: named.is_some(), common, options, subtarget, code_object_version })
    }

    /// The module that configures ROCm's device libraries for this target, in place of their `oclc` files.
    pub fn device_library_settings(&self) -> String {
        let subtarget = self.subtarget;
        let flags = [
            ("daz_opt", self.common.flush_denormals),
            ("finite_only_opt", false),
            ("unsafe_math_opt", false),
            ("correctly_rounded_sqrt32", true),
            ("wavefrontsize64", subtarget.lanes == 64),
        ];
        let numbers = [
            ("wavefrontsize_log2", subtarget.lanes.ilog2()),
            ("ISA_version", subtarget.processor.isa_version()),
            ("ABI_version", 100 * u32::from(self.code_object_version)),
        ];
        let define =
            |name, ty, value: u32| format!("@__oclc_{name} = linkonce_odr addrspace(4) constant {ty} {value}\n");
        let flags = flags.into_iter().map(|(name, is_set)| define(name, "i8", is_set.into()));
        flags.chain(numbers.into_iter().map(|(name, number)| define(name, "i32", number))).collect()
    }

    /// The modes that a function asks for. The command's features override its own.
    pub(crate) fn modes_asked_by(&self, prototype: &Prototype) -> Result<Subtarget> {
        let mut modes = Subtarget::named(self.subtarget.processor.name)?;
        modes.set_all(stated_features(prototype, self.subtarget))?;
        modes.set_all(&self.common.features)?;
        let Subtarget { xnack, sramecc, flat_scratch_calls, .. } = self.subtarget;
        Ok(Subtarget { xnack, sramecc, flat_scratch_calls, ..modes })
    }

    /// The processor, in the modes that a function runs in.
    pub fn subtarget_of(&self, prototype: &Prototype) -> Subtarget {
        let mut subtarget_of_function = self.subtarget;
        prototype
            .string(MODES)
            .and_then(|modes| subtarget_of_function.set_all(modes).ok())
            .map_or(self.subtarget, |_| subtarget_of_function)
    }
}

impl Target for Amdgcn {
    #[inline]
    fn legality(&self, function: &Function, instruction: Value, context: &Context) -> Action {
        legality::of(self.subtarget, function, instruction, context)
    }

    fn packed_lanes(&self, element: Type) -> u32 {
        if matches!(element.lane_bits(), 8 | 16) { 32 / element.lane_bits() } else { 1 }
    }

    fn widest_access(&self, _: u32) -> u64 {
        16
    }

    /// HSA has every access take any address (RDNA3 ISA, "LDS Alignment modes"). In LDS a misaligned one is slow, so aligned dwords
    /// are better, but bytes and halves are not (LLVM's `allowsMisalignedMemoryAccessesImpl`).
    fn widest_aligned(&self, space: u32, align: Align) -> u64 {
        let has = |feature| self.subtarget.has(feature);
        match (space, align.bytes()) {
            // Scratch takes aligned dwords at most. A private access is split into those late, and a flat one here.
            (space::FLAT, bytes) if !has(Features::SEGMENT_ACCESSES) => bytes.min(4),
            (space::PRIVATE, bytes @ ..4) if !has(Features::SEGMENT_ACCESSES) => bytes,
            (space::SHARED, bytes) if !has(Features::UNRESTRICTED_LDS) => bytes.min(16),
            (space::SHARED | space::FLAT, bytes) if has(Features::LDS_MISALIGNED) => bytes.min(16),
            (space::GLOBAL | space::CONSTANT | space::FLAT | space::PRIVATE, _) | (space::SHARED, ..4) => 16,
            (_, bytes) => bytes.min(16),
        }
    }

    fn has_atomic(&self, op: RmwOp, ty: Type) -> bool {
        use RmwOp::*;
        match op {
            Xchg => ty.is_pointer() || ty.is_scalar() && matches!(ty.lane_bits(), 32 | 64),
            Add | Sub | And | Or | Xor | Min | Max | UMin | UMax | UIncWrap | UDecWrap => {
                matches!(ty, Type::I32 | Type::I64)
            }
            FAdd if matches!(ty, Type::V2F16 | Type::V2BF16) => self.subtarget.has_instruction(Opcode::DsPkAddF16),
            FAdd => ty == Type::F32 || ty == Type::F64 && self.subtarget.has_instruction(Opcode::DsAddF64),
            FMin | FMax => matches!(ty, Type::F32 | Type::F64),
            _ => false,
        }
    }

    /// PCIe has only integer addition, swap and compare-and-swap. Other updates do nothing to the host's memory, and
    /// without [`Features::REMOTE_ATOMICS`] float ones do nothing to any that is coherent with it. See "LLVM IR Metadata"
    /// in LLVM's "User Guide for AMDGPU Backend".
    fn suits_atomic(&self, function: &Function, atomic: Value, context: &Context) -> bool {
        let Op::AtomicRmw { op, access, args: [ptr, _] } = function[atomic].op else { return true };
        let metadata = &context.module.metadata;
        let promises = |name: &str| {
            function.attachments(atomic).is_some_and(|list| {
                metadata.attachments(list).iter().any(|&(kind, _)| metadata.kind_name(kind) == name)
            })
        };
        let is_coherent = self.subtarget.has(Features::REMOTE_ATOMICS);
        let is_system_wide = matches!(access.scope, Scope::System | Scope::SystemOneSpace);
        let is_coarse = || promises("amdgpu.no.fine.grained.memory");
        let is_on_device = || promises("amdgpu.no.remote.memory");
        let in_space = function.ty(ptr).address_space();
        if matches!(op, RmwOp::Add | RmwOp::Xchg) || in_space.is_some_and(space::is_data_share) {
            return true;
        }
        if !op.is_float() {
            return is_coherent && !is_system_wide || is_coarse() || is_on_device();
        }
        // CDNA2 adds `float`s only in global memory, and loses denormals there.
        let may_flush = || context.float_mode.flush_f32 || promises("amdgpu.ignore.denormal.mode");
        let extreme =
            if function.ty(atomic) == Type::F64 { Opcode::FlatAtomicMinF64 } else { Opcode::FlatAtomicMinF32 };
        let is_global = matches!(in_space, Some(space::GLOBAL | space::BUFFER_FAT | space::BUFFER_STRIDED));
        let exists = match (op, function.ty(atomic)) {
            (RmwOp::FMin | RmwOp::FMax, _) => self.subtarget.has_instruction(extreme),
            _ if !self.subtarget.has_instruction(Opcode::FlatAtomicAddF32) => false,
            (_, Type::V2BF16) if in_space.is_some_and(space::is_buffer) => {
                self.subtarget.has(Features::BUFFER_ADD_BF16)
            }
            (_, ty) => self.subtarget.has(Features::FLAT_FLOAT_ADD) || ty == Type::F64 || is_global && may_flush(),
        };
        exists && (is_coarse() || is_coherent && (!is_system_wide || is_on_device()))
    }

    fn narrowest_cmpxchg(&self) -> u32 {
        32
    }

    fn generic_space(&self) -> Option<u32> {
        Some(space::FLAT)
    }

    fn has_generic_addresses(&self, space: u32) -> bool {
        space == space::GLOBAL
    }

    fn table_space(&self) -> Option<u32> {
        Some(space::CONSTANT)
    }

    fn cost_of(&self, operation: &str) -> Price {
        // CDNA3 ISA, the descriptions of V_MFMA_F32_*_F16: their passes go by their shape.
        let is_matrix = operation.contains("mfma") || operation.contains("wmma");
        let latency = match operation {
            _ if !is_matrix => 1,
            _ if operation.contains("32x32") => 8,
            _ if operation.contains("16x16") => 4,
            _ => 2,
        };
        Price { size: 1, latency }
    }

    fn is_uniform_in_block(&self, intrinsic: &str) -> bool {
        let name = intrinsic.trim_start_matches("llvm.amdgcn.");
        name.starts_with("workgroup.id.") || matches!(name, "dispatch.ptr" | "implicitarg.ptr" | "kernarg.segment.ptr")
    }

    fn is_read_only(&self, space: u32) -> bool {
        space::is_constant(space)
    }

    fn is_small(&self, space: u32) -> bool {
        space::is_segment(space)
    }

    fn spaces_overlap(&self, a: u32, b: u32) -> bool {
        space::overlap(a, b)
    }

    fn private_space(&self) -> u32 {
        space::PRIVATE
    }
}
