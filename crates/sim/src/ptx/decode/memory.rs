//! Loads, stores, atomics and the stack.
//!
//! Every access takes effect at once and in program order. That is stronger than any ordering that PTX can ask for,
//! so orderings, scopes, fences and cache hints are checked for spelling and change nothing.

use super::float::{self, Mode};
use super::{Decoder, asynchronous, integer};
use crate::float::{Format, Operation, Rounding};
use crate::ptx::Parsed;
use crate::ptx::parse::Operand;
use crate::ptx::program::{Access, Atomic, Op, Update};
use crate::ptx::types::{Kind, Type};
use crate::runtime::Space;

const SCOPES: &[&str] = &["cta", "cluster", "gpu", "sys"];

impl Decoder<'_, '_> {
    /// Takes the cache hints, and the policy operand that one of them adds at the end.
    pub(super) fn cache_hints(&mut self) -> Parsed<()> {
        if self.flag("L2::cache_hint") {
            let policy = self.operands.pop_back().ok_or("too few operands")?;
            self.as_src(&policy, Type::B64, Type::accepts)?;
        }
        self.any_of(&["L2::64B", "L2::128B", "L2::256B"]);
        self.any_of(&[
            "L1::evict_normal",
            "L1::evict_unchanged",
            "L1::evict_first",
            "L1::evict_last",
            "L1::no_allocate",
        ]);
        self.any_of(&["L2::evict_normal", "L2::evict_unchanged", "L2::evict_first", "L2::evict_last"]);
        Ok(())
    }

    /// Takes the ordering of a load or store, and returns whether it is one that other threads can observe.
    fn ordering(&mut self, acquire_or_release: &str) -> Parsed<bool> {
        self.flag("mmio");
        match self.any_of(&["weak", "volatile", "relaxed", acquire_or_release]) {
            None | Some("weak") => Ok(false),
            Some("volatile") => Ok(true),
            Some(_) => self.one_of(SCOPES).map(|_| true),
        }
    }

    /// Takes the type and vector length of an access.
    fn shape(&mut self, is_allowed: impl Fn(Type) -> bool) -> Parsed<(Type, usize)> {
        let count = self.vector_length();
        let ty = self.ty(is_allowed)?;
        if count * ty.size() > Access::MAX_SIZE { Err("the vector is too wide".into()) } else { Ok((ty, count)) }
    }
}

fn is_storable(ty: Type) -> bool {
    !ty.is_pair
        && matches!(ty.kind, Kind::Bits | Kind::Unsigned | Kind::Signed | Kind::Float(Format::F32 | Format::F64))
}

fn word_size(ty: Type) -> usize {
    ty.size().min(8)
}

pub(super) fn load(d: &mut Decoder) -> Parsed<()> {
    let space = d.space();
    let is_strong = d.ordering("acquire")?;
    if space == Space::Global {
        d.flag("nc");
    }
    d.any_of(&["ca", "cg", "cs", "lu", "cv"]);
    d.cache_hints()?;
    let (ty, count) = d.shape(is_storable)?;
    let dsts = d.dst_words(ty, count, Type::accepts_wider)?;
    let address = d.address(space)?;
    d.emit(Op::Access(Access::Load { address, dsts, size: word_size(ty), signed: ty.is_signed(), is_strong }))
}

pub(super) fn store(d: &mut Decoder) -> Parsed<()> {
    match d.any_of(&["async", "bulk"]) {
        Some("async") => return asynchronous::store(d),
        Some(_) => return asynchronous::clear(d),
        None => {}
    }
    let space = d.space();
    let is_strong = d.ordering("release")?;
    d.any_of(&["wb", "cg", "cs", "wt"]);
    d.cache_hints()?;
    let (ty, count) = d.shape(is_storable)?;
    let address = d.address(space)?;
    let srcs = d.src_words(ty, count, Type::accepts_wider)?;
    d.emit(Op::Access(Access::Store { address, srcs, size: word_size(ty), is_strong }))
}

pub(super) fn atomic(d: &mut Decoder) -> Parsed<()> {
    if d.opcode == "red" && d.flag("async") {
        return asynchronous::store(d);
    }
    let space = d.space();
    d.any_of(&["relaxed", "acquire", "release", "acq_rel"]);
    d.any_of(SCOPES);
    d.cache_hints()?;
    let operation = d.one_of(&["add", "and", "or", "xor", "inc", "dec", "min", "max", "exch", "cas"])?;
    let returns = d.opcode == "atom";
    let (ty, count) = d.shape(|ty| match operation {
        "cas" => returns && ty.kind == Kind::Bits && ty.bits >= 16,
        "exch" => returns && ty.kind == Kind::Bits && ty.bits >= 32,
        "and" | "or" | "xor" => ty.is_word() && ty.bits >= 32,
        "inc" | "dec" => ty == Type::U32,
        _ if ty.is_integer() => ty.is_arithmetic() && ty.bits >= 32,
        "add" => float::is_computable(ty),
        _ => float::is_computable(ty) && ty.element_bits() == 16,
    })?;
    if ty.format().is_some() && ty.element_bits() == 16 {
        d.one_of(&["noftz"])?;
    }
    let dsts = match d.operands.front().and_then(Operand::plain_name) {
        _ if !returns => Vec::new(),
        Some("_") => d.next().map(|_| Vec::new())?,
        _ => d.dst_words(ty, count, Type::accepts)?,
    };
    let address = d.address(space)?;
    let expected = if operation == "cas" { d.src_words(ty, count, Type::accepts)? } else { Vec::new() };
    let operands = d.src_words(ty, count, Type::accepts)?;
    let atomic = Atomic { address, size: word_size(ty), dsts, expected, operands, update: update(operation, ty) };
    d.emit(Op::Access(Access::Atomic(atomic)))
}

/// What an atomic operation or a reduction makes of an element.
pub(super) fn update(operation: &str, ty: Type) -> Update {
    let is_max = operation == "max";
    match (operation, ty.format()) {
        ("add", Some(format)) => Box::new(move |space, old, operand| {
            // Single-precision additions flush subnormal numbers in global memory, but not in shared.
            let mode = Mode { ftz: format == Format::F32 && space == Space::Global, ..Mode::plain(format) };
            ty.each_element([old, operand, 0, 0], |[a, b, ..]| {
                mode.output(format.apply(Operation::Add, [mode.input(a), mode.input(b), 0], Rounding::NearestEven))
            })
        }),
        (_, Some(format)) => Box::new(move |_, old, operand| {
            ty.each_element([old, operand, 0, 0], |[a, b, ..]| float::extremum(format, is_max, false, a, b))
        }),
        ("min" | "max", _) => Box::new(move |_, old, operand| integer::extremum(ty, is_max, old, operand)),
        ("add", _) => Box::new(|_, old, operand| old.wrapping_add(operand)),
        ("and", _) => Box::new(|_, old, operand| old & operand),
        ("or", _) => Box::new(|_, old, operand| old | operand),
        ("xor", _) => Box::new(|_, old, operand| old ^ operand),
        ("inc", _) => Box::new(|_, old, limit| if old >= limit { 0 } else { old + 1 }),
        ("dec", _) => Box::new(|_, old, limit| if old == 0 || old > limit { limit } else { old - 1 }),
        _ => Box::new(|_, _, operand| operand),
    }
}

pub(super) fn stack(d: &mut Decoder) -> Parsed<()> {
    const LEAST_ALIGNMENT: u64 = 8;
    let ty = d.ty(|ty| ty.kind == Kind::Unsigned && ty.is_arithmetic() && ty.bits >= 32)?;
    let access = match d.opcode {
        "stacksave" => Access::StackSave(d.dst(ty)?),
        "stackrestore" => Access::StackRestore(d.src(ty)?),
        _ => {
            let dst = d.dst(ty)?;
            let size = d.src(ty)?;
            let alignment = if d.has_more() { d.immediate()? } else { 0 };
            Access::Alloca { dst, size, alignment: alignment.max(LEAST_ALIGNMENT) }
        }
    };
    d.emit(Op::Access(access))
}

pub(super) fn fence(d: &mut Decoder) -> Parsed<()> {
    if d.flag("proxy") {
        match d.one_of(&["alias", "async", "async::generic", "tensormap::generic"])? {
            "alias" | "async" => {
                d.space();
                return Ok(());
            }
            "tensormap::generic" if d.has_more() => _ = d.address(Space::Generic).and(d.immediate())?,
            _ => {}
        }
    }
    d.any_of(&["sync_restrict::shared::cluster", "sync_restrict::shared::cta"]);
    d.flag("mbarrier_init");
    d.any_of(&["sc", "acq_rel", "acquire", "release"]);
    d.one_of(if d.opcode == "membar" { &["cta", "gl", "sys"] } else { SCOPES }).map(drop)
}

pub(super) fn cache_hint(d: &mut Decoder) -> Parsed<()> {
    d.cache_hints()?;
    if d.opcode == "createpolicy" {
        d.one_of(&["fractional"])?;
        d.cache_hints()?;
        let ty = d.ty(|ty| ty == Type::B64)?;
        let fraction = &[Type::F32][..usize::from(d.operands.len() > 1)];
        return d.compute(ty, fraction, |_| 0);
    }
    d.any_of(&["L1", "L2", "tensormap"]);
    let space = d.space();
    d.address(space)?;
    if matches!(d.opcode, "applypriority" | "discard") {
        d.immediate()?;
    }
    Ok(())
}
