//! The target's intrinsics: `llvm.r600.*`, and those of `llvm.amdgcn.*` that libclc sends and the hardware has.

use warpsmith_ir::{Effects, Type};

use crate::isa::{AluOp, TEXTURE_OPS, TextureOp};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Builtin {
    /// A channel of register 0 or 1, as a kernel starts.
    ThreadId(u8),
    BlockId(u8),
    /// One of the nine words before a kernel's arguments.
    GridWord(u32),
    ImplicitArguments,
    Barrier,
    Math(AluOp),
    Dot,
    Cube,
    Kill,
    Texture(&'static TextureOp),
    Export,
    StreamOut,
    StoreTyped,
}

impl Builtin {
    pub fn named(name: &str) -> Option<Self> {
        let words: Vec<&str> = name.strip_prefix("llvm.")?.split('.').collect();
        let axis = |name: &str| ["x", "y", "z"].iter().position(|&axis| axis == name).map(|axis| axis as u8);
        Some(match words[..] {
            ["r600", "read", "tidig", name] => Self::ThreadId(axis(name)?),
            ["r600", "read", "tgid", name] => Self::BlockId(axis(name)?),
            ["r600", "read", "ngroups", name] => Self::GridWord(axis(name)?.into()),
            ["r600", "read", "global", "size", name] => Self::GridWord(3 + u32::from(axis(name)?)),
            ["r600", "read", "local", "size", name] => Self::GridWord(6 + u32::from(axis(name)?)),
            ["r600", "implicitarg", "ptr"] => Self::ImplicitArguments,
            ["r600", "group", "barrier"] => Self::Barrier,
            ["r600", "recipsqrt", "ieee", ..] | ["amdgcn", "rsq", "f32"] => Self::Math(AluOp::InverseSqrt),
            ["r600", "recipsqrt", "clamped", ..] | ["amdgcn", "rsq", "clamp", "f32"] => {
                Self::Math(AluOp::InverseSqrtClamped)
            }
            ["amdgcn", "exp2", "f32"] => Self::Math(AluOp::Exp2),
            ["amdgcn", "log", "f32"] => Self::Math(AluOp::Log2),
            ["amdgcn", "rcp", "f32"] => Self::Math(AluOp::Reciprocal),
            ["amdgcn", "sqrt", "f32"] => Self::Math(AluOp::Sqrt),
            ["amdgcn", "fract", "f32"] => Self::Math(AluOp::Fract),
            ["amdgcn", "sin", "f32"] => Self::Math(AluOp::Sin),
            ["amdgcn", "cos", "f32"] => Self::Math(AluOp::Cos),
            ["r600", "dot4"] => Self::Dot,
            ["r600", "cube"] => Self::Cube,
            ["r600", "kill"] => Self::Kill,
            ["r600", "store", "swizzle"] => Self::Export,
            ["r600", "store", "stream", "output"] => Self::StreamOut,
            ["r600", "rat", "store", "typed"] => Self::StoreTyped,
            ["r600", name] => Self::Texture(TEXTURE_OPS.iter().find(|op| op.intrinsic == name)?),
            _ => return None,
        })
    }

    pub fn effects(self) -> Effects {
        match self {
            Self::Barrier => Effects::READS | Effects::WRITES | Effects::OBSERVABLE | Effects::CONVERGENT,
            Self::StoreTyped => Effects::WRITES | Effects::OBSERVABLE,
            Self::Kill | Self::Export | Self::StreamOut => Effects::OBSERVABLE,
            // Gradients come from the neighbouring pixels.
            Self::Texture(_) => Effects::CONVERGENT,
            _ => Effects::empty(),
        }
    }

    /// Whether a call with these types is one of this intrinsic.
    pub fn takes(self, result: Type, arguments: &[Type]) -> bool {
        const FLOATS: Type = Type::F32.vector(4);
        const INTS: Type = Type::I32.vector(4);
        let (expected, vectors, numbers): (Type, &[Type], usize) = match self {
            Self::ThreadId(_) | Self::BlockId(_) | Self::GridWord(_) => (Type::I32, &[], 0),
            Self::ImplicitArguments => (Type::pointer(crate::space::PARAMETERS), &[], 0),
            Self::Barrier => (Type::VOID, &[], 0),
            Self::Math(_) => return result.element() == Type::F32 && arguments == [result],
            Self::Dot => (Type::F32, &[FLOATS; 2], 0),
            Self::Cube => (FLOATS, &[FLOATS], 0),
            Self::Kill => (Type::VOID, &[Type::F32], 0),
            Self::Texture(_) => (FLOATS, &[FLOATS], 9),
            Self::Export => (Type::VOID, &[FLOATS], 2),
            Self::StreamOut => (Type::VOID, &[FLOATS], 3),
            Self::StoreTyped => (Type::VOID, &[INTS; 2], 1),
        };
        let has_right_arguments = arguments
            .strip_prefix(vectors)
            .is_some_and(|rest| rest.len() == numbers && rest.iter().all(|&ty| ty == Type::I32));
        result == expected && has_right_arguments
    }
}
