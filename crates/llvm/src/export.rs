//! What the printer and the bitcode writer share: the parts of a module that LLVM wants, and the IR does not keep as such.

use std::fmt::Write;
use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ir::{
    Aggregate, Align, Attr, AttrSet, BulkOp, ConstKind, EntityKind, Field, Flags, FloatKind, Function, Md, MdNode,
    Metadata, Module, Node, Op, SymbolData, Type, TypeKind, Types, Value, VariableRecord,
};

pub const UNITS: &str = "llvm.dbg.cu";
pub const MODULE_FLAGS: &str = "llvm.module.flags";
/// The module flag without which LLVM discards debug information.
pub const DEBUG_VERSION: &str = "Debug Info Version";

/// Distinct items, numbered in the order of their first mention.
pub struct Listed<T> {
    pub items: Vec<T>,
    numbers: FxHashMap<T, usize>,
}

impl<T> Default for Listed<T> {
    fn default() -> Self {
        Self { items: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Listed<T> {
    pub fn number(&mut self, item: T) -> usize {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }
}

/// LLVM 24 puts the processor in the architecture, as in `amdgpu9.42`, which LLVM 22 does not know.
pub fn triple(module: &Module) -> String {
    match module.triple.split_once('-') {
        Some((architecture, rest)) if architecture.starts_with("amdgpu") => format!("amdgcn-{rest}"),
        _ => module.triple.clone(),
    }
}

/// The shapes of struct that LLVM demands without a name: the results of intrinsics and of `cmpxchg`. A shape is one type
/// here, so they get a name nowhere.
pub fn literal_structs(module: &Module) -> FxHashSet<Type> {
    let intrinsics = module.symbols.values().filter(|data| data.is_reserved()).filter_map(SymbolData::prototype);
    let declared = intrinsics.map(|prototype| module.types.signature(prototype.ty).result);
    let nodes = module.functions().flat_map(|function| function.values().map(|(_, node)| node));
    let made = nodes.filter(|node| matches!(node.op, Op::Intrinsic { .. } | Op::CmpXchg { .. })).map(|node| node.ty);
    declared.chain(made).filter(|ty| ty.is_aggregate()).collect()
}

/// LLVM allows fast-math flags on a select, phi or call only if it gives floats.
pub fn math_flags(node: &Node) -> Flags {
    if node.ty.element().is_float() { node.flags & Flags::FAST } else { Flags::empty() }
}

/// A call's result attributes, with the range that a pass has worked out in place of the written one.
pub fn result_attributes(function: &Function, call: Value, written: &AttrSet) -> AttrSet {
    let lane = function.ty(call).element();
    let mut attributes = written.clone();
    if let Some(range) = function.range(call).filter(|range| range.start != range.end && lane.is_int()) {
        attributes.set(Attr::Range(lane, range));
    }
    attributes
}

/// An intrinsic that no symbol stands for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Declaration {
    pub name: String,
    pub result: Type,
    pub params: Vec<Type>,
}

/// An instruction that LLVM spells as a call of an intrinsic.
pub struct IntrinsicCall {
    pub callee: Declaration,
    /// Of the first two arguments, where they are pointers with more than a byte's.
    pub aligns: [Option<Align>; 2],
    /// A last argument that is not among the operands, with its type.
    pub immediate: Option<(Type, u64)>,
}

impl IntrinsicCall {
    pub fn of(types: &Types, function: &Function, value: Value) -> Self {
        let Node { op, ty, flags } = function[value];
        let mut params: Vec<Type> = function.operands(value).iter().map(|&arg| function.ty(arg)).collect();
        let mut aligns = [None; 2];
        let mut immediate = None;
        let name = match op {
            Op::Intrinsic { id, .. } => mangle(types, id.name(), &id.overloads(types, ty, &params).unwrap_or_default()),
            Op::Bulk { op, aligns: known, .. } => {
                let is_worth_stating = |index: usize| known[index] > Align::ONE && params[index].is_pointer();
                aligns = [0, 1].map(|index| is_worth_stating(index).then_some(known[index]));
                immediate = Some((Type::I1, flags.contains(Flags::VOLATILE).into()));
                let overloads = if op == BulkOp::Set { &[params[0], params[2]] } else { &params[..] };
                mangle(types, &format!("llvm.{op}"), overloads)
            }
            Op::Slice { offset, .. } => {
                immediate = Some((Type::I32, offset.into()));
                mangle(types, "warpsmith.slice", &[ty, params[0]])
            }
            _ => {
                // Pieces of one width may still differ in type, and each signature needs a name of its own.
                let mut overloads = [&[ty], &params[..]].concat();
                if params.windows(2).all(|pair| pair[0] == pair[1]) {
                    overloads.truncate(2);
                }
                mangle(types, "warpsmith.concat", &overloads)
            }
        };
        params.extend(immediate.map(|(ty, _)| ty));
        Self { callee: Declaration { name, result: ty, params }, aligns, immediate }
    }
}

/// A name with a suffix for each overloaded type.
fn mangle(types: &Types, stem: &str, overloads: &[Type]) -> String {
    let mut name = stem.to_owned();
    for &ty in overloads {
        name.push('.');
        mangle_type(types, ty, &mut name).expect("a string takes any text");
    }
    name
}

fn mangle_type(types: &Types, ty: Type, name: &mut String) -> std::fmt::Result {
    match ty.kind() {
        TypeKind::Int(bits) => write!(name, "i{bits}"),
        TypeKind::Float(FloatKind::BFloat) => write!(name, "bf16"),
        TypeKind::Float(kind) => write!(name, "f{}", kind.bits()),
        TypeKind::Pointer(space) => write!(name, "p{space}"),
        TypeKind::Vector(lane, lanes) => write!(name, "v{lanes}").and_then(|()| mangle_type(types, lane, name)),
        TypeKind::Aggregate => match types.aggregate(ty) {
            Aggregate::Array { element, count } => {
                write!(name, "a{count}").and_then(|()| mangle_type(types, *element, name))
            }
            Aggregate::Struct { fields, .. } => {
                write!(name, "sl_")?;
                for &field in fields {
                    mangle_type(types, field, name)?;
                }
                write!(name, "s")
            }
        },
        _ => write!(name, "unknown"),
    }
}

/// Whether a node is written out: it is kept, and mentions no symbol that has been deleted.
pub fn is_exported(module: &Module, md: Md) -> bool {
    match module.metadata.nodes[md] {
        MdNode::Omitted => false,
        MdNode::Constant(constant) if !matches!(module.constants[constant].kind, ConstKind::Scalar(_)) => {
            let mut mentions_deleted = false;
            module.visit_symbols(constant, |symbol| mentions_deleted |= module.symbols[symbol].is_absent());
            !mentions_deleted
        }
        _ => true,
    }
}

/// Whether a field is a list from which the nodes that are not entities must go, such as the declarations of methods.
pub fn lists_entities(field: Field) -> bool {
    field == Field::Elements
}

/// A subprogram's type, if it has one of the kind that LLVM wants.
pub fn subroutine_type(metadata: &Metadata, ty: Option<Md>) -> Option<Md> {
    ty.filter(|&ty| metadata.entity(ty).is_some_and(|entity| entity.kind == EntityKind::SubroutineType))
}

/// LLVM wants to know where a call is if the callee has lines, in case it inlines it.
pub fn needs_location(module: &Module, function: &Function, value: Value) -> bool {
    let callee = function.callee(value).and_then(|callee| module.symbols[callee].prototype());
    callee.is_some_and(|prototype| prototype.subprogram.is_some())
}

/// LLVM takes 16 bits of a column, and none without a line.
pub fn column(line: u32, column: u32) -> u16 {
    column.try_into().ok().filter(|_| line != 0).unwrap_or(0)
}

/// A debug record, if LLVM would take it.
pub fn variable_record(module: &Module, function: &Function, value: Value) -> Option<VariableRecord> {
    module.prototype(function.symbol).subprogram?;
    let record = module.metadata.variable_record(function, value)?;
    module.metadata.expression(record.expression).map(|_| record)
}
