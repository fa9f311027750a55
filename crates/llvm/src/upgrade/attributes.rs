//! Attributes in their current form: one `memory` for the old markers, and strings for the denormal modes.

use std::sync::Arc;

use warpsmith_ir::{Align, Attr, AttrSet, Marker, MemoryEffects, ModRef, Range, Result, Type, ensure, error, low_bits};

/// Adding to a set searches it, so its size is bounded. Real functions have a few dozen.
const MAX_ATTRIBUTES: usize = 1024;

/// The ways of treating denormals, in the order of their numbers in bitcode.
const DENORMAL_MODES: [&str; 4] = ["ieee", "preserve-sign", "positive-zero", "dynamic"];

/// Adds an attribute without an argument, by its name in text. Returns whether the IR has a place for it.
pub fn add_marker(set: &mut AttrSet, name: &str, on_function: bool) -> bool {
    match (old_memory_effects(name).filter(|_| on_function), Marker::from_name(name)) {
        (Some(effects), _) => restrict_memory(set, effects),
        (None, Some(marker)) => set.mark(marker),
        (None, None) => return false,
    }
    true
}

/// What a function's attribute said about memory before LLVM 16.
fn old_memory_effects(name: &str) -> Option<MemoryEffects> {
    let only = |arguments, inaccessible| MemoryEffects { arguments, inaccessible, other: ModRef::NONE };
    Some(match name {
        "readnone" => MemoryEffects::all(ModRef::NONE),
        "readonly" => MemoryEffects::all(ModRef::READ),
        "writeonly" => MemoryEffects::all(ModRef::WRITE),
        "argmemonly" => only(ModRef::BOTH, ModRef::NONE),
        "inaccessiblememonly" => only(ModRef::NONE, ModRef::BOTH),
        "inaccessiblemem_or_argmemonly" => only(ModRef::BOTH, ModRef::BOTH),
        _ => return None,
    })
}

/// Allows only what both the set and `allowed` allow.
pub fn restrict_memory(set: &mut AttrSet, allowed: MemoryEffects) {
    let both = |a: ModRef, b: ModRef| ModRef { reads: a.reads && b.reads, writes: a.writes && b.writes };
    let old = set.memory().unwrap_or(allowed);
    set.set(Attr::Memory(MemoryEffects {
        arguments: both(old.arguments, allowed.arguments),
        inaccessible: both(old.inaccessible, allowed.inaccessible),
        other: both(old.other, allowed.other),
    }));
}

/// LLVM tracks `errno` apart; here it is memory like any other.
pub fn with_errno(other: ModRef, errno: ModRef) -> ModRef {
    ModRef { reads: other.reads || errno.reads, writes: other.writes || errno.writes }
}

/// Adds a group of attributes to those that a function or call has already.
pub fn merge(set: &mut AttrSet, group: &AttrSet) -> Result<()> {
    let memory = set.memory();
    set.extend(group);
    if let Some(memory) = memory {
        restrict_memory(set, memory);
    }
    check_size(set)
}

pub fn add_string(set: &mut AttrSet, key: &str, value: &str) -> Result<()> {
    match (key, value) {
        ("nvptx-f32ftz", "true") => set_string(set, "denormal-fp-math-f32", "preserve-sign"),
        ("null-pointer-is-valid", "true") => set.mark(Marker::NullPointerIsValid),
        ("nvptx-f32ftz" | "null-pointer-is-valid", _) => {}
        // These ask the code generator to add calls.
        ("trap-func-name" | "instrument-function-entry" | "instrument-function-exit", _)
        | ("instrument-function-entry-inlined" | "instrument-function-exit-inlined", _) => {
            return Err(super::unsupported(format_args!("the attribute {key:?}")));
        }
        _ => set_string(set, key, value),
    }
    check_size(set)
}

pub(super) fn set_string(set: &mut AttrSet, key: &str, value: &str) {
    set.set(Attr::String(Arc::from(key), Arc::from(value)));
}

fn check_size(set: &AttrSet) -> Result<()> {
    ensure!(set.attrs().len() <= MAX_ATTRIBUTES, "more than {MAX_ATTRIBUTES} attributes stand in one place");
    Ok(())
}

/// `denormal_fpenv`. Each mode has its treatment of results in bits 0 and 1, and of inputs in bits 2 and 3.
pub fn add_denormal_modes(set: &mut AttrSet, default: u8, single: u8) {
    for (key, mode, implied) in [("denormal-fp-math", default, 0), ("denormal-fp-math-f32", single, default)] {
        if mode != implied {
            let [output, input] = [mode, mode >> 2].map(|bits| DENORMAL_MODES[usize::from(bits & 3)]);
            set_string(set, key, &format!("{output},{input}"));
        }
    }
}

/// `range` is a hint, so one that the IR cannot hold is left out.
pub fn add_range(set: &mut AttrSet, ty: Type, start: u64, end: u64) {
    if ty.is_int() && ty.lane_bits() <= 64 {
        let [start, end] = [start, end].map(|bound| bound & low_bits(ty.lane_bits()) as u64);
        if start != end {
            set.set(Attr::Range(ty, Range { start, end }));
        }
    }
}

pub fn alignment(bytes: u64) -> Result<Align> {
    Align::new(bytes).ok_or_else(|| error!("an alignment of {bytes} is not a power of two up to 2^32"))
}
