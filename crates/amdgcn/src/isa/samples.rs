//! One instance of each row of the table, in each of its forms, for an outside assembler to judge.

use super::dpp::{Dpp, Dpp16, movement};
use super::encode::encode;
use super::forms::{cache, constant_of, duals, immediate_of, predicates};
use super::image::{Dimension, Image};
use super::matrices::{Mfma, Shape};
use super::parse::parse;
use super::print::print;
use super::{Buffer, Dword, Form, Format, Inst, Kind, Mods, Opcode, Physical, Segment, Traits, Unit, is_consecutive};
use crate::processor::{Features, Generation, Subtarget};

/// Each instruction's text and dwords.
pub fn sample_instructions(subtarget: Subtarget) -> Vec<(String, Vec<u32>)> {
    instances(subtarget).map(|inst| spell(&inst, subtarget)).collect()
}

/// The same of a line of assembly that names only the hardware's registers. `None` if selection would have to rewrite it.
pub fn reassemble(line: &str, subtarget: Subtarget) -> Option<(String, Vec<u32>)> {
    let inst = parse(line, subtarget, &[]).ok()?;
    let kinds = inst.op.operand_kinds().iter().copied().zip(inst.operand_groups());
    let mut constants = kinds.filter(|(kind, dwords)| constant_of(dwords).is_some() && *kind != Kind::Tied);
    let has_fields = constants.all(|(kind, dwords)| immediate_of(kind, dwords).is_some())
        && (inst.op.format() != Format::Image || is_consecutive(inst.operand(0)));
    let is_renamed =
        |dword: &Dword| subtarget.generation().is_rdna() && dword.physical().is_some_and(Physical::is_last_sgpr);
    (has_fields && !inst.dwords().iter().any(is_renamed) && inst.check_encoding(subtarget).is_ok())
        .then(|| spell(&inst, subtarget))
}

fn spell(inst: &Inst, subtarget: Subtarget) -> (String, Vec<u32>) {
    let mut text = String::new();
    let mut dwords = Vec::new();
    print(inst, subtarget, &mut text);
    encode(inst, subtarget, &mut dwords);
    (text, dwords)
}

pub(super) fn instances(subtarget: Subtarget) -> impl Iterator<Item = Inst> {
    Opcode::ALL.iter().filter(move |&&op| subtarget.has_instruction(op)).flat_map(move |&op| match op.format() {
        Format::Absent | Format::Pseudo => Vec::new(),
        Format::Vopd if subtarget.lanes == 64 => Vec::new(),
        Format::Vopd => duals(subtarget.generation()).iter().map(|&(op, number)| dual(op, number)).collect(),
        _ if matches!(op, Opcode::VMovB32 | Opcode::VAddF32) => {
            let controls = (0..0x170)
                .step_by(3)
                .filter(|&control| control < 9 || movement(control, subtarget.generation()).is_some());
            controls
                .map(|control| moved(alu(op, subtarget, true), control))
                .chain([alu(op, subtarget, false)])
                .collect()
        }
        Format::Vopc if let Some((_, after)) = op.name(subtarget.generation()).split_once('*') => {
            let codes = 1..predicates(Format::Vopc, after).len() as u8 - 1;
            let with_code = |code: u8| {
                let mut inst = alu(op, subtarget, code.is_multiple_of(2));
                inst.mods.form = Form::Compare(code);
                inst
            };
            codes.map(with_code).collect()
        }
        _ if matches!(op.unit(), Unit::Scalar | Unit::Vector) => {
            [false, true].map(|short| alu(op, subtarget, short)).into()
        }
        format => memory(op, format, subtarget),
    })
}

fn moved(inst: Inst, control: i32) -> Inst {
    let operands: Vec<&[Dword]> = inst.operand_groups().chain([inst.results()]).collect();
    let dpp = Dpp16 { control: control as u16, row_mask: 0xA, bank_mask: 0x5, bound_ctrl: true, ..Dpp16::UNMASKED };
    Inst::new(inst.op, Form::Dpp(Dpp::Rows(dpp), 0).into(), &[inst.results()], &operands)
}

fn registers(first: Physical, count: usize) -> Vec<Dword> {
    (0..count as u32).map(|index| first.plus(index).into()).collect()
}

fn vectors(first: u32, count: usize) -> Vec<Dword> {
    registers(Physical::vgpr(first), count)
}

fn alu(op: Opcode, subtarget: Subtarget, short: bool) -> Inst {
    let name = op.name(subtarget.generation());
    let results = op.result_kinds().len();
    let shape = op.has(Traits::MATRIX).then(|| Shape::of(op, subtarget));
    let group = |(index, &kind): (usize, &Kind)| {
        let count = kind.dwords(subtarget.mask_dwords());
        let first = 16 * index as u32 + 2;
        match kind {
            Kind::Tuple if op.has(Traits::TUPLES) => vectors(first, op.tuple_dwords()[index]),
            _ if let Some(shape) = shape => match if kind == Kind::Tied { 0 } else { index } {
                0 if subtarget.has(Features::MFMA) && (short || !subtarget.has(Features::UNIFIED_AGPRS)) => {
                    registers(Physical::agpr(96), shape.result_dwords)
                }
                0 => vectors(96, shape.result_dwords),
                _ => vectors(first, shape.operand_dwords(op, index - 1)),
            },
            Kind::Tied if op.unit() == Unit::Scalar => registers(Physical(2), op.result_kinds()[0].dwords(1)),
            Kind::Tied => vectors(2, op.result_kinds()[0].dwords(1)),
            Kind::Literal if op.has_16_bit_operands() => vec![0x1234.into()],
            Kind::Literal => vec![0x1234_5678.into()],
            Kind::Scalar if index > 1 => vec![3.into()],
            _ if op == Opcode::SBarrierSignal => vec![Dword::ONES],
            _ if name.contains("barrier") && index == results => vec![Physical::M0.into()],
            _ if matches!(
                (op, index),
                (Opcode::VAccvgprRead, 1) | (Opcode::VAccvgprWrite, 0) | (Opcode::VAccvgprMovB32, _)
            ) =>
            {
                vec![Physical::agpr(7).into()]
            }
            _ if kind.is_mask() && short || kind == Kind::ImpliedMask => registers(Physical::VCC, count),
            _ if kind.is_mask() || kind == Kind::Scalar || op.unit() == Unit::Scalar => {
                registers(Physical(first as u16), count)
            }
            _ => vectors(first, count),
        }
    };
    let groups: Vec<Vec<Dword>> = op.result_kinds().iter().chain(op.operand_kinds()).enumerate().map(group).collect();
    let groups: Vec<&[Dword]> = groups.iter().map(Vec::as_slice).collect();
    let takes_modifiers =
        matches!(op.operand_kinds(), [Kind::Half | Kind::Float | Kind::Double | Kind::PackedHalves, ..])
            && op.unit() == Unit::Vector
            && !op.is_only_short();
    let form = match op {
        _ if op.has(Traits::NO_IMMEDIATE) => Form::Plain,
        Opcode::SSetGprIdxOn => Form::Immediate(8),
        _ if op.takes_truth_table() => Form::TruthTable(0x96),
        _ if let Some(shape) = shape => Form::Mfma(Mfma::plain(shape.timing)),
        _ if name.contains('*') => Form::Compare(1),
        _ if matches!(op.format(), Format::Sopk | Format::Sopp) || name.contains("_rtn_") => Form::Immediate(1),
        _ => Form::Plain,
    };
    let high = if op.has(Traits::PARTIAL) && short { 8 } else { u8::from(op.takes_scales() || op.widens_with_scale()) };
    let mods = Mods {
        neg: u8::from(takes_modifiers && !short),
        high,
        low: 2 * u8::from(op.takes_scales() && !subtarget.generation().is_rdna()),
        ..form.into()
    };
    Inst::new(op, mods, &groups[..results], &groups[results..])
}

fn dual(op: Opcode, number: u8) -> Inst {
    let second = vectors(6, usize::from(op != Opcode::VMovB32));
    let operands: [&[Dword]; 4] = [&[0x1234.into()], &vectors(5, 1), &vectors(4, 1), &second];
    Inst::new(Opcode::VDual, Form::Dual([3, number]).into(), &[&vectors(10, 1), &vectors(13, 1)], &operands)
}

fn memory(op: Opcode, format: Format, subtarget: Subtarget) -> Vec<Inst> {
    let name = op.newest_name();
    let generation = subtarget.generation();
    let dwords = op.data_dwords(subtarget);
    let stores = op.has(Traits::STORES);
    let is_atomic = op.is_atomic();

    let cache = match generation {
        Generation::Rdna4 | Generation::Cdna5 => cache::NON_TEMPORAL | cache::DEVICE,
        _ => cache::all_flags(op, generation),
    };
    let data = vectors(64, op.stored_dwords(subtarget));
    let result = vectors(
        10,
        if stores && !is_atomic || op.has(Traits::TO_SHARED | Traits::PREFETCHES | Traits::NEVER_RETURNS) {
            0
        } else {
            dwords
        },
    );
    let scalars = registers(Physical(8), 8);
    let make = |mods: Mods, result: &[Dword], operands: &[&[Dword]]| Inst::new(op, mods, &[result], operands);
    let offset = if op.has(Traits::TWO_ADDRESSES) { Form::TwoOffsets([4, 1]).into() } else { Mods::at_offset(260) };
    let address = vectors(2, 2);
    match format {
        Format::Ds => {
            let forms: &[bool] = if name.contains('*') { &[true, false] } else { &[name.contains("_rtn_")] };
            let mods = if op == Opcode::DsNop { Mods::default() } else { offset };
            let in_form = |&returns: &bool| {
                let [result, address, data, more] = op.lds_dwords(returns, subtarget);
                make(mods, &vectors(10, result), &[&vectors(2, address), &vectors(20, data), &vectors(30, more)])
            };
            forms.iter().map(in_form).collect()
        }
        Format::Tensor => {
            let parts: [&[Dword]; 4] = [&scalars[..4], &registers(Physical(16), 8), &scalars[4..], &scalars[..4]];
            [2, 4].map(|count| make(Mods { cache, ..Mods::default() }, &[], &parts[..count])).into()
        }
        Format::Flat if op.has(Traits::ASYNC) => {
            let mods = Mods { cache, form: Form::Flat(Segment::Global), ..offset };
            vec![make(mods, &[], &[&address[..1], &vectors(20, 1), &scalars[..2]])]
        }
        _ if op == Opcode::SGetWaveidInWorkgroup => vec![make(Mods::default(), &scalars[..1], &[])],
        _ if op.has(Traits::ORDERED) => {
            let form = if format == Format::Flat { Form::Flat(Segment::Global) } else { Form::Plain };
            vec![make(form.into(), &scalars[..if name.ends_with("time") { 2 } else { 0 }], &[])]
        }
        Format::Smem if op.has(Traits::PREFETCHES) => {
            let length = &scalars[4..][..op.takes_length().into()];
            vec![make(offset, &[], &[&scalars[..op.base_dwords()], length, &[7.into()]])]
        }
        Format::Smem if stores => {
            let data = registers(Physical(16), op.stored_dwords(subtarget));
            let mods = Mods { cache: if data.is_empty() { 0 } else { cache::GLC }, ..offset };
            vec![make(mods, if is_atomic { &data } else { &[] }, &[&scalars[..op.base_dwords()], &[], &data])]
        }
        Format::Smem if !subtarget.has(Features::TWO_SCALAR_OFFSETS) => {
            let result = registers(Physical(16), dwords);
            vec![
                make(offset, &result, &[&scalars[..op.base_dwords()], &[]]),
                make(Mods::default(), &result, &[&scalars[..op.base_dwords()], &scalars[4..5]]),
            ]
        }
        Format::Smem => [0, 1]
            .map(|extra| {
                make(offset, &registers(Physical(16), dwords), &[&scalars[..op.base_dwords()], &scalars[4..][..extra]])
            })
            .into(),
        Format::Flat if op.has(Traits::ADDS_LANE) => {
            let mods = Mods { cache, form: Form::Flat(Segment::Global), ..offset };
            vec![make(mods, &result, &[&[], &data, &scalars[..2]])]
        }
        Format::Flat => {
            let modes = [
                (Segment::Global, 2, 0),
                (Segment::Global, 1, 2),
                (Segment::Flat, 2, 0),
                (Segment::Scratch, 1, 0),
                (Segment::Scratch, 0, 1),
                (Segment::Scratch, 0, 0),
            ];
            let in_mode = |&(segment, vector, scalar): &(Segment, usize, usize)| {
                let offset = offset.offset % subtarget.flat_reach(segment) as i32;
                let is_scaled =
                    scalar == 2 && subtarget.has(Features::SIGNED_VECTOR_OFFSETS) && op == Opcode::FlatLoadB32;
                let cache = if is_scaled { cache | cache::SCALED } else { cache };
                let mods = Mods { cache, offset, ..Form::Flat(segment).into() };
                make(mods, &result, &[&address[..vector], &data, &scalars[..scalar]])
            };
            let count = match op {
                _ if op.has(Traits::TO_SHARED) || name.contains("_tr") || op == Opcode::FlatAtomicOrderedAddB64 => 2,
                _ if op.has(Traits::MULTICAST | Traits::NEVER_RETURNS | Traits::READS_M0) => 2,
                Opcode::FlatAtomicSubClampU32 if generation < Generation::Rdna4 => 2,
                Opcode::FlatAtomicAddF32 | Opcode::FlatAtomicPkAddF16 if generation == Generation::Cdna2 => 2,
                _ if is_atomic || name.contains("monitor") || op.has(Traits::PREFETCHES) => 3,
                _ => 5 + usize::from(subtarget.has(Features::BARE_SCRATCH_OFFSETS)),
            };
            let exists =
                |mode: &&(Segment, usize, usize)| mode.0 == Segment::Flat || subtarget.has(Features::SEGMENT_ACCESSES);
            modes[..count].iter().filter(exists).map(in_mode).collect()
        }
        _ if op == Opcode::BufferStoreLdsDword => {
            vec![make(
                Mods { form: Form::Buffer(Buffer::default()), ..offset },
                &[],
                &[&[], &[], &scalars[..4], &scalars[5..6]],
            )]
        }
        Format::Buffer => {
            let format = if op.has(Traits::TYPED) { 22 } else { 0 };
            let mods = Mods { cache, form: Form::Buffer(Buffer { idxen: true, offen: true, format }), ..offset };
            let resource = &scalars[..4];
            let scalar = &scalars[5..6];
            vec![match is_atomic {
                true if op.has(Traits::NEVER_RETURNS) => make(mods, &[], &[&address, &data, resource, scalar]),
                true => make(mods, &data, &[&address, &[], resource, scalar, &data]),
                false => make(mods, &result, &[&address, &data, resource, scalar]),
            }]
        }
        _ => images(op, cache, subtarget),
    }
}

fn images(op: Opcode, cache: u8, subtarget: Subtarget) -> Vec<Inst> {
    let name = op.newest_name();
    let extra = |part: &str| match part {
        "l" | "b" | "c" | "cl" | "o" | "mip" => 1,
        "d" | "cd" if name.ends_with("g16") => 2,
        "d" | "cd" => 4,
        _ => 0,
    };
    let dimension = if op == Opcode::ImageMsaaLoad { Dimension::D2Msaa } else { Dimension::D2 };
    let count = match op {
        Opcode::ImageGetResinfo => 1,
        _ => dimension.coordinates() + name.split('_').map(extra).sum::<usize>(),
    };
    let sampler = registers(Physical(20), op.sampler_dwords());
    let in_shape = |(image, count): (Image, usize)| {
        let texel = vectors(20, image.data_dwords(op, subtarget));
        let result = if op.has(Traits::STORES) && !op.is_atomic() { &[][..] } else { &texel };
        let data = if op.has(Traits::STORES) { &texel } else { &[][..] };
        let operands = [&vectors(2, count), data, &registers(Physical(8), 8), &sampler];
        Inst::new(op, Mods { cache, ..Form::Image(image).into() }, &[result], &operands)
    };
    let dmask = if name.ends_with("cmpswap") { 3 } else { 1 };
    let plain = Image { dimension, dmask, unorm: !sampler.is_empty(), ..Image::PLAIN };
    let short = Image { dimension: Dimension::D1Array, unorm: false, a16: true, d16: true, ..plain };
    let has_short = matches!(op, Opcode::ImageLoad | Opcode::ImageStoreMip | Opcode::ImageSampleL)
        && subtarget.has(Features::PACKED_D16);
    [(plain, count)].into_iter().chain(has_short.then_some((short, count.div_ceil(2)))).map(in_shape).collect()
}
