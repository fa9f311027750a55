//! The wait states after an MFMA, which depend on how long it runs and on what uses its registers next.
//!
//! From "Dependency Resolution" in the chapters on matrix arithmetic of the CDNA manuals. Where a manual and LLVM
//! differ, these are LLVM's.

use std::collections::VecDeque;

use super::{Conflict, Examined, Role, Use};
use crate::amdgcn::instruction::{Kind, Matrix};
use crate::amdgcn::isa::matrix::Element;
use crate::amdgcn::registers::Span;
use crate::float::Format;
use crate::runtime::FaultKind;

/// The circuits that an MFMA runs on, which the manuals call XDL, SGEMM and DGEMM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unit {
    Narrow,
    Single,
    Double,
}

use Unit::*;

/// What differs between processors. The functions take the passes of the first instruction.
#[derive(Debug)]
pub struct WaitStates {
    /// Whether `f32` multiplicands have circuits of their own.
    has_single: bool,
    /// Until a result can be read as a multiplicand or by the VALU, or overwritten.
    result: fn(Unit, u64) -> u64,
    /// Until it can be part of the addend of an instruction on the second unit.
    part_of_addend: fn(Unit, Unit, u64) -> u64,
    /// Until it can be the whole addend, if that takes any.
    addend: fn(Unit, u64) -> u64,
    /// Until it can be a multiplicand, if that differs.
    multiplicand: Option<u64>,
    /// How much sooner than it can be read a result can be overwritten.
    overwrite_lead: u64,
}

/// CDNA1 ISA, "Dependency Resolution: Required NOPs".
pub const GFX908: WaitStates = WaitStates {
    has_single: false,
    result: |_, passes| passes + 2,
    part_of_addend: |_, _, _| 2,
    addend: |_, _| 0,
    multiplicand: Some(4),
    overwrite_lead: 3,
};

pub const GFX90A: WaitStates = WaitStates {
    multiplicand: None,
    overwrite_lead: 0,
    has_single: false,
    result: |unit, passes| if unit == Double && passes == 4 { 6 } else { passes + 3 },
    part_of_addend: |first, second, passes| match (first, second) {
        (Double, Double) => passes + u64::from(passes > 4),
        (Double, _) => 0,
        _ => passes + u64::from(second == Double),
    },
    addend: |unit, passes| if unit == Double && passes == 4 { 4 } else { 0 },
};

pub const GFX942: WaitStates = WaitStates {
    has_single: true,
    multiplicand: None,
    overwrite_lead: 0,
    result: |unit, passes| if unit == Single { passes + 2 } else { (GFX90A.result)(unit, passes) },
    part_of_addend: |first, second, passes| match (first, second) {
        (Narrow, _) => passes + 1,
        (_, Narrow) => 0,
        (Single, _) => passes,
        (Double, _) => passes + u64::from(passes > 4),
    },
    addend: |unit, passes| if passes == 2 { 2 } else { (GFX90A.addend)(unit, passes) },
};

pub const GFX950: WaitStates = WaitStates {
    result: |unit, passes| (GFX942.result)(unit, passes) + u64::from(unit == Narrow && passes > 2),
    part_of_addend: |first, second, passes| {
        (GFX942.part_of_addend)(first, second, passes) + u64::from(first == Narrow && (second == Narrow || passes > 2))
    },
    ..GFX942
};

/// No rule asks for more.
const LONGEST: u64 = 20;

#[derive(Debug)]
struct Running {
    unit: Unit,
    passes: u64,
    destination: Span,
    addend: Option<Span>,
    /// The wave's wait states once it was issued.
    since: u64,
    position: u64,
}

impl WaitStates {
    fn unit(&self, matrix: &Matrix) -> Unit {
        match matrix.layout.opcode.multiplicands[0] {
            Element::Float(Format::F64) => Double,
            Element::Float(Format::F32) if self.has_single => Single,
            _ => Narrow,
        }
    }

    /// What an instruction's use of some registers must wait for after `first`.
    fn needed(&self, first: &Running, kind: &Kind, Use { registers, role }: Use) -> u64 {
        let &Running { unit, passes, destination, addend, .. } = first;
        match (kind, role) {
            (Kind::Matrix(_), Role::Write) => 0,
            (_, Role::Write) if !registers.overlaps(destination) => {
                // The addend is read a pass at a time.
                if unit == Narrow && addend.is_some_and(|addend| addend.overlaps(registers)) {
                    passes.saturating_sub(self.overwrite_lead.max(1))
                } else {
                    0
                }
            }
            _ if !registers.overlaps(destination) => 0,
            (Kind::Matrix(_), Role::Addend) if registers == destination => (self.addend)(unit, passes),
            (Kind::Matrix(second), Role::Addend) => (self.part_of_addend)(unit, self.unit(second), passes),
            (Kind::Transfer(_) | Kind::Permute(_), Role::Read | Role::Data) if unit == Double => {
                if passes == 4 {
                    9
                } else {
                    18
                }
            }
            (Kind::Matrix(_), Role::Read) if let Some(states) = self.multiplicand => states,
            (_, Role::Write) => (self.result)(unit, passes) - self.overwrite_lead,
            _ => (self.result)(unit, passes),
        }
    }
}

/// The MFMAs that a wave has issued lately.
#[derive(Debug, Default)]
pub struct MatrixUnit {
    running: VecDeque<Running>,
    wait_states: u64,
}

impl MatrixUnit {
    #[inline]
    pub fn issue(&mut self, examined: &Examined, position: u64, rules: &WaitStates) -> Result<(), Conflict> {
        let kind = &examined.instruction.kind;
        if !self.running.is_empty() {
            for &it in &examined.uses {
                self.check(kind, it, rules)?;
            }
        }
        self.wait_states += kind.wait_states();
        while self.running.pop_front_if(|oldest| self.wait_states - oldest.since >= LONGEST).is_some() {}
        if let Kind::Matrix(matrix) = kind {
            let &Matrix { passes, destination, inputs: [_, _, ref addend], .. } = &**matrix;
            let unit = rules.unit(matrix);
            let addend = addend.operand.registers();
            let since = self.wait_states;
            // Its result takes the place of any earlier one in the same registers.
            self.running.retain(|earlier| earlier.destination != destination);
            self.running.push_back(Running { unit, passes, destination, addend, since, position });
        }
        Ok(())
    }

    fn check(&self, kind: &Kind, it: Use, rules: &WaitStates) -> Result<(), Conflict> {
        for first in &self.running {
            let needed = rules.needed(first, kind, it);
            let passed = self.wait_states - first.since;
            if passed < needed {
                let registers = it.registers;
                let message =
                    format!("after {{}}, this use of {registers} needs {needed} wait states, and has {passed}");
                return Err(Conflict { kind: FaultKind::Hazard, message, earlier: first.position });
            }
        }
        Ok(())
    }
}
