//! The halves of a dual issue, each as the ordinary instruction that does the same. Whether two can issue together depends
//! on the banks of their registers, so [a later pass](crate::machine::dual_issue) decides that.

use warpsmith_ir::{Result, error};

use super::{Group, parse};
use crate::isa::Inst;
use crate::processor::Subtarget;

/// `None` if the line is no dual issue.
pub fn parse_dual(line: &str, subtarget: Subtarget, placeholders: &[Group]) -> Option<Result<[Inst; 2]>> {
    let (x, y) = line.split_once("::")?;
    let half = |text: &str| parse(&ordinary(text.trim())?, subtarget, placeholders);
    Some(half(x).and_then(|x| Ok([x, half(y)?])))
}

fn ordinary(half: &str) -> Result<String> {
    let (mnemonic, operands) = half.split_once(char::is_whitespace).unwrap_or((half, ""));
    let mnemonic = mnemonic.to_ascii_lowercase();
    let name = mnemonic.strip_prefix("v_dual_").ok_or_else(|| error!("`{mnemonic}` is not half of a dual issue"))?;
    Ok(if let Some(types) = name.strip_prefix("dot2acc_") {
        let result = operands.split(',').next().unwrap_or_default();
        format!("v_dot2_{types} {operands}, {result}")
    } else if name == "bitop2_b32" {
        let (operands, table) = operands.split_at(operands.find("bitop3").unwrap_or(operands.len()));
        format!("v_bitop3_b32 {operands}, 0 {table}")
    } else {
        format!("v_{name} {operands}")
    })
}
