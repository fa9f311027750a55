//! The errata that one instruction is enough to provoke.

use super::limits::check_overlap;
use crate::amdgcn::instruction::{Control, Instruction, Kind, VectorOperation};
use crate::amdgcn::processor::{Features, Target};
use crate::amdgcn::registers::{Budget, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Erratum {
    DualIssue,
    TwoPasses,
    WideShift,
    Widening,
    Branch,
    /// A scaled instruction of many passes writes over its sources.
    Overlap,
}

impl Erratum {
    /// Whether code from LLVM 22, which runs on real GPUs every day, provokes it.
    pub fn is_provoked_by_llvm(self) -> bool {
        matches!(self, Self::DualIssue | Self::TwoPasses | Self::Overlap)
    }
}

/// The erratum that an instruction provokes, and the rule that it breaks.
pub fn find(instruction: &Instruction, target: Target, budget: Budget) -> Option<(Erratum, String)> {
    let provokes = |erratum, why: Option<String>| Some((erratum, format!("on {} {}", target.processor.name, why?)));
    if let Kind::Matrix(matrix) = &instruction.kind {
        return provokes(
            Erratum::Overlap,
            check_overlap(matrix).err().map(|why| format!("a scaled MFMA is unsafe: {why}")),
        );
    }
    if let Kind::Control(Control::Branch { distance, .. }) = instruction.kind {
        let is_exposed = distance == 4 * 0x3f && target.processor.has(Features::BRANCH_OF_3F_FAILS);
        return provokes(Erratum::Branch, is_exposed.then(|| "a branch must not go 0x3f dwords".into()));
    }
    match instruction.kind.operations() {
        [x, y] if instruction.name.starts_with("v_dual_") => provokes(Erratum::DualIssue, in_dual_issue(x, y, target)),
        [only] if instruction.name.contains("2xpk16") => provokes(Erratum::Overlap, in_interleaving(only)),
        [only] => provokes(Erratum::TwoPasses, in_two_passes(only, target))
            .or_else(|| provokes(Erratum::WideShift, in_wide_shift(&instruction.name, only, target, budget)))
            .or_else(|| provokes(Erratum::Widening, in_widening(instruction, target))),
        _ => None,
    }
}

fn sources(operation: &VectorOperation) -> impl Iterator<Item = Option<Span>> {
    operation.sources.iter().map(|source| source.operand.registers())
}

fn in_dual_issue(x: &VectorOperation, y: &VectorOperation, target: Target) -> Option<String> {
    if target.processor.has(Features::DUAL_SOURCES_BY_PARITY) {
        let mut slots = sources(x).zip(sources(y)).filter_map(|(a, b)| a.zip(b));
        let (a, b) = slots.find(|(a, b)| a.is_vector() && b.is_vector() && a.first % 2 == b.first % 2)?;
        return Some(format!("a dual issue must not read {a} and {b}, of one parity, in the same slot"));
    }
    let written = x.destination.filter(|_| target.processor.has(Features::DUAL_WRITES_EARLY))?.registers;
    let is_read = sources(y).flatten().any(|source| source.overlaps(written));
    is_read.then(|| format!("the first half of a dual issue must not write {written}, which the second reads"))
}

/// "Wave64 Destination Restrictions" in the RDNA manuals.
fn in_two_passes(operation: &VectorOperation, target: Target) -> Option<String> {
    let issues_twice = target.wave_size == 64 && target.processor.generation().is_rdna();
    let first_half = operation.mask_out.filter(|_| issues_twice)?.part(0, 1);
    let is_read = sources(operation).flatten().any(|source| source.overlaps(first_half));
    is_read.then(|| format!("the first pass of a wave of 64 must not write {first_half}, which the second reads"))
}

/// llvm-project pull request 188809.
fn in_interleaving(conversion: &VectorOperation) -> Option<String> {
    let written = conversion.destination?.registers;
    let source = sources(conversion).flatten().find(|source| source.overlaps(written))?;
    Some(format!("a conversion of two tuples must not write {written} while it reads {source}"))
}

fn in_wide_shift(name: &str, shift: &VectorOperation, target: Target, budget: Budget) -> Option<String> {
    let is_exposed = target.processor.has(Features::SHIFT_READS_PAST_COUNT)
        && matches!(name, "v_lshlrev_b64" | "v_lshrrev_b64" | "v_ashrrev_i64");
    let count = sources(shift).next()?.filter(|count| is_exposed && count.is_vector())?;
    let is_last = count.end() - Span::VECTOR == budget.vectors + budget.accumulators;
    is_last.then(|| format!("the count of a 64-bit shift must not be in {count}, the wave's last VGPR"))
}

fn in_widening(instruction: &Instruction, target: Target) -> Option<String> {
    let is_exposed = target.processor.has(Features::SHORT_FP8_WIDENING_FAILS)
        && instruction.size == 4
        && matches!(&*instruction.name, "v_cvt_f32_fp8" | "v_cvt_f32_bf8");
    is_exposed.then(|| "the one-word form of this conversion is unreliable".into())
}
