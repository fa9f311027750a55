//! PTX's state spaces, and the address spaces that stand for them in the IR.

use warpsmith_ir::{Result, Type, error, keywords};
pub use warpsmith_nvptx_isa::space::*;

keywords! {
    pub enum Space {
        Generic = "",
        Global = ".global",
        Shared = ".shared",
        Const = ".const",
        Local = ".local",
        SharedCluster = ".shared::cluster",
        Param = ".param",
    }
}

impl Space {
    pub fn numbered(number: u32) -> Result<Self> {
        Ok(match number {
            GENERIC => Self::Generic,
            GLOBAL => Self::Global,
            SHARED => Self::Shared,
            CONST => Self::Const,
            LOCAL => Self::Local,
            SHARED_CLUSTER => Self::SharedCluster,
            PARAM => Self::Param,
            _ => return Err(error!("address space {number} is not one that PTX can address")),
        })
    }

    /// As in LLVM, a pointer into an address space that NVPTX does not assign is a generic one.
    pub fn of(pointer: Type) -> Result<Self> {
        match pointer.address_space().unwrap_or(GENERIC) {
            TENSOR => Self::numbered(TENSOR),
            number => Ok(Self::numbered(number).unwrap_or(Self::Generic)),
        }
    }

    /// Whether other threads can write it, so that `volatile` and orderings mean something.
    pub fn is_communal(self) -> bool {
        matches!(self, Self::Generic | Self::Global | Self::Shared | Self::SharedCluster)
    }
}
