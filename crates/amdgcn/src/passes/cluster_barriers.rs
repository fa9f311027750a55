//! `amdgpu-lower-cluster-barriers`: a cluster's barrier counts work-groups, and not waves. So each work-group meets at its
//! own barrier first, and then the wave that came first signals the cluster's. LLVM's `AMDGPULowerIntrinsics` does the same.

use warpsmith_ir::{Builder, Module, Op, Result, Type};

use super::intrinsics::Declared;
use crate::Amdgcn;
use crate::abi::{CLUSTER_BARRIER, GROUP_BARRIER};
use crate::builtin::{Builtin, Cdna5};

const WHOLE_BARRIER: Option<Builtin> = Some(Builtin::Cdna5(Cdna5::ClusterBarrier));

pub fn run(module: &mut Module, _: &Amdgcn) -> Result<()> {
    if module.find("llvm.amdgcn.s.cluster.barrier").is_none() {
        return Ok(());
    }
    let signal_first = Declared::new(module, "s.barrier.signal.isfirst", Type::I1, &[Type::I32]);
    let signal = Declared::new(module, "s.barrier.signal", Type::VOID, &[Type::I32]);
    let wait = Declared::new(module, "s.barrier.wait", Type::VOID, &[Type::I16]);
    module.edit_functions(|module, function| {
        for call in function.collect(|node| matches!(node.op, Op::Call { .. })) {
            if Builtin::called_by(module, function, call) != WHOLE_BARRIER || function.ty(call) != Type::VOID {
                continue;
            }
            let at = |b: &mut Builder, intrinsic: Declared, ty: Type, barrier: i32| {
                let number = b.constant(ty, barrier as u128 & ((1 << ty.lane_bits()) - 1));
                intrinsic.call(b, module, &[number])
            };
            let b = &mut Builder::before(function, &module.types, call);
            let is_first = at(b, signal_first, Type::I32, GROUP_BARRIER);
            at(b, wait, Type::I16, GROUP_BARRIER);
            b.when(is_first, |b| _ = at(b, signal, Type::I32, CLUSTER_BARRIER));
            at(b, wait, Type::I16, CLUSTER_BARRIER);
            function.unlink(call);
        }
        Ok(())
    })
}
