//! Conversions, which are named for their types in two ways: `f2ui.rz` for those that C has or nearly has, and
//! `ff.to.e4m3x2.rn` for the formats of eight bits or fewer. A source of `ff` is two floats.

use warpsmith_ir::Type;

use super::SPECIFIC_BLACKWELL;
use super::float::ROUNDINGS;
use crate::form::{Form, PURE};
use crate::intrinsic::Intrinsic;
use crate::name::{Name, Word};
use crate::needs::Needs;
use crate::signature::{BF16, BF16X2, F16, F16X2, F32, F64, I16, I32, I64, Slot};

/// Rounding by random bits, which come as a last argument.
const STOCHASTIC: Needs = Needs::architectures(&[100, 103], 87);

pub(super) fn conversion(head: &str, name: &mut Name<'_>) -> Option<Intrinsic> {
    if name.eat(".to") {
        return match head {
            "ff" | "f16x2" | "bf16x2" => pack_pair(head, name),
            "f32x4" => pack_four(name),
            _ => unpack_pair(head, name),
        };
    }
    match head {
        "lohi" => name.eat(".i2d").then(|| Form::new(PURE, &[F64], &[I32; 2]).text("mov.b64 $r0, {$!0, $!1};")),
        "d2i" if name.eat(".lo") => Some(word_of_double("$r0, %unused")),
        "d2i" if name.eat(".hi") => Some(word_of_double("%unused, $r0")),
        "f2h" => half_bits(F32, name),
        "bf2h" => half_bits(BF16, name),
        "f2f16" => to_16_bits(F16, ".f16", 1, name),
        "f2bf16" => to_16_bits(BF16, ".bf16", 1, name),
        "ff2f16x2" => to_16_bits(F16X2, ".f16x2", 2, name),
        "ff2bf16x2" => to_16_bits(BF16X2, ".bf16x2", 2, name),
        "f2tf32" => to_tensor_float(name),
        _ => between_c_types(head, name),
    }
}

fn c_type(abbreviation: &str) -> Option<(Slot, Word)> {
    Some(match abbreviation {
        "f" => (F32, ".f32"),
        "d" => (F64, ".f64"),
        "i" => (I32, ".s32"),
        "ui" => (I32, ".u32"),
        "ll" => (I64, ".s64"),
        "ull" => (I64, ".u64"),
        _ => return None,
    })
}

fn between_c_types(head: &str, name: &mut Name<'_>) -> Option<Intrinsic> {
    let (from, to) = head.split_once('2')?;
    let (from, source) = c_type(from)?;
    let (to, target) = c_type(to)?;
    let rounding = name.one_of(ROUNDINGS)?;
    let (integral, ftz) = match (from, to) {
        (F32, I32 | I64) => ("i", name.optional(".ftz")),
        (F64, I32 | I64) => ("i", ""),
        (F64, F32) => ("", name.optional(".ftz")),
        (I32 | I64, F32 | F64) => ("", ""),
        _ => return None,
    };
    Some(Form::new(PURE, &[to], &[from]).instruction(format!("cvt{rounding}{integral}{ftz}{target}{source}")))
}

fn word_of_double(words: &str) -> Intrinsic {
    Form::new(PURE, &[I32], &[F64]).text(format!("{{\n.reg .b32 %unused;\nmov.b64 {{{words}}}, $!0;\n}}"))
}

/// A conversion to half that returns the bits as an integer.
fn half_bits(from: Slot, name: &mut Name<'_>) -> Option<Intrinsic> {
    name.expect(".rn")?;
    let convert = format!("cvt.rn{}.f16.f32", name.optional(".ftz"));
    let form = Form::new(PURE, &[I16], &[from]);
    // A bfloat is the high half of a float, and this way needs no recent processor.
    Some(match from {
        BF16 => form.text(format!("{{\n.reg .b32 %wide;\nmov.b32 %wide, {{0, $!0}};\n{convert} $r0, %wide;\n}}")),
        _ => form.instruction(convert),
    })
}

fn to_16_bits(to: Slot, target: Word, floats: usize, name: &mut Name<'_>) -> Option<Intrinsic> {
    let rounding = name.one_of(&[".rn", ".rz", ".rs"]).filter(|&rounding| rounding != ".rs" || floats == 2)?;
    let relu = name.optional(".relu");
    let satfinite = name.optional(".satfinite");
    let mut form = Form::new(PURE, &[to], &[F32; 2][..floats])
        .since_if(to != F16 || !relu.is_empty(), 80, 70)
        .since_if(!satfinite.is_empty(), 70, 81);
    let mnemonic = format!("cvt{rounding}{relu}{satfinite}{target}.f32");
    if rounding != ".rs" {
        return Some(form.instruction(mnemonic));
    }
    let random = form.register(I32);
    Some(form.needs(STOCHASTIC).text(format!("{mnemonic} $r0, $0, $1, {random};")))
}

fn to_tensor_float(name: &mut Name<'_>) -> Option<Intrinsic> {
    let rounding = name.one_of(&[".rna", ".rn", ".rz"])?;
    let relu = if rounding == ".rna" { "" } else { name.optional(".relu") };
    let satfinite = name.optional(".satfinite");
    let (sm, ptx) = match (rounding, satfinite) {
        (".rna", "") => (80, 70),
        (".rna", _) => (80, 81),
        (_, "") => (90, 78),
        _ => (100, 86),
    };
    Some(Form::new(PURE, &[I32], &[F32]).since(sm, ptx).instruction(format!("cvt{rounding}{relu}{satfinite}.tf32.f32")))
}

/// What it takes to convert a pair of 8-bit floats: PTX gave them to sm_89 after sm_90.
fn needs_of_fp8() -> Needs {
    Needs::new(89, 81).or(Needs::new(90, 78))
}

fn pack_pair(from: &str, name: &mut Name<'_>) -> Option<Intrinsic> {
    let (params, source, operands): (&[Slot], _, _) = match from {
        "ff" => (&[F32; 2], ".f32", "$0, $1"),
        "f16x2" => (&[F16X2], ".f16x2", "$0"),
        _ => (&[BF16X2], ".bf16x2", "$0"),
    };
    let target = name.one_of(&[".e4m3x2", ".e5m2x2", ".e2m3x2", ".e3m2x2", ".e2m1x2", ".ue8m0x2"])?;
    let (modifiers, needs) = match (from, target) {
        ("ff" | "bf16x2", ".ue8m0x2") => {
            ([name.one_of(&[".rz", ".rp"])?, name.optional(".satfinite"), ""], SPECIFIC_BLACKWELL)
        }
        // These always saturate, so their names do not say so.
        ("ff" | "f16x2", ".e4m3x2" | ".e5m2x2") => {
            ([name.one_of(&[".rn"])?, ".satfinite", name.optional(".relu")], needs_of_fp8())
        }
        ("ff", _) => {
            let rounding = name.one_of(&[".rn"])?;
            let relu = name.optional(".relu");
            ([rounding, name.one_of(&[".satfinite"])?, relu], SPECIFIC_BLACKWELL)
        }
        _ => return None,
    };
    let mnemonic = format!("cvt{}{target}{source}", modifiers.concat());
    let form = Form::new(PURE, &[I16], params).needs(needs);
    Some(match target {
        // Two 4-bit floats fill a byte, and PTX insists on a register of that size.
        ".e2m1x2" => {
            form.text(format!("{{\n.reg .b8 %byte;\n{mnemonic} %byte, {operands};\ncvt.u16.u8 $r0, %byte;\n}}"))
        }
        _ => form.instruction(mnemonic),
    })
}

fn pack_four(name: &mut Name<'_>) -> Option<Intrinsic> {
    let target = name.one_of(&[".e4m3x4", ".e5m2x4", ".e2m3x4", ".e3m2x4", ".e2m1x4"])?;
    name.expect(".rs")?;
    let relu = name.optional(".relu");
    name.expect(".satfinite")?;
    let to = if target == ".e2m1x4" { I16 } else { Slot::Exactly(Type::V4I8) };
    let form = Form::new(PURE, &[to], &[Slot::Exactly(Type::F32.vector(4)), I32]).needs(STOCHASTIC);
    Some(form.text(format!("cvt.rs{relu}.satfinite{target}.f32 $r0, {{$!0}}, $!1;")))
}

fn unpack_pair(from: &str, name: &mut Name<'_>) -> Option<Intrinsic> {
    let needs = match from {
        "ue8m0x2" => {
            let form = Form::new(PURE, &[BF16X2], &[I16]).needs(SPECIFIC_BLACKWELL);
            return name.eat(".bf16x2").then(|| form.text("cvt.rn.bf16x2.ue8m0x2 $r0, $!0;"));
        }
        "e4m3x2" | "e5m2x2" => needs_of_fp8(),
        "e2m3x2" | "e3m2x2" | "e2m1x2" => SPECIFIC_BLACKWELL,
        _ => return None,
    };
    name.expect(".f16x2.rn")?;
    let mnemonic = format!("cvt.rn{}.f16x2.{from}", name.optional(".relu"));
    Some(Form::new(PURE, &[F16X2], &[I16]).needs(needs).text(match from {
        "e2m1x2" => format!("{{\n.reg .b8 %byte;\ncvt.u8.u16 %byte, $!0;\n{mnemonic} $r0, %byte;\n}}"),
        _ => format!("{mnemonic} $r0, $!0;"),
    }))
}
