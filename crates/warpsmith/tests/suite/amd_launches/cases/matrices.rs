//! Each matrix intrinsic sums the products of some tiles in a loop, as a GEMM does.
//!
//! The tables here go from a lane's item to the element that it holds, the other way round from the simulator's.

use warpsmith_sim::float::{Format, Rounding};
use warpsmith_sim::launch::Launch;
use warpsmith_sim::runtime::junk;

use super::{Case, Gpu, becoming, buffer, kernel};

const TILES: usize = 3;

/// The processors, the intrinsic, the type of its multiplicands, and its blocks.
const MFMA: &[(&str, &str, &str, usize)] = &[
    ("908 90a 94 95", "f32.32x32x1f32", "float", 2),
    ("90a 94 95", "f32.16x16x1f32", "float", 4),
    ("90a 94 95", "f32.4x4x1f32", "float", 16),
    ("90a 94 95", "f32.32x32x2f32", "float", 1),
    ("908 90a 94 95", "f32.16x16x4f32", "float", 1),
    ("90a 94 95", "f32.32x32x4f16", "<4 x half>", 2),
    ("90a 94 95", "f32.16x16x4f16", "<4 x half>", 4),
    ("90a 94 95", "f32.4x4x4f16", "<4 x half>", 16),
    ("908 90a 94 95", "f32.32x32x8f16", "<4 x half>", 1),
    ("908 90a 94 95", "f32.16x16x16f16", "<4 x half>", 1),
    ("90a 94 95", "f32.32x32x8bf16.1k", "<4 x i16>", 1),
    ("90a 94 95", "f32.16x16x16bf16.1k", "<4 x i16>", 1),
    ("90a 94 95", "f32.4x4x4bf16.1k", "<4 x i16>", 16),
    ("90a 94 95", "i32.16x16x4i8", "i32", 4),
    ("90a 94 95", "f64.16x16x4f64", "double", 1),
    ("90a 94 95", "f64.4x4x4f64", "double", 4),
    ("90a", "f32.16x16x8bf16", "<2 x i16>", 1),
    ("90a", "i32.32x32x8i8", "i32", 1),
    ("908 90a", "i32.16x16x16i8", "i32", 1),
    ("94", "f32.16x16x8.xf32", "<2 x float>", 1),
    ("94 95", "i32.32x32x16.i8", "i64", 1),
    ("94 95", "i32.16x16x32.i8", "i64", 1),
    ("94 95", "f32.32x32x16.fp8.fp8", "i64", 1),
    ("94 95", "f32.16x16x32.bf8.fp8", "i64", 1),
    ("94 95", "f32.32x32x16.fp8.bf8", "i64", 1),
    ("95", "f32.16x16x32.f16", "<8 x half>", 1),
    ("95", "f32.32x32x16.f16", "<8 x half>", 1),
    ("95", "f32.32x32x16.bf16", "<8 x bfloat>", 1),
    ("95", "i32.16x16x64.i8", "<4 x i32>", 1),
];

const WMMA: &[(&str, &str)] = &[
    ("11 120", "f32.16x16x16.f16"),
    ("11 120", "f32.16x16x16.bf16"),
    ("11 120", "f16.16x16x16.f16"),
    ("11 120", "bf16.16x16x16.bf16"),
    ("11 120", "i32.16x16x16.iu8"),
    ("11 120", "i32.16x16x16.iu4"),
    ("120", "f32.16x16x16.fp8.bf8"),
    ("120", "f32.16x16x16.bf8.bf8"),
];

/// CDNA5's, with the constants before each multiplicand and before the sum.
const DEEP_WMMA: &[(&str, &str, &str)] = &[
    ("f32.16x16x4.f32", "i1 false,", "i16 0,"),
    ("f32.16x16x32.f16", "i1 false,", "i16 0,"),
    ("f16.16x16x32.f16", "i1 true,", "i16 0,"),
    ("f32.16x16x32.bf16", "i1 true,", "i16 0,"),
    ("f32.16x16x64.fp8.bf8", "", "i16 0,"),
    ("f16.16x16x128.bf8.fp8", "", "i16 0,"),
    ("i32.16x16x64.iu8", "i1 true,", ""),
];

/// The processors, the intrinsic, the constant before each multiplicand, and what follows the sum.
const SPARSE: &[(&str, &str, &str, &str)] = &[
    ("94 95", "smfmac.f32.16x16x32.f16", "", "i32 INDICES, i32 0, i32 0"),
    ("94 95", "smfmac.f32.32x32x16.bf16", "", "i32 INDICES, i32 0, i32 1"),
    ("94 95", "smfmac.i32.16x16x64.i8", "", "i32 INDICES, i32 0, i32 0"),
    ("94 95", "smfmac.f32.32x32x32.fp8.bf8", "", "i32 INDICES, i32 0, i32 0"),
    ("95", "smfmac.f32.16x16x64.f16", "", "i32 INDICES, i32 0, i32 0"),
    ("95", "smfmac.i32.32x32x64.i8", "", "i32 INDICES, i32 0, i32 0"),
    ("120", "swmmac.f32.16x16x32.f16", "", "i32 INDICES"),
    ("120", "swmmac.f16.16x16x32.f16", "", "i32 INDICES"),
    ("120", "swmmac.f32.16x16x32.bf8.fp8", "", "i32 INDICES"),
    ("120", "swmmac.i32.16x16x32.iu8", "i1 true,", "i32 INDICES, i1 false"),
    ("120", "swmmac.i32.16x16x64.iu4", "i1 true,", "i32 INDICES, i1 false"),
    ("125", "swmmac.f32.16x16x64.f16", "i1 false,", "i32 INDICES, i1 false, i1 false"),
    ("125", "swmmac.f32.16x16x128.fp8.bf8", "", "i64 INDICES, i1 false, i1 false"),
    ("125", "swmmac.i32.16x16x128.iu8", "i1 true,", "i64 INDICES, i1 false, i1 false"),
];

/// Of every eight steps, a sparse multiplicand has these. Two bits give the place of each among its four.
const KEPT_STEPS: [usize; 4] = [0, 2, 5, 7];
const INDICES: u64 = 0xd8d8_d8d8_d8d8_d8d8;

pub fn cases(gpu: Gpu) -> Vec<Case> {
    let mfma = MFMA.iter().filter(|row| gpu.is(row.0));
    let mfma = mfma.map(|&(_, name, ty, blocks)| Product::new(gpu, name, blocks).mfma(ty));
    let wmma = WMMA.iter().filter(|row| gpu.is(row.0)).map(|&(_, name)| Product::new(gpu, name, 1).wmma());
    let deep = DEEP_WMMA.iter().filter(|_| gpu.is("125"));
    let deep = deep.map(|&(name, sign, modifier)| Product::new(gpu, name, 1).deep_wmma(sign, modifier));
    let sparse = SPARSE.iter().filter(|row| gpu.is(row.0)).map(|&(_, name, sign, rest)| {
        let (unit, name) = name.split_once('.').unwrap();
        Product { is_sparse: true, ..Product::new(gpu, name, 1) }.sparse(unit, sign, rest)
    });
    mfma.chain(wmma).chain(deep).chain(sparse).collect()
}

/// The type of a matrix's elements, by its name in an intrinsic.
#[derive(Clone, Copy)]
struct Element(&'static str);

impl Element {
    fn width(self) -> usize {
        self.0.trim_start_matches(char::is_alphabetic).parse().unwrap()
    }

    fn encode(self, value: i64, gpu: Gpu) -> u64 {
        let format = match self.0 {
            "fp8" => Format::E4M3,
            "bf8" => Format::E5M2,
            "f16" => Format::F16,
            "bf16" => Format::BF16,
            "f32" | "xf32" => Format::F32,
            "f64" => Format::F64,
            _ => return value as u64 & ((1 << self.width()) - 1),
        };
        // gfx942's 8-bit floats have a bias greater by one.
        let scale = if self.width() == 8 && gpu.is("94") { 2 } else { 1 };
        format.round((scale * value) as f64, Rounding::NearestEven)
    }

    /// The IR's type for this many bits of elements, as WMMA takes them.
    fn vector(self, bits: usize) -> String {
        let (scalar, width) = match self.0 {
            "f16" => ("half", 16),
            "bf16" => ("i16", 16),
            "f32" => ("float", 32),
            "f64" => ("double", 64),
            _ => ("i32", 32),
        };
        if bits == width { scalar.into() } else { format!("<{} x {scalar}>", bits / width) }
    }
}

struct Product<'a> {
    gpu: Gpu<'a>,
    name: &'static str,
    size: usize,
    depth: usize,
    blocks: usize,
    multiplicands: [Element; 2],
    sum: Element,
    is_sparse: bool,
}

impl<'a> Product<'a> {
    fn new(gpu: Gpu<'a>, name: &'static str, blocks: usize) -> Self {
        let (sum, shape) = name.split_once('.').unwrap();
        let [size, _, rest] = Vec::from_iter(shape.splitn(3, 'x'))[..] else { panic!("{name} has no shape") };
        let (depth, types) = rest.split_at(rest.find(|it: char| !it.is_ascii_digit()).unwrap());
        let types = Vec::from_iter(types.split('.').filter(|&it| !["", "1k"].contains(&it)).map(Element));
        let size = size.parse().unwrap();
        let depth = depth.parse().unwrap();
        let multiplicands = [types[0], types[types.len() - 1]];
        Product { gpu, name, size, depth, blocks, multiplicands, sum: Element(sum), is_sparse: false }
    }

    /// How many elements of a multiplicand each lane has.
    fn multiplicand_items(&self, side: usize) -> usize {
        let depth = if self.is_sparse && side == 0 { self.depth / 2 } else { self.depth };
        let share = self.blocks * self.size * depth / self.gpu.wave_size;
        if self.gpu.is("11") { self.depth } else { share.max(32 / self.multiplicands[0].width()) }
    }

    fn sum_items(&self) -> usize {
        self.blocks * self.size * self.size / self.gpu.wave_size
    }

    /// gfx11 gives each sum a whole register.
    fn sum_width(&self) -> usize {
        if self.gpu.is("11") { 32 } else { self.sum.width() }
    }

    /// The block, the row of `A` or the column of `B`, and the step along the depth.
    fn multiplicand_at(&self, side: usize, lane: usize, item: usize) -> [usize; 3] {
        let group = if self.gpu.is("11") { 0 } else { lane / self.size };
        let items = self.multiplicand_items(side);
        let index = group / self.blocks * items + item;
        let step = match side {
            0 if self.is_sparse => index / 4 * 8 + KEPT_STEPS[index % 4],
            // On gfx950, a lane's 32 bytes are 16 from each half of the steps.
            1 if self.is_sparse && self.gpu.is("95") && items * self.multiplicands[1].width() == 256 => {
                2 * item / items * self.depth / 2 + group * items / 2 + item % (items / 2)
            }
            _ => index,
        };
        [group % self.blocks, lane % self.size, step]
    }

    /// The block, the row and the column.
    fn sum_at(&self, lane: usize, item: usize) -> [usize; 3] {
        let group = lane / self.size;
        let column = lane % self.size;
        let (block, row) = match (self.size, self.sum.width(), self.gpu.wave_size) {
            (_, _, lanes) if self.gpu.is("11") => (0, item * (lanes / 16) + group),
            (_, _, 32) => (0, 8 * group + item),
            _ if self.gpu.is("12") => (0, [0, 8, 4, 12][group] + item),
            (4, 64, _) => (group % 4, group / 4),
            (_, 64, _) => (0, 4 * item + group),
            (4, ..) => (group, item),
            (16, ..) => (item / 4, 4 * group + item % 4),
            _ => (item / 16, item % 16 / 4 * 8 + 4 * group + item % 4),
        };
        [block, row, column]
    }

    fn mfma(&self, multiplicand: &str) -> Case {
        let sum = self.sum.vector(self.sum_items() * self.sum_width());
        let call = format!(
            "@llvm.amdgcn.mfma.{}({multiplicand} %a, {multiplicand} %b, {sum} SUM, i32 0, i32 0, i32 0)",
            self.name
        );
        self.case("mfma", [multiplicand; 2], &sum, &call)
    }

    fn wmma(&self) -> Case {
        let multiplicand = self.multiplicand_type(0);
        let sum = self.sum.vector(self.sum_items() * self.sum_width());
        let operands = match self.sum.0 {
            "i32" => format!("i1 true, {multiplicand} %a, i1 true, {multiplicand} %b, {sum} SUM, i1 false"),
            "f32" => format!("{multiplicand} %a, {multiplicand} %b, {sum} SUM"),
            _ => format!("{multiplicand} %a, {multiplicand} %b, {sum} SUM, i1 false"),
        };
        let suffix =
            |ty: &str| ty.replace(['<', '>'], "").replace(" x ", "").replace("half", "f16").replace("float", "f32");
        let [first, second] =
            [&sum, &multiplicand].map(|ty| format!("{}{}", if ty.contains('<') { "v" } else { "" }, suffix(ty)));
        self.case(
            "wmma",
            [&multiplicand; 2],
            &sum,
            &format!("@llvm.amdgcn.wmma.{}.{first}.{second}({operands})", self.name),
        )
    }

    fn multiplicand_type(&self, side: usize) -> String {
        let ty = self.multiplicands[side].vector(self.multiplicand_items(side) * self.multiplicands[side].width());
        if self.gpu.is("125") { ty.replace("i16", "bfloat") } else { ty }
    }

    fn deep_wmma(&self, sign: &str, modifier: &str) -> Case {
        let multiplicand = self.multiplicand_type(0);
        let sum = self.sum.vector(self.sum_items() * self.sum_width());
        let operands =
            format!("{sign} {multiplicand} %a, {sign} {multiplicand} %b, {modifier} {sum} SUM, i1 false, i1 false");
        self.case("wmma", [&multiplicand; 2], &sum, &format!("@llvm.amdgcn.wmma.{}({operands})", self.name))
    }

    fn sparse(&self, unit: &str, sign: &str, rest: &str) -> Case {
        let [a, b] = [0, 1].map(|side| self.multiplicand_type(side));
        let sum = self.sum.vector(self.sum_items() * self.sum_width());
        let indices = if rest.starts_with("i64") { INDICES as i64 } else { (INDICES as i32).into() };
        let operands =
            format!("{sign} {a} %a, {sign} {b} %b, {sum} SUM, {}", rest.replace("INDICES", &indices.to_string()));
        self.case(unit, [&a, &b], &sum, &format!("@llvm.amdgcn.{unit}.{}({operands})", self.name))
    }

    /// After the loop the last tile is added again, so that one product follows another at once.
    fn case(&self, unit: &str, [a_type, b_type]: [&str; 2], sum: &str, call: &str) -> Case {
        let lanes = self.gpu.wave_size;
        let [in_loop, after] = ["%sum", "%next"].map(|sum| call.replace("SUM", sum));
        // On gfx11 the other half of each register is left undefined.
        let words = self.sum_items() * self.sum_width() / 32;
        let kept = if self.sum_width() > self.sum.width() { 0xffff } else { -1 };
        let body = format!(
            "%own = getelementptr {sum}, ptr addrspace(1) %sums, i32 %t
              %first = load {sum}, ptr addrspace(1) %own
              br label %loop
            loop:
              %at = phi i32 [ %t, %entry ], [ %later, %loop ]
              %tile = phi i32 [ 0, %entry ], [ %tiles.done, %loop ]
              %sum = phi {sum} [ %first, %entry ], [ %next, %loop ]
              %a.at = getelementptr {a_type}, ptr addrspace(1) %as, i32 %at
              %b.at = getelementptr {b_type}, ptr addrspace(1) %bs, i32 %at
              %a = load {a_type}, ptr addrspace(1) %a.at
              %b = load {b_type}, ptr addrspace(1) %b.at
              %next = call {sum} {in_loop}
              %later = add i32 %at, {lanes}
              %tiles.done = add i32 %tile, 1
              %more = icmp ult i32 %tiles.done, %tiles
              br i1 %more, label %loop, label %exit
            exit:
              %last = call {sum} {after}
              %bits = bitcast {sum} %last to <{words} x i32>
              %defined = and <{words} x i32> %bits, splat (i32 {kept})
              store <{words} x i32> %defined, ptr addrspace(1) %own"
        );

        // Small enough that every sum is exact, even as a bfloat16.
        let value = |matrix: usize, [block, line, step]: [usize; 3]| {
            (junk((matrix << 24 | block << 16 | line << 8 | step) as u64) >> 24) as i64 % 5 - 2
        };
        let multiplicands = [0, 1].map(|side| {
            let items = self.multiplicand_items(side);
            let all = (0..TILES * lanes * items).map(|at| {
                let value =
                    value(2 * (at / items / lanes) + side, self.multiplicand_at(side, at / items % lanes, at % items));
                self.multiplicands[side].encode(value, self.gpu)
            });
            buffer(&pack(all, self.multiplicands[side].width()))
        });
        let sums = |tiles: &[usize]| {
            let items = self.sum_items();
            let all = (0..lanes * items).map(|at| {
                let [block, row, column] = self.sum_at(at / items, at % items);
                let term =
                    |tile, step| value(2 * tile, [block, row, step]) * value(2 * tile + 1, [block, column, step]);
                let steps = || (0..self.depth).filter(|step| !self.is_sparse || KEPT_STEPS.contains(&(step % 8)));
                let products = tiles.iter().flat_map(|&tile| steps().map(move |step| term(tile, step)));
                self.sum.encode(value(2 * TILES, [block, row, column]) + products.sum::<i64>(), self.gpu)
            });
            pack(all, self.sum_width())
        };
        let [a, b] = multiplicands;
        let tiles = Vec::from_iter((0..TILES).chain([TILES - 1]));
        let launch =
            Launch::new("k", [1; 3], [lanes as u32, 1, 1]).arg(a).arg(b).arg(becoming(&sums(&[]), &sums(&tiles)));
        Case {
            name: format!("{unit}.{}", self.name),
            ir: kernel("ptr addrspace(1) %as, ptr addrspace(1) %bs, ptr addrspace(1) %sums, i32 %tiles", &body),
            launch: launch.arg(warpsmith_sim::launch::Arg::Value((TILES as u32).to_le_bytes().into())),
        }
    }
}

fn pack(items: impl Iterator<Item = u64>, width: usize) -> Vec<u32> {
    let bits = Vec::from_iter(items.flat_map(|item| (0..width).map(move |bit| (item >> bit) as u32 & 1)));
    bits.chunks(32).map(|word| word.iter().rev().fold(0, |word, bit| word << 1 | bit)).collect()
}
