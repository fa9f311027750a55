//! Branches and loops in the middle of a block, for lowerings that need them.

use smallvec::SmallVec;

use crate::{Block, Builder, Op, Position, Type, Value};

type Values = SmallVec<[Value; 4]>;

impl Builder<'_> {
    /// Cuts the current block at the builder's position. Returns the open head and the tail, where the position stays.
    fn cut(&mut self) -> (Block, Block) {
        let Position::Before(next) = self.position else {
            unreachable!("control flow is built inside finished blocks")
        };
        (self.function.split_off_head(next), self.function.block_at(self.position))
    }

    fn terminate(&mut self, block: Block, op: Op) -> Value {
        let terminator = self.function.terminate(block, op);
        self.function.set_location(terminator, self.location);
        terminator
    }

    /// Runs `fill` just before `terminator`, and comes back.
    fn fill<T>(&mut self, terminator: Value, fill: impl FnOnce(&mut Self) -> T) -> T {
        let resume = std::mem::replace(&mut self.position, Position::Before(terminator));
        let filled = fill(self);
        self.position = resume;
        filled
    }

    /// Runs `body` only where `cond` holds.
    pub fn when(&mut self, cond: Value, body: impl FnOnce(&mut Self)) {
        self.when_else(cond, &[], |b| {
            body(b);
            Values::new()
        });
    }

    /// Runs `body` only where `cond` holds. The results are its values there, and `otherwise` elsewhere.
    pub fn when_else(&mut self, cond: Value, otherwise: &[Value], body: impl FnOnce(&mut Self) -> Values) -> Values {
        match self.function.bits(cond) {
            Some(0) => return otherwise.into(),
            Some(_) => return body(self),
            None => {}
        }
        let (head, tail) = self.cut();
        let then = self.function.add_block(Some(tail));
        self.terminate(head, Op::Branch { cond, targets: [then, tail] });
        let exit = self.terminate(then, Op::Jump(tail));
        let values = self.fill(exit, body);
        self.join(tail, otherwise, &values)
    }

    /// Runs one of two bodies. The results are the values of the one that ran.
    pub fn either(
        &mut self,
        cond: Value,
        then: impl FnOnce(&mut Self) -> Values,
        otherwise: impl FnOnce(&mut Self) -> Values,
    ) -> Values {
        if let Some(holds) = self.function.bits(cond) {
            return if holds == 1 { then(self) } else { otherwise(self) };
        }
        let (head, tail) = self.cut();
        let targets = [(); 2].map(|()| self.function.add_block(Some(tail)));
        self.terminate(head, Op::Branch { cond, targets });
        let exits = targets.map(|arm| self.terminate(arm, Op::Jump(tail)));
        let first = self.fill(exits[0], then);
        let second = self.fill(exits[1], otherwise);
        self.join(tail, &first, &second)
    }

    fn join(&mut self, block: Block, first: &[Value], second: &[Value]) -> Values {
        first.iter().zip(second).map(|(&a, &b)| self.function.add_phi(block, self.ty(a), &[a, b])).collect()
    }

    /// A loop that runs at least once. `body` maps the loop's state to the next one and to whether to go round again.
    /// The results are the state that the last round made.
    pub fn repeat(&mut self, initial: &[Value], body: impl FnOnce(&mut Self, &[Value]) -> (Values, Value)) -> Values {
        let (head, tail) = self.cut();
        let header = self.function.add_block(Some(tail));
        self.terminate(head, Op::Jump(header));
        let cond = self.function.poison(Type::I1);
        let latch = self.terminate(header, Op::Branch { cond, targets: [header, tail] });
        let phis: Values = initial.iter().map(|&v| self.function.add_phi(header, self.ty(v), &[v, v])).collect();
        let (next, again) = self.fill(latch, |b| body(b, &phis));
        self.function.operands_mut(latch)[0] = again;
        for (&phi, &value) in phis.iter().zip(&next) {
            self.function.operands_mut(phi)[1] = value;
        }
        next
    }
}
