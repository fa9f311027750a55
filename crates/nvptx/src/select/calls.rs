//! Calls of functions.

use smallvec::SmallVec;
use warpsmith_ir::{
    Align, Asm, Attributes, CallSite, CallSiteData, KnownKind, Marker, Node, Op, Pointee, Result, Symbol, Value, ensure,
};

use super::Selector;
use crate::abi::{Interface, Slot};
use crate::machine::{Opcode, Operand, Variable};

/// What a call becomes.
enum Callee<'a> {
    Assembly(Asm),
    Intrinsic(Symbol),
    /// A real call, by name if it is `direct`, whose arguments are passed as `declared`.
    Function {
        direct: Option<Symbol>,
        declared: &'a Attributes,
    },
}

impl<'a> Selector<'a> {
    fn classify(&self, callee: Value, site: &'a CallSiteData) -> Callee<'a> {
        let symbols = &self.module.symbols;
        match self.function[callee].op {
            Op::Asm(asm) => Callee::Assembly(asm),
            Op::Symbol(symbol) if symbols[symbol].is_reserved() => Callee::Intrinsic(symbol),
            // A function called through a type other than its own is called as any pointer is.
            Op::Symbol(symbol)
                if let Some(prototype) = symbols[symbol].prototype().filter(|prototype| prototype.ty == site.ty) =>
            {
                Callee::Function { direct: Some(symbol), declared: &prototype.attributes }
            }
            _ => Callee::Function { direct: None, declared: &site.attributes },
        }
    }

    pub(super) fn call(&mut self, value: Value, site: CallSite, operands: &[Value]) -> Result<()> {
        let module = self.module;
        let (&callee, args) = operands.split_first().expect("a call has a callee");
        let site = &module.call_sites[site];
        let (direct, declared) = match self.classify(callee, site) {
            Callee::Assembly(asm) => return self.inline_assembly(value, asm, args),
            Callee::Intrinsic(symbol) => return self.target_intrinsic(value, symbol, args),
            Callee::Function { direct, declared } => (direct, declared),
        };
        let named = self.function.callee(value).and_then(|symbol| module.symbols[symbol].prototype());
        ensure!(named.is_none_or(|prototype| !prototype.is_kernel()), "a kernel cannot be called through this type");
        let (interface, target) = match direct {
            Some(symbol) => (Interface::of(module, symbol), Operand::Symbol(symbol)),
            None => (self.indirect_interface(value, site), self.register(callee)),
        };

        let mut passed = Vec::with_capacity(args.len());
        for (index, (&arg, &slot)) in args.iter().zip(&interface.params).enumerate() {
            let at_call = site.attributes.param(index);
            let declared = declared.param(index);
            passed.push(match declared.pointee(Pointee::ByVal) {
                Some(ty) => {
                    let align = at_call.align().or(declared.align()).unwrap_or(self.types.align(ty));
                    self.chunks_at(arg, self.types.size(ty), align, slot)?
                }
                None => self.chunks_of(arg, slot, if at_call.has(Marker::SignExt) { at_call } else { declared }),
            });
        }
        let number = self.machine.calls.len() as u32;
        self.push(Opcode::BeginCall(number), &[], &[]);
        for ((chunks, &slot), index) in passed.iter().zip(&interface.params).zip(0..) {
            self.send(chunks, Variable::Argument(index), slot);
        }
        self.push(Opcode::Call(number), &[], &[target]);
        match interface.result {
            Some(slot) => self.receive(value, Variable::CallResult, slot),
            None => self.define(value, &[]),
        }
        self.push(Opcode::EndCall, &[], &[]);
        self.machine.calls.push(interface);
        Ok(())
    }

    /// The arguments that [`Self::call`] copies from memory, if this is a call.
    pub(super) fn copied_arguments(&self, node: &Node) -> SmallVec<[Value; 4]> {
        let Op::Call { site, args } = node.op else { return SmallVec::new() };
        let (&callee, args) = self.function.list(&args).split_first().expect("a call has a callee");
        let Callee::Function { declared, .. } = self.classify(callee, &self.module.call_sites[site]) else {
            return SmallVec::new();
        };
        (0..args.len())
            .filter(|&index| declared.param(index).pointee(Pointee::ByVal).is_some())
            .map(|index| args[index])
            .collect()
    }

    /// The call's own attributes give the slots, and old front ends add alignments in `!callalign`.
    fn indirect_interface(&self, call: Value, site: &CallSiteData) -> Interface {
        let mut interface = Interface::new(self.types, site.ty, &site.attributes, false);
        let metadata = &self.module.metadata;
        let listed = metadata
            .attached(self.function.attachments(call), KnownKind::CallAlign)
            .map_or(&[][..], |md| metadata.items(md));
        for entry in listed.iter().filter_map(|&item| self.module.metadata_number(item?)) {
            let slot = match (entry >> 16) as usize {
                0 => interface.result.as_mut(),
                position => interface.params.get_mut(position - 1),
            };
            if let (Some(Slot::Bytes { align, .. }), Some(stated)) = (slot, Align::new(entry & 0xFFFF)) {
                *align = stated;
            }
        }
        interface
    }
}
