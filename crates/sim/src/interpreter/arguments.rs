//! Finds the kernel, and gives it what a driver would: its arguments, and on AMD's GPUs the implicit ones.

use warpsmith_ir::{Module, Pointee, Symbol, SymbolKind, Type};

use super::Prepared;
use super::target::{Family, Target};
use crate::bits::write_le;
use crate::launch::{Launch, LaunchError, check_arg_sizes};
use crate::runtime::{Machine, Space};

pub fn find_kernel(module: &Module, name: &str) -> Prepared<Symbol> {
    let is_kernel = |symbol: &Symbol| {
        module.bodies[*symbol].is_some() && module.symbols[*symbol].prototype().is_some_and(|it| it.is_kernel())
    };
    let aliasee = |&symbol: &Symbol| match module.symbols[symbol].kind {
        SymbolKind::Alias { target, .. } => module.pointee(target),
        _ => None,
    };
    let mut chain = std::iter::successors(module.find(name), aliasee).take(module.symbols.len());
    chain.find(is_kernel).ok_or_else(|| {
        let kernels = module.symbols.keys().filter(is_kernel).map(|symbol| &module.symbols[symbol].name);
        format!("there is no kernel `{name}`; the module has {:?}", Vec::from_iter(kernels))
    })
}

pub struct Arguments {
    /// The image of each parameter. For a `byval` one it is that of the object, and for a `byref` one its address.
    pub images: Vec<Vec<u8>>,
    /// The global addresses of AMD's argument segment, of its implicit part, and of the dispatch packet.
    pub segment: u64,
    pub implicit: u64,
    pub dispatch: u64,
}

impl Arguments {
    pub fn pass(
        module: &Module,
        kernel: Symbol,
        target: &Target,
        launch: &Launch,
        machine: &mut Machine,
    ) -> Result<Self, LaunchError> {
        let types = &module.types;
        let attributes = &module.prototype(kernel).attributes;
        let pointee = |index, kind| attributes.param(index).pointee(kind);
        let passed = |(index, &ty)| pointee(index, Pointee::ByVal).or(pointee(index, Pointee::ByRef)).unwrap_or(ty);
        let passed: Vec<Type> = module.signature(kernel).params.iter().enumerate().map(passed).collect();
        let mut images = machine.arg_bytes(launch);
        // PTX gives an empty parameter one byte, and one launch should serve for both.
        for (image, _) in images.iter_mut().zip(&passed).filter(|(_, ty)| types.size(**ty) == 0) {
            image.clear();
        }
        check_arg_sizes(&launch.kernel, &images, &Vec::from_iter(passed.iter().map(|&ty| types.size(ty) as usize)))?;

        let mut place = |name: &str, bytes: &[u8], align: u64| {
            let address = machine.memory.allocate(Space::Global, name, bytes.len() as u64, align);
            let placed = address.and_then(|at| machine.memory.initialize(Space::Global, at, bytes).map(|()| at));
            placed.map_err(|fault| LaunchError::Invalid(fault.to_string()))
        };
        let mut segment = Vec::new();
        for (index, (image, &ty)) in images.iter_mut().zip(&passed).enumerate() {
            segment.resize(types.align(ty).round_up(segment.len() as u64) as usize, 0);
            segment.extend_from_slice(image);
            if pointee(index, Pointee::ByRef).is_some() {
                let align = attributes.param(index).align().unwrap_or(types.align(ty)).bytes();
                *image = place(&format!("argument {index}"), image, align)?.to_le_bytes().to_vec();
                image.resize(types.size(module.signature(kernel).params[index]) as usize, 0);
            }
        }
        if target.family == Family::Nvptx {
            return Ok(Arguments { images, segment: 0, implicit: 0, dispatch: 0 });
        }
        let implicit_offset = segment.len().next_multiple_of(8);
        segment.resize(implicit_offset, 0);
        segment.extend(implicit_arguments(target.family, launch));
        let segment = place("the kernel's arguments", &segment, 16)?;
        let dispatch = place("the dispatch packet", &dispatch_packet(launch), 64)?;
        Ok(Arguments { images, segment, implicit: segment + implicit_offset as u64, dispatch })
    }
}

/// Writes x, y and z, `size` bytes each.
fn write_triple(bytes: &mut [u8], size: usize, triple: [u32; 3]) {
    for (field, number) in bytes.chunks_mut(size).zip(triple) {
        write_le(field, number.into());
    }
}

fn dimensions(launch: &Launch) -> u64 {
    (1..=3).rfind(|&count| launch.grid[count - 1] > 1 || launch.block[count - 1] > 1).unwrap_or(1) as u64
}

/// Those of code object version 5 and later, or R600's. Global offsets are zero.
fn implicit_arguments(family: Family, launch: &Launch) -> [u8; 256] {
    let mut bytes = [0; 256];
    if family == Family::R600 {
        write_le(&mut bytes[..4], dimensions(launch));
    } else {
        write_triple(&mut bytes, 4, launch.grid);
        write_triple(&mut bytes[12..], 2, launch.block);
        write_le(&mut bytes[64..66], dimensions(launch));
        write_le(&mut bytes[120..124], launch.shared.into());
    }
    bytes
}

/// HSA's `hsa_kernel_dispatch_packet_t`.
fn dispatch_packet(launch: &Launch) -> [u8; 64] {
    let mut bytes = [0; 64];
    write_le(&mut bytes[2..4], dimensions(launch));
    write_triple(&mut bytes[4..], 2, launch.block);
    write_triple(&mut bytes[12..], 4, [0, 1, 2].map(|axis| launch.grid[axis].wrapping_mul(launch.block[axis])));
    bytes
}
