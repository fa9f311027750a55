//! The linker: joins modules into one, and imports from libraries only what that one needs.
//!
//! Bodies move rather than being copied, and only their ids are rewritten. A library's body is decoded when its name is
//! first needed, and the target may fold it before the linker looks at what it needs in turn.

mod flags;
mod internalize;
mod missing_results;
mod resolution;
mod translation;

use rustc_hash::FxHashMap;
use warpsmith_ir::{
    Aggregate, ConstKind, Constant, EntitySet, Function, Linkage, Module, Result, SecondaryMap, Symbol, SymbolData,
    SymbolKind, Translation, Variable, bail, ensure, error,
};

pub use self::internalize::{internalize, internalize_all_but, internalize_functions};
use self::resolution::Winner;
use self::translation::{Maps, Translator};
use crate::interprocedural::call_graph::for_each_reference;

/// A module whose bodies may be decoded on request.
pub trait Source {
    fn module(&self) -> &Module;

    /// The body of a function, verified. It is asked for once at most.
    fn take_body(&mut self, function: Symbol) -> Result<Option<Box<Function>>>;
}

impl Source for Module {
    fn module(&self) -> &Module {
        self
    }

    fn take_body(&mut self, function: Symbol) -> Result<Option<Box<Function>>> {
        Ok(self.bodies[function].take())
    }
}

/// What is done to each body that comes from a library.
pub type Preparation<'a> = dyn Fn(&Module, &mut Function) -> Result<()> + 'a;

pub struct Linker {
    pub module: Module,
    /// What messages call each input.
    pub inputs: Vec<String>,
    /// The input that defines each symbol, or that first declared it.
    pub origins: SecondaryMap<Symbol, u32>,
    names: FxHashMap<Box<str>, Symbol>,
    /// The index of each comdat, by name.
    comdats: FxHashMap<Box<str>, u32>,
    /// The functions that are declared with a result and defined without, and what to say if a call uses it.
    missing_results: FxHashMap<Symbol, String>,
}

/// An input on its way in.
struct Input<'a> {
    number: u32,
    source: Box<dyn Source + 'a>,
    maps: Maps,
}

fn is_wanted(data: &SymbolData) -> bool {
    let is_lacking = !data.is_definition() || data.linkage == Linkage::AvailableExternally;
    is_lacking && !data.is_absent() && !data.is_reserved()
}

impl Linker {
    pub fn new(name: String, module: Module) -> Self {
        let named = module.symbols.iter().filter(|(_, data)| !data.name.is_empty() && !data.is_absent());
        let names = named.map(|(symbol, data)| (data.name.clone(), symbol)).collect();
        let comdats = module.comdats.iter().map(|comdat| comdat.name.clone()).zip(0..).collect();
        Self {
            module,
            inputs: vec![name],
            origins: SecondaryMap::new(),
            names,
            comdats,
            missing_results: FxHashMap::default(),
        }
    }

    fn open<'a>(&mut self, name: String, source: Box<dyn Source + 'a>) -> Input<'a> {
        self.inputs.push(name);
        Input { number: self.inputs.len() as u32 - 1, source, maps: Maps::default() }
    }

    fn translator<'t>(&'t mut self, input: &'t mut Input) -> Translator<'t> {
        Translator { from: input.source.module(), maps: &mut input.maps, number: input.number, linker: self }
    }

    /// Adds a whole module. Returns the symbols that it now defines.
    pub fn add(&mut self, name: String, module: Module) -> Result<Vec<Symbol>> {
        self.module.assembly += &module.assembly;
        self.module.warnings.extend_from_slice(&module.warnings);
        let input = &mut self.open(name, Box::new(module));
        let groups = self.choose_comdats(input)?;
        let mut defined = Vec::new();
        for original in input
            .source
            .module()
            .symbols
            .keys()
            .filter(|&original| !input.source.module().symbols[original].is_absent())
            .collect::<Vec<_>>()
        {
            let symbol = self.translator(input).symbol(original);
            let data = &input.source.module().symbols[original];
            let group = data.comdat.and_then(|comdat| groups[comdat as usize]);
            match self.resolve(input, original, symbol, group)? {
                Winner::Earlier => {}
                Winner::Later => defined.push(self.define(input, original, symbol)?),
                Winner::Both => self.append(input, original, symbol)?,
            }
        }
        self.merge_metadata(input, |_, _| true)?;
        Ok(defined)
    }

    /// Whether a library could have anything to add.
    pub fn lacks_definitions(&self, roots: &[String]) -> bool {
        self.module.symbols.values().any(is_wanted) || roots.iter().any(|name| !self.names.contains_key(name.as_str()))
    }

    /// Imports what is declared so far and defined in a library, and whatever that needs. The first library that
    /// defines a name serves. The `roots` are imported even if nothing declares them. Returns the symbols imported.
    pub fn import<'a>(
        &mut self,
        libraries: Vec<(String, Box<dyn Source + 'a>)>,
        roots: &[String],
        prepare: &Preparation,
    ) -> Result<Vec<Symbol>> {
        let mut libraries: Vec<Input> = libraries.into_iter().map(|(name, source)| self.open(name, source)).collect();
        let known = self.module.symbols.len();
        let first = libraries.first().map_or(0, |library| library.number);
        let mut exports = FxHashMap::<Box<str>, (usize, Symbol)>::default();
        for (index, library) in libraries.iter().enumerate().rev() {
            let exported = library
                .source
                .module()
                .symbols
                .iter()
                .filter(|(_, data)| data.is_definition() && !data.linkage.is_local() && !data.is_reserved());
            exports.extend(exported.map(|(original, data)| (data.name.clone(), (index, original))));
        }
        for &(index, original) in roots.iter().filter_map(|name| exports.get(name.as_str())) {
            self.translator(&mut libraries[index]).symbol(original);
        }
        let mut imported = Vec::new();
        let mut needed = EntitySet::new();
        let mut is_used = vec![false; libraries.len()];
        let mut pending: Vec<Symbol> = self.module.symbols.keys().rev().collect();
        while let Some(symbol) = pending.pop() {
            let data = &self.module.symbols[symbol];
            if !needed.insert(symbol) || !is_wanted(data) {
                continue;
            }
            let private = self.origins[symbol]
                .checked_sub(first)
                .and_then(|index| Some((index as usize, *libraries.get(index as usize)?.maps.locals.get(&symbol)?)));
            let Some((index, original)) = private.or_else(|| exports.get(&data.name).copied()) else { continue };
            let library = &mut libraries[index];
            self.translator(library).symbol(original);
            self.check_match(library, original, symbol)?;
            imported.push(self.define(library, original, symbol)?);
            self.import_strings(library, symbol)?;
            if let Some(mut body) = self.module.bodies[symbol].take() {
                let outcome = prepare(&self.module, &mut body);
                self.module.bodies[symbol] = Some(body);
                outcome.map_err(|error| error.within(symbol))?;
            }
            for_each_reference(&self.module, symbol, |used| pending.push(used));
            if !std::mem::replace(&mut is_used[index], true) {
                self.adopt_lists(library, &mut pending)?;
            }
        }
        for (library, _) in libraries.iter_mut().zip(is_used).filter(|&(_, is_used)| is_used) {
            self.module.assembly += &library.source.module().assembly;
            self.merge_metadata(library, |maps, original| {
                maps.symbols[original].expand().is_some_and(|symbol| needed.contains(symbol))
            })?;
        }
        // These were mentioned only by code that folding removed.
        for symbol in self.module.symbols.keys().skip(known).filter(|&symbol| !needed.contains(symbol)) {
            self.names.remove(&self.module.symbols[symbol].name);
            self.module.remove(symbol);
        }
        Ok(imported)
    }

    /// Folding a body may need the text of its private constants, such as the keys of reflect.
    fn import_strings(&mut self, library: &mut Input, function: Symbol) -> Result<()> {
        let source = library.source.module();
        let mut strings = Vec::new();
        let is_text = |original: &Symbol| {
            let initializer = source.symbols[*original].variable().and_then(|variable| variable.initializer);
            initializer.is_some_and(|text| matches!(source.constants[text].kind, ConstKind::Data(_) | ConstKind::Zero))
        };
        for_each_reference(&self.module, function, |used| {
            strings.extend(library.maps.locals.get(&used).copied().filter(is_text).map(|original| (original, used)));
        });
        for (original, symbol) in strings {
            if !self.module.symbols[symbol].is_definition() {
                self.define(library, original, symbol)?;
            }
        }
        Ok(())
    }

    /// A library that is used at all brings its constructors and its `llvm.used`.
    fn adopt_lists(&mut self, library: &mut Input, pending: &mut Vec<Symbol>) -> Result<()> {
        let symbols = &library.source.module().symbols;
        for original in
            symbols.keys().filter(|&original| symbols[original].linkage == Linkage::Appending).collect::<Vec<_>>()
        {
            let symbol = self.translator(library).symbol(original);
            self.append(library, original, symbol)?;
            pending.push(symbol);
            for_each_reference(&self.module, symbol, |used| pending.push(used));
        }
        Ok(())
    }

    /// Makes an input's definition the one of `symbol`.
    fn define(&mut self, input: &mut Input, original: Symbol, symbol: Symbol) -> Result<Symbol> {
        let name = &self.inputs[input.number as usize];
        let mut body = input.source.take_body(original).map_err(|cause| error!("{name}: {cause}"))?;
        let mut translator = self.translator(input);
        let mut data = translator.definition(original);
        if let Some(body) = &mut body {
            body.translate(&mut translator);
        }
        translator.finish();
        let earlier = &mut self.module.symbols[symbol];
        resolution::keep_restrictions(&mut data, earlier);
        data.name = std::mem::take(&mut earlier.name);
        *earlier = data;
        self.module.bodies[symbol] = body;
        self.origins[symbol] = input.number;
        Ok(symbol)
    }

    /// Joins two arrays with appending linkage.
    fn append(&mut self, input: &mut Input, original: Symbol, symbol: Symbol) -> Result<()> {
        let earlier = self.module.symbols[symbol].variable().and_then(|variable| variable.initializer);
        let both = self.both(input, symbol);
        self.define(input, original, symbol)?;
        let later = self.module.symbols[symbol].variable().and_then(|variable| variable.initializer);
        let mut members = Vec::new();
        let mut element = None;
        for Constant { ty, kind } in
            earlier.iter().chain(&later).map(|&list| self.module.constants[list].clone()).collect::<Vec<_>>()
        {
            let member = match ty.is_aggregate().then(|| self.module.types.aggregate(ty)) {
                Some(&Aggregate::Array { count: 0, .. }) => continue,
                Some(&Aggregate::Array { element, .. }) if matches!(kind, ConstKind::Aggregate(_)) => element,
                _ => bail!(
                    "{} cannot be appended to: it is not a list of pointers or structs ({both})",
                    self.module.display(symbol)
                ),
            };
            ensure!(
                *element.get_or_insert(member) == member,
                "{} has elements of different types ({both})",
                self.module.display(symbol)
            );
            members.extend_from_slice(kind.parts());
        }
        if let Some(element) = element {
            let ty = self.module.types.array(element, members.len() as u64)?;
            let list = self.module.constant(ty, ConstKind::Aggregate(members.into()));
            self.module.symbols[symbol].kind = SymbolKind::Variable(Variable::new(ty, Some(list)));
        }
        Ok(())
    }

    /// The two inputs that disagree about a symbol.
    fn both(&self, input: &Input, symbol: Symbol) -> String {
        format!("in {} and in {}", self.inputs[self.origins[symbol] as usize], self.inputs[input.number as usize])
    }
}
