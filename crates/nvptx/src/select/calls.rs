//! Calls of functions.

use super::*;
use crate::abi::Slot;

impl Selector<'_> {
    pub(super) fn call(&mut self, value: Value, site: CallSite, operands: &[Value]) -> Result<()> {
        let (module, (&callee, args)) = (self.module, operands.split_first().expect("a call has a callee"));
        let site = &module.call_sites[site];
        let named = match self.function[callee].op {
            Op::Asm(asm) => return self.inline_assembly(value, asm, args),
            Op::Symbol(symbol) if module.symbols[symbol].is_reserved() => {
                return self.target_intrinsic(value, symbol, args);
            }
            Op::Symbol(symbol) => module.symbols[symbol].prototype().map(|prototype| (symbol, prototype)),
            _ => None,
        };
        ensure!(
            named.is_none_or(|(_, prototype)| !prototype.is_kernel()),
            "a kernel cannot be called through this type"
        );
        // A function called through a type other than its own is called as any pointer is.
        let direct = named.filter(|(_, prototype)| prototype.ty == site.ty);
        let (interface, target) = match direct {
            Some((symbol, _)) => (Interface::of(module, symbol), Operand::Symbol(symbol)),
            None => (self.indirect_interface(value, site), self.register(callee)),
        };
        let declared = direct.map_or(&site.attributes, |(_, prototype)| &prototype.attributes);

        let mut passed = Vec::with_capacity(args.len());
        for (index, (&arg, &slot)) in args.iter().zip(&interface.params).enumerate() {
            let (at_call, declared) = (site.attributes.param(index), declared.param(index));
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
        let (module, (&callee, args)) =
            (self.module, self.function.list(&args).split_first().expect("a call has a callee"));
        let site = &module.call_sites[site];
        let direct = match self.function[callee].op {
            Op::Asm(_) => return SmallVec::new(),
            Op::Symbol(symbol) if module.symbols[symbol].is_reserved() => return SmallVec::new(),
            Op::Symbol(symbol) => module.symbols[symbol].prototype().filter(|prototype| prototype.ty == site.ty),
            _ => None,
        };
        let declared = direct.map_or(&site.attributes, |prototype| &prototype.attributes);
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
