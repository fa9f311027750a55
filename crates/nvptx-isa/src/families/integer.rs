//! Integer arithmetic and bit manipulation.

use warpsmith_ir::Type;

use crate::form::{Form, PURE, Param};
use crate::intrinsic::Intrinsic;
use crate::name::{Name, Word, when};
use crate::signature::{FLAG, I16, I32, I64, Slot};

/// Names abbreviate the C types.
const C_TYPES: &[(Word, (Slot, Word))] = &[
    (".s", (I16, ".s16")),
    (".us", (I16, ".u16")),
    (".i", (I32, ".s32")),
    (".ui", (I32, ".u32")),
    (".ll", (I64, ".s64")),
    (".ull", (I64, ".u64")),
];

/// An operation whose operands and result all have the type that ends its name.
pub(super) fn typed(mnemonic: &str, operands: usize, name: &mut Name<'_>) -> Option<Intrinsic> {
    let (ty, suffix) = name.choose(C_TYPES)?;
    Some(Form::new(PURE, &[ty], &vec![ty; operands]).instruction(format!("{mnemonic}{suffix}")))
}

pub(super) fn multiply_24(name: &mut Name<'_>) -> Option<Intrinsic> {
    let (_, suffix) = name.choose(C_TYPES).filter(|&(ty, _)| ty == I32)?;
    Some(Form::new(PURE, &[I32], &[I32; 2]).instruction(format!("mul24.lo{suffix}")))
}

fn signedness(name: &mut Name<'_>) -> Option<Word> {
    name.one_of(&[".s", ".u"])
}

pub(super) fn dot_product_2(name: &mut Name<'_>) -> Option<Intrinsic> {
    let a = signedness(name)?;
    let b = signedness(name)?;
    Some(
        Form::new(PURE, &[I32], &[I32, I32, FLAG, I32]).since(61, 50).varying(move |call| {
            Ok(format!("dp2a{}{a}32{b}32 $r0, $0, $1, $3;", call.select(Param(2), &[".lo", ".hi"])))
        }),
    )
}

pub(super) fn dot_product_4(name: &mut Name<'_>) -> Option<Intrinsic> {
    let a = signedness(name)?;
    let b = signedness(name)?;
    Some(Form::new(PURE, &[I32], &[I32; 3]).since(61, 50).instruction(format!("dp4a{a}32{b}32")))
}

pub(super) fn permute(name: &mut Name<'_>) -> Intrinsic {
    // These modes read only the first source, so the intrinsic has no second.
    if let Some(mode) = name.one_of(&[".rc8", ".rc16", ".ecl", ".ecr"]) {
        return Form::new(PURE, &[I32], &[I32; 2]).text(format!("prmt.b32{mode} $r0, $0, 0, $1;"));
    }
    let mode = name.one_of(&[".f4e", ".b4e"]).unwrap_or("");
    Form::new(PURE, &[I32], &[I32; 3]).instruction(format!("prmt.b32{mode}"))
}

/// Making and extending bit fields, whose widths either clamp or wrap.
pub(super) fn field(mnemonic: &str, suffix: Word, name: &mut Name<'_>) -> Option<Intrinsic> {
    let mode = name.one_of(&[".clamp", ".wrap"])?;
    Some(Form::new(PURE, &[I32], &[I32; 2]).since(70, 76).instruction(format!("{mnemonic}{mode}{suffix}")))
}

pub(super) fn funnel_shift(direction: Word, name: &mut Name<'_>) -> Option<Intrinsic> {
    name.expect(".clamp")?;
    // The intrinsic takes the high word first, and PTX the low.
    let form = Form::new(PURE, &[Slot::OneOf(&[Type::I32])], &[I32; 3]).since(32, 31);
    Some(form.text(format!("shf{direction}.clamp.b32 $r0, $1, $0, $2;")))
}

pub(super) fn find_leading(name: &mut Name<'_>) -> Option<Intrinsic> {
    let sign = signedness(name)?;
    Some(Form::new(PURE, &[I32], &[Slot::OneOf(&[Type::I32, Type::I64]), FLAG]).varying(move |call| {
        let shift = when(call.is_set(Param(1)), ".shiftamt");
        Ok(format!("bfind{shift}{sign}{} $r0, $0;", call.ty(Param(0)).lane_bits()))
    }))
}

pub(super) fn find_nth_set() -> Intrinsic {
    Form::new(PURE, &[I32], &[I32; 3]).since(30, 60).instruction("fns.b32")
}
