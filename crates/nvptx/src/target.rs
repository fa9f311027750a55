//! The processor, PTX version and options that a module is compiled for.

use warpsmith_ir::{Function, Module, Op, Prototype, Result, RmwOp, SymbolData, Type, Value, ensure, error};
use warpsmith_nvptx_isa::{Needs, Processor, PtxVersion};
use warpsmith_passes::analysis::cost::Price;
use warpsmith_passes::legalize::Action;
use warpsmith_passes::{CommonOptions, Context, Target};

use crate::space::Space;
use crate::{legality, space, triple};

/// How `float` division is done when the instruction's own flags do not say.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Division {
    /// `div.approx`: 2 ulp, for divisors below 2^126.
    Approximate,
    /// `div.full`: 2 ulp.
    FullRange,
    /// Correctly rounded.
    Exact,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// Where no version is asked for, the lowest to use.
    pub least_version: Option<PtxVersion>,
    /// Answers to reflect, of which the last for a key wins.
    pub reflect: Vec<(String, i64)>,
    pub reflect_enabled: bool,
    /// The SM whose limits give the ranges of special registers, if not the processor's.
    pub range_sm: Option<u32>,
    /// How `float` divisions and square roots are done: `Some` overrides the instructions' flags.
    pub division: Option<Division>,
    pub exact_sqrt: Option<bool>,
    /// Whether every atomic update is relaxed and at most at device scope, whatever it says.
    pub relaxed_updates: bool,
    pub approximate_log2: bool,
    pub early_by_value_copy: bool,
    pub trap_unreachable: bool,
    pub trap_after_noreturn: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            least_version: None,
            reflect: Vec::new(),
            reflect_enabled: true,
            range_sm: None,
            division: None,
            exact_sqrt: None,
            relaxed_updates: false,
            approximate_log2: false,
            early_by_value_copy: false,
            trap_unreachable: false,
            trap_after_noreturn: true,
        }
    }
}

pub struct Nvptx {
    pub common: CommonOptions,
    pub options: Options,
    pub processor: Processor,
    /// Whether the user or the module named the processor.
    pub(crate) processor_is_known: bool,
    /// The version that was asked for, or else the processor's first.
    pub(crate) version: PtxVersion,
    version_is_fixed: bool,
    pub(crate) opencl: bool,
    /// Whether a kernel of this module may reach the shared memory of other blocks in its cluster.
    pub(crate) may_use_clusters: bool,
    pub(crate) pointer_bits: u32,
}

/// The oldest processor that current ptxas takes.
const DEFAULT_PROCESSOR: &str = "sm_75";

impl Nvptx {
    /// One PTX file has one target, so of the functions' own processors the newest serves.
    pub fn new(common: CommonOptions, options: Options, module: &Module) -> Result<Self> {
        let prototypes =
            || module.symbols.values().filter_map(SymbolData::prototype).filter(|prototype| prototype.defined);
        let own_processor = |prototype: &Prototype| prototype.string("target-cpu")?.parse::<Processor>().ok();
        let given = common.arch.as_deref().map(str::parse).transpose()?;
        let named = given.or_else(|| prototypes().filter_map(own_processor).max_by_key(|processor| processor.sm()));
        let processor = named.map_or_else(|| DEFAULT_PROCESSOR.parse(), Ok)?;

        let asked = requested_version(&common.features)?;
        if let Some(version) = asked {
            let least = processor.least_ptx();
            ensure!(version >= least, "{processor} needs PTX {least} or later, but the features ask for {version}");
        }
        let version = asked.or_else(|| {
            let fitting =
                prototypes().filter(|prototype| own_processor(prototype).is_none_or(|stated| stated == processor));
            let versions = fitting.filter_map(|prototype| versions_in(prototype.string("target-features")?).max());
            versions.max().filter(|&version| version.known() && version >= processor.least_ptx())
        });
        let least = options.least_version.into_iter().fold(processor.least_ptx(), Ord::max);
        Ok(Self {
            common,
            options,
            processor,
            processor_is_known: named.is_some(),
            version: version.unwrap_or(least),
            version_is_fixed: version.is_some(),
            may_use_clusters: processor.sm() >= 90 && may_use_clusters(module),
            opencl: triple::is_opencl(&module.triple),
            pointer_bits: module.types.layout().pointer(space::GENERIC).bits,
        })
    }

    #[inline]
    pub(crate) fn sm(&self) -> u32 {
        self.processor.sm()
    }

    /// Whether `add`, `sub`, `mul` and `fma` have the type `.f32x2`.
    pub(crate) fn has_float_pairs(&self) -> bool {
        self.has(100, 86)
    }

    /// Whether something that the code can do without is there, with no raising of the PTX version.
    #[inline]
    pub(crate) fn has(&self, sm: u32, ptx: u32) -> bool {
        self.sm() >= sm && self.version.0 >= ptx
    }

    /// The PTX version that gives something that the code cannot do without; or an error that names what is missing.
    pub(crate) fn require(&self, needs: Needs, what: impl std::fmt::Display) -> Result<PtxVersion> {
        let processor = self.processor;
        let version = self.version;
        let least = needs.on(processor).ok_or_else(|| error!("{what} needs {needs}, but the target is {processor}"))?;
        ensure!(
            least <= version || !self.version_is_fixed,
            "{what} needs PTX {least} or later (+ptx{}), but the target is PTX {version}",
            least.0
        );
        if let Some(removed) = needs.removed_in() {
            ensure!(version < removed, "{what} was removed in PTX {removed}, and the target is PTX {version}");
        }
        Ok(least.max(version))
    }
}

/// Only `mapa` and the instructions with `cluster` in their names lead to another block, here or in code that is
/// linked.
fn may_use_clusters(module: &Module) -> bool {
    let mentions = |text: &str| text.contains("cluster") || text.contains("mapa");
    let is_suspect = |data: &SymbolData| match &*data.name {
        _ if data.prototype().is_none() || data.is_definition() => false,
        "vprintf" | "__assertfail" | "malloc" | "free" => false,
        name => !data.is_reserved() || mentions(name),
    };
    let has_cluster_pointer =
        |function: &Function| function.any(|node| node.ty.address_space() == Some(space::SHARED_CLUSTER));
    module.symbols.values().any(is_suspect)
        || module.asms.values().any(|asm| mentions(&asm.text))
        || mentions(&module.assembly)
        || module.functions().any(has_cluster_pointer)
}

fn versions_in(features: &str) -> impl Iterator<Item = PtxVersion> {
    features
        .split(',')
        .filter_map(|feature| feature.trim().trim_start_matches('+').strip_prefix("ptx")?.parse().ok().map(PtxVersion))
}

/// The highest `+ptxNN` in a user's list, which may hold nothing but versions and processors.
fn requested_version(features: &str) -> Result<Option<PtxVersion>> {
    for feature in features.split(',').map(str::trim).filter(|feature| !feature.is_empty()) {
        // As in LLVM, a feature without a sign is switched on.
        let name = feature.strip_prefix(['+', '-']).unwrap_or(feature);
        let is_version =
            name.strip_prefix("ptx").and_then(|number| number.parse().ok()).is_some_and(|n| PtxVersion(n).known());
        ensure!(
            is_version || name.parse::<Processor>().is_ok(),
            "unknown feature `{feature}`; a PTX version is spelled like +ptx87"
        );
    }
    Ok(versions_in(features).max())
}

impl Target for Nvptx {
    #[inline]
    fn legality(&self, function: &Function, instruction: Value, context: &Context) -> Action {
        legality::of(self, function, instruction, context)
    }

    fn packed_lanes(&self, element: Type) -> u32 {
        legality::packed_lanes(element)
    }

    fn widest_access(&self, space: u32) -> u64 {
        if space == space::GLOBAL && self.has(100, 88) { 32 } else { 16 }
    }

    fn has_atomic(&self, op: RmwOp, ty: Type) -> bool {
        use RmwOp::*;
        match (op, ty) {
            (Xchg, Type::I128) => true,
            (Xchg, _) => ty.is_pointer() || ty.is_scalar() && matches!(ty.lane_bits(), 32 | 64),
            (Add, Type::I32 | Type::I64) | (UIncWrap | UDecWrap, Type::I32) | (FAdd, Type::F32) => true,
            (And | Or | Xor | Min | Max | UMin | UMax, _) => ty == Type::I32 || ty == Type::I64 && self.sm() >= 32,
            (FAdd, Type::F64) => self.sm() >= 60,
            (FAdd, Type::V2F16) => self.has(60, 62),
            (FAdd, Type::F16) => self.has(70, 63),
            (FAdd, Type::BF16 | Type::V2BF16) => self.sm() >= 90,
            _ => false,
        }
    }

    fn narrowest_cmpxchg(&self) -> u32 {
        32
    }

    fn generic_space(&self) -> Option<u32> {
        Some(space::GENERIC)
    }

    fn register_budget(&self, prototype: &Prototype) -> Option<u32> {
        Some(crate::bounds::most_registers(prototype))
    }

    fn new_register_budget(&self, module: &Module, function: &Function, value: Value) -> Option<u32> {
        let Op::Call { args, .. } = &function[value].op else { return None };
        let (&callee, args) = function.list(args).split_first()?;
        let text: &str = match function[callee].op {
            Op::Symbol(symbol) => module.symbols[symbol].name.strip_prefix("llvm.nvvm.")?,
            Op::Asm(asm) => module.asms[asm].text.trim_start(),
            _ => return None,
        };
        let rest = text.strip_prefix("setmaxnreg.")?;
        match args {
            &[count] => u32::try_from(function.bits(count)?).ok(),
            _ => rest.split(';').next()?.split_whitespace().next_back()?.parse().ok(),
        }
    }

    fn table_space(&self) -> Option<u32> {
        // Constant memory serves one address at a time, and is small.
        Some(space::GLOBAL)
    }

    fn cost_of(&self, operation: &str) -> Price {
        // Estimates: ptxas expands the exact forms inline, with a call for the rare operands.
        const EXACT: [&str; 6] = ["div.rn", "div.rz", "rcp.rn", "rcp.rz", "sqrt.rn", "sqrt.rz"];
        let operation = operation.trim_start().trim_start_matches("llvm.nvvm.");
        match operation {
            _ if operation.contains("mma.") || operation.contains("mma_async") => Price { size: 1, latency: 8 },
            _ if EXACT.iter().any(|exact| operation.starts_with(exact)) => Price { size: 8, latency: 12 },
            _ => Price::SIMPLE,
        }
    }

    fn is_uniform_in_block(&self, intrinsic: &str) -> bool {
        let register = intrinsic.strip_prefix("llvm.nvvm.read.ptx.sreg.").and_then(|name| name.split('.').next());
        matches!(register, Some("ntid" | "ctaid" | "nctaid" | "warpsize"))
    }

    fn is_read_only(&self, space: u32) -> bool {
        matches!(space, space::CONST | space::PARAM)
    }

    fn is_small(&self, space: u32) -> bool {
        matches!(space, space::SHARED | space::CONST | space::LOCAL | space::PARAM)
    }

    fn spaces_overlap(&self, a: u32, b: u32) -> bool {
        use Space::*;
        match [a, b].map(|number| Space::of(Type::pointer(number)).ok()) {
            [Some(Generic), _] | [_, Some(Generic)] => true,
            [Some(Shared | SharedCluster), Some(Shared | SharedCluster)] => true,
            _ => a == b,
        }
    }

    fn private_space(&self) -> u32 {
        space::LOCAL
    }
}
