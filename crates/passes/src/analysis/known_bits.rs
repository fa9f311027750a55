//! What is known of an integer or pointer without running the code: bits that are always clear or set, and a bound.
//!
//! Facts hold wherever the value is not poison. They are worked out on demand, to a fixed depth, and remembered.

mod edges;
mod magnitude;
mod memo;

use rustc_hash::FxHashMap;
use warpsmith_ir::{
    Align, BinaryOp, CastOp, Flags, Function, Intrinsic, Module, Node, Op, Value, low_bits, sign_extend,
};

use self::memo::Memo;

const DEPTH: u32 = 12;

/// Facts about a value of at most 64 bits. Of any other value, nothing is known.
#[derive(Clone, Copy, Debug)]
pub struct Known {
    /// Includes every bit above the width.
    pub zeros: u64,
    pub ones: u64,
    /// No less than the value, read as unsigned.
    pub max: u64,
}

impl Known {
    const NOTHING: Self = Self { zeros: 0, ones: 0, max: u64::MAX };

    fn exactly(bits: u64) -> Self {
        Self { zeros: !bits, ones: bits, max: bits }
    }

    fn at_most(max: u64) -> Self {
        Self { max, ..Self::NOTHING }
    }

    fn multiple_of(log2: u32) -> Self {
        Self { zeros: !u64::MAX.unbounded_shl(log2), ..Self::NOTHING }
    }

    /// What holds if both do.
    fn and(self, other: Self) -> Self {
        Self { zeros: self.zeros | other.zeros, ones: self.ones | other.ones, max: self.max.min(other.max) }
    }

    /// What holds if either does.
    fn or(self, other: Self) -> Self {
        Self { zeros: self.zeros & other.zeros, ones: self.ones & other.ones, max: self.max.max(other.max) }
    }

    /// Cuts the facts to a width, and lets the bound and the bits sharpen each other.
    fn settled(self, width: u32) -> Self {
        let mask = low_bits(width) as u64;
        let max = self.max.min(!self.zeros & mask);
        let zeros = self.zeros | !u64::MAX.unbounded_shr(max.leading_zeros());
        // Facts that contradict each other describe poison, and then any will do.
        Self { zeros, ones: self.ones & !zeros, max }
    }

    pub fn trailing_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    /// Whether the value is below two to this power.
    pub fn fits(self, bits: u32) -> bool {
        self.max.unbounded_shr(bits) == 0
    }

    fn sum(self, other: Self) -> Self {
        // A carry is known where the least and the greatest sum agree on it.
        let greatest = (!self.zeros).wrapping_add(!other.zeros);
        let least = self.ones.wrapping_add(other.ones);
        let carries = !(greatest ^ self.zeros ^ other.zeros) | (least ^ self.ones ^ other.ones);
        let known = (self.zeros | self.ones) & (other.zeros | other.ones) & carries;
        Self { zeros: !greatest & known, ones: least & known, max: self.max.saturating_add(other.max) }
    }

    fn product(self, other: Self) -> Self {
        Self {
            max: self.max.saturating_mul(other.max),
            ..Self::multiple_of(self.trailing_zeros() + other.trailing_zeros())
        }
    }

    /// The facts of the value sign-extended from `width` to 64 bits.
    fn signed(self, width: u32) -> Self {
        let extend = |bits: u64| sign_extend(bits.into(), width) as u64;
        if self.fits(width - 1) {
            self
        } else {
            Self { zeros: extend(self.zeros), ones: extend(self.ones), max: u64::MAX }
        }
    }
}

pub struct KnownBits<'a> {
    module: &'a Module,
    memo: Memo<Known>,
    /// For [`Self::magnitude`].
    magnitudes: Memo<u64>,
    /// The low bits of some values that the caller knows to be clear.
    assumed_zeros: FxHashMap<Value, u32>,
}

impl<'a> KnownBits<'a> {
    pub fn new(module: &'a Module) -> Self {
        Self { module, memo: Memo::new(), magnitudes: Memo::new(), assumed_zeros: FxHashMap::default() }
    }

    /// For when an instruction has lost flags, on which any fact may rest.
    pub fn forget(&mut self) {
        self.memo.clear();
        self.magnitudes.clear();
    }

    /// From now on a value has this many low zeros, besides those that can be worked out. Returns the number before.
    pub fn assume_low_zeros(&mut self, value: Value, zeros: u32) -> u32 {
        self.forget();
        self.assumed_zeros.insert(value, zeros).unwrap_or(0)
    }

    pub fn of(&mut self, function: &Function, value: Value) -> Known {
        self.at_depth(function, value, DEPTH)
    }

    /// Whether an integer's sign bit is clear.
    pub fn is_non_negative(&mut self, function: &Function, value: Value) -> bool {
        let ty = function.ty(value);
        ty.is_int() && ty.lane_bits() <= 64 && self.of(function, value).fits(ty.lane_bits() - 1)
    }

    /// An instruction's wrap flags, with those that its operands' facts prove. An `or` with no carries has both.
    pub fn wrap_flags(&mut self, function: &Function, value: Value) -> Flags {
        const BOTH: Flags = Flags::NUW.union(Flags::NSW);
        let Node { op: Op::Binary { op, args }, ty, flags } = function[value] else { return Flags::empty() };
        if flags.contains(BOTH) || flags.contains(Flags::DISJOINT) {
            return BOTH;
        }
        if !ty.is_int() || ty.lane_bits() > 64 {
            return flags & BOTH;
        }
        let [a, b] = args.map(|arg| self.of(function, arg));
        let width = ty.lane_bits();
        let greatest = match op {
            BinaryOp::Or => return if a.zeros | b.zeros == u64::MAX { BOTH } else { Flags::empty() },
            BinaryOp::Add => u128::from(a.max) + u128::from(b.max),
            BinaryOp::Mul => u128::from(a.max) * u128::from(b.max),
            BinaryOp::Shl => u128::from(a.max) << b.max.min(64),
            _ => u128::MAX,
        };
        let mut proved = flags & BOTH;
        let non_negative = a.fits(width - 1) && b.fits(width - 1);
        if greatest >> width == 0 || non_negative && flags.contains(Flags::NSW) && op != BinaryOp::Sub {
            proved |= Flags::NUW;
        }
        let adds_a_negative = op == BinaryOp::Add && a.fits(width - 1) && b.ones >> (width - 1) == 1;
        if non_negative && (greatest >> (width - 1) == 0 || op == BinaryOp::Sub) || adds_a_negative {
            proved |= Flags::NSW;
        }
        let may_be_small = matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl)
            && width >= 32
            && !non_negative
            && !proved.contains(Flags::NSW);
        if may_be_small && self.exact_magnitude(function, op, args, DEPTH).is_some_and(|most| most >> (width - 1) == 0)
        {
            proved |= Flags::NSW;
        }
        proved
    }

    fn at_depth(&mut self, function: &Function, value: Value, depth: u32) -> Known {
        let value = function.resolve(value);
        let node = &function[value];
        let width = self.module.types.bits(function.ty(value));
        match node.op {
            _ if node.ty.is_float() || !node.ty.is_scalar() || width > 64 => return Known::NOTHING,
            Op::Scalar(bits) => return Known::exactly(bits.get()),
            _ if let Some(known) = self.memo.get(value) => return known,
            _ if depth == 0 => return Known::NOTHING.settled(width),
            _ => {}
        }
        // A cycle through a phi finds this.
        self.memo.set(function, value, Known::NOTHING.settled(width));
        let mut known = self.derive(function, value, width, depth - 1);
        if !self.assumed_zeros.is_empty()
            && let Some(&zeros) = self.assumed_zeros.get(&value)
        {
            known = known.and(Known::multiple_of(zeros));
        }
        let known = known.settled(width);
        self.memo.update(value, known);
        known
    }

    fn derive(&mut self, function: &Function, value: Value, width: u32, depth: u32) -> Known {
        let module = self.module;
        let node = &function[value];
        let width_of = |value: Value| module.types.bits(function.ty(value));
        let aligned = |align: Option<Align>| Known::multiple_of(align.map_or(0, |align| align.bytes().ilog2()));
        let stated = || {
            module.stated_range(function, value).filter(|range| range.start < range.end).map_or(
                Known::NOTHING,
                |range| {
                    if range.end - range.start == 1 {
                        Known::exactly(range.start)
                    } else {
                        Known::at_most(range.end - 1)
                    }
                },
            )
        };
        let mut of = |value: Value| self.at_depth(function, value, depth);
        match node.op {
            Op::Binary { op, args: [a, b] } => binary(op, node.flags, of(a), of(b), width),
            Op::PtrAdd { args: [base, index], stride } => {
                Known::multiple_of(of(base).trailing_zeros().min(of(index).trailing_zeros() + stride.trailing_zeros()))
            }
            Op::Cast { op: CastOp::ZExt, arg } if node.flags.contains(Flags::NNEG) => {
                of(arg).and(Known::at_most(low_bits(width_of(arg)) as u64 >> 1))
            }
            Op::Cast { op: CastOp::Trunc | CastOp::ZExt | CastOp::PtrToInt | CastOp::IntToPtr, arg } => of(arg),
            Op::Cast { op: CastOp::SExt, arg } => of(arg).signed(width_of(arg)),
            // Each space's window in the generic one is aligned far more than any access needs.
            Op::Cast { op: CastOp::AddrSpaceCast, arg } => Known::multiple_of(of(arg).trailing_zeros().min(8)),
            Op::Select([_, a, b]) => of(a).or(of(b)),
            Op::Intrinsic { id, args } => match (id, function.list(&args)) {
                (Intrinsic::Ctpop | Intrinsic::Ctlz | Intrinsic::Cttz, _) => Known::at_most(width.into()),
                (Intrinsic::PtrMask, &[ptr, mask]) => {
                    Known::multiple_of(of(ptr).trailing_zeros().max(of(mask).trailing_zeros()))
                }
                (Intrinsic::UMin, &[a, b]) => of(a).or(of(b)).and(Known::at_most(of(a).max.min(of(b).max))),
                (Intrinsic::SMax, &[a, b]) if of(a).fits(width - 1) || of(b).fits(width - 1) => {
                    of(a).or(of(b)).and(Known::at_most(low_bits(width) as u64 >> 1))
                }
                (Intrinsic::UMax | Intrinsic::SMin | Intrinsic::SMax, &[a, b]) => of(a).or(of(b)),
                _ => Known::NOTHING,
            },
            Op::Phi(_) => self.phi(function, value, width, depth),
            Op::Alloca { align, .. } => aligned(Some(align)),
            Op::Symbol(symbol) if module.symbols[symbol].variable().is_some() => aligned(module.symbols[symbol].align),
            Op::Param(index) => {
                aligned(module.prototype(function.symbol).attributes.param(index as usize).align()).and(stated())
            }
            Op::Call { site, .. } if node.ty.is_pointer() => aligned(module.call_sites[site].attributes.result.align()),
            Op::Load { .. } if node.ty.is_pointer() => aligned(align_of_loaded(module, function, value)),
            Op::Load { .. } | Op::Call { .. } => stated(),
            _ => Known::NOTHING,
        }
    }

    /// An input that adds a step to the phi keeps the low zeros that both have, and with `nsw`, the clear sign. The test
    /// that leads to an edge bounds its input.
    fn phi(&mut self, function: &Function, phi: Value, width: u32, depth: u32) -> Known {
        let inputs = function.operands(phi);
        let input = |(edge, &input): (usize, &Value)| {
            let node = &function[function.resolve(input)];
            let known = match node.op {
                Op::Binary { op: BinaryOp::Add, args: [base, step] } if function.resolve(base) == phi => {
                    let step = self.at_depth(function, step, depth);
                    let rises = node.flags.contains(Flags::NSW) && step.fits(width - 1);
                    Known {
                        max: low_bits(width) as u64 >> u32::from(rises),
                        ..Known::multiple_of(step.trailing_zeros())
                    }
                }
                Op::PtrAdd { args: [base, step], stride } if function.resolve(base) == phi => {
                    Known::multiple_of(self.at_depth(function, step, depth).trailing_zeros() + stride.trailing_zeros())
                }
                _ => self.at_depth(function, input, depth),
            };
            self.bound_on_edge(function, phi, edge, known, depth).map_or(known, |max| known.and(Known::at_most(max)))
        };
        if inputs.len() > 8 {
            return Known::NOTHING;
        }
        let merged = inputs.iter().enumerate().map(input).reduce(Known::or).unwrap_or(Known::NOTHING);
        // From a negative start, a rising counter passes every greater unsigned number.
        Known { max: if merged.fits(width - 1) { merged.max } else { u64::MAX }, ..merged }
    }
}

/// What a load's `!align` says of the pointer that it gives.
fn align_of_loaded(module: &Module, function: &Function, load: Value) -> Option<Align> {
    let metadata = &module.metadata;
    let attachments = metadata.attachments(function.attachments(load)?);
    let &(_, stated) = attachments.iter().find(|&&(kind, _)| metadata.kind_name(kind) == "align")?;
    Align::new(module.metadata_number(metadata.item(stated, 0)?)?)
}

fn binary(op: BinaryOp, flags: Flags, a: Known, b: Known, width: u32) -> Known {
    let amount = (b.zeros | b.ones == u64::MAX && b.ones < width.into()).then_some(b.ones as u32);
    let non_negative = a.fits(width - 1) && b.fits(width - 1);
    let stays_so = Known::at_most(low_bits(width) as u64 >> u32::from(non_negative && flags.contains(Flags::NSW)));
    let shifted_right =
        |a: Known, amount: u32| Known { zeros: !(!a.zeros >> amount), ones: a.ones >> amount, max: a.max >> amount };
    match (op, amount) {
        (BinaryOp::And, _) => Known { zeros: a.zeros | b.zeros, ones: a.ones & b.ones, max: a.max.min(b.max) },
        (BinaryOp::Or, _) => {
            Known { zeros: a.zeros & b.zeros, ones: a.ones | b.ones, max: a.max.saturating_add(b.max) }
        }
        (BinaryOp::Xor, _) => Known {
            zeros: a.zeros & b.zeros | a.ones & b.ones,
            ones: a.zeros & b.ones | a.ones & b.zeros,
            max: u64::MAX,
        },
        (BinaryOp::Add, _) => a.sum(b).and(stays_so),
        (BinaryOp::Sub, _) => Known {
            max: if flags.contains(Flags::NUW) || b.max <= a.ones { a.max } else { u64::MAX },
            ..Known::multiple_of(a.trailing_zeros().min(b.trailing_zeros()))
        },
        (BinaryOp::Mul, _) => a.product(b).and(stays_so),
        (BinaryOp::Shl, Some(amount)) => {
            Known { zeros: !(!a.zeros << amount), ones: a.ones << amount, max: a.max.saturating_mul(1 << amount) }
                .and(stays_so)
        }
        (BinaryOp::Shl, None) => a.product(Known::at_most(1 << b.max.min(63))).and(stays_so),
        (BinaryOp::LShr, Some(amount)) => shifted_right(a, amount),
        (BinaryOp::AShr, Some(amount)) if a.fits(width - 1) => shifted_right(a, amount),
        (BinaryOp::LShr, None) => Known::at_most(a.max),
        (BinaryOp::AShr, None) if a.fits(width - 1) => Known::at_most(a.max),
        (BinaryOp::UDiv | BinaryOp::SDiv, _) if op == BinaryOp::UDiv || non_negative => {
            Known::at_most(a.max / b.ones.max(1))
        }
        (BinaryOp::URem | BinaryOp::SRem, _) if op == BinaryOp::URem || non_negative => {
            Known::at_most(a.max.min(b.max.saturating_sub(1)))
        }
        _ => Known::NOTHING,
    }
}
