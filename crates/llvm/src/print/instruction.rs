//! Instructions, without their metadata. Nothing here assumes that they are valid.

use warpsmith_ir::{Access, Block, Flags, Node, Op, Ordering, POISON_LANE, Scope, Type, Value};

use super::Printer;
use super::names::Locals;
use crate::export::math_flags;
use crate::spelling::{ADDRESS_FLAGS, FLAGS, binary_flags, cast_flags};

impl Printer<'_> {
    pub(super) fn instruction(&mut self, locals: &Locals, value: Value) {
        let function = locals.function;
        let Node { op, ty, flags } = function[value];
        let operands = function.operands(value);
        if !op.is_instruction() {
            return self.typed_operand(locals, value);
        }
        if ty != Type::VOID {
            put!(self, "%{} = ", locals.values[value]);
        }
        match op {
            Op::Binary { op, args } => {
                self.opcode(op.name(), flags & binary_flags(op));
                self.operand_pair(locals, args);
            }
            Op::ICmp { pred, args } => {
                self.opcode("icmp", flags & Flags::SAMESIGN);
                put!(self, "{pred} ");
                self.operand_pair(locals, args);
            }
            Op::FCmp { pred, args } => {
                self.opcode("fcmp", flags & Flags::FAST);
                put!(self, "{pred} ");
                self.operand_pair(locals, args);
            }
            Op::Cast { op, .. } => {
                self.simple(locals, op.name(), flags & cast_flags(op), operands);
                self.text(" to ");
                self.ty(ty);
            }
            Op::FNeg(_) => self.simple(locals, "fneg", flags & Flags::FAST, operands),
            Op::Select(_) => self.simple(locals, "select", math_flags(&function[value]), operands),
            Op::Freeze(_) => self.simple(locals, "freeze", Flags::empty(), operands),
            Op::PtrAdd { stride, .. } => {
                self.opcode("getelementptr", flags & ADDRESS_FLAGS);
                if stride == 1 {
                    self.text("i8, ")
                } else {
                    put!(self, "[{stride} x i8], ")
                }
                self.typed_operands(locals, operands);
            }
            Op::ExtractElement(_) => self.simple(locals, "extractelement", Flags::empty(), operands),
            Op::InsertElement(_) => self.simple(locals, "insertelement", Flags::empty(), operands),
            Op::Shuffle { mask, .. } => {
                self.simple(locals, "shufflevector", Flags::empty(), operands);
                self.shuffle_mask(function.words(mask));
            }
            Op::ExtractValue { index, .. } | Op::InsertValue { index, .. } => {
                self.simple(
                    locals,
                    if operands.len() == 1 { "extractvalue" } else { "insertvalue" },
                    Flags::empty(),
                    operands,
                );
                put!(self, ", {index}");
            }
            Op::Alloca { allocated, count, align } => {
                self.text("alloca ");
                self.ty(allocated);
                if (function.ty(count), function.bits(count)) != (Type::I32, Some(1)) {
                    self.text(", ");
                    self.typed_operand(locals, count);
                }
                put!(self, ", align {align}");
                if let Some(space @ 1..) = ty.address_space() {
                    put!(self, ", addrspace({space})");
                }
            }
            Op::Load { access, .. }
            | Op::Store { access, .. }
            | Op::AtomicRmw { access, .. }
            | Op::CmpXchg { access, .. } => {
                self.access(locals, value, access);
            }
            Op::Fence { ordering, scope } => {
                self.text("fence");
                self.ordering(ordering, scope);
            }
            Op::VaArg(_) => {
                self.simple(locals, "va_arg", Flags::empty(), operands);
                self.text(", ");
                self.ty(ty);
            }
            Op::Phi(_) => self.phi(locals, value),
            Op::Jump(target) => put!(self, "br label %{}", locals.blocks[target]),
            Op::Branch { targets, .. } => {
                self.simple(locals, "br", Flags::empty(), operands);
                for &target in &targets {
                    put!(self, ", label %{}", locals.blocks[target]);
                }
            }
            Op::Switch { .. } => self.switch(locals, operands, function.targets_of(&function[value])),
            Op::Return(_) => self.simple(locals, "ret", Flags::empty(), operands),
            Op::ReturnVoid => self.text("ret void"),
            Op::Unreachable => self.text("unreachable"),
            _ => self.call(locals, value),
        }
    }

    /// With its flags and a space.
    pub(super) fn opcode(&mut self, name: &str, mut flags: Flags) {
        if flags.contains(Flags::INBOUNDS) {
            flags |= Flags::NUSW;
        }
        put!(self, "{name} ");
        for (word, flag) in FLAGS {
            if flags.contains(flag) {
                flags -= flag;
                put!(self, "{word} ");
            }
        }
    }

    fn simple(&mut self, locals: &Locals, name: &str, flags: Flags, operands: &[Value]) {
        self.opcode(name, flags);
        self.typed_operands(locals, operands);
    }

    fn typed_operands(&mut self, locals: &Locals, operands: &[Value]) {
        self.separated(operands, |printer, &operand| printer.typed_operand(locals, operand));
    }

    fn operand_pair(&mut self, locals: &Locals, [first, second]: [Value; 2]) {
        self.typed_operand(locals, first);
        self.text(", ");
        self.operand(locals, second);
    }

    fn shuffle_mask(&mut self, lanes: &[u32]) {
        put!(self, ", <{} x i32> ", lanes.len());
        if lanes.iter().all(|&lane| lane == 0) {
            return self.text("zeroinitializer");
        }
        self.text("<");
        self.separated(lanes, |printer, &lane| {
            if lane == POISON_LANE { printer.text("i32 poison") } else { put!(printer, "i32 {lane}") }
        });
        self.text(">");
    }

    fn access(&mut self, locals: &Locals, value: Value, access: Access) {
        let Node { op, ty, flags } = locals.function[value];
        let is_atomic = access.ordering.is_atomic();
        self.text(match op {
            Op::Load { .. } => {
                if is_atomic {
                    "load atomic "
                } else {
                    "load "
                }
            }
            Op::Store { .. } => {
                if is_atomic {
                    "store atomic "
                } else {
                    "store "
                }
            }
            Op::AtomicRmw { .. } => "atomicrmw ",
            _ => {
                if flags.contains(Flags::WEAK) {
                    "cmpxchg weak "
                } else {
                    "cmpxchg "
                }
            }
        });
        self.word_if(flags.contains(Flags::VOLATILE), "volatile");
        match op {
            Op::Load { .. } => {
                self.ty(ty);
                self.text(", ");
            }
            Op::AtomicRmw { op, .. } => put!(self, "{op} "),
            _ => {}
        }
        self.typed_operands(locals, locals.function.operands(value));
        if is_atomic {
            self.ordering(access.ordering, access.scope);
        }
        if let Op::CmpXchg { failure, .. } = op {
            put!(self, " {failure}");
        }
        put!(self, ", align {}", access.align);
    }

    fn ordering(&mut self, ordering: Ordering, scope: Scope) {
        if scope != Scope::System {
            put!(self, " syncscope(\"{scope}\")");
        }
        put!(self, " {ordering}");
    }

    fn phi(&mut self, locals: &Locals, phi: Value) {
        let function = locals.function;
        self.opcode("phi", math_flags(&function[phi]));
        self.ty(function.ty(phi));
        self.text(" ");
        let sources = function.block_of(phi).map_or(&[][..], |block| function.predecessors(block));
        // The order of edges depends on how they were made; that of blocks is the same after reading the text back.
        let mut inputs: Vec<_> = function.operands(phi).iter().zip(sources).collect();
        inputs.sort_by_key(|&(_, &source)| locals.positions[source]);
        self.separated(inputs, |printer, (&input, &source)| {
            printer.text("[ ");
            printer.operand(locals, input);
            put!(printer, ", %{} ]", locals.blocks[source]);
        });
    }

    fn switch(&mut self, locals: &Locals, values: &[Value], targets: &[Block]) {
        self.text("switch ");
        for (index, (&value, &target)) in values.iter().zip(targets).enumerate() {
            self.text(if index == 0 {
                ""
            } else if self.is_brief {
                " "
            } else {
                "\n    "
            });
            self.typed_operand(locals, value);
            put!(self, ", label %{}{}", locals.blocks[target], if index == 0 { " [" } else { "" });
        }
        self.text(if self.is_brief { " ]" } else { "\n  ]" });
    }
}
