//! Any number of threads gives what one does; and the rest of what a host program needs.

use std::collections::BTreeMap;

use warpsmith_sim::launch::{Arg, Buffer, Element, Launch, Mapping};
use warpsmith_sim::ptx::Program;
use warpsmith_sim::runtime::Limits;

use super::LIMITS;

#[test]
fn the_number_of_threads_changes_nothing() {
    let bodies = [
        "st.u32 [mine], block;",
        "ld.u32 a, [mine - 4]; mad.lo.u32 a, a, 3, block; st.u32 [mine], a;",
        "st.u32 [out], block;",
        "cvt.u64.u32 mine, block; add.u64 mine, mine, out; st.u8 [mine], block;",
        "atom.add.u32 a, [out], 1; st.u32 [mine], a;",
        "mov.u32 a, %clock; st.u32 [mine], a;",
        "again: ld.u32 a, [mine - 4]; or.b32 a, a, first; setp.eq.u32 p, a, 0; @p bra again; st.u32 [mine], 1;",
        "setp.ge.u32 p, block, 9; @p trap;",
    ];
    for body in bodies {
        let program = Program::parse(&format!(
            ".version 8.0 .target sm_80 .address_size 64 .entry k(.param .u64 results) {{
             .reg .pred p; .reg .b32 a, block, first; .reg .b64 out, mine; mov.u32 a, 0;
             work: add.u32 a, a, 1; setp.lt.u32 p, a, 3000; @p bra work;
             ld.param.u64 out, [results]; mov.u32 block, %ctaid.x; mad.wide.u32 mine, block, 4, out;
             add.u64 mine, mine, 4; set.eq.u32.u32 first, block, 0; {body} }}"
        ))
        .unwrap();
        let launch = Launch::new("k", [16, 1, 1], [1; 3]).arg(Buffer::from_bits(Element::U32, [0; 17]));
        let on = |threads| program.run(&launch, Limits { threads, ..LIMITS }).map_err(|fault| fault.to_string());
        assert_eq!(on(1).is_err(), body.contains("trap"), "{body}");
        assert_eq!(on(2), on(1), "{body}");
        assert_eq!(on(5), on(1), "{body}");
    }
}

#[test]
fn modules_in_one_text_are_linked_and_keep_their_variables() {
    let header = ".version 8.0 .target sm_80 .address_size 64";
    let program = Program::parse(&format!(
        "{header} .global .u32 step = 1; .visible .global .u32 total; .weak .func nothing() {{}}
         .extern .func more();
         .visible .entry k() {{ .reg .b32 a; ld.global.u32 a, [step]; red.global.add.u32 [total], a; call more; }}
         {header} .global .u32 step = 10; .extern .global .u32 total; .weak .func nothing() {{}}
         .visible .func more() {{ .reg .b32 a; ld.global.u32 a, [step]; red.global.add.u32 [total], a; }}"
    ))
    .unwrap();
    let mut variables = BTreeMap::new();
    for total in [11, 22] {
        let launch = Launch { variables: Some(variables), ..Launch::new("k", [1; 3], [1; 3]) };
        variables = program.run(&launch, LIMITS).unwrap().variables;
        assert_eq!(variables["total"], [total, 0, 0, 0]);
    }
}

#[test]
fn a_hosts_pointers_are_followed() {
    let program = Program::parse(
        ".version 8.0 .target sm_80 .address_size 64 .entry k(.param .u64 table) { .reg .b64 a;
         ld.param.u64 a, [table]; ld.u64 a, [a]; st.u8 [a + 1], 7; }",
    )
    .unwrap();
    let on = |target: u64| {
        let table = Mapping { name: "the table".into(), address: 0x7f00_0000_0000, bytes: target.to_le_bytes().into() };
        let data = Mapping { name: "the data".into(), address: 0x5500_0000_0000, bytes: vec![0; 2] };
        let launch = Launch::new("k", [1; 3], [1; 3]).arg(Arg::Value(table.address.to_le_bytes().into()));
        program.run(&Launch { mappings: vec![table, data], ..launch }, LIMITS)
    };
    assert_eq!(on(0x5500_0000_0000).unwrap().mappings[1], [0, 7]);
    assert!(on(0x5500_0000_0001).unwrap_err().to_string().contains("offset 2 of the data"));
}
