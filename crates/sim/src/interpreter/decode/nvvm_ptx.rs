//! The `llvm.nvvm.*` intrinsics that are defined as a PTX instruction, spelled for the simulator to run.
//!
//! This reads their names afresh, so that it can disagree with the back end's tables. `$0` is the result.

use warpsmith_ir::Type;

pub(super) fn translate(name: &[&str], result: Type, arguments: &[Type]) -> Option<String> {
    let operands = Vec::from_iter((0..=arguments.len()).map(|index| format!("${index}"))).join(", ");
    let mnemonic = match *name {
        ["read", "ptx", "sreg", ref register @ ..] => {
            let (last, rest) = register.split_last()?;
            let joint = if last.len() == 1 {
                "."
            } else if rest.is_empty() {
                ""
            } else {
                "_"
            };
            return Some(format!("mov.u{} $0, %{}{joint}{last};", result.lane_bits(), rest.join("_")));
        }
        ["lohi", "i2d"] => return Some("mov.b64 $0, {$1, $2};".into()),
        ["d2i", "lo"] => return Some("{ .reg .b32 rest; mov.b64 {$0, rest}, $1; }".into()),
        ["d2i", "hi"] => return Some("{ .reg .b32 rest; mov.b64 {rest, $0}, $1; }".into()),
        ["prmt", mode @ ("rc8" | "rc16" | "ecl" | "ecr")] => return Some(format!("prmt.b32.{mode} $0, $1, 0, $2;")),
        ["prmt", ref mode @ ..] => format!("prmt.b32{}", dotted(mode)),
        [shift @ ("fshl" | "fshr"), "clamp", ..] => {
            return Some(format!("shf.{}.clamp.b32 $0, $2, $1, $3;", &shift[3..]));
        }
        ["idp4a", a, b] => format!("dp4a.{a}32.{b}32"),
        ["idp2a", a, b] => {
            let product = |half| format!("dp2a.{half}.{a}32.{b}32 $0, $1, $2, $4;");
            return Some(format!("@$3 {} @!$3 {}", product("hi"), product("lo")));
        }
        ["flo", sign, ..] => {
            let ty = format!("{sign}{}", arguments.first()?.lane_bits());
            return Some(format!("@$2 bfind.shiftamt.{ty} $0, $1; @!$2 bfind.{ty} $0, $1;"));
        }
        ["fns"] => "fns.b32".into(),
        ["bmsk", mode] => format!("bmsk.{mode}.b32"),
        ["sext", mode] => format!("szext.{mode}.s32"),
        ["zext", mode] => format!("szext.{mode}.u32"),
        ["mulhi", ty] => format!("mul.hi.{}", c_type(ty)?),
        ["mul24", ty] => format!("mul24.lo.{}", c_type(ty)?),
        ["sad", ty] => format!("sad.{}", c_type(ty)?),
        [head, ref modifiers @ ..] => float(head, modifiers, result).or_else(|| conversion(head, modifiers))?,
        [] => return None,
    };
    Some(format!("{mnemonic} {operands};"))
}

fn dotted(modifiers: &[&str]) -> String {
    modifiers.iter().map(|&modifier| format!(".{}", if modifier == "nan" { "NaN" } else { modifier })).collect()
}

/// The PTX type that a name abbreviates.
fn c_type(name: &str) -> Option<&'static str> {
    Some(match name {
        "s" => "s16",
        "us" => "u16",
        "i" => "s32",
        "ui" => "u32",
        "ll" => "s64",
        "ull" => "u64",
        "h" | "f16" => "f16",
        "f16x2" => "f16x2",
        "bf16" => "bf16",
        "bf16x2" => "bf16x2",
        "tf32" => "tf32",
        "f" | "ff" => "f32",
        "d" => "f64",
        _ => return None,
    })
}

/// Arithmetic, whose names list PTX's modifiers and end in some spelling of the result's type.
fn float(head: &str, modifiers: &[&str], result: Type) -> Option<String> {
    let ty = match result {
        Type::F16 => "f16",
        Type::V2F16 => "f16x2",
        Type::BF16 => "bf16",
        Type::V2BF16 => "bf16x2",
        Type::F32 => "f32",
        Type::F64 => "f64",
        _ => return None,
    };
    let is_type = |part: &str| matches!(part, "f" | "d") || part.contains(|digit: char| digit.is_ascii_digit());
    let modifiers = dotted(&Vec::from_iter(modifiers.iter().copied().filter(|part| !is_type(part))));
    Some(match head {
        "sqrt" if modifiers.is_empty() => format!("sqrt.rn.{ty}"),
        "add" | "mul" | "div" | "fma" | "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "ex2" | "lg2" | "tanh" | "neg" => {
            format!("{head}{modifiers}.{ty}")
        }
        "fmin" | "fmax" | "fabs" => format!("{}{modifiers}.{ty}", &head[1..]),
        "floor" => format!("cvt.rmi{modifiers}.{ty}.{ty}"),
        "ceil" => format!("cvt.rpi{modifiers}.{ty}.{ty}"),
        "trunc" => format!("cvt.rzi{modifiers}.{ty}.{ty}"),
        "round" => format!("cvt.rni{modifiers}.{ty}.{ty}"),
        "saturate" => format!("cvt{modifiers}.sat.{ty}.{ty}"),
        _ => return None,
    })
}

/// Names such as `f2ui.rz.ftz` and `ff.to.e4m3x2.rn`.
fn conversion(head: &str, modifiers: &[&str]) -> Option<String> {
    if let ["to", to, modifiers @ ..] = modifiers {
        let from = c_type(head).unwrap_or(head);
        let to = c_type(to).unwrap_or(to);
        let saturation = if to.starts_with('e') { ".satfinite" } else { "" };
        return Some(format!("cvt{}{saturation}.{to}.{from}", dotted(modifiers)));
    }
    let (from, to) = head.split_once('2')?;
    let from = c_type(from)?;
    let to = c_type(to)?;
    let (rounding, rest) = modifiers.split_first()?;
    let integral = if to.starts_with(['s', 'u']) { "i" } else { "" };
    Some(format!("cvt.{rounding}{integral}{}.{to}.{from}", dotted(rest)))
}
