//! Threads of a block that talk through global memory, at addresses that are the same for all of them. Such loads can
//! go through AMD's scalar cache, which neither waits for stores nor sees them.

use warpsmith_ir::Type;

use super::Generator;
use super::places::{GLOBAL, Place, SHARED};
use super::values::Value;
use crate::case::{COUNTER_BYTES, MAILBOX_BYTES};

impl Generator {
    /// Some bytes of the block's mailbox that no other statement uses, if all its threads are here together.
    fn mailbox(&mut self, size: u32) -> Option<Place> {
        let offset = self.next_mailbox;
        if !self.function.is_uniform || offset + size > MAILBOX_BYTES {
            return None;
        }
        self.next_mailbox = (offset + size).next_multiple_of(16);
        let counters = self.value(Type::PTR, "%counters".into());
        let counter = self.offset(&counters, MAILBOX_BYTES, &self.value(Type::I32, "%block".into()), true);
        let whole = Place::new(counter, COUNTER_BYTES + MAILBOX_BYTES, 16, true, GLOBAL);
        let whole = self.in_space(&whole, self.dice.pick(&[0, GLOBAL]));
        Some(self.part(&whole, COUNTER_BYTES + offset, size))
    }

    pub fn thread(&self) -> Value {
        self.value(Type::I32, "%thread".into())
    }

    /// Runs `write` in the first thread of the block or in its last, which may be in another wave.
    fn in_one_thread(&mut self, write: impl FnOnce(&mut Self)) {
        let chosen = match self.dice.flip() {
            true => self.number(Type::I32, 0),
            false => self.binary_with("sub", &self.value(Type::I32, "%threads".into()), 1),
        };
        let is_chosen = self.compare("eq", &self.thread(), &chosen);
        let [side, join] = [(); 2].map(|()| self.label());
        self.branch(&is_chosen, &side, &join);
        self.begin(&side);
        self.divergently(write);
        self.jump(&join);
        self.begin(&join);
    }

    /// Keeps the lanes of a wave in step, at no cost and with no fence.
    fn wave_barrier(&mut self) {
        let call = self.intrinsic_call("amdgcn.wave.barrier", &[], Type::VOID, &[]);
        self.emit(call);
    }

    pub fn is_amdgcn(&self) -> bool {
        self.sm.is_none() && !self.is_r600
    }

    /// The cheapest thing that orders the accesses of the whole block.
    fn synchronize(&mut self) {
        if self.is_amdgcn() && self.threads <= self.wave_size && !self.dice.one_in(4) {
            self.wave_barrier();
        } else {
            self.barrier();
        }
    }

    /// `pivot = row[j]; row[thread] = x;`, where the pivot is wanted only later.
    pub fn read_then_write(&mut self) {
        let Some(row) = self.mailbox(4 * self.threads) else { return };
        let any = match self.dice.flip() {
            true => self.number(Type::I32, self.dice.below(self.threads)),
            false => self.load_from(&row, Type::I32),
        };
        let column = self.binary_with("urem", &any, self.threads);
        let [source, mine] = [column, self.thread()].map(|index| Place {
            size: 4,
            align: 4,
            ..row.through(self.offset(&row.pointer, 4, &index, true))
        });
        let pivot = self.load_from(&source, Type::I32);
        self.synchronize();
        let replacement = self.operand(Type::I32);
        self.store_to(&mine, &replacement);
        // The next trip of a loop around this reads the row again.
        if self.depth > 0 {
            self.synchronize();
        }
        self.publish(pivot);
    }

    /// One thread writes and all read, between barriers.
    pub fn broadcast(&mut self) {
        let ty = self.memory_type(16);
        let Some(cell) = self.mailbox(self.size(ty)) else { return };
        let before = self.load_from(&cell, ty);
        for _ in 0..self.dice.within(1..=2) {
            self.barrier();
            self.in_one_thread(|this| {
                let message = this.exact_operand(ty);
                this.store_to(&cell, &message);
            });
            self.barrier();
            let after = self.load_from(&cell, ty);
            self.publish(after);
        }
        self.publish(before);
    }

    fn block_scope(&self) -> &'static str {
        let scopes = match self.sm {
            Some(_) => ["", r#"syncscope("device") "#, r#"syncscope("block") "#],
            None => ["", r#"syncscope("agent") "#, r#"syncscope("workgroup") "#],
        };
        self.dice.pick(&scopes)
    }

    /// A word that is zero once this returns, in global or in shared memory.
    fn cleared_word(&mut self) -> Option<Value> {
        let mut word = self.mailbox(4).filter(|_| !self.is_r600)?.pointer;
        if self.dice.flip() {
            let name = self.fresh("@word");
            word = self.value(Type::pointer(SHARED), name);
            let definition = format!("{} = internal addrspace({SHARED}) global i32 undef, align 4", word.name);
            self.module_line(&word.name, definition);
        }
        self.barrier();
        self.in_one_thread(|this| this.emit(format_args!("store i32 0, {word}, align 4")));
        self.barrier();
        Some(word)
    }

    /// One thread writes and releases a flag, and all read once they have acquired it.
    pub fn signal(&mut self) {
        let Some(cell) = self.mailbox(4) else { return };
        let before = self.load_from(&cell, Type::I32);
        let Some(flag) = self.cleared_word() else { return };
        let scope = self.block_scope();
        let has_fences = self.dice.flip();
        let [release, acquire] = if has_fences { ["monotonic"; 2] } else { ["release", "acquire"] };
        self.in_one_thread(|this| {
            let message = this.operand(Type::I32);
            this.store_to(&cell, &message);
            if has_fences {
                this.emit(format_args!("fence {scope}release"));
            }
            this.emit(format_args!("store atomic i32 1, {flag} {scope}{release}, align 4"));
        });
        // The writer must not wait behind the lanes of its own wave.
        if self.is_amdgcn() {
            self.wave_barrier();
        }
        let [wait, done] = [(); 2].map(|()| self.label());
        self.jump(&wait);
        self.begin(&wait);
        let seen = self.perform(Type::I32, format_args!("load atomic i32, {flag} {scope}{acquire}, align 4"));
        let is_clear = self.compare_with("eq", &seen, 0);
        self.branch(&is_clear, &wait, &done);
        self.begin(&done);
        if has_fences {
            self.emit(format_args!("fence {scope}acquire"));
        }
        let after = self.load_from(&cell, Type::I32);
        self.publish(before);
        self.publish(after);
    }

    /// The first few threads add to a total under a spin lock, which each releases within the loop that takes it.
    pub fn critical_section(&mut self) {
        let Some(total) = self.mailbox(4) else { return };
        let Some(lock) = self.cleared_word() else { return };
        let scope = self.block_scope();
        let term = self.operand(Type::I32);
        let place_in_wave = self.binary_with("urem", &self.thread(), self.wave_size);
        let takes_part = self.compare_with("ult", &place_in_wave, 4);
        let [attempt, inside, latch, done] = [(); 4].map(|()| self.label());
        self.branch(&takes_part, &attempt, &done);

        self.begin(&attempt);
        let was = self.perform(Type::I32, format_args!("atomicrmw xchg {lock}, i32 1 {scope}acquire, align 4"));
        let is_taken = self.compare_with("eq", &was, 0);
        self.branch(&is_taken, &inside, &latch);
        self.begin(&inside);
        let old = self.load_from(&total, Type::I32);
        let new = self.binary("add", &old, &term);
        self.store_to(&total, &new);
        self.emit(format_args!("store atomic i32 0, {lock} {scope}release, align 4"));
        self.jump(&latch);
        self.begin(&latch);
        let is_done = match self.dice.flip() {
            true => self.phi(Type::I1, [(&self.number(Type::I1, 1), &inside), (&self.number(Type::I1, 0), &attempt)]),
            false => is_taken,
        };
        self.branch(&is_done, &done, &attempt);
        self.begin(&done);
    }
}
