//! Moving bits between registers: extending, truncating, and gathering any range of one shape into another.

use smallvec::SmallVec;
use warpsmith_ir::{CastOp, EntityRef, Op, Type, Value, fold, low_bits};

use super::shape::Shape;
use super::values::{Held, immediate};
use super::{NO_ROW, Operands, Selector};
use crate::machine::{Class, Comparison, Mnemonic, Opcode, Operand, Reg, Ty};

/// Some adjacent bits of one operand.
#[derive(Clone, Copy)]
struct Run {
    operand: Operand,
    class: Class,
    from: u32,
    bits: u32,
}

type Runs = SmallVec<[Run; 4]>;

impl Selector<'_> {
    /// An operand in another class. Its low bits stay, and any new ones are zero.
    pub(super) fn reclass(&mut self, operand: Operand, from: Class, to: Class) -> Operand {
        match (operand, from, to) {
            _ if from == to => operand,
            (Operand::Int(bits), ..) => immediate(bits.get() & low_bits(from.bits()) as u64, to.bits()),
            (_, Class::Pred, _) => {
                self.emit(Opcode::plain(Mnemonic::Selp, Ty::bits(to)), to, &[Operand::int(1), Operand::int(0), operand])
            }
            (_, _, Class::Pred) => {
                let source = self.in_register(operand, from);
                let lowest = self.emit(Opcode::plain(Mnemonic::And, Ty::bits(from)), from, &[source, Operand::int(1)]);
                self.emit(
                    Opcode::Setp { comparison: Comparison::Ne, ftz: false, ty: Ty::bits(from) },
                    to,
                    &[lowest, Operand::int(0)],
                )
            }
            _ => {
                let source = self.in_register(operand, from);
                self.emit(Opcode::convert(Ty::int(to.bits(), false), Ty::int(from.bits(), false)), to, &[source])
            }
        }
    }

    /// The low `width` bits of an operand, extended through the whole of a register of class `to`.
    pub(super) fn extend(&mut self, operand: Operand, width: u32, to: Class, signed: bool) -> Operand {
        self.extend_run(Run { operand, class: Class::holding(width), from: 0, bits: width }, to, signed)
    }

    fn extend_run(&mut self, run: Run, to: Class, signed: bool) -> Operand {
        let Run { operand, class, from, bits } = run;
        let whole = to.bits();
        let work = to.max(class).max(Class::B32);
        match (operand, from, bits) {
            _ if bits >= whole => self.lower_run(run, to),
            (Operand::Int(value), ..) if signed => immediate(value.get() >> from, bits),
            (Operand::Int(value), ..) => immediate(value.get() >> from & low_bits(bits) as u64, whole),
            _ if class == Class::Pred => {
                let uses = [Operand::int(if signed { -1 } else { 1 }), Operand::int(0), operand];
                self.emit(Opcode::plain(Mnemonic::Selp, Ty::bits(to)), to, &uses)
            }
            // `cvt` reads the low bits of a wider register.
            (_, 0, 8 | 16 | 32) => {
                let source = self.in_register(operand, class);
                self.emit(Opcode::convert(Ty::int(whole, signed), Ty::int(bits, signed)), to, &[source])
            }
            (_, 0, _) if !signed => {
                let source = self.reclass(operand, class, to);
                let uses = [self.in_register(source, to), Operand::int(low_bits(bits) as i64)];
                self.emit(Opcode::plain(Mnemonic::And, Ty::bits(to)), to, &uses)
            }
            _ => {
                let source = self.reclass(operand, class, work);
                let source = self.in_register(source, work);
                let ty = Ty::int(work.bits(), signed);
                let field = match from + bits == work.bits() {
                    true => self.emit(Opcode::plain(Mnemonic::Shr, ty), work, &[source, Operand::int(from.into())]),
                    false => self.emit(
                        Opcode::plain(Mnemonic::Bfe, ty),
                        work,
                        &[source, Operand::int(from.into()), Operand::int(bits.into())],
                    ),
                };
                self.reclass(field, work, to)
            }
        }
    }

    /// A value of at most 64 bits, in the register that it was cut from if there is one.
    fn origin(&mut self, value: Value) -> Run {
        let bits = self.width(value);
        if matches!(self.function[value].op, Op::Slice { .. } | Op::Cast { op: CastOp::Trunc, .. }) && bits > 1 {
            let (source, offset) = fold::locate_bits(self.function, self.types, value, 0, bits);
            // A load that was extended on the way has no row of its own.
            if self.row_of[source.index()] != NO_ROW {
                let held = self.held(source);
                let mut runs = Runs::new();
                self.runs(held, offset, bits, &mut runs);
                if let [only] = *runs
                    && (only.class <= Class::B32 || only.from == 0)
                {
                    return only;
                }
            }
        }
        Run { operand: self.operand(value), class: Class::holding(bits), from: 0, bits }
    }

    /// A narrow integer as a store takes it: the low bits of any register.
    pub(super) fn low_bits_of(&mut self, value: Value) -> (Operand, Class) {
        match self.origin(value) {
            Run { operand: operand @ Operand::Reg(_), class, from: 0, .. } => (operand, class),
            _ => (self.operand(value), self.class(value)),
        }
    }

    /// An integer or pointer of at most 64 bits, extended or truncated to `bits`.
    pub(super) fn resize(&mut self, value: Value, bits: u32, signed: bool) -> Operand {
        let width = self.width(value);
        let to = Class::holding(bits);
        let is_loaded_byte =
            width == 8 && matches!(self.function[value].op, Op::Load { access, .. } if !access.ordering.is_atomic());
        if bits <= width || is_loaded_byte && to == Class::B16 && !signed {
            let operand = self.operand(value);
            return self.reclass(operand, Class::holding(width), to);
        }
        let run = self.origin(value);
        self.extend_run(run, to, signed)
    }

    fn runs(&self, held: Held, mut offset: u32, bits: u32, runs: &mut Runs) {
        let end = offset + bits;
        while offset < end {
            let part = held.shape.part_at(offset);
            let operand = self.rows[(held.row + part.index) as usize];
            let bits = (part.start + part.bits).min(end) - offset;
            runs.push(Run { operand, class: Class::holding(part.bits), from: offset - part.start, bits });
            offset += bits;
        }
    }

    /// At most 64 bits from `offset` up, in one register.
    pub(super) fn gather(&mut self, held: Held, offset: u32, bits: u32) -> Operand {
        let mut runs = Runs::new();
        self.runs(held, offset, bits, &mut runs);
        self.assemble(&runs, bits)
    }

    /// The same bits, or the lowest of them, in another shape.
    pub(super) fn reshape(&mut self, held: Held, shape: Shape) -> Operands {
        shape.parts().map(|part| self.gather(held, part.start, part.bits)).collect()
    }

    /// The bits from `offset` up of `pieces`, laid end to end as in a `Concat`, in `shape`.
    pub(super) fn gather_value(&mut self, pieces: &[Value], offset: u32, shape: Shape) -> Operands {
        let step = self.width(pieces[0]);
        let mut gathered = Operands::new();
        for part in shape.parts() {
            let mut at = offset + part.start;
            let end = offset + part.start + part.bits;
            let mut runs = Runs::new();
            while at < end {
                let piece = pieces[(at / step) as usize];
                let within = at % step;
                let bits = (step - within).min(end - at);
                // Bytes come straight from the registers that held them, so that one `prmt` can pick them.
                let origin = (bits == 8 && part.bits > 16)
                    .then(|| fold::locate_bits(self.function, self.types, piece, within, bits));
                let (source, within) =
                    origin.filter(|&(source, _)| self.row_of[source.index()] != NO_ROW).unwrap_or((piece, within));
                let held = self.held(source);
                self.runs(held, within, bits, &mut runs);
                at += bits;
            }
            gathered.push(self.assemble(&runs, part.bits));
        }
        gathered
    }

    fn assemble(&mut self, runs: &[Run], bits: u32) -> Operand {
        let class = Class::holding(bits);
        if let [only] = *runs {
            return self.lower_run(only, class);
        }
        let unit = runs[0].bits;
        if matches!(unit, 16 | 32) && bits == class.bits() && runs.iter().all(|run| run.bits == unit) {
            let narrow = Class::holding(unit);
            let pieces: Operands = runs
                .iter()
                .map(|&run| {
                    let piece = self.lower_run(run, narrow);
                    self.in_register(piece, narrow)
                })
                .collect();
            return self.emit(Opcode::Pack(Ty::bits(class)), class, &pieces);
        }
        let boundary = (1..runs.len()).find(|&count| runs[..count].iter().map(|run| run.bits).sum::<u32>() == 32);
        if let Some((low, high)) = boundary.map(|count| runs.split_at(count)) {
            let halves = [(low, 32), (high, bits - 32)].map(|(runs, bits)| {
                let half = self.assemble(runs, bits);
                let half = self.reclass(half, Class::holding(bits), Class::B32);
                self.in_register(half, Class::B32)
            });
            return self.emit(Opcode::Pack(Ty::B64), class, &halves);
        }
        let work = class.max(Class::B32);
        let word = self.permute(runs).filter(|_| work == Class::B32).unwrap_or_else(|| self.insert_fields(runs, work));
        self.reclass(word, work, class)
    }

    /// One `prmt`, if the runs are up to four whole bytes of at most two 32-bit registers, or can be packed into two.
    fn permute(&mut self, runs: &[Run]) -> Option<Operand> {
        if runs.len() <= 4 && runs.iter().all(|run| run.bits == 8) && runs.iter().any(|run| run.class == Class::B16) {
            let words: Operands = runs
                .chunks(2)
                .map(|pair| {
                    let lanes = [pair[0], pair[pair.len() - 1]].map(|run| {
                        let lane = self.lower_run(run, Class::B16);
                        self.in_register(lane, Class::B16)
                    });
                    self.emit(Opcode::Pack(Ty::B32), Class::B32, &lanes)
                })
                .collect();
            return Some(self.emit(
                Opcode::plain(Mnemonic::Prmt, Ty::B32),
                Class::B32,
                &[words[0], words[words.len() - 1], Operand::int(0x6420)],
            ));
        }
        let mut sources = SmallVec::<[Operand; 2]>::new();
        let mut selector = 0;
        let mut nibble = 0;
        for run in runs {
            if run.class != Class::B32
                || run.operand.reg().is_none()
                || (run.from | run.bits) % 8 != 0
                || nibble + run.bits / 8 > 4
            {
                return None;
            }
            if !sources.contains(&run.operand) {
                sources.push(run.operand);
            }
            let source = sources.iter().position(|&source| source == run.operand).filter(|&source| source < 2)? as u32;
            for byte in run.from / 8..(run.from + run.bits) / 8 {
                selector |= (4 * source + byte) << (4 * nibble);
                nibble += 1;
            }
        }
        let uses = [sources[0], sources[sources.len() - 1], Operand::int(selector.into())];
        Some(self.emit(Opcode::plain(Mnemonic::Prmt, Ty::B32), Class::B32, &uses))
    }

    fn insert_fields(&mut self, runs: &[Run], class: Class) -> Operand {
        let mut word = self.lower_run(runs[0], class);
        let mut position = runs[0].bits;
        for &run in &runs[1..] {
            let field = self.lower_run(run, class);
            let uses = [
                self.plain(field, class),
                self.plain(word, class),
                Operand::int(position.into()),
                Operand::int(run.bits.into()),
            ];
            word = self.emit(Opcode::plain(Mnemonic::Bfi, Ty::bits(class)), class, &uses);
            position += run.bits;
        }
        word
    }

    /// A run moved to the bottom of a register of class `to`, with junk above it.
    fn lower_run(&mut self, run: Run, to: Class) -> Operand {
        let Run { operand, class, from, bits } = run;
        if let Operand::Int(value) = operand {
            return immediate(value.get() >> from, bits);
        }
        if class == to && from == 0 {
            return operand;
        }
        let source = self.in_register(operand, class);
        let half = class.bits() / 2;
        let in_one_half = class >= Class::B32 && from / half == (from + bits - 1) / half;
        if in_one_half && (class == Class::B64 && to < class || bits == half) {
            let operand = self.halves(source, class)[(from / half) as usize].into();
            return self.lower_run(Run { operand, class: Class::holding(half), from: from % half, bits }, to);
        }
        let lowered = match from {
            0 => source,
            _ => self.emit(
                Opcode::plain(Mnemonic::Shr, Ty::int(class.bits(), false)),
                class,
                &[source, Operand::int(from.into())],
            ),
        };
        self.reclass(lowered, class, to)
    }

    fn halves(&mut self, whole: Operand, class: Class) -> [Reg; 2] {
        let key = whole.reg().expect("only registers are unpacked");
        if let Some(&halves) = self.halves.get(&key) {
            return halves;
        }
        let halves = [(); 2].map(|()| self.fresh(Class::holding(class.bits() / 2)));
        self.push(Opcode::Unpack(Ty::bits(class)), &halves.map(Operand::Reg), &[whole]);
        self.halves.insert(key, halves);
        halves
    }

    /// A value's bits, zero-extended or truncated to one register of any class, 128 bits included.
    pub(super) fn in_one_register(&mut self, value: Value, class: Class) -> Operand {
        let held = self.held(value);
        let limb =
            |this: &mut Self, start: u32, class: Class| match held.shape.bits.saturating_sub(start).min(class.bits()) {
                0 => Operand::int(0),
                bits => {
                    let gathered = this.gather(held, start, bits);
                    this.extend(gathered, bits, class, false)
                }
            };
        if class != Class::B128 {
            let operand = limb(self, 0, class);
            return self.in_register(operand, class);
        }
        let limbs = [0, 64].map(|start| {
            let operand = limb(self, start, Class::B64);
            self.in_register(operand, Class::B64)
        });
        self.emit(Opcode::Pack(Ty::B128), class, &limbs)
    }

    /// The row of a `ty` whose bits are the lowest of one register, or that register's and zeros.
    pub(super) fn out_of_one_register(&mut self, register: Operand, class: Class, ty: Type) -> Operands {
        let shape = Shape::of(self.types, ty);
        let mut limbs = Operands::new();
        if class == Class::B128 {
            limbs.extend(self.halves(register, class).map(Operand::Reg));
        } else {
            limbs.push(register);
        }
        let chunk = class.bits().min(64);
        limbs.resize(limbs.len().max(shape.bits.div_ceil(chunk) as usize), Operand::int(0));
        let held = self.hold(&limbs, Shape::even(limbs.len() as u32 * chunk, chunk));
        self.reshape(held, shape)
    }
}
