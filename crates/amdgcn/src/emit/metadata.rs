//! What the runtime is told about each kernel: the section "Code Object V5 Metadata" in LLVM's "User Guide for AMDGPU
//! Backend".

use std::collections::BTreeMap;
use std::fmt::Write;

use warpsmith_ir::{Align, Md, Module, Symbol};

use super::Kernel;
use crate::abi::Argument;
use crate::bounds::{Clusters, attached};
use crate::passes::printf;
use crate::processor::Features;
use crate::program::Program;
use crate::{Amdgcn, space};

pub enum Node {
    Flag(bool),
    Number(u32),
    Text(String),
    List(Vec<Node>),
    Map(Entries),
}

type Entries = BTreeMap<&'static str, Node>;

/// Each hidden argument's offset, size and kind, and the attribute that promises a kernel does not read it.
const HIDDEN_ARGUMENTS: [(u32, u32, &str, &str); 20] = [
    (0, 4, "block_count_x", ""),
    (4, 4, "block_count_y", ""),
    (8, 4, "block_count_z", ""),
    (12, 2, "group_size_x", ""),
    (14, 2, "group_size_y", ""),
    (16, 2, "group_size_z", ""),
    (18, 2, "remainder_x", ""),
    (20, 2, "remainder_y", ""),
    (22, 2, "remainder_z", ""),
    (40, 8, "global_offset_x", ""),
    (48, 8, "global_offset_y", ""),
    (56, 8, "global_offset_z", ""),
    (64, 2, "grid_dims", ""),
    (80, 8, "hostcall_buffer", "amdgpu-no-hostcall-ptr"),
    (88, 8, "multigrid_sync_arg", "amdgpu-no-multigrid-sync-arg"),
    (96, 8, "heap_v1", "amdgpu-no-heap-ptr"),
    (104, 8, "default_queue", "amdgpu-no-default-queue"),
    (112, 8, "completion_action", "amdgpu-no-completion-action"),
    (120, 4, "dynamic_lds_size", "-"),
    (200, 8, "queue_ptr", "amdgpu-no-queue-ptr"),
];

/// The same for version 4.
const OLD_HIDDEN_ARGUMENTS: [(u32, u32, &str, &str); 7] = [
    (0, 8, "global_offset_x", ""),
    (8, 8, "global_offset_y", ""),
    (16, 8, "global_offset_z", ""),
    (24, 8, "hostcall_buffer", "amdgpu-no-hostcall-ptr"),
    (32, 8, "default_queue", "amdgpu-no-default-queue"),
    (40, 8, "completion_action", "amdgpu-no-completion-action"),
    (48, 8, "multigrid_sync_arg", "amdgpu-no-multigrid-sync-arg"),
];

fn text(text: impl Into<String>) -> Node {
    Node::Text(text.into())
}

fn numbers(numbers: impl IntoIterator<Item = u32>) -> Node {
    Node::List(numbers.into_iter().map(Node::Number).collect())
}

pub fn of(module: &Module, target: &Amdgcn, program: &Program, kernels: &[Kernel]) -> Node {
    let mut entries = Entries::from([
        (
            "amdhsa.kernels",
            Node::List(kernels.iter().map(|entry| Node::Map(kernel(module, target, program, entry))).collect()),
        ),
        ("amdhsa.target", text(format!("amdgcn-amd-amdhsa--{}", target.subtarget))),
        ("amdhsa.version", numbers([1, if target.code_object_version == 4 { 1 } else { 2 }])),
    ]);
    let format = |&node: &Md| module.metadata.string(module.metadata.item(node, 0)?).map(text);
    let formats: Vec<Node> = module.metadata.named(printf::FORMATS).iter().filter_map(format).collect();
    if !formats.is_empty() {
        entries.insert("amdhsa.printf", Node::List(formats));
    }
    Node::Map(entries)
}

fn kernel(module: &Module, target: &Amdgcn, program: &Program, kernel: &Kernel) -> Entries {
    let prototype = module.prototype(kernel.symbol);
    let subtarget = target.subtarget_of(prototype);
    let name = super::name_of(module, kernel.symbol);
    let explicit = kernel.arguments.explicit.iter().enumerate().filter(|(_, param)| module.types.size(param.ty) > 0);
    let mut arguments: Vec<Node> =
        explicit.map(|(index, &param)| Node::Map(argument(module, kernel.symbol, index, param))).collect();
    let read = program.needs[kernel.symbol].hidden_arguments;
    let hidden: &[_] = if target.code_object_version == 4 { &OLD_HIDDEN_ARGUMENTS } else { &HIDDEN_ARGUMENTS };
    // The runtime makes a buffer for `printf` only if it is given formats. In version 4 that takes the host calls' place.
    let printf_offset =
        Some(printf::buffer_offset(target)).filter(|_| !module.metadata.named(printf::FORMATS).is_empty());
    let mut hidden: Vec<_> = hidden.iter().copied().filter(|&(offset, ..)| Some(offset) != printf_offset).collect();
    hidden.extend(printf_offset.map(|offset| (offset, 8, "printf_buffer", "")));
    if !subtarget.has(Features::APERTURE_REGISTERS) && target.code_object_version > 4 {
        hidden.extend([(192, 4, "private_base", ""), (196, 4, "shared_base", "")]);
    }
    hidden.sort_unstable();
    for (offset, size, kind, promise) in hidden.into_iter().filter(|_| read != 0) {
        if promise.is_empty() || read >> (offset / 8) & 1 == 1 && prototype.string(promise).is_none() {
            let offset = Node::Number(kernel.arguments.hidden_offset() + offset);
            arguments.push(Node::Map(
                [(".offset", offset), (".size", Node::Number(size)), (".value_kind", text(format!("hidden_{kind}")))]
                    .into(),
            ));
        }
    }
    let counts = [
        (".group_segment_fixed_size", Some(kernel.shared_bytes)),
        (".kernarg_segment_align", Some(kernel.arguments.align.max(if read == 0 { 4 } else { 8 }))),
        (".kernarg_segment_size", Some(kernel.argument_bytes)),
        (".max_flat_workgroup_size", Some(kernel.bounds.most_threads)),
        (".private_segment_fixed_size", Some(kernel.stack_bytes)),
        (".sgpr_count", Some(kernel.scalar_registers)),
        (".sgpr_spill_count", Some(kernel.usage.spills.sgprs)),
        (".vgpr_count", Some(kernel.vector_registers)),
        (".vgpr_spill_count", Some(kernel.usage.spills.vgprs)),
        (".wavefront_size", Some(subtarget.lanes)),
        (".agpr_count", subtarget.has(Features::MFMA).then_some(kernel.usage.accumulators)),
        (
            ".workgroup_processor_mode",
            (subtarget.has(Features::WORKGROUP_PROCESSOR) && !subtarget.has(Features::FIXED_MODES))
                .then_some((!subtarget.cu_mode).into()),
        ),
        (".uniform_work_group_size", (prototype.string("uniform-work-group-size") == Some("true")).then_some(1)),
    ];
    let mut entries: Entries =
        counts.into_iter().filter_map(|(key, count)| Some((key, Node::Number(count?)))).collect();
    entries.extend([(".symbol", text(format!("{name}.kd"))), (".name", text(name)), (".args", Node::List(arguments))]);
    if target.code_object_version > 4 {
        entries.insert(".uses_dynamic_stack", Node::Flag(kernel.usage.has_dynamic_stack));
    }
    entries.extend(kernel.bounds.required_size.map(|sizes| (".reqd_workgroup_size", numbers(sizes))));
    if let Clusters::OfSize(sizes) = kernel.bounds.clusters
        && subtarget.has(Features::CLUSTERS)
    {
        entries.extend([(".cluster_dims", numbers(sizes))]);
    }
    entries.extend(prototype.string("device-init").map(|_| (".kind", text("init"))));
    entries.extend(prototype.string("device-fini").map(|_| (".kind", text("fini"))));
    if let Some(&version) = module.metadata.named("opencl.ocl.version").first() {
        let parts =
            module.metadata.items(version).iter().filter_map(|&part| Some(module.metadata_number(part?)? as u32));
        entries.extend([(".language", text("OpenCL C")), (".language_version", numbers(parts.chain([0; 2]).take(2)))]);
    }
    entries
}

fn argument(module: &Module, kernel: Symbol, index: usize, argument: Argument) -> Entries {
    let said = |list: &str| {
        module
            .metadata
            .string(module.metadata.item(attached(module, kernel, list)?, index)?)
            .filter(|text| !text.is_empty())
    };
    let in_space = argument.ty.address_space().filter(|_| argument.ty.is_pointer() && !argument.by_reference);
    let qualifiers = said("kernel_arg_type_qual");
    let is_qualified = |name: &str| qualifiers.is_some_and(|all| all.split(' ').any(|qualifier| qualifier == name));
    let kind = match (said("kernel_arg_base_type"), in_space) {
        _ if is_qualified("pipe") => "pipe",
        (Some(name), _) if name.starts_with("image") && name.ends_with("_t") => "image",
        (Some("sampler_t"), _) => "sampler",
        (Some("queue_t"), _) => "queue",
        (_, Some(space::SHARED)) => "dynamic_shared_pointer",
        (_, Some(_)) => "global_buffer",
        (_, None) => "by_value",
    };
    let size = module.types.size(argument.ty) as u32;
    let mut entries = Entries::from([
        (".offset", Node::Number(argument.offset)),
        (".size", Node::Number(size)),
        (".value_kind", text(kind)),
    ]);
    let names = [(".name", "kernel_arg_name"), (".type_name", "kernel_arg_type")];
    entries.extend(names.into_iter().filter_map(|(key, list)| Some((key, text(said(list)?)))));
    let access = said("kernel_arg_access_qual")
        .filter(|qualifier| ["read_only", "write_only", "read_write"].contains(qualifier));
    entries.extend(access.map(|access| (".access", text(access))));
    let flags =
        [(".is_const", "const"), (".is_restrict", "restrict"), (".is_volatile", "volatile"), (".is_pipe", "pipe")];
    entries.extend(
        flags.into_iter().filter(|&(_, qualifier)| is_qualified(qualifier)).map(|(key, _)| (key, Node::Flag(true))),
    );
    if let (Some(number), "global_buffer" | "dynamic_shared_pointer") = (in_space, kind) {
        let name = ["generic", "global", "region", "local", "constant", "private"].get(number as usize);
        entries.extend(name.map(|&name| (".address_space", text(name))));
    }
    if kind == "dynamic_shared_pointer" {
        let align = module.prototype(kernel).attributes.param(index).align().unwrap_or(Align::ONE);
        entries.insert(".pointee_align", Node::Number(align.bytes() as u32));
    }
    entries
}

impl Node {
    /// As MessagePack. Writing to a vector cannot fail.
    pub fn pack(&self, bytes: &mut Vec<u8>) {
        use rmp::encode::{write_array_len, write_bool, write_map_len, write_str, write_uint};
        match self {
            Self::Flag(flag) => _ = write_bool(bytes, *flag),
            Self::Number(number) => _ = write_uint(bytes, (*number).into()),
            Self::Text(text) => _ = write_str(bytes, text),
            Self::List(items) => {
                _ = write_array_len(bytes, items.len() as u32);
                for item in items {
                    item.pack(bytes);
                }
            }
            Self::Map(entries) => {
                _ = write_map_len(bytes, entries.len() as u32);
                for (key, value) in entries {
                    _ = write_str(bytes, key);
                    value.pack(bytes);
                }
            }
        }
    }

    /// As the YAML that the assembler takes. An item of a list starts on the line of its dash.
    pub fn write_yaml(&self, yaml: &mut String, indent: usize, is_item: bool) {
        match self {
            Self::Flag(flag) => _ = write!(yaml, " {flag}"),
            Self::Number(number) => _ = write!(yaml, " {number}"),
            Self::Text(text) => {
                yaml.push_str(" !str \"");
                for c in text.chars() {
                    // The assembler looks for its comments before the YAML is read.
                    let is_safe = c.is_ascii_alphanumeric() || " _.*-+:".contains(c);
                    _ = if is_safe { write!(yaml, "{c}") } else { write!(yaml, "\\U{:08x}", u32::from(c)) };
                }
                yaml.push('"');
            }
            Self::List(items) if items.is_empty() => yaml.push_str(" []"),
            Self::List(items) => {
                for item in items {
                    _ = write!(yaml, "\n{:indent$}-", "");
                    item.write_yaml(yaml, indent + 2, true);
                }
            }
            Self::Map(entries) => {
                for (index, (key, value)) in entries.iter().enumerate() {
                    _ = if index == 0 && is_item {
                        write!(yaml, " {key}:")
                    } else {
                        write!(yaml, "\n{:indent$}{key}:", "")
                    };
                    value.write_yaml(yaml, indent + 2, false);
                }
            }
        }
    }
}
