//! What moves data between the lanes of a wave: ballots and permutations.

use smallvec::smallvec;
use warpsmith_ir::{FloatPredicate, IntPredicate, Op, Result, Type, Value, bail, ensure, error};

use super::builtins::exactly;
use super::masks::Logic;
use super::operand::Operand;
use super::{Dwords, Pair, Selector};
use crate::builtin::Builtin;
use crate::isa::Opcode::*;
use crate::isa::constants::is_inline;
use crate::isa::dpp::{Dpp, Dpp16, movement};
use crate::isa::{Form, Kind, Opcode};
use crate::machine::{Dword, File, Inst, Mods, Motion, Physical};
use crate::processor::Features;

/// LLVM's number for `eq`; the other integer predicates follow.
const FIRST_INTEGER_PREDICATE: i32 = 32;
/// What LLVM makes of a comparison by a predicate that does not exist.
const POISON: Pair = [Dword::Undefined; 2];

impl Selector<'_> {
    pub(super) fn across_lanes(&mut self, value: Value, builtin: Builtin, args: &[Value]) -> Result<Dwords> {
        let data = match builtin {
            Builtin::Ballot | Builtin::Comparison => {
                let mask = if builtin == Builtin::Ballot {
                    self.ballot(exactly::<1>(args)?[0])?
                } else {
                    self.ballot_of(args)?
                };
                return Ok(smallvec![mask[0], if self.subtarget.lanes == 64 { mask[1] } else { Dword::ZERO }]);
            }
            Builtin::InverseBallot => {
                let mut mask = self.pair(exactly::<1>(args)?[0]);
                self.move_to_scalars(&mut mask);
                return Ok(mask.into_iter().collect());
            }
            Builtin::FirstLane => {
                self.data(exactly::<1>(args)?[0]).iter().map(|&dword| self.as_scalar(dword)).collect()
            }
            Builtin::ReadLane => {
                let [source, lane] = exactly(args)?;
                let lane = self.lane_number(lane);
                let dwords = self.data(source);
                dwords
                    .iter()
                    .map(
                        |&dword| {
                            if self.is_vector(dword) { emit!(self, VReadlaneB32, dword, lane).dword() } else { dword }
                        },
                    )
                    .collect()
            }
            Builtin::WriteLane => self.write_lane(exactly(args)?),
            Builtin::PermuteLanes(op) => self.permute_lanes(op, args)?,
            Builtin::SwapLanes(op) => {
                self.require(op)?;
                let [first, second, fetches_inactive, bounded] = exactly(args)?;
                let mods = Mods { high: self.flag_bits([fetches_inactive, bounded])?, ..Mods::default() };
                let mut both = [first, second].map(|arg| self.dword(arg));
                let result = self.fresh_row(File::Vector, 2);
                self.move_to_vectors(&mut both);
                self.insts.push(Inst::new(op, mods, &[&result], &[&both]));
                result
            }
            Builtin::MoveLanes { updates } => self.move_lanes(updates, args)?,
            Builtin::PickLanes => {
                let [source, picks] = exactly(args)?;
                ensure!(self.subtarget.has(Features::DPP8), "it is not supported on {}", self.subtarget.processor.name);
                let dpp = Dpp::lanes(self.immediate(picks)?);
                self.data(source).iter().map(|&dword| self.moved(dword, dpp, None)).collect()
            }
            Builtin::Crossbar(op) => {
                self.require(op)?;
                let [first, second] = exactly(args)?;
                let (pattern, count) = if op == DsSwizzleB32 { (self.immediate(second)? & 0xFFFF, 1) } else { (0, 2) };
                let mut operands = [first, second].map(|arg| self.dword(arg));
                self.move_to_vectors(&mut operands[..count]);
                let result = self.fresh(File::Vector);
                let mods = Mods { motion: Motion::Invariant, ..Mods::at_offset(pattern) };
                self.insts.push(Inst::new(op, mods, &[&[result]], &[&operands[..1], &operands[1..count]]));
                smallvec![result]
            }
            _ => unreachable!("the other intrinsics stay within a lane"),
        };
        ensure!(data.len() == self.data_count(self.ty(value)), "its result must be of the type of its argument");
        Ok(self.row_from_data(self.ty(value), data))
    }

    fn ballot(&mut self, cond: Value) -> Result<Pair> {
        ensure!(self.ty(cond) == Type::I1, "its argument must be an i1");
        Ok(match self.function[cond].op {
            Op::ICmp { pred, args } if self.is_here(cond) => {
                let comparison = self.integer_comparison(pred, args);
                self.compare_vectors(comparison)
            }
            Op::FCmp { .. } if self.is_here(cond) => self.pair(cond),
            _ => emit!(self, self.logic_opcode(Logic::And), self.pair(cond), Physical::EXEC.pair()).dwords,
        })
    }

    fn ballot_of(&mut self, args: &[Value]) -> Result<Pair> {
        let [a, b, pred] = exactly(args)?;
        let ty = self.ty(a);
        let pred = self.immediate(pred)?;
        if matches!(ty, Type::F16 | Type::F32 | Type::F64) && self.ty(b) == ty {
            let Some(&pred) = FloatPredicate::ALL.get(pred as usize) else { return Ok(POISON) };
            let operands = [a, b].map(|arg| self.real(arg));
            return Ok(self.compare_floats(pred, ty, operands).dwords);
        }
        ensure!(
            ty.is_int() && ty.lane_bits() <= 64 && self.ty(b) == ty,
            "it cannot compare {}",
            self.types.display(ty)
        );
        let Some(&pred) = IntPredicate::ALL.get(pred.wrapping_sub(FIRST_INTEGER_PREDICATE) as usize) else {
            return Ok(POISON);
        };
        let comparison = self.integer_comparison(pred, [a, b]);
        Ok(self.compare_vectors(comparison))
    }

    fn lane_number(&mut self, lane: Value) -> Dword {
        match self.dword(lane) {
            Dword::Constant(lane) => (lane % self.subtarget.lanes).into(),
            lane => self.as_scalar(lane),
        }
    }

    fn write_lane(&mut self, [source, lane, old]: [Value; 3]) -> Dwords {
        let mut lane = self.lane_number(lane);
        // On GFX9 the value takes the constant bus, which M0 does not need.
        if self.subtarget.constant_bus(VWritelaneB32) == 1 && lane.reg().is_some() {
            self.insts.push(Inst::simple(SMovB32, Physical::M0.into(), &[lane]));
            lane = Physical::M0.into();
        }
        let dwords = self.data(source);
        let old = self.data(old);
        let write = |(&dword, &old): (&Dword, &Dword)| {
            let mut dword = [dword];
            let old = self.in_vector(old);
            let result = self.fresh(File::Vector);
            self.move_to_scalars(&mut dword);
            self.insts.push(Inst::simple(
                VWritelaneB32,
                result,
                &[dword[0], if lane == Dword::Undefined { Dword::ZERO } else { lane }, old],
            ));
            result
        };
        dwords.iter().zip(&old).map(write).collect()
    }

    fn permute_lanes(&mut self, op: Opcode, args: &[Value]) -> Result<Dwords> {
        self.require(op)?;
        if op == VPermlane64B32 {
            // A wave of 32 lanes has no other half.
            let dwords = self.data(exactly::<1>(args)?[0]);
            let has_halves = self.subtarget.lanes == 64;
            return Ok(dwords
                .iter()
                .map(|&dword| if has_halves { emit!(self, op, dword).dword() } else { dword })
                .collect());
        }
        let (old, source, selectors, flags) = match *args {
            [old, source, ref selectors @ .., fetches_inactive, bounded]
                if selectors.len() + 2 == op.operand_kinds().len() =>
            {
                (old, source, selectors, [fetches_inactive, bounded])
            }
            _ => bail!("it cannot take {} arguments", args.len()),
        };
        let mods = Mods { high: self.flag_bits(flags)?, ..Mods::default() };
        let mut selectors: Dwords = selectors.iter().map(|&arg| self.dword(arg)).collect();
        for selector in selectors
            .chunks_mut(1)
            .filter(|dword| op.operand_kinds()[1] == Kind::Scalar && !dword[0].constant().is_some_and(is_inline))
        {
            self.move_to_scalars(selector);
        }
        let dwords = self.data(source);
        let old = self.data(old);
        let permute = |(&dword, &old): (&Dword, &Dword)| {
            let operands: Vec<Operand> =
                [&[dword], &selectors[..], &[old]].concat().into_iter().map(Operand::from).collect();
            self.alu_with(op, mods, &operands)[0].dword()
        };
        Ok(dwords.iter().zip(&old).map(permute).collect())
    }

    fn move_lanes(&mut self, updates: bool, args: &[Value]) -> Result<Dwords> {
        let (old, rest) = args.split_at_checked(updates.into()).ok_or_else(|| error!("it has no arguments"))?;
        let [source, control, rows, banks, bounded] = exactly(rest)?;
        let control = self.immediate(control)?;
        let exists = (0..0x100).contains(&control) || movement(control, self.subtarget.generation()).is_some();
        ensure!(exists, "{} has no movement between lanes numbered {control:#x}", self.subtarget.processor.name);
        let dpp = Dpp16 {
            control: control as u16,
            row_mask: self.immediate(rows)? as u8 & 15,
            bank_mask: self.immediate(banks)? as u8 & 15,
            bound_ctrl: self.immediate(bounded)? != 0,
            fetches_inactive: false,
        };
        let dwords = self.data(source);
        let old = old.first().map_or_else(|| smallvec![Dword::Undefined; dwords.len()], |&old| self.data(old));
        let step = |(&dword, &old): (&Dword, &Dword)| {
            // Any dword will do for an undefined one, and zero lets the movement join its user.
            let old = if old == Dword::Undefined { Dword::ZERO } else { old };
            if dpp.writes_all_lanes() && (old == Dword::ZERO || dpp.bound_ctrl) {
                self.moved(dword, Dpp::Rows(Dpp16 { bound_ctrl: true, ..dpp }), None)
            } else {
                self.moved(dword, Dpp::Rows(dpp), Some(old))
            }
        };
        Ok(dwords.iter().zip(&old).map(step).collect())
    }

    /// `old` is what the lanes that get nothing keep, if there are any.
    fn moved(&mut self, dword: Dword, dpp: Dpp, old: Option<Dword>) -> Dword {
        let dword = self.in_vector(dword);
        let old = old.map(|old| self.in_vector(old));
        let result = self.fresh(File::Vector);
        self.insts.push(Inst::new(VMovB32, Form::Dpp(dpp, 0).into(), &[&[result]], &[&[dword], old.as_slice()]));
        result
    }
}
