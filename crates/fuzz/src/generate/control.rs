//! Branches, switches, loops and irreducible tangles. Every loop has a small bound.

use rustc_hash::FxHashSet;
use warpsmith_ir::Type;

use super::Generator;
use super::indices::Index;
use super::places::{Place, align_after};
use super::values::Value;
use super::writer::Phi;
use crate::listing::KERNEL;

/// The values that a path brings to a join, and the block that it comes from.
type Arrival = (Vec<Value>, String);

impl Generator {
    fn some_types(&mut self, most: u32) -> Vec<Type> {
        (0..self.dice.within(1..=most)).map(|_| self.any_type()).collect()
    }

    fn operands(&mut self, types: &[Type]) -> Vec<Value> {
        types.iter().map(|&ty| self.operand(ty)).collect()
    }

    /// Writes code that only some threads may run.
    pub fn divergently<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let was_uniform = std::mem::replace(&mut self.function.is_uniform, false);
        let written = write(self);
        self.function.is_uniform = was_uniform;
        written
    }

    /// Some statements in a scope of their own, which give values of these types.
    pub fn arm(&mut self, statements: u32, types: &[Type]) -> Vec<Value> {
        let first = self.function.values.len();
        self.scope(statements, |this| {
            let results = this.operands(types);
            this.observe_from(first);
            results
        })
    }

    /// A block that only some threads run, and that goes on to `next`.
    fn side(&mut self, label: &str, types: &[Type], next: &str) -> Arrival {
        self.begin(label);
        let statements = if self.can_nest() { self.dice.pick(&[0, 1, 1, 1, 2, 4]) } else { 0 };
        (self.divergently(|this| this.arm(statements, types)), self.jump(next))
    }

    fn join(&mut self, label: &str, types: &[Type], arrivals: &[Arrival]) {
        self.begin(label);
        for (index, &ty) in types.iter().enumerate() {
            let merged = self.phi(ty, arrivals.iter().map(|(values, block)| (&values[index], block)));
            self.publish(merged);
        }
    }

    pub fn conditional(&mut self) {
        let types = self.some_types(2);
        let condition = self.condition();
        let [yes, no, join] = [(); 3].map(|()| self.label());
        let arrivals = if self.dice.flip() {
            self.branch(&condition, &yes, &no);
            [self.side(&yes, &types, &join), self.side(&no, &types, &join)]
        } else {
            [(self.operands(&types), self.branch(&condition, &yes, &join)), self.side(&yes, &types, &join)]
        };
        self.join(&join, &types, &arrivals);
    }

    /// Runs `write`, which must leave nothing in scope, under some condition.
    pub fn sometimes(&mut self, write: impl FnOnce(&mut Self)) {
        let condition = self.condition();
        let side = self.label();
        let join = self.label();
        self.branch(&condition, &side, &join);
        self.begin(&side);
        self.divergently(write);
        self.jump(&join);
        self.begin(&join);
    }

    /// A division, shift or load that is safe only under its branch, and so must not be speculated as it is.
    pub fn guarded_hazard(&mut self) {
        let ty = self.dice.pick(&[Type::I32, Type::I64, Type::I16]);
        let a = self.operand(ty);
        let b = self.variable(ty);
        let place = self.place();
        let size = self.size(ty);
        let op = self.dice.pick(&["udiv", "srem", "shl", "load", "load"]);
        let is_hazard = match op {
            "shl" => self.compare_with("uge", &b, ty.lane_bits()),
            "load" => self.compare_with("uge", &b, place.size / size),
            _ => self.division_hazard(op, &a, &b),
        };
        let side = self.label();
        let join = self.label();
        let head = self.branch(&is_hazard, &join, &side);
        self.begin(&side);
        let result = if op == "load" {
            let pointer = self.offset(&place.pointer, size, &b, true);
            self.load_from(&Place { align: align_after(place.align, size), ..place.through(pointer) }, ty)
        } else {
            self.binary(op, &a, &b)
        };
        let tail = self.jump(&join);
        self.join(&join, &[ty], &[(vec![a], head), (vec![result], tail)]);
    }

    pub fn switch(&mut self) {
        let types = self.some_types(2);
        let ty = self.integer_type().element();
        let any = self.variable(ty);
        let base = if self.dice.flip() { 0.into() } else { self.interesting_integer(ty.lane_bits()) };
        let mask = self.dice.pick(&[3, 7, 7, 15]);
        let scale = self.dice.pick(&[1, 1, 1, 3, 1000]);
        let small = self.binary_with("and", &any, mask);
        let spread = if scale == 1 { small } else { self.binary_with("mul", &small, scale) };
        let tested = self.binary_with("add", &spread, base.clone());

        // The last label is the join itself, which cases may go straight to.
        let labels = Vec::from_iter((0..self.dice.within(2..=5)).map(|_| self.label()));
        let join = labels[labels.len() - 1].clone();
        let direct = self.operands(&types);
        let (default, mut seen) = (self.dice.pick(&labels), FxHashSet::default());
        let cases = (0..=mask).filter(|_| !self.dice.one_in(4)).map(|case| self.number(ty, &base + case * scale));
        let cases = Vec::from_iter(
            cases.filter(|case| seen.insert(case.name.clone())).map(|case| (case, self.dice.pick(&labels))),
        );
        let listed = String::from_iter(cases.iter().map(|(case, label)| format!(" {case}, label {label}")));
        self.emit(format_args!("switch {tested}, label {default} [{listed} ]"));

        let targets = cases.iter().map(|(_, target)| target).chain([&default]);
        let mut arrivals =
            vec![(direct, self.function.block.clone()); targets.filter(|&target| *target == join).count()];
        for pair in labels.windows(2) {
            let next = if self.dice.one_in(4) { &pair[1] } else { &join };
            let arrival = self.side(&pair[0], &types, next);
            if *next == join {
                arrivals.push(arrival);
            }
        }
        self.join(&join, &types, &arrivals);
    }

    pub fn counted_loop(&mut self) {
        if !self.can_nest() {
            return;
        }
        let most = self.dice.within(2..=5);
        let is_constant = self.dice.flip();
        let may_break = self.dice.one_in(4);
        let ty = self.dice.pick(&[Type::I32, Type::I32, Type::I32, Type::I64, Type::I64, Type::I16, Type::I8]);
        let trips = if is_constant {
            self.number(ty, most)
        } else {
            let any = self.variable(ty);
            let fewer = self.binary_with("urem", &any, most);
            self.binary_with("add", &fewer, 1)
        };
        if is_constant && !may_break {
            self.repeat(&trips, most, false);
        } else {
            self.divergently(|this| this.repeat(&trips, most, may_break));
        }
    }

    /// A loop that runs from once to `most` times, with a counter, some values and some pointers going round.
    fn repeat(&mut self, trips: &Value, most: u32, may_break: bool) {
        let ty = trips.ty;
        let step = self.dice.pick(&[1, 1, 1, 1, 2, 4, -1, -3]);
        let edge = 1 << (ty.lane_bits() - 1);
        let start: i128 = self.dice.pick(&[0, 0, 0, 0, 1, -2, edge - 2]);
        let distance = self.binary_with("mul", trips, step);
        let end = self.binary_with("add", &distance, start);
        let mut types = self.some_types(2);
        types.push(types[0]);
        let initial = self.operands(&types);
        let [a, b] = self.two_places();
        let header = self.label();
        let exit = self.label();
        let entry = self.jump(&header);

        self.begin(&header);
        let [counter, walker, first, second] =
            [ty, a.pointer.ty, a.pointer.ty, a.pointer.ty].map(|ty| self.open_phi(ty));
        let carried = Vec::from_iter(types.iter().map(|&ty| self.open_phi(ty)));
        let phis = Vec::from_iter([&counter, &walker, &first, &second].into_iter().chain(&carried));
        let inputs = [self.number(ty, start), a.pointer.clone(), a.pointer.clone(), b.pointer.clone()]
            .into_iter()
            .chain(initial);
        for (phi, input) in phis.iter().zip(inputs) {
            self.add_input(phi, &input, &entry);
        }

        let reach = step * i128::from(most - 1);
        let index = Index {
            value: counter.value.clone(),
            low: start + reach.min(0),
            span: reach.unsigned_abs() as u32,
            zeros: 0,
        };
        let stride = self.dice.pick(&[1, 4, 4, 8, 12]).min(a.size / (most + 1));
        let known = self.function.values.len();
        let mut arrivals = Vec::new();
        self.scope(0, |this| {
            for phi in &carried {
                this.publish(phi.value.clone());
            }
            this.function.indices.push(index.clone());
            let walked = Place {
                size: a.size - most * stride,
                align: align_after(a.align, stride),
                ..a.through(walker.value.clone())
            };
            let moving = [walked, a.either(&b, first.value.clone())];
            this.function.places.extend(moving.into_iter().filter(|_| this.dice.one_in(3)));
            this.statements(this.dice.within(1..=4));
            if may_break {
                let condition = this.condition();
                let rest = this.label();
                arrivals.push((this.operands(&types), this.branch(&condition, &exit, &rest)));
                this.begin(&rest);
                this.statements(1);
            }
            let mut next = Vec::from_iter(carried.iter().map(|phi| this.accumulate(&phi.value)));
            if this.dice.one_in(3) {
                (next[0], next[types.len() - 1]) = (carried[types.len() - 1].value.clone(), carried[0].value.clone());
            }
            this.observe_from(known);
            let stepped = this.displace(&index, step);
            let advanced = this.offset(&walker.value, 1, &this.number(Type::I32, stride), true);
            let goes_on = this.compare(this.loop_predicate(&index, step), &stepped.value, &end);
            let latch = this.branch(&goes_on, &header, &exit);
            let inputs = [&stepped.value, &advanced, &second.value, &first.value].into_iter().chain(&next);
            for (phi, input) in phis.iter().zip(inputs) {
                this.add_input(phi, input, &latch);
            }
            // What a phi held in the last iteration must outlive the copy for the next.
            arrivals.push((
                if this.dice.flip() { next } else { carried.iter().map(|phi| phi.value.clone()).collect() },
                latch,
            ));
        });
        self.join(&exit, &types, &arrivals);
    }

    /// A test of the stepped counter against its last value, which may be an ordering if the counter does not wrap.
    fn loop_predicate(&self, counter: &Index, step: i128) -> &'static str {
        let whole = Index {
            low: counter.low + step.min(0),
            span: counter.span + step.unsigned_abs() as u32,
            ..counter.clone()
        };
        let signed = self.dice.flip();
        match (signed, step > 0) {
            _ if whole.least(signed).is_none() || self.dice.one_in(3) => "ne",
            (true, true) => "slt",
            (true, false) => "sgt",
            (false, true) => "ult",
            (false, false) => "ugt",
        }
    }

    /// The next value of something that goes round a loop.
    fn accumulate(&mut self, current: &Value) -> Value {
        let term = self.operand(current.ty);
        match current.ty.element() {
            lane if lane.is_int() && !self.dice.one_in(4) => {
                self.binary(self.dice.pick(&["add", "add", "xor", "mul"]), current, &term)
            }
            lane if lane.is_float() && self.dice.flip() => self.binary("fadd", current, &term),
            _ => term,
        }
    }

    /// Blocks that branch among each other at random, until their fuel runs out.
    pub fn tangle(&mut self) {
        if !self.can_nest() {
            return;
        }
        let types = self.some_types(3);
        let labels = Vec::from_iter((0..self.dice.within(2..=4)).map(|_| self.label()));
        let exit = self.label();
        let mut state = self.operands(&types);
        let condition = self.condition();
        state.push(self.number(Type::I32, self.dice.within(2..=7)));
        let entry = self.branch(&condition, &labels[0], &labels[1]);
        let mut edges = vec![(0, (state.clone(), entry.clone())), (1, (state, entry))];
        let mut phis = Vec::<Vec<Phi>>::new();
        let mut arrivals = Vec::new();

        for (number, label) in labels.iter().enumerate() {
            self.begin(label);
            let carried = Vec::from_iter(types.iter().chain([&Type::I32]).map(|&ty| self.open_phi(ty)));
            let known = self.function.values.len();
            let (mut state, condition) = self.divergently(|this| {
                this.scope(0, |this| {
                    for phi in &carried[..types.len()] {
                        this.publish(phi.value.clone());
                    }
                    this.statements(this.dice.below(3));
                    let state = Vec::from_iter(carried[..types.len()].iter().map(|phi| this.accumulate(&phi.value)));
                    let condition = this.condition();
                    this.observe_from(known);
                    (state, condition)
                })
            });
            let fuel = self.binary_with("sub", &carried[types.len()].value, 1);
            let onward = self.label();
            let is_spent = self.compare_with("eq", &fuel, 0);
            arrivals.push((state.clone(), self.branch(&is_spent, &exit, &onward)));
            self.begin(&onward);
            state.push(fuel);
            let targets = [(number + 1) % labels.len(), self.dice.below(labels.len() as u32) as usize];
            self.branch(&condition, &labels[targets[0]], &labels[targets[1]]);
            edges.extend(targets.map(|target| (target, (state.clone(), onward.clone()))));
            phis.push(carried);
        }
        for (target, (state, block)) in edges {
            for (phi, input) in phis[target].iter().zip(&state) {
                self.add_input(phi, input, &block);
            }
        }
        self.join(&exit, &types, &arrivals);
    }

    pub fn early_return(&mut self) {
        // A thread that leaves from a loop would miss the barriers of its later iterations.
        if self.depth > 0 && self.function.name == KERNEL {
            return;
        }
        let first = self.condition();
        let second = self.condition();
        let leave = self.label();
        let stay = self.label();
        let rarely = self.binary("and", &first, &second);
        self.branch(&rarely, &leave, &stay);
        self.begin(&leave);
        self.finish_with_return();
        self.begin(&stay);
        self.function.is_uniform = false;
    }

    pub fn finish_with_return(&mut self) {
        let result = (self.function.result != Type::VOID).then(|| self.operand(self.function.result));
        self.emit(format_args!("ret {}", result.map_or("void".into(), |result| result.to_string())));
    }
}
