//! A launch for each kernel in `examples/`, with generated data and the answer that plain Rust gives.
//!
//! The data are small multiples of 1/8, so that sums are exact in any order and only softmax needs a tolerance.

use std::path::PathBuf;

use anyhow::Result;
use warpsmith::Options;
use warpsmith_sim::launch::{Arg, Buffer, Element, Launch, Tolerance};

pub struct Example {
    pub name: &'static str,
    /// A size that fills a GPU.
    pub full: u32,
    /// A size that a simulator gets through at once, and that still takes several blocks and loop trips.
    pub small: u32,
    pub launch: fn(u32) -> Launch,
}

pub const EXAMPLES: [Example; 6] = [
    Example { name: "saxpy", full: 1 << 24, small: 1000, launch: saxpy },
    Example { name: "gemm", full: 1024, small: 32, launch: gemm },
    Example { name: "reduction", full: 1 << 24, small: 10_000, launch: reduction },
    Example { name: "stencil", full: 4096, small: 40, launch: stencil },
    Example { name: "softmax", full: 4096, small: 70, launch: softmax },
    Example { name: "transpose", full: 4096, small: 64, launch: transpose },
];

impl Example {
    pub fn path(&self) -> PathBuf {
        crate::tools::root().join(format!("examples/{}.ll", self.name))
    }

    pub fn compile(&self, options: &Options) -> Result<String> {
        Ok(String::from_utf8(warpsmith::compile(&std::fs::read(self.path())?, options)?.code)?)
    }
}

fn noise(count: u32, seed: u32) -> impl Iterator<Item = u32> {
    let step = |state: &u32| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    std::iter::successors(step(&seed), step).take(count as usize)
}

/// Numbers from -2 up to 2.
fn data(count: u32, seed: u32) -> Vec<f32> {
    noise(count, seed).map(|bits| (bits >> 27) as f32 / 8.0 - 2.0).collect()
}

fn floats(values: &[f32]) -> Buffer {
    Buffer::from_bits(Element::F32, values.iter().map(|value| value.to_bits().into()))
}

fn result(expected: &[f32], tolerance: Option<Tolerance>) -> Arg {
    Arg::Buffer { initial: floats(&vec![0.0; expected.len()]), expect: Some(floats(expected)), tolerance }
}

/// Every example takes its size first.
fn sized(kernel: &str, n: u32, [columns, rows]: [u32; 2], [width, height]: [u32; 2]) -> Launch {
    Launch::new(kernel, [columns, rows, 1], [width, height, 1]).arg(Arg::Value(n.to_le_bytes().into()))
}

fn matrix(n: u32, element: impl Fn(usize, usize, usize) -> f32) -> Vec<f32> {
    let n = n as usize;
    (0..n * n).map(|index| element(index / n, index % n, n)).collect()
}

fn saxpy(n: u32) -> Launch {
    let a = 2.5f32;
    let x = data(n, 1);
    let y = data(n, 2);
    let expected: Vec<f32> = x.iter().zip(&y).map(|(x, y)| a * x + y).collect();
    let y = Arg::Buffer { initial: floats(&y), expect: Some(floats(&expected)), tolerance: None };
    sized("saxpy", n, [n.div_ceil(256), 1], [256, 1]).arg(Arg::Value(a.to_le_bytes().into())).arg(floats(&x)).arg(y)
}

fn gemm(n: u32) -> Launch {
    let a = data(n * n, 1);
    let b = data(n * n, 2);
    let c = matrix(n, |row, column, n| (0..n).fold(0.0, |sum, k| sum + a[row * n + k] * b[k * n + column]));
    sized("gemm", n, [n / 16; 2], [16; 2]).arg(floats(&a)).arg(floats(&b)).arg(result(&c, None))
}

fn reduction(n: u32) -> Launch {
    let word = |value: u32| Buffer::from_bits(Element::U32, [value.into()]);
    let total = noise(n, 1).fold(0, u32::wrapping_add);
    sized("reduction", n, [n.div_ceil(4096), 1], [256, 1])
        .arg(Buffer::from_bits(Element::U32, noise(n, 1).map(u64::from)))
        .arg(Arg::Buffer { initial: word(0), expect: Some(word(total)), tolerance: None })
}

fn stencil(n: u32) -> Launch {
    let grid = data(n * n, 1);
    let next = matrix(n, |y, x, n| {
        let is_interior = x.min(y) > 0 && x.max(y) < n - 1;
        let at = y * n + x;
        if is_interior { (grid[at - 1] + grid[at + 1] + (grid[at - n] + grid[at + n])) / 4.0 } else { 0.0 }
    });
    sized("stencil", n, [n.div_ceil(32), n.div_ceil(8)], [32, 8]).arg(floats(&grid)).arg(result(&next, None))
}

fn softmax(n: u32) -> Launch {
    let scores = data(n * n, 1);
    let exp = |score: &f32| f64::from(*score).exp();
    let totals: Vec<f64> = scores.chunks(n as usize).map(|row| row.iter().map(exp).sum()).collect();
    let shares = matrix(n, |row, column, n| (exp(&scores[row * n + column]) / totals[row]) as f32);
    let tolerance = Tolerance { rtol: 1e-4, atol: 0.0 };
    sized("softmax", n, [n, 1], [32, 1]).arg(floats(&scores)).arg(result(&shares, Some(tolerance)))
}

fn transpose(n: u32) -> Launch {
    let input = data(n * n, 1);
    let output = matrix(n, |row, column, n| input[column * n + row]);
    sized("transpose", n, [n / 32; 2], [32, 8]).arg(floats(&input)).arg(result(&output, None))
}

#[cfg(test)]
mod tests {
    use warpsmith::OptLevel;
    use warpsmith_sim::ptx::Program;

    use super::*;

    #[test]
    fn every_example_computes_its_answer() {
        for example in EXAMPLES {
            let launch = (example.launch)(example.small);
            for level in [OptLevel::O0, OptLevel::O3] {
                let ptx = example.compile(&Options::new().arch("sm_80").level(level)).unwrap();
                let outcome = Program::parse(&ptx).unwrap().run(&launch, Default::default()).unwrap();
                assert!(launch.check(&outcome).is_ok(), "{} at {level:?}: {:?}", example.name, launch.check(&outcome));
            }
        }
    }

    #[test]
    fn every_example_has_a_launch() {
        let mut listed = EXAMPLES.map(|example| example.path());
        listed.sort();
        assert_eq!(crate::tools::modules_under(&crate::tools::root().join("examples")).unwrap(), listed);
    }
}
