//! What one bundle may ask of the hardware. The rules are those that Mesa's assembler, `r600_asm.c`, keeps to.

use smallvec::SmallVec;

use super::bundle::{Bundle, Operand, Operation, TRANS};
use super::load::Processor;
use super::opcodes::{Meaning, Unit};

/// For each bank swizzle, the cycle in which each source is read.
const VECTOR_CYCLES: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 2, 0], [1, 0, 2], [2, 0, 1], [2, 1, 0]];
const TRANS_CYCLES: [[usize; 3]; 4] = [[2, 1, 0], [1, 2, 2], [2, 1, 2], [2, 2, 1]];

/// `earlier` has the bundles before it in its clause. The error completes "the bundle ...".
pub fn check(bundle: &Bundle, earlier: &[Bundle], processor: Processor) -> Result<(), String> {
    check_slots(&bundle.operations, processor)?;
    check_register_ports(&bundle.operations)?;
    check_constant_ports(&bundle.operations)?;
    check_history(&bundle.operations, earlier)
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

fn operands(operations: &[Operation]) -> impl Iterator<Item = Operand> {
    operations.iter().flat_map(|operation| &operation.sources).map(|source| source.operand)
}

fn check_slots(operations: &[Operation], processor: Processor) -> Result<(), String> {
    for (index, operation) in operations.iter().enumerate() {
        let spread = match (operation.opcode.meaning, operation.opcode.unit) {
            (Meaning::Dot(_), _) => 4,
            (_, Unit::Multiplier) if processor.is_cayman => 4,
            (_, Unit::Transcendental) if processor.is_cayman => 3,
            _ => 0,
        };
        let is_shared = |slot| operations.iter().any(|other| other.slot == slot && other.number == operation.number);
        require((0..spread).all(is_shared), "has an operation that is missing from one of the slots that it needs")?;
        if matches!(operation.opcode.meaning, Meaning::Lds(_)) {
            require(operation.slot == 0, "uses the local data share outside slot x")?;
            let has_trans = operations.iter().any(|other| other.slot == TRANS);
            require(!has_trans, "uses both the local data share and the transcendental unit")?;
        }
        let clashes = |other: &Operation| other.destination.is_some() && other.destination == operation.destination;
        require(!operations[..index].iter().any(clashes), "writes one channel of a register twice")?;
    }
    let tests = operations.iter().filter(|operation| matches!(operation.opcode.meaning, Meaning::Test(_)));
    require(tests.count() <= 1, "sets the predicate twice")?;
    require(operands(operations).filter(|&operand| operand == Operand::Queue).count() <= 1, "pops the queue twice")
}

/// In each of three cycles, each channel can be read from one register. Mesa and LLVM both count an indexed register
/// as the one that it is indexed from.
fn check_register_ports(operations: &[Operation]) -> Result<(), String> {
    let mut ports: [[Option<usize>; 4]; 3] = Default::default();
    for operation in operations {
        let is_trans = operation.slot == TRANS;
        let swizzles: &[[usize; 3]] = if is_trans { &TRANS_CYCLES } else { &VECTOR_CYCLES };
        let cycles = swizzles.get(operation.bank_swizzle).ok_or("has a bank swizzle that its slot does not")?;
        // The transcendental unit takes its constants in the first cycles.
        let is_constant = |operand: &Operand| matches!(operand, Operand::Constant { .. } | Operand::Number(_));
        let constants =
            if is_trans { operands(std::slice::from_ref(operation)).filter(is_constant).count() } else { 0 };
        require(constants <= 2, "gives the transcendental unit three constants")?;
        for (index, (source, &cycle)) in operation.sources.iter().zip(cycles).enumerate() {
            if matches!(source.operand, Operand::Register(_) | Operand::Forwarded(_)) {
                require(cycle >= constants, "has a bank swizzle that reads a register in a constant's cycle")?;
            }
            let repeats_first = !is_trans && index == 1 && source.operand == operation.sources[0].operand;
            if let (Operand::Register(register), false) = (source.operand, repeats_first) {
                let port = ports[cycle][register.channel].get_or_insert(register.number);
                require(*port == register.number, "has bank swizzles that read two registers through one port")?;
            }
        }
    }
    Ok(())
}

/// The constant cache has two ports, and each reads an aligned pair of words.
fn check_constant_ports(operations: &[Operation]) -> Result<(), String> {
    let mut pairs = SmallVec::<[_; 4]>::new();
    for operand in operands(operations) {
        if let Operand::Constant { buffer, word } = operand
            && !pairs.contains(&(buffer, word / 2))
        {
            pairs.push((buffer, word / 2));
        }
    }
    require(pairs.len() <= 2, "reads more than two pairs of constants")
}

/// Forwarded results, the index register and the predicate do not outlive a clause.
fn check_history(operations: &[Operation], earlier: &[Bundle]) -> Result<(), String> {
    let before = || earlier.iter().flat_map(|bundle| &bundle.operations);
    let sets_index = |operation: &Operation| matches!(operation.opcode.meaning, Meaning::SetIndex);
    let mut is_relative = operations.iter().filter_map(|operation| operation.destination).any(|to| to.is_relative);
    for operand in operands(operations) {
        match operand {
            Operand::Forwarded(slot) => {
                let was_used = earlier.last().is_some_and(|last| last.operations.iter().any(|it| it.slot == slot));
                require(was_used, "forwards from a slot that the bundle before it in its clause left empty")?;
            }
            Operand::Register(register) => is_relative |= register.is_relative,
            _ => {}
        }
    }
    if is_relative {
        require(!operations.iter().any(sets_index), "both sets the index register and uses it")?;
        require(before().any(sets_index), "uses an index register that its clause has not set")?;
    }
    if operations.iter().any(|operation| operation.only_if.is_some()) {
        require(before().any(|operation| operation.sets_predicate), "uses a predicate that its clause has not set")?;
    }
    Ok(())
}
