//! Shapes that only generated code has. Each is the body of a kernel that maps `%x` to `%r`, with the answer to expect.

use std::fmt::Write;

use crate::support::random;

/// States that each change three variables, and then either go on to the next or jump to some other.
pub struct Web {
    targets: Vec<u32>,
}

impl Web {
    /// How many jumps a thread may take.
    const FUEL: u32 = 12;

    /// Jumps that lead backward too make the graph irreducible.
    pub fn new(states: u32, goes_back: bool, seed: u64) -> Self {
        let mut next = random(seed);
        let mut target = |state: u32| {
            let first = if goes_back { 0 } else { state + 1 };
            first + next() as u32 % (states + 1 - first)
        };
        Self { targets: (0..states).map(&mut target).collect() }
    }

    /// `start` is the value that decides the path.
    pub fn body(&self, start: &str) -> String {
        let count = self.targets.len();
        let mut incoming = vec![Vec::new(); count + 1];
        for (state, &target) in self.targets.iter().enumerate() {
            incoming[target as usize].push(state);
            incoming[state + 1].push(state);
        }
        let mut text = String::from("br label %s0\n");
        for (n, sources) in incoming.iter().enumerate() {
            _ = writeln!(text, "s{n}:");
            for (name, ty, initial) in [("a", "i32", start), ("b", "i64", "1"), ("c", "i1", "0"), ("fuel", "i32", "0")]
            {
                let from_entry = (n == 0).then(|| format!("[{initial}, %entry]"));
                let inputs = sources.iter().map(|from| format!("[%{name}.out{from}, %end{from}]")).chain(from_entry);
                _ = writeln!(text, "%{name}{n} = phi {ty} {}", Vec::from_iter(inputs).join(", "));
            }
            if let Some(target) = self.targets.get(n) {
                text += &Self::state(n, *target);
            }
        }
        text + &format!(
            "%high = lshr i64 %b{count}, 16
            %word = trunc i64 %high to i32
            %r = select i1 %c{count}, i32 %word, i32 %a{count}"
        )
    }

    /// Every third state has a loop of its own.
    fn state(n: usize, target: u32) -> String {
        let again = if n.is_multiple_of(3) { format!("%is.even{n}") } else { "false".into() };
        format!(
            "br label %step{n}
            step{n}:
            %old{n} = phi i32 [%a{n}, %s{n}], [%half{n}, %step{n}]
            %half{n} = lshr i32 %old{n}, 1
            %low{n} = and i32 %old{n}, 3
            %is.even{n} = icmp eq i32 %low{n}, 2
            br i1 {again}, label %step{n}, label %end{n}
            end{n}:
            %product{n} = mul i32 %old{n}, 1664525
            %a.out{n} = add i32 %product{n}, {n}
            %wide{n} = zext i32 %a.out{n} to i64
            %b.out{n} = add i64 %b{n}, %wide{n}
            %wants{n} = icmp slt i32 %a.out{n}, 0
            %c.out{n} = xor i1 %c{n}, %wants{n}
            %may{n} = icmp ult i32 %fuel{n}, {fuel}
            %jumps{n} = and i1 %wants{n}, %may{n}
            %used{n} = zext i1 %jumps{n} to i32
            %fuel.out{n} = add i32 %fuel{n}, %used{n}
            br i1 %jumps{n}, label %s{target}, label %s{next}
            ",
            fuel = Self::FUEL,
            next = n + 1,
        )
    }

    pub fn result(&self, start: u32) -> u32 {
        let mut a = start;
        let mut b = 1u64;
        let mut c = false;
        let mut fuel = 0;
        let mut state = 0;
        while let Some(&target) = self.targets.get(state as usize) {
            while state % 3 == 0 && a & 3 == 2 {
                a >>= 1;
            }
            a = a.wrapping_mul(1664525).wrapping_add(state);
            b += u64::from(a);
            let wants = a.cast_signed() < 0;
            c ^= wants;
            let jumps = wants && fuel < Self::FUEL;
            fuel += u32::from(jumps);
            state = if jumps { target } else { state + 1 };
        }
        if c { (b >> 16) as u32 } else { a }
    }
}

/// Functions that each call the next once, and the body that calls the first.
pub fn chain(length: u32, attributes: &str) -> (String, &'static str) {
    let link = |n: u32| {
        format!(
            "define internal i32 @f{n}(i32 %x) {attributes} {{
              %a = xor i32 %x, {n}
              %b = call i32 @f{}(i32 %a)
              %c = mul i32 %b, %a
              %d = add i32 %c, %x
              ret i32 %d
            }}\n",
            n + 1
        )
    };
    let last = format!("define internal i32 @f{length}(i32 %x) {attributes} {{ ret i32 %x }}");
    ((0..length).map(link).collect::<String>() + &last, "%r = call i32 @f0(i32 %x)")
}

pub fn chain_result(links: std::ops::Range<u32>, x: u32) -> u32 {
    if links.is_empty() {
        return x;
    }
    let a = x ^ links.start;
    chain_result(links.start + 1..links.end, a).wrapping_mul(a).wrapping_add(x)
}
