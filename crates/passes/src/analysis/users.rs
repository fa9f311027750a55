//! Who uses each value, as one flat index.

use warpsmith_ir::{EntityRef, Function, Value};

/// The users of every value when it was built. An instruction appears once for each operand that names the value.
pub struct Users {
    /// Value `v`'s users are `users[starts[v]..starts[v + 1]]`.
    starts: Vec<u32>,
    users: Vec<Value>,
}

impl Users {
    pub fn new(function: &Function) -> Self {
        let all = function.values_since(0);
        Self::among(function, &Vec::from_iter(all.filter(|&value| function.block_of(value).is_some())))
    }

    /// Only these instructions count as users.
    pub fn among(function: &Function, instructions: &[Value]) -> Self {
        let mut starts = vec![0u32; function.value_count() + 1];
        for &user in instructions {
            function.operands(user).iter().for_each(|operand| starts[operand.index()] += 1);
        }
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut users = vec![Value::new(0); total as usize];
        for &user in instructions.iter().rev() {
            for operand in function.operands(user) {
                starts[operand.index()] -= 1;
                users[starts[operand.index()] as usize] = user;
            }
        }
        Self { starts, users }
    }

    /// Nothing, for a value made since.
    pub fn of(&self, value: Value) -> &[Value] {
        match self.starts.get(value.index()..value.index() + 2) {
            Some(&[start, end]) => &self.users[start as usize..end as usize],
            _ => &[],
        }
    }
}
