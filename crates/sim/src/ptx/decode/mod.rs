//! Turns one instruction into an [`Op`].
//!
//! Each instruction has one function that takes its modifiers, checks its operands and states its meaning, usually as
//! a closure over one lane's values. Whatever that function leaves untaken is an error, so no modifier is ever ignored
//! by accident.

mod asynchronous;
mod bitwise;
mod collective;
mod compare;
mod control;
mod convert;
mod float;
mod integer;
mod matrix;
mod mbarrier;
mod memory;
mod mma;
mod moves;
mod operands;
mod tcgen05;
mod tcgen05_mma;
mod tensor_copy;
mod video;
mod wgmma;
mod wmma;

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::Parsed;
use super::exec::Step;
use super::parse::{Builder, Operand};
use super::program::{Assignment, Dst, Formula, Lanes, Op, Src, WARP_SIZE};
use super::types::Type;
use crate::bits::set_bits;
use crate::runtime::FaultKind;

type Modifiers<'a> = SmallVec<[&'a str; 8]>;
type Rule = fn(&mut Decoder) -> Parsed<()>;

/// The rule for an opcode. Several opcodes name both an integer and a floating-point instruction.
fn rule(opcode: &str, is_float: bool) -> Option<Rule> {
    Some(match (opcode, is_float) {
        ("add" | "sub" | "mul" | "mad" | "fma" | "div" | "sqrt" | "rcp", true) => float::arithmetic,
        ("min" | "max", true) => float::min_max,
        ("abs" | "neg" | "copysign", true) => float::sign,
        ("rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh", true) => float::approximate,
        ("testp", _) => float::test,
        ("add" | "sub" | "addc" | "subc", _) => integer::add_sub,
        ("mul" | "mad" | "madc" | "mul24" | "mad24", _) => integer::multiply,
        ("div" | "rem", _) => integer::divide,
        ("min" | "max", _) => integer::min_max,
        ("abs" | "neg", _) => integer::sign,
        ("sad", _) => integer::absolute_difference,
        ("dp2a" | "dp4a", _) => integer::dot_product,
        ("vadd2" | "vsub2" | "vavrg2" | "vabsdiff2" | "vmin2" | "vmax2" | "vset2", _) => video::simd,
        ("vadd4" | "vsub4" | "vavrg4" | "vabsdiff4" | "vmin4" | "vmax4" | "vset4", _) => video::simd,
        ("and" | "or" | "xor" | "not" | "cnot", _) => bitwise::logic,
        ("lop3", _) => bitwise::lookup_table,
        ("shl" | "shr", _) => bitwise::shift,
        ("shf", _) => bitwise::funnel_shift,
        ("popc" | "clz" | "brev", _) => bitwise::count_or_reverse,
        ("bfind", _) => bitwise::find_highest,
        ("fns", _) => bitwise::find_nth,
        ("bfe", _) => bitwise::extract,
        ("bfi", _) => bitwise::insert,
        ("szext", _) => bitwise::extend,
        ("bmsk", _) => bitwise::mask,
        ("prmt", _) => bitwise::permute,
        ("setp", _) => compare::set_predicate,
        ("set", _) => compare::set,
        ("selp", _) => compare::select,
        ("slct", _) => compare::select_by_sign,
        ("cvt", _) => convert::convert,
        ("mov", _) => moves::mov,
        ("cvta", _) => moves::convert_address,
        ("isspacep", _) => moves::is_in_space,
        ("ld" | "ldu", _) => memory::load,
        ("st", _) => memory::store,
        ("atom" | "red", _) => memory::atomic,
        ("cp", _) => asynchronous::copy,
        ("tensormap", _) => tensor_copy::edit_map,
        ("mbarrier", _) => mbarrier::mbarrier,
        ("mapa" | "getctarank", _) => mbarrier::cluster_address,
        ("alloca" | "stacksave" | "stackrestore", _) => memory::stack,
        ("fence" | "membar", _) => memory::fence,
        ("prefetch" | "prefetchu" | "applypriority" | "discard" | "createpolicy", _) => memory::cache_hint,
        ("bra", _) => control::branch,
        ("brx", _) => control::branch_indexed,
        ("call", _) => control::call,
        ("ret" | "exit" | "trap" | "brkpt", _) => control::leave,
        ("nanosleep" | "pmevent" | "griddepcontrol" | "setmaxnreg", _) => control::scheduling_hint,
        ("bar" | "barrier", _) => collective::barrier,
        ("shfl", _) => collective::shuffle,
        ("vote", _) => collective::vote,
        ("match", _) => collective::match_values,
        ("redux", _) => collective::reduce,
        ("elect", _) => collective::elect,
        ("activemask", _) => collective::active_mask,
        ("ldmatrix", _) => matrix::load,
        ("stmatrix", _) => matrix::store,
        ("movmatrix", _) => matrix::transpose,
        ("mma", _) => mma::multiply,
        ("wmma", _) => wmma::wmma,
        ("wgmma", _) => wgmma::wgmma,
        ("tcgen05", _) => tcgen05::tcgen05,
        _ => return None,
    })
}

pub(super) struct Decoder<'a, 'b> {
    builder: &'b mut Builder<'a>,
    opcode: &'a str,
    /// The opcode with all its modifiers.
    mnemonic: String,
    line: u32,
    rule: Rule,
    /// The modifiers and operands not yet taken.
    modifiers: Modifiers<'a>,
    operands: VecDeque<Operand<'a>>,
    op: Op,
}

impl<'a, 'b> Decoder<'a, 'b> {
    pub fn new(builder: &'b mut Builder<'a>, opcode: &'a str, modifiers: Modifiers<'a>, line: u32) -> Parsed<Self> {
        const MAX_MODIFIERS: usize = 32;
        let mnemonic = modifiers.iter().fold(opcode.to_owned(), |text, modifier| text + "." + modifier);
        let is_float = modifiers.iter().any(|&name| Type::parse(name).is_some_and(|ty| ty.format().is_some()));
        let rule = rule(opcode, is_float).filter(|_| modifiers.len() <= MAX_MODIFIERS);
        let rule = rule.ok_or_else(|| format!("instruction `{mnemonic}` is unknown or not supported"))?;
        Ok(Decoder {
            builder,
            opcode,
            mnemonic,
            line,
            rule,
            modifiers,
            operands: VecDeque::new(),
            op: Op::Compute(Vec::new()),
        })
    }

    pub fn decode(mut self, operands: Vec<Operand<'a>>) -> Parsed<Op> {
        self.operands = operands.into();
        let problem = match ((self.rule)(&mut self), self.modifiers.first()) {
            (Err(problem), _) => problem,
            (Ok(()), Some(modifier)) => format!("`.{modifier}` is unknown, unsupported or out of place"),
            (Ok(()), None) if !self.operands.is_empty() => "too many operands".into(),
            (Ok(()), None) => return Ok(self.op),
        };
        Err(format!("`{}`: {problem}", self.mnemonic))
    }

    /// Takes the first modifier that `recognize` gives a meaning.
    fn take<T>(&mut self, recognize: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, meaning) =
            self.modifiers.iter().enumerate().find_map(|(index, it)| Some((index, recognize(it)?)))?;
        self.modifiers.remove(index);
        Some(meaning)
    }

    fn any_of(&mut self, names: &[&str]) -> Option<&'a str> {
        self.take(|modifier| names.contains(&modifier).then_some(modifier))
    }

    fn one_of(&mut self, names: &[&str]) -> Parsed<&'a str> {
        self.any_of(names).ok_or_else(|| format!("it needs `.{}`", names.join("` or `.")))
    }

    fn flag(&mut self, name: &str) -> bool {
        self.any_of(&[name]).is_some()
    }

    /// Takes the next type, which must be one that the instruction has.
    fn ty(&mut self, is_allowed: impl Fn(Type) -> bool) -> Parsed<Type> {
        match self.take(Type::parse) {
            Some(ty) if is_allowed(ty) => Ok(ty),
            Some(ty) => Err(format!("it has no form with type {ty}")),
            None => Err("a type is missing or not supported".into()),
        }
    }

    /// Adds `dst = f(srcs)`. Operands past those given are zero, and the result is cut to the width of `dst`.
    fn assign(&mut self, dst: Dst, srcs: &[Src], f: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Parsed<()> {
        let formula = move |[a, b, c, d]: [&Lanes; 4], active: u32, results: &mut Lanes| {
            let mut compute = |lane: usize| results[lane] = f([a[lane], b[lane], c[lane], d[lane]]);
            // The loop over a full warp is one that the host's compiler can vectorize.
            if active == u32::MAX { (0..WARP_SIZE).for_each(compute) } else { set_bits(active).for_each(&mut compute) }
        };
        self.push_assignment(dst, srcs, Box::new(formula))
    }

    fn push_assignment(&mut self, dst: Dst, given: &[Src], formula: Formula) -> Parsed<()> {
        let mut srcs = [self.builder.constant(0)?; 4];
        srcs[..given.len()].copy_from_slice(given);
        if let Op::Compute(assignments) = &mut self.op {
            assignments.reserve_exact(1);
            assignments.push(Assignment { dst, srcs, formula });
        }
        Ok(())
    }

    /// The common shape of instruction: a destination, then sources, with these types.
    fn compute(
        &mut self,
        result: Type,
        sources: &[Type],
        f: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static,
    ) -> Parsed<()> {
        let dst = self.dst(result)?;
        let srcs = self.srcs(sources)?;
        self.assign(dst, &srcs, f)
    }

    /// Emits an action that each thread takes by itself.
    fn each_thread(
        &mut self,
        action: impl Fn(&mut Step) -> Result<(), FaultKind> + Send + Sync + 'static,
    ) -> Parsed<()> {
        self.emit(Op::Act(Box::new(action)))
    }

    fn emit(&mut self, op: Op) -> Parsed<()> {
        self.op = op;
        Ok(())
    }
}
