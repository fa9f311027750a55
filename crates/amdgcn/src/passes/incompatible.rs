//! `amdgpu-remove-incompatible-functions`: ROCm's device libraries keep code for other processors in functions that name
//! the features it needs, and call them behind tests of constants. Without the optimizer those calls stay, though they
//! never run. Each such function becomes a trap.

use warpsmith_ir::{Builder, Function, Intrinsic, Module, Op, Position, Result, Type};

use crate::Amdgcn;
use crate::isa::Opcode;
use crate::processor::{Features, Subtarget};
use crate::target::stated_features;

/// Whether the processor lacks a feature of LLVM's, judged by an instruction that comes with it.
fn lacks(subtarget: Subtarget, feature: &str) -> bool {
    let witness = match feature {
        "+wavefrontsize32" => return !subtarget.has(Features::WAVE32),
        "+gfx90a-insts" => return !subtarget.has(Features::UNIFIED_AGPRS),
        "+mai-insts" => return !subtarget.has(Features::MFMA),
        "+dot8-insts" => return !subtarget.has(Features::MIXED_SIGN_DOT),
        "+gfx9-insts" => Opcode::VPkAddF16,
        "+gfx10-3-insts" => Opcode::VFmaDx9ZeroF32,
        "+gfx940-insts" => Opcode::BufferInv,
        "+gfx950-insts" => Opcode::VPermlane32SwapB32,
        "+gfx10-insts" => Opcode::VPermlane16B32,
        "+gfx11-insts" => Opcode::SSendmsgRtnB32,
        "+gfx12-insts" => Opcode::SBarrierSignal,
        "+gfx1250-insts" => Opcode::SWaitXcnt,
        "+dot1-insts" | "+dot7-insts" => Opcode::VDot4U32U8,
        "+dot10-insts" => Opcode::VDot2F32F16,
        "+dot2-insts" => Opcode::VDot2I32I16,
        "+dot9-insts" => Opcode::VDot2F16F16,
        "+fp8-conversion-insts" => Opcode::VCvtF32Fp8,
        "+image-insts" => Opcode::ImageLoad,
        "+extended-image-insts" => Opcode::ImageSampleL,
        "+s-memtime-inst" => Opcode::SMemtime,
        "+s-memrealtime" => Opcode::SMemrealtime,
        "+gws" => Opcode::DsGwsInit,
        _ => return false,
    };
    !subtarget.has_instruction(witness)
}

pub fn run(module: &mut Module, target: &Amdgcn) -> Result<()> {
    for symbol in module.symbols.keys() {
        let Some(prototype) =
            module.symbols[symbol].prototype().filter(|prototype| prototype.defined && !prototype.is_kernel())
        else {
            continue;
        };
        let mut features = stated_features(prototype, target.subtarget).split(',');
        if target.processor_is_known && features.any(|feature| lacks(target.subtarget, feature)) {
            let mut body = Function::new(symbol, &module.signature(symbol).params);
            let entry = body.add_block(None);
            Builder::at(&mut body, &module.types, Position::End(entry)).intrinsic(Intrinsic::Trap, Type::VOID, &[]);
            body.terminate(entry, Op::Unreachable);
            module.bodies[symbol] = Some(body.into());
        }
    }
    Ok(())
}
