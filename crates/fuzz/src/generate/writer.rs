//! Adds lines to the listing, and records how they can be cut out again.

use std::fmt::Display;

use warpsmith_ir::{Type, TypeKind};

use super::Generator;
use super::values::Value;
use crate::listing::{Cut, Line};

/// Declarations and variables come first.
const MODULE_SECTION: usize = 0;

pub fn join(items: impl IntoIterator<Item = impl Display>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

/// A phi whose inputs are not all known yet.
pub struct Phi {
    pub value: Value,
    line: usize,
}

impl Generator {
    /// A name that nothing in the module has yet.
    pub fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    pub fn line(&mut self, section: usize, owner: &str, text: String) {
        self.listing.lines.push(Line { section, owner: owner.into(), text });
    }

    /// A line outside all functions, which is needed as long as `name` is.
    pub fn module_line(&mut self, name: &str, text: String) {
        self.line(MODULE_SECTION, name, text);
    }

    /// An instruction that is needed as long as `owner` is.
    pub fn owned_by(&mut self, owner: &str, instruction: impl Display) {
        self.line(self.function.section + 1, owner, format!("  {instruction}"));
    }

    /// An instruction that has an effect, or ends a block.
    pub fn emit(&mut self, instruction: impl Display) {
        self.owned_by(&self.function.name.clone(), instruction);
    }

    /// An instruction that is needed only for its result.
    pub fn define(&mut self, ty: Type, expression: impl Display) -> Value {
        let name = self.fresh("%v");
        self.owned_by(&name, format_args!("{name} = {expression}"));
        self.value(ty, name)
    }

    /// An instruction that has an effect as well as a result.
    pub fn perform(&mut self, ty: Type, expression: impl Display) -> Value {
        let name = self.fresh("%v");
        self.emit(format_args!("{name} = {expression}"));
        self.value(ty, name)
    }

    pub fn label(&mut self) -> String {
        self.fresh("%b")
    }

    pub fn begin(&mut self, label: &str) {
        self.line(self.function.section + 1, &self.function.name.clone(), format!("{}:", &label[1..]));
        self.function.block = label.into();
    }

    /// Ends the block, and returns its label.
    pub fn jump(&mut self, target: &str) -> String {
        self.emit(format_args!("br label {target}"));
        self.function.block.clone()
    }

    /// Ends the block, and returns its label.
    pub fn branch(&mut self, condition: &Value, yes: &str, no: &str) -> String {
        self.emit(format_args!("br {condition}, label {yes}, label {no}"));
        self.function.block.clone()
    }

    pub fn open_phi(&mut self, ty: Type) -> Phi {
        Phi { line: self.listing.lines.len(), value: self.define(ty, format!("phi {}", self.spell(ty))) }
    }

    pub fn add_input(&mut self, phi: &Phi, input: &Value, block: &str) {
        let text = &mut self.listing.lines[phi.line].text;
        *text += &format!("{} [ {}, {block} ]", if text.ends_with(&phi.value.spelled) { "" } else { "," }, input.name);
    }

    pub fn phi<'a>(&mut self, ty: Type, inputs: impl IntoIterator<Item = (&'a Value, &'a String)>) -> Value {
        let phi = self.open_phi(ty);
        for (input, block) in inputs {
            self.add_input(&phi, input, block);
        }
        phi.value
    }

    /// Declares `llvm.NAME` for these overloaded types, and spells a call of it.
    pub fn intrinsic_call(&mut self, name: &str, overloads: &[Type], result: Type, arguments: &[&Value]) -> String {
        let callee =
            format!("@llvm.{name}{}", String::from_iter(overloads.iter().map(|&ty| format!(".{}", mangle(ty)))));
        let result = self.spell(result);
        if self.declared.insert(callee.clone()) {
            let params = join(arguments.iter().map(|argument| &argument.spelled));
            self.module_line(&callee, format!("declare {result} {callee}({params})"));
        }
        format!("call {result} {callee}({})", join(arguments))
    }

    pub fn intrinsic(&mut self, name: &str, overloads: &[Type], result: Type, arguments: &[&Value]) -> Value {
        let call = self.intrinsic_call(name, overloads, result, arguments);
        self.define(result, call)
    }

    /// An intrinsic that is overloaded on its first argument, and gives the same type.
    pub fn apply(&mut self, name: &str, arguments: &[&Value]) -> Value {
        self.intrinsic(name, &[arguments[0].ty], arguments[0].ty, arguments)
    }

    /// Writes something that can be cut out whole, with constants for the values that it leaves in scope.
    pub fn removable(&mut self, write: impl FnOnce(&mut Self)) {
        self.replaceable(|this| {
            write(this);
            None
        });
    }

    /// Like [`Self::removable`], for something that also leaves a pointer: `write` gives its name and a substitute.
    pub fn replaceable(&mut self, write: impl FnOnce(&mut Self) -> Option<(String, String)>) {
        let start = self.listing.lines.len();
        let block = self.function.block.clone();
        let known = self.function.values.len();
        let mut renames = Vec::from_iter(write(self));
        let values = &self.function.values[known..];
        renames.extend(values.iter().map(|candidate| (candidate.value.name.clone(), candidate.substitute.clone())));
        if self.function.block != block {
            renames.push((self.function.block.clone(), block));
        }
        self.listing.cuts.push(Cut {
            lines: start..self.listing.lines.len(),
            section: self.function.section + 1,
            renames,
        });
    }
}

fn mangle(ty: Type) -> String {
    match ty.kind() {
        TypeKind::Vector(element, lanes) => format!("v{lanes}{}", mangle(element)),
        TypeKind::Pointer(space) => format!("p{space}"),
        _ if ty == Type::BF16 => "bf16".into(),
        TypeKind::Float(kind) => format!("f{}", kind.bits()),
        _ => ty.to_string(),
    }
}
