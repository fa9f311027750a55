//! Dual issue: two vector operations in one instruction, which both read before either writes.

use super::operands::VECTOR;
use super::vector::{Fields, Found};
use super::{Decoded, Decoder, Named, illegal, lacks};
use crate::amdgcn::instruction::{Kind, VectorOperation};
use crate::amdgcn::isa::Isa::{Gfx1100, Gfx1250};
use crate::amdgcn::isa::vector::{Table, Traits};
use crate::amdgcn::isa::{Generation, Isa};

/// For each opcode of dual issue, an instruction set with the ordinary one, and that.
type Row = (u64, Isa, Table, u64);

const ROWS: &[Row] = &[
    (0, Gfx1100, Table::Vop2, 43),
    (1, Gfx1100, Table::Vop2, 45),
    (2, Gfx1100, Table::Vop2, 44),
    (3, Gfx1100, Table::Vop2, 8),
    (4, Gfx1100, Table::Vop2, 3),
    (5, Gfx1100, Table::Vop2, 4),
    (6, Gfx1100, Table::Vop2, 5),
    (7, Gfx1100, Table::Vop2, 7),
    (8, Gfx1100, Table::Vop1, 1),
    (9, Gfx1100, Table::Vop2, 1),
    (10, Gfx1100, Table::Vop2, 16),
    (11, Gfx1100, Table::Vop2, 15),
    (16, Gfx1100, Table::Vop2, 37),
    (17, Gfx1100, Table::Vop2, 24),
];

const BEFORE_GFX1250: &[Row] = &[(12, Gfx1100, Table::Vop2, 2), (18, Gfx1100, Table::Vop2, 27)];

const ON_GFX1250: &[Row] = &[
    (18, Gfx1250, Table::Vop3, 564),
    (19, Gfx1250, Table::Vop3, 531),
    (20, Gfx1250, Table::Vop2, 38),
    (21, Gfx1250, Table::Vop2, 25),
    (22, Gfx1250, Table::Vop2, 26),
    (23, Gfx1250, Table::Vop2, 18),
    (24, Gfx1250, Table::Vop2, 17),
    (32, Gfx1250, Table::Vop3, 532),
    (33, Gfx1250, Table::Vop2, 2),
    (34, Gfx1250, Table::Vop2, 6),
    (35, Gfx1250, Table::Vop2, 14),
    (36, Gfx1250, Table::Vop2, 13),
];

impl Decoder<'_> {
    pub(super) fn dual(&mut self) -> Decoded<Named> {
        if self.target.wave_size != 32 {
            return illegal("only a wave of 32 has dual issue");
        }
        let x = Fields::new([self.field(0, 9), VECTOR + self.field(9, 8), 0], self.field(56, 8));
        // The destinations are one odd and one even, so the second needs no lowest bit.
        let y_destination = self.field(49, 7) << 1 | !x.destination & 1;
        let y = Fields::new([self.field(32, 9), VECTOR + self.field(41, 8), 0], y_destination);
        let halves = [self.find_dual(self.field(22, 4))?, self.find_dual(self.field(17, 5))?];
        if matches!(halves[1].opcode.key.names, "v_bitop3_b32" | "v_fma_f32") {
            return illegal("this half of a dual issue needs the long encoding");
        }
        let operations = vec![self.operation(&halves[0], x)?, self.operation(&halves[1], y)?];
        self.pair(halves, operations, 2)
    }

    /// gfx1250's VOPD3, with a third source and `neg` for each half, and no literal.
    pub(super) fn long_dual(&mut self) -> Decoded<Named> {
        self.next_word()?;
        let halves = [self.find_dual(self.field(18, 6))?, self.find_dual(self.field(12, 6))?];
        let x = self.long_half(&halves[0], [0, 48, 56], 41, 64)?;
        let y = self.long_half(&halves[1], [32, 72, 80], 44, 88)?;
        if self.literal.is_some() {
            return illegal("a long dual issue has no literal");
        }
        if x.destination.zip(y.destination).is_some_and(|(x, y)| x.registers.overlaps(y.registers)) {
            return illegal("the halves of a dual issue write one register");
        }
        self.pair(halves, vec![x, y], 4)
    }

    /// The arguments are where its fields start.
    fn long_half(&mut self, found: &Found, sources: [u32; 3], neg: u32, destination: u32) -> Decoded<VectorOperation> {
        const ZERO: u64 = 128;
        // The third field may be a mask or a truth table instead.
        let third = self.field(sources[2], 8);
        let has_table = found.opcode.has(Traits::TRUTH_TABLE);
        let sources = [
            self.field(sources[0], 9),
            VECTOR + self.field(sources[1], 8),
            if has_table { ZERO } else { VECTOR + third },
        ];
        let fields =
            Fields { neg: self.field(neg, 3), mask_in: third, ..Fields::new(sources, self.field(destination, 8)) };
        Ok(VectorOperation { variant: if has_table { third as u8 } else { 0 }, ..self.operation(found, fields)? })
    }

    /// The two read their first sources from four banks at once, then their second, and their third from `last_banks`.
    /// gfx12 lets them share a register, and gives the second of two moves the third port.
    fn pair(&self, halves: [Found; 2], operations: Vec<VectorOperation>, last_banks: u16) -> Decoded<Named> {
        let is_gfx12 = self.generation == Generation::Gfx12;
        let are_moves = is_gfx12 && operations.iter().all(|operation| operation.sources.len() == 1);
        for (index, banks) in [4, 4, last_banks].into_iter().enumerate() {
            let read = |operation: &VectorOperation| operation.sources.get(index)?.operand.registers();
            if let (Some(a), Some(b)) = (read(&operations[0]), read(&operations[1]))
                && a.is_vector()
                && b.is_vector()
                && a.first % banks == b.first % banks
                && !(are_moves || is_gfx12 && a == b)
            {
                return illegal(format_args!("dual issue reads {a} and {b} from the same bank"));
            }
        }
        let names = halves.map(|found| found.name.replacen("v_", "v_dual_", 1).replace("bitop3", "bitop2"));
        Ok((names.join(" :: "), Kind::Vector(operations)))
    }

    fn find_dual(&self, number: u64) -> Decoded<Found> {
        let generation_rows = if self.isa == Gfx1250 { ON_GFX1250 } else { BEFORE_GFX1250 };
        let row = ROWS.iter().chain(generation_rows).find(|&&(dual, ..)| dual == number);
        match row.and_then(|&(_, isa, table, ordinary)| table.find(isa, ordinary)) {
            Some(opcode) => Ok(Found { name: opcode.key.name(self.isa).into(), opcode, comparison: None }),
            None => lacks(format_args!("VOPD opcode {number}")),
        }
    }
}
