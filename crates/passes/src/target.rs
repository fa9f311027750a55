//! The questions that shared passes ask of a target.

use warpsmith_ir::{Align, Function, Module, Prototype, RmwOp, Type, Value};

use crate::Context;
use crate::analysis::cost::Price;
use crate::legalize::Action;

pub trait Target: Sync {
    /// What the legalizer must do with an instruction before selection can take it.
    /// Plain loads and stores are asked about through [`Self::widest_access`] instead.
    fn legality(&self, function: &Function, instruction: Value, context: &Context) -> Action;

    /// How many lanes of this type share a register.
    fn packed_lanes(&self, element: Type) -> u32;

    /// The most bytes that one instruction loads or stores in an address space.
    fn widest_access(&self, space: u32) -> u64;

    /// The same for an address of which only this alignment is known.
    fn widest_aligned(&self, space: u32, align: Align) -> u64 {
        align.bytes().min(self.widest_access(space))
    }

    /// Whether one instruction does this atomic update.
    fn has_atomic(&self, op: RmwOp, ty: Type) -> bool;

    /// Whether that instruction also suits this atomic's address space, scope and promises.
    fn suits_atomic(&self, _: &Function, _atomic: Value, _: &Context) -> bool {
        true
    }

    /// The bits of the narrowest compare-and-swap.
    fn narrowest_cmpxchg(&self) -> u32;

    /// The address space that contains the others, if there is one.
    fn generic_space(&self) -> Option<u32>;

    /// Whether casting a pointer of this space to a generic one leaves its bits as they are.
    fn has_generic_addresses(&self, _space: u32) -> bool {
        false
    }

    /// Whether nothing can write an address space while a kernel runs.
    fn is_read_only(&self, space: u32) -> bool;

    /// Whether no object in an address space has more than 2^24 bytes.
    fn is_small(&self, space: u32) -> bool;

    /// Whether pointers of these address spaces can point to the same byte.
    fn spaces_overlap(&self, a: u32, b: u32) -> bool;

    /// The address space for constant tables that threads index as they like, if the target has one.
    fn table_space(&self) -> Option<u32> {
        None
    }

    /// What a call of one of the target's intrinsics costs, or a statement of inline assembly.
    fn cost_of(&self, _operation: &str) -> Price {
        Price::SIMPLE
    }

    /// Whether one of the target's intrinsics gives the same in all the threads of a block.
    fn is_uniform_in_block(&self, _intrinsic: &str) -> bool {
        false
    }

    /// How many 32-bit registers a thread has before it spills, if the shared passes are to watch that.
    fn register_budget(&self, _: &Prototype) -> Option<u32> {
        None
    }

    /// The number of registers that an instruction gives its thread from there on, if it changes that.
    fn new_register_budget(&self, _: &Module, _: &Function, _: Value) -> Option<u32> {
        None
    }

    /// The address space of the stack.
    fn private_space(&self) -> u32;
}
