//! What the host does for a running kernel: it answers host calls, and prints the `printf` buffer at the end.
//!
//! The protocol is that of `hostcall_impl.cl` and `services.cl` in ROCm's device libraries. A wave takes a packet from
//! a free stack, fills it, pushes it on a ready stack, and spins until the host clears its flag.

use rustc_hash::FxHashMap;

use crate::bits::{bit, field, read_le, set_bits, write_le};
use crate::runtime::{FaultKind, Machine, Memory, PrintArguments, Space};

/// The fields of the buffer, which the doorbell's signal, the headers and the payloads follow here.
const HEADERS: usize = 0;
const PAYLOADS: usize = 8;
const DOORBELL: usize = 16;
const FREE_STACK: usize = 24;
const READY_STACK: usize = 32;
const INDEX_MASK: usize = 40;
const SIGNAL_START: usize = 64;
const HEADERS_START: usize = 128;

/// A header is the next packet, the active lanes, the service and the flag.
const HEADER_SIZE: usize = 24;
const SLOT_SIZE: usize = 64;
const PAYLOAD_SIZE: usize = 64 * SLOT_SIZE;

const PRINTF_SERVICE: u64 = 2;
/// Longer messages are cut short.
const MAX_MESSAGE: usize = 1 << 20;

/// The buffer for host calls, in global memory.
#[derive(Clone, Copy)]
pub struct HostCalls {
    pub address: u64,
    packets: usize,
}

/// The messages that have begun and not ended, by their numbers.
#[derive(Default)]
pub struct Messages {
    open: FxHashMap<u64, Vec<u8>>,
    begun: u64,
}

fn get(memory: &Memory, address: u64, size: usize) -> Result<u64, FaultKind> {
    memory.read(0, Space::Global, address, size, 1).map(read_le)
}

impl HostCalls {
    /// A wave holds one packet at a time.
    pub fn new(memory: &mut Memory, waves: usize) -> Result<HostCalls, FaultKind> {
        let packets = waves.next_power_of_two().max(2);
        let payloads = HEADERS_START + packets * HEADER_SIZE;
        let mut bytes = vec![0; payloads + packets * PAYLOAD_SIZE];
        let address = memory.allocate(Space::Global, "the buffer for host calls", bytes.len() as u64, 64)?;
        let mut set = |offset: usize, value: u64| write_le(&mut bytes[offset..offset + 8], value);
        set(HEADERS, address + HEADERS_START as u64);
        set(PAYLOADS, address + payloads as u64);
        set(DOORBELL, address + SIGNAL_START as u64);
        set(INDEX_MASK, packets as u64 - 1);
        // A link has a tag above its index, which keeps it from being null.
        set(FREE_STACK, packets as u64);
        for index in 1..packets {
            set(HEADERS_START + (index - 1) * HEADER_SIZE, (packets + index) as u64);
        }
        memory.initialize(Space::Global, address, &bytes)?;
        Ok(HostCalls { address, packets })
    }

    /// Answers the packet that the wave which just ran may have made ready.
    pub fn serve(self, machine: &mut Machine, messages: &mut Messages) -> Result<(), FaultKind> {
        let ready_stack = self.address + READY_STACK as u64;
        let link = get(&machine.memory, ready_stack, 8)?;
        if link == 0 {
            return Ok(());
        }
        let index = link as usize % self.packets;
        let header = self.address + (HEADERS_START + index * HEADER_SIZE) as u64;
        let payload = self.address + (HEADERS_START + self.packets * HEADER_SIZE + index * PAYLOAD_SIZE) as u64;
        let service = get(&machine.memory, header + 16, 4)?;
        if service != PRINTF_SERVICE {
            return Err(FaultKind::Unsupported(format!("a host call for service {service}; only `printf` is served")));
        }
        for lane in set_bits(get(&machine.memory, header + 8, 8)?) {
            let slot = payload + (lane * SLOT_SIZE) as u64;
            let request = machine.memory.read(0, Space::Global, slot, SLOT_SIZE, 1)?.to_vec();
            let answer = messages.append(machine, &request)?;
            machine.memory.initialize(Space::Global, slot, &answer.to_le_bytes())?;
        }
        let next = get(&machine.memory, header, 8)?;
        machine.memory.initialize(Space::Global, ready_stack, &next.to_le_bytes())?;
        machine.memory.initialize(Space::Global, header + 20, &[0; 4])
    }
}

impl Messages {
    /// A request is a descriptor and up to seven qwords. Returns the next descriptor, or what `printf` returns.
    fn append(&mut self, machine: &mut Machine, request: &[u8]) -> Result<u64, FaultKind> {
        let (descriptor, data) = request.split_at(8);
        let descriptor = read_le(descriptor);
        let begins = bit(descriptor, 0);
        let ends = bit(descriptor, 1);
        self.begun += u64::from(begins);
        let number = if begins { self.begun } else { descriptor >> 8 };
        let Some(mut message) = self.open.remove(&number).or(begins.then(Vec::new)) else {
            return Err(FaultKind::Undefined(format!("a host call continues message {number}, which is not open")));
        };
        message.extend(&data[..8 * field(descriptor, 5, 3) as usize]);
        message.truncate(MAX_MESSAGE);
        if !ends {
            self.open.insert(number, message);
            return Ok(number << 8);
        }
        // The first qword chooses between the standard streams.
        let mut qwords = Qwords(message.get(8..).unwrap_or_default());
        let format = qwords.string(usize::MAX)?;
        machine.printf(&format, &mut qwords).map(|length| length as u64)
    }
}

fn too_few_arguments() -> FaultKind {
    FaultKind::Undefined("`printf` has too few arguments for its format".into())
}

fn until_null(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// Each argument of a message is a qword, or a string that is padded to whole qwords.
struct Qwords<'a>(&'a [u8]);

impl PrintArguments for Qwords<'_> {
    fn number(&mut self, _: u32) -> Result<u64, FaultKind> {
        self.0.split_off(..8).map(read_le).ok_or_else(too_few_arguments)
    }

    fn string(&mut self, limit: usize) -> Result<Vec<u8>, FaultKind> {
        let text = until_null(self.0);
        self.0.split_off(..(text.len() + 1).next_multiple_of(8)).ok_or_else(too_few_arguments)?;
        Ok(text[..text.len().min(limit)].to_vec())
    }
}

/// The arguments of an entry of the `printf` buffer, whose sizes the metadata gives.
struct Entry<'a>(std::vec::IntoIter<&'a [u8]>);

impl PrintArguments for Entry<'_> {
    fn number(&mut self, _: u32) -> Result<u64, FaultKind> {
        self.0.next().map(read_le).ok_or_else(too_few_arguments)
    }

    fn float(&mut self) -> Result<f64, FaultKind> {
        let bytes = self.0.next().ok_or_else(too_few_arguments)?;
        Ok(if bytes.len() == 4 { f32::from_bits(read_le(bytes) as u32).into() } else { f64::from_bits(read_le(bytes)) })
    }

    fn string(&mut self, limit: usize) -> Result<Vec<u8>, FaultKind> {
        let text = until_null(self.0.next().ok_or_else(too_few_arguments)?);
        Ok(text[..text.len().min(limit)].to_vec())
    }
}

/// The sizes of the arguments and the format, from `ID:N:S0:...:format` (LLVM's AMDGPUUsage, `amdhsa.printf`).
fn parse_format(entry: &str) -> Option<(u64, (Vec<usize>, String))> {
    let (id, rest) = entry.split_once(':')?;
    let (count, rest) = rest.split_once(':')?;
    let count: usize = count.parse().ok()?;
    let mut parts = rest.splitn(count.checked_add(1)?, ':');
    let sizes = parts.by_ref().take(count).map(|size| size.parse().ok()).collect::<Option<_>>()?;
    let escapes = [
        ("\\n", "\n"),
        ("\\r", "\r"),
        ("\\a", "\x07"),
        ("\\b", "\x08"),
        ("\\f", "\x0c"),
        ("\\v", "\x0b"),
        ("\\72", ":"),
    ];
    let format = escapes.into_iter().fold(parts.next()?.to_owned(), |format, (from, to)| format.replace(from, to));
    Some((id.parse().ok()?, (sizes, format)))
}

/// Prints the entries of OpenCL's buffer, up to the first that is not one of `formats`.
pub fn print_buffer(machine: &mut Machine, address: u64, size: usize, formats: &[String]) -> Result<(), FaultKind> {
    let formats = FxHashMap::from_iter(formats.iter().filter_map(|entry| parse_format(entry)));
    let taken = (get(&machine.memory, address, 4)? as usize).min(size - 8);
    let entries = machine.memory.read(0, Space::Global, address + 8, taken, 1)?.to_vec();
    let mut rest = &entries[..];
    while let Some((sizes, format)) = rest.split_off(..4).and_then(|id| formats.get(&read_le(id)))
        && let Some(arguments) = sizes.iter().map(|&size| rest.split_off(..size)).collect::<Option<Vec<_>>>()
    {
        machine.printf(format.as_bytes(), &mut Entry(arguments.into_iter()))?;
    }
    Ok(())
}
