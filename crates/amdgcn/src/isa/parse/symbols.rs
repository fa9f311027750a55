//! The names that stand for the immediate of a scalar instruction: `hwreg`, `sendmsg` and the `depctr_` fields. Their numbers
//! are those of LLVM's `SIDefines.h` and `AMDGPUAsmUtils.cpp`.

use super::expression::Group;
use super::expression::evaluate;
use crate::processor::Generation;

#[rustfmt::skip]
const HARDWARE_REGISTERS: [(&str, i64); 22] = [
    ("MODE", 1), ("STATUS", 2), ("TRAPSTS", 3), ("STATE_PRIV", 4), ("GPR_ALLOC", 5), ("LDS_ALLOC", 6), ("IB_STS", 7),
    ("SH_MEM_BASES", 15), ("EXCP_FLAG_PRIV", 17), ("EXCP_FLAG_USER", 18), ("TRAP_CTRL", 19), ("XCC_ID", 20),
    ("FLAT_SCR_LO", 20), ("FLAT_SCR_HI", 21), ("SCRATCH_BASE_LO", 20), ("SCRATCH_BASE_HI", 21), ("HW_ID1", 23),
    ("HW_ID2", 24), ("SCHED_MODE", 26), ("SHADER_CYCLES", 29), ("SHADER_CYCLES_LO", 29), ("SHADER_CYCLES_HI", 30),
];

/// Those of compute code that take no operation.
#[rustfmt::skip]
const MESSAGES: [(&str, i64); 8] = [
    ("INTERRUPT", 1), ("GET_DOORBELL", 10), ("RTN_GET_DOORBELL", 128), ("RTN_GET_DDID", 129), ("RTN_GET_TMA", 130),
    ("RTN_GET_REALTIME", 131), ("RTN_GET_TBA", 133), ("RTN_GET_SE_AID_ID", 135),
];

/// Each with its lowest bit and its width. A field that is left out is all ones, and waits for nothing.
#[rustfmt::skip]
const DEPENDENCE_COUNTERS: [(&str, u32, u32); 7] = [
    ("sa_sdst", 0, 1), ("va_vcc", 1, 1), ("vm_vsrc", 2, 3), ("hold_cnt", 7, 1), ("va_ssrc", 8, 1), ("va_sdst", 9, 3),
    ("va_vdst", 12, 4),
];
/// With every field all ones.
pub const NO_DEPENDENCE: i32 = 0xFF9F;

fn look_up(table: &[(&str, i64)], name: &str) -> Option<i64> {
    table.iter().find(|&&(key, _)| key == name).map(|&(_, value)| value)
}

fn hardware_register(arguments: &str, generation: Generation, placeholders: &[Group]) -> Option<i64> {
    let integer = |text: &str| evaluate(text, placeholders);
    let parts: Vec<&str> = arguments.split(',').map(str::trim).collect();
    let id = match parts[0].strip_prefix("HW_REG_").map(|name| name.trim_start_matches("WAVE_")) {
        Some("HW_ID") if generation.is_rdna() => look_up(&HARDWARE_REGISTERS, "HW_ID1"),
        Some("HW_ID") => Some(4),
        Some(name) => look_up(&HARDWARE_REGISTERS, name),
        None => integer(parts[0]),
    }?;
    let (offset, size) = match *parts {
        [_] => (0, 32),
        [_, offset, size] => (integer(offset)?, integer(size)?),
        _ => return None,
    };
    let fits = (0..64).contains(&id) && (0..32).contains(&offset) && (1..=32).contains(&size);
    fits.then(|| id | offset << 6 | (size - 1) << 11)
}

/// A number, or one of the functions that make one.
pub fn immediate(text: &str, generation: Generation, placeholders: &[Group]) -> Option<i64> {
    match text.strip_suffix(')').and_then(|call| call.split_once('(')) {
        Some(("hwreg", arguments)) => hardware_register(arguments, generation, placeholders),
        Some(("sendmsg", name)) => look_up(&MESSAGES, name.trim().strip_prefix("MSG_")?),
        _ => evaluate(text, placeholders),
    }
}

/// The immediate of `s_waitcnt_depctr` with one field set.
pub fn with_dependence(immediate: i32, name: &str, count: i64) -> Option<i32> {
    let field = name.strip_prefix("depctr_")?;
    let &(_, shift, width) = DEPENDENCE_COUNTERS.iter().find(|&&(counter, ..)| counter == field)?;
    let most = (1 << width) - 1;
    (0..=i64::from(most)).contains(&count).then(|| immediate & !(most << shift) | (count as i32) << shift)
}
