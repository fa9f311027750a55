//! The calls in `samples.txt`, and what must be refused.

use warpsmith_ir::{Effects, Type};
use warpsmith_nvptx_isa::{Argument, Processor, PtxVersion, Spelling, lookup};

const SAMPLES: &str = include_str!("samples.txt");

/// A type as LLVM mangles it.
fn ty(word: &str) -> Type {
    match word {
        "f16" => Type::F16,
        "bf16" => Type::BF16,
        "f32" => Type::F32,
        "f64" => Type::F64,
        _ => match word.split_at(1) {
            ("i", bits) => Type::int(bits.parse().unwrap()),
            ("p", space) => Type::pointer(space.parse().unwrap()),
            (_, rest) => {
                let (lanes, element) = rest.split_at(rest.find(char::is_alphabetic).unwrap());
                ty(element).vector(lanes.parse().unwrap())
            }
        },
    }
}

/// Values separated by spaces: `i32`, the constant `i32=5`, or four of them, `i32*4`.
fn values(list: &str) -> Vec<Argument> {
    let expand = |word: &str| {
        let (word, count) = word.split_once('*').map_or((word, 1), |(word, count)| (word, count.parse().unwrap()));
        let (word, constant) = word.split_once('=').map_or((word, None), |(word, value)| (word, value.parse().ok()));
        let ty = ty(word);
        vec![Argument { ty, bits: if ty.is_pointer() { 64 } else { ty.lane_bits() * ty.lanes() }, constant }; count]
    };
    list.split_whitespace().flat_map(expand).collect()
}

/// Takes apart `name(arguments) results`.
fn parse(call: &str) -> (&str, Vec<Type>, Vec<Argument>) {
    let (name, rest) = call.split_once('(').unwrap();
    let (arguments, results) = rest.split_once(')').unwrap();
    (name, values(results).iter().map(|result| result.ty).collect(), values(arguments))
}

fn spell(call: &str) -> Result<Spelling, String> {
    let (name, results, arguments) = parse(call);
    lookup(name).unwrap_or_else(|| panic!("{name} is unknown")).spell(&results, &arguments)
}

/// Each sample's call, and the rest of its paragraph.
fn samples() -> impl Iterator<Item = (&'static str, &'static str)> {
    SAMPLES
        .trim_end()
        .split("\n\n")
        .filter(|sample| !sample.starts_with('#'))
        .map(|sample| sample.split_once('\n').unwrap())
}

#[test]
fn samples_are_spelled_as_recorded() {
    for (call, expected) in samples() {
        let Spelling { text, needs } = spell(call).unwrap_or_else(|error| panic!("{call}: {error}"));
        let (oldest, version) = Processor::all().find_map(|each| Some((each, needs.on(each)?))).unwrap();
        assert_eq!(format!("{oldest}, PTX {version}\n{text}"), expected, "{call}");
    }
}

#[test]
fn immediates_are_exactly_the_constants_of_the_samples() {
    for (call, _) in samples() {
        let (name, _, arguments) = parse(call);
        let intrinsic = lookup(name).unwrap();
        for (index, argument) in arguments.iter().enumerate() {
            assert_eq!(intrinsic.is_immediate(index), argument.constant.is_some(), "{call}, argument {index}");
        }
        assert!(!intrinsic.is_immediate(arguments.len()));
    }
}

#[test]
fn wrong_calls_say_what_was_expected() {
    for (call, message) in [
        ("sqrt.rn.f(f32) f64", "expected it to return (float), not (double)"),
        ("sqrt.rn.f(f32 f32) f32", "expected it to take (float), not (float, float)"),
        ("mbarrier.inval.shared(p1)", "expected argument 1 to be ptr addrspace(3), not ptr addrspace(1)"),
        ("fabs.f32(f64) f32", "expected argument 1 to be the result's type, not double"),
        ("cp.async.wait.group(i32)", "expected argument 1 to be a constant"),
        ("vote.sync(i32 i32=4 i1) i32 i1", "expected argument 2 to be from 0 to 3, not 4"),
        ("discard.L2(p0 i64=64)", "expected argument 2 to be 128, not 64"),
        ("setmaxnreg.inc.sync.aligned.u32(i32=100)", "expected the register count to be a multiple of 8, not 100"),
        ("ex2.approx.f64(f64) f64", "PTX has no `ex2.approx` of double"),
        ("ldu.global.i.i24.p1(p1 i32) i24", "PTX has no `ldu` of i24"),
        ("lg2.approx.d(f64) f64", "PTX has no `lg2` of double"),
    ] {
        assert_eq!(spell(call).unwrap_err(), message, "{call}");
    }
}

#[test]
fn near_misses_are_unknown() {
    for name in [
        "",
        ".",
        "reflect",
        "add.rn.ftz.d",
        "add.rn.f.",
        "add.rn.f.f32",
        "read.ptx.sreg.envreg32",
        "read.ptx.sreg.envreg01",
        "cp.async.cg.shared.global.8",
        "cp.async.bulk.tensor.g2s.im2col.2d",
        "suld.1d.v4i64.trap",
        "wmma.m8n8k32.load.a.col.s4.p0",
        "mma.m16n8k16.col.row.bf16",
        "mma.m16n8k32.row.col.s8.s4",
        "ldmatrix.sync.aligned.m8n8.x4.b16.shared",
        "tcgen05.ld.16x256b.x64",
    ] {
        assert!(lookup(name).is_none(), "{name}");
    }
}

/// Each word of each name is dropped or replaced by each word of that family's names, and each result called wrongly.
#[test]
fn damaged_names_and_calls_do_not_panic() {
    let calls: Vec<_> = samples().map(|(call, _)| parse(call)).collect();
    for (name, results, arguments) in &calls {
        let words: Vec<_> = name.split('.').collect();
        let family = calls.iter().filter(|(other, ..)| other.starts_with(words[0]));
        for replacement in
            family.flat_map(|(other, ..)| other.split('.')).chain(["", "é", "x2147483648", "v4i4294967295"])
        {
            for index in 0..words.len() {
                let mut damaged = words.clone();
                damaged[index] = replacement;
                damaged.retain(|word| !word.is_empty());
                let Some(intrinsic) = lookup(&damaged.join(".")) else { continue };
                let huge: Vec<_> =
                    arguments.iter().map(|&each| Argument { constant: Some(u64::MAX), ..each }).collect();
                for arguments in [arguments, &huge, &Vec::new()] {
                    _ = intrinsic.spell(results, arguments);
                }
            }
        }
    }
}

#[test]
fn a_short_pointer_picks_the_short_instruction() {
    let pointer = Argument { ty: Type::pointer(3), bits: 32, constant: None };
    let spelling = lookup("getctarank.shared.cluster").unwrap().spell(&[Type::I32], &[pointer]).unwrap();
    assert_eq!(spelling.text, "getctarank.shared::cluster.u32 $r0, $!0;");
}

#[test]
fn needs_follow_the_history_of_ptx() {
    let on = |call, processor: &str| spell(call).unwrap().needs.on(processor.parse().unwrap());
    assert_eq!(on("ff.to.e4m3x2.rn(f32*2) i16", "sm_89"), Some(PtxVersion(81)));
    assert_eq!(on("ff.to.e4m3x2.rn(f32*2) i16", "sm_90"), Some(PtxVersion(78)));
    assert_eq!(on("tcgen05.wait.ld()", "sm_103f"), Some(PtxVersion(88)));
    assert_eq!(on("tcgen05.wait.ld()", "sm_120a"), None);
    assert_eq!(spell("shfl.up.i32(i32*3) i32").unwrap().needs.to_string(), "sm_30 to sm_62");

    let saturating = spell("wmma.m16n16k16.mma.row.row.f16.f16.satfinite(v2f16*20) v2f16*4").unwrap().needs;
    assert_eq!(saturating.removed_in(), Some(PtxVersion(65)));
    assert_eq!(saturating.to_string(), "sm_70 to sm_75");
}

#[test]
fn effects_keep_code_where_it_belongs() {
    let effects = |name| lookup(name).unwrap().effects();
    assert_eq!(effects("read.ptx.sreg.tid.x"), Effects::empty());
    assert!(effects("read.ptx.sreg.clock").must_stay());
    assert!(effects("barrier.cta.sync.aligned.all").contains(Effects::CONVERGENT | Effects::WRITES));
    assert!(effects("griddepcontrol.wait").contains(Effects::WRITES));
    assert_eq!(effects("mma.m16n8k16.row.col.bf16"), Effects::CONVERGENT | Effects::MAY_TRAP);
    assert!(effects("suld.1d.i8.trap").must_stay() && !effects("suld.1d.i8.zero").must_stay());
}
