//! What an instruction can name: a virtual register, one of the hardware's, or a constant.

use warpsmith_ir::ids;

ids! {
    /// A virtual register.
    Reg "%";
}

/// A register of the hardware, by RDNA3's operand codes. AGPRs follow the VGPRs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Physical(pub u16);

impl Physical {
    /// On GFX9, where the wave's scratch memory is.
    pub const FLAT_SCRATCH: Self = Self(102);
    pub const FLAT_SCRATCH_HIGH: Self = Self(103);
    pub const VCC: Self = Self(106);
    pub const VCC_HIGH: Self = Self(107);
    /// The first of the trap handler's registers.
    pub const TTMP: Self = Self(108);
    /// On CDNA5, where a work-group is in its cluster, and how large that is.
    pub const IN_CLUSTER: Self = Self(114);
    /// On RDNA4, the trap handler's registers hold the ids of the work-group and the wave. Y and Z have half of one each.
    pub const GROUP_Y_Z: Self = Self(115);
    pub const WAVE_ID: Self = Self(116);
    pub const GROUP_X: Self = Self(117);
    pub const NULL: Self = Self(124);
    pub const M0: Self = Self(125);
    pub const EXEC: Self = Self(126);
    pub const EXEC_HIGH: Self = Self(127);
    /// On CDNA5, the flat address of the first lane's scratch memory.
    pub const SCRATCH_BASE: Self = Self(230);
    pub const SHARED_BASE: Self = Self(235);
    pub const PRIVATE_BASE: Self = Self(237);
    /// Whether VCC is zero, whether EXEC is, and SCC, as operands.
    pub const VCCZ: Self = Self(251);
    pub const EXECZ: Self = Self(252);
    pub const SCC: Self = Self(253);
    /// One more than the highest code.
    pub const COUNT: usize = 768;

    pub const fn vgpr(number: u32) -> Self {
        Self(256 + number as u16)
    }

    pub const fn agpr(number: u32) -> Self {
        Self(512 + number as u16)
    }

    /// The name of an operand that can only be read, and that has any width. `src_` may come before it.
    pub fn source_name(self) -> Option<&'static str> {
        Some(match self {
            Self::SCRATCH_BASE => "flat_scratch_base_lo",
            Self(231) => "flat_scratch_base_hi",
            Self::SHARED_BASE => "shared_base",
            Self(236) => "shared_limit",
            Self::PRIVATE_BASE => "private_base",
            Self(238) => "private_limit",
            Self::VCCZ => "vccz",
            Self::EXECZ => "execz",
            Self::SCC => "scc",
            _ => return None,
        })
    }

    /// Whether it is one of the four SGPRs that only RDNA has.
    pub fn is_last_sgpr(self) -> bool {
        (Self::FLAT_SCRATCH..Self::VCC).contains(&self)
    }

    pub fn is_vector(self) -> bool {
        self.0 >= 256
    }

    pub fn is_agpr(self) -> bool {
        self.0 >= 512
    }

    /// Its number within its file.
    pub fn number(self) -> u32 {
        u32::from(self.0) % 256
    }

    pub const fn plus(self, count: u32) -> Self {
        Self(self.0 + count as u16)
    }

    /// This register and the next.
    pub fn pair(self) -> [Dword; 2] {
        [Dword::Physical(self), Dword::Physical(self.plus(1))]
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Dword {
    Virtual(Reg),
    Physical(Physical),
    Constant(u32),
    /// Any bits will do.
    Undefined,
}

impl Dword {
    pub const ZERO: Self = Self::Constant(0);
    pub const ONES: Self = Self::Constant(u32::MAX);

    #[inline]
    pub fn reg(self) -> Option<Reg> {
        match self {
            Self::Virtual(reg) => Some(reg),
            _ => None,
        }
    }

    #[inline]
    pub fn physical(self) -> Option<Physical> {
        match self {
            Self::Physical(register) => Some(register),
            _ => None,
        }
    }

    #[inline]
    pub fn constant(self) -> Option<u32> {
        match self {
            Self::Constant(bits) => Some(bits),
            _ => None,
        }
    }
}

/// Whether these are registers of the hardware, each next to the one before.
pub fn is_consecutive(dwords: &[Dword]) -> bool {
    let follows = |pair: &[Dword]| pair[0].physical().is_some_and(|first| pair[1] == first.plus(1).into());
    dwords.windows(2).all(follows)
}

pub fn overlap(a: &[Dword], b: &[Dword]) -> bool {
    a.iter().any(|dword| b.contains(dword))
}

impl From<u32> for Dword {
    fn from(bits: u32) -> Self {
        Self::Constant(bits)
    }
}

impl From<Reg> for Dword {
    fn from(reg: Reg) -> Self {
        Self::Virtual(reg)
    }
}

impl From<Physical> for Dword {
    fn from(register: Physical) -> Self {
        Self::Physical(register)
    }
}
