//! Reads what a load of a constant variable gives.

use smallvec::SmallVec;
use warpsmith_ir::{Builder, CastOp, Const, ConstKind, Constant, Flags, Module, Symbol, Type, Value};

/// The longest scalar or vector that is read.
const MOST_BYTES: u64 = 64;

/// The initializer of a variable that has it wherever the program runs.
pub fn definitive(module: &Module, symbol: Symbol) -> Option<Const> {
    let data = &module.symbols[symbol];
    data.variable().filter(|variable| !variable.externally_initialized && !data.linkage.is_interposable())?.initializer
}

/// The scalar or vector at `offset` in a variable, if the variable is constant.
pub fn read(b: &mut Builder, module: &Module, symbol: Symbol, offset: i64, ty: Type) -> Option<Value> {
    let whole = definitive(module, symbol)
        .filter(|_| module.symbols[symbol].variable().is_some_and(|variable| variable.constant))?;
    let offset = u64::try_from(offset).ok()?;
    let size = module.types.store_size(ty);
    let is_plain = !ty.is_aggregate() && size <= MOST_BYTES && u64::from(module.types.bits(ty)) == 8 * size;
    (is_plain && offset + size <= module.types.size(module.constants[whole].ty)).then_some(())?;
    if ty.is_pointer() {
        let (leaf, 0) = innermost(module, whole, offset)? else {
            return is_zero(module, whole, offset, size).then(|| b.function.zero(ty));
        };
        return address(b, module, leaf)
            .filter(|&ptr| b.ty(ptr) == ty)
            .or_else(|| is_zero(module, whole, offset, size).then(|| b.function.zero(ty)));
    }
    let mut words = SmallVec::<[u32; 16]>::from_elem(0, size.div_ceil(4) as usize);
    for index in 0..size {
        words[index as usize / 4] |= u32::from(byte(module, whole, offset + index)?) << (index % 4 * 8);
    }
    let bits = b.function.constant_from_words(Type::int(8 * size as u32), &words);
    (!ty.element().is_pointer()).then(|| b.reinterpret(bits, ty))
}

fn is_zero(module: &Module, whole: Const, offset: u64, size: u64) -> bool {
    (offset..offset + size).all(|at| byte(module, whole, at) == Some(0))
}

/// The constant without members that holds a byte, and where in it. `None` for a vector of odd lanes.
fn innermost(module: &Module, mut whole: Const, mut offset: u64) -> Option<(Const, u64)> {
    let types = &module.types;
    while let Constant { ty, kind: ConstKind::Aggregate(members) } = &module.constants[whole] {
        let lane = Some(u64::from(types.lane_bits(*ty))).filter(|bits| bits.is_multiple_of(8))? / 8;
        let start =
            |index: usize| if ty.is_vector() { index as u64 * lane } else { types.member_offset(*ty, index as u64) };
        let mut low = 0;
        let mut high = members.len();
        while high - low > 1 {
            let middle = low.midpoint(high);
            *(if start(middle) <= offset { &mut low } else { &mut high }) = middle;
        }
        whole = *members.get(low)?;
        offset -= start(low);
    }
    Some((whole, offset))
}

/// Padding and undefined bytes are zero.
fn byte(module: &Module, whole: Const, offset: u64) -> Option<u8> {
    let (leaf, offset) = innermost(module, whole, offset)?;
    let at = usize::try_from(offset).ok()?;
    Some(match &module.constants[leaf].kind {
        ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => 0,
        ConstKind::Scalar(bits) => bits.to_le_bytes().get(at).copied().unwrap_or(0),
        ConstKind::Wide(words) => words.get(at / 4).map_or(0, |word| word.to_le_bytes()[at % 4]),
        ConstKind::Data(bytes) => bytes.get(at).copied().unwrap_or(0),
        _ => return None,
    })
}

fn address(b: &mut Builder, module: &Module, constant: Const) -> Option<Value> {
    let Constant { ty, ref kind } = module.constants[constant];
    Some(match *kind {
        ConstKind::Symbol(symbol) => b.function.symbol_address(module, symbol),
        ConstKind::Cast(CastOp::AddrSpaceCast | CastOp::Bitcast, inner) if ty.is_pointer() => {
            let inner = address(b, module, inner)?;
            b.cast(CastOp::AddrSpaceCast, inner, ty)
        }
        ConstKind::PtrAdd(base, offset) => {
            let base = address(b, module, base)?;
            let offset = b.function.signed_constant(Type::I64, offset);
            b.ptr_add(base, offset, 1, Flags::empty())
        }
        _ => return None,
    })
}
