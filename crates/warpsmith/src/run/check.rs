//! Runs one launch after every stage of a compile, and names the first stage that changes the answer.

use warpsmith_passes::{Debugging, Driver, Pass};
use warpsmith_sim::launch::{Arg, Outcome};

use super::Launch;
use super::execute::{execute, interpret};
use crate::backend::{Backend, with_backend};
use crate::session::{Linking, PRINTER, Session};
use crate::{Error, Input, Options};

/// What a user who waits for the check is told.
#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the command shows progress"))]
pub enum Event<'a> {
    /// One of so many stages begins.
    Stage(&'a str, usize),
    Warning(&'a Error),
}

/// Returns how many stages were compared.
pub fn check_stages(
    inputs: &[Input],
    options: &Options,
    launch: &Launch,
    tell: &mut dyn FnMut(Event),
) -> Result<usize, Error> {
    if launch.gpu_runs.is_some() {
        return Err(Error::usage("a check runs in the simulators, not on a GPU"));
    }
    let mut options = options.clone();
    // Fusing a multiply and an add is allowed to change the last bit, which an exact comparison would call a fault.
    if !launch.spec.args.iter().any(|arg| matches!(arg, Arg::Buffer { tolerance: Some(_), .. })) {
        options.common.contract.get_or_insert(false);
    }
    let mut session = Session::link(inputs, &options, Linking::ForTarget)?;
    with_backend!(session.family()?, B => {
        let passes = session.pipeline::<B>();
        check(&mut session, &passes, launch.clone(), tell)
    })
}

/// Some switches, and the stages to blame if the code that comes of them is the first to be wrong.
struct Trial {
    blamed: String,
    debugging: Debugging,
}

/// Only finished machine code can run. So the required stages answer as one, and the others are switched on in turn.
fn trials<B: Backend>(base: &Debugging) -> Vec<Trial> {
    let names = |is_required: bool| {
        let stages = B::machine_stages().into_iter().filter(|stage| stage.is_required == is_required);
        Vec::from_iter(stages.map(|stage| stage.name.to_owned()))
    };
    let optional = names(false);
    let trial = |(enabled, blamed)| {
        let disabled = [&base.disabled[..], &optional[enabled..]].concat();
        Trial { blamed, debugging: Debugging { disabled, verify_each: true, ..base.clone() } }
    };
    [names(true).join(", ")].into_iter().chain(optional.iter().cloned()).enumerate().map(trial).collect()
}

fn simulate<B: Backend>(
    target: &B,
    session: &Session,
    debugging: &Debugging,
    launch: &Launch,
) -> Result<Outcome, Error> {
    let generated = target.generate(&session.module, session.options, &mut Driver::new(debugging, PRINTER));
    let code = generated.map_err(|cause| session.explain(&cause))?.code;
    let inputs = [Input::module("the generated code", &code)];
    let outcome = execute(&inputs, &Options::new(), launch)?;
    // What is only a warning in LLVM's code is a fault in ours.
    match outcome.warnings.first() {
        Some(warning) => Err(Error::input(warning)),
        None => Ok(outcome),
    }
}

fn check<B: Backend>(
    session: &mut Session,
    passes: &[&Pass<B>],
    mut launch: Launch,
    tell: &mut dyn FnMut(Event),
) -> Result<usize, Error> {
    let target: B = session.target()?;
    session.require_libdevice()?;
    let arch = target.arch();
    let kernel = session.module.find(&launch.spec.kernel);
    // A target id may go on with settings, as in `gfx942:xnack-`.
    let arch = arch.split(':').next().unwrap_or_default();
    // The interpreter knows only the default answers to reflect.
    let reflect = passes
        .iter()
        .position(|pass| pass.name == "nvvm-reflect")
        .filter(|_| !session.options.nvptx.reflect.is_empty());
    let (settled, passes) = passes.split_at(reflect.map_or(0, |at| at + 1));
    session.run(&target, settled)?;

    let trials = trials::<B>(session.debugging());
    let stages = passes.len() + trials.len();
    let blame_input = |cause: &dyn std::fmt::Display| {
        Error::input(format_args!("the input is wrong before any pass has run: {cause}"))
    };
    let (reference, poison_in_input) =
        interpret(&session.module, arch, &launch.spec, launch.limits).map_err(|cause| blame_input(&cause))?;
    if let Some(warning) = &poison_in_input {
        tell(Event::Warning(warning));
    }
    launch.spec.check(&reference).map_err(|cause| blame_input(&cause))?;
    let judge = |stage: &str, launch: &Launch, outcome: Result<Outcome, Error>| {
        let agreed = outcome.and_then(|outcome| launch.spec.compare(&outcome, &reference).map_err(Error::input));
        agreed.map_err(|cause| Error::input(format_args!("the first stage to change the result is `{stage}`: {cause}")))
    };

    for pass in passes {
        tell(Event::Stage(pass.name, stages));
        session.run(&target, &[pass])?;
        launch.spec.kernel =
            kernel.map_or(launch.spec.kernel, |kernel| session.module.symbols[kernel].name.to_string());
        let outcome = interpret(&session.module, arch, &launch.spec, launch.limits)
            .and_then(|(outcome, poison)| poison.filter(|_| poison_in_input.is_none()).map_or(Ok(outcome), Err));
        judge(pass.name, &launch, outcome)?;
    }
    for Trial { blamed, debugging } in &trials {
        tell(Event::Stage(blamed, stages));
        judge(blamed, &launch, simulate(&target, session, debugging, &launch))?;
    }
    Ok(stages)
}

#[cfg(test)]
mod tests {
    use warpsmith_ir::*;
    use warpsmith_nvptx::Nvptx;
    use warpsmith_passes::{Change, Context};
    use warpsmith_sim::launch::{self, Buffer, Element};

    use super::{Launch, Linking, Pass, Session, check};
    use crate::{Input, Options};

    const KERNEL: &str = "
        declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        define ptx_kernel void @k(ptr %data) {
          %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
          %from = getelementptr i8, ptr %data, i32 %thread
          %byte = load i8, ptr %from
          %wide = sext i8 %byte to i32
          %third = sdiv i32 %wide, 3
          %next = add i32 %thread, 4
          %to = getelementptr i32, ptr %data, i32 %next
          store i32 %third, ptr %to
          ret void
        }";

    /// Edits each instruction that `fault` has a replacement for.
    fn plant(function: &mut Function, fault: fn(Op) -> Option<Op>) -> Result<Change> {
        for value in function.collect(|node| fault(node.op).is_some()) {
            function[value].op = fault(function[value].op).expect("it was just found");
        }
        Ok(Change::Instructions)
    }

    /// Checks the kernel with `faulty` in place of the pass of its name.
    fn check_with(faulty: Option<&Pass<Nvptx>>) -> Result<usize, String> {
        let options = Options::new().arch("sm_80");
        let mut session =
            Session::link(&[Input::module("k.ll", KERNEL.as_bytes())], &options, Linking::Visible).unwrap();
        let swap = |pass: &'static Pass<Nvptx>| faulty.filter(|faulty| faulty.name == pass.name).unwrap_or(pass);
        let passes: Vec<_> = session.lowering().into_iter().map(swap).collect();
        let data = Buffer::from_bits(Element::U32, [0x80F3_7F09, 0, 0, 0, 0, 0, 0, 0]);
        let launch = Launch::of(launch::Launch::new("k", [1; 3], [4, 1, 1]).arg(data));
        check(&mut session, &passes, launch, &mut |_| {}).map_err(|error| error.to_string())
    }

    fn assert_named(name: &'static str, run: fn(&mut Function, &Context) -> Result<Change>, symptom: &str) {
        let report = check_with(Some(&Pass::shared(name, run))).unwrap_err();
        assert!(report.contains(&format!("`{name}`")) && report.contains(symptom), "{report}");
    }

    #[test]
    fn the_real_pipeline_keeps_the_answer() {
        assert!(check_with(None).unwrap() > 20);
    }

    #[test]
    fn names_a_pass_that_drops_a_sign() {
        let faulty = |function: &mut Function, _: &Context| {
            plant(function, |op| {
                if let Op::Cast { op: CastOp::SExt, arg } = op {
                    Some(Op::Cast { op: CastOp::ZExt, arg })
                } else {
                    None
                }
            })
        };
        assert_named("gvn", faulty, "element 6");
    }

    #[test]
    fn names_a_pass_that_divides_wrongly() {
        let faulty = |function: &mut Function, _: &Context| {
            plant(function, |op| {
                if let Op::Binary { op: BinaryOp::SDiv, args } = op {
                    Some(Op::Binary { op: BinaryOp::UDiv, args })
                } else {
                    None
                }
            })
        };
        assert_named("cheap-division", faulty, "element 6");
    }

    #[test]
    fn names_a_pass_that_leaves_the_buffer() {
        let faulty = |function: &mut Function, _: &Context| {
            plant(function, |op| {
                if let Op::PtrAdd { args, stride: 4 } = op { Some(Op::PtrAdd { args, stride: 8 }) } else { None }
            })
        };
        assert_named("separate-const-offset-from-gep", faulty, "store i32");
    }
}
