//! Straight-line strength reduction: derives a product or an address from a dominating one that differs by a constant
//! multiple of one value, as unrolled loops leave them.
//!
//! ```text
//! (b + 1) * s          is   b * s + s
//! &p[a + (b + k) * s]  is   &p[a + b * s] + s * (k * size)
//! ```
//!
//! An index is multiplied out into a sum of terms, through extensions where it cannot wrap. Addresses whose sums differ
//! in one coefficient are a family, and all derive from the first, each in one multiply-add.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{BinaryOp, Block, Builder, CastOp, Flags, Function, Node, Op, Result, Type, Value};

use crate::analysis::{KnownBits, split_offset};
use crate::edit::walk;
use crate::{Change, Context};

const DEPTH: u32 = 6;
const MOST_TERMS: usize = 8;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let dominators = context.dominators(function);
    let mut reducer = Reducer {
        context,
        known: KnownBits::new(context.module),
        products: Default::default(),
        addresses: Default::default(),
    };
    let mut changed = false;
    walk(function, dominators.preorder(), |function, block, value| match function[value].op {
        Op::Binary { op: BinaryOp::Mul, args } if function.ty(value).is_int() => {
            reducer.note_product(function, block, value, args)
        }
        op => {
            changed |= op
                .address_operand()
                .and_then(|operand| reducer.reduce_address(function, block, value, operand))
                .is_some()
        }
    });
    function.resolve_aliases();
    Ok(Change::instructions_if(reducer.reduce_products(function) || changed))
}

/// A value or the product of two, each read as signed.
type Term = (Value, Option<Value>);

/// An index as a constant plus multiples of terms, which are sorted.
#[derive(Clone, Default)]
struct Sum {
    constant: i64,
    terms: SmallVec<[(Term, i64); MOST_TERMS]>,
}

/// A base, an element size (0 for a family of indices), an index's terms, and any value whose coefficient is left open.
type Family = (Value, u32, SmallVec<[(Term, i64); MOST_TERMS]>, Option<Value>);

/// A member's index is its basis's plus `steps * value + constant`.
struct Derivation {
    basis: Value,
    value: Value,
    steps: i64,
    constant: i64,
}

/// An address that has been accessed, or its index, and so is not poison.
#[derive(Clone, Copy)]
struct Basis {
    member: Value,
    block: Block,
    constant: i64,
    coefficient: i64,
}

/// `(base + constant) * stride`, and a dominating product of the same base and stride.
struct Product {
    value: Value,
    stride: Value,
    basis: Value,
    /// The basis's own `base + constant`, if that is an instruction.
    sum: Option<Value>,
    steps: i64,
}

struct Reducer<'a> {
    context: &'a Context<'a>,
    known: KnownBits<'a>,
    products: Products,
    addresses: FxHashMap<Family, Basis>,
}

#[derive(Default)]
struct Products {
    /// By base and stride, the latest with its sum and constant.
    latest: FxHashMap<(Value, Value), (Value, Option<Value>, i64)>,
    derivable: Vec<Product>,
}

impl Reducer<'_> {
    /// A value as another plus a constant.
    fn plus_constant(&mut self, function: &Function, value: Value) -> (Value, i64) {
        match function[value].op {
            Op::Binary { op: op @ (BinaryOp::Add | BinaryOp::Or), args: [base, constant] }
                if let Some(constant) = function.signed(constant)
                    && (op == BinaryOp::Add || !self.known.wrap_flags(function, value).is_empty()) =>
            {
                (function.resolve(base), constant)
            }
            _ => (value, 0),
        }
    }

    /// Products are rewritten last, since that takes from them the flags that addresses need.
    fn note_product(&mut self, function: &Function, block: Block, value: Value, [x, y]: [Value; 2]) {
        let dominators = self.context.dominators(function);
        let mut noted = function.bits(y).is_some();
        for (sum, stride) in [(x, y), (y, x)] {
            let (base, constant) = self.plus_constant(function, sum);
            let candidate = (value, (sum != base).then_some(sum), constant);
            if let Some((basis, sum, earlier)) = self.products.latest.insert((base, stride), candidate)
                && let Some(steps @ (1 | -1)) = constant.checked_sub(earlier).filter(|_| constant != 0 && !noted)
                && function.block_of(basis).is_some_and(|home| dominators.dominates(home, block))
            {
                self.products.derivable.push(Product { value, stride, basis, sum, steps });
                noted = true;
            }
        }
    }

    fn reduce_products(&mut self, function: &mut Function) -> bool {
        if self.products.derivable.is_empty() {
            return false;
        }
        crate::dead_code::sweep(function, self.context.module);
        for Product { value, stride, basis, steps, sum } in std::mem::take(&mut self.products.derivable) {
            if function.block_of(value).is_none() || function.block_of(basis).is_none() {
                continue;
            }
            // The basis may have been poison where this product is not.
            function[basis].flags = Flags::empty();
            if let Some(sum) = sum
                && let Op::Binary { args, .. } = function[sum].op
            {
                function[sum] = Node::new(function.ty(sum), Op::Binary { op: BinaryOp::Add, args });
            }
            let op = if steps > 0 { BinaryOp::Add } else { BinaryOp::Sub };
            function[value] = Node::new(function.ty(value), Op::Binary { op, args: [basis, stride] });
        }
        true
    }

    /// Adds `scale * value` to a sum. With `exact`, only arithmetic that cannot wrap is multiplied out.
    fn expand(
        &mut self,
        function: &Function,
        value: Value,
        scale: i64,
        exact: bool,
        depth: u32,
        sum: &mut Sum,
    ) -> Option<()> {
        let value = function.resolve(value);
        if let Some(constant) = function.signed(value) {
            sum.constant = sum.constant.checked_add(constant.checked_mul(scale)?)?;
            return Some(());
        }
        let node = &function[value];
        match node.op {
            _ if depth == 0 => {}
            Op::Cast { op, arg } if op == CastOp::SExt || op == CastOp::ZExt && node.flags.contains(Flags::NNEG) => {
                return self.expand(function, arg, scale, true, depth - 1, sum);
            }
            Op::Binary { op, args }
                if !exact && op != BinaryOp::Or
                    || node.flags.contains(Flags::NSW)
                    || self.known.wrap_flags(function, value).contains(Flags::NSW) =>
            {
                let [x, y] = args.map(|arg| function.resolve(arg));
                let mut add = |value: Value, scale: i64| self.expand(function, value, scale, exact, depth - 1, sum);
                match (op, function.signed(y)) {
                    (BinaryOp::Add | BinaryOp::Or, _) => return add(x, scale).and_then(|()| add(y, scale)),
                    (BinaryOp::Sub, _) => return add(x, scale).and_then(|()| add(y, scale.checked_neg()?)),
                    (BinaryOp::Mul, Some(factor)) => return add(x, scale.checked_mul(factor)?),
                    (BinaryOp::Shl, Some(amount @ 0..31)) => return add(x, scale.checked_mul(1 << amount)?),
                    // The older factor is the likelier stride.
                    (BinaryOp::Mul, None) => {
                        let stride = x.min(y);
                        let mut factor = Sum::default();
                        self.expand(function, x.max(y), scale, exact, depth - 1, &mut factor)?;
                        for ((value, other), coefficient) in factor.terms {
                            other.is_none().then(|| sum.add((value, Some(stride)), coefficient))??;
                        }
                        return sum.add((stride, None), factor.constant);
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        sum.add((value, None), scale)
    }

    fn reduce_address(&mut self, function: &mut Function, block: Block, access: Value, operand: usize) -> Option<()> {
        let (address, offset) = split_offset(function, function.operands(access)[operand]);
        let Op::PtrAdd { args: [base, index], stride: stride @ 1.. } = function[address].op else { return None };
        let base = function.resolve(base);
        let index = function.resolve(index);
        let plain = Flags::empty();
        let narrow = match function[index].op {
            Op::Cast { op: CastOp::SExt | CastOp::ZExt, arg } => function.resolve(arg),
            _ => index,
        };
        if !matches!(function[narrow].op, Op::Binary { .. }) || !matches!(function.ty(narrow), Type::I32 | Type::I64) {
            return None;
        }
        // In a small space, an address is one register and costs no more than an index.
        let is_wide = !self.context.target.is_small(function.ty(address).address_space()?);
        let of_address = is_wide.then(|| self.sum(function, index, function.ty(index) == Type::I32)).flatten();
        let of_address = of_address.and_then(|sum| self.derive(function, (base, stride), sum, address, block));
        let in_bytes = |elements: i64| elements.checked_mul(stride.into());

        let (derived, constant) = match of_address {
            Some(Derivation { basis, value, steps, constant }) if let Some(step @ 1..0x4000_0000) = in_bytes(steps) => {
                let constant = in_bytes(constant)?.checked_add(offset)?;
                (
                    Builder::before(function, self.context.types, access).ptr_add(basis, value, step as u32, plain),
                    constant,
                )
            }
            // An index that may wrap can still come from an earlier index.
            _ => {
                let has_product =
                    |sum: &Sum| function.ty(narrow) == Type::I32 && sum.terms.iter().any(|&(term, _)| term.1.is_some());
                let sum = self.sum(function, narrow, false).filter(has_product)?;
                let Derivation { basis, value, steps, constant } =
                    self.derive(function, (base, 0), sum, narrow, block)?;
                let mut b = Builder::before(function, self.context.types, access);
                let step = b.mul_with(value, steps as u128);
                let moved = b.add(basis, step);
                let moved = b.add_with(moved, constant as u128);
                let moved =
                    b.resize(moved, b.ty(index), matches!(b.function[index].op, Op::Cast { op: CastOp::SExt, .. }));
                (b.ptr_add(base, moved, stride, b.function[address].flags), offset)
            }
        };
        let mut b = Builder::before(function, self.context.types, access);
        let constant = b.function.signed_constant(Type::I64, constant);
        function.operands_mut(access)[operand] = b.ptr_add(derived, constant, 1, plain);
        Some(())
    }

    fn sum(&mut self, function: &Function, value: Value, exact: bool) -> Option<Sum> {
        let mut sum = Sum::default();
        self.expand(function, value, 1, exact, DEPTH, &mut sum).map(|()| sum)
    }

    /// Finds a basis for the member of this sum; or else records the member as one.
    fn derive(
        &mut self,
        function: &Function,
        (base, stride): (Value, u32),
        sum: Sum,
        member: Value,
        block: Block,
    ) -> Option<Derivation> {
        let dominators = self.context.dominators(function);
        let mut families = SmallVec::<[(Family, i64); MOST_TERMS]>::new();
        for (at, &((value, other), coefficient)) in sum.terms.iter().enumerate().filter(|_| sum.terms.len() > 1) {
            if other.is_some() || function.ty(value) != Type::I32 {
                continue;
            }
            let mut rest = sum.terms.clone();
            rest.remove(at);
            for open in [None, Some(value)] {
                let family = (base, stride, rest.clone(), open);
                if let Some(basis) =
                    self.addresses.get(&family).filter(|basis| dominators.dominates(basis.block, block))
                    && let Some(steps) = coefficient.checked_sub(basis.coefficient).filter(|&steps| steps != 0)
                {
                    return Some(Derivation {
                        basis: basis.member,
                        value,
                        steps,
                        constant: sum.constant.checked_sub(basis.constant)?,
                    });
                }
                families.extend(open.map(|_| (family, coefficient)));
            }
        }
        for (family, coefficient) in families.into_iter().chain([((base, stride, sum.terms, None), 0)]) {
            self.addresses.insert(family, Basis { member, block, constant: sum.constant, coefficient });
        }
        None
    }
}

impl Sum {
    /// `None` if the sum grows too long or too large.
    fn add(&mut self, term: Term, coefficient: i64) -> Option<()> {
        match self.terms.binary_search_by_key(&term, |&(other, _)| other) {
            _ if coefficient == 0 => {}
            Ok(at) => self.terms[at].1 = self.terms[at].1.checked_add(coefficient)?,
            Err(at) => (self.terms.len() < MOST_TERMS).then(|| self.terms.insert(at, (term, coefficient)))?,
        }
        Some(())
    }
}
