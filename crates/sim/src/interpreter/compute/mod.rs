//! Everything that is a function of its operands alone.

mod integer;
mod number;
mod operation;
mod real;

pub use self::number::Integer;
pub use self::operation::{Kind, Operation};
use super::code::{Compute, Slot};
use super::word::{Word, pack, saturated, unpack, unpack_poison};
use crate::runtime::FaultKind;

/// What one thread can read: its frame, and the function's constants.
#[derive(Clone, Copy)]
pub struct Values<'a> {
    pub frame: &'a [Word],
    pub constants: &'a [Word],
}

impl<'a> Values<'a> {
    #[inline]
    pub fn get(self, slot: Slot) -> &'a [Word] {
        &(if slot.is_constant { self.constants } else { self.frame })[slot.range()]
    }

    /// All the words of some slots, one after another.
    pub fn joined(self, slots: &'a [Slot]) -> impl Iterator<Item = Word> {
        slots.iter().flat_map(move |&slot| self.get(slot)).copied()
    }
}

impl Compute {
    #[inline]
    pub fn evaluate(&self, values: Values, operands: &[Slot], result: &mut [Word]) -> Result<(), FaultKind> {
        let operand = |index: usize| operands.get(index).map_or(&[][..], |&slot| values.get(slot));
        let a = operand(0);
        let b = operand(1);
        let c = operand(2);
        match self {
            Self::Lanewise(operation) => return operation.apply([a, b, c], result),
            Self::Reduce(operation) => {
                let len = result.len();
                result.copy_from_slice(&a[..len]);
                for lane in a.chunks(len).chain(b.chunks(len)).skip(1) {
                    let sum = result.to_vec();
                    operation.apply([&sum, lane, &[]], result)?;
                }
            }
            Self::Gather => {
                for (to, from) in result.iter_mut().zip(values.joined(operands)) {
                    *to = from;
                }
            }
            Self::Repack { from, to, bytes } => {
                let mut image = smallvec::SmallVec::<[u8; 64]>::from_elem(0, *bytes);
                pack(&mut image, from, values.joined(operands).map(|word| word.bits));
                unpack(&image, to, result);
                if values.joined(operands).any(Word::is_poison) {
                    pack(&mut image, from, values.joined(operands).map(|word| word.poison));
                    unpack_poison(&image, to, result);
                }
            }
            Self::Select => {
                let lane_words = result.len() / a.len();
                for (index, word) in result.iter_mut().enumerate() {
                    let condition = a[index / lane_words];
                    *word = if condition.bits != 0 { b[index] } else { c[index] }.poisoned_if(condition.is_poison());
                }
            }
            Self::Freeze => {
                for (to, from) in result.iter_mut().zip(a) {
                    *to = Word::new(from.bits);
                }
            }
            Self::ExtractLane => match lane_index(b).and_then(|index| a.chunks(result.len()).nth(index)) {
                Some(lane) => result.copy_from_slice(lane),
                None => result.fill(Word::POISON),
            },
            Self::InsertLane => {
                result.copy_from_slice(a);
                match lane_index(c).and_then(|index| result.chunks_mut(b.len()).nth(index)) {
                    Some(lane) => lane.copy_from_slice(b),
                    None => result.fill(Word::POISON),
                }
            }
        }
        Ok(())
    }
}

fn lane_index(words: &[Word]) -> Option<usize> {
    Some(saturated(words)).filter(|index| !index.is_poison())?.bits.try_into().ok()
}
