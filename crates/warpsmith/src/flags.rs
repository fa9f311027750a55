//! The flags of LLVM's tools that set options, as one table for `llc`, `opt`, `compile --flag` and the library.

use std::str::FromStr;

use warpsmith_nvptx::{Division, PtxVersion};

use crate::{Error, Options, backend};

pub struct Flag {
    pub name: &'static str,
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only `--help` shows it"))]
    pub help: &'static str,
    pub kind: Kind,
}

pub enum Kind {
    /// On when given alone, and also takes `=true` and `=false`.
    Switch(fn(&mut Options, bool)),
    /// Takes a value, which the help spells as this.
    Value(&'static str, fn(&mut Options, &str) -> Result<(), String>),
}

const fn switch(name: &'static str, help: &'static str, set: fn(&mut Options, bool)) -> Flag {
    Flag { name, help, kind: Kind::Switch(set) }
}

/// A flag whose value, bound to `$text`, is stored or acted on by `$apply`.
macro_rules! value {
    ($name:literal, $shape:literal, $help:literal, |$options:ident, $text:ident| $apply:expr) => {
        Flag {
            name: $name,
            help: $help,
            kind: Kind::Value($shape, |$options, $text| {
                $apply;
                Ok(())
            }),
        }
    };
}

#[rustfmt::skip]
pub const FLAGS: &[Flag] = &[
    value!("mcpu", "CPU", "The processor, such as sm_90a", |o, text| o.common.arch = Some(text.into())),
    value!("mattr", "FEATURES", "Features, such as +ptx87", |o, text| o.common.features.extend([",", text])),
    value!("mtriple", "TRIPLE", "Overrides the module's triple", |o, text| o.triple = Some(text.into())),
    value!("march", "ARCH", "amdgcn, r600, nvptx64, or nvptx for 32-bit pointers",
        |o, text| o.triple = Some(backend::triple_of_march(text).ok_or("there is no such architecture")?.into())),
    switch("r600-if-convert", "Run short branches under a predicate (the default)",
        |o, on| o.debugging.disabled.extend((!on).then(|| "r600-if-convert".into()))),
    value!("r600-ir-structurize", "true", "Structure control flow in the IR, which is always done",
        |_o, text| choose(text, &[("true", ()), ("1", ())])?),
    switch("nvptx-short-ptr", "32-bit pointers to shared, constant and local memory", |o, on| o.short_pointers = on),
    value!("nvptx-least-ptx", "NN", "Where no PTX version is given, use none below this, such as 80",
        |o, text| o.nvptx.least_version = Some(Some(PtxVersion(number(text)?)).filter(|version| version.known()).ok_or("there is no such version")?)),
    value!("nvvmir-version", "MAJOR", "Refuse a module whose !nvvmir.version says otherwise", |o, text| o.nvvm_ir_version = Some(number(text)?)),

    value!("libdevice-path", "DIR", "Link libdevice where it is called, and look for it below this folder too",
        |o, text| o.libdevice_places.get_or_insert_default().push(text.into())),
    switch("strip-debug", "Leave out source lines", |o, on| o.strip_debug = on),

    value!("fp-contract", "fast|on|off", "Whether multiplies and adds fuse: always, by their flags, or never",
        |o, text| o.common.contract = choose(text, &[("fast", Some(true)), ("on", None), ("off", Some(false))])?),
    value!("nvptx-fma-level", "0|1|2", "0 never fuses multiplies and adds; 1 and 2 always do",
        |o, text| o.common.contract = Some(choose(text, &[("0", false), ("1", true), ("2", true)])?)),
    value!("nvptx-prec-divf32", "0|1|2", "Every float division, whatever its flags: div.approx, div.full, or exact",
        |o, text| o.nvptx.division = Some(choose(text, &[("0", Division::Approximate), ("1", Division::FullRange), ("2", Division::Exact)])?)),
    switch("nvptx-prec-sqrtf32", "Every float square root is exact, or with false approximate, whatever its flags", |o, on| o.nvptx.exact_sqrt = Some(on)),
    switch("nvptx-relaxed-atomics", "Every atomic update is relaxed and at most at device scope, as CUDA's atomicAdd is", |o, on| o.nvptx.relaxed_updates = on),
    switch("nvptx-approx-log2f32", "Use lg2.approx for every float llvm.log2", |o, on| o.nvptx.approximate_log2 = on),
    value!("denormal-fp-math-f32", "ieee|preserve-sign", "preserve-sign flushes float denormals in every function",
        |o, text| o.common.flush_denormals = choose(text, &[("ieee", false), ("preserve-sign", true)])?),
    value!("denormal-fp-math", "ieee|preserve-sign", "The mode for all types, in each function that states none",
        |o, text| o.add_attribute("denormal-fp-math", choose(text, &[("ieee", "ieee,ieee"), ("preserve-sign", "preserve-sign,preserve-sign")])?)),

    value!("inline-threshold", "N", "Scales the size of what is inlined; the default is 250",
        |o, text| o.add_attribute("function-inline-threshold", number::<u32>(text)?)),
    value!("unroll-threshold", "N", "The size that a loop may be unrolled to; the default is 300 at -O3",
        |o, text| o.add_attribute("unroll-threshold", number::<u32>(text)?)),
    switch("amdgpu-internalize-symbols", "Hide every function but the kernels", |o, on| o.hides_functions = on),

    switch("nvvm-reflect-enable", "Answer __nvvm_reflect (the default)", |o, on| o.nvptx.reflect_enabled = on),
    value!("nvvm-reflect-add", "KEY=N", "An answer for __nvvm_reflect; the last for a key wins",
        |o, text| for entry in text.split(',') { o.nvptx.reflect.push(reflect_entry(entry)?) }),
    value!("nvvm-intr-range-sm", "SM", "The SM whose limits bound special registers", |o, text| o.nvptx.range_sm = Some(number(text)?)),
    switch("nvptx-early-byval-copy", "Copy kernels' byval arguments at the optimizer's start", |o, on| o.nvptx.early_by_value_copy = on),
    switch("trap-unreachable", "Trap at each unreachable", |o, on| o.nvptx.trap_unreachable = on),
    switch("no-trap-after-noreturn", "But not after a call that does not return", |o, on| o.nvptx.trap_after_noreturn = !on),

    value!("amdhsa-code-object-version", "4|5|6", "The version of an AMD code object",
        |o, text| o.amdgcn.code_object_version = Some(choose(text, &[("4", 4), ("5", 5), ("6", 6)])?)),
    switch("amdgpu-codegenprepare-widen-16-bit-ops", "Make uniform 16-bit operations 32-bit ones in the IR", |o, on| o.amdgcn.widen_uniform = on),
    switch("amdgpu-function-calls", "Allow calls (the default); false has the optimizer inline them all", |o, on| o.amdgcn.function_calls = on),
    switch("enable-misched", "Schedule AMD's instructions (the default)",
        |o, on| o.debugging.disabled.extend((!on).then(|| "machine-scheduler".into()))),
    switch("global-isel", "Has no effect: there is one selector", |_, _| {}),
    switch("enable-post-misched", "Has no effect: there is one scheduler", |_, _| {}),
    value!("amdgpu-sched-strategy", "NAME", "Has no effect: the scheduler weighs occupancy and latency itself", |_o, _text| {}),
    switch("amdgpu-early-inline-all", "The same as -amdgpu-function-calls=false", |o, on| o.amdgcn.function_calls &= !on),
    switch("amdgpu-mfma-vgpr-form", "Has no effect: accumulators are in VGPRs while those suffice", |_, _| {}),
    value!("amdgpu-max-registers", "N", "Cap each register file, to force spilling", |o, text| o.amdgcn.most_registers = Some(number(text)?)),
    value!("amdgpu-s-branch-bits", "7..16", "Narrow the offset of branches, to force long ones",
        |o, text| o.amdgcn.branch_reach = 1 << (number::<u32>(text)?.clamp(7, 16) - 1)),

    value!("print-before", "PASSES", "Print the code before these passes", |o, text| o.debugging.print_before.extend(names(text))),
    value!("print-after", "PASSES", "Print the code after these passes", |o, text| o.debugging.print_after.extend(names(text))),
    switch("print-before-all", "Print the code before every pass", |o, on| o.debugging.print_before_all = on),
    switch("print-after-all", "Print the code after every pass", |o, on| o.debugging.print_after_all = on),
    switch("print-pipeline-passes", "List the passes that would run, and stop", |o, on| o.list_passes = on),
    switch("time-passes", "Report the time of each pass", |o, on| o.debugging.time_passes = on),
    switch("verify-each", "Check the code after every pass", |o, on| o.debugging.verify_each = on),
    switch("verify-machineinstrs", "The same as -verify-each", |o, on| o.debugging.verify_each = on),
    value!("stop-after", "PASS", "Write the code as this pass leaves it", |o, text| o.debugging.stop_after = Some(text.into())),
    value!("opt-bisect-limit", "N", "Allow only the first N runs of optimizing passes; -1 numbers them all",
        |o, text| o.debugging.bisect_limit = Some(number::<i32>(text)?.cast_unsigned())),
    value!("disable-pass", "PASSES", "Switch these optimizing passes off", |o, text| o.debugging.disabled.extend(names(text))),
];

/// The name and value of `-name=value`, with any number of dashes.
pub fn split(flag: &str) -> (&str, Option<&str>) {
    let flag = flag.trim_start_matches('-');
    flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)))
}

pub fn find(name: &str) -> Option<&'static Flag> {
    FLAGS.iter().find(|flag| flag.name == name)
}

impl Flag {
    pub fn apply(&self, options: &mut Options, value: Option<&str>) -> Result<(), Error> {
        match (&self.kind, value) {
            (Kind::Switch(set), _) => {
                choose(value.unwrap_or("true"), &[("true", true), ("false", false), ("1", true), ("0", false)])
                    .map(|on| set(options, on))
            }
            (Kind::Value(_, set), Some(value)) => set(options, value),
            (Kind::Value(shape, _), None) => Err(format!("it needs a value: {shape}")),
        }
        .map_err(|cause| Error::usage(format_args!("-{}: {cause}", self.name)))
    }
}

pub fn choose<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    choices.iter().find(|&&(name, _)| name == text).map(|&(_, value)| value).ok_or_else(|| {
        format!("`{text}` is not one of {}", choices.iter().map(|choice| choice.0).collect::<Vec<_>>().join(", "))
    })
}

fn number<T: FromStr>(text: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("`{text}` is not an integer"))
}

fn names(text: &str) -> impl Iterator<Item = String> {
    text.split(',').map(str::to_owned)
}

pub fn reflect_entry(entry: &str) -> Result<(String, i64), String> {
    match entry.split_once('=').unwrap_or((entry, "")) {
        ("", _) => Err(format!("`{entry}` has an empty name; write KEY=N")),
        (key, "") => Err(format!("`{key}` has no value; write {key}=N")),
        (key, value) => Ok((key.into(), number(value)?)),
    }
}

impl Options {
    /// Applies one of the flags that `warpsmith llc --help` lists, such as `-nvptx-short-ptr` or `-fp-contract=fast`.
    pub fn flag(mut self, flag: &str) -> Result<Self, Error> {
        let (name, value) = split(flag);
        find(name).ok_or_else(|| Error::usage(format_args!("unknown flag `{flag}`")))?.apply(&mut self, value)?;
        Ok(self)
    }
}
