//! The machine IR's checker: registers are written somewhere, have the class that their instruction needs, and
//! are not copied while they are in flight; and branches go to blocks that will be printed.

use warpsmith_ir::{EntityRef, PrimaryMap, Result, ensure};

use super::{Class, MachineFunction, Mnemonic, Opcode, Operand, Template, TemplateId, Ty, in_flight};

pub fn run(function: &MachineFunction, templates: &PrimaryMap<TemplateId, Template>) -> Result<()> {
    let insts = || function.layout.iter().flat_map(|&label| &function.blocks[label].insts);
    let placed = function.ranks(&function.layout);
    let mut written = vec![false; function.classes.len()];
    for inst in insts() {
        for reg in function.defs(inst).iter().filter_map(|def| def.reg()) {
            written[reg.index()] = true;
        }
    }
    for inst in insts() {
        let opcode = inst.opcode;
        for reg in function.read_registers(inst) {
            ensure!(written[reg.index()], "{opcode:?} reads {reg}, which nothing writes");
        }
        ensure!(
            inst.guard.is_none_or(|guard| function.classes[guard.predicate] == Class::Pred),
            "{opcode:?} has a guard that is no predicate"
        );
        for (index, operand) in function.operands(inst).iter().enumerate() {
            match *operand {
                Operand::Label(label) => ensure!(placed[label.index()] != u32::MAX, "{label} is not in the layout"),
                Operand::Reg(reg) => {
                    let class = function.classes[reg];
                    ensure!(
                        expected_class(opcode, index).is_none_or(|wanted| wanted == class),
                        "operand {index} of {opcode:?} is {class:?}"
                    );
                }
                _ => {}
            }
        }
    }
    if function.is_coalesced && !function.asynchronous.is_empty() {
        in_flight::verify(function, templates)?;
    }
    Ok(())
}

fn class_of(ty: Ty) -> Class {
    use Ty::*;
    match ty {
        Pred => Class::Pred,
        B8 | U8 | S8 | B16 | U16 | S16 | F16 | BF16 => Class::B16,
        B64 | U64 | S64 | F64 | F32x2 => Class::B64,
        B128 => Class::B128,
        _ => Class::B32,
    }
}

/// `None` where PTX allows several.
fn expected_class(opcode: Opcode, operand: usize) -> Option<Class> {
    use Mnemonic::*;
    Some(match (opcode, operand) {
        (Opcode::Compute { op: Selp, .. }, 3) | (Opcode::Setp { .. } | Opcode::IsSpace(_), 0) => Class::Pred,
        (Opcode::Compute { op: Shl | Shr, .. }, 2) | (Opcode::Compute { op: Popc | Clz, .. }, 0) => Class::B32,
        (Opcode::Compute { op: MulWide | MadWide, ty, .. }, 0 | 3) => Class::holding(2 * class_of(ty).bits()),
        (Opcode::Compute { ty, .. } | Opcode::Setp { ty, .. } | Opcode::Cvta { ty, .. }, _) => class_of(ty),
        (Opcode::Pack(ty) | Opcode::Cvt { to: ty, .. }, 0) => class_of(ty),
        _ => return None,
    })
}
