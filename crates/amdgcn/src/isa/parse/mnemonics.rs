//! From a mnemonic to its row of the table, by any generation's name for it.

use warpsmith_ir::{Error, Result, error};

use crate::isa::forms::predicates;
use crate::isa::image::Image;
use crate::isa::matrices::{Mfma, Shape};
use crate::isa::{Buffer, Form, Format, Opcode, Segment, Traits, buffer_formats};
use crate::processor::{Features, Generation, Subtarget};

/// The assembler's other spellings of parts of names. `v_fmaak_f64` and `v_mul_lo_i32` only give the same results.
const ALIASES: &str = "accvgpr_read=accvgpr_read_b32 accvgpr_write=accvgpr_write_b32 v_add3_nc_=v_add3_ v_xor_add_=v_xad_ \
    v_cmp_t_f=v_cmp_tru_f v_cmp_tru_=v_cmp_t_ \
    v_mul_lo_i32=v_mul_lo_u32 mix_f32_f16=mix_f32 v_fmaak_f64=v_fma_f64 v_fmamk_f64=v_fma_f64 \
    ds_subrev_=ds_rsub_ _num_flt=_flt b64_tr_b4=tr4_b64 b96_tr_b6=tr6_b96 b64_tr_b8=tr8_b64 b128_tr_b16=tr16_b128 \
    ds_load_tr_b64=ds_load_tr8_b64 ds_load_tr_b128=ds_load_tr16_b128";

/// Why the instructions whose names start like this are refused, although a processor may have them.
const REFUSED: [(&str, &str); 6] = [
    ("s_set_gpr_idx s_set_vgpr_msb s_alloc_vgpr", "it changes which registers other instructions reach"),
    (
        "s_call s_add_pc s_cbranch_g_fork s_cbranch_i_fork s_cbranch_join s_subvector_loop s_setvskip",
        "only the plain branches may change the flow of control",
    ),
    ("s_cbranch_cdbg s_rfe s_endpgm_saved s_setkill tensor_save tensor_stop", "it is for debuggers and trap handlers"),
    (
        "exp v_interp lds_direct lds_param ds_direct ds_param ds_add_gs ds_sub_gs s_endpgm_ordered",
        "it is for graphics shaders",
    ),
    ("image_bvh bvh ds_bvh", "it is for ray tracing"),
    ("v_mfma_ld_scale v_wmma_ld_scale", "it is half of a scaled matrix instruction, which must be written whole"),
];

pub fn is_readable(op: Opcode, subtarget: Subtarget) -> bool {
    let uses_index_mode = op.has(Traits::INDEXES) && !op.name(subtarget.generation()).contains("rel");
    !matches!(op.format(), Format::Pseudo | Format::Vopd) && !uses_index_mode && op != Opcode::SSetVgprMsb
}

/// Whether a mnemonic is CDNA2's way to write a matrix instruction: with no count of blocks, and no marks between its types.
fn abbreviates(mnemonic: &str, name: &str) -> bool {
    let mut parts = name.split('_').filter(|part| !part.ends_with('b')).enumerate();
    let rest = parts.try_fold(mnemonic, |rest, (index, part)| match index {
        1..=3 => rest.strip_prefix('_')?.strip_prefix(part),
        _ => rest.strip_prefix(part),
    });
    rest == Some("")
}

/// The form of an instruction before its modifiers are read, if `name`, one of its names, spells this mnemonic.
fn form_spelled(mnemonic: &str, op: Opcode, name: &str, subtarget: Subtarget) -> Option<Form> {
    if let Some((before, after)) = name.split_once('*') {
        let middle = mnemonic.strip_prefix(before)?.strip_suffix(after)?;
        let all = predicates(op.format(), after);
        let number = all.iter().position(|&candidate| candidate == middle)?;
        // The scalar unit compares 64 bits only for equality, and RDNA4 has no constant predicates.
        let exists = match op.format() {
            Format::Vopc => subtarget.generation() < Generation::Rdna4 || (1..all.len() - 1).contains(&number),
            Format::Sopc if after.starts_with("_f") => (1..all.len() - 1).contains(&number),
            Format::Sopc => op != Opcode::SCmpU64 || number < 2,
            _ => return Some(unmodified_form(op, subtarget)),
        };
        return exists.then_some(Form::Compare(number as u8));
    }
    if op.format() == Format::Flat && !op.has(Traits::ORDERED | Traits::MULTICAST) {
        let prefix = mnemonic.strip_suffix(name)?;
        let segment = Segment::ALL.into_iter().find(|segment| segment.prefix() == prefix)?;
        return (segment == Segment::Flat || subtarget.has(Features::SEGMENT_ACCESSES)).then_some(Form::Flat(segment));
    }
    (name == mnemonic).then(|| unmodified_form(op, subtarget))
}

fn unmodified_form(op: Opcode, subtarget: Subtarget) -> Form {
    match op.format() {
        Format::Flat => Form::Flat(Segment::Global),
        Format::Image => Form::Image(Image::PLAIN),
        _ if op.has(Traits::TYPED) => Form::Buffer(Buffer { format: buffer_formats::DEFAULT, ..Buffer::default() }),
        Format::Buffer if !op.has(Traits::ORDERED) => Form::Buffer(Buffer::default()),
        _ if op.has(Traits::TWO_ADDRESSES) => Form::TwoOffsets([0; 2]),
        _ if op.has(Traits::MATRIX) => Form::Mfma(Mfma::plain(Shape::of(op, subtarget).timing)),
        _ if op.takes_truth_table() => Form::TruthTable(0),
        _ => Form::Plain,
    }
}

fn find_exactly(mnemonic: &str, says_lds: bool, subtarget: Subtarget) -> Option<(Opcode, Form)> {
    let is_meant = |op: Opcode| says_lds == op.has(Traits::TO_SHARED) || mnemonic.contains("_lds_");
    let mut known =
        Opcode::ALL.iter().filter(|&&op| subtarget.has_instruction(op) && is_meant(op) && is_readable(op, subtarget));
    known.find_map(|&op| Some((op, op.names().find_map(|name| form_spelled(mnemonic, op, name, subtarget))?)))
}

/// A load into LDS may have the name of a plain one, and then says `lds` after its operands.
pub fn find(mnemonic: &str, says_lds: bool, subtarget: Subtarget) -> Result<(Opcode, Form)> {
    let aliases = ALIASES.split(' ').filter_map(|pair| pair.split_once('='));
    let mut respelled =
        aliases.filter(|&(from, _)| mnemonic.contains(from)).map(|(from, to)| mnemonic.replace(from, to));
    find_exactly(mnemonic, says_lds, subtarget)
        .or_else(|| respelled.find_map(|mnemonic| find_exactly(&mnemonic, says_lds, subtarget)))
        .or_else(|| {
            let mut matrices =
                Opcode::ALL.iter().filter(|&&op| op.has(Traits::MATRIX) && subtarget.has_instruction(op));
            let &op = matrices.find(|op| abbreviates(mnemonic, op.newest_name()))?;
            Some((op, unmodified_form(op, subtarget)))
        })
        .ok_or_else(|| refusal(mnemonic, subtarget))
}

/// The table may lack an instruction that the processor has, so the processor is never blamed.
fn refusal(mnemonic: &str, subtarget: Subtarget) -> Error {
    let processor = subtarget.processor.name;
    match REFUSED.iter().find(|(starts, _)| starts.split(' ').any(|start| mnemonic.starts_with(start))) {
        _ if mnemonic.starts_with('.') => error!("directives are not supported"),
        Some((_, reason)) => error!("`{mnemonic}` is not supported: {reason}"),
        None => error!("`{mnemonic}` is not among the instructions that inline assembly may use for {processor}"),
    }
}
