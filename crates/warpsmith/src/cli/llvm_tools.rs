//! `warpsmith llc`, `opt` and `link`: LLVM's flags, with one dash or two and `=` or a space.

use std::collections::HashSet;
use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use warpsmith_ir::{keywords, refuse_utf16};
use warpsmith_passes::{Level, Pass, link};

use super::{VERSION, compile, files, info, pass_names, uniformity};
use crate::backend::{self, Backend, with_backend};
use crate::flags::{self, FLAGS, Kind};
use crate::session::{Linking, Session, unknown_pass};
use crate::{Emit, Error, Input, OptLevel, Options};

keywords! {
    pub enum Tool {
        Llc = "llc",
        Opt = "opt",
        Link = "link",
    }
}

/// The flags that choose files and passes rather than options: which tool has each, its shape and its help.
const TOOL_FLAGS: &[(Option<Tool>, &str, &str)] = &[
    (None, "o FILE", "Where to write; - is standard output"),
    (None, "j N", "Use at most this many threads"),
    (Some(Tool::Llc), "O0 to -O3", "How hard to optimize (default -O2)"),
    (Some(Tool::Llc), "filetype=asm|obj|null", "Write text, a relocatable object, or nothing"),
    (Some(Tool::Opt), "passes=PASSES", "The passes to run, separated by commas; -NAME adds one too"),
    (Some(Tool::Opt), "O0 to -O3", "The whole optimizer, the same as -passes=default<O3>"),
    (Some(Tool::Opt), "internalize-public-api-list=NAMES", "What `internalize` leaves visible; * and ? are wildcards"),
    (Some(Tool::Opt), "internalize-public-api-file=FILE", "The same from a file, with a name on each line"),
    (Some(Tool::Link), "ignore-non-bitcode", "Skip an archive's members that are not bitcode"),
    (Some(Tool::Link), "only-needed", "Take from the inputs after the first only what is used"),
    (Some(Tool::Link), "internalize", "Hide what the inputs after the first define"),
    (Some(Tool::Link), "suppress-warnings", "Print no warnings"),
    (Some(Tool::Opt), "S", "Write text even to a file named .bc"),
    (Some(Tool::Link), "S", "Write text even to a file named .bc"),
    (Some(Tool::Opt), "disable-output", "Write nothing"),
];

/// The one pass that is not in a pipeline, since only the user knows what is public.
const INTERNALIZE: &str = "internalize";

/// These change nothing that warpsmith writes.
const HARMLESS_SWITCHES: [&str; 6] =
    ["f", "disable-verify", "asm-verbose", "opaque-pointers", "nvptx-mad-wide-opt", "no-kernel-info-end-lto"];
const HARMLESS_VALUES: [&str; 2] = ["relocation-model", "frame-pointer"];

/// LLVM's own spellings of `-disable-pass`.
const SWITCHED_OFF_BY: [(&str, &str); 3] = [
    ("disable-nvptx-load-store-vectorizer", "load-store-vectorizer"),
    ("disable-nvptx-ir-peephole", "nvptx-ir-peephole"),
    ("disable-lsr", "loop-reduce"),
];

#[derive(Default)]
struct Invocation {
    options: Options,
    inputs: Vec<PathBuf>,
    only_needed: bool,
    internalize: bool,
    quiet: bool,
    output: Option<PathBuf>,
    no_output: bool,
    wants_text: bool,
    kernel_info: bool,
    uniformity: bool,
    passes: Vec<String>,
    public: Vec<String>,
    /// The files that names in `public` came from.
    lists: Vec<PathBuf>,
}

pub fn main(tool: Tool, arguments: &[OsString]) -> Result<(), Error> {
    let given = |name: &str| {
        arguments
            .iter()
            .filter_map(|argument| argument.to_str()?.strip_prefix('-'))
            .any(|flag| flag.trim_start_matches('-') == name)
    };
    if given("help") || given("h") {
        return files::print(help(tool));
    }
    if given("version") {
        return files::print(format!("warpsmith {tool} {VERSION}\n"));
    }
    let Invocation {
        options,
        mut inputs,
        only_needed,
        internalize,
        quiet,
        output,
        no_output,
        wants_text,
        kernel_info,
        uniformity,
        passes,
        public,
        lists,
    } = Invocation::parse(tool, arguments)?;
    // LLVM's tools list their passes without looking at the input.
    let needs_none = inputs.is_empty() && options.list_passes;
    if inputs.is_empty() {
        inputs.push("-".into());
    }
    let input = &inputs[0];
    let (modules, libraries) = inputs.split_at(if only_needed { 1 } else { inputs.len() });
    let program = if needs_none { None } else { Some(files::Program::read(modules, libraries)?) };
    let sources = program.as_ref().map_or(vec![Input::module("<stdin>", &[])], files::Program::inputs);
    let linking = if internalize { Linking::Internalized } else { Linking::Visible };
    // The process is about to end, which frees the module sooner than dropping it would.
    let mut session = ManuallyDrop::new(Session::link(&sources, &options, linking)?);
    let is_named_bitcode = output.as_ref().is_some_and(|path| path.extension() == Some("bc".as_ref()));
    let mut result = if tool == Tool::Llc {
        session.generate_code()?
    } else {
        let ran = match passes.is_empty() && !options.list_passes {
            true => Vec::new(),
            false => with_backend!(session.family()?, B => optimize::<B>(&mut session, &options, &passes, &public))?,
        };
        match (options.list_passes, is_named_bitcode && !wants_text) {
            (true, _) => session.pass_list(ran.into_iter()),
            (false, true) => session.bitcode(),
            (false, false) => session.print(),
        }
    };
    result.warnings.retain(|_| !quiet);
    if kernel_info {
        result.log += &info::estimated_table(&session)?;
    }
    if uniformity {
        session.target::<warpsmith_amdgcn::Amdgcn>()?;
        result.log += &uniformity::report(&session.module);
    }
    let beside_input = tool == Tool::Llc && !files::is_standard(input) && !options.list_passes;
    let extension = if options.emit == Emit::Object { "o" } else { "s" };
    let output = output.unwrap_or_else(|| if beside_input { input.with_extension(extension) } else { "-".into() });
    files::show(&result);
    if no_output { Ok(()) } else { files::write(&[(&output, &result.code)], &[inputs, lists].concat()) }
}

/// Returns the names of the passes.
fn optimize<B: Backend>(
    session: &mut Session,
    options: &Options,
    names: &[String],
    public: &[String],
) -> Result<Vec<&'static str>, Error> {
    let named = |name: &String| match pass_names::level_of(name) {
        Some(level) => Ok(Session::optimization::<B>(level).copied().collect()),
        None => {
            Ok(vec![B::passes().filter(|pass| pass.name == name).last().ok_or_else(|| unknown_pass(name))?.alone()])
        }
    };
    let mut listed = Vec::new();
    for (index, names) in names.split(|name| name == INTERNALIZE).enumerate() {
        let passes: Vec<Pass<B>> = names.iter().map(named).collect::<Result<Vec<_>, Error>>()?.concat();
        if index > 0 {
            listed.push(INTERNALIZE);
        }
        listed.extend(passes.iter().flat_map(Pass::flattened).map(|pass| pass.name));
        if index > 0 {
            link::internalize_all_but(&mut session.module, &matcher(public));
        }
        if !passes.is_empty() && !options.list_passes {
            session.run_alone(&Vec::from_iter(&passes))?;
        }
    }
    Ok(listed)
}

/// Whether a name is in a list of names and patterns.
fn matcher(list: &[String]) -> impl Fn(&str) -> bool {
    let names = HashSet::<&str>::from_iter(list.iter().map(String::as_str));
    let patterns =
        list.iter().filter(|name| name.contains(['*', '?', '['])).filter_map(|name| glob::Pattern::new(name).ok());
    let patterns = Vec::from_iter(patterns);
    move |name| names.contains(name) || patterns.iter().any(|pattern| pattern.matches(name))
}

impl Invocation {
    fn parse(tool: Tool, arguments: &[OsString]) -> Result<Self, Error> {
        let mut this = Self { options: Options::new().level(OptLevel::O2).emit(Emit::Assembly), ..Self::default() };
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            let Some(flag) = argument.to_str().filter(|text| text.starts_with('-') && *text != "-") else {
                this.inputs.push(argument.into());
                if this.inputs.len() > 1 && tool != Tool::Link {
                    return Err(Error::usage(format_args!(
                        "{tool} takes one input, and {} is a second",
                        argument.display()
                    )));
                }
                continue;
            };
            let (name, attached) = flags::split(flag);
            let mut value = || {
                let value = attached.map(OsString::from).or_else(|| arguments.next().cloned());
                value.ok_or_else(|| Error::usage(format_args!("-{name} needs a value")))
            };
            match (tool, name) {
                (_, "o") => this.output = Some(value()?.into()),
                (Tool::Llc, "filetype") => match &*value()?.to_string_lossy() {
                    "asm" => this.options.emit = Emit::Assembly,
                    "obj" => this.options.emit = Emit::Object,
                    "null" => this.no_output = true,
                    other => {
                        return Err(Error::usage(format_args!("-filetype: `{other}` is not one of asm, obj, null")));
                    }
                },
                (Tool::Llc, "O" | "O0" | "O1" | "O2" | "O3") => {
                    let digit = if name == "O" { value()? } else { name[1..].into() };
                    this.options = this.options.level(compile::level(&digit.to_string_lossy()).map_err(Error::usage)?);
                }
                (Tool::Opt, "O0" | "O1" | "O2" | "O3" | "Os" | "Oz") => this.add_passes(&format!("default<{name}>"))?,
                (Tool::Opt, "passes" | "p") => this.add_passes(&value()?.to_string_lossy())?,
                (_, _) if let Some(pass) = SWITCHED_OFF_BY.iter().find(|&&(flag, _)| flag == name) => {
                    this.options.debugging.disabled.push(pass.1.into());
                }
                (_, "j") => {
                    let jobs = value()?.to_string_lossy().parse();
                    this.options.jobs = Some(jobs.map_err(|_| Error::usage("-j needs a number from 1 on"))?);
                }
                (Tool::Opt, "internalize-public-api-list") => {
                    this.public.extend(value()?.to_string_lossy().split(',').map(Into::into))
                }
                (Tool::Opt, "internalize-public-api-file") => {
                    let path = PathBuf::from(value()?);
                    let list = files::read(&path)?;
                    refuse_utf16(&list).map_err(|cause| Error::input(format_args!("{}: {cause}", path.display())))?;
                    this.lists.push(path);
                    let list = String::from_utf8_lossy(&list);
                    this.public.extend(list.trim_start_matches('\u{FEFF}').lines().map(|name| name.trim().into()));
                }
                (Tool::Link, "ignore-non-bitcode") => this.options.bitcode_members_only = true,
                (Tool::Link, "only-needed") => this.only_needed = true,
                (Tool::Link, "internalize") => this.internalize = true,
                (Tool::Link, "suppress-warnings") => this.quiet = true,
                (_, "S") => this.wants_text = true,
                (Tool::Opt, "disable-output") => this.no_output = true,
                _ if HARMLESS_SWITCHES.contains(&name) => {}
                _ if HARMLESS_VALUES.contains(&name) => _ = value()?,
                _ if let Some(flag) = flags::find(name) => match flag.kind {
                    Kind::Switch(_) => flag.apply(&mut this.options, attached)?,
                    Kind::Value(..) => flag.apply(&mut this.options, Some(&value()?.to_string_lossy()))?,
                },
                (Tool::Opt, _)
                    if matches!(name, "verify" | "kernel-info" | INTERNALIZE)
                        || backend::is_required(name).is_some()
                        || pass_names::equivalents(name).is_some() =>
                {
                    this.add_passes(name)?
                }
                _ => {
                    return Err(Error::usage(format_args!(
                        "unknown flag `{flag}`; `warpsmith {tool} --help` lists the flags"
                    )));
                }
            }
        }
        if tool != Tool::Llc && this.passes.is_empty() {
            this.options.common.level = Level::O0;
        }
        Ok(this)
    }

    fn add_passes(&mut self, pipeline: &str) -> Result<(), Error> {
        for pass in pass_names::split(pipeline)? {
            let name = pass_names::without_parameters(pass);
            match name {
                // The input is always verified; what a pass leaves is verified on request.
                "verify" => self.options.debugging.verify_each = true,
                "kernel-info" => self.kernel_info = true,
                _ if pass == "print<uniformity>" => self.uniformity = true,
                _ if let Some(level) = pass_names::level_of(pass) => {
                    self.options.common.level = level;
                    self.passes.push(pass.into());
                }
                INTERNALIZE => {
                    let preserved = pass.split(['<', ';', '>']).filter_map(|word| word.strip_prefix("preserve-gv="));
                    self.public.extend(preserved.map(Into::into));
                    self.passes.push(name.into());
                }
                _ if backend::is_required(name).is_some() => self.passes.push(name.into()),
                _ => {
                    let ours = pass_names::equivalents(name).ok_or_else(|| unknown_pass(pass))?;
                    self.passes.extend(ours.iter().map(|&name| name.into()));
                }
            }
        }
        Ok(())
    }
}

fn help(tool: Tool) -> String {
    let tool_flags = TOOL_FLAGS
        .iter()
        .filter(|&&(tools, ..)| tools.is_none_or(|only| only == tool))
        .map(|&(_, name, help)| (name.to_owned(), help));
    let shared = FLAGS.iter().filter(|_| tool != Tool::Link).map(|flag| match flag.kind {
        Kind::Switch(_) => (flag.name.to_owned(), flag.help),
        Kind::Value(shape, _) => (format!("{}={shape}", flag.name), flag.help),
    });
    let rows: String = tool_flags.chain(shared).map(|(shape, help)| format!("  -{shape:<41} {help}\n")).collect();
    format!(
        "Usage: warpsmith {tool} [FLAGS] [INPUT]\n\nFlags take one dash or two, and a value after = or a space.\n\n{rows}"
    )
}
