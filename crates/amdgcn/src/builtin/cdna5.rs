//! The intrinsics that came with CDNA5, and those of RDNA4's split barriers that it builds on.

use warpsmith_ir::Effects;
use warpsmith_passes::analysis::Variation;

use super::Builtin;
use super::names::short_real;
use crate::abi::Inputs;
use crate::isa::Opcode;
use crate::isa::Opcode::*;

/// Those that belong to no older family.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Cdna5 {
    /// A cluster's id along the axis of this work-group id.
    ClusterId(Inputs),
    InCluster(InCluster),
    /// [A pass](crate::passes::cluster_barriers) builds it from the others.
    ClusterBarrier,
    /// Takes the number of the work-group's barrier or the cluster's.
    NumberedBarrier(Opcode),
    /// Takes the address of a named barrier, and perhaps how many waves it has.
    NamedBarrier(Opcode),
    LeaveBarrier,
    /// Arrives at a barrier that is a dword of LDS.
    Arrive(Opcode),
    AsyncCopy(Opcode),
    TensorCopy(Opcode),
    /// A load or a prefetch with a cache policy, and for a cluster a mask of its work-groups.
    Load(Opcode),
    /// An atomic access of 128 bytes, of which each lane has a part.
    Cooperative(Opcode),
    /// Moves values within groups of lanes, whose size is the last operand.
    PermuteGroups(Opcode),
    /// A conversion from or to the 8-bit floats that have five bits of exponent and no sign.
    E5m3(Opcode),
}

/// What a work-group knows of its cluster. An axis counts from 0.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum InCluster {
    Id(usize),
    HighestId(usize),
    FlatId,
    HighestFlatId,
}

impl Cdna5 {
    pub fn effects(self) -> Effects {
        match self {
            Self::ClusterId(_) | Self::InCluster(_) | Self::E5m3(_) => Effects::empty(),
            Self::PermuteGroups(_) => Effects::CONVERGENT,
            _ => Effects::all(),
        }
    }

    pub fn variation(self) -> Variation {
        match self {
            Self::E5m3(_) => Variation::WithOperands,
            Self::Arrive(_) | Self::Load(_) | Self::Cooperative(_) | Self::PermuteGroups(_) => Variation::PerThread,
            _ => Variation::Never,
        }
    }
}

/// The instruction whose newest name is this, with dots for its underscores.
fn with_name(stem: &str) -> Option<Opcode> {
    let is_spelled = |name: &str| name.split('_').eq(stem.split('.'));
    Opcode::ALL.iter().copied().find(|op| op.names().last().is_some_and(is_spelled))
}

pub fn named(stem: &str) -> Option<Builtin> {
    use Builtin::*;
    Some(match stem {
        "tanh" => short_real(VTanhF16, VTanhF32),
        "add.min.i32" => Dot(VAddMinI32),
        "add.min.u32" => Dot(VAddMinU32),
        "add.max.i32" => Dot(VAddMaxI32),
        "add.max.u32" => Dot(VAddMaxU32),
        "pk.add.min.i16" => Dot(VPkAddMinI16),
        "pk.add.min.u16" => Dot(VPkAddMinU16),
        "pk.add.max.i16" => Dot(VPkAddMaxI16),
        "pk.add.max.u16" => Dot(VPkAddMaxU16),
        "tanh.bf16" => Alu(VTanhBf16),
        "rcp.bf16" => Alu(VRcpBf16),
        "rsq.bf16" => Alu(VRsqBf16),
        "sqrt.bf16" => Alu(VSqrtBf16),
        "exp2.bf16" => Alu(VExpBf16),
        "log.bf16" => Alu(VLogBf16),
        "sin.bf16" => Alu(VSinBf16),
        "cos.bf16" => Alu(VCosBf16),
        "sat.pk4.i4.i8" => Alu(VSatPk4I4I8),
        "sat.pk4.u4.u8" => Alu(VSatPk4U4U8),
        "cvt.sr.pk.f16.f32" => Alu(VCvtSrPkF16F32),
        "cvt.sr.pk.bf16.f32" => Alu(VCvtSrPkBf16F32),
        "cvt.pk.f16.fp8" => Alu(VCvtPkF16Fp8),
        "cvt.pk.f16.bf8" => Alu(VCvtPkF16Bf8),
        "cvt.pk.fp8.f16" => Alu(VCvtPkFp8F16),
        "cvt.pk.bf8.f16" => Alu(VCvtPkBf8F16),
        "ds.load.tr4.b64" => TransposingLoad(DsLoadTr4B64),
        "ds.load.tr6.b96" => TransposingLoad(DsLoadTr6B96),
        "ds.load.tr8.b64" => TransposingLoad(DsLoadTr8B64),
        "ds.load.tr16.b128" => TransposingLoad(DsLoadTr16B128),
        "global.load.tr4.b64" => TransposingLoad(FlatLoadTr4B64),
        "global.load.tr6.b96" => TransposingLoad(FlatLoadTr6B96),
        "s.wait.asynccnt" => Control(SWaitAsynccnt),
        "s.wait.tensorcnt" => Control(SWaitTensorcnt),
        "s.monitor.sleep" => Control(SMonitorSleep),
        "s.setprio.inc.wg" => Control(SSetprioIncWg),
        _ => Cdna5(of_its_own(stem)?),
    })
}

fn of_its_own(stem: &str) -> Option<Cdna5> {
    use Cdna5::*;
    let axis = |name: &str| ["x", "y", "z"].iter().position(|&axis| axis == name);
    Some(match stem {
        "cluster.id.x" => ClusterId(Inputs::GROUP_X),
        "cluster.id.y" => ClusterId(Inputs::GROUP_Y),
        "cluster.id.z" => ClusterId(Inputs::GROUP_Z),
        "cluster.workgroup.flat.id" => InCluster(self::InCluster::FlatId),
        "cluster.workgroup.max.flat.id" => InCluster(self::InCluster::HighestFlatId),
        _ if let Some(name) = stem.strip_prefix("cluster.workgroup.id.") => InCluster(self::InCluster::Id(axis(name)?)),
        _ if let Some(name) = stem.strip_prefix("cluster.workgroup.max.id.") => {
            InCluster(self::InCluster::HighestId(axis(name)?))
        }

        "s.cluster.barrier" => ClusterBarrier,
        "s.barrier.signal.isfirst" => NumberedBarrier(SBarrierSignalIsfirst),
        "s.get.barrier.state" => NumberedBarrier(SGetBarrierState),
        "s.barrier.init" => NamedBarrier(SBarrierInit),
        "s.barrier.join" => NamedBarrier(SBarrierJoin),
        "s.barrier.signal.var" => NamedBarrier(SBarrierSignal),
        "s.wakeup.barrier" => NamedBarrier(SWakeupBarrier),
        "s.get.named.barrier.state" => NamedBarrier(SGetBarrierState),
        "s.barrier.leave" => LeaveBarrier,
        "ds.atomic.barrier.arrive.rtn.b64" => Arrive(DsAtomicBarrierArriveRtnB64),
        "ds.atomic.async.barrier.arrive.b64" => Arrive(DsAtomicAsyncBarrierArriveB64),

        "tensor.load.to.lds" | "tensor.load.to.lds.d2" => TensorCopy(TensorLoadToLds),
        "tensor.store.from.lds" | "tensor.store.from.lds.d2" => TensorCopy(TensorStoreFromLds),
        _ if stem.starts_with("cluster.load.async.") => AsyncCopy(with_name(stem)?),
        _ if stem.starts_with("cluster.load.") => Load(with_name(stem)?),
        _ if stem.starts_with("global.load.async.to.") || stem.starts_with("global.store.async.") => {
            AsyncCopy(with_name(stem.split_once('.')?.1)?)
        }
        _ if stem.starts_with("global.load.monitor.") || stem.starts_with("flat.load.monitor.") => {
            Load(with_name(stem.split_once('.')?.1)?)
        }
        "global.prefetch" | "flat.prefetch" => Load(FlatPrefetchB8),
        "cooperative.atomic.load.32x4B" => Cooperative(FlatLoadB32),
        "cooperative.atomic.load.16x8B" => Cooperative(FlatLoadB64),
        "cooperative.atomic.load.8x16B" => Cooperative(FlatLoadB128),
        "cooperative.atomic.store.32x4B" => Cooperative(FlatStoreB32),
        "cooperative.atomic.store.16x8B" => Cooperative(FlatStoreB64),
        "cooperative.atomic.store.8x16B" => Cooperative(FlatStoreB128),

        "permlane.bcast" => PermuteGroups(VPermlaneBcastB32),
        "permlane.up" => PermuteGroups(VPermlaneUpB32),
        "permlane.down" => PermuteGroups(VPermlaneDownB32),
        "permlane.xor" => PermuteGroups(VPermlaneXorB32),
        "permlane.idx.gen" => PermuteGroups(VPermlaneIdxGenB32),
        "cvt.f32.fp8.e5m3" => E5m3(VCvtF32Fp8),
        "cvt.pk.fp8.f32.e5m3" => E5m3(VCvtPkFp8F32),
        "cvt.sr.fp8.f32.e5m3" => E5m3(VCvtSrFp8F32),
        _ => return None,
    })
}
