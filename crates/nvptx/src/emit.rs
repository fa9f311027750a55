//! The printer: a PTX file from a module's symbols and its machine functions.
//!
//! PTX wants each name declared before its use, and its header states a version that only the last instruction
//! settles. So bodies are printed first, each by an emitter of its own, and the rest goes in front of them at the end.

mod body;
mod dwarf;
mod instruction;
mod lines;
mod prototypes;
mod text;
mod variables;

use warpsmith_ir::{Linkage, Module, PrimaryMap, Result, SourceMap, Symbol, SymbolData, SymbolKind};
use warpsmith_nvptx_isa::{Needs, PtxVersion};
use warpsmith_passes::Level;

use self::lines::Lines;
use self::text::Text;
use crate::annotations::Annotations;
use crate::machine::{MachineFunction, Template, TemplateId};
use crate::resources::{Footprint, Kernel};
use crate::{Nvptx, resources};

/// A finished PTX file.
#[derive(Clone, Debug)]
pub struct Ptx {
    pub text: String,
    pub kernels: Vec<Kernel>,
    pub warnings: Vec<String>,
}

/// The most bytes of parameters before PTX 8.1.
const SMALL_PARAM_BYTES: u64 = 4096;

/// What is worked out once for a module, and every emitter reads.
pub struct Tables<'a> {
    annotations: Annotations,
    suffix: String,
    sources: SourceMap<'a>,
    has_dwarf: bool,
}

impl<'a> Tables<'a> {
    pub fn new(module: &'a Module, target: &Nvptx) -> Self {
        let has_dwarf = target.common.level == Level::O0 && module.has_variables();
        let sources = SourceMap::new(module);
        let sources = if has_dwarf { sources.with_all_files() } else { sources };
        Self { annotations: Annotations::of(module), suffix: clash_free_suffix(module), sources, has_dwarf }
    }
}

pub struct Emitter<'a> {
    module: &'a Module,
    target: &'a Nvptx,
    annotations: &'a Annotations,
    /// Ends each name that the printer makes up, so that none is one of the module's.
    suffix: &'a str,
    version: PtxVersion,
    /// Where this emitter is for one function, which.
    function: Option<Symbol>,
    bodies: Vec<Text>,
    lines: Lines<'a>,
    has_dwarf: bool,
    described: Vec<dwarf::Described>,
    /// The symbols that were named before they were printed.
    named_early: Vec<Symbol>,
    /// Counts what needs a label of its own.
    unique: u32,
    /// Of the function that is being printed.
    footprint: Footprint,
    footprints: Vec<(Symbol, Footprint)>,
    warnings: Vec<String>,
}

/// Whether a function's body is printed. They come in the order of their symbols.
pub fn is_printed(module: &Module, symbol: Symbol) -> bool {
    module.bodies[symbol].is_some() && module.symbols[symbol].linkage != Linkage::AvailableExternally
}

impl<'a> Emitter<'a> {
    pub fn new(module: &'a Module, target: &'a Nvptx, tables: &'a Tables) -> Self {
        Self {
            module,
            target,
            annotations: &tables.annotations,
            suffix: &tables.suffix,
            version: target.version,
            function: None,
            bodies: Vec::new(),
            lines: Lines::new(&tables.sources, target.version.0 >= 72),
            has_dwarf: tables.has_dwarf,
            described: Vec::new(),
            named_early: Vec::new(),
            unique: 0,
            footprint: Footprint::default(),
            footprints: Vec::new(),
            warnings: Vec::new(),
        }
    }

    fn require(&mut self, needs: Needs, what: &str) -> Result<()> {
        self.version = self.version.max(self.target.require(needs, what)?);
        Ok(())
    }

    fn name(&self, symbol: Symbol) -> &'a str {
        &self.module.symbols[symbol].name
    }

    /// Prints a symbol's name where code or data refers to it.
    fn reference(&mut self, out: &mut Text, symbol: Symbol) {
        if !(self.function.is_some_and(|current| symbol <= current) && is_printed(self.module, symbol)) {
            self.named_early.push(symbol);
        }
        self.footprint.references.push(symbol);
        out.put(self.name(symbol));
    }

    /// Prints the one function that this emitter is for.
    pub fn function(
        mut self,
        function: &MachineFunction,
        templates: &PrimaryMap<TemplateId, Template>,
    ) -> Result<Self> {
        self.version = self.version.max(function.version);
        let is_kernel = self.module.prototype(function.symbol).is_kernel();
        if is_kernel && function.interface.param_bytes() > SMALL_PARAM_BYTES {
            self.require(Needs::new(70, 81), "a kernel with more than 4,096 bytes of parameters")?;
        }
        self.function = Some(function.symbol);
        let mut out = Text::default();
        self.definition(&mut out, function, templates)?;
        self.bodies.push(out);
        self.footprint.frame_bytes = function.frame_size;
        self.footprints.push((function.symbol, std::mem::take(&mut self.footprint)));
        Ok(self)
    }

    /// A function as it stands between machine passes.
    pub fn preview(self, function: &MachineFunction, templates: &PrimaryMap<TemplateId, Template>) -> String {
        self.function(function, templates)
            .map_or_else(|error| error.to_string(), |mut printed| printed.bodies.remove(0).into())
    }

    /// Takes over the next function.
    pub fn append(&mut self, next: Self) {
        self.version = self.version.max(next.version);
        self.bodies.extend(next.bodies);
        self.described.extend(next.described);
        self.named_early.extend(next.named_early);
        self.footprints.extend(next.footprints);
        self.warnings.extend(next.warnings);
    }

    pub fn finish(mut self) -> Result<Ptx> {
        let module = self.module;
        let mut variables = Text::default();
        let mut aliases = Text::default();
        let mut declarations = Text::default();
        self.variables(&mut variables)?;
        for (alias, data) in &module.symbols {
            if let SymbolKind::Alias { target, .. } = data.kind {
                self.alias(&mut aliases, alias, target).map_err(|error| error.within(alias))?;
            }
        }
        let mut named_early = std::mem::take(&mut self.named_early);
        named_early.sort_unstable();
        named_early.dedup();
        for symbol in named_early {
            if module.symbols[symbol].variable().is_none() {
                self.declaration(&mut declarations, symbol).map_err(|error| error.within(symbol))?;
            }
        }

        let mut out = Text::default();
        let version = self.version;
        let processor = self.target.processor;
        let bits = self.target.pointer_bits;
        let mode = if self.has_independent_samplers() { ", texmode_independent" } else { "" };
        let debug = if self.has_dwarf { ", debug" } else { "" };
        out.format(format_args!(
            "//\n// Generated by warpsmith\n//\n\n.version {version}\n.target {processor}{mode}{debug}\n.address_size {bits}\n\n"
        ));
        out.put(&module.assembly).append(&declarations).append(&variables);
        out.reserve(self.bodies.iter().map(|body| body.len()).sum());
        for body in self.bodies.drain(..) {
            out.append(&body);
        }
        self.lines.finish(out.append(&aliases));
        if self.has_dwarf {
            self.dwarf_sections(&mut out)?;
        } else if module.has_variables() {
            self.warnings
                .push("source lines are kept, and variables are left out: ptxas takes them only at -O0".into());
        }
        Ok(Ptx { text: out.into(), kernels: resources::of_module(module, self.footprints)?, warnings: self.warnings })
    }

    /// Whether textures and samplers are separate objects, as in OpenCL.
    fn has_independent_samplers(&self) -> bool {
        let needs_them = |(symbol, data): (Symbol, &SymbolData)| {
            let family = data.name.strip_prefix("llvm.nvvm.tex.").or(data.name.strip_prefix("llvm.nvvm.tld4."));
            family.is_some_and(|rest| !rest.starts_with("unified"))
                || self.annotations.variable_handle(symbol) == Some(crate::annotations::Handle::Sampler)
        };
        self.target.opencl || self.module.symbols.iter().any(needs_them)
    }
}

/// Nothing, unless some symbol looks like a made-up name; then more underscores than any symbol ends in.
fn clash_free_suffix(module: &Module) -> String {
    let names = || module.symbols.values().map(|data| &*data.name);
    let looks_made_up = |name: &str| {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        stem.len() < name.len()
            && (stem.ends_with("_param_") || stem.starts_with("$L__row") || body::STEMS.contains(&stem))
    };
    if !names().any(looks_made_up) {
        return String::new();
    }
    "_".repeat(1 + names().map(|name| name.len() - name.trim_end_matches('_').len()).max().unwrap_or(0))
}
