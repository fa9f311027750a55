//! Buffer fat pointers and strided pointers: a descriptor, with an offset below it and, in the strided kind, an index
//! between the two ("Buffer Fat Pointer" in LLVM's "User Guide for AMDGPU Backend").
//!
//! Arithmetic changes only the offset. So each such pointer is rebuilt from its dwords, and a descriptor is
//! seen to be uniform however the offset varies. Accesses stay as they are, and selection makes `Buffer` instructions
//! of them.

use warpsmith_ir::{
    Align, BinaryOp, Builder, CastOp, Flags, Function, IntPredicate, Module, Node, Op, Position, Result, Type, Value,
    bail,
};

use crate::{Amdgcn, space};

const WIDEST_ACCESS: u64 = 16;

pub fn is_buffer_pointer(ty: Type) -> bool {
    ty.is_pointer() && ty.address_space().is_some_and(space::is_buffer)
}

pub fn is_buffer_access(function: &Function, value: Value) -> bool {
    function.address(value).is_some_and(|ptr| is_buffer_pointer(function.ty(ptr)))
}

/// The hardware takes any alignment. The target denies that until accesses have been merged, since a merged one that is
/// not aligned could be partly out of range where its parts are not.
pub fn keep_accesses_whole(module: &mut Module, _: &Amdgcn) -> Result<()> {
    module.edit_functions(|module, function| {
        if !function.any(|node| is_buffer_pointer(node.ty)) {
            return Ok(());
        }
        for value in function.collect(|node| matches!(node.op, Op::Load { .. } | Op::Store { .. })) {
            let ty = if let Op::Store { args: [data, _], .. } = function[value].op {
                function.ty(data)
            } else {
                function.ty(value)
            };
            let natural = 1 << (module.types.store_size(ty) | WIDEST_ACCESS).trailing_zeros();
            if is_buffer_access(function, value)
                && let Op::Load { access, .. } | Op::Store { access, .. } = &mut function[value].op
            {
                access.align = access.align.max(Align::new(natural).unwrap_or(Align::ONE));
            }
        }
        Ok(())
    })
}

pub fn run(module: &mut Module, _: &Amdgcn) -> Result<()> {
    let is_wide = |ty: Type| is_buffer_pointer(ty) || ty == Type::pointer(space::BUFFER_RESOURCE);
    module.edit_functions(|module, function| {
        if !function.values().any(|(_, node)| is_wide(node.ty)) {
            return Ok(());
        }
        let instructions: Vec<Value> = function.blocks().flat_map(|block| function.instructions(block)).collect();
        let mut phis = Vec::new();
        for value in instructions {
            function.resolve_operands(value);
            let node = function[value];
            let b = &mut Builder::before(function, &module.types, value);
            let new = match node.op {
                Op::ICmp { pred, args } if is_wide(b.ty(args[0])) => compare(b, pred, args),
                Op::Cast { op: CastOp::AddrSpaceCast, arg } if is_wide(node.ty) || is_wide(b.ty(arg)) => {
                    cast(b, arg, node.ty).map_err(|error| error.at(value))?
                }
                _ if !is_buffer_pointer(node.ty) => continue,
                Op::PtrAdd { args, stride } => advance(b, &node, args, stride),
                Op::Select([cond, then, otherwise]) => {
                    let [then, otherwise] = [then, otherwise].map(|ptr| split(b, ptr));
                    let parts: Vec<Value> =
                        then.into_iter().zip(otherwise).map(|(x, y)| b.select(cond, x, y)).collect();
                    b.concat(&parts, node.ty)
                }
                Op::Phi(_) => {
                    let phi = SplitPhi::new(b, value);
                    b.position = b.function.start_of(b.function.block_at(b.position));
                    let joined = b.concat(&phi.parts, node.ty);
                    phis.push(phi);
                    joined
                }
                _ => continue,
            };
            function.replace(value, new);
        }
        for phi in &phis {
            phi.connect(module, function);
        }
        remove_trivial_phis(function, phis.into_iter().flat_map(|phi| phi.parts).collect());
        Ok(())
    })
}

/// A pointer's dwords, of which the first is its offset.
fn split(b: &mut Builder, ptr: Value) -> Vec<Value> {
    (0..b.types.bits(b.ty(ptr))).step_by(32).map(|start| b.slice(ptr, start, Type::I32)).collect()
}

fn advance(b: &mut Builder, node: &Node, [base, index]: [Value; 2], stride: u32) -> Value {
    let mut parts = split(b, base);
    let index = b.resize(index, Type::I32, true);
    let stride = b.constant(Type::I32, stride.into());
    let bytes = b.binary(BinaryOp::Mul, index, stride);
    // Only a sum that does not wrap lets the instruction hold its constant.
    let goes_forward = b.function.signed(bytes).is_some_and(|bytes| bytes >= 0);
    let is_exact = node.flags.contains(Flags::NUW) || goes_forward && node.flags.contains(Flags::INBOUNDS);
    parts[0] = b.binary_with(BinaryOp::Add, parts[0], bytes, if is_exact { Flags::NUW } else { Flags::empty() });
    b.concat(&parts, node.ty)
}

fn cast(b: &mut Builder, from: Value, to: Type) -> Result<Value> {
    let from_type = b.ty(from);
    Ok(match from_type.address_space() {
        _ if b.function.is_zero(from) => b.function.zero(to),
        _ if b.function.is_undefined(from) => b.function.poison(to),
        Some(space::BUFFER_RESOURCE) if is_buffer_pointer(to) => {
            let start = b.constant(Type::int(b.types.bits(to) - b.types.bits(from_type)), 0);
            b.concat(&[start, from], to)
        }
        _ => bail!("{} cannot be cast to {}", b.types.display(from_type), b.types.display(to)),
    })
}

/// Only pointers into one buffer have an order, which is that of their offsets.
fn compare(b: &mut Builder, pred: IntPredicate, args: [Value; 2]) -> Value {
    let compare_dwords = |b: &mut Builder, start: u32| {
        let [x, y] = args.map(|ptr| b.slice(ptr, start, Type::I32));
        b.icmp(pred, x, y)
    };
    let first = compare_dwords(b, 0);
    let join = match pred {
        IntPredicate::Eq => BinaryOp::And,
        IntPredicate::Ne => BinaryOp::Or,
        _ => return first,
    };
    (32..b.types.bits(b.ty(args[0]))).step_by(32).fold(first, |so_far, start| {
        let next = compare_dwords(b, start);
        b.binary(join, so_far, next)
    })
}

/// The phis of a pointer's dwords. They get their inputs once all pointers have been rebuilt.
struct SplitPhi {
    parts: Vec<Value>,
    inputs: Vec<Value>,
}

impl SplitPhi {
    fn new(b: &mut Builder, phi: Value) -> Self {
        let block = b.function.block_at(b.position);
        let inputs = b.function.operands(phi).to_vec();
        let unset = vec![b.function.poison(Type::I32); inputs.len()];
        let parts = (0..b.types.bits(b.ty(phi)) / 32).map(|_| b.function.add_phi(block, Type::I32, &unset)).collect();
        Self { parts, inputs }
    }

    fn connect(&self, module: &Module, function: &mut Function) {
        let block = function.block_of(self.parts[0]).expect("it has just been placed");
        for (edge, &input) in self.inputs.iter().enumerate() {
            let input = function.resolve(input);
            let end = Position::Before(function.terminator(function.predecessors(block)[edge]));
            let parts = split(&mut Builder::at(function, &module.types, end), input);
            for (&phi, part) in self.parts.iter().zip(parts) {
                function.operands_mut(phi)[edge] = part;
            }
        }
    }
}

/// A descriptor that only passes through a divergent join or loop would otherwise seem to diverge. Each sweep clears one
/// level of nested loops.
fn remove_trivial_phis(function: &mut Function, mut phis: Vec<Value>) {
    loop {
        let count = phis.len();
        phis.retain(|&phi| {
            function.resolve_operands(phi);
            let mut others = function.operands(phi).iter().copied().filter(|&input| input != phi);
            let only = others.next().filter(|&first| others.all(|input| input == first));
            only.inspect(|&only| function.replace(phi, only)).is_none()
        });
        if phis.len() == count {
            return;
        }
    }
}
