//! Inline PTX, which the PTX simulator runs.

use std::fmt::Write;

use warpsmith_ir::{InlineAsm, Type, Value};

use super::Decoder;
use crate::bits::sign_extend;
use crate::interpreter::Prepared;
use crate::interpreter::code::{Assembly, Control, Slot};
use crate::interpreter::target::Family;
use crate::ptx::Snippet;

/// A register of the assembly, with the argument that it starts as and the number of the result that it ends as.
struct Register {
    bits: u32,
    input: Option<Value>,
    output: Option<usize>,
}

fn register_name(index: usize) -> String {
    format!("%__operand{index}")
}

impl Decoder<'_> {
    pub(super) fn inline_assembly(&mut self, asm: &InlineAsm) -> Prepared<()> {
        if self.program.target.family != Family::Nvptx {
            let does_nothing = asm.text.trim().is_empty() && self.ty() == Type::VOID;
            return if does_nothing { Ok(()) } else { Err("the only inline assembly that runs is PTX".into()) };
        }
        let mut registers = Vec::<Register>::new();
        let mut spellings = Vec::new();
        let mut outputs = 0..;
        let mut inputs = 0..;
        for constraint in asm.constraints.split(',').map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('~'))
        {
            let code = constraint.trim_start_matches(['=', '&', '*', '%']);
            let name = register_name(registers.len());
            if constraint.starts_with('=') && !constraint.contains('*') {
                registers.push(Register { bits: register_bits(code)?, input: None, output: outputs.next() });
                spellings.push(name);
                continue;
            }
            let input = self.argument(inputs.next().unwrap_or_default())?;
            let ty = self.function.ty(input);
            if let Ok(tied) = code.parse::<usize>() {
                registers.get_mut(tied).ok_or_else(|| format!("the assembly has no output {tied}"))?.input =
                    Some(input);
                spellings.push(register_name(tied));
            } else if let (Some(bits), true, true) =
                (self.function.bits(input), code.starts_with(['n', 'i']), ty.is_int())
            {
                spellings
                    .push(if ty == Type::I1 { bits as i64 } else { sign_extend(bits, ty.lane_bits()) }.to_string());
            } else {
                let bits = if code.starts_with(['n', 'i', 'm']) { self.types.bits(ty) } else { register_bits(code)? };
                registers.push(Register { bits, input: Some(input), output: None });
                spellings.push(if code.starts_with('m') { format!("[{name}]") } else { name });
            }
        }
        self.assemble(&substitute(&asm.text, &spellings)?, &registers)
    }

    /// PTX in which the call's results and then its arguments are `$0` and so on, each in a register of its own width.
    pub(super) fn ptx(&mut self, text: &str) -> Prepared<()> {
        let register = |ty, input, output| Register { bits: self.types.bits(ty), input, output };
        let outputs = self.result_types().into_iter().enumerate().map(|(index, ty)| register(ty, None, Some(index)));
        let inputs = self.arguments().iter().map(|&input| register(self.function.ty(input), Some(input), None));
        let registers = Vec::from_iter(outputs.chain(inputs));
        self.assemble(&substitute(text, &Vec::from_iter((0..registers.len()).map(register_name)))?, &registers)
    }

    fn result_types(&self) -> Vec<Type> {
        /// More than any instruction has, and so a bound on an absurd result type.
        const MAX_RESULTS: usize = 1024;
        match self.ty() {
            Type::VOID => Vec::new(),
            ty if ty.is_aggregate() => self.types.aggregate(ty).members().take(MAX_RESULTS).collect(),
            ty => vec![ty],
        }
    }

    fn assemble(&mut self, text: &str, registers: &[Register]) -> Prepared<()> {
        let names = Vec::from_iter((0..registers.len()).map(register_name));
        let operands =
            Vec::from_iter(names.iter().zip(registers).map(|(name, register)| (name.as_str(), register.bits)));
        let snippet = Snippet::parse(text, &operands, self.program.target.width).map_err(|error| error.message)?;
        let mut assembly =
            Assembly { snippet, inputs: Vec::new(), outputs: Vec::new(), touches_memory: text.contains('[') };
        let result_types = self.result_types();
        let mut results = Vec::new();
        for register in registers {
            let whole = Type::int(register.bits);
            let input = register.input.map(|input| self.in_register(input, whole)).transpose()?;
            let mut output = None;
            if let Some(index) = register.output {
                let &ty = result_types.get(index).ok_or("the assembly has more outputs than the call has results")?;
                let result = if self.ty().is_aggregate() {
                    self.member(self.instruction, index as u32)?
                } else {
                    self.result()?
                };
                let slot = if ty == whole { result } else { self.temporary(whole)? };
                if ty != whole {
                    results.push((slot, whole, result, ty));
                }
                output = Some(slot);
            }
            for word in 0..register.bits.div_ceil(64) {
                assembly.inputs.push(input.map(|slot| slot.part(word, 1)));
                assembly.outputs.push(output.map(|slot| slot.part(word, 1)));
            }
        }
        self.control(Control::Assembly(Box::new(assembly)), &[], Slot::default());
        for (slot, whole, result, ty) in results {
            self.repack(&[(slot, whole)], 0, result, ty);
        }
        Ok(())
    }

    /// A slot that holds a value's bits as one integer.
    fn in_register(&mut self, value: Value, whole: Type) -> Prepared<Slot> {
        let slot = self.slot(value)?;
        let ty = self.function.ty(value);
        if ty.is_scalar() && self.types.bits(ty) == whole.lane_bits() {
            return Ok(slot);
        }
        let packed = self.temporary(whole)?;
        self.repack(&[(slot, ty)], 0, packed, whole);
        Ok(packed)
    }
}

fn register_bits(constraint: &str) -> Prepared<u32> {
    match constraint.chars().next() {
        Some('b') => Ok(1),
        Some('c' | 'h') => Ok(16),
        Some('r' | 'f') => Ok(32),
        Some('l' | 'd' | 'N') => Ok(64),
        Some('q') => Ok(128),
        _ => Err(format!("`{constraint}` is not a constraint of PTX assembly")),
    }
}

/// Expands LLVM's escapes: `$$`, `$N`, `${N:modifier}` and `${:uid}`.
fn substitute(mut text: &str, operands: &[String]) -> Prepared<String> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once('$') {
        let escape;
        (escape, text) = match after.strip_prefix('{').and_then(|braced| braced.split_once('}')) {
            Some(split) => split,
            None if after.starts_with('$') => after.split_at(1),
            None => after.split_at(after.bytes().take_while(u8::is_ascii_digit).count()),
        };
        let operand = escape.split(':').next().and_then(|number| operands.get(number.parse::<usize>().ok()?));
        let replacement = match escape {
            "$" => "$",
            ":uid" => "0",
            ":comment" => "//",
            _ => operand.ok_or_else(|| format!("the assembly uses `${escape}`, which is not one of its operands"))?,
        };
        _ = write!(expanded, "{before}{replacement}");
    }
    Ok(expanded + text)
}
