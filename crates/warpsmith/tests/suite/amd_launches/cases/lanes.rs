//! Moves between lanes. Two waves run, and each lane's answer names the lane of its own wave that it must have read.

use super::{Case, Gpu, mapping, noise};

/// What a lane keeps where DPP gives it nothing.
const OLD: u32 = 77;

/// The lane that a lane reads, if any.
type Route = fn(usize) -> Option<usize>;

/// The processors, the name, the control and the route.
const DPP: &[(&str, &str, u32, Route)] = &[
    ("", "quad_perm", 0x1b, |lane| Some(lane ^ 3)),
    ("", "row_shl", 0x103, |lane| (lane % 16 < 13).then_some(lane + 3)),
    ("", "row_shr", 0x112, |lane| (lane % 16 >= 2).then(|| lane - 2)),
    ("", "row_ror", 0x125, |lane| Some(lane / 16 * 16 + (lane + 11) % 16)),
    ("", "row_mirror", 0x140, |lane| Some(lane / 16 * 16 + 15 - lane % 16)),
    ("", "row_half_mirror", 0x141, |lane| Some(lane / 8 * 8 + 7 - lane % 8)),
    ("9", "wave_shr", 0x138, |lane| lane.checked_sub(1)),
    ("9", "wave_rol", 0x134, |lane| Some((lane + 1) % 64)),
    ("9", "row_bcast15", 0x142, |lane| (lane >= 16).then(|| lane / 16 * 16 - 1)),
    ("9", "row_bcast31", 0x143, |lane| (lane >= 32).then_some(31)),
    ("90a 94 95 1", "row_share", 0x156, |lane| Some(lane / 16 * 16 + 6)),
    ("1", "row_xmask", 0x169, |lane| Some(lane ^ 9)),
];

/// The processors, the name, the call and the route.
const MOVES: &[(&str, &str, &str, Route)] = &[
    ("", "readlane", "readlane.i32(i32 %x, i32 21)", |_| Some(21)),
    ("", "readfirstlane", "readfirstlane.i32(i32 %x)", |_| Some(0)),
    ("", "writelane", "writelane.i32(i32 77, i32 9, i32 %x)", |lane| (lane != 9).then_some(lane)),
    ("", "swizzle.quad", "ds.swizzle(i32 %x, i32 32945)", |lane| Some(lane ^ 1)),
    ("", "swizzle.masks", "ds.swizzle(i32 %x, i32 16478)", |lane| Some((lane & !1 | 2) ^ 16)),
    ("1", "dpp8", "mov.dpp8.i32(i32 %x, i32 342391)", |lane| Some(lane ^ 7)),
    ("1", "permlane16", "permlane16.i32(i32 0, i32 %x, i32 u0x89abcdef, i32 u0x01234567, i1 0, i1 0)", |lane| {
        Some(lane ^ 15)
    }),
    ("1", "permlanex16", "permlanex16.i32(i32 0, i32 %x, i32 u0x76543210, i32 u0xfedcba98, i1 1, i1 0)", |lane| {
        Some(lane ^ 16)
    }),
    ("12", "permlane16.var", "permlane16.var(i32 0, i32 %x, i32 %thrice, i1 0, i1 0)", |lane| {
        Some(lane / 16 * 16 + 3 * lane % 16)
    }),
];

pub fn cases(gpu: Gpu) -> Vec<Case> {
    let lanes = gpu.wave_size;
    let words = noise(2 * gpu.wave_size);
    let read = |thread: usize, lane: Option<usize>| lane.map(|lane| words[thread / lanes * lanes + lane]);
    let routed = |name: &str, call: &str, route: &dyn Fn(usize) -> Option<usize>| {
        let body = format!("%thrice = mul i32 %t, 3\n%address = mul i32 %t, 12\n%r = call i32 @llvm.amdgcn.{call}");
        mapping(name, &body, &words, |thread| read(thread, route(thread % lanes)).unwrap_or(OLD))
    };
    let dpp = |old: u32, source: &str, control: u32, masks: &str| {
        format!("update.dpp.i32(i32 {old}, i32 {source}, i32 {control}, {masks})")
    };
    let mut cases = Vec::new();
    for &(_, name, control, route) in DPP.iter().filter(|row| gpu.is(row.0)) {
        cases.push(routed(&format!("dpp.{name}"), &dpp(OLD, "%x", control, "i32 15, i32 15, i1 false"), &route));
    }
    let masked = |lane: usize| (lane / 16 % 2 == 1 && lane % 16 < 8).then_some(lane ^ 3);
    cases.push(routed("dpp.masks", &dpp(OLD, "%x", 0x1b, "i32 10, i32 3, i1 false"), &masked));
    cases.extend(MOVES.iter().filter(|row| gpu.is(row.0)).map(|(_, name, call, route)| routed(name, call, route)));

    // Before gfx12, RDNA permutes each half of a wave of 64 by itself. Eleven and 43 are the inverses of three.
    let (reach, inverse) = if gpu.is("10 11") || lanes == 32 { (32, 11) } else { (64, 43) };
    let times = |factor: usize| move |lane: usize| Some(lane / reach * reach + factor * lane % reach);
    cases.push(routed("bpermute", "ds.bpermute(i32 %address, i32 %x)", &times(3)));
    cases.push(routed("permute", "ds.permute(i32 %address, i32 %x)", &times(inverse)));
    if gpu.is("11 12") && lanes == 64 {
        cases.push(routed("permlane64", "permlane64.i32(i32 %x)", &|lane| Some(lane ^ 32)));
    }

    // A sum along each row, in which every step reads what the one before has just written.
    let step = |index: u32| {
        let moved = dpp(0, &format!("%s{index}"), 0x110 + (1 << index), "i32 15, i32 15, i1 true");
        format!("%m{index} = call i32 @llvm.amdgcn.{moved}\n%s{} = add i32 %s{index}, %m{index}\n", index + 1)
    };
    let scan = format!("%s0 = xor i32 %x, 1\n{}%r = xor i32 %s4, 1", String::from_iter((0..4).map(step)));
    let sum =
        |thread: usize| words[thread / 16 * 16..=thread].iter().fold(0u32, |sum, word| sum.wrapping_add(word ^ 1));
    cases.push(mapping("dpp.scan", &scan, &words, |thread| sum(thread) ^ 1));

    for distance in [16, 32].into_iter().filter(|_| gpu.is("95")) {
        let body = format!(
            "%y = xor i32 %x, -1
            %both = call {{ i32, i32 }} @llvm.amdgcn.permlane{distance}.swap(i32 %x, i32 %y, i1 false, i1 false)
            %first = extractvalue {{ i32, i32 }} %both, 0
            %second = extractvalue {{ i32, i32 }} %both, 1
            %r = sub i32 %first, %second"
        );
        cases.push(mapping(&format!("permlane{distance}.swap"), &body, &words, |thread| {
            let mine = words[thread];
            let other = words[thread ^ distance];
            if thread & distance == 0 { mine.wrapping_sub(other) } else { (!other).wrapping_sub(!mine) }
        }));
    }
    cases
}
