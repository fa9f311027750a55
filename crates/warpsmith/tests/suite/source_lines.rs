//! The user's source lines in code, errors, remarks and the report.

use object::{Object, ObjectSection, ObjectSymbol};
use serde_json::{Value, json};
use warpsmith::Emit;

use crate::support::*;

const TALLY: &str = include_str!("../lines/tally.ll");
/// A path that tries to end a string, a line, a comment, an element and a script.
const HOSTILE: &str = r"\22\0A.entry evil() */ </script><img src=x onerror=alert(1)>@@code@@\5C";

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("tally.ll", TALLY);
    folder.write("tally.cu", include_str!("../lines/tally.cu"));
    folder
}

/// Each row of a code object's line table: its offset in the kernel, and its line.
fn line_table(code: &[u8]) -> Vec<(u64, u64)> {
    let file = object::File::parse(code).unwrap();
    let section = |id: gimli::SectionId| file.section_by_name(id.name()).map_or(Ok(&[][..]), |section| section.data());
    let dwarf =
        gimli::Dwarf::load(|id| section(id).map(|data| gimli::EndianSlice::new(data, gimli::LittleEndian))).unwrap();
    let unit = dwarf.unit(dwarf.units().next().unwrap().unwrap()).unwrap();
    let mut rows = unit.line_program.unwrap().rows();
    let mut found = Vec::new();
    let start = file.symbol_by_name("tally").unwrap().address();
    while let Some((_, row)) = rows.next_row().unwrap() {
        found.extend(row.line().filter(|_| !row.end_sequence()).map(|line| (row.address() - start, line.get())));
    }
    found
}

#[test]
fn ptx_says_what_was_inlined_where() {
    assert_has(
        ptx(TALLY, &on("sm_80").features("+ptx80")),
        &[".file 1 \"tally.cu\"", ".loc 1 10 11", "inlined_at 1 8 3", ".debug_str"],
    );
}

#[test]
fn amd_objects_have_the_lines_of_their_assembly() {
    for arch in ["gfx942", "gfx1100"] {
        let assembly = ptx(TALLY, &on(arch).emit(Emit::Assembly));
        let listed =
            assembly.lines().filter_map(|line| line.strip_prefix("\t.loc 1 ")?.split(' ').next()?.parse().ok());
        let table = line_table(&warpsmith::compile(TALLY.as_bytes(), &on(arch)).unwrap().code);
        assert_eq!(Vec::from_iter(table.iter().map(|row| row.1)), listed.collect::<Vec<u64>>());
        assert!(table[0] == (0, 6) && table.is_sorted_by_key(|row| row.0), "{table:?}");
        assert!([3, 8, 9, 10].iter().all(|&line| table.iter().any(|row| row.1 == line)), "{table:?}");
    }
}

#[test]
fn lines_never_change_the_code() {
    for arch in ["sm_80", "gfx942", "gfx1100"] {
        let options = on(arch).emit(Emit::Assembly);
        let [with, without] =
            [options.clone(), options.flag("-strip-debug").unwrap()].map(|options| ptx(TALLY, &options));
        let is_code = |line: &&str| !line.starts_with("\t.loc ") && !line.starts_with(".file ");
        assert_eq!(Vec::from_iter(with.lines().filter(is_code)), Vec::from_iter(without.lines()));
    }
}

#[test]
fn full_debug_information_gives_lines_and_one_warning() {
    let output = warpsmith::compile(TALLY.replace("LineTablesOnly", "FullDebug").as_bytes(), &on("sm_80")).unwrap();
    assert!(matches!(&output.warnings[..], [only] if only.contains("variables are left out")), "{:?}", output.warnings);
    assert_eq!(output.code, ptx(TALLY, &on("sm_80")).as_bytes());
    assert!(warpsmith::compile(TALLY.as_bytes(), &on("sm_80")).unwrap().warnings.is_empty());
}

#[test]
fn an_error_cites_the_source_and_its_callers() {
    let ir = TALLY.replace("  %low =", "  fence syncscope(\"cluster\") seq_cst, !dbg !10\n  %low =");
    assert_has(refusal(&ir, &on("sm_80")), &["--> tally.cu:3:16", "--> inlined at tally.cu:8:3"]);
}

#[test]
fn remarks_give_a_line_and_a_reason() {
    let large = folder();
    // AMD keeps a smaller array in registers, whatever its indices.
    large.write("tally.ll", &TALLY.replace("[8 x i32]", "[64 x i32]"));
    for arch in ["sm_80", "gfx942"] {
        let report: Value = large.run(&format!("info tally.ll --arch {arch} --json")).quiet().parse().unwrap();
        let [array, access] = &report["remarks"].as_array().unwrap()[..] else { panic!("{report:#}") };
        assert_eq!(
            [&array["topic"], &array["file"], &array["line"]],
            [&json!("local-memory"), &json!("tally.cu"), &json!(8)]
        );
        assert_has(array, &["`counts` of 256 bytes", "not a constant"]);
        assert_eq!([&access["topic"], &access["line"]], [&json!("generic-access"), &json!(10)]);
        assert_has(access, &["loaded from memory"]);
    }
    assert_has(
        folder().run("info tally.ll --arch sm_80").quiet(),
        &["remark: in @tally, a store stayed generic\n --> tally.cu:10:11"],
    );
    assert!(!folder().run("info saxpy.ll --arch sm_80").quiet().contains("remark"));
}

#[test]
fn a_kernel_that_spills_gets_a_remark() {
    let folder = folder();
    let wide = "%all = load volatile <64 x i32>, ptr %target\n store volatile <64 x i32> %all, ptr %target\n ret void, !dbg !15";
    folder.write("wide.ll", &TALLY.replace("ret void, !dbg !15", wide));
    assert!(!folder.run("info wide.ll --arch gfx1100").quiet().contains("kernel spills"));
    let report = folder.run("info wide.ll --arch gfx1100 --flag=-amdgpu-max-registers=32").quiet();
    assert_has(report, &["the kernel spills", "--> tally.cu:6", "VGPRs hold"]);
}

/// The text of a function after its last step, by replaying the page's edits.
fn replay(steps: &[Value]) -> Vec<Value> {
    let mut lines = Vec::new();
    for step in steps {
        for edit in step["edits"].as_array().unwrap().iter().rev() {
            let [start, end] = [0, 1].map(|index| edit[index].as_u64().unwrap() as usize);
            lines.splice(start..end, edit[2].as_array().unwrap().clone());
        }
    }
    lines
}

#[test]
fn the_report_has_each_change_the_graph_the_source_and_the_times() {
    for (arch, last) in [("sm_80", "st.local"), ("gfx1100", "s_endpgm")] {
        let folder = folder();
        folder.run(&format!("compile tally.ll --arch {arch} -o code --report page.html --sources .")).quiet();
        let page = folder.read("page.html");
        assert_has(
            &page,
            &["<rect", "tally.cu:9</span> data[1] = counts[bucket(data[2])];", "<td>instcombine<td>", last],
        );
        let data = page.split_once("application/json\">").unwrap().1.split_once("</script>").unwrap().0;
        let history: Value = data.parse().unwrap();
        let steps = history[1]["steps"].as_array().unwrap();
        assert_eq!([&history[1]["name"], &steps[0]["pass"]], ["@tally", "input"]);
        assert!(
            steps.iter().any(|step| step["pass"] == "inline") && steps.iter().all(|step| step["edits"] != json!([]))
        );
        assert_has(Value::from(replay(&steps[..1])), &["call i32 @bucket"]);
        assert_has(Value::from(replay(steps)), &[last]);
        let plain = warpsmith::compile(TALLY.as_bytes(), &on(arch)).unwrap().code;
        assert_eq!(std::fs::read(folder.0.path().join("code")).unwrap(), plain);
    }
}

#[test]
fn a_source_is_quoted_only_with_its_checksum_or_from_an_open_folder() {
    let folder = folder();
    folder.write("tally.cu", "\n\n\n\n\n\n\n\nsecret\n");
    std::fs::create_dir(folder.0.path().join("open")).unwrap();
    let is_quoted = |file: &str, options: &str| {
        folder.write("named.ll", &TALLY.replace(r#"filename: "tally.cu""#, file));
        folder.run(&format!("compile named.ll --arch sm_80 -o code --report page.html {options}")).quiet();
        folder.read("page.html").contains("secret")
    };
    let summed =
        |kind: &str, digits: &str| format!(r#"filename: "tally.cu", checksumkind: {kind}, checksum: "{digits}""#);
    assert!(!is_quoted(r#"filename: "tally.cu""#, ""));
    assert!(is_quoted(r#"filename: "tally.cu""#, "--sources open --sources ."));
    assert!(!is_quoted(r#"filename: "open/../tally.cu""#, "--sources open"));
    assert!(!is_quoted(&summed("CSK_MD5", &"0".repeat(32)), ""));
    assert!(is_quoted(&summed("CSK_MD5", "91a09038e41cbccdfdc0c791ebda5ead"), ""));
    assert!(is_quoted(&summed("CSK_SHA1", "6ec1715caa3ccd063e0db73c20e1a7494142280f"), ""));
    assert!(is_quoted(&summed("CSK_SHA256", "8114413c2264699e6bedb0c25bc56779dc21927bb7cb518661ce72a2a10557a2"), ""));
}

#[test]
fn a_failed_compile_writes_neither_code_nor_report() {
    let folder = folder();
    let files = folder.file_count();
    folder.run("compile tally.ll --arch sm_80 -o no/code --report page.html").fails(1, &["cannot write no/code"]);
    folder.run("compile tally.ll --arch sm_80 -o code --report no/page.html").fails(1, &["cannot write no/page.html"]);
    assert_eq!(folder.file_count(), files);
}

#[test]
fn hostile_names_stay_text() {
    let folder = folder();
    let named = TALLY
        .replace("\"tally.cu\"", &format!("\"{HOSTILE}\""))
        .replace("name: \"bucket\"", &format!("name: \"{HOSTILE}\""));
    let markup = "\"</script><img src=x>\"";
    let named = named.replace("@bucket", &format!("@{markup}")).replace("%counts", &format!("%{markup}"));
    folder
        .write("hostile.ll", &named.replace("  %first =", &format!("  br label %{0}\n{0}:\n  %first =", "\"<img>\"")));
    for options in ["--arch sm_80 -O0 --features +ptx80", "--arch sm_80 --features +ptx80", "--arch gfx942 -O0"] {
        let code = folder.run(&format!("compile hostile.ll {options} --emit asm --report page.html")).quiet();
        assert_has(&code, &[r#".file 1 "\042\012.entry evil() */ </script>"#]);
        assert_eq!(code.matches("evil").count(), 1, "{code}");
        let page = folder.read("page.html");
        assert_eq!(
            [page.matches("<img").count(), page.matches("</script>").count(), page.matches("<th>Code").count()],
            [0, 2, 1]
        );
    }
    folder.run("compile hostile.ll --arch gfx942 -o code").quiet();
    assert!(!folder.run("info hostile.ll --arch sm_80").quiet().contains("\n.entry"));
}
