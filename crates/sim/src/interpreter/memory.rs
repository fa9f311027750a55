//! Loads and stores of words, on a machine whose memory also remembers poison.
//!
//! Poison in memory is rare, so it is kept apart, byte by byte, and costs nothing while there is none.

use std::collections::BTreeMap;
use std::ops::Range;

use super::code::{Fields, Program};
use super::word::{Word, any_poison, pack, unpack, unpack_poison};
use crate::bits::read_le;
use crate::launch::Launch;
use crate::runtime::{Fault, FaultKind, Machine, Origin, Space, junk};

/// Past this many bytes, stored poison is forgotten, as if it had been frozen.
const MAX_POISONED_BYTES: usize = 1 << 22;

/// The terms of a load or store.
#[derive(Clone)]
pub struct Access {
    pub space: Space,
    pub size: usize,
    pub align: u64,
    pub fields: Fields,
    /// Whether this may be a narrow atomic widened to its 32-bit word, of which only part need be allocated.
    pub may_overhang: bool,
    /// Whether a loop around it may be waiting for another thread.
    pub may_spin: bool,
}

/// A thread of the running block, at an instruction.
#[derive(Clone, Copy)]
pub struct Actor {
    pub thread: usize,
    pub origin: Origin,
}

/// The thread whose stack holds a byte, counted from one, or else zero; and the byte's generic address.
type Location = (usize, u64);

struct PoisonedByte {
    bits: u8,
    writer: Actor,
    block: [u32; 3],
}

pub struct Device {
    pub machine: Machine,
    poison: BTreeMap<Location, PoisonedByte>,
}

impl Device {
    pub fn new(machine: Machine) -> Self {
        Device { machine, poison: BTreeMap::new() }
    }

    pub fn begin_block(&mut self, block: [u32; 3], warp_size: usize) {
        self.machine.begin_block(block, warp_size);
        let width = self.machine.memory.width();
        self.poison.retain(|&(_, address), _| width.resolve(Space::Generic, address).0 == Space::Global);
    }

    /// Adds an object to a thread's stack, and returns its generic address.
    pub fn push(&mut self, actor: Actor, size: u64, align: u64) -> Result<u64, FaultKind> {
        let address = self.machine.memory.stack(actor.thread).push(size, align)?;
        self.clear_poison(self.locations(actor, Space::Local, address, size as usize));
        Ok(address + self.machine.memory.width().window(Space::Local))
    }

    pub fn load(&self, actor: Actor, access: &Access, address: u64, words: &mut [Word]) -> Result<(), FaultKind> {
        match self.machine.memory.read(actor.thread, access.space, address, access.size, access.align) {
            Ok(bytes) => unpack(bytes, &access.fields, words),
            Err(_) if access.size == 0 => {}
            Err(fault) => unpack(&self.overhanging_word(actor, access, address).ok_or(fault)?, &access.fields, words),
        }
        if let Some(image) = self.poison_image(actor, access.space, address, access.size) {
            unpack_poison(&image, &access.fields, words);
        }
        Ok(())
    }

    pub fn store(&mut self, actor: Actor, access: &Access, address: u64, words: &[Word]) -> Result<(), FaultKind> {
        let bits = words.iter().map(|word| word.bits);
        match self.machine.memory.write(actor.thread, access.space, address, access.size, access.align) {
            Ok(bytes) => pack(bytes, &access.fields, bits),
            Err(_) if access.size == 0 => {}
            Err(fault @ FaultKind::ReadOnly(_)) => return Err(fault),
            Err(fault) => {
                let mut bytes = self.overhanging_word(actor, access, address).ok_or(fault)?;
                pack(&mut bytes, &access.fields, bits);
                for (address, byte) in (address..).zip(bytes) {
                    _ = self.machine.memory.write(actor.thread, access.space, address, 1, 1).map(|to| to[0] = byte);
                }
            }
        }
        let old = self.poison_image(actor, access.space, address, access.size);
        if let Some(mut image) = old.or_else(|| any_poison(words).then(|| vec![0; access.size])) {
            pack(&mut image, &access.fields, words.iter().map(|word| word.poison));
            self.set_poison(actor, access.space, address, &image);
        }
        Ok(())
    }

    /// The aligned word at an address, if part of it is allocated and the access may do without the rest.
    fn overhanging_word(&self, actor: Actor, access: &Access, address: u64) -> Option<[u8; 4]> {
        if !access.may_overhang || !address.is_multiple_of(4) {
            return None;
        }
        let bytes =
            [0, 1, 2, 3].map(|at| self.machine.memory.read(actor.thread, access.space, address + at, 1, 1).ok());
        bytes.iter().any(Option::is_some).then(|| bytes.map(|byte| byte.map_or(junk(address), read_le) as u8))
    }

    /// Copies as `memmove` does. Each of `spaces`, `addresses` and `aligns` has the destination first.
    pub fn copy(
        &mut self,
        actor: Actor,
        spaces: [Space; 2],
        addresses: [u64; 2],
        aligns: [u64; 2],
        size: usize,
    ) -> Result<(), FaultKind> {
        let memory = &mut self.machine.memory;
        let bytes = memory.read(actor.thread, spaces[1], addresses[1], size, aligns[1])?.to_vec();
        memory.write(actor.thread, spaces[0], addresses[0], size, aligns[0])?.copy_from_slice(&bytes);
        let poison = self.poison_image(actor, spaces[1], addresses[1], size);
        self.clear_poison(self.locations(actor, spaces[0], addresses[0], size));
        poison.inspect(|image| self.set_poison(actor, spaces[0], addresses[0], image));
        Ok(())
    }

    pub fn fill(
        &mut self,
        actor: Actor,
        space: Space,
        address: u64,
        align: u64,
        size: usize,
        byte: Word,
    ) -> Result<(), FaultKind> {
        self.machine.memory.write(actor.thread, space, address, size, align)?.fill(byte.bits as u8);
        self.clear_poison(self.locations(actor, space, address, size));
        if byte.is_poison() {
            self.set_poison(actor, space, address, &vec![u8::MAX; size.min(MAX_POISONED_BYTES)]);
        }
        Ok(())
    }

    /// Whether two runs of `size` bytes share some bytes but not all.
    pub fn overlap_partly(&self, actor: Actor, spaces: [Space; 2], addresses: [u64; 2], size: usize) -> bool {
        let [a, b] = [0, 1].map(|side| self.locations(actor, spaces[side], addresses[side], size));
        a != b && a.start < b.end && b.start < a.end
    }

    /// Forgets all poison in memory, after code that may have overwritten any of it unseen.
    pub fn freeze(&mut self) {
        self.poison.clear();
    }

    /// Faults, at the store that put it there, if a buffer of the launch holds poison.
    pub fn check_buffers(&self, program: &Program, launch: &Launch) -> Result<(), Box<Fault>> {
        let addresses = self.machine.arg_bytes(launch);
        for (index, buffer) in launch.buffers() {
            let start = read_le(&addresses[index]);
            let mut poisoned = self.poison.range((0, start)..(0, start + buffer.bytes().len() as u64));
            if let Some((&(_, address), byte)) = poisoned.next() {
                let kind = FaultKind::Poison(format!("left in byte {} of argument {index}", address - start));
                let mut fault = program.fault(&self.machine, kind, byte.writer.thread, byte.writer.origin);
                fault.block = byte.block;
                return Err(fault);
            }
        }
        Ok(())
    }

    fn locations(&self, actor: Actor, space: Space, address: u64, size: usize) -> Range<Location> {
        let width = self.machine.memory.width();
        let (space, address) = width.resolve(space, address);
        let owner = if space == Space::Local { actor.thread + 1 } else { 0 };
        let start = address.saturating_add(width.window(space));
        (owner, start)..(owner, start.saturating_add(size as u64))
    }

    /// The poison bits of some bytes, if they have any.
    #[inline]
    fn poison_image(&self, actor: Actor, space: Space, address: u64, size: usize) -> Option<Vec<u8>> {
        if self.poison.is_empty() {
            return None;
        }
        let locations = self.locations(actor, space, address, size);
        let mut image = None;
        for (&(_, address), byte) in self.poison.range(locations.clone()) {
            image.get_or_insert_with(|| vec![0; size])[(address - locations.start.1) as usize] = byte.bits;
        }
        image
    }

    fn clear_poison(&mut self, locations: Range<Location>) {
        self.poison.extract_if(locations, |_, _| true).for_each(drop);
    }

    fn set_poison(&mut self, writer: Actor, space: Space, address: u64, image: &[u8]) {
        let locations = self.locations(writer, space, address, image.len());
        let (owner, start) = locations.start;
        self.clear_poison(locations);
        let room = MAX_POISONED_BYTES - self.poison.len();
        for (address, &bits) in (start..).zip(image).filter(|(_, bits)| **bits != 0).take(room) {
            self.poison.insert((owner, address), PoisonedByte { bits, writer, block: self.machine.block });
        }
    }
}
