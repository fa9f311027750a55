//! The `llvm.nvvm.*` intrinsics that involve other lanes, memory or the launch.

use warpsmith_ir::{CastOp, RmwOp};

use super::{Decoder, nvvm_ptx};
use crate::interpreter::Prepared;
use crate::interpreter::code::{Action, Collective, Control, Effect, Query, ShuffleMode, Slot, Vote};
use crate::interpreter::compute::Kind;
use crate::interpreter::memory::Access;
use crate::interpreter::word::Word;

/// In the order of NVVM's mode numbers.
const SHUFFLES: [(&str, ShuffleMode); 4] = [
    ("idx", ShuffleMode::Index),
    ("up", ShuffleMode::Up),
    ("down", ShuffleMode::Down),
    ("bfly", ShuffleMode::Butterfly),
];
/// In the order of NVVM's mode numbers.
const VOTES: [(&str, Vote); 4] =
    [("all", Vote::All), ("any", Vote::Any), ("uni", Vote::Uniform), ("ballot", Vote::Ballot)];

pub(super) const UNKNOWN: &str = "the interpreter does not know this intrinsic";

fn named<T: Copy>(choices: &[(&str, T)], name: &str) -> Prepared<T> {
    choices.iter().find(|&&(choice, _)| choice == name).map(|&(_, value)| value).ok_or_else(|| UNKNOWN.into())
}

pub(super) fn axis(name: &str) -> Prepared<usize> {
    named(&[("x", 0), ("y", 1), ("z", 2)], name)
}

impl Decoder<'_> {
    pub(super) fn nvvm(&mut self, name: &str) -> Prepared<()> {
        match *Vec::from_iter(name.split('.')) {
            ["read", "ptx", "sreg", "tid", name @ ("x" | "y" | "z")] => self.query(Query::ThreadId(axis(name)?)),
            ["read", "ptx", "sreg", "ntid", name @ ("x" | "y" | "z")] => self.query(Query::BlockSize(axis(name)?)),
            ["read", "ptx", "sreg", "ctaid", name @ ("x" | "y" | "z")] => self.query(Query::BlockId(axis(name)?)),
            ["read", "ptx", "sreg", "nctaid", name @ ("x" | "y" | "z")] => self.query(Query::GridSize(axis(name)?)),
            ["read", "ptx", "sreg", "warpsize"] => self.yield_number(self.program.target.warp_size as u64),

            ["shfl", "sync", "i32"] => self.collective(Collective::Shuffle(self.mode(&SHUFFLES)?), Some(0), &[2, 3, 4]),
            ["shfl", "sync", mode, _] => {
                self.collective(Collective::Shuffle(named(&SHUFFLES, mode)?), Some(0), &[1, 2, 3])
            }
            ["shfl", mode, _] => self.collective(Collective::Shuffle(named(&SHUFFLES, mode)?), None, &[0, 1, 2]),
            ["vote", "sync"] => self.vote_into_pair(),
            ["vote", mode, "sync"] => self.collective(Collective::Vote(named(&VOTES, mode)?), Some(0), &[1]),
            ["vote", mode] => self.collective(Collective::Vote(named(&VOTES, mode)?), None, &[0]),
            ["match", "any", "sync", _] => self.collective(Collective::MatchAny, Some(0), &[1]),
            ["match", "all", "sync", _] => self.collective(Collective::MatchAll, Some(0), &[1]),
            ["redux", "sync", op] => {
                let op = RmwOp::from_name(op).filter(|op| !op.is_float()).ok_or(UNKNOWN)?;
                self.collective(Collective::Reduce(op), Some(1), &[0])
            }
            ["elect", "sync"] => self.collective(Collective::Elect, Some(0), &[]),
            ["bar", "warp", "sync"] => self.collective(Collective::Meet, Some(0), &[]),
            ["activemask"] => {
                let yes = self.number(1)?;
                let result = self.result()?;
                self.control(
                    Control::Collective { collective: Collective::Vote(Vote::Ballot), members: None },
                    &[yes],
                    result,
                );
                Ok(())
            }
            ["barrier", "cta", ref modifiers @ ..] => self.numbered_barrier(modifiers),
            ["membar" | "fence" | "prefetch" | "prefetchu" | "nanosleep" | "pm", ..] => Ok(()),
            ["exit"] => self.whole(Action::Control(Control::Exit)),

            ["isspacep", space, ..] => {
                self.in_space(named(&[("global", 1), ("shared", 3), ("const", 4), ("local", 5)], space)?)
            }
            ["internal", "addrspace", "wrap", ..]
                if matches!(*self.argument_types(), [ty] if ty.is_pointer()) && self.ty().is_pointer() =>
            {
                self.lanewise(Kind::cast(
                    CastOp::AddrSpaceCast,
                    &self.program.target,
                    self.argument_types()[0],
                    self.ty(),
                )?)
            }
            ["ldg" | "ldu", "global", ..] => {
                self.whole(Action::Effect(Effect::Load(self.access(self.argument(0)?, self.ty(), 1)?)))
            }
            ["atomic", op, "gen", ..] => self.scoped_atomic(op),
            ref parts => self.ptx(&nvvm_ptx::translate(parts, self.ty(), &self.argument_types()).ok_or(UNKNOWN)?),
        }
    }

    /// The choice that the second argument makes.
    fn mode<T: Copy>(&self, choices: &[(&str, T)]) -> Prepared<T> {
        let mode = self.immediate(1)?;
        choices.get(mode as usize).map(|&(_, value)| value).ok_or_else(|| format!("there is no mode {mode}"))
    }

    /// `members` and `operands` are the numbers of arguments.
    pub(super) fn collective(
        &mut self,
        collective: Collective,
        members: Option<usize>,
        operands: &[usize],
    ) -> Prepared<()> {
        let result = self.result()?;
        self.collective_into(result, collective, members, operands)
    }

    fn collective_into(
        &mut self,
        result: Slot,
        collective: Collective,
        members: Option<usize>,
        operands: &[usize],
    ) -> Prepared<()> {
        let members = members.map(|index| self.slot(self.argument(index)?)).transpose()?;
        let operands = operands.iter().map(|&index| self.slot(self.argument(index)?)).collect::<Prepared<Vec<_>>>()?;
        self.control(Control::Collective { collective, members }, &operands, result);
        Ok(())
    }

    /// NVIDIA's own form of vote, which gives a ballot and a predicate and defines only one of them.
    fn vote_into_pair(&mut self) -> Prepared<()> {
        let vote = self.mode(&VOTES)?;
        let result = self.result()?;
        let zeros = self.constant(vec![Word::default(); 2])?;
        if result.len != 2 {
            return Err("it must give { i32, i1 }".into());
        }
        self.gather(&[zeros])?;
        self.collective_into(result.part((vote != Vote::Ballot).into(), 1), Collective::Vote(vote), Some(0), &[2])
    }

    /// Takes the barrier's number, a count of threads unless it is for all, and a predicate if it reduces.
    fn numbered_barrier(&mut self, modifiers: &[&str]) -> Prepared<()> {
        let reduction = match *modifiers {
            ["red", op, ..] => Some(named(&[("popc", Vote::Count), ("and", Vote::All), ("or", Vote::Any)], op)?),
            _ => None,
        };
        let waits = !modifiers.contains(&"arrive");
        let is_aligned = modifiers.contains(&"aligned");
        let mut operands = self.argument_slots()?;
        let zero = self.number(0)?;
        if !modifiers.contains(&"count") {
            operands.insert(operands.len().min(1), zero);
        }
        operands.resize(3, zero);
        self.barrier(Collective::Barrier { reduction, waits, is_aligned }, &operands)
    }

    /// A barrier gathers every lane of the warp first.
    pub(super) fn barrier(&mut self, collective: Collective, operands: &[Slot]) -> Prepared<()> {
        let members = Some(self.number(u64::MAX)?);
        let result = self.result()?;
        self.control(Control::Collective { collective, members }, operands, result);
        Ok(())
    }

    fn scoped_atomic(&mut self, op: &str) -> Prepared<()> {
        let ty = self.ty();
        let operands = 1 + usize::from(op == "cas");
        let is_typed = self.argument_types().get(1..) == Some(&[ty; 2][..operands]);
        if !is_typed || !(ty.is_int() || ty.is_float() && op == "add") {
            return Err(format!("it cannot update {ty}"));
        }
        let access = Access { may_spin: true, ..self.access(self.argument(0)?, ty, self.types.align(ty).bytes())? };
        let op = match op {
            "cas" => return self.whole(Action::Effect(Effect::CompareExchange(access))),
            "add" if ty.is_float() => RmwOp::FAdd,
            "exch" => RmwOp::Xchg,
            "inc" => RmwOp::UIncWrap,
            "dec" => RmwOp::UDecWrap,
            _ => RmwOp::from_name(op).filter(|op| !op.is_float()).ok_or(UNKNOWN)?,
        };
        self.whole(Action::Effect(self.update(op, access)))
    }
}
