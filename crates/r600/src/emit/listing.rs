//! The listing, in llc's syntax. It is for reading: nothing assembles it.

use std::fmt::{Result, Write};

use warpsmith_ir::{Module, SymbolData};

use super::{FUNCTION_ALIGNMENT, Finished, SELECT_NOTHING, Tables};
use crate::isa::{AluOp, CACHE_WINDOW, Class, WriteOp};
use crate::machine::{Inst, Op, Operand, Source};
use crate::program::{AluClause, Control, StackEffect};
use crate::schedule::{Bundle, Destination, Slot};

const BANK_SWIZZLES: [&str; 6] =
    ["", "BS:VEC_021/SCL_122", "BS:VEC_120/SCL_212", "BS:VEC_102/SCL_221", "BS:VEC_201", "BS:VEC_210"];

fn letter(select: u8) -> char {
    b"XYZW01?_"[usize::from(select)].into()
}

fn letters(selects: impl IntoIterator<Item = u8>) -> String {
    selects.into_iter().map(letter).collect()
}

/// A name that is not an identifier goes in quotes, with escapes.
fn spell(symbol: &SymbolData) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte);
    match symbol.name.as_bytes() {
        name @ [first, ..] if !first.is_ascii_digit() && name.iter().copied().all(is_plain) => symbol.name.to_string(),
        name => format!("\"{}\"", name.escape_ascii()),
    }
}

fn label(out: &mut String, symbol: &SymbolData, kind: &str) -> Result {
    let name = spell(symbol);
    if !symbol.linkage.is_local() {
        writeln!(out, "\t.globl\t{name}")?;
    }
    writeln!(out, "\t.type\t{name},@{kind}\n{name}:")
}

pub fn write(module: &Module, functions: &[Finished], tables: &Tables) -> String {
    let mut out = String::new();
    let listed = functions.iter().try_for_each(|function| function.list(&module.symbols[function.symbol], &mut out));
    listed.and_then(|()| list_tables(module, tables, &mut out)).expect("a string takes any text");
    out
}

fn list_tables(module: &Module, tables: &Tables, out: &mut String) -> Result {
    let mut end = 0;
    for (index, (symbol, range)) in tables.variables.iter().enumerate() {
        out.push_str(if index == 0 { "\t.text\n\t.p2align\t4\n.Ltables:\n" } else { "" });
        if range.start > std::mem::replace(&mut end, range.end) {
            writeln!(out, "\t.org\t.Ltables+{}", range.start)?;
        }
        label(out, &module.symbols[*symbol], "object")?;
        for line in tables.bytes[range.clone()].chunks(16) {
            writeln!(out, "\t.byte\t{}", Vec::from_iter(line.iter().map(u8::to_string)).join(", "))?;
        }
    }
    tables.pointers.iter().try_for_each(|place| writeln!(out, "\t.reloc\t.Ltables+{place}, R_AMDGPU_ABS32, .Ltables"))
}

impl Finished {
    fn list(&self, symbol: &SymbolData, out: &mut String) -> Result {
        writeln!(out, "\t.section\t.AMDGPU.config,\"\",@progbits")?;
        for word in self.configuration().iter().flatten() {
            writeln!(out, "\t.long\t{word}")?;
        }
        writeln!(out, "\t.text\n\t.p2align\t{}", FUNCTION_ALIGNMENT.ilog2())?;
        label(out, symbol, "function")?;
        let addresses = self.clause_addresses();
        let controls = || self.program.controls.iter().zip(&addresses);
        for (index, (control, &address)) in controls().enumerate() {
            writeln!(out, "\t{}", self.list_control(control, index, address))?;
        }
        if controls().len() % 2 == 1 && controls().any(|(control, _)| matches!(control, Control::Fetches { .. })) {
            writeln!(out, "\tPAD")?;
        }
        for (control, address) in controls() {
            if let Control::Fetches { insts, .. } = control {
                writeln!(out, "\tFetch clause starting at {address}:")?;
                for inst in insts {
                    writeln!(out, "\t  {}", self.list_fetch(inst))?;
                }
            }
        }
        for (control, address) in controls() {
            if let Control::Alu(clause) = control {
                writeln!(out, "\tALU clause starting at {address}:")?;
                for bundle in &clause.bundles {
                    self.list_bundle(bundle, clause, out)?;
                }
            }
        }
        writeln!(out, "\t;SQ_PGM_RESOURCES:STACK_SIZE = {}", self.program.stack_entries)
    }

    fn list_control(&self, control: &Control, index: usize, clause: usize) -> String {
        match *control {
            Control::Alu(AluClause { words, locks, effect, .. }) => {
                let name = match effect {
                    StackEffect::None => "ALU",
                    StackEffect::PushBefore => "ALU_PUSH_BEFORE",
                    StackEffect::PopAfter => "ALU_POP_AFTER",
                };
                let range = |(buffer, window): (u8, u32)| format!("CB{buffer}:{}-{}", 32 * window, 32 * window + 32);
                let [first, second] = locks.0.map(|lock| lock.map(range).unwrap_or_default());
                format!("{name} {}, @{clause}, KC0[{first}], KC1[{second}]", words - 1)
            }
            Control::Fetches { ref insts, by_vertex_cache } => {
                format!("{} {} @{clause}", if by_vertex_cache { "VTX" } else { "TEX" }, insts.len() - 1)
            }
            Control::Memory(ref inst) => self.list_memory(inst, self.ends_program(index)),
            Control::Push => format!("PUSH @{} POP:1", index + 1),
            Control::Pop => format!("POP @{} POP:1", index + 1),
            Control::Jump { target, pops } => format!("JUMP @{target} POP:{pops}"),
            Control::Else { target } => format!("ELSE @{target} POP:1"),
            Control::LoopStart { exit } => format!("LOOP_START_DX10 @{exit}"),
            Control::Break { end } => format!("LOOP_BREAK @{end}"),
            Control::LoopEnd { body } => format!("END_LOOP @{body}"),
            Control::FetchVertex => "CALL_FS".into(),
            Control::End => "CF_END".into(),
        }
    }

    fn list_memory(&self, inst: &Inst, ends: bool) -> String {
        match inst.op {
            Op::Write { op, target, channels, returns } => {
                let [index, data] = self.write_registers(inst, channels);
                let name = op.name();
                let ends = u8::from(ends);
                let channels = letters((0..4).filter(|channel| channels >> channel & 1 == 1));
                match op {
                    WriteOp::Store if returns => format!("MEM_RAT ATOMIC_XCHG_INT_RTN T{data}, T{index}.X"),
                    WriteOp::Store => format!("MEM_RAT_CACHELESS {name} T{data}.{channels}, T{index}.X, {ends}"),
                    WriteOp::StoreWords => format!("MEM_RAT_CACHELESS {name} T{data}.{channels}, T{index}.X"),
                    WriteOp::StoreTyped => format!("MEM_RAT {name} RAT({target}) T{data}, T{index}, {ends}"),
                    WriteOp::MaskedOr => format!("MEM_RAT {name} T{data}.{channels}, T{index}.X"),
                    _ => format!("MEM_RAT {name}{} T{data}, T{index}.X", if returns { "_RTN" } else { "" }),
                }
            }
            Op::Export { .. } => {
                format!("EXPORT T{}.{}", self.register(&inst.sources), letters(self.source_swizzle(inst)))
            }
            Op::StreamOut { .. } => format!("EXPORT T{}", self.register(&inst.sources)),
            _ => "WAIT_ACK".into(),
        }
    }

    fn list_fetch(&self, inst: &Inst) -> String {
        let (register, selects) = self.result_swizzle(inst);
        match inst.op {
            Op::Texture { op, resource, sampler, normalized, .. } => {
                let source = self.register(&inst.sources);
                let coordinates = letters(self.source_swizzle(inst));
                let kinds = String::from_iter((0..4).map(|axis| if normalized >> axis & 1 == 1 { 'N' } else { 'U' }));
                format!(
                    "{} T{register}.{}, T{source}.{coordinates} RID:{resource} SID:{sampler} CT:{kinds}",
                    op.name,
                    letters(selects)
                )
            }
            Op::Fetch { buffer, offset, bytes, .. } => {
                // The channel that each word goes to.
                let channel =
                    |word: u8| selects.iter().position(|&select| select == word).map_or(SELECT_NOTHING, |at| at as u8);
                let channels = letters((0..inst.results.len() as u8).map(channel));
                let address = self.list_register(&inst.sources[0]);
                format!("VTX_READ_{} T{register}.{channels}, {address}, {offset}, #{}", 8 * bytes, buffer.number())
            }
            _ => unreachable!("nothing else is in a fetch clause"),
        }
    }

    fn list_bundle(&self, bundle: &Bundle, clause: &AluClause, out: &mut String) -> Result {
        for (index, slot) in bundle.slots.iter().enumerate() {
            let suffix = if slot.destination == Destination::Queue { "_RET" } else { "" };
            write!(out, "\t  {}{suffix} {} ", slot.op.name(), if index == bundle.slots.len() - 1 { '*' } else { ' ' })?;
            self.list_destination(slot, bundle, out)?;
            for source in slot.sources() {
                write!(out, "{}, ", self.list_source(source, bundle, clause))?;
            }
            let predicate = bundle.only_if.map_or("", |wanted| if wanted { "Pred_sel_one " } else { "Pred_sel_zero " });
            writeln!(out, "{predicate}{}", BANK_SWIZZLES[usize::from(slot.bank_swizzle)])?;
        }
        for pair in bundle.literals.chunks(2) {
            writeln!(
                out,
                "\t{}, {}",
                list_literal(pair[0]),
                list_literal(pair.get(1).copied().unwrap_or(Operand::ZERO))
            )?;
        }
        Ok(())
    }

    fn list_destination(&self, slot: &Slot, bundle: &Bundle, out: &mut String) -> Result {
        let channel = letter(slot.channel);
        match (self.destination(slot.destination), slot.op.class()) {
            (Some((register, false)), _) => write!(out, "T{register}.{channel}, "),
            (Some((register, true)), _) => write!(out, "T({register} + AR.x).{channel}+, "),
            (_, Class::Test) => {
                write!(out, "{},PredicateBit (MASKED), ", if bundle.only_predicates { "Pred" } else { "ExecMask" })
            }
            _ if slot.destination == Destination::Queue => write!(out, "OQAP, "),
            _ if slot.op == AluOp::SetIndex => write!(out, "AR.x (MASKED), "),
            (_, class) if class == Class::Lds || slot.op == AluOp::Barrier => Ok(()),
            _ => write!(out, "T0.{channel} (MASKED), "),
        }
    }

    fn list_register(&self, source: &Source) -> String {
        let location = self.location(source).expect("what is read has a register");
        let register = location.register;
        let channel = letter(location.channel);
        match source.operand {
            Operand::Element(element) if element.is_indexed => format!("T({register} + AR.x).{channel}+"),
            _ => format!("T{register}.{channel}"),
        }
    }

    fn list_source(&self, source: &Source, bundle: &Bundle, clause: &AluClause) -> String {
        let plain = match source.operand {
            operand if let Some(code) = operand.inline_code() => {
                ["0.0", "1.0", "1", "-1", "0.5"][code as usize - 248].into()
            }
            Operand::Var(_) | Operand::Element(_) => self.list_register(source),
            Operand::Constant { buffer, word } => {
                format!(
                    "KC{}[{}].{}",
                    clause.lock_of(buffer, word),
                    u32::from(word) % CACHE_WINDOW / 4,
                    letter(word as u8 % 4)
                )
            }
            Operand::Queue => "OQAP".into(),
            Operand::WaveId => "HW_WAVE_ID".into(),
            Operand::EngineId => "SE_ID".into(),
            Operand::Forwarded(channel @ ..4) => format!("PV.{}", letter(channel)),
            Operand::Forwarded(_) => "PS".into(),
            literal => format!("literal.{}", letter(bundle.place_of(literal) as u8).to_ascii_lowercase()),
        };
        let sign = if source.negate { "-" } else { "" };
        let bar = if source.absolute { "|" } else { "" };
        format!("{sign}{bar}{plain}{bar}")
    }
}

/// As an integer, and as a float the way that C's `%e` prints one.
fn list_literal(literal: Operand) -> String {
    let bits = match literal {
        Operand::Table(offset) => return format!("@.Ltables{:+}", offset.cast_signed()),
        _ => literal.literal().unwrap_or(0),
    };
    let real = format!("{:.6e}", f32::from_bits(bits)).to_lowercase();
    match real.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => format!("{}({digits}e{exponent:+03})", bits.cast_signed()),
        None => format!("{}({real})", bits.cast_signed()),
    }
}
