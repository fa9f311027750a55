//! Constant folding through the builder, against Rust's own arithmetic.

use warpsmith_ir::*;

/// Runs `test` with a builder and a parameter of type `i32`.
fn building(test: impl FnOnce(&mut Builder, Value)) {
    let (module, mut function) = crate::start(&[Type::I32]);
    let end = Position::End(function.entry());
    let param = function.params()[0];
    test(&mut Builder::at(&mut function, &module.types, end), param);
}

/// The bits of a constant, or `None` for poison.
#[track_caller]
fn folded(builder: &Builder, value: Value) -> Option<u128> {
    (builder.function[value].op != Op::Poison).then(|| builder.function.wide_bits(value).expect("it should fold"))
}

macro_rules! integer_test {
    ($name:ident, $unsigned:ty, $signed:ty) => {
        #[test]
        fn $name() {
            const TOP: $unsigned = <$signed>::MIN as $unsigned;
            let edges: [$unsigned; 10] = [0, 1, 2, 7, <$unsigned>::BITS as _, TOP - 1, TOP, TOP + 1, !6, !0];
            building(|builder, _| {
                for (a, b) in edges.into_iter().flat_map(|a| edges.map(|b| (a, b))) {
                    let [x, y] = [a, b].map(|bits| builder.constant(Type::int(<$unsigned>::BITS), bits.into()));
                    let signed_a = a as $signed;
                    let signed_b = b as $signed;
                    let amount = b.min(255) as u32;
                    let unsigned = |number: $signed| number as $unsigned;
                    for (op, expected) in [
                        (BinaryOp::Add, Some(a.wrapping_add(b))),
                        (BinaryOp::Sub, Some(a.wrapping_sub(b))),
                        (BinaryOp::Mul, Some(a.wrapping_mul(b))),
                        (BinaryOp::UDiv, a.checked_div(b)),
                        (BinaryOp::URem, a.checked_rem(b)),
                        (BinaryOp::SDiv, signed_a.checked_div(signed_b).map(unsigned)),
                        (BinaryOp::SRem, signed_a.checked_rem(signed_b).map(unsigned)),
                        (BinaryOp::Shl, a.checked_shl(amount)),
                        (BinaryOp::LShr, a.checked_shr(amount)),
                        (BinaryOp::AShr, signed_a.checked_shr(amount).map(unsigned)),
                    ] {
                        let result = builder.binary(op, x, y);
                        // A signed division that overflows is undefined, so any answer will do.
                        if expected.is_some() || (a, b) != (TOP, !0) {
                            assert_eq!(folded(builder, result), expected.map(u128::from), "{op} {a}, {b}");
                        }
                    }
                    for (id, expected) in [
                        (Intrinsic::UAddSat, a.saturating_add(b)),
                        (Intrinsic::SSubSat, unsigned(signed_a.saturating_sub(signed_b))),
                        (Intrinsic::SMin, unsigned(signed_a.min(signed_b))),
                    ] {
                        let result = builder.apply(id, &[x, y]);
                        assert_eq!(folded(builder, result), Some(expected.into()), "{id} {a}, {b}");
                    }
                    for (pred, expected) in [(IntPredicate::Ult, a < b), (IntPredicate::Sge, signed_a >= signed_b)] {
                        let result = builder.icmp(pred, x, y);
                        assert_eq!(folded(builder, result), Some(expected.into()), "{pred} {a}, {b}");
                    }
                }
            });
        }
    };
}

integer_test!(integers_of_8_bits, u8, i8);
integer_test!(integers_of_64_bits, u64, i64);
integer_test!(integers_of_128_bits, u128, i128);

#[test]
fn floats_round_as_the_host_does_unless_the_processor_decides() {
    let edges = [0.0, -0.0, 0.1, -3.0, 1e-45, f32::MIN_POSITIVE, 16_777_216.0, f32::MAX, f32::INFINITY, f32::NAN];
    building(|builder, _| {
        for (a, b) in edges.into_iter().flat_map(|a| edges.map(|b| (a, b))) {
            let [x, y] = [a, b].map(|number| builder.constant(Type::F32, number.to_bits().into()));
            for (op, expected) in [(BinaryOp::FAdd, a + b), (BinaryOp::FMul, a * b), (BinaryOp::FDiv, a / b)] {
                let result = builder.binary(op, x, y);
                let varies = expected.is_nan() || [a, b, expected].iter().any(|number| number.is_subnormal());
                let bits = (!varies).then(|| expected.to_bits().into());
                assert_eq!(builder.function.wide_bits(result), bits, "{op} {a}, {b}");
            }
        }
    });
}

#[test]
fn a_conversion_out_of_range_is_poison() {
    building(|builder, _| {
        for (number, expected) in [(-128.9, Some(0x80)), (127.9, Some(127)), (128.0, None), (f64::NAN, None)] {
            let float = builder.float(Type::F64, number);
            let result = builder.cast(CastOp::FpToSi, float, Type::I8);
            assert_eq!(folded(builder, result), expected, "{number}");
        }
    });
}

#[test]
fn identities_make_no_instruction() {
    building(|builder, x| {
        let [zero, ones] = [0, u32::MAX].map(|bits| builder.constant(Type::I32, bits.into()));
        for (op, other, expected) in
            [(BinaryOp::Add, zero, x), (BinaryOp::And, ones, x), (BinaryOp::Or, ones, ones), (BinaryOp::Xor, x, zero)]
        {
            assert_eq!(builder.binary(op, x, other), expected, "{op}");
        }
        assert_eq!(builder.function.first(builder.function.entry()), None);
    });
}

#[test]
fn casts_cancel_only_where_they_lose_nothing() {
    building(|builder, x| {
        let wide = builder.zext(x, Type::I64);
        let narrow = builder.trunc(x, Type::I8);
        assert_eq!(builder.trunc(wide, Type::I32), x);
        assert_ne!(builder.zext(narrow, Type::I32), x);
    });
}
