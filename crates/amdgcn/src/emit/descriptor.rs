//! A kernel's descriptor: the 64 bytes from which the hardware sets up its waves. The fields are those of the section
//! "Kernel Descriptor" in LLVM's "User Guide for AMDGPU Backend".

use std::fmt::Write;

use object::elf::STT_OBJECT;

use super::assembly::Name;
use super::{Emitter, Fixup, Kernel, ObjectSymbol, Part, Relocation};
use crate::abi::Inputs;
use crate::denormals::Denormals;
use crate::processor::Features;

const BYTES: u64 = 64;
/// Where the distance to the kernel's code is.
const ENTRY: u64 = 16;
/// The indices of the dwords that hold many fields.
const RESOURCES_3: usize = 11;
const RESOURCES_1: usize = 12;
const RESOURCES_2: usize = 13;
const PROPERTIES: usize = 14;

/// The name of the directive that sets a field, its value, and the dword and bit at which that goes.
type Field = (&'static str, u32, usize, u32);

impl Emitter<'_> {
    fn fields(&self, kernel: &Kernel, code_bytes: u64) -> Vec<Field> {
        let prototype = self.module.prototype(kernel.symbol);
        let subtarget = self.target.subtarget_of(prototype);
        let has = |input: Inputs| u32::from(kernel.initial_state.inputs.contains(input));
        let is_on = |attribute: &str| u32::from(prototype.string(attribute).is_none_or(|value| value == "true"));
        let is_dynamic = kernel.usage.has_dynamic_stack;

        let uses_scratch = is_dynamic || kernel.stack_bytes > 0 || kernel.usage.sets_up_scratch;
        let scratch_field = if subtarget.sets_up_scratch() {
            "system_sgpr_private_segment_wavefront_offset"
        } else {
            "enable_private_segment"
        };
        let mut fields = vec![
            ("group_segment_fixed_size", kernel.shared_bytes, 0, 0),
            ("private_segment_fixed_size", kernel.stack_bytes, 1, 0),
            ("kernarg_size", kernel.argument_bytes, 2, 0),
            ("user_sgpr_count", kernel.initial_state.user_sgprs(), RESOURCES_2, 1),
            ("user_sgpr_dispatch_ptr", has(Inputs::DISPATCH_PACKET), PROPERTIES, 1),
            ("user_sgpr_queue_ptr", has(Inputs::QUEUE), PROPERTIES, 2),
            ("user_sgpr_kernarg_segment_ptr", has(Inputs::ARGUMENTS), PROPERTIES, 3),
            ("user_sgpr_dispatch_id", has(Inputs::DISPATCH_ID), PROPERTIES, 4),
            (scratch_field, uses_scratch.into(), RESOURCES_2, 0),
            ("system_sgpr_workgroup_id_x", has(Inputs::GROUP_X), RESOURCES_2, 7),
            ("system_sgpr_workgroup_id_y", has(Inputs::GROUP_Y), RESOURCES_2, 8),
            ("system_sgpr_workgroup_id_z", has(Inputs::GROUP_Z), RESOURCES_2, 9),
            ("system_vgpr_workitem_id", has(Inputs::ITEM_Y).max(2 * has(Inputs::ITEM_Z)), RESOURCES_2, 11),
            ("float_denorm_mode_32", Denormals::of_float(prototype).field(), RESOURCES_1, 16),
            ("float_denorm_mode_16_64", Denormals::of_others(prototype).field(), RESOURCES_1, 18),
        ];
        if subtarget.has(Features::IEEE_MODE) {
            fields.push(("dx10_clamp", is_on("amdgpu-dx10-clamp"), RESOURCES_1, 21));
            fields.push(("ieee_mode", is_on("amdgpu-ieee"), RESOURCES_1, 23));
        }
        if kernel.initial_state.has_scratch_descriptor() {
            fields.push(("user_sgpr_private_segment_buffer", 1, PROPERTIES, 0));
        }
        if subtarget.sets_up_scratch() {
            fields.push(("user_sgpr_flat_scratch_init", 1, PROPERTIES, 5));
        }
        if let dwords @ 1.. = kernel.initial_state.preloaded_dwords {
            fields.push(("user_sgpr_kernarg_preload_length", dwords, PROPERTIES, 16));
        }
        if self.target.code_object_version > 4 {
            fields.push(("uses_dynamic_stack", is_dynamic.into(), PROPERTIES, 11));
        }
        if subtarget.has(Features::WORKGROUP_PROCESSOR) {
            fields.extend([
                ("wavefront_size32", (subtarget.lanes == 32).into(), PROPERTIES, 10),
                ("memory_ordered", 1, RESOURCES_1, 30),
                ("forward_progress", 1, RESOURCES_1, 31),
            ]);
        }
        if subtarget.has(Features::WORKGROUP_PROCESSOR) && !subtarget.has(Features::FIXED_MODES) {
            fields.push(("workgroup_processor_mode", (!subtarget.cu_mode).into(), RESOURCES_1, 29));
        }
        if kernel.named_barriers > 0 {
            fields.push(("named_barrier_count", kernel.named_barriers.div_ceil(4), RESOURCES_3, 14));
        }
        if let most_lines @ 1.. = u64::from(subtarget.processor.most_prefetched_lines) {
            fields.push(("inst_pref_size", code_bytes.div_ceil(128).min(most_lines) as u32, RESOURCES_3, 4));
        }
        fields
    }

    pub(super) fn describe(&mut self, kernel: &Kernel) {
        let subtarget = self.target.subtarget_of(self.module.prototype(kernel.symbol));
        let symbol = self.object.index_of(self.module, kernel.symbol);
        let code = self.object.symbols[symbol].clone();
        let fields = self.fields(kernel, code.size);
        let mut dwords = [0; BYTES as usize / 4];
        for &(_, value, dword, bit) in &fields {
            dwords[dword] |= value << bit;
        }
        // The counts of registers are held in steps, less one.
        let first_accumulator =
            subtarget.has(Features::UNIFIED_AGPRS).then(|| kernel.usage.vectors.next_multiple_of(4));
        dwords[RESOURCES_1] |= kernel.vector_registers.div_ceil(subtarget.register_step()) - 1;
        dwords[RESOURCES_1] |= if subtarget.has(Features::WORKGROUP_PROCESSOR) {
            0
        } else {
            (kernel.scalar_registers.div_ceil(8) - 1) << 6
        };
        dwords[RESOURCES_3] |= first_accumulator.map_or(0, |first| first / 4 - 1);

        let section = self.object.section(Part::Constants);
        let offset = section.reserve(BYTES, BYTES);
        section.bytes.extend(dwords.iter().flat_map(|dword| dword.to_le_bytes()));
        section.relocations.push(Relocation {
            offset: offset + ENTRY,
            fixup: Fixup::Relative64,
            symbol,
            addend: ENTRY as i64,
        });
        if let Some(text) = &mut self.assembly {
            _ = writeln!(
                text,
                "\t.section .rodata,\"a\",@progbits\n\t.p2align 6\n\t.amdhsa_kernel {}",
                Name(&code.name)
            );
            let counts = [("next_free_vgpr", kernel.vector_registers), ("next_free_sgpr", kernel.usage.scalars)];
            let directives = fields
                .iter()
                .map(|&(name, value, ..)| (name, value))
                .chain(counts)
                .chain(first_accumulator.map(|first| ("accum_offset", first)));
            for (name, value) in directives {
                _ = writeln!(text, "\t\t.amdhsa_{name} {value}");
            }
            text.push_str("\t.end_amdhsa_kernel\n");
        }
        let name = format!("{}.kd", code.name);
        self.object.symbols.push(ObjectSymbol {
            name,
            kind: STT_OBJECT,
            place: Some((Part::Constants, offset)),
            size: BYTES,
            ..code
        });
    }
}
