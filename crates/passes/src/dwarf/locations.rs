//! Location expressions: where a variable is.

use gimli::write::{Address, AttributeValue, Expression as Location};
use gimli::{DwOp, Register};
use warpsmith_ir::{Expression, ExpressionStep};

use super::{Dwarf, Entry, SpaceNotation};

/// `DW_OP_LLVM_user`, and then `DW_OP_LLVM_form_aspace_address` (LLVM's "DWARF Extensions For Heterogeneous Debugging", A.7.7.1).
const FORM_ADDRESS_IN_SPACE: [DwOp; 2] = [DwOp(0xE9), DwOp(0x02)];

/// An address in one of the target's address spaces.
#[derive(Clone, Copy)]
pub struct Place {
    pub base: Base,
    pub offset: u64,
    /// The space's number in the target's DWARF, where 0 is the default.
    pub space: u8,
}

#[derive(Clone, Copy)]
pub enum Base {
    Zero,
    /// By its DWARF number.
    Register(u16),
    /// By the number that the target gives it in relocations.
    Symbol(usize),
}

impl Dwarf<'_> {
    /// Each piece is a place and the way from there to the variable, or to a fragment of it.
    pub(super) fn set_location(&mut self, entry: Entry, mut pieces: Vec<(Place, &Expression)>) {
        let Some(&(first, _)) = pieces.first() else { return };
        pieces.sort_by_key(|(_, expression)| expression.fragment.as_ref().map(|bits| bits.start));
        let mut location = Location::new();
        let mut covered = 0;
        for (place, expression) in pieces {
            let Some(bits) = &expression.fragment else {
                self.push_address(&mut location, place, &expression.steps);
                break;
            };
            if bits.start < covered {
                continue;
            }
            if bits.start > covered {
                push_piece(&mut location, bits.start - covered);
            }
            self.push_address(&mut location, place, &expression.steps);
            push_piece(&mut location, bits.end - bits.start);
            covered = bits.end;
        }
        if self.conventions.spaces == SpaceNotation::Attribute {
            self.set(entry, gimli::DW_AT_address_class, AttributeValue::Data1(first.space));
        }
        self.set(entry, gimli::DW_AT_location, AttributeValue::Exprloc(location));
    }

    fn push_address(&self, location: &mut Location, place: Place, steps: &[ExpressionStep]) {
        match place.base {
            Base::Zero => location.op_constu(place.offset),
            Base::Register(number) => location.op_breg(Register(number), place.offset as i64),
            Base::Symbol(symbol) => {
                location.op_addr(Address::Symbol { symbol, addend: 0 });
                if place.offset > 0 {
                    location.op_plus_uconst(place.offset);
                }
            }
        }
        let mut space = place.space;
        for &step in steps {
            match step {
                ExpressionStep::Offset(bytes) => location.op_plus_uconst(bytes),
                ExpressionStep::Deref => {
                    self.push_space(location, space);
                    location.op_deref();
                    if let SpaceNotation::Operation { generic } = self.conventions.spaces {
                        space = generic;
                    }
                }
                // The front end said where it expected the variable. The place says where it is.
                ExpressionStep::InSpace(_) => {}
            }
        }
        self.push_space(location, space);
    }

    fn push_space(&self, location: &mut Location, space: u8) {
        if space != 0 && self.conventions.spaces != SpaceNotation::Attribute {
            location.op_constu(space.into());
            for op in FORM_ADDRESS_IN_SPACE {
                location.op(op);
            }
        }
    }
}

fn push_piece(location: &mut Location, bits: u64) {
    if bits.is_multiple_of(8) { location.op_piece(bits / 8) } else { location.op_bit_piece(bits, 0) }
}
