//! From an intrinsic's name to its family.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::RmwOp;

use super::{BufferAccess, Builtin, Conversion, Expansion, State};
use crate::abi::Inputs;
use crate::isa::Opcode::*;
use crate::isa::image::Dimension;
use crate::isa::{Opcode, Traits};
use crate::space;

const fn real(half: Opcode, float: Opcode, double: Opcode) -> Builtin {
    Builtin::Real([Some(half), Some(float), Some(double)])
}

pub(super) const fn short_real(half: Opcode, float: Opcode) -> Builtin {
    Builtin::Real([Some(half), Some(float), None])
}

/// The instruction with a trait that has this name, but for punctuation and its `v_`.
fn spelled_like(stem: &str, with: Traits) -> Option<Opcode> {
    type Letters = SmallVec<[u8; 32]>;
    fn letters(name: &str) -> Letters {
        name.bytes().filter(u8::is_ascii_alphanumeric).collect()
    }
    // Passes ask at every call.
    static SPELLINGS: LazyLock<FxHashMap<Letters, Opcode>> = LazyLock::new(|| {
        let spelled = Traits::MATRIX | Traits::TINY_FLOATS | Traits::DOT | Traits::GLOBAL_SYNC | Traits::TUPLES;
        let ops = Opcode::ALL.iter().rev().filter(|op| op.has(spelled));
        ops.flat_map(|&op| op.names().map(move |name| (letters(&name[2..]), op))).collect()
    });
    SPELLINGS.get(&letters(stem)).copied().filter(|op| op.has(with))
}

/// Whether part of a name spells an overloaded type.
fn is_type(part: &str) -> bool {
    let element = part.strip_prefix('v').map_or(part, |rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
    let digits = ["bf", "f", "i", "p"].iter().find_map(|prefix| element.strip_prefix(prefix));
    part == "ptr" || digits.is_some_and(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

impl Builtin {
    /// Some names end in what looks like a type, so the longest match wins.
    pub fn named(name: &str) -> Option<Self> {
        let Some(mut stem) = name.strip_prefix(Self::PREFIX) else { return State::named(name).map(Self::State) };
        loop {
            if let Some(found) = Self::of_stem(stem) {
                return Some(found);
            }
            stem = stem.rsplit_once('.').filter(|&(_, suffix)| is_type(suffix))?.0;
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
            "wave.id" => WaveId,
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
            "fmad.ftz" => short_real(VMadF16, VMadF32),
            "rsq.clamp" => ClampedRsq,
            "fdiv.fast" => FastDivision,
            "div.scale" => DivisionScale,
            "fmul.legacy" => Alu(VMulDx9ZeroF32),
            "fma.legacy" => Alu(VFmaDx9ZeroF32),
            "cvt.off.f32.i4" => Alu(VCvtOffF32I4),
            "prng.b32" => Alu(VPrngB32),
            "s.wqm" => Scalar([SWqmB32, SWqmB64]),
            "s.quadmask" => Scalar([SQuadmaskB32, SQuadmaskB64]),
            "s.bitreplicate" => Scalar([SBitreplicateB64B32; 2]),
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
            "fdot2.f32.bf16" => Dot(VDot2F32Bf16),
            "fdot2.f16.f16" => Alu(VDot2F16F16),
            "fdot2.bf16.bf16" => Alu(VDot2Bf16Bf16),
            "sudot4" => MixedDot(VDot4I32Iu8),
            "sudot8" => MixedDot(VDot8I32Iu4),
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
            "permlane16.var" => PermuteLanes(VPermlane16VarB32),
            "permlanex16.var" => PermuteLanes(VPermlanex16VarB32),
            "mov.dpp8" => PickLanes,
            "permlane64" => PermuteLanes(VPermlane64B32),
            "permlane16.swap" => SwapLanes(VPermlane16SwapB32),
            "permlane32.swap" => SwapLanes(VPermlane32SwapB32),
            "mov.dpp" => MoveLanes { updates: false },
            "update.dpp" => MoveLanes { updates: true },
            "ds.swizzle" => Crossbar(DsSwizzleB32),
            "ds.permute" => Crossbar(DsPermuteB32),
            "ds.bpermute" => Crossbar(DsBpermuteB32),
            "ds.bpermute.fi.b32" => Crossbar(DsBpermuteFiB32),
            "strict.wwm" | "wwm" => WholeWave,
            "set.inactive" => SetInactive,
            "wave.shuffle" => Expanded(Expansion::Shuffle),
            "ds.read.tr4.b64" => TransposingLoad(DsReadB64TrB4),
            "ds.read.tr8.b64" => TransposingLoad(DsReadB64TrB8),
            "ds.read.tr16.b64" => TransposingLoad(DsReadB64TrB16),
            "global.load.tr.b64" => TransposingLoad(FlatLoadTrB64),
            "global.load.tr.b128" => TransposingLoad(FlatLoadTrB128),

            "s.barrier" => Barrier,
            "s.barrier.signal" => SignalBarrier,
            "s.barrier.wait" => Control(SBarrierWait),
            "s.wait.loadcnt" => Control(SWaitLoadcnt),
            "s.wait.storecnt" => Control(SWaitStorecnt),
            "s.wait.samplecnt" => Control(SWaitSamplecnt),
            "s.wait.dscnt" => Control(SWaitDscnt),
            "s.wait.kmcnt" => Control(SWaitKmcnt),
            "s.wait.expcnt" => Control(SWaitExpcnt),
            "s.wait.bvhcnt" => Control(SWaitBvhcnt),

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
            "s.dcache.wb.vol" => Control(SDcacheWbVol),
            "buffer.wbinvl1" => Control(BufferWbinvl1),
            "buffer.wbinvl1.vol" => Control(BufferWbinvl1Vol),
            "s.getreg" => Control(SGetregB32),
            "s.getpc" => Control(SGetpcB64),
            "s.get.waveid.in.workgroup" => Control(SGetWaveidInWorkgroup),
            "s.memtime" => Control(SMemtime),
            "s.memrealtime" => Control(SMemrealtime),
            "s.sendmsg.rtn.i32" => Control(SSendmsgRtnB32),
            "s.sendmsg.rtn.i64" => Control(SSendmsgRtnB64),
            "endpgm" => Control(SEndpgm),
            "s.sendmsg" => SendMessage(SSendmsg),
            "s.sendmsghalt" => SendMessage(SSendmsghalt),
            "s.sleep.var" => Sleep,
            "s.setreg" => SetRegister,
            "wave.barrier" => Fence,
            "sched.barrier" => Schedule(SchedBarrier),
            "sched.group.barrier" => Schedule(SchedGroup),
            // Each of its strategies deals other work out among the MFMAs, as the scheduler does by itself.
            "iglp.opt" | "unreachable" | "s.prefetch.data" | "s.buffer.prefetch.data" => Hint,

            "global.load.lds" | "load.to.lds" | "raw.buffer.load.lds" | "raw.ptr.buffer.load.lds" => {
                ToShared { is_async: false }
            }
            "struct.buffer.load.lds" | "struct.ptr.buffer.load.lds" => ToShared { is_async: false },
            "global.load.async.lds" | "raw.buffer.load.async.lds" | "raw.ptr.buffer.load.async.lds" => {
                ToShared { is_async: true }
            }
            "asyncmark" => Marks(Mark),
            "wait.asyncmark" => Marks(WaitForMarks),

            _ if stem == "dead" || stem.starts_with("dead.") => Expanded(Expansion::Poison),
            "addrspacecast.nonnull" => Expanded(Expansion::Cast),
            "bitop3" => Expanded(Expansion::TruthTable),
            "ds.append" => Expanded(Expansion::CountLanes(RmwOp::Add)),
            "ds.consume" => Expanded(Expansion::CountLanes(RmwOp::Sub)),
            "flat.atomic.fmin.num" | "global.atomic.fmin.num" => Expanded(Expansion::Update(RmwOp::FMin)),
            "flat.atomic.fmax.num" | "global.atomic.fmax.num" => Expanded(Expansion::Update(RmwOp::FMax)),
            _ if let Some(op) = stem.strip_prefix("wave.reduce.") => Expanded(Expansion::Reduce(RmwOp::from_name(op)?)),
            _ if stem.starts_with("ds.gws.") => GlobalSync(spelled_like(&stem[2..], Traits::GLOBAL_SYNC)?),
            _ if stem.starts_with("dot4.") => Alu(spelled_like(stem, Traits::DOT)?),

            "make.buffer.rsrc" => MakeResource,
            "s.buffer.load" => ScalarBufferLoad,
            "global.atomic.ordered.add.b64" => OrderedAdd,
            _ if stem.starts_with("raw.") || stem.starts_with("struct.") => return Self::buffer(stem),
            _ if stem.starts_with("image.") => return Self::image(stem),
            _ if let Some(builtin) = super::cdna5::named(stem) => builtin,
            _ if ["mfma.", "smfmac.", "wmma.", "swmmac."].iter().any(|unit| stem.starts_with(unit)) => {
                Matrix(spelled_like(stem.trim_end_matches(".tied"), Traits::MATRIX)?)
            }
            _ if let Some(op) = spelled_like(stem, Traits::TUPLES) => Tuples(op),
            _ if stem.starts_with("cvt.") => Float8(spelled_like(stem, Traits::TINY_FLOATS)?),
            _ => return None,
        })
    }

    fn buffer(stem: &str) -> Option<Self> {
        let (form, rest) = stem.split_once('.')?;
        let access = match rest.strip_prefix("ptr.").unwrap_or(rest) {
            "tbuffer.load" => BufferAccess::Load(Conversion::ByArgument),
            "tbuffer.store" => BufferAccess::Store(Conversion::ByArgument),
            "atomic.buffer.load" => BufferAccess::AtomicLoad,
            other => BufferAccess::named(other.strip_prefix("buffer.")?)?,
        };
        Some(Self::Buffer { access, indexed: form == "struct" })
    }

    fn image(stem: &str) -> Option<Self> {
        let (operation, dimension) = stem.rsplit_once('.')?;
        let dimension = Dimension::named(dimension)?;
        let op = match operation.strip_prefix("image.")? {
            "load" => ImageLoad,
            "load.mip" => ImageLoadMip,
            "store" => ImageStore,
            "store.mip" => ImageStoreMip,
            "sample" => ImageSample,
            "sample.d" => ImageSampleD,
            "gather4.lz" => ImageGather4Lz,
            "sample.l" => ImageSampleL,
            "sample.lz" => ImageSampleLz,
            "getresinfo" => ImageGetResinfo,
            _ => return None,
        };
        Some(Self::Image(op, dimension))
    }
}

impl State {
    fn named(name: &str) -> Option<Self> {
        Some(match name.strip_prefix("llvm.")? {
            "read_register.i32" | "read_register.i64" => Self::ReadRegister,
            "read_volatile_register.i32" | "read_volatile_register.i64" => Self::ReadRegister,
            "write_register.i32" | "write_register.i64" => Self::WriteRegister,
            "get.fpenv.i64" => Self::GetEnvironment,
            "set.fpenv.i64" => Self::SetEnvironment,
            "get.fpmode.i32" => Self::GetMode,
            "get.rounding" | "flt.rounds" => Self::GetRounding,
            "set.rounding" => Self::SetRounding,
            _ => return None,
        })
    }
}

impl BufferAccess {
    fn named(operation: &str) -> Option<Self> {
        Some(match operation {
            "load" => Self::Load(Conversion::None),
            "load.format" => Self::Load(Conversion::ByDescriptor),
            "store" => Self::Store(Conversion::None),
            "store.format" => Self::Store(Conversion::ByDescriptor),
            "atomic.fadd" => Self::AddFloats,
            "atomic.fmin" => Self::Update([BufferAtomicMinF32, BufferAtomicMinF64]),
            "atomic.fmax" => Self::Update([BufferAtomicMaxF32, BufferAtomicMaxF64]),
            "atomic.cmpswap" => Self::CompareAndSwap,
            "atomic.swap" => Self::Update([BufferAtomicSwapB32, BufferAtomicSwapB64]),
            "atomic.add" => Self::Update([BufferAtomicAddU32, BufferAtomicAddU64]),
            "atomic.sub" => Self::Update([BufferAtomicSubU32, BufferAtomicSubU64]),
            "atomic.smin" => Self::Update([BufferAtomicMinI32, BufferAtomicMinI64]),
            "atomic.umin" => Self::Update([BufferAtomicMinU32, BufferAtomicMinU64]),
            "atomic.smax" => Self::Update([BufferAtomicMaxI32, BufferAtomicMaxI64]),
            "atomic.umax" => Self::Update([BufferAtomicMaxU32, BufferAtomicMaxU64]),
            "atomic.and" => Self::Update([BufferAtomicAndB32, BufferAtomicAndB64]),
            "atomic.or" => Self::Update([BufferAtomicOrB32, BufferAtomicOrB64]),
            "atomic.xor" => Self::Update([BufferAtomicXorB32, BufferAtomicXorB64]),
            "atomic.inc" => Self::Update([BufferAtomicIncU32, BufferAtomicIncU64]),
            "atomic.dec" => Self::Update([BufferAtomicDecU32, BufferAtomicDecU64]),
            _ => return None,
        })
    }
}
