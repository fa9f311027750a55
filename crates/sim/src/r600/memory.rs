//! The three ways to memory: fetches, writes through a random access target, and the local data share.

use super::control::{Fetch, SELECT_NOTHING, Write};
use super::wave::{Row, Wave, undefined};
use crate::bits::{bit, read_le, set_bits, sign_extend, write_le};
use crate::runtime::{FaultKind, Machine, Space};

/// The buffers that the driver binds for a kernel to fetch from.
const GLOBAL_BUFFER: u32 = 1;
const CODE_BUFFER: u32 = 2;
const PARAMETER_BUFFER: u32 = 3;
/// Where target 0's atomics put their results. It is indexed by words.
const RETURN_BUFFER: u32 = 160;

/// In the number of a write or an LDS operation, the bit that asks for the old value.
const RETURNS: u32 = 0x20;
const STORE_RAW: u32 = 2;
const STORE_DWORD: u32 = 20;
const MASKED_OR: u32 = 17;

/// How an atomic changes a word.
#[derive(Clone, Copy)]
enum Update {
    Add,
    Subtract,
    SubtractFrom,
    Increment,
    Decrement,
    Min,
    Max,
    MinUnsigned,
    MaxUnsigned,
    And,
    Or,
    Xor,
    MaskedOr,
    Exchange,
    CompareExchange,
}

impl Update {
    /// `guard` is the mask, or the value to compare with.
    fn apply(self, old: u32, operand: u32, guard: u32) -> u32 {
        match self {
            Self::Add => old.wrapping_add(operand),
            Self::Subtract => old.wrapping_sub(operand),
            Self::SubtractFrom => operand.wrapping_sub(old),
            Self::Increment if old >= operand => 0,
            Self::Increment => old + 1,
            Self::Decrement if old == 0 || old > operand => operand,
            Self::Decrement => old - 1,
            Self::Min => old.cast_signed().min(operand.cast_signed()).cast_unsigned(),
            Self::Max => old.cast_signed().max(operand.cast_signed()).cast_unsigned(),
            Self::MinUnsigned => old.min(operand),
            Self::MaxUnsigned => old.max(operand),
            Self::And => old & operand,
            Self::Or => old | operand,
            Self::Xor => old ^ operand,
            Self::MaskedOr => old & !guard | operand,
            Self::CompareExchange if old != guard => old,
            Self::Exchange | Self::CompareExchange => operand,
        }
    }

    fn of_write(number: u32) -> Option<Self> {
        use Update::*;
        const FROM_7: [Update; 13] = [
            Add,
            Subtract,
            SubtractFrom,
            Min,
            MinUnsigned,
            Max,
            MaxUnsigned,
            And,
            Or,
            Xor,
            MaskedOr,
            Increment,
            Decrement,
        ];
        match number & !RETURNS {
            STORE_RAW => Some(Exchange),
            4 => Some(CompareExchange),
            plain => FROM_7.get(plain.checked_sub(7)? as usize).copied(),
        }
    }

    fn of_lds(number: u32) -> Self {
        use Update::*;
        const FROM_0: [Update; 13] = [
            Add,
            Subtract,
            SubtractFrom,
            Increment,
            Decrement,
            Min,
            Max,
            MinUnsigned,
            MaxUnsigned,
            And,
            Or,
            Xor,
            MaskedOr,
        ];
        match number & !RETURNS {
            0x10 => CompareExchange,
            plain => FROM_0.get(plain as usize).copied().unwrap_or(Exchange),
        }
    }
}

impl Wave<'_> {
    pub fn fetch(&mut self, fetch: &Fetch, machine: &Machine) -> Result<(), FaultKind> {
        let addresses = *self.register(fetch.address[0], fetch.address[1])?;
        for lane in set_bits(self.active) {
            self.lane = lane;
            let components = self.components(fetch, addresses[lane].wrapping_add(fetch.offset), machine)?;
            for (channel, &select) in fetch.selects.iter().enumerate().filter(|&(_, &select)| select != SELECT_NOTHING)
            {
                self.register(fetch.destination, channel)?[lane] = components.get(select).copied().unwrap_or(0);
            }
        }
        Ok(())
    }

    fn components(&self, fetch: &Fetch, address: u32, machine: &Machine) -> Result<[u32; 4], FaultKind> {
        let (unit, size) = (fetch.component_bytes, fetch.component_bytes * fetch.components);
        let stray = || {
            FaultKind::Undefined(format!("a fetch at {address:#x} is misaligned or outside buffer {}", fetch.buffer))
        };
        let bytes = match fetch.buffer {
            GLOBAL_BUFFER | CODE_BUFFER => machine.memory.read(0, Space::Global, address.into(), size, unit as u64)?,
            PARAMETER_BUFFER => {
                let bytes = self.dispatch.parameters.get(address as usize..address as usize + size);
                bytes.filter(|_| (address as usize).is_multiple_of(unit)).ok_or_else(stray)?
            }
            RETURN_BUFFER => match self.returned.get(&address) {
                Some(&(word, true)) => return Ok([word, 0, 0, 0]),
                Some(_) => return Err(FaultKind::MissingWait("an atomic's result is fetched before WAIT_ACK".into())),
                None => return Err(undefined("a result is fetched from where no acknowledged atomic put one")),
            },
            _ => return Err(stray()),
        };
        let mut components = [0; 4];
        for (component, bytes) in components.iter_mut().zip(bytes.chunks(unit)) {
            let bits = read_le(bytes);
            *component = if fetch.is_signed { sign_extend(bits, 8 * unit as u32) as u32 } else { bits as u32 };
        }
        Ok(components)
    }

    pub fn write(&mut self, write: &Write, machine: &mut Machine) -> Result<(), FaultKind> {
        let indices = *self.register(write.index, 0)?;
        let mut data = [[0; 64]; 4];
        for (channel, row) in data.iter_mut().enumerate() {
            *row = *self.register(write.data, channel)?;
        }
        let is_cayman = self.dispatch.processor.is_cayman;
        for lane in set_bits(self.active) {
            self.lane = lane;
            let (address, [x, y, z, w]) = (4 * u64::from(indices[lane]), data.each_ref().map(|row| row[lane]));
            match write.operation {
                store if store == if is_cayman { STORE_DWORD } else { STORE_RAW } => {
                    for channel in set_bits(write.channels) {
                        let bytes = machine.memory.write(0, Space::Global, address + 4 * channel as u64, 4, 4)?;
                        write_le(bytes, data[channel][lane].into());
                    }
                }
                // This is how bytes are stored, and a buffer may end within the word.
                MASKED_OR => {
                    for byte in (0..4).filter(|byte| (x | w).to_le_bytes()[*byte] != 0) {
                        let old = &mut machine.memory.write(0, Space::Global, address + byte as u64, 1, 1)?[0];
                        *old = *old & !w.to_le_bytes()[byte] | x.to_le_bytes()[byte];
                    }
                }
                number => {
                    let update = Update::of_write(number)
                        .ok_or_else(|| FaultKind::Unsupported(format!("RAT operation {number}")))?;
                    let guard = if is_cayman && matches!(update, Update::CompareExchange) { z } else { w };
                    let bytes = machine.memory.atomic(0, Space::Global, address, 4)?;
                    let old = read_le(bytes) as u32;
                    write_le(bytes, update.apply(old, x, guard).into());
                    if number & RETURNS != 0 && write.is_acknowledged {
                        self.returned.insert(y, (old, false));
                    }
                }
            }
        }
        Ok(())
    }

    /// An operation on the local data share. Returns what it has for the queue.
    pub fn share(
        &mut self,
        number: u32,
        lanes: u64,
        sources: &[Row; 3],
        machine: &mut Machine,
    ) -> Result<Option<Row>, FaultKind> {
        let size = match number {
            0x12 | 0x36 | 0x37 => 1,
            0x13 | 0x38 | 0x39 => 2,
            _ => 4,
        };
        let (only_reads, is_signed, update) = (number >= 0x32, matches!(number, 0x36 | 0x38), Update::of_lds(number));
        let mut results = [0; 64];
        for lane in set_bits(lanes) {
            self.lane = lane;
            let [address, first, second] = sources.each_ref().map(|row| row[lane]);
            let bytes =
                machine.memory.write(0, Space::Shared, self.dispatch.lds + u64::from(address), size, size as u64)?;
            let old = read_le(bytes);
            results[lane] = if is_signed { sign_extend(old, 8 * size as u32) as u32 } else { old as u32 };
            if !only_reads {
                let has_guard = matches!(update, Update::MaskedOr | Update::CompareExchange);
                write_le(bytes, update.apply(old as u32, if has_guard { second } else { first }, first).into());
            }
        }
        Ok(bit(number, RETURNS.ilog2()).then_some(results))
    }
}
