//! Accesses through buffer resources, which run past the end so that the range check decides part of the answer.

use warpsmith_sim::launch::{Arg, Launch};

use super::{Case, Gpu, becoming, kernel, noise};

const THREADS: usize = 64;
const WORDS: usize = 256;
/// The words that are in range. The end falls inside one thread's four.
const LIMIT: usize = 42;

struct Maker<'a> {
    gpu: Gpu<'a>,
    words: Vec<u32>,
}

impl Maker<'_> {
    /// `body` has the resource in `%buffer`, and makes `%r`. `effect` does the same, on the words in range.
    fn case(&self, name: &str, stride: usize, body: &str, effect: impl Fn(usize, &mut [u32]) -> u32) -> Case {
        // The formats are 32 bits wide, and RDNA is told whether to check offsets or indices.
        let check = if stride == 0 { 3 } else { 1 };
        let flags = match self.gpu {
            gpu if gpu.is("9") => 0x27000,
            gpu if gpu.is("125") => 0,
            _ => check << 28 | 0x1027000,
        };
        let body = format!(
            "%buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(
               ptr addrspace(1) %data, i16 {stride}, i64 %records, i32 {flags})
            %t4 = mul i32 %t, 4
            %t16 = mul i32 %t, 16
            {}
            %own = getelementptr i32, ptr addrspace(1) %results, i32 %t
            store i32 %r, ptr addrspace(1) %own",
            body.replace("@raw.", "@llvm.amdgcn.raw.ptr.buffer.").replace("%buffer", "ptr addrspace(8) %buffer")
        );
        let mut after = self.words.clone();
        let results = Vec::from_iter((0..THREADS).map(|thread| effect(thread, &mut after[..LIMIT])));
        // CDNA5 counts bytes, whatever the stride.
        let records = (4 * LIMIT / stride.max(1) * if self.gpu.is("125") { stride.max(1) } else { 1 }) as u64;
        let launch = Launch::new("k", [1; 3], [THREADS as u32, 1, 1])
            .arg(becoming(&self.words, &after))
            .arg(becoming(&[7; THREADS], &results))
            .arg(Arg::Value(records.to_le_bytes().into()));
        let ir = kernel("ptr addrspace(1) %data, ptr addrspace(1) %results, i64 %records", &body);
        Case { name: format!("buffer.{name}"), ir, launch }
    }
}

fn load(words: &[u32], index: usize) -> u32 {
    words.get(index).copied().unwrap_or(0)
}

/// Returns the old value.
fn update(words: &mut [u32], index: usize, change: impl Fn(u32) -> u32) -> u32 {
    words.get_mut(index).map_or(0, |word| std::mem::replace(word, change(*word)))
}

pub fn cases(gpu: Gpu) -> Vec<Case> {
    let maker = Maker { gpu, words: noise(WORDS) };
    let raw = |name, body, effect: fn(usize, &mut [u32]) -> u32| maker.case(name, 0, body, effect);
    vec![
        raw(
            "load",
            "%at = add i32 %t4, 12
            %r = call i32 @raw.load.i32(%buffer, i32 %at, i32 0, i32 0)",
            |thread, words| load(words, thread + 3),
        ),
        raw(
            "load.scalar_offset",
            "%low = and i32 %t4, 63
            %r = call i32 @raw.load.i32(%buffer, i32 %low, i32 100, i32 0)",
            |thread, words| words[thread % 16 + 25],
        ),
        raw(
            "load.masked",
            "%is_odd = trunc i32 %t to i1
            %at = select i1 %is_odd, i32 %t4, i32 -2147483648
            %r = call i32 @raw.load.i32(%buffer, i32 %at, i32 0, i32 0)",
            |thread, words| if thread % 2 == 1 { load(words, thread) } else { 0 },
        ),
        raw(
            "load.wide",
            "%four = call <4 x i32> @raw.load.v4i32(%buffer, i32 %t16, i32 0, i32 0)
            %r = call i32 @llvm.vector.reduce.xor.v4i32(<4 x i32> %four)",
            |thread, words| (0..4).fold(0, |all, index| all ^ load(words, 4 * thread + index)),
        ),
        raw(
            "load.narrow",
            "%half = call i16 @raw.load.i16(%buffer, i32 %t4, i32 0, i32 0)
            %byte = call i8 @raw.load.i8(%buffer, i32 %t, i32 0, i32 0)
            %signed = sext i16 %half to i32
            %unsigned = zext i8 %byte to i32
            %r = add i32 %signed, %unsigned",
            |thread, words| {
                (load(words, thread) as i16 as u32).wrapping_add(words[thread / 4] >> (thread % 4 * 8) & 255)
            },
        ),
        raw(
            "store.wide",
            "%one = insertelement <4 x i32> <i32 0, i32 1, i32 2, i32 3>, i32 %t, i32 0
            call void @raw.store.v4i32(<4 x i32> %one, %buffer, i32 %t16, i32 0, i32 0)
            %r = add i32 %t, 0",
            |thread, words| {
                for at in 0..4 {
                    update(words, 4 * thread + at, |_| if at == 0 { thread } else { at } as u32);
                }
                thread as u32
            },
        ),
        raw(
            "store.narrow",
            "%half = trunc i32 %t to i16
            call void @raw.store.i16(i16 %half, %buffer, i32 %t4, i32 0, i32 0)
            %r = add i32 %t, 0",
            |thread, words| {
                update(words, thread, |old| old & !0xffff | thread as u32);
                thread as u32
            },
        ),
        raw(
            "atomic.add",
            "%r = call i32 @raw.atomic.add.i32(i32 %t, %buffer, i32 %t4, i32 0, i32 0)",
            |thread, words| update(words, thread, |old| old.wrapping_add(thread as u32)),
        ),
        raw(
            "atomic.cmpswap",
            "%seen = call i32 @raw.load.i32(%buffer, i32 %t4, i32 0, i32 0)
            %guess = or i32 %seen, 2
            %r = call i32 @raw.atomic.cmpswap.i32(i32 %t, i32 %guess, %buffer, i32 %t4, i32 0, i32 0)",
            |thread, words| update(words, thread, |old| if old & 2 != 0 { thread as u32 } else { old }),
        ),
        maker.case(
            "load.indexed",
            8,
            "%field = and i32 %t4, 4
            %r = call i32 @llvm.amdgcn.struct.ptr.buffer.load.i32(%buffer, i32 %t, i32 %field, i32 0, i32 0)",
            |thread, words| load(words, 2 * thread + thread % 2),
        ),
    ]
}
