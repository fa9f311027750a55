//! Chains of `insertvalue`, by which front ends build an aggregate one member at a time.

use warpsmith_ir::{Function, Op, Value};

/// Whether an `insertvalue` into `whole` may take over its row of registers, which are only names to a selector.
///
/// A copy of the row for each link would make a chain quadratic. Other rows may be parts of longer ones, so only that of
/// another link will do.
pub fn takes_over_row(function: &Function, whole: Value, is_only_use: bool) -> bool {
    is_only_use && matches!(function[whole].op, Op::InsertValue { .. })
}
