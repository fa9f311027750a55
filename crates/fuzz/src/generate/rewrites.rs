//! Shapes that a single rewrite of the optimizer looks for, and that chance would seldom make.

use warpsmith_ir::{FloatPredicate, IntPredicate, Type};

use super::Generator;
use super::places::{LOCAL, Place};
use super::values::Value;
use crate::listing::KERNEL;

impl Generator {
    /// A select below a join, on the branch's condition or a related one.
    pub fn epilogue(&mut self) {
        let ty = self.any_type();
        let tested = self.variable(Type::I32);
        let small = self.binary_with("srem", &tested, 3);
        let test = |this: &mut Self| {
            this.compare_with(this.dice.pick(IntPredicate::ALL).name(), &small, this.dice.pick(&[-1, 0, 1]))
        };
        let condition = test(self);
        let old = self.operand(ty);
        let [side, join] = [(); 2].map(|()| self.label());
        let head = self.branch(&condition, &side, &join);
        self.begin(&side);
        let new = self.divergently(|this| this.arm(u32::from(this.can_nest()), &[ty])).remove(0);
        let tail = self.jump(&join);
        self.begin(&join);
        let merged = self.phi(ty, [(&old, &head), (&new, &tail)]);
        let condition = if self.dice.flip() { condition } else { test(self) };
        let mut arms = [merged, if self.dice.flip() { old } else { self.operand(ty) }];
        self.dice.shuffle(&mut arms);
        let chosen = self.select(&condition, &arms[0], &arms[1]);
        self.publish(chosen);
    }

    pub fn tests_of_one_pair(&mut self) {
        let ty = self.dice.pick(&[Type::I32, Type::I8, Type::F32]);
        let mut pair = [self.variable(ty), self.operand(ty)];
        if ty.is_float() && self.dice.flip() {
            let whole = self.variable(Type::I8);
            let subject = match self.dice.below(4) {
                0 => self.apply("fabs", &[&pair[0]]),
                1 => self.binary("fmul", &pair[0], &pair[0]),
                2 => self.cast(self.dice.pick(&["uitofp", "sitofp"]), &whole, ty),
                _ => pair[0].clone(),
            };
            pair = [subject, self.real(ty, self.dice.pick(&[0.0, -1.0, f64::INFINITY]))];
        } else if ty.is_int() && self.dice.flip() {
            let multiple = self.binary_with("and", &pair[0], 12);
            pair = [self.binary_with("xor", &multiple, self.dice.below(5)), self.number(ty, self.dice.below(14))];
        }
        let [first, second] = [(); 2].map(|()| {
            self.dice.shuffle(&mut pair);
            let predicate = match ty.is_float() {
                true => self.dice.pick(FloatPredicate::ALL).name(),
                false => self.dice.pick(IntPredicate::ALL).name(),
            };
            self.compare(predicate, &pair[0], &pair[1])
        });
        let result = self.binary(self.dice.pick(&["and", "or", "xor", "icmp eq"]), &first, &second);
        self.publish(result);
    }

    pub fn tests_against_two_bounds(&mut self) {
        let any = self.variable(Type::I32);
        let small = self.binary_with("srem", &any, 4);
        let subject = if self.dice.flip() { self.cast("sitofp", &small, Type::F32) } else { self.variable(Type::F32) };
        let [first, second] = [(); 2].map(|()| {
            let bound = self.real(Type::F32, self.dice.pick(&[-1.0, 0.0, 2.0, f64::INFINITY]));
            self.compare(self.dice.pick(FloatPredicate::ALL).name(), &subject, &bound)
        });
        let result = self.binary(self.dice.pick(&["and", "or", "xor"]), &first, &second);
        self.publish(result);
    }

    /// A stack array of constants that is indexed, and perhaps changed and indexed again.
    pub fn table_on_the_stack(&mut self) {
        let table = Place::new(self.alloca(Type::I128, 4), 16, 4, true, LOCAL);
        let contents = self.constant(self.dice.pick(&[Type::I32.vector(4), Type::I16.vector(8), Type::I64.vector(2)]));
        self.store_to(&table, &contents);
        for _ in 0..self.dice.within(1..=2) {
            let patched = self.constant_part(&table, 2);
            let patch = self.constant(Type::I16);
            self.store_to(&patched, &patch);
            let any = self.variable(Type::I32);
            let index = self.binary_with("and", &any, 3);
            let entry = Place { size: 4, align: 4, ..table.through(self.offset(&table.pointer, 4, &index, true)) };
            let found = self.load_from(&entry, Type::I32);
            self.publish(found);
        }
    }

    pub fn switch_of_constants(&mut self) {
        let ty = self.dice.pick(&[Type::I32, Type::I64, Type::I16, Type::F32, Type::int(24)]);
        let key_type = self.dice.pick(&[Type::I8, Type::I32, Type::I64]);
        let any = self.variable(key_type);
        let stride = self.dice.pick(&[1, 1, 2, 4]);
        let key = self.binary_with("srem", &any, 7 * stride);
        let is_linear = ty.is_int() && self.dice.one_in(3);
        let keys = (-5..self.dice.within(1..=8) as i32).filter(|_| is_linear || !self.dice.one_in(5));
        let cases = Vec::from_iter(Vec::from_iter(keys).into_iter().map(|case| (case * stride, self.label())));
        let join = self.label();
        let listed = String::from_iter(cases.iter().map(|(case, label)| format!(" {key_type} {case}, label {label}")));
        let mut arrivals = vec![(self.operand(ty), self.function.block.clone())];
        self.emit(format_args!("switch {key}, label {join} [{listed} ]"));
        for (case, label) in cases {
            self.begin(&label);
            let value = if is_linear { self.number(ty, 5 - 1000 * case) } else { self.constant(ty) };
            arrivals.push((value, self.jump(&join)));
        }
        self.begin(&join);
        let merged = self.phi(ty, arrivals.iter().map(|(value, block)| (value, block)));
        self.publish(merged);
    }

    /// More accesses of a few places than any short search looks through.
    pub fn many_stores(&mut self) {
        let places = Vec::from_iter((0..2).filter_map(|_| self.writable_place()).filter(|place| place.size >= 4));
        let Some(first) = places.first() else { return };
        let watched = self.constant_part(first, 4);
        let mut sum = self.load_from(&watched, Type::I32);
        for round in 0..self.dice.within(25..=60) {
            let slot = self.constant_part(self.dice.pick(&Vec::from_iter(&places)), 4);
            sum = self.binary_with("add", &sum, round);
            self.store_to(&slot, &sum);
            if self.dice.one_in(40) {
                self.sometimes(|this| this.store_to(&watched, &sum));
            }
        }
        let again = self.load_from(&watched, Type::I32);
        self.publish(again);
    }

    /// A loop of a few trips, which are not known to be as many. `body` gets the number of the trip.
    fn short_loop(&mut self, body: impl FnOnce(&mut Self, &Value)) {
        let any = self.operand(Type::I32);
        let last = self.binary_with("and", &any, 3);
        let [header, exit] = [(); 2].map(|()| self.label());
        let entry = self.jump(&header);
        self.begin(&header);
        let trip = self.open_phi(Type::I32);
        self.add_input(&trip, &self.number(Type::I32, 0), &entry);
        self.divergently(|this| this.scope(0, |this| body(this, &trip.value)));
        let next = self.binary_with("add", &trip.value, 1);
        let goes_on = self.compare("ult", &trip.value, &last);
        let latch = self.branch(&goes_on, &header, &exit);
        self.add_input(&trip, &next, &latch);
        self.begin(&exit);
    }

    /// Calls of a function with `noalias` parameters, whose arguments are apart in each call but not between calls.
    pub fn restrict_calls(&mut self) {
        let Some(place) = self.writable_place().filter(|place| place.size >= 24 && place.align >= 4) else { return };
        let ptr = &place.pointer.spelled;
        let name = self.fresh("@restrict");
        let lines = [
            format!("define internal void {name}({ptr} noalias %to, {ptr} noalias %from, i1 %reads) {{"),
            format!("  %old = load i32, {ptr} %to, align 4"),
            "  br i1 %reads, label %read, label %write\nread:".into(),
            format!("  %a = load i32, {ptr} %from, align 4\n  store i32 %a, {ptr} %to, align 4"),
            format!("  %b = load i32, {ptr} %from, align 4\n  br label %write\nwrite:"),
            "  %c = phi i32 [ 1, %0 ], [ %b, %read ]\n  %new = add i32 %old, %c".into(),
            format!("  store i32 %new, {ptr} %to, align 4\n  ret void\n}}"),
        ];
        self.module_line(&name, lines.join("\n"));
        let any = self.variable(Type::I32);
        let fixed = self.binary_with("and", &any, 3);
        self.short_loop(|this, trip| {
            let source = if this.dice.flip() { fixed } else { this.binary_with("add", trip, 1) };
            let reads = this.compare("ne", trip, &source);
            let [to, from] = [trip, &source].map(|index| this.offset(&place.pointer, 4, index, true));
            this.emit(format_args!("call void {name}({to}, {from}, {reads})"));
        });
        let slot = self.part(&place, 4 * self.dice.below(4), 4);
        let result = self.load_from(&slot, Type::I32);
        self.publish(result);
    }

    /// An access that states less alignment than an assumption does, or than rounding its address gives it.
    pub fn aligned_address(&mut self) {
        let place = self.place();
        let ty = Type::I16.vector(4);
        if place.size < 16 || place.align < 8 {
            return;
        }
        let pointer = if place.is_writable && self.dice.flip() {
            let inner = self.part(&place, self.dice.below(8), 1).pointer;
            let address = self.cast("ptrtoint", &inner, self.types.as_int(inner.ty));
            let beyond = self.binary_with("add", &address, 7);
            let rounded = self.binary_with("and", &beyond, -8);
            self.cast("inttoptr", &rounded, inner.ty)
        } else {
            let pointer = self.part(&place, self.dice.pick(&[0, 2, 4, 8]), 8).pointer;
            let address = self.cast("ptrtoint", &pointer, Type::I32);
            let low_bits = self.binary_with("and", &address, 7);
            let is_aligned = self.compare_with("eq", &low_bits, 0);
            let [side, join] = [(); 2].map(|()| self.label());
            self.branch(&is_aligned, &side, &join);
            self.begin(&side);
            let call = self.intrinsic_call("assume", &[], Type::VOID, &[&self.number(Type::I1, 1)]);
            self.emit(format_args!("{call} [ \"align\"({pointer}, i64 8) ]"));
            self.jump(&join);
            self.begin(&join);
            pointer
        };
        let loaded = self.load_from(&Place { align: 2, size: 8, ..place.through(pointer) }, ty);
        self.publish(loaded);
    }

    /// Small stack objects that are reached only through choices, one of which may lead to other memory.
    pub fn chosen_object(&mut self) {
        let objects = [(); 2].map(|()| {
            let place = Place::new(self.alloca(Type::I128, 4), 16, 4, true, LOCAL);
            let contents = self.operand(Type::I32.vector(4));
            self.store_to(&place, &contents);
            place
        });
        let other = self.writable_place().filter(|place| place.size >= 16 && self.dice.flip());
        let other = other.map_or(objects[1].clone(), |place| self.in_space(&place, 0));
        let condition = self.condition();
        let chosen = objects[0].either(&other, self.select(&condition, &objects[0].pointer, &other.pointer));
        let any = self.variable(Type::I32);
        let index = self.binary_with("and", &any, self.dice.pick(&[0, 1, 2, 3]));
        let word = Place { size: 4, ..chosen.through(self.offset(&chosen.pointer, 4, &index, true)) };
        let word = Place { align: word.align.min(4), ..word };
        let old = self.load_from(&word, Type::I32);
        let new = self.binary("xor", &old, &any);
        self.store_to(&word, &new);
        if self.dice.flip() {
            let copy = self.copy_call("memmove", &objects[1], &chosen, &self.number(Type::I64, 12));
            self.emit(copy);
        }
        for object in &objects {
            let contents = self.load_from(object, Type::I32.vector(4));
            self.publish(contents);
        }
    }

    pub fn uniform_branch_in_loop(&mut self) {
        let Some(place) = self.writable_place().filter(|place| place.size >= 16) else { return };
        if self.function.name != KERNEL {
            return;
        }
        let condition = self.compare_with("eq", &self.value(Type::I32, "%block".into()), self.dice.below(2));
        self.short_loop(|this, trip| {
            let word = Place {
                size: 4,
                align: place.align.min(4),
                ..place.through(this.offset(&place.pointer, 4, trip, true))
            };
            let old = this.load_from(&word, Type::I32);
            let [side, join] = [(); 2].map(|()| this.label());
            let head = this.branch(&condition, &side, &join);
            this.begin(&side);
            this.store_to(&word, trip);
            let tail = this.jump(&join);
            this.begin(&join);
            let merged = this.phi(Type::I32, [(&old, &head), (trip, &tail)]);
            let first = this.part(&place, 0, 4);
            this.store_to(&first, &merged);
        });
    }
}
