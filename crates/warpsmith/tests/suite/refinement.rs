//! Small random functions with wrap flags, branches and loops, optimized and then evaluated beside their originals. Where
//! the original is defined and not poison, the optimized one must give the same number.
//!
//! The random kernels never make poison; these do all the time, which is where a wrongly kept flag shows.

use std::collections::HashMap;
use std::fmt::Write;

use warpsmith::Emit;
use warpsmith_ir::*;
use warpsmith_llvm::ReadOptions;
use warpsmith_passes::image::Image;

use crate::support::*;

struct Writer<R> {
    next: R,
    text: String,
    /// The values in scope, with their widths.
    values: Vec<(String, u32)>,
    block: String,
    names: u32,
    widths: [u32; 2],
}

impl<R: FnMut() -> u64> Writer<R> {
    fn below(&mut self, count: usize) -> usize {
        (self.next)() as usize % count
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn constant(&mut self, width: u32) -> String {
        let top = 1i128 << (width - 1);
        let any = i128::from((self.next)());
        sign_extend(self.pick(&[0, 1, 1, -1, 2, 3, 4, 7, 8, -2, top, top - 1, any, any % 40]) as u128, width)
            .to_string()
    }

    /// Mostly a recent value, so that rules which look through operands find something.
    fn operand(&mut self, width: u32, constant_in: usize) -> String {
        let fitting =
            Vec::from_iter(self.values.iter().rev().filter(|value| value.1 == width).map(|value| value.0.clone()));
        if fitting.is_empty() || self.below(constant_in) == 0 {
            return self.constant(width);
        }
        fitting[self.below(fitting.len()).min(self.below(4))].clone()
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn define(&mut self, width: u32, instruction: String) -> String {
        let name = format!("%{}", self.name());
        _ = writeln!(self.text, "  {name} = {instruction}");
        self.values.push((name.clone(), width));
        name
    }

    fn open(&mut self, terminator: &str, block: &str) {
        _ = writeln!(self.text, "  {terminator}\n{block}:");
        self.block = block.into();
    }

    fn compare(&mut self, width: u32, x: &str) -> String {
        let pred = self.pick(IntPredicate::ALL);
        let y = self.operand(width, 2);
        self.define(1, format!("icmp {pred} i{width} {x}, {y}"))
    }

    fn instruction(&mut self) {
        let [narrow, wide] = self.widths;
        let width = self.pick(&[narrow, narrow, wide]);
        let x = self.operand(width, 12);
        let y = self.operand(width, 2);
        let wraps = self.pick(&["", "", "nsw", "nuw", "nuw nsw"]);
        let a = self.operand(1, 12);
        let b = self.operand(1, 3);
        let amount = self.below(width as usize);
        let exact = self.pick(&["", "", "exact"]);
        let (width, instruction) = match self.below(16) {
            0..=3 => (width, format!("{} {wraps} i{width} {x}, {y}", self.pick(&["add", "add", "sub", "mul"]))),
            4 => (width, format!("{} i{width} {x}, {y}", self.pick(&["and", "or", "xor", "or disjoint"]))),
            5 => (width, format!("shl {wraps} i{width} {x}, {amount}")),
            6 => (width, format!("{} {exact} i{width} {x}, {amount}", self.pick(&["lshr", "ashr"]))),
            7 => (
                width,
                format!(
                    "{} i{width} {x}, {y}",
                    self.pick(&["udiv", "sdiv", "urem", "srem", "sdiv exact", "shl", "lshr"])
                ),
            ),
            8..=10 => return drop(self.compare(width, &x)),
            11 => (width, format!("select i1 {a}, i{width} {x}, i{width} {y}")),
            12 if amount.is_multiple_of(2) => (1, format!("{} i1 {a}, {b}", self.pick(&["and", "or", "xor"]))),
            12 => (1, format!("select i1 {a}, i1 {b}, i1 {}", self.operand(1, 2))),
            13 if width == wide => (narrow, format!("trunc {wraps} i{wide} {x} to i{narrow}")),
            13 => (wide, format!("{} i{narrow} {x} to i{wide}", self.pick(&["sext", "zext", "zext nneg"]))),
            14 => (width, format!("{} i1 {a} to i{width}", self.pick(&["zext", "sext"]))),
            _ => (
                width,
                format!(
                    "call i{width} @llvm.{}.i{width}(i{width} {x}, i{width} {y})",
                    self.pick(&["smin", "smax", "umin", "umax", "usub.sat"])
                ),
            ),
        };
        self.define(width, instruction);
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..1 + self.below(3 + 3 * depth as usize) {
            match self.below(14) {
                0 | 1 if depth > 0 => self.branch(depth - 1),
                2 if depth > 0 => self.counted_loop(depth - 1),
                _ => self.instruction(),
            }
        }
    }

    fn branch(&mut self, depth: u32) {
        let narrow = self.widths[0];
        let join = self.name();
        let width = self.pick(&[1, narrow, narrow]);
        let tested = self.operand(narrow, 99);
        let arms = Vec::from_iter((0..self.pick(&[2, 2, 2, 3, 6])).map(|_| self.name()));
        let mut terminator = match &arms[..] {
            [a, b] => format!(
                "br i1 {}, label %{a}, label %{b}",
                if self.below(2) == 0 { self.compare(narrow, &tested) } else { self.operand(1, 99) }
            ),
            _ => {
                let first = self.below(4) as i32 - 2;
                let cases = String::from_iter(
                    arms[1..].iter().zip(first..).map(|(arm, key)| format!(" i{narrow} {key}, label %{arm}")),
                );
                format!("switch i{narrow} {tested}, label %{} [{cases} ]", arms[0])
            }
        };
        let scope = self.values.len();
        let are_constant = self.below(3) == 0;
        let mut inputs = Vec::new();
        for arm in &arms {
            self.open(&terminator, arm);
            if !are_constant {
                self.statements(depth);
            }
            inputs.push(format!("[ {}, %{} ]", self.operand(width, if are_constant { 1 } else { 3 }), self.block));
            self.values.truncate(scope);
            terminator = format!("br label %{join}");
        }
        self.open(&terminator, &join);
        self.define(width, format!("phi i{width} {}", inputs.join(", ")));
    }

    fn counted_loop(&mut self, depth: u32) {
        let width = self.widths[0];
        let [header, body, latch, exit, next, carried] = [(); 6].map(|()| self.name());
        let before = self.block.clone();
        let start = self.operand(width, 2);
        let initial = self.operand(width, 2);
        let step = self.pick(&[1, 1, 1, -1, 2, 3, -2]);
        let pred = self.pick(IntPredicate::ALL);
        let wraps = self.pick(&["", "nsw", "nuw"]);
        let is_tested_first = self.below(2) == 0;
        let limit = match self.below(3) {
            0 => {
                let distance = self.below(9) as i32 * step;
                self.define(width, format!("add {wraps} i{width} {start}, {distance}"))
            }
            _ => self.operand(width, 3),
        };
        self.open(&format!("br label %{header}"), &header);
        let counter = self.define(width, format!("phi i{width} [ {start}, %{before} ], [ %{next}, %{latch} ]"));
        self.define(width, format!("phi i{width} [ {initial}, %{before} ], [ %{carried}, %{latch} ]"));
        let scope = self.values.len();
        if is_tested_first {
            let more = self.define(1, format!("icmp {pred} i{width} {counter}, {limit}"));
            self.open(&format!("br i1 {more}, label %{body}, label %{exit}"), &body);
        }
        self.statements(depth);
        self.open(&format!("br label %{latch}"), &latch);
        let result = self.operand(width, 99);
        _ = writeln!(
            self.text,
            "  %{next} = add {wraps} i{width} {counter}, {step}\n  %{carried} = add i{width} {result}, 0"
        );
        if is_tested_first {
            self.values.truncate(scope);
            return self.open(&format!("br label %{header}"), &exit);
        }
        let tested = if self.below(3) == 0 { counter } else { format!("%{next}") };
        let more = self.define(1, format!("icmp {pred} i{width} {tested}, {limit}"));
        self.open(&format!("br i1 {more}, label %{header}, label %{exit}"), &exit);
    }
}

fn generate(seed: u64) -> String {
    let widths = [[4, 8], [5, 32], [32, 64]][seed as usize % 3];
    let values = vec![("%x".into(), widths[0]), ("%y".into(), widths[0])];
    let mut writer =
        Writer { next: random(seed), text: String::new(), values, block: "entry".into(), names: 0, widths };
    writer.statements(2);
    let (result, width) = writer.values.pop().unwrap();
    format!("define i{width} @f(i{0} %x, i{0} %y) {{\nentry:\n{1}  ret i{width} {result}\n}}\n", widths[0], writer.text)
}

/// Undefined behaviour, or a run too long to follow.
struct Undefined;

/// A load of an entry from one of the tables that switches become.
fn look_up(module: &Module, function: &Function, load: Value, index: Option<u128>) -> Result<u128, Undefined> {
    let address = function.operands(load)[0];
    let Op::PtrAdd { args: [table, _], stride } = function[address].op else { panic!("it indexes a table") };
    let Op::Symbol(table) = function[table].op else { panic!("a table is a variable") };
    let initializer = module.symbols[table].variable().and_then(|variable| variable.initializer).unwrap();
    let mut bytes = Image::of(module, initializer).unwrap().bytes;
    bytes.resize(module.types.size(module.constants[initializer].ty) as usize, 0);
    let entry = bytes.chunks(stride as usize).nth(index.ok_or(Undefined)? as usize).ok_or(Undefined)?;
    Ok(entry.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)))
}

/// `None` is poison.
fn evaluate(module: &Module, arguments: [u128; 2], most_blocks: usize) -> Result<Option<u128>, Undefined> {
    let function = module.functions().next().unwrap();
    let mut values: HashMap<Value, Option<u128>> = function.params().iter().copied().zip(arguments.map(Some)).collect();
    let mut from = function.entry();
    let mut block = function.entry();
    for _ in 0..most_blocks {
        let get = |values: &HashMap<_, _>, value: Value| match function[value].op {
            Op::Undef | Op::Symbol(_) => Some(0),
            Op::Poison => None,
            _ => function.wide_bits(value).or_else(|| values[&value]),
        };
        let merged = Vec::from_iter(function.phis(block).map(|phi| (phi, get(&values, function.phi_input(phi, from)))));
        values.extend(merged);
        for value in function.instructions(block).filter(|&value| !function[value].op.is_phi()) {
            let operands = Vec::from_iter(function.operands(value).iter().map(|&operand| get(&values, operand)));
            let edge = match function[value].op {
                Op::Return(_) => return Ok(operands[0]),
                Op::Unreachable => return Err(Undefined),
                Op::Jump(_) => 0,
                Op::Branch { .. } => usize::from(operands[0].ok_or(Undefined)? == 0),
                Op::Switch { .. } => operands[0]
                    .map(|_| operands[1..].iter().position(|&key| key == operands[0]).map_or(0, |at| at + 1))
                    .ok_or(Undefined)?,
                // An address stands for its index.
                Op::PtrAdd { .. } => {
                    values.insert(value, operands[1]);
                    continue;
                }
                Op::Load { .. } => {
                    values.insert(value, Some(look_up(module, function, value, operands[0])?));
                    continue;
                }
                _ => {
                    values.insert(
                        value,
                        compute(function, value, &operands)?
                            .map(|bits| bits & low_bits(function.ty(value).lane_bits())),
                    );
                    continue;
                }
            };
            from = block;
            block = function.successors(block)[edge];
        }
    }
    Err(Undefined)
}

fn compute(function: &Function, value: Value, operands: &[Option<u128>]) -> Result<Option<u128>, Undefined> {
    use BinaryOp::*;
    let Node { op, flags, ty } = function[value];
    let width = function.ty(function.operands(value)[0]).lane_bits();
    let signed = |bits: u128| sign_extend(bits, width);
    let least = -1i128 << (width - 1);
    match (op, operands) {
        (Op::Select(_), _) => return Ok(operands[0].and_then(|cond| operands[2 - cond as usize])),
        (Op::Freeze(_), _) => return Ok(operands[0].or(Some(5))),
        (Op::Binary { op, .. }, &[a, b])
            if op.is_division()
                && b.is_none_or(|b| {
                    b == 0 || op.is_signed() && signed(b) == -1 && a.is_none_or(|a| signed(a) == least)
                }) =>
        {
            return Err(Undefined);
        }
        _ if operands.contains(&None) => return Ok(None),
        _ => {}
    }
    let [a, b, c] = [0, 1, 2].map(|index| operands.get(index).copied().flatten().unwrap_or(0));
    let x = signed(a);
    let y = signed(b);
    let bits = ty.lane_bits();
    let exactly = |unsigned: Option<u128>, signed: i128| {
        let wraps = flags.contains(Flags::NUW) && unsigned.is_none_or(|result| result > low_bits(bits))
            || flags.contains(Flags::NSW) && sign_extend(signed as u128, bits) != signed;
        (!wraps).then_some(signed as u128)
    };
    let unless = |flag: Flags, is_broken: bool, result: u128| (!(flags.contains(flag) && is_broken)).then_some(result);
    Ok(match op {
        Op::Binary { op, .. } if op.is_shift() && b >= width.into() => None,
        Op::Binary { op, .. } => match op {
            Add => exactly(Some(a + b), x + y),
            Sub => exactly(a.checked_sub(b), x - y),
            Mul => exactly(Some(a * b), x * y),
            Shl => exactly(Some(a << b), x << b),
            LShr | AShr => unless(Flags::EXACT, a >> b << b != a, if op == LShr { a >> b } else { (x >> b) as u128 }),
            UDiv => unless(Flags::EXACT, a % b != 0, a / b),
            SDiv => unless(Flags::EXACT, x % y != 0, (x / y) as u128),
            URem => Some(a % b),
            SRem => Some((x % y) as u128),
            And => Some(a & b),
            Or => unless(Flags::DISJOINT, a & b != 0, a | b),
            _ => Some(a ^ b),
        },
        Op::ICmp { pred, .. } => Some(pred.holds(if pred.is_signed() { x.cmp(&y) } else { a.cmp(&b) }).into()),
        Op::Cast { op: CastOp::Trunc, .. } => exactly(Some(a), x),
        Op::Cast { op: CastOp::ZExt, .. } => unless(Flags::NNEG, x < 0, a),
        Op::Cast { op: CastOp::SExt, .. } => Some(x as u128),
        Op::Intrinsic { id, .. } => Some(match id {
            Intrinsic::SMin => x.min(y) as u128,
            Intrinsic::SMax => x.max(y) as u128,
            Intrinsic::UMin => a.min(b),
            Intrinsic::UMax => a.max(b),
            Intrinsic::USubSat => a.saturating_sub(b),
            Intrinsic::Abs => x.unsigned_abs(),
            Intrinsic::Fshl => (a << width | b) << (c % u128::from(width)) >> width,
            Intrinsic::Fshr => (a << width | b) >> (c % u128::from(width)),
            _ => panic!("{id} is not modelled"),
        }),
        _ => panic!("{op:?} is not modelled"),
    })
}

#[test]
fn optimized_functions_refine_their_originals() {
    let options = ReadOptions {
        keep_names: false,
        keep_variables: false,
        keep_alignments: true,
        layout: &|_, stated| Ok(DataLayout::parse(stated)?),
    };
    let mut compared = 0;
    let mut failures = Vec::new();
    for seed in 0..samples() as u64 {
        let original = generate(seed);
        let optimized = warpsmith::compile(original.as_bytes(), &on("sm_80").emit(Emit::LlvmIr))
            .unwrap_or_else(|error| panic!("{original}{error}"));
        let optimized = String::from_utf8(optimized.code).unwrap();
        let modules = [&original, &optimized].map(|text| warpsmith_llvm::read(text.as_bytes(), &options).unwrap());
        let [before, after] = &modules;
        let function = before.functions().next().unwrap();
        let width = function.ty(function.params()[0]).lane_bits();
        let numbers = (-3..10)
            .chain([1 << (width - 1), (1 << (width - 1)) - 1, 0x1234_5678])
            .map(|number: i128| number as u128 & low_bits(width));
        for arguments in numbers.clone().flat_map(|x| numbers.clone().map(move |y| [x, y])) {
            let Ok(Some(wanted)) = evaluate(before, arguments, 100) else { continue };
            compared += 1;
            if !matches!(evaluate(after, arguments, 1000), Ok(Some(got)) if got == wanted) {
                failures.push(format!("seed {seed}: {arguments:?} must give {wanted}\n{original}{optimized}"));
                break;
            }
        }
    }
    failures.sort_by_key(String::len);
    assert!(
        failures.is_empty(),
        "{} failures; the shortest:\n{}",
        failures.len(),
        failures[..failures.len().min(4)].join("\n")
    );
    assert!(compared > 50 * samples(), "only {compared} runs were defined");
}
