//! The typing rule of each instruction.

use smallvec::SmallVec;

use super::check_pointees;
use crate::{
    Access, BulkOp, CastOp, Function, Module, Node, Op, Ordering, POISON_LANE, Result, RmwOp, Signature, Type, Types,
    Value, bail, ensure,
};

pub(super) fn check(module: &Module, function: &Function, value: Value) -> Result<()> {
    let types = &module.types;
    let node = &function[value];
    let operands = function.operands(value);
    if !is_well_typed(module, function, node, operands) {
        let spell = |ty: Type| types.display(ty).to_string();
        let found: Vec<String> = operands.iter().take(8).map(|&operand| spell(function.ty(operand))).collect();
        bail!("this instruction cannot take ({}) and give {}", found.join(", "), spell(node.ty));
    }
    for &operand in operands {
        if let Op::Symbol(symbol) = function[operand].op {
            let data = &module.symbols[symbol];
            ensure!(!data.is_absent(), "@{} is not declared", data.name);
            ensure!(data.pointer_type() == function.ty(operand), "@{} is used in another address space", data.name);
        }
    }
    match node.op {
        Op::Load { access, .. } => {
            ensure!(!matches!(access.ordering, Ordering::Release | Ordering::AcqRel), "a load cannot release");
            check_atomic(types, access, node.ty)
        }
        Op::Store { access, args } => {
            ensure!(!matches!(access.ordering, Ordering::Acquire | Ordering::AcqRel), "a store cannot acquire");
            check_atomic(types, access, function.ty(args[0]))
        }
        Op::AtomicRmw { access, .. } | Op::CmpXchg { access, .. } => {
            ensure!(access.ordering >= Ordering::Monotonic, "an atomic update must be at least monotonic");
            check_atomic(types, access, function.ty(operands[1]))
        }
        Op::Fence { ordering, .. } => {
            ensure!(ordering >= Ordering::Acquire, "a fence must acquire or release");
            Ok(())
        }
        Op::Intrinsic { id, .. } => {
            for index in (0..operands.len()).filter(|&index| id.is_immediate(index)) {
                ensure!(function.bits(operands[index]).is_some(), "argument {index} of {id} must be a constant");
            }
            Ok(())
        }
        Op::Call { site, .. } => check_pointees(
            types,
            &module.call_sites[site].attributes,
            operands[1..].iter().map(|&arg| function.ty(arg)),
        ),
        Op::Switch { .. } => {
            let mut cases = operands[1..].to_vec();
            cases.sort_unstable();
            ensure!(cases.windows(2).all(|pair| pair[0] != pair[1]), "a switch has the same case twice");
            Ok(())
        }
        _ => Ok(()),
    }
}

fn check_atomic(types: &Types, access: Access, ty: Type) -> Result<()> {
    if access.ordering.is_atomic() {
        let bits = types.bits(ty);
        ensure!(bits >= 8 && bits.is_power_of_two(), "an atomic access cannot have type {}", types.display(ty));
    }
    Ok(())
}

fn same_shape(a: Type, b: Type) -> bool {
    a.is_vector() == b.is_vector() && a.lanes() == b.lanes()
}

pub(super) fn cast_is_valid(op: CastOp, from: Type, to: Type) -> bool {
    let a = from.element();
    let b = to.element();
    if op == CastOp::Bitcast {
        let width = |ty: Type| ty.lane_bits() * ty.lanes();
        return if a.is_pointer() {
            a == b && from.lanes() == to.lanes()
        } else {
            width(from) == width(to) && width(to) > 0
        };
    }
    same_shape(from, to)
        && match op {
            CastOp::Trunc => a.is_int() && b.is_int() && a.lane_bits() > b.lane_bits(),
            CastOp::ZExt | CastOp::SExt => a.is_int() && b.is_int() && a.lane_bits() < b.lane_bits(),
            CastOp::FpTrunc => a.is_float() && b.is_float() && a.lane_bits() > b.lane_bits(),
            CastOp::FpExt => a.is_float() && b.is_float() && a.lane_bits() < b.lane_bits(),
            CastOp::FpToUi | CastOp::FpToSi => a.is_float() && b.is_int(),
            CastOp::UiToFp | CastOp::SiToFp => a.is_int() && b.is_float(),
            CastOp::PtrToInt => a.is_pointer() && b.is_int(),
            CastOp::IntToPtr => a.is_int() && b.is_pointer(),
            _ => a.is_pointer() && b.is_pointer() && a != b,
        }
}

#[inline]
fn is_well_typed(module: &Module, function: &Function, node: &Node, operands: &[Value]) -> bool {
    let types = &module.types;
    let ty = node.ty;
    let of = |value: Value| function.ty(value);
    let is_bits = |ty: Type| ty.element().is_scalar();
    let compares = |[a, b]: [Value; 2]| of(a) == of(b) && ty == of(a).with_element(Type::I1);
    let result = || module.signature(function.symbol).result;
    match node.op {
        Op::Binary { op, args: [a, b] } => {
            of(a) == ty && of(b) == ty && if op.is_float() { ty.element().is_float() } else { ty.element().is_int() }
        }
        Op::FNeg(arg) => of(arg) == ty && ty.element().is_float(),
        Op::ICmp { args, .. } => compares(args) && is_bits(of(args[0])) && !of(args[0]).element().is_float(),
        Op::FCmp { args, .. } => compares(args) && of(args[0]).element().is_float(),
        Op::Cast { op, arg } => cast_is_valid(op, of(arg), ty),
        Op::Select([cond, a, b]) => {
            of(a) == ty && of(b) == ty && ty.is_data() && [Type::I1, ty.with_element(Type::I1)].contains(&of(cond))
        }
        Op::Freeze(_) | Op::Phi(_) => ty.is_data() && operands.iter().all(|&operand| of(operand) == ty),
        Op::PtrAdd { args: [base, index], .. } => {
            let fits = |operand: Type| !operand.is_vector() || same_shape(operand, ty);
            ty.element().is_pointer()
                && of(base).element() == ty.element()
                && of(index).element().is_int()
                && fits(of(base))
                && fits(of(index))
                && ty.is_vector() == (of(base).is_vector() || of(index).is_vector())
        }
        Op::Intrinsic { id, .. } => {
            id.overloads(types, ty, &operands.iter().map(|&arg| of(arg)).collect::<SmallVec<[Type; 4]>>()).is_some()
        }
        Op::ExtractElement([vector, lane]) => of(vector).is_vector() && of(vector).element() == ty && of(lane).is_int(),
        Op::InsertElement([vector, element, lane]) => {
            ty.is_vector() && of(vector) == ty && of(element) == ty.element() && of(lane).is_int()
        }
        Op::Shuffle { args: [a, b], mask } => {
            let mask = function.words(mask);
            of(a).is_vector()
                && of(a) == of(b)
                && ty.is_vector()
                && (ty.element(), ty.lanes() as usize) == (of(a).element(), mask.len())
                && mask.iter().all(|&lane| lane == POISON_LANE || lane < 2 * of(a).lanes())
        }
        Op::ExtractValue { arg, index } => of(arg).is_aggregate() && types.member(of(arg), index.into()) == Some(ty),
        Op::InsertValue { args: [whole, member], index } => {
            ty.is_aggregate() && of(whole) == ty && types.member(ty, index.into()) == Some(of(member))
        }
        Op::Concat(_) => operands.split_last().is_some_and(|(&last, rest)| {
            let width = |piece: Value| u64::from(types.bits(of(piece)));
            is_bits(ty)
                && operands.iter().all(|&piece| is_bits(of(piece)))
                && rest.iter().all(|&piece| width(piece) == width(operands[0]))
                && width(last) <= width(operands[0])
                && width(operands[0]) * rest.len() as u64 + width(last) == types.bits(ty).into()
        }),
        Op::Slice { arg, offset } => {
            is_bits(ty) && is_bits(of(arg)) && offset.saturating_add(types.bits(ty)) <= types.bits(of(arg))
        }
        Op::Alloca { allocated, count, .. } => ty.is_pointer() && allocated.is_data() && of(count).is_int(),
        Op::Load { ptr, .. } | Op::VaArg(ptr) => ty.is_data() && of(ptr).is_pointer(),
        Op::Store { args: [value, ptr], .. } => ty == Type::VOID && of(value).is_data() && of(ptr).is_pointer(),
        Op::AtomicRmw { op, args: [ptr, value], .. } => {
            let takes =
                if op.is_float() { ty.element().is_float() } else { ty.is_int() || op == RmwOp::Xchg && is_bits(ty) };
            takes && of(ptr).is_pointer() && of(value) == ty
        }
        Op::CmpXchg { .. } => matches!(*operands, [ptr, old, new] if of(ptr).is_pointer()
            && of(old) == of(new)
            && (of(old).is_int() || of(old).is_pointer())
            && ty.is_aggregate()
            && types.aggregate(ty).members().take(3).eq([of(old), Type::I1])),
        Op::Bulk { op, args: [to, from, length], .. } => {
            let source_fits = if op == BulkOp::Set { of(from) == Type::I8 } else { of(from).is_pointer() };
            ty == Type::VOID && of(to).is_pointer() && source_fits && of(length).is_int()
        }
        Op::Call { site, .. } => {
            module.call_sites[site].ty.is_function() && {
                let Signature { result, params, variadic } = types.signature(module.call_sites[site].ty);
                operands.split_first().is_some_and(|(&callee, args)| {
                    of(callee).is_pointer()
                        && ty == *result
                        && (ty.is_data() || matches!(ty, Type::VOID | Type::TOKEN))
                        && args.split_at_checked(params.len()).is_some_and(|(fixed, extra)| {
                            fixed.iter().zip(params).all(|(&arg, &param)| of(arg) == param && param != Type::VOID)
                                && extra.iter().all(|&arg| *variadic && of(arg).is_data())
                        })
                })
            }
        }
        Op::Branch { cond, .. } => ty == Type::VOID && of(cond) == Type::I1,
        Op::Switch { .. } => operands.split_first().is_some_and(|(&tested, cases)| {
            let is_case =
                |&case: &Value| of(case) == of(tested) && matches!(function[case].op, Op::Scalar(_) | Op::Wide(_));
            of(tested).is_int() && cases.iter().all(is_case) && function.targets_of(node).len() == operands.len()
        }),
        Op::Return(value) => of(value) == result() && of(value).is_data(),
        Op::ReturnVoid => result() == Type::VOID,
        Op::Fence { .. } | Op::Jump(_) | Op::Unreachable => ty == Type::VOID,
        _ => false,
    }
}
