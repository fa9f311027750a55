//! Who uses each value, as one flat index.

use warpsmith_ir::{EntityRef, Function, Value};

use super::Groups;

/// The users of every value when it was built. An instruction appears once for each operand that names the value.
pub struct Users(Groups<Value>);

impl Users {
    pub fn new(function: &Function) -> Self {
        let all = function.values_since(0);
        Self::among(function, &Vec::from_iter(all.filter(|&value| function.block_of(value).is_some())))
    }

    /// Only these instructions count as users.
    pub fn among(function: &Function, instructions: &[Value]) -> Self {
        let uses = |&user: &Value| function.operands(user).iter().map(move |operand| (operand.index(), user));
        Self(Groups::new(function.value_count(), instructions.iter().flat_map(uses)))
    }

    /// Nothing, for a value made since.
    pub fn of(&self, value: Value) -> &[Value] {
        self.0.of(value.index())
    }
}
