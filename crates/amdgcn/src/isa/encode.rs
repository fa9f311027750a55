//! An allocated instruction as the dwords that the hardware reads. The layouts are those of the chapters "Microcode
//! Formats" in AMD's manuals.

mod memory;

use super::forms::immediate_of;
use super::matrices::Mfma;
use super::sdwa::Sdwa;
use super::{Dword, Encoding, Form, Format, HIGH_RESULT, Inst, Kind, Mods, Opcode, Physical, Traits};
use crate::processor::{Generation, Subtarget};

/// The operand code that announces one more dword.
const SDWA_FOLLOWS: u32 = 0xF9;

pub fn encode(inst: &Inst, subtarget: Subtarget, code: &mut Vec<u32>) {
    let Encoding { format, number, .. } = inst.op.encoding(subtarget.generation());
    let mut encoder = Encoder {
        inst,
        mods: inst.mods,
        generation: subtarget.generation(),
        rdna: subtarget.generation().is_rdna(),
        literal: None,
    };
    let number = u32::from(number);
    match format {
        Format::Absent | Format::Pseudo => unreachable!("{:?} has no encoding", inst.op),
        Format::Sop1 | Format::Sop2 | Format::Sopc | Format::Sopk | Format::Sopp => {
            code.push(encoder.scalar(format, number))
        }
        Format::Vop1 | Format::Vop2 | Format::Vopc if let Form::Sdwa(sdwa, _) = inst.mods.form => {
            code.extend(encoder.sub_dword(format, number, sdwa))
        }
        Format::Vop1 | Format::Vop2 | Format::Vopc if inst.is_short(subtarget) => {
            code.push(encoder.short(format, number))
        }
        Format::Vop1 | Format::Vop2 | Format::Vopc | Format::Vop3 => code.extend(encoder.long(format, number)),
        Format::Vop3p => {
            code.extend(inst.op.takes_scales().then(|| encoder.scales()).into_iter().flatten());
            code.extend(encoder.packed(number));
        }
        Format::Vopd => code.extend(encoder.dual()),
        Format::Smem => code.extend(encoder.scalar_memory(number)),
        Format::Ds => code.extend(encoder.shared_memory(number)),
        Format::Flat => code.extend(encoder.flat(number)),
        Format::Buffer => code.extend(encoder.buffer(number)),
        Format::Image => code.extend(encoder.image(number)),
        Format::Tensor => code.extend(encoder.tensor(number)),
    }
    code.extend(encoder.literal);
}

struct Encoder<'a> {
    inst: &'a Inst,
    mods: Mods,
    generation: Generation,
    rdna: bool,
    /// The dword that follows the instruction: a constant, a movement between lanes, or the third of a long format.
    literal: Option<u32>,
}

impl Encoder<'_> {
    fn register(&self, dwords: &[Dword]) -> Option<u32> {
        Some(match dwords.first()?.physical()? {
            // RDNA3 exchanged these two.
            register @ (Physical::M0 | Physical::NULL) if self.generation < Generation::Rdna3 => {
                u32::from(register.0) ^ 1
            }
            // GCN3 has four other registers before the trap handler's.
            register if self.generation == Generation::Gcn3 && (Physical::TTMP..Physical::NULL).contains(&register) => {
                u32::from(register.0) + 4
            }
            register if register.is_agpr() => u32::from(register.0) - 256,
            register => register.0.into(),
        })
    }

    /// 1 if a group is in AGPRs, and the format has a bit to say so.
    fn acc(&self, dwords: &[Dword]) -> u32 {
        (!self.rdna && dwords.first().and_then(|dword| dword.physical()).is_some_and(Physical::is_agpr)).into()
    }

    fn null(&self) -> u32 {
        self.field(&[Physical::NULL.into()])
    }

    /// The eight-bit field of a group, which is 0 if the group is absent.
    fn field(&self, dwords: &[Dword]) -> u32 {
        self.register(dwords).unwrap_or(0) & 0xFF
    }

    fn result(&self, index: usize) -> u32 {
        self.field(self.inst.result(index))
    }

    fn operand(&self, index: usize) -> u32 {
        self.field(self.inst.operand(index))
    }

    fn source(&mut self, kind: Kind, dwords: &[Dword]) -> u32 {
        self.register(dwords).unwrap_or_else(|| {
            let immediate = immediate_of(kind, dwords).expect("selection has put any other constant in a register");
            self.literal = self.literal.or(immediate.literal());
            immediate.code()
        })
    }

    fn sources(&mut self) -> [u32; 3] {
        let mut fields = [0; 3];
        let mut count = 0;
        for (kind, dwords) in self.inst.sources() {
            fields[count] = self.source(kind, dwords);
            count += usize::from(kind != Kind::Literal);
        }
        if let Form::Dpp(dpp, _) = self.mods.form {
            self.literal = Some(dpp.bits() << 8 | fields[0] & 0xFF);
            fields[0] = dpp.marker();
        }
        fields
    }

    fn scalar(&mut self, format: Format, number: u32) -> u32 {
        let [first, second, _] = self.sources();
        let result = self.result(0);
        let small = self.mods.immediate() as u32 & 0xFFFF;
        match (format, self.inst.op) {
            (_, Opcode::SSendmsgRtnB32 | Opcode::SSendmsgRtnB64) => {
                0xBE80_0000 | result << 16 | number << 8 | small & 0xFF
            }
            (_, op) if op.names_null() => 0xB000_0000 | number << 23 | self.null() << 16 | small,
            (_, Opcode::SSetregImm32B32) => 0xB000_0000 | number << 23 | small,
            (_, Opcode::SSetGprIdxOn) => 0xBF00_0000 | number << 16 | small << 8 | first,
            (Format::Sop1, _) => 0xBE80_0000 | result << 16 | number << 8 | first,
            (Format::Sop2, _) => 0x8000_0000 | number << 23 | result << 16 | second << 8 | first,
            (Format::Sopc, _) => 0xBF00_0000 | (number + u32::from(self.mods.detail())) << 16 | second << 8 | first,
            (Format::Sopk, _) => 0xB000_0000 | number << 23 | (result | first) << 16 | small,
            _ => 0xBF80_0000 | number << 16 | small,
        }
    }

    /// RDNA2 has the unordered comparisons of `half`s apart from the ordered ones.
    fn comparison(&self, first: u32) -> u32 {
        let is_apart =
            self.inst.op == Opcode::VCmpF16 && self.generation == Generation::Rdna2 && self.mods.detail() >= 8;
        first + u32::from(self.mods.detail()) + if is_apart { 24 } else { 0 }
    }

    fn short(&mut self, format: Format, number: u32) -> u32 {
        let Mods { neg, abs, high, .. } = self.mods;
        let [mut first, second, _] = self.sources();
        if self.inst.op.swaps_lanes() {
            first = self.source(Kind::Bits32, &self.inst.results()[1..]);
        }
        // Only DPP16 has signs. The top bit of a register's field picks its upper half.
        let signs = neg & 1 | (abs & 1) << 1 | (neg & 2) << 1 | (abs & 2) << 2;
        self.literal = self.literal.map(|dword| dword | u32::from(signs) << 20);
        let upper = |bits: u8| u32::from(high & bits != 0) << 7;
        self.short_dword(format, number, [first | upper(0b001), second | upper(0b110)]) | upper(HIGH_RESULT) << 17
    }

    fn sub_dword(&mut self, format: Format, number: u32, sdwa: Sdwa) -> [u32; 2] {
        let Mods { neg, abs, clamp, .. } = self.mods;
        let sources = self.sources();
        let for_result = match format {
            Format::Vopc if self.inst.results()[0] == Physical::VCC.into() => 0,
            Format::Vopc => 0x80 | self.result(0),
            _ => u32::from(self.inst.output_modifier()) << 6 | (sdwa.unused as u32) << 3 | sdwa.result as u32,
        };
        let mut dword = u32::from(clamp) << 13 | for_result << 8 | sources[0] & 0xFF;
        for (index, part) in sdwa.operands.into_iter().enumerate().take(self.inst.sources().count()) {
            let is_scalar = sources[index] < 256;
            let modifiers = (abs >> index & 1) << 2 | (neg >> index & 1) << 1 | sdwa.sign_extends >> index & 1;
            let fields = u8::from(is_scalar) << 7 | modifiers << 3 | part as u8;
            dword |= u32::from(fields) << (16 + 8 * index);
        }
        [self.short_dword(format, number, [SDWA_FOLLOWS, sources[1]]), dword]
    }

    fn short_dword(&self, format: Format, number: u32, [first, second]: [u32; 2]) -> u32 {
        match format {
            Format::Vop1 => 0x7E00_0000 | self.result(0) << 17 | number << 9 | first,
            Format::Vop2 => number << 25 | self.result(0) << 17 | (second & 0xFF) << 9 | first,
            _ => 0x7C00_0000 | self.comparison(number) << 17 | (second & 0xFF) << 9 | first,
        }
    }

    fn long(&mut self, format: Format, number: u32) -> [u32; 2] {
        let Mods { neg, abs, high, clamp, .. } = self.mods;
        // A truth table takes the place of `neg`, `abs` and the output modifier (CDNA4 ISA, "V_BITOP3_B32").
        let table = if self.inst.op.takes_truth_table() { self.mods.detail() } else { 0 };
        let neg = neg | table & 7;
        let abs = abs | table >> 3 & 7;
        let number = match format {
            Format::Vop1 => number + if self.rdna { 0x180 } else { 0x140 },
            Format::Vop2 => number + 0x100,
            Format::Vopc => self.comparison(number),
            _ => number,
        };
        let middle = if self.inst.result(1).is_empty() { u32::from(high << 3 | abs) } else { self.result(1) };
        let prefix = if self.rdna { 0xD400_0000 } else { 0xD000_0000 };
        let [mut a, b, c] = self.sources();
        if self.inst.op.swaps_lanes() {
            a = self.source(Kind::Bits32, &self.inst.results()[1..]);
        }
        let scale = self.inst.output_modifier() | table >> 6;
        [
            prefix | number << 16 | u32::from(clamp) << 15 | middle << 8 | self.result(0),
            u32::from(neg) << 29 | u32::from(scale) << 27 | c << 18 | b << 9 | a,
        ]
    }

    /// `high` and `low` have the two bits that pick the byte of each scale.
    fn scales(&mut self) -> [u32; 2] {
        let [a, b] = [2, 3].map(|index| self.source(Kind::Scale, self.inst.operand(index)));
        if self.rdna {
            return self.wmma_scales([a, b]);
        }
        [0xD3AC_0000 | u32::from(self.mods.high) << 11, u32::from(self.mods.low) << 27 | b << 9 | a]
    }

    /// `high` has the bit that picks the row of lanes of each scale. The third source must name `v0`.
    fn wmma_scales(&self, [a, b]: [u32; 2]) -> [u32; 2] {
        let number = if self.inst.op.scales_by_16() { 0x3A } else { 0x35 };
        let [a_format, b_format] = self.mods.mfma().scale_formats.map(u32::from);
        let rows = u32::from(self.mods.high);
        [
            0xCC00_0000 | number << 16 | (rows & 1) << 11 | b_format << 8,
            a_format << 29 | rows >> 1 << 27 | 0x100 << 18 | b << 9 | a,
        ]
    }

    /// What CDNA5's WMMAs have in the places of `op_sel` and `op_sel_hi`. The latter's top bit otherwise asks to keep B.
    fn wmma_selectors(&self) -> [u8; 2] {
        let Mfma { cbsz, blgp, .. } = self.mods.mfma();
        match self.inst.op {
            op if op.chooses_formats() => [cbsz, blgp],
            op if op.name(self.generation).ends_with("_f4") => [0, 0b111],
            op if op.has(Traits::SPARSE) => [self.mods.high, 0b011],
            _ => [0, 0b011],
        }
    }

    fn packed(&mut self, number: u32) -> [u32; 2] {
        let Mods { neg, abs: neg_high, high, low, clamp, .. } = self.mods;
        let [a, b, c] = self.sources();
        let prefix = if self.rdna { 0xCC00_0000 } else { 0xD380_0000 };
        let first = prefix | number << 16 | self.result(0);
        let second = c << 18 | b << 9 | a;
        if self.inst.op.has(Traits::MATRIX) && !self.rdna {
            let Mfma { cbsz, abid, blgp, .. } = self.mods.mfma();
            // gfx908's accumulators are always in AGPRs, and it has no bit to say so.
            let accumulates = if self.generation == Generation::Vega { 0 } else { self.acc(self.inst.results()) };
            let multiplicands = self.acc(self.inst.operand(1)) << 1 | self.acc(self.inst.operand(0));
            let is_scaled = u32::from(self.inst.op.takes_scales());
            return [
                first | accumulates << 15 | is_scaled << 11 | u32::from(abid << 3 | cbsz) << 8,
                second | u32::from(blgp) << 29 | multiplicands << 27,
            ];
        }
        let is_new_wmma = self.inst.op.has(Traits::MATRIX) && self.generation == Generation::Cdna5;
        let [high, upper_from_high] = if is_new_wmma { self.wmma_selectors() } else { [high, !low & 7] };
        let upper_from_high = u32::from(upper_from_high);
        [
            first | u32::from(clamp) << 15 | upper_from_high >> 2 << 14 | u32::from(high << 3 | neg_high) << 8,
            second | u32::from(neg) << 29 | (upper_from_high & 3) << 27,
        ]
    }

    fn dual(&mut self) -> [u32; 2] {
        let inst = self.inst;
        let Form::Dual(numbers) = self.mods.form else { unreachable!("a dual issue names its halves") };
        let [op_x, op_y] = numbers.map(u32::from);
        let [x, y] = [0, 2].map(|first| self.operand(first + 1) << 9 | self.source(Kind::Bits32, inst.operand(first)));
        [0xC800_0000 | op_x << 22 | op_y << 17 | x, self.result(0) << 24 | self.result(1) >> 1 << 17 | y]
    }
}
