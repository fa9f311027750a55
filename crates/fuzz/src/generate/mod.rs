//! Writes a random kernel as LLVM's text, one statement at a time.
//!
//! Three kinds of thing are in scope, each with a promise that statements rely on and keep:
//!
//! - A [`Value`] is never poison, but may hold any bits. Whatever needs more, such as a divisor, guards for itself, so
//!   the shrinker can put a constant in any value's place.
//! - A [`Place`] points to bytes that are initialized, and that no other thread writes.
//! - An [`Index`] lies in a known interval, which justifies flags and keeps addresses in bounds.
//!
//! Each kernel draws its own few types and its own odds for each statement, so that kernels differ more from each other
//! than uniform choice would make them ("swarm testing").

mod atomics;
mod calls;
mod composites;
mod control;
mod floats;
mod idioms;
mod indices;
mod integers;
mod kernel;
mod lanes;
mod lifetimes;
mod mailbox;
mod memory;
mod places;
mod rewrites;
mod strides;
mod types;
mod values;
mod writer;

use rustc_hash::FxHashSet;
use warpsmith_ir::{Type, Types};

use self::calls::Helper;
use self::indices::Index;
pub use self::kernel::kernel;
use self::places::Place;
use self::values::Candidate;
use crate::dice::Dice;
use crate::listing::Listing;

type Statement = fn(&mut Generator);

/// The statements that leave only values behind, and how often each is wanted.
const STATEMENTS: &[(u32, Statement)] = &[
    (10, Generator::integer_arithmetic),
    (4, Generator::integer_intrinsic),
    (3, Generator::promised_arithmetic),
    (4, Generator::conversion),
    (3, Generator::selection),
    (5, Generator::float_arithmetic),
    (3, Generator::float_intrinsic),
    (4, Generator::vector_operation),
    (2, Generator::reduction),
    (2, Generator::aggregate_operation),
    (2, Generator::reinterpretation),
    (2, Generator::repetition),
    (2, Generator::division_by_constant),
    (3, Generator::bit_field),
    (3, Generator::known_bits),
    (2, Generator::widening_multiply),
    (2, Generator::sums),
    (2, Generator::select_idiom),
    (2, Generator::index_arithmetic),
    (5, Generator::load),
    (5, Generator::store),
    (5, Generator::adjacent_accesses),
    (4, Generator::column_walk),
    (1, Generator::brief_objects),
    (1, Generator::exact_contraction),
    (3, Generator::reload),
    (2, Generator::bulk_operation),
    (1, Generator::masked_access),
    (2, Generator::round_trip),
    (1, Generator::pointer_comparison),
    (2, Generator::private_atomic),
    (1, Generator::contended_atomic),
    (1, Generator::exchange),
    (1, Generator::read_then_write),
    (1, Generator::broadcast),
    (1, Generator::signal),
    (1, Generator::critical_section),
    (1, Generator::lanes_in_loop),
    (1, Generator::dynamic_object),
    (1, Generator::chain_of_objects),
    (4, Generator::conditional),
    (2, Generator::guarded_hazard),
    (1, Generator::switch),
    (4, Generator::counted_loop),
    (1, Generator::tangle),
    (1, Generator::early_return),
    (3, Generator::call),
    (1, Generator::epilogue),
    (1, Generator::tests_of_one_pair),
    (1, Generator::tests_against_two_bounds),
    (1, Generator::table_on_the_stack),
    (1, Generator::switch_of_constants),
    (1, Generator::many_stores),
    (1, Generator::restrict_calls),
    (1, Generator::aligned_address),
    (1, Generator::chosen_object),
    (1, Generator::uniform_branch_in_loop),
];

/// The statements that add a place.
const POINTER_STATEMENTS: &[Statement] = &[
    Generator::stack_object,
    Generator::stack_object,
    Generator::inner_pointer,
    Generator::cast_pointer,
    Generator::selected_pointer,
    Generator::merged_pointer,
    Generator::laundered_pointer,
];

/// How deep control flow and calls nest.
const MAX_DEPTH: u32 = 3;

struct Generator {
    dice: Dice,
    types: Types,
    /// `None` for AMD's processors.
    sm: Option<u32>,
    /// R600 has no doubles, wide atomics, indirect calls, recursion or variables in global memory.
    is_r600: bool,
    /// On AMD, llc has no `va_arg`, no atomics on the stack, and not NVIDIA's names for scopes.
    suits_llc: bool,
    threads: u32,
    wave_size: u32,
    /// The types that this kernel computes with.
    palette: Vec<Type>,
    /// Each statement, as many times as its odds.
    statements: Vec<Statement>,
    /// How many more statements there may be.
    budget: u32,
    depth: u32,

    listing: Listing,
    names: u32,
    sections: usize,
    declared: FxHashSet<String>,
    helpers: Vec<Helper>,
    /// The first bytes of `%out`, `%counters` and the block's mailbox that nothing uses yet.
    next_output: u32,
    next_counter: u32,
    next_mailbox: u32,
    function: Function,
}

/// The function being written, and what is in scope at its end.
struct Function {
    name: String,
    result: Type,
    /// The section of its header and allocas. Its other instructions are in the next.
    section: usize,
    /// The label of the last block, with its `%`.
    block: String,
    /// The thread's share of `%out`, unless the function has no effects.
    output: Option<Place>,
    /// Whether every thread of the block gets here equally often.
    is_uniform: bool,
    values: Vec<Candidate>,
    /// The first is the thread's part of `%in`.
    places: Vec<Place>,
    indices: Vec<Index>,
}

impl Function {
    fn new(name: &str, result: Type, section: usize, block: String) -> Self {
        let (values, places, indices) = Default::default();
        Function { name: name.into(), result, section, block, output: None, is_uniform: false, values, places, indices }
    }
}

impl Generator {
    fn statements(&mut self, count: u32) {
        for _ in 0..count {
            let Some(budget) = self.budget.checked_sub(1) else { return };
            self.budget = budget;
            if self.dice.one_in(8) {
                self.dice.pick(POINTER_STATEMENTS)(self);
            } else {
                self.removable(self.dice.pick(&self.statements));
            }
        }
    }

    /// Writes some statements, then `finish`, and takes whatever they defined out of scope again.
    fn scope<T>(&mut self, statements: u32, finish: impl FnOnce(&mut Self) -> T) -> T {
        let Function { values, places, indices, .. } = &self.function;
        let lengths = (values.len(), places.len(), indices.len());
        self.depth += 1;
        self.statements(statements);
        let finished = finish(self);
        self.depth -= 1;
        self.function.values.truncate(lengths.0);
        self.function.places.truncate(lengths.1);
        self.function.indices.truncate(lengths.2);
        finished
    }

    fn can_nest(&self) -> bool {
        self.depth < MAX_DEPTH
    }
}
