//! Warp-level matrix instructions whose fragments have no documented layout, and so have loads and stores of their own.

use warpsmith_ir::Effects;

use super::float::ROUNDINGS;
use super::fragment::{Class, Element, LAYOUTS, Shape, bit_operation};
use crate::form::{COLLECTIVE, Form, LOAD, Param, STORE, trailing};
use crate::intrinsic::Intrinsic;
use crate::name::{Name, Word};
use crate::needs::Needs;
use crate::signature::{I32, Slot, space_modifier};
use crate::space;

pub(super) fn operation(name: &mut Name<'_>) -> Option<Intrinsic> {
    let shape = Shape::parse(name)?;
    match name.one_of(&[".mma", ".load.a", ".load.b", ".load.c", ".store.d"])? {
        ".mma" => multiply(shape, name),
        operation => transfer(operation, shape, name),
    }
}

/// What it takes to have an A or B of this shape and type; `None` if there is none.
///
/// Nothing is older than PTX 6.3, which introduced the `.aligned` that later versions insist on.
fn needs_of_multiplicand(shape: Shape, element: Element) -> Option<Needs> {
    Some(match (shape.sizes(), element.class) {
        ((16, 16, 16) | (32, 8, 16) | (8, 32, 16), Class::Half) => Needs::new(70, 63),
        ((16, 16, 16) | (32, 8, 16) | (8, 32, 16), Class::Int8) => Needs::new(72, 63),
        ((16, 16, 16) | (32, 8, 16) | (8, 32, 16), Class::BFloat) => Needs::new(80, 70),
        ((8, 8, 32), Class::Int4) | ((8, 8, 128), Class::Bit) => Needs::new(75, 63),
        ((16, 16, 8), Class::TensorFloat) | ((8, 8, 4), Class::Double) => Needs::new(80, 70),
        _ => return None,
    })
}

/// The same for a C or D.
fn needs_of_accumulator(shape: Shape, element: Element) -> Option<Needs> {
    Some(match (shape.sizes(), element.class) {
        ((16, 16, 16) | (32, 8, 16) | (8, 32, 16), Class::Half | Class::Single) => Needs::new(70, 63),
        ((16, 16, 16) | (32, 8, 16) | (8, 32, 16), Class::Int32) => Needs::new(72, 63),
        ((8, 8, 32 | 128), Class::Int32) => Needs::new(75, 63),
        ((16, 16, 8), Class::Single) | ((8, 8, 4), Class::Double) => Needs::new(80, 70),
        _ => return None,
    })
}

/// Multiplicands of halves fill eight registers whatever their shape, with some elements held twice.
fn multiplicand_registers(element: Element, elements: u32) -> u32 {
    if element == Element::F16 { 8 } else { element.registers(elements) }
}

fn transfer(operation: Word, shape: Shape, name: &mut Name<'_>) -> Option<Intrinsic> {
    let layout = name.one_of(LAYOUTS)?;
    let has_stride = name.eat(".stride");
    let element = Element::parse(name)?;
    let (needs, registers) = match (operation, layout) {
        (".load.a", ".col") | (".load.b", ".row") if element.bits() < 8 => return None,
        (".load.a", _) => (needs_of_multiplicand(shape, element)?, multiplicand_registers(element, shape.m * shape.k)),
        (".load.b", _) => (needs_of_multiplicand(shape, element)?, multiplicand_registers(element, shape.k * shape.n)),
        _ => (needs_of_accumulator(shape, element)?, element.registers(shape.m * shape.n)),
    };
    let is_store = operation == ".store.d";
    let effects = Effects::CONVERGENT | if is_store { STORE } else { LOAD };
    let mut form = Form::new(effects, &[], &[Slot::Pointer(&[space::GENERIC, space::GLOBAL, space::SHARED])]);
    let operands = if is_store {
        format!("[$0], {}", form.vector(element.slot(), registers))
    } else {
        format!("{}, [$0]", form.result_vector(element.slot(), registers))
    };
    let stride = trailing(has_stride.then(|| form.param(I32)));
    Some(form.needs(needs).varying(move |call| {
        let space = space_modifier(call.ty(Param(0)));
        Ok(format!("wmma{operation}.sync.aligned{layout}{shape}{space}{element} {operands}{stride};"))
    }))
}

fn multiply(shape: Shape, name: &mut Name<'_>) -> Option<Intrinsic> {
    let bit_operation = bit_operation(name);
    let layouts = [name.one_of(LAYOUTS)?, name.one_of(LAYOUTS)?];
    let rounding = name.one_of(ROUNDINGS).unwrap_or("");
    // A product of halves is named for its D and C, and any other for its multiplicands.
    let first = Element::parse(name)?;
    let (multiplicand, d, c) = match first.accumulator() {
        Some(accumulator) => (first, accumulator, accumulator),
        None => (Element::F16, first, Element::parse(name)?),
    };
    let satfinite = name.optional(".satfinite");
    let is_half = multiplicand == Element::F16;
    let is_valid = (!is_half || d.is_float_accumulator() && c.is_float_accumulator())
        && bit_operation.is_empty() != (multiplicand.class == Class::Bit)
        && (rounding.is_empty() || multiplicand.class == Class::Double)
        && (satfinite.is_empty() || matches!(multiplicand.class, Class::Half | Class::Int8 | Class::Int4))
        && (multiplicand.bits() >= 8 || layouts == [".row", ".col"]);
    let needs = needs_of_multiplicand(shape, multiplicand).filter(|_| is_valid)?;
    let needs = if is_half && !satfinite.is_empty() { needs.until(65) } else { needs };

    let mut form = Form::new(COLLECTIVE, &[], &[]).needs(needs).since_if(bit_operation == ".and.popc", 80, 71);
    let operands = [
        form.result_vector(d.slot(), d.registers(shape.m * shape.n)),
        form.vector(multiplicand.slot(), multiplicand_registers(multiplicand, shape.m * shape.k)),
        form.vector(multiplicand.slot(), multiplicand_registers(multiplicand, shape.k * shape.n)),
        form.vector(c.slot(), c.registers(shape.m * shape.n)),
    ];
    let types = if is_half { format!("{d}{c}") } else { format!("{d}{multiplicand}{multiplicand}{c}") };
    let layouts = layouts.concat();
    let operands = operands.join(", ");
    Some(
        form.text(format!(
            "wmma.mma{bit_operation}.sync.aligned{layouts}{shape}{rounding}{types}{satfinite} {operands};"
        )),
    )
}
