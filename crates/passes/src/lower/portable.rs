//! Spells the instructions that only this IR has in LLVM's own, for output that other tools will compile.

use warpsmith_ir::{
    Attachments, Builder, Flags, Intrinsic, KnownKind, MdNode, Metadata, Module, Node, Op, Type, Value,
};

pub fn run(module: &mut Module) {
    let Module { bodies, types, metadata, .. } = module;
    for function in bodies.values_mut().flatten() {
        for branch in function.collect(|node| node.flags.contains(Flags::ROLLED)) {
            function.set_attachments(branch, Some(rolled(metadata)));
            function[branch].flags -= Flags::ROLLED;
        }
        let is_ours = |node: &Node| {
            matches!(
                node.op,
                Op::Slice { .. } | Op::Concat(_) | Op::Intrinsic { id: Intrinsic::SMulHigh | Intrinsic::UMulHigh, .. }
            )
        };
        for value in function.collect(is_ours) {
            function.resolve_operands(value);
            let node = function[value];
            let operands = function.operands(value).to_vec();
            let b = &mut Builder::before(function, types, value);
            let result = match node.op {
                Op::Slice { arg, offset } => slice(b, arg, offset, node.ty),
                Op::Intrinsic { id, .. } => high_product(b, &operands, id == Intrinsic::SMulHigh),
                _ => concat(b, &operands, node.ty),
            };
            function.replace(value, result);
        }
        function.resolve_aliases();
    }
}

/// The attachments of a loop that must not be unrolled.
fn rolled(metadata: &mut Metadata) -> Attachments {
    let name = metadata.nodes.push(MdNode::String("llvm.loop.unroll.disable".into()));
    let property = metadata.nodes.push(MdNode::Tuple { distinct: false, items: [Some(name)].into() });
    let itself = metadata.nodes.next_key();
    metadata.nodes.push(MdNode::Tuple { distinct: true, items: [Some(itself), Some(property)].into() });
    metadata.intern_attachments(&[(KnownKind::Loop.into(), itself)])
}

fn as_one_integer(b: &mut Builder, value: Value) -> Value {
    b.reinterpret(value, Type::int(b.types.bits(b.ty(value))))
}

fn slice(b: &mut Builder, whole: Value, offset: u32, ty: Type) -> Value {
    let from = b.ty(whole);
    let width = b.types.bits(ty);
    let lane = b.types.lane_bits(from);
    let bits = if from.is_vector() && offset.is_multiple_of(lane) && width == lane {
        let index = b.constant(Type::I32, (offset / lane).into());
        b.emit(Node::new(from.element(), Op::ExtractElement([whole, index])))
    } else if from.is_vector() && offset.is_multiple_of(lane) && width.is_multiple_of(lane) {
        let mask = b.function.make_words(&(offset / lane..(offset + width) / lane).collect::<Vec<_>>());
        let args = [whole, b.function.poison(from)];
        b.emit(Node::new(from.element().vector(width / lane), Op::Shuffle { args, mask }))
    } else {
        let int = as_one_integer(b, whole);
        let lowered = b.lshr_by(int, offset);
        b.trunc(lowered, Type::int(width))
    };
    b.reinterpret(bits, ty)
}

fn concat(b: &mut Builder, pieces: &[Value], ty: Type) -> Value {
    let step = b.types.bits(b.ty(pieces[0]));
    let lane = b.types.lane_bits(ty);
    if ty.is_vector() && step.is_multiple_of(lane) {
        let mut vector = b.function.poison(ty);
        let mut index = 0;
        for &piece in pieces {
            for offset in (0..b.types.bits(b.ty(piece))).step_by(lane as usize) {
                let args = [vector, slice(b, piece, offset, ty.element()), b.constant(Type::I32, index)];
                vector = b.emit(Node::new(ty, Op::InsertElement(args)));
                index += 1;
            }
        }
        return vector;
    }
    let int = Type::int(b.types.bits(ty));
    let zero = b.constant(int, 0);
    let joined = pieces.iter().zip(0..).fold(zero, |joined, (&piece, index)| {
        let narrow = as_one_integer(b, piece);
        let wide = b.zext(narrow, int);
        let raised = b.shl_by(wide, index * step);
        b.or(joined, raised)
    });
    b.reinterpret(joined, ty)
}

fn high_product(b: &mut Builder, factors: &[Value], signed: bool) -> Value {
    let ty = b.ty(factors[0]);
    let [x, y] = [0, 1].map(|index| b.resize(factors[index], ty.with_element(Type::int(2 * ty.lane_bits())), signed));
    let product = b.mul(x, y);
    let high = b.lshr_by(product, ty.lane_bits());
    b.trunc(high, ty)
}
