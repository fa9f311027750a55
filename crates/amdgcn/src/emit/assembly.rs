//! The directives around the instructions, in assembly text.

use std::fmt;
use std::fmt::Write;

use object::elf::{STB_GLOBAL, STB_WEAK, STT_FUNC, STT_OBJECT};
use warpsmith_ir::{Result, Visibility, ensure};

use super::metadata::Node;
use super::{Object, ObjectSymbol, Part};
use crate::Amdgcn;

/// A symbol's name, in quotes if it could be taken for anything else.
pub struct Name<'a>(pub &'a str);

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = self.0.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && self.0.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte));
        let stem = self.0.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_register =
            ["v", "s", "a", "m", "acc", "ttmp", "vcc", "exec", "scc", "null", "off", "abs", "neg", "sext", "lit"]
                .contains(&stem)
                || ["vcc_", "exec_", "src_", "flat_scratch", "xnack_"].iter().any(|prefix| stem.starts_with(prefix));
        if is_plain && !is_register {
            return f.write_str(self.0);
        }
        write!(f, "\"{}\"", self.0.replace('\\', "\\\\").replace('"', "\\\""))
    }
}

pub fn header(target: &Amdgcn) -> String {
    let id = target.subtarget;
    let version = target.code_object_version;
    format!("\t.amdgcn_target \"amdgcn-amd-amdhsa--{id}\"\n\t.amdhsa_code_object_version {version}\n\t.text\n")
}

pub(super) fn declare(text: &mut String, symbol: &ObjectSymbol) {
    let name = Name(&symbol.name);
    match symbol.binding {
        STB_GLOBAL => _ = writeln!(text, "\t.globl {name}"),
        STB_WEAK => _ = writeln!(text, "\t.weak {name}"),
        _ => {}
    }
    if symbol.visibility != Visibility::Default {
        _ = writeln!(text, "\t.{} {name}", symbol.visibility.name());
    }
    if let STT_FUNC | STT_OBJECT = symbol.kind {
        let kind = if symbol.kind == STT_FUNC { "function" } else { "object" };
        _ = writeln!(text, "\t.type {name},@{kind}\n\t.size {name}, {}", symbol.size);
    }
}

pub(super) fn function(text: &mut String, symbol: &ObjectSymbol, align: u64, listing: &str) {
    text.push('\n');
    declare(text, symbol);
    _ = write!(text, "\t.p2align {}\n{}:\n{listing}", align.ilog2(), Name(&symbol.name));
}

/// The variable that is last in its section, and has the relocations from `first` on.
pub(super) fn variable(text: &mut String, object: &Object, index: usize, align: u64, first: usize) {
    let symbol = &object.symbols[index];
    let Some((part, mut position)) = symbol.place else { return };
    let section = &object.sections[part as usize];
    let flags = match part {
        Part::Zeros => "\"aw\",@nobits",
        Part::Data => "\"aw\",@progbits",
        _ => "\"a\",@progbits",
    };
    _ = writeln!(text, "\n\t.section {},{flags}", part.name());
    declare(text, symbol);
    _ = writeln!(text, "\t.p2align {}\n{}:", align.ilog2(), Name(&symbol.name));
    for relocation in section.relocations[first..].iter().map(Some).chain([None]) {
        let end = relocation.map_or(section.size, |relocation| relocation.offset);
        let bytes = section.bytes.get(position as usize..end as usize).unwrap_or_default();
        let written = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        for line in bytes[..written].chunks(16) {
            _ = write!(text, "\t.byte {}", line[0]);
            for byte in &line[1..] {
                _ = write!(text, ", {byte}");
            }
            text.push('\n');
        }
        if let zeros @ 1.. = end - position - written as u64 {
            _ = writeln!(text, "\t.zero {zeros}");
        }
        if let Some(relocation) = relocation {
            _ = writeln!(text, "\t.quad {}{:+}", Name(&object.symbols[relocation.symbol].name), relocation.addend);
        }
        position = end + 8;
    }
}

pub(super) fn finish(mut text: String, object: &Object, metadata: &Node) -> Result<String> {
    for symbol in &object.symbols {
        ensure!(
            !symbol.name.contains(char::is_control),
            "assembly text cannot spell the name {:?}; ask for an object",
            symbol.name
        );
    }
    for symbol in object.symbols.iter().filter(|symbol| symbol.place.is_none()) {
        declare(&mut text, symbol);
    }
    // An object has all the sections, even empty ones, and a linker lays it out by them.
    text.push_str("\n\t.section .rodata,\"a\",@progbits\n\t.data\n\t.bss\n");
    text.push_str("\n\t.amdgpu_metadata\n---");
    metadata.write_yaml(&mut text, 0, false);
    text.push_str("\n...\n\t.end_amdgpu_metadata\n");
    Ok(text)
}
