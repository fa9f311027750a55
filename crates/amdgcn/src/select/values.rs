//! The rows of dwords that values have, constants included.

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use warpsmith_ir::{EntityRef, Op, Symbol, Type, Value};
use warpsmith_passes::analysis::chains::takes_over_row;

use super::alu::pair_of;
use super::bits::Piece;
use super::{Dwords, Pair, Selector};
use crate::isa::{Form, Opcode};
use crate::machine::{Dword, File, Inst, Mods};
use crate::space;

const NO_ROW: u32 = u32::MAX;

pub struct Rows {
    /// Where each value's row starts in `dwords`, once it has one.
    starts: Vec<u32>,
    dwords: Vec<Dword>,
    /// For each aggregate type, where each member's dwords start. The last entry is their count.
    member_starts: FxHashMap<Type, Box<[u32]>>,
}

impl Rows {
    pub fn for_values(count: usize) -> Self {
        Self { starts: vec![NO_ROW; count], dwords: Vec::with_capacity(2 * count), member_starts: FxHashMap::default() }
    }
}

impl Selector<'_> {
    /// The dwords of a value as it is stored or passed, where an `i1` is a dword like any other integer.
    pub(super) fn data_count(&mut self, ty: Type) -> usize {
        match ty {
            _ if ty.is_aggregate() => self.member_start(ty, u32::MAX),
            _ if ty.is_data() => self.types.bits(ty).div_ceil(32) as usize,
            _ => 0,
        }
    }

    pub(super) fn row_count(&mut self, ty: Type) -> usize {
        if ty == Type::I1 { self.subtarget.mask_dwords() } else { self.data_count(ty) }
    }

    /// Where the dwords of an aggregate's member start; past the last member, how many dwords there are.
    pub(super) fn member_start(&mut self, ty: Type, index: u32) -> usize {
        if self.types.size(ty) == 0 {
            return 0;
        }
        if !self.rows.member_starts.contains_key(&ty) {
            let mut starts = vec![0];
            for member in self.types.aggregate(ty).members() {
                starts.push(starts[starts.len() - 1] + self.data_count(member) as u32);
            }
            self.rows.member_starts.insert(ty, starts.into());
        }
        let starts = &self.rows.member_starts[&ty];
        starts[(index as usize).min(starts.len() - 1)] as usize
    }

    /// Gives a value its row. Dwords that it has no use for are dropped, and any that are missing are undefined.
    #[inline]
    pub(super) fn define(&mut self, value: Value, dwords: &[Dword]) {
        let start = self.rows.dwords.len();
        let count = self.row_count(self.ty(value));
        self.rows.starts[value.index()] = start as u32;
        self.rows.dwords.extend_from_slice(dwords);
        self.rows.dwords.resize(start + count, Dword::Undefined);
    }

    #[inline]
    pub(super) fn row(&mut self, value: Value) -> Dwords {
        let start = self.rows.starts[value.index()];
        let count = self.row_count(self.ty(value));
        match (start, self.ty(value)) {
            (NO_ROW, Type::I1) => {
                smallvec![Dword::Constant(u32::from(self.function.bits(value) == Some(1)).wrapping_neg()); count]
            }
            (NO_ROW, _) => self.constant(value),
            _ => Dwords::from_slice(&self.rows.dwords[start as usize..][..count]),
        }
    }

    /// A member's row is a part of the whole's. A constant has no row, so only the member's dwords are kept.
    pub(super) fn extract_member(&mut self, value: Value, whole: Value, index: u32) {
        let offset = self.member_start(self.ty(whole), index);
        let start = match self.rows.starts[whole.index()] {
            NO_ROW => {
                let dwords = self.constant(whole);
                let count = self.data_count(self.ty(value));
                self.rows.dwords.extend_from_slice(&dwords[offset..][..count]);
                self.rows.dwords.len() - count
            }
            row => row as usize + offset,
        };
        if self.ty(value) == Type::I1 {
            let mask = self.mask_of_bit(self.rows.dwords[start]);
            self.define(value, &mask);
        } else {
            self.rows.starts[value.index()] = start as u32;
        }
    }

    pub(super) fn insert_member(&mut self, value: Value, [whole, member]: [Value; 2], index: u32) {
        if takes_over_row(self.function, whole, self.analyses.uses[whole] == 1) {
            self.rows.starts[value.index()] = self.rows.starts[whole.index()];
        } else {
            let copy = self.row(whole);
            self.define(value, &copy);
        }
        let start = self.rows.starts[value.index()] as usize + self.member_start(self.ty(value), index);
        let new = self.data(member);
        self.rows.dwords[start..][..new.len()].copy_from_slice(&new);
    }

    /// The first dword of a value.
    #[inline]
    pub(super) fn dword(&mut self, value: Value) -> Dword {
        self.pair(value)[0]
    }

    #[inline]
    pub(super) fn pair(&mut self, value: Value) -> Pair {
        match self.rows.starts[value.index()] {
            NO_ROW => pair_of(&self.row(value)),
            start => {
                let count = self.row_count(self.ty(value));
                pair_of(&self.rows.dwords[start as usize..][..count])
            }
        }
    }

    /// A value as data.
    pub(super) fn data(&mut self, value: Value) -> Dwords {
        if self.ty(value) == Type::I1 { smallvec![self.bit(value)] } else { self.row(value) }
    }

    /// The row of a value that has come as data.
    pub(super) fn row_from_data(&mut self, ty: Type, data: Dwords) -> Dwords {
        if ty == Type::I1 { self.mask_of_bit(data[0]).into_iter().collect() } else { data }
    }

    fn constant(&mut self, value: Value) -> Dwords {
        let node = self.function[value];
        let function = self.function;
        let count = self.data_count(node.ty);
        match node.op {
            Op::Scalar(bits) => {
                // A narrow negative number is more likely to be inline if the junk above it is its sign.
                let signed = function.signed(value).filter(|number| node.ty.is_int() && (-16..0).contains(number));
                let bits = signed.map_or(bits.get(), |number| number as u64);
                (0..count as u32).map(|index| Dword::Constant(bits.unbounded_shr(32 * index) as u32)).collect()
            }
            Op::Wide(dwords) => function.words(dwords).iter().map(|&dword| dword.into()).collect(),
            Op::Zero => smallvec![Dword::ZERO; count],
            Op::Symbol(symbol) => self.address_of(symbol),
            Op::Aggregate(ref members) if node.ty.is_vector() => {
                let bits = self.types.lane_bits(node.ty);
                let lanes: Vec<Piece> =
                    function.list(members).iter().map(|&lane| (self.constant(lane), bits)).collect();
                self.concatenate(&lanes)
            }
            Op::Aggregate(ref members) => {
                function.list(members).iter().flat_map(|&member| self.constant(member)).collect()
            }
            _ => smallvec![Dword::Undefined; count],
        }
    }

    fn address_of(&mut self, symbol: Symbol) -> Dwords {
        let data = &self.module.symbols[symbol];
        if data.address_space == space::SHARED {
            return smallvec![self.program.lds.address(self.function.symbol, symbol).into()];
        }
        if data.address_space == space::REGION {
            return smallvec![self.gds_address(symbol)];
        }
        let through_got = crate::emit::is_in_table(data);
        let mods = Mods::from(Form::Address { symbol, through_got });
        let key = (Opcode::Address, mods, [Dword::Undefined; 5]);
        if let Some([address, _]) = self.reused(&key) {
            return address.into_iter().collect();
        }
        if !through_got && let Some(address) = self.before_loop(Opcode::Address, mods, &[], 2) {
            return address.into_iter().collect();
        }
        let mut address = self.fresh_row(File::Scalar, 2);
        self.insts.push(Inst::new(Opcode::Address, mods, &[&address], &[]));
        if through_got {
            address = self.invariant_load(pair_of(&address), 0, 2);
        }
        self.remember(key, [pair_of(&address); 2]);
        address
    }
}
