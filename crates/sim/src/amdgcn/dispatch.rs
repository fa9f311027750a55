//! What the HSA runtime and the command processor do before a kernel's first instruction.
//!
//! Only what the metadata and the descriptor ask for is set. Every other byte and register is junk.

use super::host::HostCalls;
use super::load::{CodeObject, Descriptor, Kernel, SystemValue, UserValue};
use super::processor::{Features, Target};
use super::registers::{Registers, Span};
use crate::bits::{low_mask, read_le, write_le};
use crate::launch::{Launch, LaunchError, check_arg_sizes};
use crate::runtime::{Machine, Space, fill_with_junk, junk};

/// Where LDS and scratch appear among flat addresses. Each aperture is 4 GiB.
pub const SHARED_APERTURE: u64 = 1 << 48;
pub const PRIVATE_APERTURE: u64 = 2 << 48;
/// On gfx1250, the flat address of the first wave's scratch. Each later wave's is 4 GiB on, and the lane goes in bits 52
/// to 56 (CDNA5 ISA, "Global Shared Scratch Addressing"). It is chosen so that adding an offset carries.
pub const SHARED_SCRATCH: u64 = 1 << 61 | 0x77_ffff_ffe0;

/// Where the memory behind scratch would be. Kernels compute with this address, but nothing is there.
const SCRATCH_BASE: u64 = 0x7654_fff0_0000;
/// On GFX8, how far that is from a base which only the hardware knows.
const SCRATCH_OFFSET: u64 = 0x1230_0000;

/// What a kernel with a dynamic stack gets beyond its fixed frame, in bytes for each lane.
const DYNAMIC_STACK: u64 = 64 << 10;
const MAX_KERNARG: u32 = 1 << 20;
const IMAGE_ALIGNMENT: u64 = 1 << 16;
const KERNARG_ALIGNMENT: u64 = 256;
const PACKET_SIZE: usize = 64;
/// The size of `amd_queue_t`.
const QUEUE_SIZE: usize = 256;
pub const PRINTF_BUFFER_SIZE: usize = 1 << 20;

/// The addresses that hidden arguments can ask for.
#[derive(Clone, Copy)]
pub struct Services {
    queue: u64,
    pub printf_buffer: Option<u64>,
    pub host_calls: Option<HostCalls>,
}

/// A launch that has been laid out in a machine's memory.
pub struct Dispatch<'a> {
    pub object: &'a CodeObject,
    pub target: Target,
    pub descriptor: Descriptor,
    /// The address of the code object's image, and its relocated bytes.
    pub base: u64,
    pub image: Vec<u8>,
    /// Bytes for each block.
    pub lds_size: u64,
    /// Bytes for each lane.
    pub scratch_size: u64,
    /// The addresses of what the runtime wrote, which a kernel may only read.
    pub runtime_data: std::ops::Range<u64>,
    pub services: Services,
    /// The blocks of a cluster along each axis, if there are clusters.
    pub cluster: Option<[u32; 3]>,
    user_scalars: Vec<(Span, u64)>,
}

impl<'a> Dispatch<'a> {
    pub fn new(object: &'a CodeObject, launch: &Launch, machine: &mut Machine) -> Result<Self, LaunchError> {
        let kernel = find_kernel(object, launch, machine).map_err(LaunchError::Invalid)?;
        let target = Target { wave_size: kernel.wave_size, ..object.target };
        let descriptor = Descriptor::read(&object.image, target, kernel)
            .map_err(|fault| LaunchError::Invalid(format!("descriptor `{}` {fault}", kernel.symbol)))?;
        let (lds_size, scratch_size) = segment_sizes(target, &descriptor, launch).map_err(LaunchError::Invalid)?;

        let mut image = Vec::new();
        let base = place(machine, "the code object", object.image.size() as usize, IMAGE_ALIGNMENT, |base| {
            image = object.image.relocated(base);
            &image
        })?;
        let asks_for = |kind: &str| kernel.args.iter().any(|argument| argument.hidden() == Some(kind));
        let printf_buffer = asks_for("printf_buffer").then(|| place_printf_buffer(machine)).transpose()?;
        let waves = machine.threads_per_block().div_ceil(target.wave_size);
        let host_calls = asks_for("hostcall_buffer").then(|| HostCalls::new(&mut machine.memory, waves));
        let host_calls = host_calls.transpose().map_err(|fault| LaunchError::Invalid(fault.to_string()))?;
        let queue = queue();
        let queue = place(machine, "the queue", QUEUE_SIZE, 64, |_| &queue)?;
        let services = Services { queue, printf_buffer, host_calls };
        let arguments = kernarg_segment(kernel, launch, &machine.arg_bytes(launch), services)?;
        let kernarg = place(machine, "the kernel's arguments", arguments.len(), KERNARG_ALIGNMENT, |_| &arguments)?;
        let packet = packet(launch, [scratch_size, lds_size], [base + descriptor.offset, kernarg]);
        let packet = place(machine, "the dispatch packet", PACKET_SIZE, 64, |_| &packet)?;

        let mut next = Span::new(0, 0);
        let user_scalars = Vec::from_iter(descriptor.user_values.iter().map(|&value| {
            next = Span::new(next.end(), value.registers());
            let bits = match value {
                UserValue::DispatchPointer => packet,
                UserValue::QueuePointer => queue,
                UserValue::KernargPointer => kernarg,
                UserValue::DispatchId => 0,
                // The lanes' words are interleaved: swizzled, by the lane's number, as many as a wave has.
                UserValue::ScratchBuffer => SCRATCH_BASE | 1 << 63,
                UserValue::ScratchLayout => low_mask(32) | 1 << 55 | u64::from(target.wave_size.ilog2() - 3) << 53,
                UserValue::ScratchBase if target.processor.has(Features::ONLY_FLAT) => {
                    scratch_size << 32 | SCRATCH_OFFSET
                }
                UserValue::ScratchBase => SCRATCH_BASE,
                UserValue::ScratchSize => scratch_size,
                UserValue::Preloaded(index) => arguments.chunks(4).nth(index as usize).map_or(junk(index), read_le),
            };
            (next, bits)
        }));
        let runtime_data = queue..packet + PACKET_SIZE as u64;
        Ok(Dispatch {
            object,
            target,
            descriptor,
            base,
            image,
            lds_size,
            scratch_size,
            runtime_data,
            services,
            cluster: kernel.cluster,
            user_scalars,
        })
    }

    /// The registers that the `wave`th wave of the running block starts with.
    pub fn initial_registers(&self, machine: &Machine, wave: usize) -> Registers {
        let descriptor = &self.descriptor;
        let Target { processor, wave_size, .. } = self.target;
        let mut registers = Registers::junk(descriptor.budget, wave_size, descriptor.mode, wave as u64);
        for &(span, value) in &self.user_scalars {
            registers.set_scalar(span, value);
        }

        // Waves start far enough apart that even without scratch each has an offset of its own.
        let scratch_offset = (wave as u64 + 1) * (self.scratch_size + 1).next_multiple_of(64) * wave_size as u64;
        registers.scratch_base = match processor.has(Features::SHARED_SCRATCH) {
            true => SHARED_SCRATCH + ((wave as u64) << 32),
            false => SCRATCH_BASE + scratch_offset,
        };
        if processor.has(Features::OWN_SCRATCH) {
            registers.set_scalar(Span::new(Span::FLAT_SCRATCH, 2), registers.scratch_base);
        }
        let threads = machine.threads_per_block();
        let mut block = machine.block.map(u64::from);
        if let Some(cluster) = self.cluster {
            let cluster = cluster.map(u64::from);
            let fields = (0..3).map(|axis| ((block[axis] % cluster[axis]) | ((cluster[axis] - 1) << 12)) << (4 * axis));
            let last = cluster.iter().product::<u64>() - 1;
            registers.set_scalar(Span::new(Span::CLUSTER, 1), fields.sum::<u64>() | last << 24);
            block = [0, 1, 2].map(|axis| block[axis] / cluster[axis]);
        }
        let [_, has_y, has_z] = descriptor.has_block_id;
        if processor.has(Features::IDS_IN_TEMPORARIES) {
            if has_y || has_z {
                registers.set_scalar(Span::new(Span::BLOCK_IDS, 1), block[1] | if has_z { block[2] << 16 } else { 0 });
            }
            let number = u64::from(has_y || has_z) << 30 | (wave as u64) << 25;
            registers.set_scalar(Span::new(Span::BLOCK_X - 1, 2), block[0] << 32 | number);
        }
        for (register, value) in (descriptor.user_scalars..).zip(&descriptor.system_values) {
            let value = match *value {
                SystemValue::BlockId(axis) => block[axis],
                SystemValue::BlockInfo => u64::from(wave == 0) << 31 | threads.div_ceil(wave_size) as u64,
                SystemValue::ScratchOffset => scratch_offset,
            };
            registers.set_scalar(Span::new(register, 1), value);
        }

        let lanes = wave_size.min(threads - wave * wave_size);
        registers.set_scalar(Span::new(Span::EXEC, 2), low_mask(lanes as u32));
        let axes = descriptor.thread_id_axes;
        let is_packed = processor.has(Features::PACKED_IDS);
        let rows = registers.rows_mut(Span::new(Span::VECTOR, if is_packed { 1 } else { axes as u16 }));
        for lane in 0..lanes {
            let id = machine.thread_id(wave * wave_size + lane).into_iter().take(axes);
            if is_packed {
                rows[0][lane] = id.zip([0, 10, 20]).map(|(coordinate, shift)| coordinate << shift).sum();
            } else {
                for (row, coordinate) in rows.iter_mut().zip(id) {
                    row[lane] = coordinate;
                }
            }
        }
        registers
    }
}

/// Finds the launch's kernel, and makes the checks that a runtime would.
fn find_kernel<'a>(object: &'a CodeObject, launch: &Launch, machine: &Machine) -> Result<&'a Kernel, String> {
    let Launch { kernel: name, block, grid, .. } = launch;
    let Some(kernel) = object.kernels.iter().find(|kernel| kernel.name == *name) else {
        return Err(format!("there is no kernel `{name}`; the code object has {:?}", Vec::from_iter(object.kernels())));
    };
    if let Some(required) = kernel.required_block.filter(|required| required != block) {
        Err(format!("kernel `{name}` requires block {required:?}, not {block:?}"))
    } else if machine.threads_per_block() > kernel.max_threads {
        Err(format!("kernel `{name}` takes at most {} threads, which block {block:?} exceeds", kernel.max_threads))
    } else if (0..3).any(|axis| grid[axis].checked_mul(block[axis]).is_none()) {
        Err(format!("grid {grid:?} has 2^32 threads or more along an axis"))
    } else if let Some(cluster) = kernel.cluster.filter(|cluster| !is_tiled_by(*grid, *cluster)) {
        Err(format!("kernel `{name}` runs in clusters of {cluster:?}, which grid {grid:?} is not made of"))
    } else if kernel.kernarg_size > MAX_KERNARG {
        Err(format!("kernel `{name}` has more than {MAX_KERNARG} bytes of arguments"))
    } else {
        Ok(kernel)
    }
}

fn is_tiled_by(grid: [u32; 3], cluster: [u32; 3]) -> bool {
    const MOST_BLOCKS: u32 = 16;
    let divides = |axis: usize| (1..=MOST_BLOCKS).contains(&cluster[axis]) && grid[axis].is_multiple_of(cluster[axis]);
    (0..3).all(divides) && cluster.iter().product::<u32>() <= MOST_BLOCKS
}

/// The bytes of LDS for a block, and of scratch for a lane.
fn segment_sizes(target: Target, descriptor: &Descriptor, launch: &Launch) -> Result<(u64, u64), String> {
    let processor = target.processor;
    let max_scratch = target.processor.max_scratch / target.wave_size as u64;
    let lds = u64::from(descriptor.lds_size) + u64::from(launch.shared);
    let frame = u64::from(descriptor.scratch_size);
    for (what, size, most) in [("LDS", lds, processor.max_lds), ("scratch", frame, max_scratch)] {
        if size > most {
            return Err(format!("the launch needs {size} bytes of {what}, but {} has {most}", processor.name));
        }
    }
    let stack = if descriptor.has_dynamic_stack { DYNAMIC_STACK } else { 0 };
    Ok((lds, if descriptor.has_scratch { (frame + stack).min(max_scratch) } else { 0 }))
}

/// Allocates global memory, and fills it with contents that may depend on its address.
fn place<'a>(
    machine: &mut Machine,
    name: &str,
    size: usize,
    alignment: u64,
    contents: impl FnOnce(u64) -> &'a [u8],
) -> Result<u64, LaunchError> {
    let memory = &mut machine.memory;
    let address = memory.allocate(Space::Global, name, size as u64, alignment);
    let placed =
        address.and_then(|address| memory.initialize(Space::Global, address, contents(address)).map(|()| address));
    placed.map_err(|fault| LaunchError::Invalid(fault.to_string()))
}

/// Its first two dwords say how many bytes after them are taken, and its size.
fn place_printf_buffer(machine: &mut Machine) -> Result<u64, LaunchError> {
    let mut buffer = vec![0; PRINTF_BUFFER_SIZE];
    write_le(&mut buffer[4..8], PRINTF_BUFFER_SIZE as u64);
    place(machine, "the printf buffer", PRINTF_BUFFER_SIZE, 64, |_| &buffer)
}

fn dimensions(launch: &Launch) -> u64 {
    (1..3).rfind(|&axis| launch.grid[axis] > 1 || launch.block[axis] > 1).map_or(1, |axis| axis as u64 + 1)
}

fn kernarg_segment(
    kernel: &Kernel,
    launch: &Launch,
    given: &[Vec<u8>],
    services: Services,
) -> Result<Vec<u8>, LaunchError> {
    let explicit = kernel.args.iter().filter(|argument| argument.hidden().is_none());
    check_arg_sizes(&kernel.name, given, &Vec::from_iter(explicit.map(|argument| argument.size as usize)))?;
    // The runtime hands out the segment in units of 16 bytes, which compilers count on to widen loads.
    let mut segment = vec![0; kernel.kernarg_size.next_multiple_of(16) as usize];
    fill_with_junk(&mut segment, 0);
    let mut given = given.iter();
    for argument in &kernel.args {
        let Some(end) = argument.offset.checked_add(argument.size).filter(|&end| end <= kernel.kernarg_size) else {
            let name = &kernel.name;
            return Err(LaunchError::Invalid(format!("an argument of kernel `{name}` lies outside its segment")));
        };
        let bytes = &mut segment[argument.offset as usize..end as usize];
        match argument.hidden() {
            Some(kind) => write_le(bytes, hidden_argument(kind, launch, services)),
            None => bytes.copy_from_slice(given.next().expect("the arguments were just counted")),
        }
    }
    Ok(segment)
}

fn hidden_argument(kind: &str, launch: &Launch, services: Services) -> u64 {
    let along = |prefix: &str| ["x", "y", "z"].iter().position(|&axis| kind.strip_prefix(prefix) == Some(axis));
    match kind {
        _ if let Some(axis) = along("block_count_") => launch.grid[axis].into(),
        _ if let Some(axis) = along("group_size_") => launch.block[axis].into(),
        "grid_dims" => dimensions(launch),
        "dynamic_lds_size" => launch.shared.into(),
        "shared_base" => SHARED_APERTURE >> 32,
        "private_base" => PRIVATE_APERTURE >> 32,
        "queue_ptr" => services.queue,
        "printf_buffer" => services.printf_buffer.unwrap_or(0),
        "hostcall_buffer" => services.host_calls.map_or(0, |calls| calls.address),
        // Grids are whole blocks from the origin, and there is no heap.
        _ => 0,
    }
}

/// What GFX8's `flat_scratch_hi` must hold for a wave whose scratch is at this address.
pub fn flat_scratch_offset(scratch_base: u64) -> u64 {
    (scratch_base - SCRATCH_BASE + SCRATCH_OFFSET) >> 8
}

/// An `amd_queue_t`, with only the upper halves of the apertures.
fn queue() -> [u8; QUEUE_SIZE] {
    let mut queue = [0; QUEUE_SIZE];
    write_le(&mut queue[0x40..0x44], SHARED_APERTURE >> 32);
    write_le(&mut queue[0x44..0x48], PRIVATE_APERTURE >> 32);
    queue
}

/// An `hsa_kernel_dispatch_packet_t`.
fn packet(launch: &Launch, [scratch, lds]: [u64; 2], [descriptor, kernarg]: [u64; 2]) -> [u8; PACKET_SIZE] {
    const KERNEL_DISPATCH: u64 = 2;
    let mut packet = [0; PACKET_SIZE];
    let mut set = |start: usize, size: usize, value: u64| write_le(&mut packet[start..start + size], value);
    set(0, 2, KERNEL_DISPATCH);
    set(2, 2, dimensions(launch));
    for axis in 0..3 {
        set(4 + 2 * axis, 2, launch.block[axis].into());
        set(12 + 4 * axis, 4, (launch.grid[axis] * launch.block[axis]).into());
    }
    set(24, 4, scratch);
    set(28, 4, lds);
    set(32, 8, descriptor);
    set(40, 8, kernarg);
    packet
}
