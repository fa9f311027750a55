//! A function's constants. Each is interned, so equal ids are equal constants.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Function;
use crate::{Bits, Module, Node, Op, PrimaryMap, Symbol, Type, Value};

#[derive(Clone, Debug, Default)]
pub(super) struct Interner {
    scalars: FxHashMap<(Type, Bits), Value>,
    leaves: FxHashMap<(Type, Op), Value>,
    wide: FxHashMap<(Type, Box<[u32]>), Value>,
    aggregates: FxHashMap<(Type, Box<[Value]>), Value>,
}

impl Interner {
    pub(super) fn len(&self) -> usize {
        self.scalars.len() + self.leaves.len() + self.wide.len() + self.aggregates.len()
    }

    pub(super) fn renumber(&mut self, new: impl Fn(Value) -> Value) {
        let listless = self.scalars.values_mut().chain(self.leaves.values_mut()).chain(self.wide.values_mut());
        for value in listless {
            *value = new(*value);
        }
        let aggregates = std::mem::take(&mut self.aggregates).into_iter();
        self.aggregates = aggregates
            .map(|((ty, members), value)| ((ty, members.iter().copied().map(&new).collect()), new(value)))
            .collect();
    }

    /// Files the constants again after their types and symbols have been renumbered.
    pub(super) fn rekey(&mut self, nodes: &PrimaryMap<Value, Node>) {
        self.leaves = self.leaves.values().map(|&value| ((nodes[value].ty, nodes[value].op), value)).collect();
        let aggregates = std::mem::take(&mut self.aggregates).into_iter();
        self.aggregates = aggregates.map(|((_, members), value)| ((nodes[value].ty, members), value)).collect();
    }
}

/// The lowest `bits` bits set, for widths of 1 to 128.
pub const fn low_bits(bits: u32) -> u128 {
    u128::MAX >> (128 - bits)
}

/// The lowest `bits` bits as a signed number, for widths of 1 to 128.
pub const fn sign_extend(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)) as i128 >> (128 - bits)
}

impl Function {
    /// Interns a constant that holds no list: `Zero`, `Undef`, `Poison`, `Symbol`, `Asm` or `Metadata`.
    pub fn leaf(&mut self, ty: Type, op: Op) -> Value {
        if let Some(&value) = self.interned.leaves.get(&(ty, op)) {
            return value;
        }
        let value = self.create(Node::new(ty, op));
        self.interned.leaves.insert((ty, op), value);
        value
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.leaf(ty, Op::Undef)
    }

    pub fn poison(&mut self, ty: Type) -> Value {
        self.leaf(ty, Op::Poison)
    }

    pub fn zero(&mut self, ty: Type) -> Value {
        if ty.is_scalar() { self.constant(ty, 0) } else { self.leaf(ty, Op::Zero) }
    }

    /// The address of a symbol.
    pub fn symbol_address(&mut self, module: &Module, symbol: Symbol) -> Value {
        self.leaf(module.symbols[symbol].pointer_type(), Op::Symbol(symbol))
    }

    /// The scalar with these bits, cut or zero-extended to its width; for a vector type, that in every lane.
    #[inline]
    pub fn constant(&mut self, ty: Type, bits: u128) -> Value {
        let width = ty.lane_bits();
        if ty.is_vector() || width > 64 {
            return self.constant_from_words(ty, &[0, 32, 64, 96].map(|shift| (bits >> shift) as u32));
        }
        let bits = Bits::new(bits as u64 & u64::MAX.unbounded_shr(64 - width));
        let Self { nodes, places, interned, .. } = self;
        *interned.scalars.entry((ty, bits)).or_insert_with(|| {
            places.push(Default::default());
            nodes.push(Node::new(ty, Op::Scalar(bits)))
        })
    }

    /// Like [`Self::constant`], but sign-extended to any width.
    pub fn signed_constant(&mut self, ty: Type, number: i64) -> Value {
        if ty.lane_bits() <= 128 || number >= 0 {
            return self.constant(ty, i128::from(number) as u128);
        }
        let mut words = vec![u32::MAX; ty.lane_bits().div_ceil(32) as usize];
        words[..2].copy_from_slice(&[number as u32, (number >> 32) as u32]);
        self.constant_from_words(ty, &words)
    }

    /// Like [`Self::constant`], from any number of words, lowest first.
    pub fn constant_from_words(&mut self, ty: Type, words: &[u32]) -> Value {
        let width = ty.lane_bits();
        let word = |index: usize| words.get(index).copied().unwrap_or(0);
        if ty.is_vector() {
            let lane = self.constant_from_words(ty.element(), words);
            return self.splat(ty, lane);
        }
        if width <= 64 {
            return self.constant(ty, u128::from(word(0)) | u128::from(word(1)) << 32);
        }
        let mut words: Box<[u32]> = (0..width.div_ceil(32) as usize).map(word).collect();
        words[words.len() - 1] &= u32::MAX >> (width.wrapping_neg() % 32);
        let key = (ty, words);
        if let Some(&value) = self.interned.wide.get(&key) {
            return value;
        }
        let words = self.make_words(&key.1);
        let value = self.create(Node::new(ty, Op::Wide(words)));
        self.interned.wide.insert(key, value);
        value
    }

    /// A vector with one constant in every lane.
    pub fn splat(&mut self, ty: Type, lane: Value) -> Value {
        self.aggregate(ty, &SmallVec::<[Value; 16]>::from_elem(lane, ty.lanes() as usize))
    }

    /// A vector or aggregate of these constants.
    pub fn aggregate(&mut self, ty: Type, members: &[Value]) -> Value {
        if members.iter().all(|&member| self.is_zero(member)) {
            return self.leaf(ty, Op::Zero);
        }
        for filler in [Op::Poison, Op::Undef] {
            if members.iter().all(|&member| self[member].op == filler) {
                return self.leaf(ty, filler);
            }
        }
        let key = (ty, Box::from(members));
        if let Some(&value) = self.interned.aggregates.get(&key) {
            return value;
        }
        let list = self.make_list(members);
        let value = self.create(Node::new(ty, Op::Aggregate(list)));
        self.interned.aggregates.insert(key, value);
        value
    }

    /// Member `index`, of type `ty`, of a constant vector or aggregate; `None` if `whole` is not one.
    pub fn constant_member(&mut self, whole: Value, index: u32, ty: Type) -> Option<Value> {
        match self[whole].op {
            Op::Zero => Some(self.zero(ty)),
            op @ (Op::Undef | Op::Poison) => Some(self.leaf(ty, op)),
            Op::Aggregate(members) => self.list(&members).get(index as usize).copied(),
            _ => None,
        }
    }

    /// The bits of a scalar constant of at most 64 bits.
    #[inline]
    pub fn bits(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Scalar(bits) => Some(bits.get()),
            _ => None,
        }
    }

    /// An integer constant of at most 64 bits, as a signed number.
    #[inline]
    pub fn signed(&self, value: Value) -> Option<i64> {
        let bits = self.bits(value)?;
        let unused = 64 - self.ty(value).lane_bits();
        Some((bits.unbounded_shl(unused) as i64).unbounded_shr(unused))
    }

    /// The bits of a scalar constant of any width, if they fit in 128.
    #[inline]
    pub fn wide_bits(&self, value: Value) -> Option<u128> {
        match self[value].op {
            Op::Scalar(bits) => Some(bits.get().into()),
            Op::Wide(words) => {
                let words = self.words(words);
                let (low, high) = words.split_at(words.len().min(4));
                let join = |sum: u128, &word: &u32| sum << 32 | u128::from(word);
                high.iter().all(|&word| word == 0).then(|| low.iter().rev().fold(0, join))
            }
            _ => None,
        }
    }

    /// Like [`Self::wide_bits`], and also for a vector with one such constant in every lane.
    #[inline]
    pub fn splat_bits(&self, value: Value) -> Option<u128> {
        match self[value].op {
            Op::Zero if self.ty(value).is_vector() => Some(0),
            Op::Aggregate(lanes) if self.ty(value).is_vector() => {
                let lanes = self.list(&lanes);
                self.wide_bits(lanes[0]).filter(|_| lanes.iter().all(|&lane| lane == lanes[0]))
            }
            _ => self.wide_bits(value),
        }
    }

    /// Whether a value is a constant with every bit clear.
    pub fn is_zero(&self, value: Value) -> bool {
        self[value].op == Op::Zero || self.wide_bits(value) == Some(0)
    }

    pub fn is_undefined(&self, value: Value) -> bool {
        matches!(self[value].op, Op::Undef | Op::Poison)
    }
}
