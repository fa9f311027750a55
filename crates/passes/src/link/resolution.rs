//! Which of two symbols with one name stays, by LLVM's rules for linkage and comdats.

use warpsmith_ir::Linkage::*;
use warpsmith_ir::{
    Comdat, ComdatKind, EntityRef, Module, Prototype, Result, Signature, Symbol, SymbolData, SymbolKind, Type, Types,
    Variable, Visibility, bail, ensure,
};

use super::{Input, Linker};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Winner {
    Earlier,
    Later,
    /// Their elements are joined.
    Both,
}

/// A definition of higher rank replaces one of lower. Two of the highest conflict.
fn rank(data: &SymbolData) -> u32 {
    match data.linkage {
        _ if !data.is_definition() => 0,
        AvailableExternally => 1,
        LinkOnce | LinkOnceOdr => 2,
        Weak | WeakOdr => 3,
        Common => 4,
        _ => STRONG,
    }
}

const STRONG: u32 = 5;

/// What either symbol forbids, the linked one does.
pub(super) fn keep_restrictions(winner: &mut SymbolData, loser: &SymbolData) {
    if winner.linkage.is_local() {
        return;
    }
    if winner.visibility == Visibility::Default || loser.visibility == Visibility::Hidden {
        winner.visibility = loser.visibility;
    }
    winner.dso_local |= winner.visibility != Visibility::Default && winner.linkage != ExternWeak;
    if winner.variable().is_some() && loser.align > winner.align && winner.align.is_some() {
        winner.align = loser.align;
    }
}

fn size(module: &Module, symbol: Symbol) -> u64 {
    module.symbols[symbol].variable().map_or(0, |variable| module.types.size(variable.ty))
}

/// The type of the function or variable that a symbol is, or is an alias of.
fn value_type(data: &SymbolData) -> Type {
    match &data.kind {
        SymbolKind::Function(Prototype { ty, .. })
        | SymbolKind::Variable(Variable { ty, .. })
        | SymbolKind::Alias { ty, .. } => *ty,
        SymbolKind::Absent => Type::VOID,
    }
}

impl Linker {
    pub(super) fn comdat(&mut self, comdat: &Comdat) -> u32 {
        *self.comdats.entry(comdat.name.clone()).or_insert_with(|| {
            self.module.comdats.push(comdat.clone());
            self.module.comdats.len() as u32 - 1
        })
    }

    /// For each of an input's comdats, whose members stay if an earlier input has it too.
    pub(super) fn choose_comdats(&self, input: &Input) -> Result<Vec<Option<Winner>>> {
        let source = input.source.module();
        let choose = |later: &Comdat| {
            let Some(earlier) = self.comdats.get(&later.name).map(|&index| &self.module.comdats[index as usize]) else {
                return Ok(None);
            };
            let name = later.name.escape_debug();
            let leader = self.names.get(&later.name).copied();
            let both = || self.both(input, leader.unwrap_or(Symbol::new(0)));
            let sizes = || {
                [
                    leader.map(|leader| size(&self.module, leader)),
                    source.find(&later.name).map(|symbol| size(source, symbol)),
                ]
            };
            use ComdatKind::*;
            Ok(match (earlier.kind, later.kind) {
                (Any, Any) => Some(Winner::Earlier),
                (Any | Largest, Any | Largest) => {
                    Some(if sizes()[1] > sizes()[0] { Winner::Later } else { Winner::Earlier })
                }
                (NoDeduplicate, NoDeduplicate) => None,
                (one, other) if one != other => bail!("comdat ${name} is `{one}` and `{other}` ({})", both()),
                (kind, _) if sizes()[0] != sizes()[1] => {
                    bail!("comdat ${name} is `{kind}`, and its size differs ({})", both())
                }
                _ => Some(Winner::Earlier),
            })
        };
        source.comdats.iter().map(choose).collect()
    }

    pub(super) fn resolve(
        &mut self,
        input: &mut Input,
        original: Symbol,
        symbol: Symbol,
        group: Option<Winner>,
    ) -> Result<Winner> {
        self.check_match(input, original, symbol)?;
        let source = input.source.module();
        let both = self.both(input, symbol);
        let earlier = &self.module.symbols[symbol];
        let later = &source.symbols[original];
        let winner = match (rank(earlier), rank(later)) {
            (_, 0) => Winner::Earlier,
            (0, _) => Winner::Later,
            _ if [earlier.linkage, later.linkage] == [Appending; 2] => Winner::Both,
            _ if let Some(winner) = group.filter(|_| earlier.comdat.is_some()) => winner,
            (STRONG, STRONG) => bail!("{} is defined twice: {both}", self.module.display(symbol)),
            _ if [earlier.linkage, later.linkage] == [Common; 2]
                && size(source, original) > size(&self.module, symbol) =>
            {
                Winner::Later
            }
            (one, other) if other > one => Winner::Later,
            _ => Winner::Earlier,
        };
        if winner == Winner::Earlier {
            let earlier = &mut self.module.symbols[symbol];
            if earlier.linkage == ExternWeak && later.linkage != ExternWeak {
                earlier.linkage = External;
            }
            keep_restrictions(earlier, later);
        }
        Ok(winner)
    }

    /// Two symbols of one name must be the same kind of thing, and a definition must be usable as it was declared.
    pub(super) fn check_match(&mut self, input: &mut Input, original: Symbol, symbol: Symbol) -> Result<()> {
        let later = self.translator(input).declaration(original);
        let source = &input.source.module().symbols[original];
        let types = &self.module.types;
        let earlier = &self.module.symbols[symbol];
        let one = value_type(earlier);
        let other = value_type(&later);
        let is_sized = |data: &SymbolData| data.is_definition() && !matches!(data.linkage, Common | Appending);
        let fits = match (one.is_function(), other.is_function()) {
            _ if earlier.address_space != later.address_space => false,
            (true, true) => {
                !earlier.is_definition() && !source.is_definition() || are_callable_alike(types, one, other)
            }
            (false, false) if earlier.is_definition() == source.is_definition() => true,
            (false, false) if is_sized(source) => types.size(one) <= types.size(other),
            (false, false) => !is_sized(earlier) || types.size(other) <= types.size(one),
            _ => false,
        };
        let describe = |ty: Type, data: &SymbolData| match data.address_space {
            0 => format!("`{}`", types.display(ty)),
            space => format!("`{}` in address space {space}", types.display(ty)),
        };
        let [first, second] = [self.origins[symbol], input.number].map(|number| &self.inputs[number as usize]);
        if fits {
            return Ok(());
        }
        let name = self.module.display(symbol);
        let conflict =
            format!("{name} is {} in {first}, but {} in {second}", describe(one, earlier), describe(other, &later));
        let [declared, defined] = if source.is_definition() { [one, other] } else { [other, one] };
        let lacks_only_result = earlier.is_definition() != source.is_definition()
            && earlier.address_space == later.address_space
            && declared.is_function()
            && defined.is_function()
            && Signature { result: Type::VOID, ..types.signature(declared).clone() } == *types.signature(defined);
        ensure!(lacks_only_result, "{conflict}");
        self.missing_results.insert(symbol, conflict);
        Ok(())
    }
}

/// Whether arguments and results take the same places. A declaration with only `...` is C's way of not saying.
fn are_callable_alike(types: &Types, one: Type, other: Type) -> bool {
    let [one, other] = [one, other].map(|ty| types.signature(ty));
    let shape = |&ty: &Type| (types.size(ty), ty.element().is_float());
    let places = |signature: &Signature| Vec::from_iter(signature.params.iter().chain([&signature.result]).map(shape));
    let is_unspecified = |signature: &Signature| signature.variadic && signature.params.is_empty();
    one == other
        || is_unspecified(one)
        || is_unspecified(other)
        || one.variadic == other.variadic && places(one) == places(other)
}
