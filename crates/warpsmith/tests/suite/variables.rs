//! Source variables, as a debugger finds them: by the DWARF in the compiled code.

use std::collections::BTreeMap;

use gimli::{EndianSlice, LittleEndian, Operation, SectionId};
use object::{Object, ObjectSection};
use warpsmith::{Emit, OptLevel};
use warpsmith_sim::launch::{Arg, Buffer, Element, Launch};
use warpsmith_sim::{amdgcn, interpreter, ptx as ptx_simulator};

use crate::support::{Folder, WARPSMITH, assert_has, on, ptx};

const PROGRAM: &str = include_str!("../lines/variables.ll");
const BREAKPOINT: &str = "; The test looks at the variables here.";
/// Each variable, and the value of the IR that its first dword should hold at the breakpoint.
const WATCHED: [(&str, &str); 6] =
    [("n", "%n"), ("point", "%x"), ("total", "%total"), ("i", "%i"), ("side", "%i"), ("area", "%area")];

/// The program, with `look` giving `%seen{index}` for each watched variable.
fn at_breakpoint(look: impl Fn(usize, &str) -> String) -> String {
    let report = |(index, (_, value)): (usize, (&str, &str))| {
        format!(
            "%cell{index} = getelementptr i32, ptr addrspace(1) %out, i32 {index}
            {}
            store i32 %seen{index}, ptr addrspace(1) %cell{index}\n",
            look(index, value)
        )
    };
    PROGRAM.replace(BREAKPOINT, &String::from_iter(WATCHED.into_iter().enumerate().map(report)))
}

/// Reads the frame at the offsets that the launch puts in `out`, as a debugger would. `frame` is its address.
fn peeking(frame: &str) -> String {
    at_breakpoint(|index, _| {
        format!(
            "%frame{index} = {frame}
            %offset{index} = load i32, ptr addrspace(1) %cell{index}
            %place{index} = getelementptr i8, ptr addrspace(5) %frame{index}, i32 %offset{index}
            %seen{index} = load volatile i32, ptr addrspace(5) %place{index}"
        )
    })
}

fn launch(words: impl IntoIterator<Item = u64>) -> Launch {
    Launch::new("k", [1; 3], [1; 3])
        .arg(Buffer::from_bits(Element::U32, words))
        .arg(Arg::Value(5u32.to_le_bytes().into()))
}

fn values_in_the_interpreter() -> Vec<u64> {
    let ir = at_breakpoint(|index, value| format!("%seen{index} = add i32 {value}, 0"));
    let layout = |_: &str, stated: &str| Ok(warpsmith_ir::DataLayout::parse(stated)?);
    let options =
        warpsmith_llvm::ReadOptions { keep_names: false, keep_variables: true, keep_alignments: true, layout: &layout };
    let module = warpsmith_llvm::read(ir.as_bytes(), &options).unwrap();
    let outcome = interpreter::run(&module, "sm_80", &launch([0; WATCHED.len()]), Default::default()).unwrap();
    outcome.buffers[&0].bits().collect()
}

/// Each named variable, and the number that its location starts with, not counting a symbol's address.
fn offsets(section: impl Fn(SectionId) -> Vec<u8>) -> BTreeMap<String, Option<u64>> {
    let sections = gimli::DwarfSections::load(|id| Ok::<_, ()>(section(id))).unwrap();
    let dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
    let header = dwarf.units().next().unwrap().unwrap();
    let abbreviations = dwarf.abbreviations(&header).unwrap();
    let mut entries = header.entries(&abbreviations);
    let mut found = BTreeMap::new();
    let mut is_in_square = false;
    while let Some(entry) = entries.next_dfs().unwrap() {
        let name = entry.attr_value(gimli::DW_AT_name).and_then(|name| name.string_value(&dwarf.debug_str));
        // Only the copy of `square` that is inlined in the kernel runs.
        if entry.depth() == 1 {
            is_in_square = name.is_some_and(|name| name.slice() == b"square");
        }
        if is_in_square || !matches!(entry.tag(), gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter) {
            continue;
        }
        let location = entry.attr_value(gimli::DW_AT_location).and_then(|location| location.exprloc_value());
        let offset = location.map(|location| {
            let mut operations = location.operations(header.encoding());
            loop {
                match operations.next().unwrap() {
                    Some(Operation::UnsignedConstant { value } | Operation::PlusConstant { value }) => break value,
                    Some(_) => {}
                    None => break 0,
                }
            }
        });
        found.insert(name.unwrap().to_string_lossy().into_owned(), offset);
    }
    found
}

fn offsets_in_object(code: &[u8]) -> BTreeMap<String, Option<u64>> {
    let file = object::File::parse(code).unwrap();
    offsets(|id| file.section_by_name(id.name()).map_or(Vec::new(), |section| section.data().unwrap().into()))
}

/// A name stands for zero.
fn section_of_ptx(text: &str, id: SectionId) -> Vec<u8> {
    let lines = text.lines().skip_while(|line| *line != format!(".section {}", id.name())).skip(2);
    let bytes = |line: &str| match line.split_once(' ').unwrap() {
        (".b8", numbers) => numbers.split(',').map(|number| number.parse().unwrap()).collect(),
        (".b32", _) => vec![0; 4],
        _ => vec![0; 8],
    };
    lines.take_while(|line| *line != "}").flat_map(bytes).collect()
}

fn launch_at(offsets: &BTreeMap<String, Option<u64>>) -> Launch {
    launch(WATCHED.map(|(name, _)| offsets[name].unwrap()))
}

#[test]
fn amd_variables_hold_what_the_interpreter_computes() {
    let ir = peeking("inttoptr i32 0 to ptr addrspace(5)");
    for arch in ["gfx900", "gfx942", "gfx1100"] {
        let code = warpsmith::compile(ir.as_bytes(), &on(arch).level(OptLevel::O0)).unwrap().code;
        let outcome = amdgcn::run(&code, &launch_at(&offsets_in_object(&code)), Default::default()).unwrap();
        assert_eq!(Vec::from_iter(outcome.buffers[&0].bits()), values_in_the_interpreter(), "on {arch}");
    }
}

#[test]
fn ptx_variables_hold_what_the_interpreter_computes() {
    let ir = peeking(r#"call ptr addrspace(5) asm "mov.u64 $0, __local_depot0;", "=l"()"#);
    let text = ptx(&ir, &on("sm_80").level(OptLevel::O0));
    assert_has(&text, &[".target sm_80, debug", ".b64 table"]);
    let launch = launch_at(&offsets(|id| section_of_ptx(&text, id)));
    let outcome = ptx_simulator::Program::parse(&text).unwrap().run(&launch, Default::default()).unwrap();
    assert_eq!(Vec::from_iter(outcome.buffers[&0].bits()), values_in_the_interpreter());
    assert_eq!(values_in_the_interpreter(), [5, 6, 30, 4, 4, 16]);
}

#[test]
fn optimized_code_is_the_same_and_names_variables_without_a_place() {
    let ir = at_breakpoint(|index, value| format!("%seen{index} = add i32 {value}, 0"));
    for arch in ["sm_80", "gfx942"] {
        let options = on(arch).emit(Emit::Assembly);
        let is_code = |line: &&str| !line.trim_start().starts_with(".loc ") && !line.starts_with(".file ");
        let code = |text: &str| {
            Vec::from_iter(text.lines().take_while(|line| *line != ".section .debug_str").filter(is_code)).join("\n")
        };
        assert_eq!(code(&ptx(&ir, &options)), code(&ptx(&ir, &options.flag("-strip-debug").unwrap())));
    }
    let found = offsets_in_object(&warpsmith::compile(ir.as_bytes(), &on("gfx942")).unwrap().code);
    assert_eq!(found, BTreeMap::from([("table".into(), Some(0)), ("total".into(), None)]));
}

#[test]
fn opt_prints_variables_back_from_text_and_from_bitcode() {
    let folder = Folder::new();
    let text = folder.pipe(WARPSMITH.as_ref(), "opt -S", PROGRAM).quiet();
    let parts = [
        "#dbg_declare(ptr addrspace(5) %point, ",
        "#dbg_value(i32 %total, ",
        "!DILocalVariable(name: \"side\", arg: 1",
        "size: 5, offset: 32, flags: DIFlagBitField",
        "!DIEnumerator(name: \"Left\", value: -1)",
        "emissionKind: FullDebug, globals: !{",
    ];
    assert_has(&text, &parts);
    folder.write("k.ll", PROGRAM);
    folder.run("opt k.ll -o k.bc").quiet();
    assert_eq!(folder.run("opt k.bc").quiet(), text);
}
