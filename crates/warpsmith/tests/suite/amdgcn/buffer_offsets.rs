//! Constants carried out of buffer offsets, and the accesses that are merged as a result.

use super::output::assembly;
use super::{assert_maps_on, mapping, noise};

/// A raw buffer of the first `bytes`.
fn buffer(bytes: u32) -> String {
    format!(
        "%buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %data, i16 0, i64 {bytes}, i32 822243328)\n"
    )
}

fn load(name: &str, offset: &str, policy: u32) -> String {
    format!(
        "%{name} = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %buffer, i32 {offset}, i32 0, i32 {policy})\n"
    )
}

/// Four neighbours, each of which goes through a shift and a mask.
fn neighbours(policy: u32) -> String {
    let mut body = buffer(256) + "%row = shl nuw i32 %t, 6\n%s0 = add i32 0, 0\n";
    for index in 0..4 {
        body += &format!("%e{index} = or disjoint i32 %row, {}\n", 8 * index + 1);
        body += &format!("%h{index} = lshr i32 %e{index}, 3\n%m{index} = and i32 %h{index}, 1023\n");
        body += &format!("%o{index} = shl nuw i32 %m{index}, 2\n");
        body += &load(&format!("v{index}"), &format!("%o{index}"), policy);
        body += &format!("%s{} = xor i32 %s{index}, %v{index}\n", index + 1);
    }
    mapping("", "", &(body + "%r = add i32 %s4, 0"))
}

#[test]
fn neighbours_become_one_load_unless_the_buffer_is_swizzled() {
    let loads = |policy| assembly(&neighbours(policy), "gfx942").matches("buffer_load_dword").count();
    assert_eq!([loads(0), loads(8)], [1, 4]);
}

#[test]
fn each_dword_of_a_merged_load_is_checked_by_itself() {
    let mut body = buffer(40) + "%start = shl nuw i32 %t, 2\n%s0 = add i32 0, 0\n";
    for index in 0..4 {
        body += &format!("%o{index} = add nuw i32 %start, {}\n", 4 * index);
        body += &load(&format!("v{index}"), &format!("%o{index}"), 0);
        body += &format!("%s{} = xor i32 %s{index}, %v{index}\n", index + 1);
    }
    let words = noise(16);
    let expected = |t: u32, _| words[..10].iter().skip(t as usize).take(4).fold(0, |all, word| all ^ word);
    for arch in ["gfx900", "gfx942", "gfx1100", "gfx1201"] {
        assert_maps_on(arch, &mapping("", "", &(body.clone() + "%r = add i32 %s4, 0")), &words, expected);
    }
}

/// Chains of seeded steps, with and without carries between the constant and the rest.
#[test]
fn a_split_offset_is_the_same_offset() {
    let words = noise(32);
    for seed in 1..60u32 {
        let pick = |step: u32, count: u32| (seed * 31 + step).wrapping_mul(2_654_435_761).rotate_left(13) % count;
        let steps = Vec::from_iter((0..4).map(|step| match pick(step, 5) {
            0 => ("shl", pick(step + 10, 4)),
            1 => ("lshr", pick(step + 10, 4)),
            2 => ("and", pick(step + 10, 256)),
            3 => ("mul", pick(step + 10, 7)),
            _ => ("add", pick(step + 10, 20)),
        }));
        let spacing = pick(20, 5);
        let addends = [0, 1, 2].map(|index| pick(30 + index, 24));
        let mut body = buffer(128) + &format!("%row = shl i32 %t, {spacing}\n%s0 = add i32 0, 0\n");
        for (index, addend) in addends.iter().enumerate() {
            body += &format!("%c{index}.0 = add i32 %row, {addend}\n");
            for (step, (op, operand)) in steps.iter().enumerate() {
                body += &format!("%c{index}.{} = {op} i32 %c{index}.{step}, {operand}\n", step + 1);
            }
            body += &format!("%w{index} = and i32 %c{index}.4, 31\n%o{index} = shl i32 %w{index}, 2\n");
            body += &load(&format!("v{index}"), &format!("%o{index}"), 0);
            body += &format!("%s{} = add i32 %s{index}, %v{index}\n", index + 1);
        }
        let apply = |value: u32, &(op, operand): &(&str, u32)| match op {
            "shl" => value << operand,
            "lshr" => value >> operand,
            "and" => value & operand,
            "mul" => value * operand,
            _ => value + operand,
        };
        let read = |t: u32, addend: u32| words[steps.iter().fold((t << spacing) + addend, apply) as usize % 32];
        let expected = |t, _| addends.iter().fold(0u32, |sum, &addend| sum.wrapping_add(read(t, addend)));
        assert_maps_on("gfx942", &mapping("", "", &(body + "%r = add i32 %s3, 0")), &words, expected);
    }
}
