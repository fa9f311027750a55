//! One instance of each row of the table, in each of its forms, for an outside assembler to judge.

use super::encode::encode;
use super::forms::{DUAL, addressing, cache, segment};
use super::print::print;
use super::{Format, Kind, Opcode, Traits, Unit};
use crate::machine::{Inst, Mods, Physical, Word};
use crate::processor::Subtarget;

/// Each instruction's text and words.
pub fn sample_instructions(subtarget: Subtarget) -> Vec<(String, Vec<u32>)> {
    let instances = Opcode::ALL.iter().filter(|&&op| subtarget.has_instruction(op)).flat_map(|&op| {
        match op.encoding(subtarget.generation()).format {
            Format::Absent | Format::Pseudo => Vec::new(),
            Format::Vopd => DUAL.iter().map(|&(op, number)| dual(op, number)).collect(),
            _ if matches!(op.unit(), Unit::Scalar | Unit::Vector) => {
                [false, true].map(|short| alu(op, subtarget, short)).into()
            }
            format => memory(op, format, subtarget),
        }
    });
    let spell = |inst: Inst| {
        let (mut text, mut words) = (String::new(), Vec::new());
        print(&inst, subtarget, &mut text);
        encode(&inst, subtarget, &mut words);
        (text, words)
    };
    instances.map(spell).collect()
}

fn registers(first: Physical, count: usize) -> Vec<Word> {
    (0..count as u32).map(|index| first.plus(index).into()).collect()
}

fn vectors(first: u32, count: usize) -> Vec<Word> {
    registers(Physical::vector(first), count)
}

fn alu(op: Opcode, subtarget: Subtarget, short: bool) -> Inst {
    let (name, results) = (op.name(subtarget.generation()), op.result_kinds().len());
    let matrix = match subtarget.is_rdna() {
        true => [
            8,
            if name.ends_with("iu8") {
                4
            } else if name.ends_with("iu4") {
                2
            } else {
                8
            },
        ],
        false => [if name.contains("32x32") { 16 } else { 4 }, if name.ends_with("_f32") { 1 } else { 2 }],
    };
    let group = |(index, &kind): (usize, &Kind)| {
        let (count, first) = (kind.words(subtarget.mask_words()), 16 * index as u32 + 2);
        match kind {
            Kind::Tuple | Kind::Tied if op.has(Traits::MATRIX) && index % 3 == 0 => vectors(2, matrix[0]),
            Kind::Tuple => vectors(first, matrix[1]),
            Kind::Tied => vectors(2, op.result_kinds()[0].words(1)),
            Kind::Literal => vec![0x1234_5678.into()],
            Kind::Scalar if index > 1 => vec![3.into()],
            _ if (op, index) == (Opcode::VAccvgprRead, 1) || (op, index) == (Opcode::VAccvgprWrite, 0) => {
                vec![Physical::accumulator(7).into()]
            }
            _ if kind.is_mask() && short || kind == Kind::ImpliedMask => registers(Physical::VCC, count),
            _ if kind.is_mask() || kind == Kind::Scalar || op.unit() == Unit::Scalar => {
                registers(Physical(first as u16), count)
            }
            _ => vectors(first, count),
        }
    };
    let groups: Vec<Vec<Word>> = op.result_kinds().iter().chain(op.operand_kinds()).enumerate().map(group).collect();
    let groups: Vec<&[Word]> = groups.iter().map(Vec::as_slice).collect();
    let takes_modifiers =
        matches!(op.operand_kinds(), [Kind::Half | Kind::Float | Kind::Double | Kind::PackedHalves, ..])
            && !op.operand_kinds().contains(&Kind::Literal);
    let imm = match op {
        Opcode::SEndpgm | Opcode::SBarrier | Opcode::SIcacheInv => 0,
        _ => i32::from(op.unit() == Unit::Scalar),
    };
    let mods = Mods { neg: u8::from(takes_modifiers && !short), code: name.contains('*').into(), ..Mods::imm(imm) };
    Inst::new(op, mods, &groups[..results], &groups[results..])
}

fn dual(op: Opcode, number: u8) -> Inst {
    let second = vectors(6, usize::from(op != Opcode::VMovB32));
    let operands: [&[Word]; 4] = [&[0x1234.into()], &vectors(5, 1), &vectors(4, 1), &second];
    Inst::new(Opcode::VDual, Mods::imm(i32::from(number) << 8 | 3), &[&vectors(10, 1), &vectors(13, 1)], &operands)
}

fn memory(op: Opcode, format: Format, subtarget: Subtarget) -> Vec<Inst> {
    let name = op.name(crate::processor::Generation::Gfx11);
    let bits = name.rsplit(|c: char| !c.is_ascii_digit()).next().and_then(|bits| bits.parse::<usize>().ok());
    let (words, stores) = (bits.unwrap_or(32).div_ceil(32), op.has(Traits::STORES));
    let is_atomic = stores && !name.split('_').any(|part| part == "store");
    let data = vectors(20, if stores { words } else { 0 });
    let [result, none, scalars] =
        [vectors(10, if stores && !is_atomic { 0 } else { words }), Vec::new(), registers(Physical(8), 8)];
    let make = |mods: Mods, result: &[Word], operands: &[&[Word]]| Inst::new(op, mods, &[result], operands);
    let (offset, address) = (Mods::imm(260), vectors(2, 2));
    match format {
        _ if op.has(Traits::ORDERED) => {
            vec![make(Mods::default(), &scalars[..if name.ends_with("time") { 2 } else { 0 }], &[])]
        }
        Format::Smem => [0, 1]
            .map(|extra| make(offset, &registers(Physical(16), words), &[&scalars[..2], &scalars[4..][..extra]]))
            .into(),
        Format::Ds => {
            let has_two = op.has(Traits::TWO_ADDRESSES) && stores || name.contains("cmpstore");
            let data = if name.contains("permute") { vectors(20, 1) } else { data };
            let result = if op.has(Traits::TWO_ADDRESSES) && !stores { vectors(10, 2 * words) } else { result };
            let results = [
                (op != Opcode::DsAddF32).then_some(&result),
                (name.contains('*') || op == Opcode::DsAddF32).then_some(&none),
            ];
            let more = vectors(30, if has_two { words } else { 0 });
            results.into_iter().flatten().map(|result| make(offset, result, &[&address[..1], &data, &more])).collect()
        }
        Format::Flat => {
            let data = if name.contains("cmpswap") { vectors(20, 2 * words) } else { data };
            let nontemporal = if subtarget.is_rdna() || !is_atomic { cache::SLC } else { cache::SC1 };
            let modes = [
                (segment::FLAT, 2, 0),
                (segment::GLOBAL, 2, 0),
                (segment::GLOBAL, 1, 2),
                (segment::SCRATCH, 1, 0),
                (segment::SCRATCH, 0, 1),
            ];
            let in_mode = |&(code, vector, scalar): &(u8, usize, usize)| {
                make(
                    Mods { code, cache: cache::GLC | nontemporal, ..offset },
                    &result,
                    &[&address[..vector], &data, &scalars[..scalar]],
                )
            };
            modes[..if is_atomic { 3 } else { 5 }].iter().map(in_mode).collect()
        }
        Format::Buffer => {
            let mods = Mods { code: addressing::INDEX | addressing::OFFSET, cache: cache::GLC | cache::SLC, ..offset };
            vec![make(mods, &result, &[&address, &data, &scalars[..4], &scalars[5..6]])]
        }
        _ => {
            let coordinates = vectors(2, 2 + usize::from(name.ends_with("mip") || name.ends_with("_l")));
            let sampler = registers(Physical(20), if name.contains("sample") { 4 } else { 0 });
            vec![make(Mods { code: 1, ..Mods::imm(0x14) }, &result, &[&coordinates, &data, &scalars, &sampler])]
        }
    }
}
