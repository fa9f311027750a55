//! The program under construction, and the names in scope.
//!
//! Everything but a label is declared before it is used, so one pass over the text is enough. A register gets its slot
//! when first used, which makes a declaration such as `%r<1000000>` cost nothing.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::MAX_NESTING;
use crate::bits::low_mask;
use crate::ptx::program::{Function, Program, Slot, Src, StackObject, WARP_SIZE};
use crate::ptx::special::Special;
use crate::ptx::types::Type;
use crate::ptx::{ParseError, Parsed};
use crate::runtime::{AddressWidth, Memory, Space, junk};

/// Each constant takes a word for every lane, so their number is bounded.
const MAX_CONSTANTS: usize = 1 << 20;

#[derive(Clone)]
pub(in crate::ptx) enum Symbol {
    /// A vector register has `count` elements in consecutive slots.
    Register {
        slot: Slot,
        ty: Type,
        count: u32,
    },
    /// A variable that has one address for the whole launch.
    Static {
        space: Space,
        address: u64,
        size: u64,
    },
    /// An `.extern .shared` variable.
    DynamicShared,
    /// A `.local` variable, or a `.param` variable of a call. `address` is the slot that holds its local address.
    Stack {
        address: Slot,
        size: u64,
        is_param: bool,
    },
    Function(usize),
    BranchTargets(Range<usize>),
    /// A `.callprototype` or `.calltargets`.
    CallSignature,
}

/// The registers `prefix0` to `prefix<limit - 1>`.
#[derive(Clone, Copy)]
pub(super) struct RegisterRange {
    pub limit: u64,
    pub ty: Type,
    pub count: u32,
}

struct LabelUse<'a> {
    name: &'a str,
    target: usize,
    line: u32,
}

#[derive(Default)]
struct Scope<'a> {
    symbols: FxHashMap<&'a str, Symbol>,
    ranges: FxHashMap<&'a str, RegisterRange>,
    labels: FxHashMap<&'a str, u32>,
    label_uses: Vec<LabelUse<'a>>,
    params: Vec<StackObject>,
}

pub(in crate::ptx) struct Builder<'a> {
    pub program: Program,
    /// The function being read.
    pub function: Function,
    /// The module's scope, then the function's, then nested ones.
    scopes: Vec<Scope<'a>>,
    constants: FxHashMap<u64, u32>,
    /// The function's special registers and other slots that no declaration makes.
    implicit_slots: FxHashMap<(&'a str, Option<&'a str>), Slot>,
    /// The slots of `.param` variables whose scope has closed, by size and alignment. Later calls reuse them.
    spare_params: FxHashMap<(u64, u64), Vec<Slot>>,
    /// `.extern` variables with no definition so far.
    pub(super) undefined: FxHashSet<&'a str>,
    used_undefined: FxHashSet<&'a str>,
    /// The names that other modules of the same text can see.
    pub(super) exported: FxHashSet<&'a str>,
}

impl<'a> Builder<'a> {
    pub fn new(source: &str, width: AddressWidth) -> Self {
        Builder {
            program: Program {
                source: source.into(),
                functions: Vec::new(),
                constants: Vec::new(),
                image: Memory::new(width),
                missing_variables: Vec::new(),
                variables: Default::default(),
                source_map: Default::default(),
            },
            function: Function::default(),
            scopes: vec![Scope::default()],
            constants: Default::default(),
            implicit_slots: Default::default(),
            spare_params: Default::default(),
            undefined: Default::default(),
            used_undefined: Default::default(),
            exported: Default::default(),
        }
    }

    pub fn finish(mut self) -> Program {
        self.program.missing_variables =
            self.used_undefined.intersection(&self.undefined).map(|&it| it.into()).collect();
        self.program.missing_variables.sort();
        self.program.image.pack_shared();
        self.program
    }

    /// Forgets the names that are private to the module so far.
    pub(super) fn end_module(&mut self) {
        self.scopes[0].symbols.retain(|name, _| self.exported.contains(name));
    }

    pub fn take_function(&mut self) -> Function {
        self.implicit_slots.clear();
        self.spare_params.clear();
        std::mem::take(&mut self.function)
    }

    pub fn width(&self) -> AddressWidth {
        self.program.image.width()
    }

    /// How many scopes are open inside the module's.
    pub fn depth(&self) -> usize {
        self.scopes.len() - 1
    }

    fn scope(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("the module's scope never closes")
    }

    pub fn open_scope(&mut self) -> Parsed<()> {
        self.scopes.push(Scope::default());
        if self.depth() > MAX_NESTING { Err("scopes are nested too deeply".into()) } else { Ok(()) }
    }

    /// Resolves the branches to the scope's labels, and leaves the others to the enclosing scope.
    pub fn close_scope(&mut self) -> Result<(), ParseError> {
        let scope = self.scopes.pop().expect("a scope is open");
        for object in scope.params {
            self.spare_params.entry((object.size, object.alignment)).or_default().push(object.address);
        }
        for label in scope.label_uses {
            match scope.labels.get(label.name) {
                Some(&instruction) => self.function.targets[label.target] = instruction,
                None if self.depth() > 0 => self.scope().label_uses.push(label),
                None => {
                    return Err(ParseError {
                        line: label.line,
                        message: format!("there is no label `{}`", label.name),
                    });
                }
            }
        }
        Ok(())
    }

    pub fn define_label(&mut self, name: &'a str) -> Parsed<()> {
        let next = self.function.code.len() as u32;
        self.scope().labels.insert(name, next).map_or(Ok(()), |_| Err(format!("label `{name}` is defined twice")))
    }

    /// Adds an entry to the function's targets, which is filled in once the label is known.
    pub fn use_label(&mut self, name: &'a str, line: u32) -> usize {
        let target = self.function.targets.len();
        self.function.targets.push(0);
        self.scope().label_uses.push(LabelUse { name, target, line });
        target
    }

    pub fn declare(&mut self, name: &'a str, symbol: Symbol) -> Parsed<()> {
        self.scope().symbols.insert(name, symbol).map_or(Ok(()), |_| Err(format!("`{name}` is declared twice")))
    }

    pub(super) fn declare_range(&mut self, prefix: &'a str, range: RegisterRange) -> Parsed<()> {
        self.scope().ranges.insert(prefix, range).map_or(Ok(()), |_| Err(format!("`{prefix}<>` is declared twice")))
    }

    pub fn module_symbol(&self, name: &str) -> Option<&Symbol> {
        self.scopes[0].symbols.get(name)
    }

    pub fn find(&mut self, name: &'a str) -> Option<Symbol> {
        for depth in (0..self.scopes.len()).rev() {
            if let Some(symbol) = self.scopes[depth].symbols.get(name) {
                if depth == 0 && self.undefined.contains(name) {
                    self.used_undefined.insert(name);
                }
                return Some(symbol.clone());
            }
            if let Some(RegisterRange { ty, count, .. }) = self.scopes[depth].range_of(name) {
                let symbol = Symbol::Register { slot: self.new_register(ty, count), ty, count };
                self.scopes[depth].symbols.insert(name, symbol.clone());
                return Some(symbol);
            }
        }
        None
    }

    pub fn lookup(&mut self, name: &'a str) -> Parsed<Symbol> {
        self.find(name).ok_or_else(|| format!("`{name}` is not declared"))
    }

    pub fn new_register(&mut self, ty: Type, count: u32) -> Slot {
        let first = self.function.junk.len() as Slot;
        let slots = first..first + count * ty.words();
        self.function.junk.extend(slots.map(|slot| junk(slot.into()) & low_mask(ty.bits)));
        first
    }

    /// A slot that the function shares among all uses of `name`, such as the carry flag.
    pub fn implicit_slot(&mut self, name: &'a str, ty: Type) -> Slot {
        self.implicit_slots.get(&(name, None)).copied().unwrap_or_else(|| {
            let slot = self.new_register(ty, 1);
            self.implicit_slots.insert((name, None), slot);
            slot
        })
    }

    /// The slot and width of a special register.
    pub fn special(&mut self, name: &'a str, component: Option<&'a str>) -> Option<(Slot, u32)> {
        let special = Special::parse(name, component)?;
        Some((self.special_slot(name, component, special), special.bits))
    }

    pub fn special_slot(&mut self, name: &'a str, component: Option<&'a str>, special: Special) -> Slot {
        self.implicit_slots.get(&(name, component)).copied().unwrap_or_else(|| {
            let slot = self.new_register(Type { bits: special.bits, ..Type::B32 }, 1);
            self.implicit_slots.insert((name, component), slot);
            self.function.specials.push((slot, special));
            slot
        })
    }

    /// Makes a stack object and returns the slot of its address.
    pub fn new_stack_object(&mut self, size: u64, alignment: u64, is_param: bool) -> Slot {
        let spare = self.spare_params.get_mut(&(size, alignment)).filter(|_| is_param).and_then(Vec::pop);
        let object = StackObject { address: spare.unwrap_or_else(|| self.new_register(Type::B32, 1)), size, alignment };
        if spare.is_none() {
            self.function.objects.push(object);
        }
        if is_param {
            self.scope().params.push(object);
        }
        object.address
    }

    pub fn constant(&mut self, value: u64) -> Parsed<Src> {
        let pool = &mut self.program.constants;
        let index = *self.constants.entry(value).or_insert_with(|| {
            pool.push([value; WARP_SIZE]);
            pool.len() as u32 - 1
        });
        if pool.len() > MAX_CONSTANTS {
            return Err(format!("the module has more than {MAX_CONSTANTS} different constants"));
        }
        Ok(Src::Constant(index))
    }
}

impl Scope<'_> {
    fn range_of(&self, name: &str) -> Option<RegisterRange> {
        const MAX_DIGITS: usize = 10;
        let digits = name.bytes().rev().take(MAX_DIGITS).take_while(u8::is_ascii_digit).count();
        (name.len() - digits..name.len()).find_map(|split| {
            let (prefix, number) = name.split_at(split);
            let range = self.ranges.get(prefix)?;
            (number.parse::<u64>().ok()? < range.limit).then_some(*range)
        })
    }
}
