//! What a row of a pipeline needs to come before or after it. A table that breaks a constraint does not compile.

/// The passes, by name, that must have run when a pass does, and those that must still be to come.
#[derive(Clone, Copy)]
pub(crate) struct Order {
    pub after: &'static [&'static str],
    pub before: &'static [&'static str],
}

impl Order {
    pub const ANY: Self = Self { after: &[], before: &[] };
}

pub(crate) const fn is_same(a: &str, b: &str) -> bool {
    a.len() == b.len() && a.eq_ignore_ascii_case(b)
}

/// The body of a `const fn` that panics, with the row's name, unless a table of rows keeps their constraints.
macro_rules! check_order {
    ($rows:expr) => {{
        let rows = $rows;
        let mut index = 0;
        while index < rows.len() {
            let (earlier, rest) = rows.split_at(index);
            let (row, later) = rest.split_first().expect("the index is in the table");
            let is_kept = $crate::order::check_order!(@all row.order.after, earlier)
                && $crate::order::check_order!(@all row.order.before, later);
            assert!(is_kept, "{}", row.name);
            index += 1;
        }
    }};
    (@all $names:expr, $rows:expr) => {{
        let mut names = $names;
        let mut rows = $rows;
        while let ([name, other_names @ ..], [row, other_rows @ ..]) = (names, rows) {
            if $crate::order::is_same(name, row.name) {
                names = other_names;
                rows = $rows;
            } else {
                rows = other_rows;
            }
        }
        names.is_empty()
    }};
}
pub(crate) use check_order;
