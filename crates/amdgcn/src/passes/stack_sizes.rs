//! A wave has one stack pointer. So where the size of a stack object differs between lanes, all get the greatest.

use warpsmith_ir::{Builder, Intrinsic, Module, Op, Result, Type};

use super::divergence::Divergence;
use super::wave::Waves;
use crate::Amdgcn;

pub fn run(module: &mut Module, target: &Amdgcn) -> Result<()> {
    let mut waves = Waves::default();
    module.edit_functions(|module, function| {
        let mut allocas =
            function.collect(|node| matches!(node.op, Op::Alloca { count, .. } if !function[count].op.is_constant()));
        if allocas.is_empty() {
            return Ok(());
        }
        let divergence = Divergence::of(module, function, target.subtarget);
        allocas.retain(|&alloca| divergence.varies(function, alloca, function.operands(alloca)[0]));
        for alloca in allocas {
            let wave = waves.of(module, target, function.symbol);
            let count = function.operands(alloca)[0];
            let b = &mut Builder::before(function, &module.types, alloca);
            let operands = [b.constant(Type::I32, 0), b.resize(count, Type::I32, false)];
            let greatest =
                wave.fold(b, module, operands, |b, so_far, lane_size| b.apply(Intrinsic::UMax, &[so_far, lane_size]));
            function.operands_mut(alloca)[0] = greatest;
        }
        Ok(())
    })
}
