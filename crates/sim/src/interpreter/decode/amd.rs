//! The `llvm.amdgcn.*` and `llvm.r600.*` intrinsics.

use std::f64::consts::TAU;

use warpsmith_ir::Intrinsic;

use super::Decoder;
use super::nvvm::{UNKNOWN, axis};
use crate::interpreter::Prepared;
use crate::interpreter::code::{Collective, Query, Vote};
use crate::interpreter::compute::Kind;

impl Decoder<'_> {
    pub(super) fn amd(&mut self, name: &str) -> Prepared<()> {
        let arguments = &self.program.arguments;
        match *Vec::from_iter(name.split('.')) {
            ["workitem", "id", name] | ["read", "tidig", name] => self.query(Query::ThreadId(axis(name)?)),
            ["workgroup", "id", name] | ["read", "tgid", name] => self.query(Query::BlockId(axis(name)?)),
            ["read", "local", "size", name] => self.query(Query::BlockSize(axis(name)?)),
            ["read", "global", "size", name] => self.query(Query::GlobalSize(axis(name)?)),
            ["read", "ngroups", name] => self.query(Query::GridSize(axis(name)?)),
            ["dispatch", "ptr", ..] => self.yield_number(arguments.dispatch),
            ["implicitarg", "ptr", ..] => self.yield_number(arguments.implicit),
            ["kernarg", "segment", "ptr", ..] => self.yield_number(arguments.segment),
            ["wavefrontsize"] => self.yield_number(self.program.target.warp_size as u64),
            ["s", "memtime" | "memrealtime"] => self.query(Query::Clock),
            ["is", "shared"] => self.in_space(3),
            ["is", "private"] => self.in_space(5),

            ["s" | "group", "barrier"] => {
                let zero = self.number(0)?;
                self.barrier(Collective::Barrier { reduction: None, waits: true, is_aligned: false }, &[zero; 3])
            }
            ["wave", "barrier"] | ["sched" | "iglp", ..] | ["s", "waitcnt" | "sleep" | "nop" | "setprio"] => Ok(()),
            ["mbcnt", "lo"] => self.query(Query::CountBelow(0)),
            ["mbcnt", "hi"] => self.query(Query::CountBelow(32)),
            ["ballot", ..] => self.collective(Collective::Vote(Vote::Ballot), None, &[0]),
            ["readlane", ..] => self.collective(Collective::ReadLane, None, &[1, 0]),
            ["readfirstlane", ..] => self.collective(Collective::ReadFirstLane, None, &[0]),
            ["ds", "bpermute"] => self.collective(Collective::Pull, None, &[0, 1]),
            ["ds", "permute"] => self.collective(Collective::Push, None, &[0, 1]),

            ["rsq", _] | ["recipsqrt", "ieee", ..] => self.unary_float(Kind::Approximate(|x| x.sqrt().recip())),
            ["rcp", _] => self.unary_float(Kind::Approximate(f64::recip)),
            ["sin", _] => self.unary_float(Kind::Approximate(|turns| (turns.fract() * TAU).sin())),
            ["cos", _] => self.unary_float(Kind::Approximate(|turns| (turns.fract() * TAU).cos())),
            ["sqrt", _] => self.unary_float(Kind::Intrinsic(Intrinsic::Sqrt)),
            ["exp2", _] => self.unary_float(Kind::Intrinsic(Intrinsic::Exp2)),
            ["log", _] => self.unary_float(Kind::Intrinsic(Intrinsic::Log2)),
            ["frexp", "mant", _] => self.unary_float(Kind::Intrinsic(Intrinsic::Frexp)),
            _ => Err(UNKNOWN.into()),
        }
    }

    fn unary_float(&mut self, kind: Kind) -> Prepared<()> {
        if !self.ty().is_float() || self.argument_types() != [self.ty()] {
            return Err("it must take and give one float".into());
        }
        self.lanewise(kind)
    }
}
