//! Gives every symbol an address, and fills variables from their initializers.

use num_bigint::{BigInt, Sign};
use warpsmith_ir::{
    CastOp, Const, ConstKind, EntityRef, Linkage, Module, SecondaryMap, Symbol, SymbolKind, Type, Variable,
};

use super::Prepared;
use super::compute::{Integer, Kind, Operation};
use super::shape::Shapes;
use super::target::Target;
use super::word::{Word, pack, unpack};
use crate::bits::low_mask;
use crate::runtime::{Memory, Space};

/// Functions have addresses this far apart, from this one up, where no data lies.
const FUNCTION_STRIDE: u64 = 16;

pub struct Globals {
    addresses: SecondaryMap<Symbol, Option<u64>>,
}

impl Globals {
    pub fn load(module: &Module, target: &Target, shapes: &Shapes, memory: &mut Memory) -> Prepared<Self> {
        let globals = Globals { addresses: SecondaryMap::new() };
        let mut loader = Loader { module, target, shapes, globals, scalars: SecondaryMap::new() };
        let within = |symbol| move |message| format!("{}: {message}", module.display(symbol));
        let symbols = || module.symbols.iter().filter(|(_, data)| !data.is_reserved());
        for (symbol, data) in symbols() {
            loader.globals.addresses[symbol] = match &data.kind {
                _ if data.linkage == Linkage::ExternWeak => Some(0),
                SymbolKind::Function(_) => Some((1 + symbol.index() as u64) * FUNCTION_STRIDE),
                SymbolKind::Variable(variable) => loader.allocate(symbol, variable, memory).map_err(within(symbol))?,
                SymbolKind::Alias { .. } | SymbolKind::Absent => None,
            };
        }
        for (symbol, data) in symbols() {
            if let SymbolKind::Alias { target, .. } = data.kind {
                loader.globals.addresses[symbol] = Some(loader.scalar(target).map_err(within(symbol))?[0].bits);
            }
        }
        for (symbol, data) in symbols() {
            if let (Some(variable), Some(address)) = (data.variable(), loader.globals.addresses[symbol]) {
                loader.initialize(data.address_space, variable, address, memory).map_err(within(symbol))?;
            }
        }
        Ok(loader.globals)
    }

    /// A symbol's address in its own address space.
    pub fn address(&self, module: &Module, symbol: Symbol) -> Prepared<u64> {
        self.addresses[symbol].ok_or_else(|| format!("{} is used but not defined", module.display(symbol)))
    }

    pub fn function_at(module: &Module, address: u64) -> Option<Symbol> {
        let index = (address / FUNCTION_STRIDE).checked_sub(1).filter(|&index| index < module.symbols.len() as u64)?;
        let symbol = Symbol::new(index as usize);
        (address.is_multiple_of(FUNCTION_STRIDE) && module.symbols[symbol].prototype().is_some()).then_some(symbol)
    }
}

struct Loader<'a> {
    module: &'a Module,
    target: &'a Target,
    shapes: &'a Shapes<'a>,
    globals: Globals,
    /// The constants that have been evaluated. Expressions share parts, so each is worked out once.
    scalars: SecondaryMap<Const, Evaluation>,
}

#[derive(Clone, Default)]
enum Evaluation {
    #[default]
    Unseen,
    Started,
    Done(Vec<Word>),
}

impl Loader<'_> {
    fn allocate(&self, symbol: Symbol, variable: &Variable, memory: &mut Memory) -> Prepared<Option<u64>> {
        let data = &self.module.symbols[symbol];
        let types = &self.module.types;
        match (self.target.window(data.address_space)?.space, variable.initializer) {
            (Space::Shared, None) => Ok(Some(Memory::DYNAMIC_SHARED)),
            (_, None) => Ok(None),
            (Space::Local, _) => Err("a variable cannot be in private memory".into()),
            (space, _) => {
                let align = data.align.unwrap_or(types.align(variable.ty)).bytes();
                let address = memory.allocate(space, &self.module.display(symbol), types.size(variable.ty), align);
                address.map(Some).map_err(|fault| fault.to_string())
            }
        }
    }

    fn initialize(&mut self, space: u32, variable: &Variable, address: u64, memory: &mut Memory) -> Prepared<()> {
        let space = self.target.window(space)?.space;
        let Some(initializer) = variable.initializer.filter(|_| space != Space::Shared) else { return Ok(()) };
        let mut image = vec![0; self.module.types.size(variable.ty) as usize];
        self.write(initializer, &mut image)?;
        memory.initialize(space, address, &image).map_err(|fault| fault.to_string())
    }

    /// Writes a constant to the start of an image of zeros.
    fn write(&mut self, constant: Const, image: &mut [u8]) -> Prepared<()> {
        let module = self.module;
        let ty = self.module.constants[constant].ty;
        match &module.constants[constant].kind {
            _ if module.types.store_size(ty) == 0 => {}
            ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => {}
            ConstKind::Data(bytes) if ty.is_vector() => image[..bytes.len()].copy_from_slice(bytes),
            ConstKind::Data(bytes) => {
                let element = module.types.member(ty, 0).unwrap_or(Type::I8);
                let size = module.types.store_size(element) as usize;
                let stride = module.types.size(element) as usize;
                image
                    .chunks_mut(stride)
                    .zip(bytes.chunks(size))
                    .for_each(|(to, from)| to[..size].copy_from_slice(from));
            }
            ConstKind::Aggregate(members) if ty.is_aggregate() => {
                for (index, &member) in (0..).zip(members) {
                    self.write(member, &mut image[module.types.member_offset(ty, index) as usize..])?;
                }
            }
            _ => pack(image, &self.shapes.fields(ty)?, self.scalar(constant)?.iter().map(|word| word.bits)),
        }
        Ok(())
    }

    /// The words of a scalar or vector. Chains of aliases can be long, so this keeps its own stack.
    fn scalar(&mut self, root: Const) -> Prepared<Vec<Word>> {
        let mut pending = vec![root];
        while let Some(&constant) = pending.last() {
            match self.scalars[constant] {
                Evaluation::Unseen => {
                    self.scalars[constant] = Evaluation::Started;
                    pending.extend(
                        self.parts(constant).iter().filter(|&&part| matches!(self.scalars[part], Evaluation::Unseen)),
                    );
                }
                Evaluation::Started => self.scalars[constant] = Evaluation::Done(self.combine(constant)?),
                Evaluation::Done(_) => _ = pending.pop(),
            }
        }
        self.evaluated(root).map(<[Word]>::to_vec)
    }

    fn parts(&self, constant: Const) -> &[Const] {
        match &self.module.constants[constant].kind {
            ConstKind::Symbol(symbol) => match &self.module.symbols[*symbol].kind {
                SymbolKind::Alias { target, .. } => std::slice::from_ref(target),
                _ => &[],
            },
            kind => kind.parts(),
        }
    }

    fn evaluated(&self, constant: Const) -> Prepared<&[Word]> {
        match &self.scalars[constant] {
            Evaluation::Done(words) => Ok(words),
            _ => Err("an alias stands for itself".into()),
        }
    }

    /// Evaluates a constant whose parts have been.
    fn combine(&self, constant: Const) -> Prepared<Vec<Word>> {
        let types = &self.module.types;
        let ty = self.module.constants[constant].ty;
        let fields = self.shapes.fields(ty)?;
        let parts = self.parts(constant).iter().map(|&part| self.evaluated(part)).collect::<Prepared<Vec<_>>>()?;
        let type_of = |part: &Const| self.module.constants[*part].ty;
        let mut words = vec![Word::default(); fields.len()];
        let mut apply = |kind, inputs: &[Type], operands| {
            Operation::new(kind, types, inputs, ty).apply(operands, &mut words).map_err(|fault| fault.to_string())
        };
        match &self.module.constants[constant].kind {
            ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => {}
            ConstKind::Scalar(bits) => words[0].bits = *bits,
            ConstKind::Wide(digits) => BigInt::from_slice(Sign::Plus, digits).write(types.bits(ty), false, &mut words),
            ConstKind::Data(bytes) => unpack(bytes, &fields, &mut words),
            ConstKind::Symbol(symbol) if parts.is_empty() => {
                words[0].bits = self.globals.address(self.module, *symbol)?
            }
            ConstKind::Symbol(_) | ConstKind::Aggregate(_) => words = parts.concat(),
            ConstKind::Cast(CastOp::Bitcast, part) => {
                let mut image = vec![0; types.store_size(ty) as usize];
                pack(&mut image, &self.shapes.fields(type_of(part))?, parts[0].iter().map(|word| word.bits));
                unpack(&image, &fields, &mut words);
            }
            ConstKind::Cast(op, part) => {
                apply(Kind::cast(*op, self.target, type_of(part), ty)?, &[type_of(part)], [parts[0], &[], &[]])?;
            }
            ConstKind::Binary(op, _) => apply(Kind::Binary(*op), &[ty, ty], [parts[0], parts[1], &[]])?,
            ConstKind::PtrAdd(_, offset) => {
                let moved =
                    |word: &Word| Word::new(word.bits.wrapping_add_signed(*offset) & low_mask(types.lane_bits(ty)));
                words = parts[0].iter().map(moved).collect();
            }
        }
        Ok(words)
    }
}
