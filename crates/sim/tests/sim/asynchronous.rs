//! Asynchronous operations complete at their waits, and clusters.

use warpsmith_sim::launch::{Buffer, Element, Launch};
use warpsmith_sim::ptx::Program;

use super::{LIMITS, run, try_run};

const MEMORY: &str = ".global .align 16 .u32 from[4] = {1, 2, 3, 4}; .shared .align 16 .u32 to[8]; .shared .u64 done;";

#[test]
fn a_copy_lands_only_when_its_group_is_waited_for() {
    let second_copy = |pending| {
        let body = format!(
            "cp.async.ca.shared.global [to], [from], 4; cp.async.commit_group;
             cp.async.ca.shared.global [to + 4], [from + 4], 4; cp.async.commit_group;
             cp.async.wait_group {pending}; ld.shared.u64 d, [to];"
        );
        let both = run(MEMORY, &body, 1)[0];
        assert_eq!(both as u32, 1);
        both >> 32
    };
    assert_eq!(second_copy(0), 2);
    assert_ne!(second_copy(1), 2);
}

#[test]
fn a_bulk_copy_lands_when_its_barrier_is_waited_for() {
    let copy = "mbarrier.init.shared.b64 [done], 1; mbarrier.arrive.expect_tx.shared.b64 _, [done], 16;
        cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [to], [from], 16, [done];";
    let wait = "again: mbarrier.try_wait.parity.shared.b64 p, [done], 0; @!p bra again;";
    let load = "ld.shared.u32 r, [to + 8];";
    assert_eq!(run(MEMORY, &[copy, wait, load].concat(), 1), [3]);
    assert_ne!(run(MEMORY, &[copy, load].concat(), 1), [3]);

    let short = [copy, wait].concat().replace("[done], 16;", "[done], 32;");
    let fault = try_run(MEMORY, &short, 1).unwrap_err().to_string();
    assert!(fault.contains("can never complete") && fault.contains("try_wait"), "{fault}");
}

#[test]
fn a_bulk_store_reads_its_source_when_it_completes() {
    let store = "st.shared.u32 [to], 7; cp.async.bulk.global.shared::cta.bulk_group [from], [to], 16;
        cp.async.bulk.commit_group;";
    let wait = "cp.async.bulk.wait_group.read 0;";
    let overwrite = "st.shared.u32 [to], 8;";
    let load = "cp.async.bulk.wait_group 0; ld.global.u32 r, [from];";
    assert_eq!(run(MEMORY, &[store, wait, overwrite, load].concat(), 1), [7]);
    assert_eq!(run(MEMORY, &[store, overwrite, load].concat(), 1), [8]);
}

#[test]
fn a_box_is_swizzled_and_filled_outside_its_tensor() {
    let memory = ".global .align 16 .u32 tensor[64]; .global .align 64 .b8 map[128];
        .shared .align 1024 .u32 tile[64]; .shared .u64 done;";
    let replace = |field: &str, value: &str| format!("tensormap.replace.tile.{field}.global.b1024.b32 [map], {value};");
    let fields = [("rank", "1"), ("elemtype", "2"), ("swizzle_mode", "1"), ("element_stride", "1, 1")];
    let extents = [("box_dim", "0, 8"), ("box_dim", "1, 8"), ("global_dim", "0, 6"), ("global_dim", "1, 8")];
    let map = String::from_iter(fields.into_iter().chain(extents).map(|(field, value)| replace(field, value)));
    let body = format!(
        "mov.u64 e, tensor; mad.wide.u32 d, t, 4, e; add.u32 a, t, 100; st.global.u32 [d], a; mov.b64 d, 0;
         setp.ne.u32 q, t, 0; bar.sync 0; @q bra wait; {map}
         tensormap.replace.tile.global_address.global.b1024.b64 [map], e;
         tensormap.replace.tile.global_stride.global.b1024.b64 [map], 0, 32;
         mbarrier.init.shared.b64 [done], 1; mbarrier.arrive.expect_tx.shared.b64 _, [done], 256;
         cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes [tile], [map, {{0, -1}}], [done];
         wait: bar.sync 0; again: mbarrier.try_wait.parity.shared.b64 p, [done], 0; @!p bra again;
         mov.u32 a, tile; mad.lo.u32 a, t, 4, a; ld.shared.u32 r, [a];"
    );
    let expected = (0..64).map(|index: u64| {
        let row = index / 8;
        let column = (index % 8) ^ (row / 4 * 4);
        if row == 0 || column >= 6 { 0 } else { 100 + (row - 1) * 8 + column }
    });
    assert_eq!(run(memory, &body, 64), Vec::from_iter(expected));
}

fn run_grid(attribute: &str, body: &str, launch: Launch) -> Result<Vec<u64>, String> {
    let text = format!(
        ".version 8.0 .target sm_90 .address_size 64 .shared .u32 word; .global .u32 count;
         .entry k(.param .u64 results) {attribute} {{ .reg .pred p; .reg .b32 a, b, r; .reg .b64 out;
         {body} ld.param.u64 out, [results]; mov.u32 a, %ctaid.x; mad.wide.u32 out, a, 4, out; st.u32 [out], r; }}"
    );
    let results = Buffer::from_bits(Element::U32, vec![0; launch.grid[0] as usize]);
    let outcome = Program::parse(&text).unwrap().run(&launch.arg(results), LIMITS).map_err(|it| it.to_string())?;
    Ok(outcome.buffers[&0].bits().collect())
}

#[test]
fn the_blocks_of_a_cluster_read_each_others_shared_memory() {
    let body = "mov.u32 a, %ctaid.x; st.shared.u32 [word], a; barrier.cluster.arrive; barrier.cluster.wait;
        mov.u32 b, %cluster_ctarank; add.u32 b, b, 1; rem.u32 b, b, 3; mapa.shared::cluster.u32 a, word, b;
        ld.shared::cluster.u32 r, [a];";
    let on = |blocks| run_grid(".reqnctapercluster 3", body, Launch::new("k", [blocks, 1, 1], [64, 1, 1]));
    assert_eq!(on(6).unwrap(), [1, 2, 0, 4, 5, 3]);
    assert!(on(4).unwrap_err().contains("do not divide"));
}

#[test]
fn blocks_can_wait_for_later_ones() {
    let body = "red.global.add.u32 [count], 1; again: ld.volatile.global.u32 r, [count];
        setp.lt.u32 p, r, 3; @p bra again;";
    let launch = Launch::new("k", [3, 1, 1], [1; 3]);
    assert_eq!(run_grid("", body, Launch { is_cooperative: true, ..launch.clone() }).unwrap(), [3; 3]);
    assert_eq!(run_grid("", body, launch.clone()).unwrap(), [3; 3]);
    assert!(run_grid("", &body.replace("r, 3", "r, 4"), launch).unwrap_err().contains("limit"));
}
