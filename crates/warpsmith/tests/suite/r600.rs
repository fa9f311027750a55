//! The R600 family. Kernels run in the simulator, which also refuses a bundle that the hardware could not issue.

mod arithmetic;
mod memory;
mod output;
mod passes;
mod shaders;

use warpsmith::{Emit, OptLevel, Options};
use warpsmith_sim::launch::{Buffer, Element, Launch};
use warpsmith_sim::r600;

use crate::support::*;

/// Five slots with and without `FMA`, the second with narrow waves and the stack's erratum, and four slots.
const PROCESSORS: [&str; 3] = ["cypress", "cedar", "cayman"];

/// A module of `context` and a kernel in which `body` takes the thread's id `%t` and its words `%x`, `%y` and `%z`, and
/// gives `%r`.
fn mapping(context: &str, body: &str) -> String {
    format!(
        "{context}
        declare i32 @llvm.r600.read.tidig.x()
        declare i32 @llvm.r600.read.tgid.x()
        define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {{
        entry:
          %t = call i32 @llvm.r600.read.tidig.x()
          %block = call i32 @llvm.r600.read.tgid.x()
          %first = mul i32 %block, {THREADS}
          %id = add i32 %first, %t
          %from = getelementptr [3 x i32], ptr addrspace(1) %in, i32 %id
          %words = load [3 x i32], ptr addrspace(1) %from
          %x = extractvalue [3 x i32] %words, 0
          %y = extractvalue [3 x i32] %words, 1
          %z = extractvalue [3 x i32] %words, 2
          {body}
          %to = getelementptr i32, ptr addrspace(1) %out, i32 %id
          store i32 %r, ptr addrspace(1) %to
          ret void
        }}"
    )
}

/// More than a wave.
const THREADS: usize = 96;

#[track_caller]
fn compiled(ir: &str, options: &Options) -> Vec<u8> {
    warpsmith::compile(ir.as_bytes(), options).unwrap_or_else(|error| panic!("{error}")).code
}

#[track_caller]
fn listing(ir: &str, options: Options) -> String {
    String::from_utf8(compiled(ir, &options.emit(Emit::Assembly))).unwrap()
}

/// Gives `check` the results on each processor, at the lowest level and the highest. Inputs fill whole blocks.
#[track_caller]
fn for_each_result(ir: &str, inputs: &[[u32; 3]], check: impl Fn(&[u32], &str)) {
    let launch = Launch::new("k", [(inputs.len() / THREADS) as u32, 1, 1], [THREADS as u32, 1, 1])
        .arg(Buffer::from_bits(Element::U32, vec![0; inputs.len()]))
        .arg(Buffer::from_bits(Element::U32, inputs.iter().flatten().map(|&word| word.into())));
    for (arch, level) in PROCESSORS.into_iter().flat_map(|arch| [(arch, OptLevel::O0), (arch, OptLevel::O3)]) {
        let code = compiled(ir, &on(arch).level(level));
        let setting = format!("{arch} at {level:?}");
        let outcome =
            r600::run(&code, &launch, Default::default()).unwrap_or_else(|error| panic!("{setting}: {error}"));
        check(&Vec::from_iter(outcome.buffers[&0].bits().map(|word| word as u32)), &setting);
    }
}

#[track_caller]
fn assert_maps(ir: &str, inputs: &[[u32; 3]], expected: impl Fn([u32; 3]) -> u32) {
    for_each_result(ir, inputs, |results, setting| {
        for (&input, &result) in inputs.iter().zip(results) {
            assert_eq!(result, expected(input), "{input:#x?} on {setting}");
        }
    });
}

fn random_words(blocks: usize) -> Vec<[u32; 3]> {
    let mut next = random(7);
    (0..blocks * THREADS).map(|_| [(); 3].map(|()| next() as u32 >> (next() % 64).saturating_sub(32))).collect()
}

#[test]
fn threads_find_their_way_through_a_web_of_gotos() {
    for goes_back in [false, true] {
        let web = crate::generated::Web::new(56, goes_back, 2);
        assert_maps(&mapping("", &web.body("%x")), &random_words(1), |[x, ..]| web.result(x));
    }
}

#[test]
fn a_long_chain_of_calls_is_inlined_whole() {
    let (functions, body) = crate::generated::chain(120, "");
    assert_maps(&mapping(&functions, body), &random_words(1), |[x, ..]| crate::generated::chain_result(0..120, x));
}
