//! Registers that an asynchronous instruction is still writing.
//!
//! The results of `wgmma.mma_async` may not be accessed before a `wgmma.wait_group` has covered it, nor those of
//! `tcgen05.ld` before a `tcgen05.wait::ld` (PTX ISA, under those instructions). ptxas makes up for a copy of them by
//! waiting after every `wgmma` of the kernel. So all the registers that such a result passes through must become one.
//! `cp.async` and the other `tcgen05` instructions write only memory.

use rustc_hash::FxHashMap;
use warpsmith_ir::{EntityRef, EntitySet, PrimaryMap, Result, ensure};

use super::{Inst, MachineFunction, Opcode, Operand, Reg, Template, TemplateId};

const MULTIPLY: &str = "wgmma.mma_async";
const COMMIT: &str = "wgmma.commit_group";
const WAIT_GROUP: &str = "wgmma.wait_group";
const TENSOR_LOAD: &str = "tcgen05.ld.";
const WAIT_LOAD: &str = "tcgen05.wait::ld";

pub fn is_asynchronous(template: &Template) -> bool {
    template.text.contains(MULTIPLY) || template.text.contains(TENSOR_LOAD)
}

/// Adds to the function's asynchronous results the phis and copies that they flow into.
pub fn follow_copies(function: &mut MachineFunction) {
    let mut flows: Vec<(Reg, Reg)> = Vec::new();
    for inst in function.blocks.values().flat_map(|block| &block.insts) {
        if inst.opcode == Opcode::Phi || function.as_copy(inst).is_some() {
            let result = function.defs(inst)[0].reg().expect("a copy defines a register");
            flows.extend(function.read_registers(inst).map(|source| (source, result)));
        }
    }
    flows.sort_unstable();
    let results = &mut function.asynchronous;
    let mut pending: Vec<Reg> = results.keys().filter(|&reg| results.contains(reg)).collect();
    while let Some(source) = pending.pop() {
        let first = flows.partition_point(|&(from, _)| from < source);
        for &(_, result) in flows[first..].iter().take_while(|&&(from, _)| from == source) {
            if results.insert(result) {
                pending.push(result);
            }
        }
    }
}

/// What a register waits for. Where paths meet, the least is the one that ends last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Flight {
    TensorLoad,
    /// A `wgmma`, and how many groups have been committed since.
    Multiply {
        commits: u32,
    },
}

type Flights = FxHashMap<Reg, Flight>;

/// Checks that no copy reads a register that may be in flight.
pub fn verify(function: &MachineFunction, templates: &PrimaryMap<TemplateId, Template>) -> Result<()> {
    let mut at_start = vec![Flights::default(); function.blocks.len()];
    let mut outdated = EntitySet::new();
    outdated.extend(function.layout.iter().copied());
    while !outdated.is_empty() {
        for (rank, &label) in function.layout.iter().enumerate() {
            if !outdated.contains(label) {
                continue;
            }
            outdated.remove(label);
            let mut flights = at_start[label.index()].clone();
            let insts = &function.blocks[label].insts;
            for inst in insts {
                if let Some((_, source)) = function.as_copy(inst) {
                    ensure!(!flights.contains_key(&source), "{source} is copied while an instruction is writing it");
                } else if let Opcode::Template { id, .. } = inst.opcode {
                    step(function, inst, &templates[id], &mut flights);
                }
            }
            let branches = insts.iter().rev().take_while(|inst| inst.opcode.is_branch());
            let targets = branches.flat_map(|branch| function.uses(branch)).filter_map(|operand| operand.label());
            let falls_through = insts.last().is_none_or(|last| last.guard.is_some() || !last.opcode.leaves_block());
            for next in targets.chain(function.layout.get(rank + 1).copied().filter(|_| falls_through)) {
                if join(&mut at_start[next.index()], &flights) {
                    outdated.insert(next);
                }
            }
        }
    }
    Ok(())
}

fn step(function: &MachineFunction, inst: &Inst, template: &Template, flights: &mut Flights) {
    let results = || function.defs(inst).iter().filter_map(|def| def.reg());
    for statement in template.text.split(';') {
        if statement.contains(MULTIPLY) {
            flights.extend(results().map(|reg| (reg, Flight::Multiply { commits: 0 })));
        } else if statement.contains(TENSOR_LOAD) {
            flights.extend(results().map(|reg| (reg, Flight::TensorLoad)));
        } else if statement.contains(WAIT_LOAD) {
            flights.retain(|_, flight| *flight != Flight::TensorLoad);
        } else if statement.contains(COMMIT) {
            for flight in flights.values_mut() {
                if let Flight::Multiply { commits } = flight {
                    *commits += 1;
                }
            }
        } else if statement.contains(WAIT_GROUP) {
            let pending = groups_left_pending(statement, function.uses(inst));
            flights.retain(|_, flight| *flight <= Flight::Multiply { commits: pending });
        }
    }
}

/// The number in a `wgmma.wait_group`, which is in its text or is its immediate operand.
fn groups_left_pending(statement: &str, uses: &[Operand]) -> u32 {
    let spelled = statement.split_whitespace().next_back().and_then(|number| number.parse().ok());
    let immediate = uses.iter().find_map(|operand| match operand {
        Operand::Int(bits) => Some(bits.get() as u32),
        _ => None,
    });
    spelled.or(immediate).unwrap_or(0)
}

/// Returns whether `known` changed.
fn join(known: &mut Flights, arriving: &Flights) -> bool {
    let mut changed = false;
    for (&reg, &flight) in arriving {
        if known.get(&reg).is_none_or(|&before| flight < before) {
            known.insert(reg, flight);
            changed = true;
        }
    }
    changed
}
