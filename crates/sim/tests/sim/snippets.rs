//! Inline assembly on a machine that something else drives.

use warpsmith_sim::ptx::{Progress, Snippet, WARP_SIZE};
use warpsmith_sim::runtime::{AddressWidth, Machine, Memory, Space};

use crate::{LIMITS, launch};

const WIDTH: AddressWidth = AddressWidth::Bits64;

fn machine() -> Machine {
    let mut machine = Machine::new(&launch(64), Memory::new(WIDTH), LIMITS).unwrap();
    machine.begin_block([0; 3], WARP_SIZE);
    machine
}

#[test]
fn a_snippet_shares_the_machine() {
    let mut machine = machine();
    let address = machine.memory.stack(33).push(4, 4).unwrap();
    let text = "{ .reg .u32 id; mov.u32 id, %tid.x; st.local.u32 [%in], id; add.u32 %out, id, 1; }";
    let snippet = Snippet::parse(text, &[("%out", 32), ("%in", 64)], WIDTH).unwrap();
    let mut run = snippet.start(&mut machine, 1, 0b10, &[None, Some([address; WARP_SIZE])]).unwrap();
    assert_eq!(run.resume(&mut machine), Ok(Progress::Finished));
    assert_eq!(run.into_operands()[0][1], 34);
    assert_eq!(machine.memory.read(33, Space::Local, address, 4, 4), Ok(&[33, 0, 0, 0][..]));
    assert_eq!(machine.issued(), 3);
}

#[test]
fn a_snippet_waits_at_a_barrier() {
    let mut machine = machine();
    let snippet = Snippet::parse("bar.sync 0;", &[], WIDTH).unwrap();
    let [mut first, mut second] = [0, 1].map(|warp| snippet.start(&mut machine, warp, u32::MAX, &[]).unwrap());
    assert_eq!(first.resume(&mut machine), Ok(Progress::Blocked));
    assert_eq!(second.resume(&mut machine), Ok(Progress::Finished));
    assert_eq!(first.resume(&mut machine), Ok(Progress::Finished));
}
