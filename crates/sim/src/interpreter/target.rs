//! What the name of a processor decides: the size of a warp, and where each address space lies.

use warpsmith_ir::{DataLayout, Prototype, Type};

use super::Prepared;
use crate::bits::low_mask;
use crate::runtime::{AddressWidth, Space};

const R600_PROCESSORS: &[&str] = &[
    "r600", "r630", "rs880", "rv670", "rv710", "rv730", "rv770", "cedar", "cypress", "juniper", "redwood", "sumo",
    "barts", "caicos", "cayman", "turks",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Nvptx,
    Amdgcn,
    R600,
}

#[derive(Clone, Copy)]
pub struct Target {
    pub family: Family,
    pub warp_size: usize,
    /// Reflection's `__CUDA_ARCH`.
    pub cuda_arch: u64,
    pub width: AddressWidth,
}

/// An address space of the IR, as it lies in the simulated memory.
#[derive(Clone, Copy)]
pub struct Window {
    pub space: Space,
    /// The generic address of its address zero.
    base: u64,
    /// What the generic null pointer becomes in it.
    null: u64,
}

impl Target {
    pub fn new(arch: &str, layout: &DataLayout) -> Prepared<Self> {
        let sm = arch.strip_prefix("sm_").and_then(|rest| rest.trim_end_matches(['a', 'f']).parse::<u16>().ok());
        let gfx = arch.strip_prefix("gfx").filter(|rest| rest.starts_with(|digit: char| digit.is_ascii_digit()));
        let (family, warp_size) = match (sm, gfx) {
            (Some(_), _) => (Family::Nvptx, 32),
            // Generations from the tenth on default to 32 lanes.
            (_, Some(number)) => (Family::Amdgcn, if number.starts_with('1') { 32 } else { 64 }),
            _ if R600_PROCESSORS.contains(&arch) => (Family::R600, 64),
            _ => return Err(format!("`{arch}` is not a processor, such as sm_80, gfx1100 or cypress")),
        };
        let width = match layout.pointer(0).bits {
            32 => AddressWidth::Bits32,
            64 => AddressWidth::Bits64,
            bits => return Err(format!("the data layout has generic pointers of {bits} bits, not 32 or 64")),
        };
        Ok(Target { family, warp_size, cuda_arch: sm.map_or(0, |sm| u64::from(sm) * 10), width })
    }

    /// Takes the wave size from the features after the processor's name, or from those that the kernel has for it.
    pub fn apply_features(&mut self, arch: &str, kernel: &Prototype) {
        let is_for_this = kernel.string("target-cpu").is_none_or(|cpu| arch.starts_with(cpu));
        let declared = kernel.string("target-features").filter(|_| is_for_this).unwrap_or_default();
        if self.family == Family::Amdgcn
            && [arch, declared].iter().any(|features| features.contains("+wavefrontsize64"))
        {
            self.warp_size = 64;
        }
    }

    pub fn window(&self, address_space: u32) -> Prepared<Window> {
        let space = match (self.family, address_space) {
            (_, 0) => Space::Generic,
            (_, 1) => Space::Global,
            (_, 3) | (Family::Nvptx, 7) => Space::Shared,
            (Family::Nvptx, 4) => Space::Constant,
            (_, 4) | (Family::R600, 7) => Space::Global,
            // Each thread has its own copy of a `byval` parameter, so that is where parameter space lies.
            (_, 5) | (Family::Nvptx, 101) => Space::Local,
            _ => return Err(format!("address space {address_space} is not modelled for this processor")),
        };
        let has_high_null = self.family != Family::Nvptx && matches!(space, Space::Shared | Space::Local);
        Ok(Window { space, base: self.width.window(space), null: if has_high_null { low_mask(32) } else { 0 } })
    }

    /// The window that a pointer, or each of a vector of them, points into.
    pub fn window_of(&self, pointer: Type) -> Prepared<Window> {
        self.window(pointer.address_space().ok_or_else(|| format!("{pointer} is not a pointer"))?)
    }
}

impl Window {
    pub fn widen(self, address: u64) -> u64 {
        if address == self.null { 0 } else { address.wrapping_add(self.base) }
    }

    /// The address here of a generic one. One from another space becomes an address that faults.
    pub fn narrow(self, generic: u64) -> u64 {
        if generic == 0 { self.null } else { generic.wrapping_sub(self.base) }
    }
}
