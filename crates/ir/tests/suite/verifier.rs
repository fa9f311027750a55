//! What the verifier refuses, each beside the nearest thing that it takes.

use warpsmith_ir::*;

/// Verifies `void @f(i1, i32, ptr)` with the body that `build` makes, where each unfinished block returns.
fn verdict(build: impl FnOnce(&mut Function, [Value; 3])) -> Result<()> {
    let (module, mut function) = crate::start(&[Type::I1, Type::I32, Type::PTR]);
    let params = function.params().try_into().unwrap();
    build(&mut function, params);
    for block in Vec::from_iter(function.blocks()) {
        if !function.last(block).is_some_and(|last| function[last].op.is_terminator()) {
            function.terminate(block, Op::ReturnVoid);
        }
    }
    verify_function(&module, &function)
}

/// `build` makes a right body when told `false`, and one with the named fault when told `true`.
#[track_caller]
fn assert_refuses(cause: &str, build: impl Fn(&mut Function, [Value; 3], bool)) {
    verdict(|function, params| build(function, params, false)).unwrap();
    let error = verdict(|function, params| build(function, params, true)).unwrap_err();
    assert!(error.message.contains(cause) && error.symbol.is_some(), "{error:?}");
}

fn add(function: &mut Function, block: Block, args: [Value; 2]) -> Value {
    function.append(block, Node::new(Type::I32, Op::Binary { op: BinaryOp::Add, args }))
}

/// Branches from the entry to an arm and a join.
fn triangle(function: &mut Function, cond: Value) -> [Block; 2] {
    let targets = [(); 2].map(|()| function.add_block(None));
    function.terminate(function.entry(), Op::Branch { cond, targets });
    targets
}

#[test]
fn operands_of_the_wrong_type() {
    assert_refuses("cannot take", |function, [flag, int, _], wrong| {
        add(function, function.entry(), [int, if wrong { flag } else { int }]);
    });
    assert_refuses("cannot take", |function, [flag, int, _], wrong| {
        triangle(function, if wrong { int } else { flag });
    });
    assert_refuses("cannot take", |function, [_, int, _], wrong| {
        let op = Op::Cast { op: if wrong { CastOp::Trunc } else { CastOp::ZExt }, arg: int };
        function.append(function.entry(), Node::new(Type::I64, op));
    });
    assert_refuses("cannot take", |function, [_, int, _], wrong| {
        function.terminate(function.entry(), if wrong { Op::Return(int) } else { Op::ReturnVoid });
    });
}

#[test]
fn a_use_that_its_definition_does_not_dominate() {
    assert_refuses("dominate", |function, [flag, int, _], wrong| {
        let [arm, join] = triangle(function, flag);
        let sum = add(function, arm, [int, int]);
        add(function, if wrong { join } else { arm }, [sum, int]);
        function.terminate(arm, Op::Jump(join));
    });
}

#[test]
fn a_use_of_a_deleted_instruction() {
    assert_refuses("not defined", |function, [_, int, _], wrong| {
        let first = add(function, function.entry(), [int, int]);
        let second = add(function, function.entry(), [first, int]);
        function.unlink(if wrong { first } else { second });
    });
}

#[test]
fn a_phi_that_does_not_match_its_edges() {
    for (cause, is_short) in [("one input for each", true), ("dominate", false)] {
        assert_refuses(cause, |function, [flag, int, _], wrong| {
            let [arm, join] = triangle(function, flag);
            let sum = add(function, arm, [int, int]);
            function.terminate(arm, Op::Jump(join));
            let faulty = if is_short { vec![int] } else { vec![sum, int] };
            function.add_phi(join, Type::I32, &if wrong { faulty } else { vec![int, sum] });
        });
    }
}

#[test]
fn misplaced_terminators() {
    assert_refuses("entry block", |function, [flag, ..], wrong| {
        let [arm, join] = triangle(function, flag);
        function.terminate(arm, Op::Jump(if wrong { function.entry() } else { join }));
    });
    assert_refuses("middle of a block", |function, [_, int, _], wrong| {
        function.terminate(function.entry(), Op::ReturnVoid);
        if wrong {
            add(function, function.entry(), [int, int]);
        }
    });
}

#[test]
fn orderings_that_an_access_cannot_have() {
    let access = |releases| Access {
        ordering: if releases { Ordering::Release } else { Ordering::Acquire },
        ..Access::plain(Align::covering(4))
    };
    assert_refuses("a load cannot release", |function, [.., ptr], wrong| {
        function.append(function.entry(), Node::new(Type::I32, Op::Load { access: access(wrong), ptr }));
    });
    assert_refuses("a store cannot acquire", |function, [_, int, ptr], wrong| {
        let store = Op::Store { access: access(!wrong), args: [int, ptr] };
        function.append(function.entry(), Node::new(Type::VOID, store));
    });
}
