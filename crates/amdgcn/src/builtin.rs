//! The `llvm.amdgcn.*` intrinsics, as one table of families.

use warpsmith_ir::*;
use warpsmith_passes::analysis::Variation;

use crate::abi::Inputs;
use crate::isa::Opcode::{self, *};
use crate::isa::Traits;
use crate::isa::forms::DIMENSIONS;
use crate::processor::Generation;
use crate::space;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Builtin {
    Input(Inputs),
    KernelArguments,
    WaveSize,
    StaticSharedBytes,
    /// One instruction, with the same operands.
    Alu(Opcode),
    /// One instruction for each of `half`, `float` and `double` that has one.
    Real([Option<Opcode>; 3]),
    /// Its last operand asks for the result to be clamped.
    Dot(Opcode),
    Matrix(Opcode),
    FastDivision,
    DivisionScale,
    InSpace(u32),

    Ballot,
    InverseBallot,
    /// A comparison as a ballot, with the predicate as its last operand.
    Comparison,
    FirstLane,
    ReadLane,
    WriteLane,
    PermuteLanes(Opcode),
    /// Whether an operand gives what the lanes that get nothing keep.
    MoveLanes {
        updates: bool,
    },
    /// A permutation that goes through the LDS's crossbar.
    Crossbar(Opcode),

    /// A scalar instruction with at most a constant operand, and perhaps a result.
    Control(Opcode),
    /// `llvm.read_register`, which names the register in metadata.
    NamedRegister,
    SendMessage,
    SetRegister,
    /// Nothing moves past it, and it is no instruction.
    Fence,
    /// Advice that is not taken.
    Hint,

    MakeResource,
    Buffer {
        stores: bool,
        indexed: bool,
    },
    /// The instruction, and the code of the image's shape.
    Image(Opcode, u8),
}

const fn real(half: Opcode, float: Opcode, double: Opcode) -> Builtin {
    Builtin::Real([Some(half), Some(float), Some(double)])
}

const fn short_real(half: Opcode, float: Opcode) -> Builtin {
    Builtin::Real([Some(half), Some(float), None])
}

/// Whether part of a name spells an overloaded type.
fn is_type(part: &str) -> bool {
    let element = part.strip_prefix('v').map_or(part, |rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
    let digits = ["bf", "f", "i", "p"].iter().find_map(|prefix| element.strip_prefix(prefix));
    digits.is_some_and(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

impl Builtin {
    pub const PREFIX: &str = "llvm.amdgcn.";

    /// The intrinsic that an instruction calls.
    pub fn called_by(module: &Module, function: &Function, value: Value) -> Option<Self> {
        Self::named(&module.symbols[function.callee(value)?].name)
    }

    /// Some names end in what looks like a type, so the longest match wins.
    pub fn named(name: &str) -> Option<Self> {
        if name.starts_with("llvm.read_register.") {
            return Some(Self::NamedRegister);
        }
        let mut stem = name.strip_prefix(Self::PREFIX)?;
        loop {
            if let Some(found) = Self::of_stem(stem) {
                return Some(found);
            }
            stem = stem.rsplit_once('.').filter(|split| is_type(split.1))?.0;
        }
    }

    fn of_stem(stem: &str) -> Option<Self> {
        use Builtin::*;
        Some(match stem {
            "workitem.id.x" => Input(Inputs::ITEM_X),
            "workitem.id.y" => Input(Inputs::ITEM_Y),
            "workitem.id.z" => Input(Inputs::ITEM_Z),
            "workgroup.id.x" => Input(Inputs::GROUP_X),
            "workgroup.id.y" => Input(Inputs::GROUP_Y),
            "workgroup.id.z" => Input(Inputs::GROUP_Z),
            "dispatch.ptr" => Input(Inputs::DISPATCH_PACKET),
            "dispatch.id" => Input(Inputs::DISPATCH_ID),
            "queue.ptr" => Input(Inputs::QUEUE),
            "implicitarg.ptr" => Input(Inputs::ARGUMENTS),
            "kernarg.segment.ptr" => KernelArguments,
            "wavefrontsize" => WaveSize,
            "groupstaticsize" => StaticSharedBytes,
            "is.shared" => InSpace(space::SHARED),
            "is.private" => InSpace(space::PRIVATE),

            "rcp" => real(VRcpF16, VRcpF32, VRcpF64),
            "rsq" => real(VRsqF16, VRsqF32, VRsqF64),
            "sqrt" => real(VSqrtF16, VSqrtF32, VSqrtF64),
            "fract" => real(VFractF16, VFractF32, VFractF64),
            "class" => real(VCmpClassF16, VCmpClassF32, VCmpClassF64),
            "frexp.mant" => real(VFrexpMantF16, VFrexpMantF32, VFrexpMantF64),
            "frexp.exp" => real(VFrexpExpI16F16, VFrexpExpI32F32, VFrexpExpI32F64),
            "div.fixup" => real(VDivFixupF16, VDivFixupF32, VDivFixupF64),
            "div.fmas" => Real([None, Some(VDivFmasF32), Some(VDivFmasF64)]),
            "trig.preop" => Real([None, None, Some(VTrigPreopF64)]),
            "exp2" => short_real(VExpF16, VExpF32),
            "log" => short_real(VLogF16, VLogF32),
            "sin" => short_real(VSinF16, VSinF32),
            "cos" => short_real(VCosF16, VCosF32),
            "fmed3" => short_real(VMed3F16, VMed3F32),
            "fdiv.fast" => FastDivision,
            "div.scale" => DivisionScale,
            "fmul.legacy" => Alu(VMulDx9ZeroF32),
            "cubeid" => Alu(VCubeidF32),
            "cubesc" => Alu(VCubescF32),
            "cubetc" => Alu(VCubetcF32),
            "cubema" => Alu(VCubemaF32),
            "cvt.pkrtz" => Alu(VCvtPkRtzF16F32),
            "cvt.pknorm.i16" => Alu(VCvtPkNormI16F32),
            "cvt.pknorm.u16" => Alu(VCvtPkNormU16F32),
            "cvt.pk.i16" => Alu(VCvtPkI16I32),
            "cvt.pk.u16" => Alu(VCvtPkU16U32),
            "cvt.pk.u8.f32" => Alu(VCvtPkU8F32),
            "mul.u24" => Alu(VMulU32U24),
            "mul.i24" => Alu(VMulI32I24),
            "mulhi.u24" => Alu(VMulHiU32U24),
            "mulhi.i24" => Alu(VMulHiI32I24),
            "ubfe.i32" => Alu(VBfeU32),
            "sbfe.i32" => Alu(VBfeI32),
            "sffbh.i32" => Alu(VClsI32),
            "alignbyte" => Alu(VAlignbyteB32),
            "perm" => Alu(VPermB32),
            "lerp" => Alu(VLerpU8),
            "sad.u8" => Alu(VSadU8),
            "sad.hi.u8" => Alu(VSadHiU8),
            "sad.u16" => Alu(VSadU16),
            "msad.u8" => Alu(VMsadU8),
            "mbcnt.lo" => Alu(VMbcntLoU32B32),
            "mbcnt.hi" => Alu(VMbcntHiU32B32),
            "fdot2" => Dot(VDot2F32F16),
            "sdot2" => Dot(VDot2I32I16),
            "udot2" => Dot(VDot2U32U16),
            "sdot4" => Dot(VDot4I32Iu8),
            "udot4" => Dot(VDot4U32U8),
            "sdot8" => Dot(VDot8I32Iu4),
            "udot8" => Dot(VDot8U32U4),

            "ballot" => Ballot,
            "inverse.ballot" => InverseBallot,
            "icmp" | "fcmp" => Comparison,
            "readfirstlane" => FirstLane,
            "readlane" => ReadLane,
            "writelane" => WriteLane,
            "permlane16" => PermuteLanes(VPermlane16B32),
            "permlanex16" => PermuteLanes(VPermlanex16B32),
            "permlane64" => PermuteLanes(VPermlane64B32),
            "mov.dpp" => MoveLanes { updates: false },
            "update.dpp" => MoveLanes { updates: true },
            "ds.swizzle" => Crossbar(DsSwizzleB32),
            "ds.permute" => Crossbar(DsPermuteB32),
            "ds.bpermute" => Crossbar(DsBpermuteB32),

            "s.barrier" => Control(SBarrier),
            "s.waitcnt" => Control(SWaitcnt),
            "s.nop" => Control(SNop),
            "s.sleep" => Control(SSleep),
            "s.setprio" => Control(SSetprio),
            "s.sethalt" => Control(SSethalt),
            "s.incperflevel" => Control(SIncperflevel),
            "s.decperflevel" => Control(SDecperflevel),
            "s.dcache.inv" => Control(SDcacheInv),
            "s.dcache.inv.vol" => Control(SDcacheInvVol),
            "s.dcache.wb" => Control(SDcacheWb),
            "s.getreg" => Control(SGetregB32),
            "s.getpc" => Control(SGetpcB64),
            "s.memtime" => Control(SMemtime),
            "s.memrealtime" => Control(SMemrealtime),
            "s.sendmsg.rtn.i32" => Control(SSendmsgRtnB32),
            "s.sendmsg.rtn.i64" => Control(SSendmsgRtnB64),
            "endpgm" => Control(SEndpgm),
            "s.sendmsg" => SendMessage,
            "s.setreg" => SetRegister,
            "wave.barrier" | "sched.barrier" => Fence,
            "sched.group.barrier" | "iglp.opt" | "unreachable" => Hint,

            "make.buffer.rsrc" => MakeResource,
            "raw.buffer.load" | "raw.ptr.buffer.load" => Buffer { stores: false, indexed: false },
            "raw.buffer.store" | "raw.ptr.buffer.store" => Buffer { stores: true, indexed: false },
            "struct.buffer.load" | "struct.ptr.buffer.load" => Buffer { stores: false, indexed: true },
            "struct.buffer.store" | "struct.ptr.buffer.store" => Buffer { stores: true, indexed: true },
            _ if stem.starts_with("image.") => return Self::image(stem),
            _ if stem.starts_with("mfma.") || stem.starts_with("wmma.") => return Self::matrix(stem),
            _ => return None,
        })
    }

    fn image(stem: &str) -> Option<Self> {
        let (operation, shape) = stem.rsplit_once('.')?;
        let shape = DIMENSIONS.iter().position(|known| known.0 == shape)?;
        let is_named = |op: &&Opcode| op.name(Generation::Gfx11).split('_').eq(operation.split('.'));
        Some(Self::Image(*Opcode::ALL.iter().find(is_named)?, shape as u8))
    }

    /// The intrinsic's name is the instruction's, but for punctuation and a `1k` on some.
    fn matrix(stem: &str) -> Option<Self> {
        fn letters(name: &str) -> impl Iterator<Item = u8> {
            name.bytes().filter(u8::is_ascii_alphanumeric)
        }
        let stem = stem.strip_suffix(".1k").unwrap_or(stem);
        let is_named =
            |op: &&Opcode| op.has(Traits::MATRIX) && letters(&op.name(Generation::Gfx11)[2..]).eq(letters(stem));
        Opcode::ALL.iter().find(is_named).map(|&op| Self::Matrix(op))
    }

    pub fn effects(self) -> Effects {
        use Builtin::*;
        match self {
            Input(_) | KernelArguments | WaveSize | StaticSharedBytes | InSpace(_) | MakeResource => Effects::empty(),
            Alu(_) | Real(_) | Dot(_) | FastDivision | DivisionScale => Effects::empty(),
            Ballot | InverseBallot | Comparison | FirstLane | ReadLane | WriteLane | Matrix(_) => Effects::CONVERGENT,
            PermuteLanes(_) | MoveLanes { .. } | Crossbar(_) => Effects::CONVERGENT,
            Control(SBarrier | SWaitcnt | SDcacheInv | SDcacheInvVol | SDcacheWb) | SendMessage | Fence => {
                Effects::all()
            }
            Control(_) | NamedRegister | SetRegister | Hint => Effects::OBSERVABLE | Effects::CONVERGENT,
            Buffer { stores: false, .. } => Effects::READS | Effects::MAY_TRAP,
            Image(op, _) if !op.has(Traits::STORES) => Effects::READS | Effects::MAY_TRAP,
            Buffer { .. } | Image(..) => Effects::WRITES | Effects::MAY_TRAP,
        }
    }

    pub fn variation(self) -> Variation {
        use Builtin::*;
        match self {
            Input(input) if input.intersects(Inputs::ITEMS) => Variation::PerThread,
            Alu(VMbcntLoU32B32 | VMbcntHiU32B32) | Matrix(_) | InverseBallot | WriteLane => Variation::PerThread,
            PermuteLanes(_) | MoveLanes { .. } | Crossbar(_) => Variation::PerThread,
            Ballot | Comparison | FirstLane | ReadLane | Control(_) | NamedRegister => Variation::Never,
            _ => Variation::WithOperands,
        }
    }

    /// The operands, counted from 0, that the instruction takes from scalar registers and that may well be divergent.
    pub fn descriptors(self, count: usize) -> std::ops::Range<usize> {
        let from_end = |first: usize, length: usize| count.saturating_sub(first)..count.saturating_sub(first - length);
        match self {
            Self::Buffer { stores, .. } => usize::from(stores)..count.min(usize::from(stores) + 1),
            Self::Image(ImageSample | ImageSampleL | ImageSampleLz, _) => from_end(5, 2),
            Self::Image(..) => from_end(3, 1),
            _ => 0..0,
        }
    }
}

/// Where divergence starts and stops.
pub fn variation(module: &Module, function: &Function, value: Value) -> Variation {
    let per_thread_if = |holds: bool| if holds { Variation::PerThread } else { Variation::WithOperands };
    match function[value].op {
        Op::Param(_) => per_thread_if(!module.prototype(function.symbol).is_kernel()),
        Op::AtomicRmw { .. } | Op::CmpXchg { .. } | Op::VaArg(_) => Variation::PerThread,
        // One private address names a different word in each thread.
        Op::Load { ptr, .. } => {
            per_thread_if(matches!(function.ty(ptr).address_space(), Some(space::FLAT | space::PRIVATE)))
        }
        Op::Call { .. } => Builtin::called_by(module, function, value).map_or(Variation::PerThread, Builtin::variation),
        _ => Variation::WithOperands,
    }
}
