//! Operations across lanes, in loops that lanes leave at different times.
//!
//! On AMD an operation sees the lanes that are in the same trip and arm. NVIDIA's are told which lanes take part.

use warpsmith_ir::Type;

use super::Generator;
use super::values::Value;

impl Generator {
    pub fn lanes_in_loop(&mut self) {
        if !self.function.is_uniform || !self.can_nest() {
            return;
        }
        match self.sm {
            Some(30..) => self.divergently(Self::masked_loop),
            None if self.is_amdgcn() => self.divergently(Self::flagged_loop),
            _ => {}
        }
    }

    /// The trip after which each lane leaves.
    fn last_trip(&mut self) -> Value {
        let any = self.variable(Type::I32);
        self.binary_with("and", &any, 3)
    }

    /// Mixes what the lanes that are here together hold into a sum.
    fn mix_lanes(&mut self, sum: &Value) -> Value {
        let seen = if self.dice.flip() {
            let vote = if self.dice.flip() { self.number(Type::I1, 1) } else { self.condition() };
            let call = self.intrinsic_call("amdgcn.ballot", &[Type::I64], Type::I64, &[&vote]);
            let mask = self.perform(Type::I64, call);
            let folded = self.binary_with("urem", &mask, u32::MAX);
            self.cast("trunc", &folded, Type::I32)
        } else {
            let lane_value = if self.dice.flip() { self.thread() } else { self.variable(Type::I32) };
            let call = self.intrinsic_call("amdgcn.readfirstlane", &[Type::I32], Type::I32, &[&lane_value]);
            self.perform(Type::I32, call)
        };
        self.mix(sum, &seen)
    }

    fn mix(&mut self, sum: &Value, term: &Value) -> Value {
        let scaled = self.binary_with("mul", sum, 31);
        self.binary("add", &scaled, term)
    }

    /// `do { ...; if (last) { ...; done = true; } else { ... } } while (!done);`
    fn flagged_loop(&mut self) {
        let last_trip = self.last_trip();
        let [header, leaving, staying, latch, exit] = [(); 5].map(|()| self.label());
        let entry = self.jump(&header);

        self.begin(&header);
        let [trip, sum] = [(); 2].map(|()| self.open_phi(Type::I32));
        let at_top = if self.dice.flip() { self.mix_lanes(&sum.value) } else { sum.value.clone() };
        let next_trip = self.binary_with("add", &trip.value, 1);
        let is_last = self.compare("uge", &trip.value, &last_trip);
        self.branch(&is_last, &leaving, &staying);
        let [left, stayed] = [&leaving, &staying].map(|arm| {
            self.begin(arm);
            self.arm(self.dice.below(2), &[]);
            let sum = if self.dice.one_in(4) { at_top.clone() } else { self.mix_lanes(&at_top) };
            (sum, self.jump(&latch))
        });

        self.begin(&latch);
        let merged = self.phi(Type::I32, [(&left.0, &left.1), (&stayed.0, &stayed.1)]);
        let is_done = match self.dice.flip() {
            true => self.phi(Type::I1, [(&self.number(Type::I1, 1), &left.1), (&self.number(Type::I1, 0), &stayed.1)]),
            false => is_last,
        };
        let at_bottom = if self.dice.one_in(4) { self.mix_lanes(&merged) } else { merged };
        self.branch(&is_done, &exit, &header);
        for (phi, next) in [(&trip, &next_trip), (&sum, &at_bottom)] {
            self.add_input(phi, &self.number(Type::I32, 0), &entry);
            self.add_input(phi, next, &latch);
        }

        self.begin(&exit);
        let result = if self.dice.flip() { self.mix_lanes(&at_bottom) } else { at_bottom };
        self.publish(result);
    }

    fn ballot_among(&mut self, members: &Value, vote: &Value) -> Value {
        let call = self.intrinsic_call("nvvm.vote.ballot.sync", &[], Type::I32, &[members, vote]);
        self.perform(Type::I32, call)
    }

    /// Each trip ends with a ballot of the lanes that go on, which are the members of the next.
    fn masked_loop(&mut self) {
        let last_trip = self.last_trip();
        let everyone = self.ballot_among(&self.number(Type::I32, -1), &self.number(Type::I1, 1));
        let [header, exit] = [(); 2].map(|()| self.label());
        let entry = self.jump(&header);

        self.begin(&header);
        let [trip, sum, members] = [(); 3].map(|()| self.open_phi(Type::I32));
        self.interlude();
        let seen = if self.dice.flip() {
            let vote = self.condition();
            self.ballot_among(&members.value, &vote)
        } else {
            let first = self.apply("cttz", &[&members.value, &self.number(Type::I1, 0)]);
            let arguments = [&members.value, &self.variable(Type::I32), &first, &self.number(Type::I32, 31)];
            let call = self.intrinsic_call("nvvm.shfl.sync.idx.i32", &[], Type::I32, &arguments);
            self.perform(Type::I32, call)
        };
        let mixed = self.mix(&sum.value, &seen);
        let next_trip = self.binary_with("add", &trip.value, 1);
        let goes_on = self.compare("ult", &trip.value, &last_trip);
        let remaining = self.ballot_among(&members.value, &goes_on);
        let latch = self.branch(&goes_on, &header, &exit);
        let zero = self.number(Type::I32, 0);
        for (phi, first, next) in [(&trip, &zero, &next_trip), (&sum, &zero, &mixed), (&members, &everyone, &remaining)]
        {
            self.add_input(phi, first, &entry);
            self.add_input(phi, next, &latch);
        }

        self.begin(&exit);
        self.publish(mixed);
    }
}
