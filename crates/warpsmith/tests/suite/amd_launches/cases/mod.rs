//! Launches of AMD's matrix, cross-lane, buffer and conversion intrinsics, with answers from plain arithmetic.
//!
//! `cargo xtask amd-runs` includes this module too, and puts the same cases through llc.

mod buffers;
mod conversions;
mod lanes;
mod matrices;

use warpsmith_sim::launch::{Arg, Buffer, Element, Launch};
use warpsmith_sim::runtime::junk;

pub struct Case {
    pub name: String,
    pub ir: String,
    /// With the results to expect.
    pub launch: Launch,
}

/// What decides which cases there are, and their answers.
#[derive(Clone, Copy)]
pub struct Gpu<'a> {
    pub name: &'a str,
    pub wave_size: usize,
}

impl Gpu<'_> {
    /// Whether its name starts with any of these words, after `gfx`.
    fn is(self, families: &str) -> bool {
        families.split(' ').any(|family| self.name.starts_with(&format!("gfx{family}")))
    }
}

pub fn all(gpu: Gpu) -> Vec<Case> {
    let groups = [matrices::cases, lanes::cases, buffers::cases, conversions::cases];
    groups.iter().flat_map(|cases| cases(gpu)).chain(negative_indices()).collect()
}

/// CDNA5 leaves it to the access to extend an index, and to scale it.
fn negative_indices() -> [Case; 2] {
    let words = noise(32);
    [("i32", 1), ("i8", 4)].map(|(element, step)| {
        let body = format!(
            "%last = getelementptr i32, ptr addrspace(1) %data, i32 31
            %back = mul i32 %t, -{step}
            %other = getelementptr {element}, ptr addrspace(1) %last, i32 %back
            %r = load i32, ptr addrspace(1) %other"
        );
        mapping(&format!("index.negative.{element}"), &body, &words, |thread| words[31 - thread])
    })
}

/// A kernel whose `body` has the thread's id in `%t`.
fn kernel(parameters: &str, body: &str) -> String {
    format!(
        "target triple = \"amdgcn-amd-amdhsa\"
        define amdgpu_kernel void @k({parameters}) \"amdgpu-flat-work-group-size\"=\"1,256\" {{
        entry:
          %t = call i32 @llvm.amdgcn.workitem.id.x()
          {body}
          ret void
        }}"
    )
}

/// A case in which `body` makes the word `%r` of each thread's word `%x`.
fn mapping(name: &str, body: &str, words: &[u32], expected: impl Fn(usize) -> u32) -> Case {
    let body = format!(
        "%own = getelementptr i32, ptr addrspace(1) %data, i32 %t
        %x = load i32, ptr addrspace(1) %own
        {body}
        store i32 %r, ptr addrspace(1) %own"
    );
    let expected = Vec::from_iter((0..words.len()).map(expected));
    let launch = Launch::new("k", [1; 3], [words.len() as u32, 1, 1]).arg(becoming(words, &expected));
    Case { name: name.into(), ir: kernel("ptr addrspace(1) %data", &body), launch }
}

fn buffer(words: &[u32]) -> Buffer {
    Buffer::from_bits(Element::U32, words.iter().map(|&word| word.into()))
}

fn becoming(initial: &[u32], expected: &[u32]) -> Arg {
    Arg::Buffer { initial: buffer(initial), expect: Some(buffer(expected)), tolerance: None }
}

fn noise(count: usize) -> Vec<u32> {
    (0..count as u64).map(|seed| (junk(seed) >> 20) as u32).collect()
}
