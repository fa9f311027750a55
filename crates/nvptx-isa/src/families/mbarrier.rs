//! Barriers that live in shared memory.
//!
//! There are two generations of names. Those from sm_80 end in an optional `.shared`; those from sm_90 end in
//! `.scope.S.space.T`, where the scope is who synchronizes and the space is where the barrier lies.

use crate::form::{BARRIER, COLLECTIVE, Form, trailing};
use crate::intrinsic::Intrinsic;
use crate::name::{Name, Word, when};
use crate::signature::{CLUSTER, GENERIC, I1, I32, I64, SHARED, Slot};

pub(super) fn operation(name: &mut Name<'_>) -> Option<Intrinsic> {
    match name.one_of(&[
        ".init",
        ".inval",
        ".pending.count",
        ".arrive",
        ".test.wait",
        ".try.wait",
        ".expect.tx",
        ".complete.tx",
    ])? {
        ".init" => Some(unscoped(".init", &[], &[I32], name)),
        ".inval" => Some(unscoped(".inval", &[], &[], name)),
        ".pending.count" => {
            Some(Form::new(COLLECTIVE, &[I32], &[I64]).since(80, 70).text("mbarrier.pending_count.b64 $r0, $!0;"))
        }
        ".arrive" => arrive(name),
        ".test.wait" => wait(".test_wait", name),
        ".try.wait" => wait(".try_wait", name),
        ".expect.tx" => transaction(".expect_tx", name),
        _ => transaction(".complete_tx", name),
    }
}

/// An operation with a name of the first generation. `params` follow the barrier's address.
fn unscoped(operation: &str, results: &[Slot], params: &[Slot], name: &mut Name<'_>) -> Intrinsic {
    let space = name.optional(".shared");
    let mut form = Form::new(BARRIER, results, &[if space.is_empty() { GENERIC } else { SHARED }]).since(80, 70);
    let operand = trailing(params.first().map(|&slot| form.register(slot)));
    form.text(format!("mbarrier{operation}{space}.b64 {}[$0]{operand};", when(!results.is_empty(), "$r0, ")))
}

/// The end of a name of the second generation.
#[derive(Clone, Copy)]
struct Reach {
    is_relaxed: bool,
    scope: Word,
    /// Whether the barrier may lie in another block.
    is_remote: bool,
}

impl Reach {
    fn parse(name: &mut Name<'_>) -> Option<Self> {
        let is_relaxed = name.eat(".relaxed.scope");
        if !is_relaxed {
            name.expect(".scope")?;
        }
        let scope = name.one_of(&[".cta", ".cluster"])?;
        let is_remote = name.choose(&[(".space.cta", false), (".space.cluster", true)])?;
        Some(Self { is_relaxed, scope, is_remote })
    }

    fn form(self, results: &[Slot]) -> Form {
        Form::new(BARRIER, results, &[if self.is_remote { CLUSTER } else { SHARED }])
            .since_if(self.is_remote || self.scope == ".cluster", 90, 80)
            .since_if(self.is_relaxed, 90, 86)
    }

    fn space(self) -> Word {
        if self.is_remote { ".shared::cluster" } else { ".shared" }
    }

    /// Ordering, scope and space. The defaults go unsaid, since older versions of PTX cannot say them.
    fn modifiers(self, default_order: Word) -> String {
        match (self.is_relaxed, self.scope) {
            (false, ".cta") => self.space().into(),
            (false, scope) => [default_order, scope, self.space()].concat(),
            (true, scope) => [".relaxed", scope, self.space()].concat(),
        }
    }
}

fn arrive(name: &mut Name<'_>) -> Option<Intrinsic> {
    let operation = if name.eat(".drop") { ".arrive_drop" } else { ".arrive" };
    if name.eat(".noComplete") {
        return Some(unscoped(&format!("{operation}.noComplete"), &[I64], &[I32], name));
    }
    if !is_scoped(name) {
        return Some(unscoped(operation, &[I64], &[], name));
    }
    let expect = name.renamed(".expect.tx", ".expect_tx");
    let reach = Reach::parse(name)?;
    // Another block's barrier does not give up its state.
    let (results, state): (&[Slot], _) = if reach.is_remote { (&[], "_") } else { (&[I64], "$r0") };
    let mut form = reach.form(results).since(90, 78).since_if(!expect.is_empty(), 90, 80);
    let count = form.register(I32);
    Some(form.text(format!("mbarrier{operation}{expect}{}.b64 {state}, [$0], {count};", reach.modifiers(".release"))))
}

/// Whether the rest of the name is of the second generation.
fn is_scoped(name: &Name<'_>) -> bool {
    name.mentions(".scope.")
}

fn wait(operation: Word, name: &mut Name<'_>) -> Option<Intrinsic> {
    let may_suspend = operation == ".try_wait";
    if !may_suspend && !is_scoped(name) {
        return Some(unscoped(operation, &[I1], &[I64], name));
    }
    let parity = name.optional(".parity");
    let has_time_limit = may_suspend && name.eat(".tl");
    let reach = Reach::parse(name).filter(|reach| !reach.is_remote)?;
    let mut form = reach.form(&[I1]).since(80, 70).since_if(!parity.is_empty(), 80, 71).since_if(may_suspend, 90, 78);
    let phase = form.register(if parity.is_empty() { I64 } else { I32 });
    let limit = trailing(has_time_limit.then(|| form.param(I32)));
    Some(
        form.text(format!("mbarrier{operation}{parity}{}.b64 $r0, [$0], {phase}{limit};", reach.modifiers(".acquire"))),
    )
}

/// Counting bytes in flight, which is always relaxed.
fn transaction(operation: Word, name: &mut Name<'_>) -> Option<Intrinsic> {
    let reach = Reach::parse(name).filter(|reach| !reach.is_relaxed)?;
    let mut form = reach.form(&[]).since(90, 80);
    let bytes = form.register(I32);
    Some(form.text(format!("mbarrier{operation}.relaxed{}{}.b64 [$0], {bytes};", reach.scope, reach.space())))
}
