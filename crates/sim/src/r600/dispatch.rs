//! What the driver does for a launch: it fills the constant buffer, and starts the waves of each block.

use super::control;
use super::load::{Kernel, Object, Processor, Resources};
use super::wave::{Pause, Wave};
use crate::bits::{read_le, write_le};
use crate::launch::{Launch, LaunchError, Outcome, check_arg_sizes};
use crate::runtime::{AddressWidth, FaultKind, Limits, Machine, Memory, RunError, Space, fill_with_junk};

const MAX_LDS: u64 = 32 << 10;
const MAX_REGISTERS: usize = 128;
const MAX_PARAMETER_BYTES: usize = 64 << 10;
/// The sizes of the grid come before the arguments, which are aligned from here and not from zero.
const FIRST_ARGUMENT: usize = 36;

/// What the waves of a launch share, besides its [`Machine`].
pub struct Dispatch {
    pub processor: Processor,
    pub resources: Resources,

    /// Constant buffer 0.
    pub parameters: Vec<u8>,
    /// Where the local data share lies in the machine's shared memory.
    pub lds: u64,
}

impl Object {
    pub fn run(&self, launch: &Launch, limits: Limits) -> Result<Outcome, RunError> {
        let invalid = |cause: String| LaunchError::Invalid(format!("kernel `{}`: {cause}", launch.kernel));
        let Some(kernel) = self.kernels.iter().find(|kernel| kernel.name == launch.kernel) else {
            let names = Vec::from_iter(self.kernels.iter().map(|kernel| &kernel.name));
            return Err(LaunchError::Invalid(format!(
                "there is no kernel `{}`; the object has {names:?}",
                launch.kernel
            ))
            .into());
        };
        let resources = kernel.resources.ok_or_else(|| invalid("it is a graphics shader".into()))?;
        let lds_bytes = kernel.lds_bytes + u64::from(launch.shared);
        if lds_bytes > MAX_LDS || resources.registers > MAX_REGISTERS {
            return Err(
                invalid(format!("it needs more than {MAX_LDS} bytes of LDS or {MAX_REGISTERS} registers")).into()
            );
        }

        let mut memory = Memory::new(AddressWidth::Bits32);
        let lds = memory.allocate(Space::Shared, "the local data share", lds_bytes, 16);
        let lds = lds.map_err(|fault| invalid(fault.to_string()))?;
        let mut machine = Machine::new(launch, memory, limits)?;
        let code = self.place_code(&mut machine.memory).map_err(|fault| invalid(fault.to_string()))?;
        let program =
            control::decode(code.get(kernel.offset..).unwrap_or_default(), self.processor).map_err(invalid)?;
        let parameters = parameters(kernel, launch, &machine.arg_bytes(launch))?;
        let dispatch = Dispatch { processor: self.processor, resources, parameters, lds };

        for block in machine.blocks() {
            machine.begin_block(block, self.processor.wave_size);
            let count = machine.threads_per_block().div_ceil(self.processor.wave_size);
            let mut waves = Vec::from_iter((0..count).map(|index| Wave::new(&dispatch, &machine, index)));
            // Each round takes every wave to its next barrier. A wave that has ended holds none up.
            while !waves.is_empty() {
                for mut wave in std::mem::take(&mut waves) {
                    if wave.run(&program, &mut machine)? == Pause::AtBarrier {
                        waves.push(wave);
                    }
                }
            }
        }
        Ok(machine.finish(launch))
    }

    /// Constant tables lie in the code. It goes in global memory, where any constant pointer may be followed.
    fn place_code(&self, memory: &mut Memory) -> Result<Vec<u8>, FaultKind> {
        let mut code = self.code.clone();
        let base = memory.allocate(Space::Global, "the code", code.len() as u64, 256)?;
        for &offset in &self.relocations {
            let place = &mut code[offset..offset + 4];
            write_le(place, read_le(place) + base);
        }
        memory.initialize(Space::Global, base, &code).map(|()| code)
    }
}

fn parameters(kernel: &Kernel, launch: &Launch, arguments: &[Vec<u8>]) -> Result<Vec<u8>, LaunchError> {
    // llc's objects do not describe their arguments. Scalars and vectors are aligned to their size.
    let guess = || arguments.iter().map(|bytes| [bytes.len(), bytes.len() & bytes.len().wrapping_neg()]).collect();
    let shapes: Vec<[usize; 2]> = kernel.arguments.clone().unwrap_or_else(guess);
    check_arg_sizes(&kernel.name, arguments, &Vec::from_iter(shapes.iter().map(|shape| shape[0])))?;

    let threads = [0, 1, 2].map(|axis| launch.grid[axis].wrapping_mul(launch.block[axis]));
    let mut buffer =
        Vec::from_iter([launch.grid, threads, launch.block].into_iter().flatten().flat_map(u32::to_le_bytes));
    let mut append = |bytes: &[u8], alignment: usize| {
        let end = buffer.len();
        let start = FIRST_ARGUMENT + (buffer.len() - FIRST_ARGUMENT).next_multiple_of(alignment.max(1));
        if start > MAX_PARAMETER_BYTES {
            return Err(LaunchError::Invalid(format!(
                "the arguments of kernel `{}` overflow the constant buffer",
                kernel.name
            )));
        }
        buffer.resize(start, 0);
        fill_with_junk(&mut buffer[end..], end as u64);
        buffer.extend(bytes);
        Ok(())
    };
    for (bytes, shape) in arguments.iter().zip(&shapes) {
        append(bytes, shape[1])?;
    }
    // The implicit arguments: the number of dimensions, and the grid's offset, which is zero.
    let dimensions = threads.iter().rposition(|&count| count > 1).map_or(1, |axis| axis as u32 + 1);
    append([dimensions, 0, 0, 0].map(u32::to_le_bytes).as_flattened(), 4)?;
    Ok(buffer)
}
