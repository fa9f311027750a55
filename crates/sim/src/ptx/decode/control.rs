//! Branches, calls and the ways out of a function.

use super::Decoder;
use crate::ptx::Parsed;
use crate::ptx::parse::{Constant, Operand, Symbol};
use crate::ptx::program::{Call, Control, Op, Place};
use crate::ptx::types::{Kind, Type};

pub(super) fn branch(d: &mut Decoder) -> Parsed<()> {
    d.flag("uni");
    let label = d.next()?.plain_name().ok_or("expected a label")?;
    let target = d.builder.use_label(label, d.line);
    d.emit(Op::Control(Control::Branch(target)))
}

pub(super) fn branch_indexed(d: &mut Decoder) -> Parsed<()> {
    d.one_of(&["idx"])?;
    d.flag("uni");
    let index = d.src(Type::U32)?;
    let Some(Symbol::BranchTargets(targets)) = d.next()?.plain_name().and_then(|name| d.builder.find(name)) else {
        return Err("expected the label of a `.branchtargets` list".into());
    };
    d.emit(Op::Control(Control::BranchIndexed { index, targets }))
}

pub(super) fn call(d: &mut Decoder) -> Parsed<()> {
    d.flag("uni");
    let results = places(d)?;
    let target = d.next()?;
    let args = places(d)?;
    let callee = match d.location(&target)? {
        Some(function) => function.base,
        None => {
            let signature = d.next()?.plain_name().and_then(|name| d.builder.find(name));
            if !matches!(signature, Some(Symbol::CallSignature | Symbol::Static { .. })) {
                return Err("an indirect call needs a prototype or a list of targets".into());
            }
            d.as_src(&target, Type::new(Kind::Unsigned, d.builder.width().bits()), Type::accepts)?
        }
    };
    if results.iter().any(|place| matches!(place, Place::Immediate(_))) {
        return Err("a result cannot go to a constant".into());
    }
    d.emit(Op::Control(Control::Call(Call { callee, args, results })))
}

/// Takes a list in parentheses, if one is next.
fn places(d: &mut Decoder) -> Parsed<Vec<Place>> {
    let Some(Operand::List(list)) = d.operands.pop_front_if(|operand| matches!(operand, Operand::List(_))) else {
        return Ok(Vec::new());
    };
    let place = |operand| match operand {
        Operand::Constant(Constant::Integer { bits, .. }) => Ok(Place::Immediate(bits)),
        Operand::Constant(Constant::Single(bits)) => Ok(Place::Immediate(bits.into())),
        Operand::Constant(Constant::Double(value)) => Ok(Place::Immediate(value.to_bits())),
        _ => match operand.plain_name().and_then(|name| d.builder.find(name)) {
            Some(Symbol::Stack { address, size, is_param: true }) => Ok(Place::Stack { address, size: size as usize }),
            _ => d.register(&operand).map(|(slot, ty)| Place::Register { slot, bits: ty.bits }),
        },
    };
    list.into_iter().map(place).collect()
}

pub(super) fn leave(d: &mut Decoder) -> Parsed<()> {
    let control = match d.opcode {
        "ret" => {
            d.flag("uni");
            Control::Return
        }
        "exit" => Control::Exit,
        _ => Control::Trap,
    };
    d.emit(Op::Control(control))
}

/// Instructions that change only timing or the use of resources.
pub(super) fn scheduling_hint(d: &mut Decoder) -> Parsed<()> {
    match d.opcode {
        "griddepcontrol" => d.one_of(&["launch_dependents", "wait"]).map(drop),
        "pmevent" => {
            d.flag("mask");
            d.immediate().map(drop)
        }
        opcode => {
            if opcode == "setmaxnreg" {
                d.one_of(&["inc", "dec"])?;
                d.sync_aligned()?;
            }
            let ty = d.ty(|ty| ty == Type::U32)?;
            d.src(ty).map(drop)
        }
    }
}
