//! `amdgpu-atomic-lower`: atomics on the stack become plain accesses, since no other thread sees it.
//!
//! On CDNA5 others can, through flat addresses, and atomics of up to 32 bits work there. Those go through such an address.

use warpsmith_ir::{Builder, Function, Op, Result, Value};
use warpsmith_passes::lower::private_atomics;
use warpsmith_passes::{Change, Context};

use crate::processor::Features;
use crate::{Amdgcn, space};

pub fn run(function: &mut Function, context: &Context, target: &Amdgcn) -> Result<Change> {
    let mut atomics = private_atomics::all(function);
    let mut change = Change::Nothing;
    if target.subtarget.has(Features::GLOBAL_SCRATCH) {
        let narrow: Vec<Value> = atomics.extract_if(.., |&mut atomic| bytes(function, context, atomic) <= 4).collect();
        for atomic in narrow {
            function.resolve_operands(atomic);
            let index = function[atomic].op.address_operand().expect("an atomic has an address");
            let ptr = function.operands(atomic)[index];
            if function.ty(ptr).address_space() == Some(space::PRIVATE) {
                let flat = Builder::before(function, context.types, atomic).to_space(ptr, space::FLAT);
                function.operands_mut(atomic)[index] = flat;
                change = Change::Instructions;
            }
        }
    }
    Ok(change.max(private_atomics::lower(function, context, atomics)))
}

fn bytes(function: &Function, context: &Context, atomic: Value) -> u64 {
    let datum = match function[atomic].op {
        Op::Store { args: [stored, _], .. } => stored,
        Op::CmpXchg { .. } => function.operands(atomic)[1],
        _ => atomic,
    };
    context.types.store_size(function.ty(datum))
}
