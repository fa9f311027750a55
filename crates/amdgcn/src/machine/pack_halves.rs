//! Narrows two `float`s straight into the halves of one register, where selection narrowed each and then joined them.
//!
//! CDNA4 has an instruction for both. Elsewhere `v_fma_mixlo_f16` and `v_fma_mixhi_f16` write one half and keep the other.
//! They round to `float` first, so they can also take over the arithmetic that made the number (LLVM's pull request
//! 219723 and its `mad-mix-fptrunc-rounding.ll`).

use super::arithmetic::{Arithmetic, Term, field};
use super::definitions::{Definitions, Site};
use super::{Dword, Inst, MachineFunction, Mods, combine, dead_code};
use crate::isa::Opcode::{VCvtF16F32, VCvtPkBf16F32, VCvtPkF16F32, VFmaMixhiF16, VFmaMixloF16, VPermB32};
use crate::isa::{Form, Opcode};

/// The selector with which `v_perm_b32` joins the low halves of its second and first operands.
const LOW_HALVES: u32 = 0x0504_0100;

pub fn run(function: &mut MachineFunction) {
    if !function.subtarget.has_instruction(VFmaMixhiF16) || !function.insts().any(narrows) {
        return;
    }
    let definitions = Definitions::of(function);
    let joins: Vec<_> =
        function.sites().filter_map(|(site, inst)| Some((site, joined(function, &definitions, inst)?))).collect();
    for &(join, halves) in &joins {
        let result = function.at(join).results()[0];
        function.erase(join);
        match function.at(halves[0]).op {
            VCvtPkBf16F32 => narrow_both(function, VCvtPkBf16F32, halves, result),
            _ if function.subtarget.has_instruction(VCvtPkF16F32) => {
                narrow_both(function, VCvtPkF16F32, halves, result)
            }
            _ => narrow_each(function, &definitions, halves, result),
        }
    }
    if !joins.is_empty() {
        dead_code::run(function);
    }
}

fn narrows(inst: &Inst) -> bool {
    matches!(inst.op, VCvtF16F32 | VCvtPkBf16F32)
        && inst.mods.form == Form::Plain
        && !inst.mods.clamp
        && !inst.is_pinned()
}

/// The conversions whose results an instruction joins, the low one first.
fn joined(function: &MachineFunction, definitions: &Definitions, inst: &Inst) -> Option<[Site; 2]> {
    let (VPermB32, &[high, low, selector]) = (inst.op, inst.operands()) else { return None };
    let sites = [definitions.sole_site(low)?, definitions.sole_site(high)?];
    let [first, second] = sites.map(|site| function.at(site));
    let are_alike = narrows(first) && narrows(second) && first.op == second.op && sites[0].region == sites[1].region;
    let can_be_read = || combine::fits(function, &[first.operands()[0], second.operands()[0]]);
    (are_alike && definitions.constant(function, selector) == Some(LOW_HALVES) && can_be_read()).then_some(sites)
}

fn modifiers(terms: &[Term]) -> Mods {
    let neg = field(terms.iter().map(|term| term.neg));
    let abs = field(terms.iter().map(|term| term.abs));
    Mods { neg, abs, ..Mods::default() }
}

fn narrow_both(function: &mut MachineFunction, op: Opcode, halves: [Site; 2], result: Dword) {
    let terms = halves.map(|site| Term::of(function.at(site), 0));
    let later = std::cmp::max_by_key(halves[1], halves[0], |site| site.index);
    function.replace(later, Inst::new(op, modifiers(&terms), &[&[result]], &[&[terms[0].dword], &[terms[1].dword]]));
}

fn narrow_each(function: &mut MachineFunction, definitions: &Definitions, halves: [Site; 2], result: Dword) {
    let mut steps = [(halves[0], VFmaMixloF16), (halves[1], VFmaMixhiF16)];
    steps.sort_by_key(|(site, _)| site.index);
    let partial = function.at(steps[0].0).results()[0];
    for ((site, op), (written, kept)) in steps.into_iter().zip([(partial, None), (result, Some(partial))]) {
        let fused = absorbed(function, definitions, site);
        if fused.is_none() && op == VFmaMixloF16 && kept.is_none() {
            continue;
        }
        let terms = fused.unwrap_or([Term::of(function.at(site), 0), Term::constant(1.0), Term::constant(-0.0)]);
        let [a, b, c] = terms.map(|term| [term.dword]);
        let all_floats = Mods { low: 0b111, ..modifiers(&terms) };
        // A constant for the other half ties nothing to the result.
        function.replace(site, Inst::new(op, all_floats, &[&[written]], &[&a, &b, &c, &[kept.unwrap_or(Dword::ZERO)]]));
    }
}

/// The arithmetic whose result a conversion narrows, if moving it there keeps no more registers alive.
fn absorbed(function: &MachineFunction, definitions: &Definitions, conversion: Site) -> Option<[Term; 3]> {
    let source = Some(Term::of(function.at(conversion), 0)).filter(|term| !term.neg && !term.abs)?;
    let site = definitions.sole_site(source.dword).filter(|site| site.region == conversion.region)?;
    let terms = Arithmetic::of(function.at(site))?.as_multiply_add();
    let dying = terms.iter().filter(|term| definitions.is_used_once(term.dword)).count();
    let is_near = conversion.index - site.index <= combine::MOST_DISTANCE;
    ((is_near || dying <= 1) && combine::fits(function, &terms.map(|term| term.dword))).then_some(terms)
}
