//! One instruction as text.

use warpsmith_ir::EntityRef;

use super::body::{Body, CLASSES};
use super::prototypes::slot;
use super::text::Text;
use crate::abi::Interface;
use crate::machine::{Guard, Hole, Inst, Memory, Opcode, Operand, Template, TemplateId, ThreadScope, Ty, Variable};

fn flush(ftz: bool) -> &'static str {
    if ftz { ".ftz" } else { "" }
}

fn memory_modifiers(out: &mut Text, memory: Memory) -> &mut Text {
    out.word(memory.semantics.name()).word(memory.scope.name()).word(memory.space.name()).word(if memory.non_coherent {
        ".nc"
    } else {
        ""
    })
}

fn vector_type(out: &mut Text, lanes: usize, ty: Ty) -> &mut Text {
    if lanes > 1 {
        out.put(".v").number(lanes);
    }
    out.word(ty.name()).put(" ")
}

impl Body<'_, '_> {
    pub(super) fn instruction(&mut self, out: &mut Text, inst: &Inst) {
        let function = self.function;
        let all = self.function.operands(inst);
        let defs = function.defs(inst);
        let uses = function.uses(inst);
        out.put("\t");
        if let Some(Guard { predicate, when }) = inst.guard {
            self.operand(out.put(if when { "@" } else { "@!" }), predicate.into()).put(" ");
        }
        match inst.opcode {
            Opcode::Compute { op, rounding, ftz, ty } => {
                self.operands(out.word(op.name()).word(rounding.name()).word(flush(ftz)).word(ty.name()).put(" "), all)
            }
            Opcode::Setp { comparison, ftz, ty } => {
                self.operands(out.put("setp").word(comparison.name()).word(flush(ftz)).word(ty.name()).put(" "), all)
            }
            Opcode::Cvt { rounding, ftz, to, from } => self.operands(
                out.put("cvt").word(rounding.name()).word(flush(ftz)).word(to.name()).word(from.name()).put(" "),
                all,
            ),
            Opcode::Cvta { space, inward, ty } => self.operands(
                out.put(if inward { "cvta.to" } else { "cvta" }).word(space.name()).word(ty.name()).put(" "),
                all,
            ),
            Opcode::IsSpace(space) => self.operands(out.put("isspacep").word(space.name()).put(" "), all),
            Opcode::Pack(ty) | Opcode::Unpack(ty) => {
                self.group(out.put("mov").word(ty.name()).put(" "), defs).put(", ");
                self.group(out, uses)
            }
            Opcode::Load(memory) => {
                self.group(vector_type(memory_modifiers(out.put("ld"), memory), defs.len(), memory.ty), defs).put(", ");
                self.address(out, uses)
            }
            Opcode::Store(memory) => {
                self.address(vector_type(memory_modifiers(out.put("st"), memory), uses.len() - 2, memory.ty), uses)
                    .put(", ");
                self.group(out, &uses[2..])
            }
            Opcode::Atom(op, memory) => {
                self.operands(
                    memory_modifiers(out.put("atom"), memory).word(op.name()).word(memory.ty.name()).put(" "),
                    defs,
                )
                .put(", ");
                self.address(out, uses).put(", ");
                self.operands(out, &uses[2..])
            }
            Opcode::Fence(semantics, scope) => out.put("fence").word(semantics.name()).word(scope.name()),
            Opcode::Membar(scope) => {
                out.put("membar").put(if scope == ThreadScope::Device { ".gl" } else { scope.name() })
            }
            Opcode::Alloca(ty) => {
                self.emitter.footprint.has_dynamic_stack = true;
                self.operands(out.put("alloca").word(ty.name()).put(" "), all)
            }
            Opcode::StackSave(ty) => self.operands(out.put("stacksave").word(ty.name()).put(" "), all),
            Opcode::StackRestore(ty) => self.operands(out.put("stackrestore").word(ty.name()).put(" "), all),
            Opcode::Phi => self.operands(out.put("phi "), all),
            Opcode::Bra => self.operands(out.put(if inst.guard.is_some() { "bra " } else { "bra.uni " }), all),
            Opcode::BraIndexed => {
                self.emitter.unique += 1;
                let table = format!("$L__table{}{}", self.emitter.unique, self.emitter.suffix);
                self.operands(out.put(&table).put(": .branchtargets "), &uses[1..]).put(";\n\tbrx.idx ");
                self.operand(out, uses[0]).put(", ").put(&table)
            }
            Opcode::Word(word) => out.word(word.name()),
            Opcode::Call(call) => self.call(out, &function.calls[call as usize], uses[0]),
            Opcode::Template { id, .. } => return self.template(out, id, all),
            Opcode::BeginCall(call) => return self.declare_call_slots(out, &function.calls[call as usize]),
            Opcode::EndCall => {
                out.put("}\n");
                return;
            }
        }
        .put(";\n");
    }

    #[inline]
    pub(super) fn operand<'t>(&mut self, out: &'t mut Text, operand: Operand) -> &'t mut Text {
        match operand {
            // Nothing defines it, so it is the undefined register of its class.
            Operand::Reg(reg) if self.names[reg.index()].is_empty() => {
                out.put(CLASSES[self.function.classes[reg] as usize].1).put("0")
            }
            Operand::Reg(reg) => out.short(&self.names[reg.index()]),
            Operand::Int(bits) => out.number(bits.get() as i64),
            Operand::F32(bits) => out.put("0f").hex(bits.into(), 8),
            Operand::F64(bits) => out.put("0d").hex(bits.get(), 16),
            Operand::Label(label) => out.put("$L__BB").number(label.index()).put(self.emitter.suffix),
            Operand::Variable(variable) => self.variable(out, variable),
            Operand::Symbol(symbol) => {
                self.emitter.reference(out, symbol);
                out
            }
        }
    }

    fn variable<'t>(&self, out: &'t mut Text, variable: Variable) -> &'t mut Text {
        match variable {
            Variable::Param(index) => out.put(self.emitter.name(self.function.symbol)).put("_param_").number(index),
            Variable::Result => out.put("func_retval0"),
            Variable::Argument(index) => out.put("param").number(index),
            Variable::CallResult => out.put("retval0"),
            Variable::Frame => out.put("__local_depot").number(self.emitter.frame_number(self.function.symbol)),
        }
        .put(self.emitter.suffix)
    }

    fn operands<'t>(&mut self, out: &'t mut Text, operands: &[Operand]) -> &'t mut Text {
        out.list(", ", operands, |out, &operand| _ = self.operand(out, operand))
    }

    /// One operand, or several in braces.
    fn group<'t>(&mut self, out: &'t mut Text, operands: &[Operand]) -> &'t mut Text {
        if let [only] = *operands { self.operand(out, only) } else { self.operands(out.put("{"), operands).put("}") }
    }

    /// The base and offset that `operands` starts with.
    fn address<'t>(&mut self, out: &'t mut Text, operands: &[Operand]) -> &'t mut Text {
        self.operand(out.put("["), operands[0]);
        if operands[1] != Operand::int(0) {
            self.operand(out.put("+"), operands[1]);
        }
        out.put("]")
    }

    fn template(&mut self, out: &mut Text, id: TemplateId, operands: &[Operand]) {
        let Template { text, holes } = &self.templates[id];
        let mut printed = 0;
        self.emitter.unique += 1;
        for &(at, ref hole) in holes {
            out.put(&text[std::mem::replace(&mut printed, at)..at]);
            match *hole {
                Hole::Operands(ref range) => self.operands(out, &operands[range.start as usize..range.end as usize]),
                Hole::Address(base) => self.address(out, &operands[base as usize..]),
                Hole::Negated(at) => match operands[at as usize] {
                    Operand::Int(bits) => out.number((bits.get() as i64).wrapping_neg()),
                    _ => unreachable!("selection has checked that it is an integer"),
                },
                Hole::Unique => out.number(self.emitter.unique),
            };
        }
        out.put(&text[printed..]).put("\n");
    }

    fn declare_call_slots(&mut self, out: &mut Text, interface: &Interface) {
        out.put("{\n");
        let arguments = interface.params.iter().zip(0..).map(|(&passed, index)| (passed, Variable::Argument(index)));
        for (passed, variable) in arguments.chain(interface.result.map(|passed| (passed, Variable::CallResult))) {
            slot(out.put("\t"), passed, |out| _ = self.variable(out, variable));
            out.put(";\n");
        }
    }

    fn call<'t>(&mut self, out: &'t mut Text, interface: &Interface, callee: Operand) -> &'t mut Text {
        let indirect = callee.reg().is_some();
        let unnamed = |out: &mut Text, &passed| slot(out, passed, |out| _ = out.put("_"));
        if indirect {
            self.emitter.unique += 1;
            self.emitter.footprint.has_dynamic_stack = true;
            out.put("prototype_").number(self.emitter.unique).put(self.emitter.suffix).put(" : .callprototype (");
            out.list("", &interface.result, unnamed).put(") _ (").list(", ", &interface.params, unnamed).put(");\n\t");
        }
        out.put(if indirect { "call " } else { "call.uni " });
        if interface.result.is_some() {
            self.variable(out.put("("), Variable::CallResult).put("), ");
        }
        self.operand(out, callee).put(", (");
        out.list(", ", 0..interface.params.len() as u32, |out, index| {
            _ = self.variable(out, Variable::Argument(index))
        })
        .put(")");
        if indirect {
            out.put(", prototype_").number(self.emitter.unique).put(self.emitter.suffix);
        }
        out
    }
}
