//! Private arrays, constant tables, shared memory and atomics.

use super::*;

#[test]
fn private_arrays_are_indexed_in_one_channel_or_in_four() {
    for (ty, length) in [("i32", 20), ("i32", 300), ("i8", 50), ("i16", 500)] {
        let body = format!(
            "%array = alloca [{length} x {ty}], addrspace(5)
            br label %fill
            fill:
              %i = phi i32 [0, %entry], [%next, %fill]
              %at = getelementptr {ty}, ptr addrspace(5) %array, i32 %i
              %sum = add i32 %i, %y\n%seven = and i32 %sum, 127\n%wide = zext i32 %seven to i64
              %value = trunc i64 %wide to {ty}
              store {ty} %value, ptr addrspace(5) %at
              %next = add i32 %i, 1\n%more = icmp ult i32 %next, {length}
              br i1 %more, label %fill, label %read
            read:
              %index = urem i32 %x, {length}
              %place = getelementptr {ty}, ptr addrspace(5) %array, i32 %index
              %got = load {ty}, ptr addrspace(5) %place
              %long = zext {ty} %got to i64\n%r = trunc i64 %long to i32"
        );
        assert_maps(&mapping("", &body), &random_words(1), |[x, y, _]| (x % length).wrapping_add(y) & 127);
    }
}

#[test]
fn tables_can_point_to_tables() {
    let tables = "@odd = addrspace(4) constant [2 x i16] [i16 1, i16 3]
        @even = internal addrspace(4) constant [3 x i16] [i16 0, i16 2, i16 4]
        @both = addrspace(4) constant [2 x ptr addrspace(4)]
          [ptr addrspace(4) getelementptr (i16, ptr addrspace(4) @even, i32 1), ptr addrspace(4) @odd]";
    let body = "%i = and i32 %x, 1\n%j = and i32 %y, 1
        %entry.at = getelementptr ptr addrspace(4), ptr addrspace(4) @both, i32 %i
        %table = load ptr addrspace(4), ptr addrspace(4) %entry.at
        %at = getelementptr i16, ptr addrspace(4) %table, i32 %j
        %got = load i16, ptr addrspace(4) %at\n%r = zext i16 %got to i32";
    assert_maps(&mapping(tables, body), &random_words(1), |[x, y, _]| [[2, 4], [1, 3]][x as usize % 2][y as usize % 2]);
}

#[test]
fn every_thread_gets_its_own_ticket() {
    let counters = [
        ("", "%in", 1),
        // No wave adds before the counter is cleared.
        ("store i32 0, ptr addrspace(3) @count\ncall void @llvm.r600.group.barrier()", "@count", 3),
    ];
    for (prelude, counter, space) in counters {
        let context = "@count = addrspace(3) global i32 undef\ndeclare void @llvm.r600.group.barrier()";
        let body = format!("{prelude}\n%r = atomicrmw add ptr addrspace({space}) {counter}, i32 1 monotonic");
        for_each_result(&mapping(context, &body), &[[0; 3]; THREADS], |tickets, setting| {
            let mut tickets = tickets.to_vec();
            tickets.sort_unstable();
            assert_eq!(tickets, Vec::from_iter(0..THREADS as u32), "{setting}");
        });
    }
}

#[test]
fn a_generic_pointer_reaches_each_space() {
    let body = "%stack = alloca i32, addrspace(5)
        %lds = getelementptr i32, ptr addrspace(3) @shared, i32 %t
        store i32 1, ptr addrspace(5) %stack\nstore i32 2, ptr addrspace(3) %lds
        %a = addrspacecast ptr addrspace(5) %stack to ptr
        %b = addrspacecast ptr addrspace(3) %lds to ptr
        %c = addrspacecast ptr addrspace(1) %from to ptr
        %odd = trunc i32 %y to i1\n%also = trunc i32 %z to i1
        %near = select i1 %odd, ptr %a, ptr %b\n%any = select i1 %also, ptr %near, ptr %c
        %r = load volatile i32, ptr %any";
    let ir = mapping("@shared = addrspace(3) global [96 x i32] undef", body);
    assert_maps(&ir, &random_words(1), |[x, y, z]| if z % 2 == 1 { 2 - y % 2 } else { x });
}

#[test]
fn arguments_are_aligned_from_byte_36_and_lie_inline() {
    let ir = "define amdgpu_kernel void @k(ptr addrspace(1) %out, i8 %index, i64 %wide,
                                           ptr addrspace(4) byref([4 x i32]) align 4 %array, i16 %last) {
        %at = getelementptr i32, ptr addrspace(4) %array, i8 %index
        %picked = load i32, ptr addrspace(4) %at
        %a = zext i32 %picked to i64\n%b = zext i16 %last to i64\n%ab = add i64 %a, %b\n%sum = add i64 %ab, %wide
        store i64 %sum, ptr addrspace(1) %out
        ret void
    }";
    let value = |bytes: &[u8]| warpsmith_sim::launch::Arg::Value(bytes.to_vec());
    let array = [10u32, 20, 30, 40].map(u32::to_le_bytes);
    let launch = launch(1, 2)
        .arg(value(&[2]))
        .arg(value(&(7u64 << 32).to_le_bytes()))
        .arg(value(array.as_flattened()))
        .arg(value(&[5, 0]));
    let outcome = r600::run(&compiled(ir, &on("barts")), &launch, Default::default()).unwrap();
    assert_eq!(Vec::from_iter(outcome.buffers[&0].bits()), [35, 7]);
}
