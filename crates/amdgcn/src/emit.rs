//! The output: one [`Object`] of sections, symbols and relocations, which is then written as assembly text, as a
//! relocatable ELF file, or linked into a code object that a runtime can load.

mod assembly;
mod data;
mod descriptor;
mod elf;
mod lines;
mod link;
mod metadata;
mod resources;
mod text;

use object::elf::{STB_GLOBAL, STB_LOCAL, STB_WEAK, STT_FUNC, STT_NOTYPE, STT_OBJECT};
use warpsmith_ir::{
    EntityRef, Linkage, Module, Prototype, Result, SecondaryMap, SourceMap, Symbol, SymbolData, Visibility, ensure,
};
use warpsmith_passes::dwarf;

use self::lines::Lines;
pub use self::resources::Kernel;
use self::resources::Usage;
use crate::machine::MachineFunction;
use crate::program::Program;
use crate::schedule::{HotLoop, hot_loops};
use crate::{Amdgcn, space};

/// The form of the output.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Form {
    Assembly,
    Relocatable,
    CodeObject,
    /// A code object, with its assembly in [`Output::listing`].
    ListedCodeObject,
    /// No bytes, but the hot loops beside the kernels.
    Summary,
}

#[derive(Default)]
pub struct Output {
    pub bytes: Vec<u8>,
    pub listing: Vec<u8>,
    pub kernels: Vec<Kernel>,
    pub hot_loops: Vec<HotLoop>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Part {
    Text,
    Constants,
    Data,
    Zeros,
}

impl Part {
    const ALL: [Self; 4] = [Self::Text, Self::Constants, Self::Data, Self::Zeros];

    fn name(self) -> &'static str {
        [".text", ".rodata", ".data", ".bss"][self as usize]
    }
}

/// The kinds of relocation, by their `R_AMDGPU_` numbers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Fixup {
    Absolute64 = 3,
    Relative64 = 5,
    TableLow = 8,
    TableHigh = 9,
    RelativeLow = 10,
    RelativeHigh = 11,
    /// The address at which the code object is loaded, plus the addend.
    FromBase64 = 13,
}

#[derive(Clone, Copy)]
struct Relocation {
    offset: u64,
    fixup: Fixup,
    /// An index into the object's symbols.
    symbol: usize,
    addend: i64,
}

#[derive(Default)]
struct Section {
    bytes: Vec<u8>,
    /// More than its bytes only for the section of zeros.
    size: u64,
    align: u64,
    relocations: Vec<Relocation>,
}

impl Section {
    /// Makes room at the end, and returns its offset.
    fn reserve(&mut self, size: u64, align: u64) -> u64 {
        let offset = self.size.next_multiple_of(align);
        self.size = offset + size;
        self.align = self.align.max(align);
        offset
    }
}

#[derive(Clone)]
struct ObjectSymbol {
    name: String,
    binding: u8,
    kind: u8,
    visibility: Visibility,
    /// Its section and its offset there; none if another module defines it.
    place: Option<(Part, u64)>,
    size: u64,
}

struct Object {
    sections: [Section; 4],
    symbols: Vec<ObjectSymbol>,
    /// Of each of the module's symbols that has been named, its index.
    indices: SecondaryMap<Symbol, Option<usize>>,
    /// The kernels' metadata, as MessagePack.
    note: Vec<u8>,
    debug: Vec<dwarf::Section>,
}

fn visibility(data: &SymbolData) -> Visibility {
    // A descriptor holds the distance to its kernel, so nothing may take the kernel's place.
    match data.visibility {
        Visibility::Default if data.prototype().is_some_and(Prototype::is_kernel) && !data.linkage.is_local() => {
            Visibility::Protected
        }
        stated => stated,
    }
}

/// The name by which the runtime and the linker know a symbol.
pub fn name_of(module: &Module, symbol: Symbol) -> String {
    match &*module.symbols[symbol].name {
        "" => format!("__unnamed_{}", symbol.index()),
        name => name.trim_start_matches('\x01').into(),
    }
}

/// Whether a symbol's address is read from the global offset table, because only the loader knows it.
pub fn is_in_table(data: &SymbolData) -> bool {
    !data.linkage.is_local() && (visibility(data) == Visibility::Default || !data.is_definition())
}

impl Object {
    fn index_of(&mut self, module: &Module, symbol: Symbol) -> usize {
        *self.indices[symbol].get_or_insert_with(|| {
            let data = &module.symbols[symbol];
            let binding = match data.linkage {
                Linkage::Internal | Linkage::Private => STB_LOCAL,
                Linkage::External | Linkage::Appending | Linkage::AvailableExternally => STB_GLOBAL,
                _ => STB_WEAK,
            };
            let name = name_of(module, symbol);
            self.symbols.push(ObjectSymbol {
                name,
                binding,
                kind: STT_NOTYPE,
                visibility: visibility(data),
                place: None,
                size: 0,
            });
            self.symbols.len() - 1
        })
    }

    fn define(&mut self, module: &Module, symbol: Symbol, part: Part, offset: u64, size: u64) -> usize {
        let index = self.index_of(module, symbol);
        let defined = &mut self.symbols[index];
        defined.place = Some((part, offset));
        defined.size = size;
        defined.kind = if part == Part::Text { STT_FUNC } else { STT_OBJECT };
        index
    }

    /// A loader can supply only variables, and of those only the ones that are not hidden.
    fn check_all_defined(&self, module: &Module) -> Result<()> {
        for (symbol, index) in self.indices.iter().filter_map(|(symbol, index)| Some((symbol, (*index)?))) {
            let named = &self.symbols[index];
            let is_for_loader = module.symbols[symbol].variable().is_some() && named.visibility != Visibility::Hidden;
            ensure!(
                named.place.is_some() || named.binding == STB_WEAK || is_for_loader,
                "{} is used but not defined; link the module that has it, or ask for an object with `--emit obj`",
                module.display(symbol)
            );
        }
        Ok(())
    }

    fn section(&mut self, part: Part) -> &mut Section {
        &mut self.sections[part as usize]
    }
}

pub struct Emitter<'a> {
    module: &'a Module,
    target: &'a Amdgcn,
    object: Object,
    /// The text so far, if that is the form.
    assembly: Option<String>,
    /// Those so far, if the form is a summary.
    hot_loops: Option<Vec<HotLoop>>,
    usages: SecondaryMap<Symbol, Usage>,
    lines: Lines<'a>,
}

impl<'a> Emitter<'a> {
    pub fn new(module: &'a Module, target: &'a Amdgcn, form: Form) -> Self {
        let object = Object {
            sections: Default::default(),
            symbols: Vec::new(),
            indices: SecondaryMap::new(),
            note: Vec::new(),
            debug: Vec::new(),
        };
        let sources = SourceMap::new(module);
        let lines = Lines::new(if module.has_variables() { sources.with_all_files() } else { sources });
        let assembly = (form == Form::Assembly).then(|| assembly::header(target) + &lines.sources.file_directives());
        let hot_loops = (form == Form::Summary).then(Vec::new);
        Self { module, target, object, assembly, hot_loops, usages: SecondaryMap::new(), lines }
    }

    pub fn function(&mut self, function: &MachineFunction) {
        let takes_long_branches = self.encode(function);
        self.usages[function.symbol] = Usage::of(function, takes_long_branches);
        if let Some(found) = &mut self.hot_loops {
            found.extend(hot_loops(function));
        }
    }

    pub fn finish(mut self, program: &Program, form: Form) -> Result<Output> {
        let module = self.module;
        ensure!(
            module.assembly.trim().is_empty(),
            "assembly at the level of the module is not supported on AMD's processors"
        );
        self.pad_text();
        let kernels = resources::kernels(module, self.target, program, &self.usages)?;
        if let Some(hot_loops) = self.hot_loops {
            return Ok(Output { kernels, hot_loops, ..Output::default() });
        }
        for kernel in &kernels {
            self.describe(kernel);
        }
        for (symbol, data) in &module.symbols {
            let is_ours = data.is_definition() && data.linkage != Linkage::AvailableExternally && !data.is_reserved();
            if let Some(variable) = data.variable().filter(|_| is_ours && !space::is_data_share(data.address_space)) {
                self.variable(symbol, variable).map_err(|error| error.within(symbol))?;
            }
        }
        self.aliases()?;
        if matches!(form, Form::CodeObject | Form::ListedCodeObject) {
            self.object.check_all_defined(module)?;
        }
        let metadata = metadata::of(module, self.target, program, &kernels);
        metadata.pack(&mut self.object.note);
        if self.assembly.is_none() {
            self.object.debug = self.lines.sections(module, program, &self.object)?;
        }
        let bytes = match self.assembly {
            Some(text) => assembly::finish(text, &self.object, &metadata)?.into_bytes(),
            None if form == Form::Relocatable => elf::relocatable(&self.object, self.target)?,
            None => link::code_object(self.object, self.target)?,
        };
        Ok(Output { bytes, kernels, ..Output::default() })
    }
}
