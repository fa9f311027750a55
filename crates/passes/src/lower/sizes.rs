//! Refuses a module that is short to write and would be huge to compile.
//!
//! One instruction can work on 65,536 lanes, and one line can fill a gigabyte. Each such thing is weighed by what it
//! will become, before anything is allocated for it.

use rustc_hash::FxHashMap;
use warpsmith_ir::{
    Aggregate, BinaryOp, Const, ConstKind, Constant, Error, Function, Intrinsic, Module, Node, Op, Result,
    SecondaryMap, Type, TypeKind, Types, Value, error, limits,
};

/// An ordinary instruction takes at most this many registers, and is not weighed.
const ORDINARY_WORDS: u64 = 64;
/// About how many instructions a word of the operations that no machine has takes.
const EXPANSION: u64 = 16;
/// The same for those that can become a whole routine, inlined for each lane.
const ROUTINE: u64 = 128;
/// The same for a lane whose index is not a constant, which is chosen from among all.
const CHOICE: u64 = 4;
/// Selection can list so many registers in the memory of one instruction.
const NAMES: u64 = 32;

pub fn check(module: &Module) -> Result<()> {
    let ordinary = module.functions().map(Function::instruction_count).sum::<usize>() as u64;
    let allowance = limits::WIDE_OPERATIONS + EXPANSION * ordinary;
    let mut scales = Scales { types: &module.types, aggregate_words: FxHashMap::default(), allowance };
    for function in module.functions() {
        scales.check(function).map_err(|error| error.within(function.symbol))?;
    }
    check_initializers(module)
}

struct Scales<'a> {
    types: &'a Types,
    aggregate_words: FxHashMap<Type, u64>,
    allowance: u64,
}

impl Scales<'_> {
    /// The registers that a value takes.
    #[inline]
    fn words(&mut self, ty: Type) -> u64 {
        match ty.kind() {
            TypeKind::Int(bits) => bits.div_ceil(32).into(),
            TypeKind::Vector(_, lanes) => u64::from(lanes) * u64::from(self.types.lane_bits(ty).div_ceil(32)),
            TypeKind::Aggregate => self.member_words(ty),
            _ => 1,
        }
    }

    fn member_words(&mut self, ty: Type) -> u64 {
        if let Some(&known) = self.aggregate_words.get(&ty) {
            return known;
        }
        let members = match self.types.aggregate(ty) {
            &Aggregate::Array { element, count } => self.words(element).saturating_mul(count),
            Aggregate::Struct { fields, .. } => fields.iter().map(|&ty| self.words(ty)).fold(0, u64::saturating_add),
        };
        // Padding counts too, so that nothing past the limit of bytes passes for ordinary.
        let words = members.max(self.types.size(ty) / 4);
        self.aggregate_words.insert(ty, words);
        words
    }

    fn check(&mut self, function: &Function) -> Result<()> {
        if !function.values().any(|(_, node)| self.words(node.ty) > ORDINARY_WORDS) {
            return Ok(());
        }
        let types = self.types;
        let uses = function.use_counts();
        let placed = function.values().filter(|&(value, _)| function.block_of(value).is_some());
        for (value, node) in placed.chain(function.params().iter().map(|&param| (param, &function[param]))) {
            let involved = function.operands_of(node).iter().map(|&operand| function.ty(operand)).chain([node.ty]);
            let widest = involved.max_by_key(|&ty| self.words(ty)).unwrap_or(node.ty);
            let refuse = |cause: Error| if function.block_of(value).is_some() { cause.at(value) } else { cause };
            let ty = types.display(widest);
            let limit = limits::VALUE_BYTES;
            if widest.is_aggregate() && types.size(widest) > limit {
                let cause = error!("a value of type {ty} is past the limit of {limit} bytes; keep it in memory");
                return Err(refuse(cause));
            }
            let weight = self.weight(function, &uses, node, widest);
            self.allowance = self.allowance.checked_sub(weight).ok_or_else(|| {
                let limit = limits::WIDE_OPERATIONS;
                refuse(error!(
                    "operations on types as wide as {ty} would be past the limit of {limit} instructions; use a loop"
                ))
            })?;
        }
        Ok(())
    }

    fn weight(&mut self, function: &Function, uses: &SecondaryMap<Value, u32>, node: &Node, widest: Type) -> u64 {
        let all = self.words(widest);
        // A chain of insertions copies the whole once, as long as nothing else uses its links.
        let copied = |whole: Value| if uses[whole] == 1 && is_insertion(function, whole) { 0 } else { all };
        match node.op {
            _ if all <= ORDINARY_WORDS => 0,
            Op::ExtractElement([_, lane]) | Op::InsertElement([_, _, lane]) if function.bits(lane).is_none() => {
                all * CHOICE
            }
            Op::ExtractValue { .. } | Op::ExtractElement(_) => 0,
            Op::InsertElement([whole, ..]) => copied(whole),
            Op::InsertValue { args: [whole, member], .. } => (copied(whole) + self.words(function.ty(member))) / NAMES,
            _ => all * cost(node, widest),
        }
    }
}

fn is_insertion(function: &Function, value: Value) -> bool {
    matches!(function[value].op, Op::InsertValue { .. } | Op::InsertElement(_))
}

/// The instructions for each word.
fn cost(node: &Node, widest: Type) -> u64 {
    use BinaryOp::*;
    use Intrinsic::*;
    match node.op {
        _ if widest.is_aggregate() => 1,
        Op::Binary { op: Add | Sub | And | Or | Xor | FAdd | FSub | FMul, .. } => 1,
        Op::Binary { op: Mul, .. } => widest.lane_bits().div_ceil(32).into(),
        Op::Binary { op: UDiv | SDiv | URem | SRem | FDiv | FRem, .. } => ROUTINE,
        Op::Intrinsic { id: Sqrt | Pow | Powi | Exp | Exp2 | Exp10 | Log | Log2 | Log10, .. } => ROUTINE,
        Op::Intrinsic { id: Sin | Cos | Tan | Asin | Acos | Atan | Atan2 | Sinh | Cosh | Tanh, .. } => ROUTINE,
        Op::Intrinsic { id, .. } if id.name().contains("mul") => EXPANSION.max(widest.lane_bits().div_ceil(8).into()),
        Op::Binary { .. } | Op::Intrinsic { .. } => EXPANSION,
        _ => 1,
    }
}

/// How many of a constant's bytes must be written out, which is all but the zeros at its end.
fn extent(module: &Module, mut constant: Const) -> u64 {
    let is_blank =
        |member: Const| matches!(module.constants[member].kind, ConstKind::Zero | ConstKind::Undef | ConstKind::Poison);
    let mut start = 0;
    while !is_blank(constant) {
        let Constant { ty, kind } = &module.constants[constant];
        let (ConstKind::Aggregate(members), true) = (kind, ty.is_aggregate()) else {
            return start + module.types.size(*ty);
        };
        let Some(last) = members.iter().rposition(|&member| !is_blank(member)) else { break };
        start += module.types.member_offset(*ty, last as u64);
        constant = members[last];
    }
    start
}

fn check_initializers(module: &Module) -> Result<()> {
    let spelled =
        |constant: &Constant| if let ConstKind::Data(bytes) = &constant.kind { bytes.len() as u64 } else { 16 };
    let mut allowance = limits::IMPLIED_BYTES + module.constants.values().map(spelled).sum::<u64>();
    for (symbol, data) in &module.symbols {
        let bytes = data.variable().and_then(|variable| variable.initializer).map_or(0, |value| extent(module, value));
        allowance = allowance.checked_sub(bytes).ok_or_else(|| {
            let limit = limits::IMPLIED_BYTES;
            error!("the initializers are past the limit of {limit} bytes more than the input spells out").within(symbol)
        })?;
    }
    Ok(())
}
