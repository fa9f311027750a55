//! The support library's answers, in the simulator: elementary functions beside the host's, and `fp128` beside the
//! interpreter, whose arithmetic is `rustc_apfloat`'s.

use warpsmith::OptLevel;
use warpsmith_ir::DataLayout;
use warpsmith_llvm::ReadOptions;
use warpsmith_sim::interpreter;
use warpsmith_sim::launch::{Buffer, Element, Launch};
use warpsmith_sim::ptx::Program;

use crate::support::*;

/// A kernel whose threads each compute `%r` of type `result` from `%x`, `%y` and `%z`, and store it over `%x`.
fn each_thread(ty: &str, result: &str, body: &str) -> String {
    let load = |(index, name)| {
        format!(
            "%p{name} = getelementptr [3 x {ty}], ptr %out, i32 %i, i32 {index}\n%{name} = load {ty}, ptr %p{name}\n"
        )
    };
    let loads: String = ["x", "y", "z"].into_iter().enumerate().map(load).collect();
    let index = "%t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()  %b = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
                 %first = mul i32 %b, 32  %i = add i32 %first, %t";
    kernel("", &format!("{index}\n{loads}{body}\nstore {result} %r, ptr %px"))
}

fn over(element: Element, words: Vec<u64>, threads: usize) -> Launch {
    Launch::new("k", [threads as u32 / 32, 1, 1], [32, 1, 1]).arg(Buffer::from_bits(element, words))
}

fn simulated(ir: &str, launch: &Launch) -> Vec<u64> {
    // Fusing every multiply and add must not spoil the library's exact steps.
    let code = ptx(ir, &on("sm_80").flag("-fp-contract=fast").unwrap());
    let outcome =
        Program::parse(&code).unwrap().run(launch, Default::default()).unwrap_or_else(|error| panic!("{error}"));
    outcome.buffers[&0].bits().collect()
}

const SPECIAL: [f64; 16] = {
    use std::f64::consts::{FRAC_PI_2, PI};
    [
        0.0,
        -0.0,
        1.0,
        -1.0,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::NAN,
        0.5,
        2.0,
        -3.0,
        1e-40,
        5e-324,
        f64::MAX,
        PI,
        FRAC_PI_2,
        -0.75,
    ]
};

/// Every pair of special values, then numbers of every size, of moderate size, and close to one.
fn arguments(is_single: bool) -> Vec<[f64; 2]> {
    let mut next = random(1);
    let mut number = |kind: usize| {
        let unit = (next() as i64) as f64 / i64::MAX as f64;
        match kind % 6 {
            0 if is_single => f32::from_bits(next() as u32).into(),
            0 => f64::from_bits(next()),
            1 => unit,
            2 => 1.0 + unit * 0.5f64.powi((next() % 40) as i32),
            3 => unit * 2f64.powi((next() % 60) as i32 - 25),
            4 => (unit * 200.0).round() * std::f64::consts::FRAC_PI_2,
            _ => unit * if is_single { 110.0 } else { 750.0 },
        }
    };
    let special = SPECIAL.into_iter().flat_map(|x| SPECIAL.map(|y| [x, y]));
    let pairs = special.chain((0..samples()).map(|index| [number(index), number(index / 6)]));
    pairs.map(|pair| pair.map(|x| if is_single { (x as f32).into() } else { x })).collect()
}

/// How far a result is from what it should be, in units of the last place of a format.
fn error(got: f64, wanted: f64, is_single: bool) -> f64 {
    let (fraction_bits, least_exponent, nearest) =
        if is_single { (23, -126, (wanted as f32).into()) } else { (52, -1022, wanted) };
    if wanted == 0.0 || !f64::is_finite(nearest) {
        return if got.to_bits() == nearest.to_bits() || got.is_nan() && wanted.is_nan() { 0.0 } else { f64::INFINITY };
    }
    let exponent = ((wanted.to_bits() >> 52 & 0x7FF) as i32 - 1023).max(least_exponent);
    let units = (got - wanted).abs() / 2f64.powi(exponent) * 2f64.powi(fraction_bits);
    if units.is_nan() { f64::INFINITY } else { units }
}

#[test]
fn elementary_functions_are_within_two_ulp() {
    type Host = fn(f64, f64) -> f64;
    #[rustfmt::skip]
    let functions: [(&str, Host); 17] = [
        ("exp", |x, _| x.exp()), ("exp2", |x, _| x.exp2()), ("exp10", |x, _| 10f64.powf(x)),
        ("log", |x, _| x.ln()), ("log2", |x, _| x.log2()), ("log10", |x, _| x.log10()),
        ("sin", |x, _| x.sin()), ("cos", |x, _| x.cos()), ("tan", |x, _| x.tan()),
        ("asin", |x, _| x.asin()), ("acos", |x, _| x.acos()), ("atan", |x, _| x.atan()),
        ("sinh", |x, _| x.sinh()), ("cosh", |x, _| x.cosh()), ("tanh", |x, _| x.tanh()),
        ("pow", f64::powf), ("atan2", f64::atan2),
    ];
    let mut failures = Vec::new();
    for (ty, element, is_single) in [("float", Element::F32, true), ("double", Element::F64, false)] {
        let inputs = arguments(is_single);
        let bits = |x: f64| if is_single { (x as f32).to_bits().into() } else { x.to_bits() };
        let launch = over(element, inputs.iter().flat_map(|&[x, y]| [x, y, 0.0].map(bits)).collect(), inputs.len());
        for (name, host) in functions {
            let second = if matches!(name, "pow" | "atan2") { format!(", {ty} %y") } else { String::new() };
            let ir =
                each_thread(ty, ty, &format!("%r = call {ty} @llvm.{name}.f{}({ty} %x{second})", 8 * element.size()));
            let results = simulated(&ir, &launch).into_iter().step_by(3);
            let results =
                results.map(|bits| if is_single { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) });
            let errors =
                inputs.iter().zip(results).map(|(&[x, y], got)| (error(got, host(x, y), is_single), x, y, got));
            let (worst, x, y, got) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
            println!("{name} on {ty}: {worst:.2} ulp");
            if worst > 2.0 {
                failures.push(format!("{name}({x:e}, {y:e}) on {ty} is {got:e}, not {:e}", host(x, y)));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// Zeros, infinities, NaNs and denormals, and numbers that are near each other, near whole ones or have few bits.
fn quads(count: usize) -> Vec<u64> {
    let mut next = random(2);
    let mut quad = || {
        let fraction = (u128::from(next()) << 64 | u128::from(next())) >> 16;
        let fraction = match next() % 5 {
            0 => 0,
            1 => fraction >> (next() % 112),
            2 => fraction << (next() % 112) & u128::MAX >> 16,
            3 => u128::MAX >> 16,
            _ => fraction,
        };
        let exponent = match next() % 12 {
            0 => 0,
            1 => 0x7FFF,
            2 => next() % 0x7FFF,
            3 => [1, 0x7FFE, 0x3FFF - 1074, 0x3FFF - 149, 0x3FFF + 127, 0x3FFF + 1023][next() as usize % 6],
            4..=7 => 0x3FFF - 3 + next() % 6,
            _ => 0x3FFF - 20 + next() % 140,
        };
        let bits = u128::from(next() & 1) << 127 | u128::from(exponent) << 112 | fraction;
        [bits as u64, (bits >> 64) as u64]
    };
    (0..3 * count).flat_map(|_| quad()).collect()
}

#[test]
fn fp128_is_exact() {
    let float = |ty: &'static str, value: String| {
        (
            ty,
            format!(
                "%v = {value}\n%nan = fcmp uno {ty} %v, %v\n%r = select i1 %nan, {ty} zeroinitializer, {ty} %v\n%tag = zext i1 %nan to i8\nstore i8 %tag, ptr %py"
            ),
        )
    };
    let call = |name: &str, arity: usize| {
        float(
            "fp128",
            format!("call fp128 @llvm.{name}.f128({})", ["fp128 %x", "fp128 %y", "fp128 %z"][..arity].join(", ")),
        )
    };
    let from = |ty: &str, op: &str| {
        let (result, body) = float("fp128", format!("{op} {ty} %raw to fp128"));
        (result, format!("%raw = load {ty}, ptr %px\n{body}"))
    };
    let mut cases = Vec::from(["fadd", "fsub", "fmul", "fdiv"].map(|op| float("fp128", format!("{op} fp128 %x, %y"))));
    cases.extend(["floor", "ceil", "trunc", "rint", "round"].map(|name| call(name, 1)));
    cases.extend([call("minimumnum", 2), call("maximum", 2), call("fma", 3)]);
    cases.extend(["half", "bfloat", "float", "double"].map(|ty| float(ty, format!("fptrunc fp128 %x to {ty}"))));
    cases.extend([
        from("half", "fpext"),
        from("double", "fpext"),
        from("i32", "sitofp"),
        from("i128", "uitofp"),
        from("i128", "sitofp"),
    ]);
    cases.extend(
        ["olt", "uge", "oeq", "one", "uno"]
            .map(|pred| ("i8", format!("%c = fcmp {pred} fp128 %x, %y\n%r = zext i1 %c to i8"))),
    );
    cases.extend(
        [("i64", "fptosi"), ("i128", "fptoui")]
            .map(|(ty, op)| (ty, format!("%r = call {ty} @llvm.{op}.sat.{ty}.f128(fp128 %x)"))),
    );
    let slow = [float("fp128", "frem fp128 %x, %y".into())];
    for (cases, count) in [(&cases[..], samples() / 4), (&slow, 32)] {
        let launch = over(Element::U64, quads(count), count);
        for (result, body) in cases {
            let ir = each_thread("fp128", result, body);
            let options = ReadOptions {
                keep_names: false,
                keep_variables: false,
                keep_alignments: true,
                layout: &|_, stated| Ok(DataLayout::parse(stated)?),
            };
            let wanted = interpreter::run(
                &warpsmith_llvm::read(ir.as_bytes(), &options).unwrap(),
                "sm_80",
                &launch,
                Default::default(),
            );
            let got = simulated(&ir, &launch);
            let wanted = Vec::from_iter(wanted.unwrap().buffers[&0].bits());
            let wrong = got
                .chunks(6)
                .zip(wanted.chunks(6))
                .zip(quads(count).chunks(6).map(<[u64]>::to_vec))
                .find(|((got, wanted), _)| got != wanted);
            assert!(wrong.is_none(), "{body}\n((got, wanted), input): {wrong:x?}");
        }
    }
}

/// A correctly rounded root of a `double` rounds to the `double`'s own root, and the root of a square is exact.
#[test]
fn fp128_square_root_is_exact() {
    let body = "%a = call double @llvm.fabs.f64(double %x)  %wide = fpext double %a to fp128  %square = fmul fp128 %wide, %wide
                %back = call fp128 @llvm.sqrt.f128(fp128 %square)  %same = fcmp ueq fp128 %back, %wide
                %root = call fp128 @llvm.sqrt.f128(fp128 %wide)  %narrow = fptrunc fp128 %root to double
                %r = select i1 %same, double %narrow, double -1.0";
    let inputs = Vec::from_iter(arguments(false).into_iter().map(|pair| pair[1]).skip(240).take(256));
    let launch = over(Element::F64, inputs.iter().flat_map(|x| [x.to_bits(); 3]).collect(), inputs.len());
    for (x, got) in inputs.iter().zip(simulated(&each_thread("double", "double", body), &launch).into_iter().step_by(3))
    {
        assert_eq!(error(f64::from_bits(got), x.abs().sqrt(), false), 0.0, "sqrt({x:e})");
    }
}

#[test]
fn vectors_and_halves_reach_the_library_at_every_level() {
    let body = "%zero = load volatile <2 x half>, ptr %out  %r = call <2 x half> @llvm.cos.v2f16(<2 x half> %zero)  store <2 x half> %r, ptr %out";
    assert_gives(&kernel("", body), &[0x3C00_3C00]);
}

#[test]
fn only_what_is_used_is_linked() {
    let sine = "%x = load double, ptr %out  %r = call double @llvm.sin.f64(double %x)  store double %r, ptr %out";
    let code = ptx(&kernel("", sine), &on("sm_80").level(OptLevel::O0));
    assert_eq!(
        code.lines().filter(|line| line.starts_with(".func") && !line.contains("__warpsmith_sin_double")).count(),
        0,
        "{code}"
    );
    assert_has(
        refusal(&kernel("", &sine.replace("double", "fp128").replace("f64", "f128")), &on("sm_80")),
        &["fp128", "@k"],
    );
}
