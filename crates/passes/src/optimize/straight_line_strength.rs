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
use warpsmith_ir::*;

use crate::analysis::{KnownBits, split_offset};
use crate::{Change, Context};

const DEPTH: u32 = 5;
const MOST_TERMS: usize = 6;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let dominators = context.dominators(function);
    let mut reducer = Reducer {
        context,
        known: KnownBits::new(context.module),
        products: Default::default(),
        addresses: Default::default(),
    };
    let mut changed = false;
    super::walk(function, dominators.preorder(), |function, block, value| match function[value].op {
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

/// A base, an element size and an index's terms; with the value whose coefficient is left open, if there is one.
type Family = (Value, u32, SmallVec<[(Term, i64); MOST_TERMS]>, Option<Value>);

/// An address that has been accessed, and so is not poison.
#[derive(Clone, Copy)]
struct Basis {
    address: Value,
    block: Block,
    constant: i64,
    coefficient: i64,
}

/// `(base + constant) * stride`, and a dominating product of the same base and stride.
struct Product {
    value: Value,
    stride: Value,
    basis: Value,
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
    /// By base and stride, the latest with its constant.
    latest: FxHashMap<(Value, Value), (Value, i64)>,
    derivable: Vec<Product>,
}

impl Reducer<'_> {
    /// A value as another plus a constant. With `exact`, the sum must not wrap as a signed one.
    fn plus_constant(&mut self, function: &Function, value: Value, exact: bool) -> (Value, i64) {
        match function[value].op {
            Op::Binary { op: op @ (BinaryOp::Add | BinaryOp::Or), args: [base, constant] }
                if let Some(constant) = function.signed(constant)
                    && (op == BinaryOp::Add && !exact
                        || self.known.wrap_flags(function, value).contains(Flags::NSW)) =>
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
            let (base, constant) = self.plus_constant(function, sum, false);
            if let Some((basis, earlier)) = self.products.latest.insert((base, stride), (value, constant))
                && let Some(steps @ (1 | -1)) = constant.checked_sub(earlier).filter(|_| constant != 0 && !noted)
                && function.block_of(basis).is_some_and(|home| dominators.dominates(home, block))
            {
                self.products.derivable.push(Product { value, stride, basis, steps });
                noted = true;
            }
        }
    }

    fn reduce_products(&mut self, function: &mut Function) -> bool {
        if self.products.derivable.is_empty() {
            return false;
        }
        crate::dead_code::sweep(function, self.context.module);
        for &Product { value, stride, basis, steps } in &self.products.derivable {
            if function.block_of(value).is_none() || function.block_of(basis).is_none() {
                continue;
            }
            // The basis may have been poison where this product is not.
            if let Op::Binary { op: BinaryOp::Mul, args } = function[basis].op {
                for promising in args
                    .into_iter()
                    .filter(|&arg| arg != stride && matches!(function[arg].op, Op::Binary { .. }))
                    .collect::<SmallVec<[_; 2]>>()
                {
                    function[promising].flags = Flags::empty();
                }
                function[basis].flags = Flags::empty();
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
                    (BinaryOp::Mul, None) => {
                        let [(x, i), (y, j)] = [x, y].map(|factor| self.plus_constant(function, factor, exact));
                        sum.constant = sum.constant.checked_add(i.checked_mul(j)?.checked_mul(scale)?)?;
                        sum.add((x, None), j.checked_mul(scale)?)?;
                        sum.add((y, None), i.checked_mul(scale)?)?;
                        return sum.add((x.min(y), Some(x.max(y))), scale);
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
        let Op::PtrAdd { args: [base, index], stride } = function[address].op else { return None };
        let (base, index_type, mut sum) = (function.resolve(base), function.ty(index), Sum::default());
        // In a small space, an address is one register and costs no more than an index.
        if !matches!(index_type, Type::I32 | Type::I64)
            || self.context.target.is_small(function.ty(address).address_space()?)
        {
            return None;
        }
        self.expand(function, index, 1, index_type == Type::I32, DEPTH, &mut sum)?;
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
                    && let Some(step) =
                        coefficient.checked_sub(basis.coefficient).and_then(|steps| steps.checked_mul(stride.into()))
                    && let Some(constant) = sum
                        .constant
                        .checked_sub(basis.constant)
                        .and_then(|by| by.checked_mul(stride.into())?.checked_add(offset))
                    && (1..1 << 30).contains(&step)
                {
                    let mut b = Builder::before(function, self.context.types, access);
                    let (derived, constant) = (
                        b.ptr_add(basis.address, value, step as u32, Flags::empty()),
                        b.function.signed_constant(Type::I64, constant),
                    );
                    function.operands_mut(access)[operand] = b.ptr_add(derived, constant, 1, Flags::empty());
                    return Some(());
                }
                families.extend(open.map(|_| (family, coefficient)));
            }
        }
        for (family, coefficient) in families.into_iter().chain([((base, stride, sum.terms, None), 0)]) {
            self.addresses.insert(family, Basis { address, block, constant: sum.constant, coefficient });
        }
        None
    }
}

impl Sum {
    /// `None` if the sum grows too long or too large.
    fn add(&mut self, term: Term, coefficient: i64) -> Option<()> {
        match self.terms.binary_search_by_key(&term, |entry| entry.0) {
            _ if coefficient == 0 => {}
            Ok(at) => self.terms[at].1 = self.terms[at].1.checked_add(coefficient)?,
            Err(at) => (self.terms.len() < MOST_TERMS).then(|| self.terms.insert(at, (term, coefficient)))?,
        }
        Some(())
    }
}
