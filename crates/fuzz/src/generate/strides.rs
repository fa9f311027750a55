//! Walks down a column of a matrix, in a loop or unrolled: the addresses that strength reduction looks for.
//!
//! An index is `origin + row * stride`. In some walks the rows count from near the end of their type, and the origin
//! makes up for it, so that the arithmetic wraps on its way to a small result.

use warpsmith_ir::Type;

use super::Generator;
use super::places::{Place, align_after};
use super::values::Value;

/// With at most 4 rows, a stride of -1 to 2 and an origin of 3 or 4, an index is below this.
const ELEMENTS: u32 = 11;

struct Column {
    place: Place,
    element: Type,
    origin: Value,
    /// Without one, the row is the index.
    stride: Option<Value>,
    first_row: i64,
    /// The flag that holds for all the arithmetic.
    exact: &'static str,
}

impl Generator {
    pub fn column_walk(&mut self) {
        let Some(column) = self.column() else { return };
        let ty = column.origin.ty;
        let add = format!("add{}", column.exact);
        if self.dice.flip() {
            let any = self.variable(ty);
            let low = self.binary_with("and", &any, 1);
            let first = self.binary_with(&add, &low, column.first_row);
            for step in self.dice.pick(&[[0, 1, 2], [0, 1, 2], [2, 1, 0], [1, 2, 0]]) {
                let row = if step == 0 { first.clone() } else { self.binary_with(&add, &first, step) };
                let found = self.visit(&column, &row);
                self.publish(found);
            }
            return;
        }
        let header = self.label();
        let exit = self.label();
        let entry = self.jump(&header);
        self.begin(&header);
        let row = self.open_phi(ty);
        let total = self.open_phi(column.element);
        let found = self.visit(&column, &row.value);
        let mut sum = self.binary("add", &total.value, &found);
        let next = self.binary_with(&add, &row.value, 1);
        if self.dice.flip() {
            let found = self.visit(&column, &next);
            sum = self.binary("xor", &sum, &found);
        }
        let goes_on = self.compare_with("ne", &next, i128::from(column.first_row) + 3);
        let latch = self.branch(&goes_on, &header, &exit);
        for (phi, first, later) in [(&row, column.first_row, &next), (&total, 0, &sum)] {
            self.add_input(phi, &self.number(phi.value.ty, first), &entry);
            self.add_input(phi, later, &latch);
        }
        self.begin(&exit);
        self.publish(sum);
    }

    fn column(&mut self) -> Option<Column> {
        let place = self.place();
        let ty = self.dice.pick(&[Type::I32, Type::I32, Type::I32, Type::I64]);
        let fits = |&element: &Type| ELEMENTS * self.size(element) <= place.size;
        let element = self.dice.pick(&[[Type::I32, Type::I16, Type::I8], [Type::I8; 3]]).into_iter().find(fits)?;
        if self.dice.one_in(5) {
            let exact = self.dice.pick(&["", " nsw", " nuw", " nuw nsw"]);
            return Some(Column { place, element, origin: self.number(ty, 0), stride: None, first_row: 0, exact });
        }
        let [stride, origin] = [(3, -1), (1, 3)].map(|(mask, least)| {
            let any = self.variable(ty);
            let small = self.binary_with("and", &any, mask);
            self.binary_with("add", &small, least)
        });
        let first_row = self.dice.pick(&[0, 0, 0, i64::from(i32::MAX) - 1, -2]);
        let skipped = self.binary_with("mul", &stride, first_row);
        let origin = if first_row == 0 { origin } else { self.binary("sub", &origin, &skipped) };
        let exact = if first_row <= 0 && !self.dice.one_in(4) { " nsw" } else { "" };
        Some(Column { place, element, origin, stride: Some(stride), first_row, exact })
    }

    /// Loads one row's element, and may store another in its place.
    fn visit(&mut self, column: &Column, row: &Value) -> Value {
        let Column { place, element, origin, stride, exact, .. } = column;
        let mut index = row.clone();
        if let Some(stride) = stride {
            let product = self.binary(&format!("mul{exact}"), row, stride);
            index = self.binary(&format!("add{exact}"), origin, &product);
        }
        if let Some(extension) = self.dice.pick(&[None, Some("sext"), Some("sext"), Some("zext"), Some("zext nneg")])
            && index.ty == Type::I32
        {
            index = self.cast(extension, &index, Type::I64);
        }
        let size = self.size(*element);
        let pointer = self.offset(&place.pointer, size, &index, true);
        let slot = Place { size, align: align_after(place.align, size), ..place.through(pointer) };
        let found = self.load_from(&slot, *element);
        if place.is_writable && self.dice.one_in(3) {
            let changed = self.binary_with("add", &found, 1);
            self.store_to(&slot, &changed);
        }
        found
    }
}
