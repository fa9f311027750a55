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

/// An atomic operation: its numbers, and how it changes a word.
#[derive(Clone, Copy)]
struct Update {
    write: u32,
    lds: u32,
    /// From the old word, the operand, and the guard: a mask, or the value to compare with.
    apply: fn(u32, u32, u32) -> u32,
}

const fn update(write: u32, lds: u32, apply: fn(u32, u32, u32) -> u32) -> Update {
    Update { write, lds, apply }
}

const EXCHANGE: Update = update(STORE_RAW, 13, |_, new, _| new);
const COMPARE_EXCHANGE: Update = update(4, 16, |old, new, expected| if old == expected { new } else { old });
const MASK_AND_OR: Update = update(MASKED_OR, 12, |old, bits, mask| old & !mask | bits);

const UPDATES: [Update; 15] = [
    update(7, 0, |old, operand, _| old.wrapping_add(operand)),
    update(8, 1, |old, operand, _| old.wrapping_sub(operand)),
    update(9, 2, |old, operand, _| operand.wrapping_sub(old)),
    update(18, 3, |old, limit, _| if old >= limit { 0 } else { old + 1 }),
    update(19, 4, |old, limit, _| if old == 0 || old > limit { limit } else { old - 1 }),
    update(10, 5, |old, operand, _| old.cast_signed().min(operand.cast_signed()).cast_unsigned()),
    update(12, 6, |old, operand, _| old.cast_signed().max(operand.cast_signed()).cast_unsigned()),
    update(11, 7, |old, operand, _| old.min(operand)),
    update(13, 8, |old, operand, _| old.max(operand)),
    update(14, 9, |old, operand, _| old & operand),
    update(15, 10, |old, operand, _| old | operand),
    update(16, 11, |old, operand, _| old ^ operand),
    MASK_AND_OR,
    EXCHANGE,
    COMPARE_EXCHANGE,
];

impl Update {
    fn of_write(number: u32) -> Option<Self> {
        UPDATES.into_iter().find(|update| update.write == number & !RETURNS)
    }

    /// The others are plain writes.
    fn of_lds(number: u32) -> Self {
        UPDATES.into_iter().find(|update| update.lds == number & !RETURNS).unwrap_or(EXCHANGE)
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
        let unit = fetch.component_bytes;
        let size = fetch.component_bytes * fetch.components;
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
            let address = 4 * u64::from(indices[lane]);
            let [x, y, z, w] = data.each_ref().map(|row| row[lane]);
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
                    let guard = if is_cayman && update.write == COMPARE_EXCHANGE.write { z } else { w };
                    let bytes = machine.memory.atomic(0, Space::Global, address, 4)?;
                    let old = read_le(bytes) as u32;
                    write_le(bytes, (update.apply)(old, x, guard).into());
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
        let only_reads = number >= 0x32;
        let is_signed = matches!(number, 0x36 | 0x38);
        let update = Update::of_lds(number);
        let mut results = [0; 64];
        for lane in set_bits(lanes) {
            self.lane = lane;
            let [address, first, second] = sources.each_ref().map(|row| row[lane]);
            let bytes =
                machine.memory.write(0, Space::Shared, self.dispatch.lds + u64::from(address), size, size as u64)?;
            let old = read_le(bytes);
            results[lane] = if is_signed { sign_extend(old, 8 * size as u32) as u32 } else { old as u32 };
            if !only_reads {
                let has_guard = [MASK_AND_OR.lds, COMPARE_EXCHANGE.lds].contains(&update.lds);
                write_le(bytes, (update.apply)(old as u32, if has_guard { second } else { first }, first).into());
            }
        }
        Ok(bit(number, RETURNS.ilog2()).then_some(results))
    }
}
