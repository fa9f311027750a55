//! An initializer as the bytes that it puts in memory, and the addresses that the loader must fill in.

use warpsmith_ir::{
    BinaryOp, CastOp, Const, ConstKind, Constant, Module, Result, Symbol, Type, ensure, error, fold, limits, low_bits,
    sign_extend,
};

/// The address space that contains the others, on every target that has one.
const GENERIC: u32 = 0;

/// For an address space, the bits of a generic null that has been cast to it.
pub type Nulls = fn(u32) -> u128;

/// A symbol's address plus a constant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Address {
    pub symbol: Symbol,
    /// Whether it is the generic address rather than the one in the symbol's own space.
    pub generic: bool,
    pub addend: i64,
}

/// Some of an address's bytes, at `offset` in the image.
pub struct Relocation {
    pub offset: u64,
    pub address: Address,
    pub bytes: std::ops::Range<u32>,
}

/// Bytes past the end of `bytes` are zero.
#[derive(Default)]
pub struct Image {
    pub bytes: Vec<u8>,
    /// In the order of their offsets.
    pub relocations: Vec<Relocation>,
}

/// A scalar as the loader can compute it.
enum Linked {
    Number(u128),
    /// These bytes of an address, zero-extended.
    Address(Address, std::ops::Range<u32>),
}

impl Image {
    pub fn of(module: &Module, initializer: Const) -> Result<Self> {
        Self::with_nulls(module, initializer, |_| 0)
    }

    pub fn with_nulls(module: &Module, initializer: Const, nulls: Nulls) -> Result<Self> {
        let mut image = Self::default();
        image.place(module, initializer, 0, nulls)?;
        Ok(image)
    }

    fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let bytes = &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
        if !bytes.is_empty() {
            self.reach(offset + bytes.len() as u64)?;
            for (old, new) in self.bytes[offset as usize..].iter_mut().zip(bytes) {
                *old |= new;
            }
        }
        Ok(())
    }

    fn reach(&mut self, end: u64) -> Result<()> {
        ensure!(end <= limits::INPUT_BYTES, "the initializer is past the limit of {} bytes", limits::INPUT_BYTES);
        self.bytes.resize(self.bytes.len().max(end as usize), 0);
        Ok(())
    }

    /// Puts a constant at a bit offset, which only the lanes of a vector leave unaligned.
    fn place(&mut self, module: &Module, constant: Const, bit: u64, nulls: Nulls) -> Result<()> {
        let types = &module.types;
        let Constant { ty, kind } = &module.constants[constant];
        match kind {
            ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => Ok(()),
            _ if types.store_size(*ty) == 0 => Ok(()),
            ConstKind::Data(bytes) => self.write(bit / 8, bytes),
            ConstKind::Cast(CastOp::Bitcast, inner) => self.place(module, *inner, bit, nulls),
            ConstKind::Wide(words) => {
                words.iter().zip(0..).try_for_each(|(&word, index)| self.write_bits(bit + 32 * index, word.into()))
            }
            ConstKind::Aggregate(members) => members.iter().zip(0..).try_for_each(|(&member, index)| {
                let start = if ty.is_vector() {
                    index * u64::from(types.lane_bits(*ty))
                } else {
                    8 * types.member_offset(*ty, index)
                };
                self.place(module, member, bit + start, nulls)
            }),
            _ => match evaluate(module, constant, nulls)? {
                Linked::Number(number) => {
                    self.write_bits(bit, number as u64)?;
                    self.write_bits(bit + 64, (number >> 64) as u64)
                }
                Linked::Address(address, bytes) => {
                    self.reach(bit / 8 + bytes.len() as u64)?;
                    self.relocations.push(Relocation { offset: bit / 8, address, bytes });
                    Ok(())
                }
            },
        }
    }

    fn write_bits(&mut self, bit: u64, value: u64) -> Result<()> {
        self.write(bit / 8, &(u128::from(value) << (bit % 8)).to_le_bytes())
    }
}

fn evaluate(module: &Module, constant: Const, nulls: Nulls) -> Result<Linked> {
    let Constant { ty, ref kind } = module.constants[constant];
    let width = module.types.bits(ty);
    let refusal =
        || error!("the initializer is not a constant, or one address plus a constant, so no loader can compute it");
    ensure!(ty.is_scalar() && width <= 128, "{}", refusal());
    let whole = |address: Address, bytes: &std::ops::Range<u32>| {
        (*bytes == (0..width / 8)).then_some(address).ok_or_else(refusal)
    };
    let shifted = |address: Address, by: i64| {
        Linked::Address(Address { addend: address.addend.wrapping_add(by), ..address }, 0..width / 8)
    };
    let linked = match *kind {
        ConstKind::Scalar(bits) => Linked::Number(bits.into()),
        ConstKind::Wide(ref words) => {
            Linked::Number(words.iter().rev().fold(0, |sum, &word| sum << 32 | u128::from(word)))
        }
        ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => Linked::Number(0),
        ConstKind::Symbol(symbol) => Linked::Address(Address { symbol, generic: false, addend: 0 }, 0..width / 8),
        ConstKind::PtrAdd(base, offset) => match evaluate(module, base, nulls)? {
            Linked::Number(number) => Linked::Number(number.wrapping_add_signed(offset.into())),
            Linked::Address(address, bytes) => shifted(whole(address, &bytes)?, offset),
        },
        ConstKind::Cast(op, inner) => match (op, evaluate(module, inner, nulls)?) {
            (CastOp::SExt, Linked::Number(number)) => {
                Linked::Number(sign_extend(number, module.types.bits(module.constants[inner].ty)) as u128)
            }
            (CastOp::AddrSpaceCast, Linked::Number(number)) => {
                let null_of = |ty: Type| nulls(ty.address_space().unwrap_or(GENERIC));
                let null = null_of(module.constants[inner].ty);
                // In such a space any other number is an offset, whose generic address only the running code knows.
                ensure!(number == null || null == 0, "{}", refusal());
                Linked::Number(if number == null { null_of(ty) } else { number })
            }
            (CastOp::AddrSpaceCast, Linked::Address(address, _)) => {
                let source_space = module.symbols[address.symbol].address_space;
                // Functions are generic, and a global pointer to one has the same bits.
                let generic = ty.address_space() != Some(source_space) && source_space != GENERIC;
                ensure!(
                    !generic || ty.address_space() == Some(GENERIC),
                    "the initializer casts an address to a space that it is not in"
                );
                Linked::Address(Address { generic, ..address }, 0..width / 8)
            }
            (CastOp::Trunc | CastOp::ZExt | CastOp::PtrToInt | CastOp::IntToPtr | CastOp::Bitcast, linked) => linked,
            _ => return Err(refusal()),
        },
        ConstKind::Binary(op, [left, right]) => {
            match (op, evaluate(module, left, nulls)?, evaluate(module, right, nulls)?) {
                (_, Linked::Number(a), Linked::Number(b)) => {
                    Linked::Number(fold::integer_binary(op, width, a, b).unwrap_or(0))
                }
                (BinaryOp::Add, Linked::Address(address, bytes), Linked::Number(by))
                | (BinaryOp::Add, Linked::Number(by), Linked::Address(address, bytes)) => {
                    shifted(whole(address, &bytes)?, sign_extend(by, width) as i64)
                }
                (BinaryOp::Sub, Linked::Address(address, bytes), Linked::Number(by)) => {
                    shifted(whole(address, &bytes)?, (sign_extend(by, width) as i64).wrapping_neg())
                }
                (BinaryOp::Sub, Linked::Address(a, a_bytes), Linked::Address(b, b_bytes))
                    if (a.symbol, a.generic) == (b.symbol, b.generic) =>
                {
                    Linked::Number(
                        i128::from(whole(a, &a_bytes)?.addend.wrapping_sub(whole(b, &b_bytes)?.addend)) as u128
                    )
                }
                (BinaryOp::LShr, Linked::Address(address, bytes), Linked::Number(by))
                    if by % 8 == 0 && by / 8 < bytes.len() as u128 =>
                {
                    Linked::Address(address, bytes.start + by as u32 / 8..bytes.end)
                }
                _ => return Err(refusal()),
            }
        }
        ConstKind::Data(_) | ConstKind::Aggregate(_) => return Err(refusal()),
    };
    Ok(match linked {
        Linked::Number(number) => Linked::Number(number & low_bits(width)),
        Linked::Address(..) if !width.is_multiple_of(8) => return Err(refusal()),
        Linked::Address(address, bytes) => {
            Linked::Address(address, bytes.start..bytes.end.min(bytes.start + width / 8))
        }
    })
}
