//! NVVM IR's own spelling of `wmma` on halves: the section "Matrix Operation" of its specification. Layouts are constant
//! operands, and each pair of halves is an `i32`.

use warpsmith_ir::{Effects, Type};

use super::fragment::LAYOUTS;
use crate::form::{COLLECTIVE, Form, LOAD, Param, STORE};
use crate::intrinsic::Intrinsic;
use crate::name::{Name, Word};
use crate::needs::Needs;
use crate::signature::{F32, I32, Slot, space_modifier};
use crate::space;

const NEEDS: Needs = Needs::new(70, 63);
const LAYOUT_PAIRS: &[Word] = &[".row.row", ".row.col", ".col.row", ".col.col"];

/// A thread's part of a matrix.
#[derive(Clone, Copy)]
struct Fragment {
    element: Word,
    slot: Slot,
    registers: u32,
}

const MULTIPLICAND: Fragment = Fragment { element: ".f16", slot: I32, registers: 8 };
const ACCUMULATORS: &[(Word, Fragment)] = &[
    (".f16", Fragment { element: ".f16", slot: I32, registers: 4 }),
    (".f32", Fragment { element: ".f32", slot: F32, registers: 8 }),
];

pub(super) fn operation(name: &mut Name<'_>) -> Option<Intrinsic> {
    let shape = name.one_of(&[".m16n16k16", ".m32n8k16", ".m8n32k16"])?;
    Some(match name.one_of(&[".ld.a", ".ld.b", ".ld.c", ".st.c", ".mma"])? {
        ".ld.a" => transfer(".load.a", shape, MULTIPLICAND),
        ".ld.b" => transfer(".load.b", shape, MULTIPLICAND),
        ".ld.c" => transfer(".load.c", shape, name.choose(ACCUMULATORS)?),
        ".st.c" => transfer(".store.d", shape, name.choose(ACCUMULATORS)?),
        _ => multiply(shape, name.choose(ACCUMULATORS)?, name.choose(ACCUMULATORS)?),
    })
}

fn transfer(operation: Word, shape: Word, fragment: Fragment) -> Intrinsic {
    let is_store = operation == ".store.d";
    let effects = Effects::CONVERGENT | if is_store { STORE } else { LOAD };
    let pointer = Slot::Pointer(&[space::GENERIC, space::GLOBAL, space::SHARED]);
    let mut form = Form::new(effects, &[], &[pointer, I32, Slot::selector(LAYOUTS.len())]).needs(NEEDS);
    let operands = if is_store {
        format!("[$0], {}", form.vector(fragment.slot, fragment.registers))
    } else {
        format!("{}, [$0]", form.result_vector(fragment.slot, fragment.registers))
    };
    form.varying(move |call| {
        let layout = call.select(Param(2), LAYOUTS);
        let space = space_modifier(call.ty(Param(0)));
        Ok(format!("wmma{operation}.sync.aligned{layout}{shape}{space}{} {operands}, $1;", fragment.element))
    })
}

fn multiply(shape: Word, d: Fragment, c: Fragment) -> Intrinsic {
    // The second operand asked for saturation, which NVVM has withdrawn.
    let controls = [Slot::selector(LAYOUT_PAIRS.len()), Slot::immediate(Type::I32, 0, 0)];
    let mut form = Form::new(COLLECTIVE, &[], &controls).needs(NEEDS);
    let result = form.result_vector(d.slot, d.registers);
    let operands =
        [MULTIPLICAND, MULTIPLICAND, c].map(|fragment| form.vector(fragment.slot, fragment.registers)).join(", ");
    form.varying(move |call| {
        let layouts = call.select(Param(0), LAYOUT_PAIRS);
        Ok(format!("wmma.mma.sync.aligned{layouts}{shape}{}{} {result}, {operands};", d.element, c.element))
    })
}
