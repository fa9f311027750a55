//! Device functions, and calls of them: direct, indirect, recursive and variadic.

use warpsmith_ir::Type;

use super::places::{GLOBAL, LOCAL, Place};
use super::values::Value;
use super::writer::join;
use super::{Function, Generator};

/// What a function needs from its callers, after the input and the output.
#[derive(Clone)]
enum Param {
    Value(Type),
    /// A pointer with at least the guarantees of this one.
    Place(Place),
    /// A copy of an object of this type, which is aligned to a word.
    ByValue(Type),
    /// How many more times the function may call itself.
    Depth,
}

/// One or two functions of the same type.
#[derive(Clone)]
pub struct Helper {
    names: Vec<String>,
    result: Type,
    has_effects: bool,
    params: Vec<Param>,
    /// The types that it reads with `va_arg`.
    extras: Vec<Type>,
}

impl Generator {
    pub fn call(&mut self) {
        let may_have_effects = self.function.output.is_some();
        let known =
            self.dice.pick_late(self.helpers.iter().filter(|helper| may_have_effects || !helper.has_effects)).cloned();
        let helper = match known {
            Some(helper) if self.dice.one_in(3) => helper,
            _ if self.can_nest() => self.write_helper(may_have_effects && !self.dice.one_in(3)),
            _ => return,
        };
        let callee = self.callee(&helper.names);
        self.call_of(&helper, &callee, &self.number(Type::I32, self.dice.below(3)));
    }

    fn callee(&mut self, names: &[String]) -> String {
        let [first, second] = names else { return names[0].clone() };
        let [first, second] = [first, second].map(|name| self.value(Type::PTR, name.clone()));
        let condition = self.condition();
        if self.dice.flip() {
            return self.select(&condition, &first, &second).name;
        }
        let table = self.fresh("@functions");
        let index = self.cast("zext", &condition, Type::I32);
        self.module_line(
            &table,
            format!("{table} = internal addrspace({GLOBAL}) constant [2 x ptr] [{first}, {second}]"),
        );
        let entry = self
            .define(Type::pointer(GLOBAL), format_args!("getelementptr ptr, ptr addrspace({GLOBAL}) {table}, {index}"));
        self.define(Type::PTR, format_args!("load ptr, {entry}")).name
    }

    /// Calls a function, if there are places in scope that it can take.
    fn call_of(&mut self, helper: &Helper, callee: &str, depth: &Value) -> Option<()> {
        let fixed = [self.function.places[0].clone()]
            .into_iter()
            .chain(self.function.output.clone().filter(|_| helper.has_effects));
        let mut arguments = Vec::from_iter(fixed.map(|place| self.in_space(&place, 0).pointer));
        for param in &helper.params {
            arguments.push(match param {
                Param::Value(ty) => self.operand(*ty),
                Param::Place(wanted) => self.place_like(wanted)?,
                Param::ByValue(ty) => {
                    let pointer =
                        self.place_like(&Place { home: None, ..self.by_value_place(String::new(), *ty, false) })?;
                    Value { name: format!("byval({}) align 4 {}", self.spell(*ty), pointer.name), ..pointer }
                }
                Param::Depth => depth.clone(),
            });
        }
        let mut signature = self.spell(helper.result);
        if !helper.extras.is_empty() {
            signature += &format!(" ({}, ...)", join(arguments.iter().map(|argument| &argument.spelled)));
            arguments.extend(helper.extras.iter().map(|&ty| self.operand(ty)));
        }
        let call = format!("call {signature} {callee}({})", join(arguments));
        if helper.result == Type::VOID {
            self.emit(call);
        } else {
            let result = self.perform(helper.result, call);
            self.publish(result);
        }
        Some(())
    }

    fn place_like(&mut self, wanted: &Place) -> Option<Value> {
        let space = wanted.pointer.ty.address_space()?;
        let serves = |place: &&Place| {
            place.size >= wanted.size
                && place.align >= wanted.align
                && place.is_writable >= wanted.is_writable
                && (space == 0 || place.home == Some(space))
        };
        let place = self.dice.pick_late(self.function.places.iter().filter(serves))?.clone();
        Some(self.in_space(&place, space).pointer)
    }

    pub fn by_value_place(&self, name: String, ty: Type, is_writable: bool) -> Place {
        // A kernel's parameter is not in local memory until it is written.
        Place { home: None, ..Place::new(self.value(Type::PTR, name), self.size(ty), 4, is_writable, LOCAL) }
    }

    fn write_helper(&mut self, has_effects: bool) -> Helper {
        let mut params = Vec::from_iter((0..self.dice.below(5)).map(|_| match self.dice.below(5) {
            0 => {
                let place = self.place();
                let home = place.pointer.ty.address_space().filter(|&space| space != 0);
                Param::Place(Place { is_writable: place.is_writable && has_effects, home, ..place })
            }
            1 => Param::ByValue(self.word_aligned_type(self.dice.within(1..=6))),
            _ => Param::Value(self.any_type()),
        }));
        if self.dice.one_in(6) && !self.is_r600 {
            params.push(Param::Depth);
        }
        // For llc, a `byval` argument is moved to another address space, which a variadic call would have to repeat.
        let may_vary = !self.suits_llc || !params.iter().any(|param| matches!(param, Param::ByValue(_)));
        let extras = if self.dice.one_in(6) && may_vary { self.dice.within(1..=4) } else { 0 };
        let helper = Helper {
            names: (0..if self.dice.one_in(5) && !self.is_r600 { 2 } else { 1 }).map(|_| self.fresh("@f")).collect(),
            result: if has_effects && self.dice.one_in(4) { Type::VOID } else { self.any_type() },
            extras: (0..extras)
                .map(|_| self.pick_type(&[Type::I32, Type::I64, Type::F64, Type::I32.vector(4)]))
                .collect(),
            has_effects,
            params,
        };
        for name in &helper.names {
            self.write_function(&helper, name);
        }
        self.helpers.push(helper.clone());
        helper
    }

    fn write_function(&mut self, helper: &Helper, name: &str) {
        let callee = self.new_function(name, helper.result);
        let caller = std::mem::replace(&mut self.function, callee);
        let mut header = Vec::new();
        let mut param = |this: &mut Self, ty, attributes: &str| {
            let name = this.fresh("%p");
            header.push(format!("{} {attributes}{name}", this.spell(ty)));
            this.value(ty, name)
        };
        let input = caller.places[0].through(param(self, Type::PTR, ""));
        self.function.places.push(input);
        self.function.output = caller
            .output
            .as_ref()
            .filter(|_| helper.has_effects)
            .map(|output| output.through(param(self, Type::PTR, "")));
        let mut depth = None;
        for kind in &helper.params {
            match kind {
                Param::Value(ty) => {
                    let value = param(self, *ty, "");
                    self.publish(value);
                }
                Param::Place(place) => {
                    let pointer = param(self, place.pointer.ty, "");
                    self.function.places.push(place.through(pointer));
                }
                Param::ByValue(ty) => {
                    let pointer = param(self, Type::PTR, &format!("byval({}) align 4 ", self.spell(*ty)));
                    self.function.places.push(self.by_value_place(pointer.name, *ty, self.dice.flip()));
                }
                Param::Depth => depth = Some(param(self, Type::I32, "")),
            }
        }
        if !helper.extras.is_empty() {
            header.push("...".into());
        }
        let linkage = self.dice.maybe(2, "internal ");
        let inlining = self.dice.maybe(2, " noinline");
        self.open_function(format!("define {linkage}{} {name}({}){inlining}", self.spell(helper.result), join(header)));

        self.read_extras(&helper.extras);
        self.scope(self.dice.within(1..=5), |this| {
            if let Some(depth) = depth {
                this.removable(|this| this.recurse(helper, name, &depth));
            }
            this.close_function();
        });
        self.function = caller;
    }

    fn read_extras(&mut self, extras: &[Type]) {
        if extras.is_empty() {
            return;
        }
        let list = self.alloca(Type::PTR, 8);
        let [start, end] =
            ["va_start", "va_end"].map(|name| self.intrinsic_call(name, &[Type::PTR], Type::VOID, &[&list]));
        self.emit(start);
        for &ty in extras {
            let extra = match self.dice.flip() && !self.is_r600 || self.suits_llc {
                true => self.read_as_clang_does(&list, ty),
                false => self.perform(ty, format_args!("va_arg {list}, {ty}")),
            };
            self.publish(extra);
        }
        self.emit(end);
    }

    /// clang steps through the buffer itself: in 4-byte slots on AMD, and at natural alignment on NVIDIA.
    fn read_as_clang_does(&mut self, list: &Value, ty: Type) -> Value {
        let align = if self.sm.is_some() { self.types.align(ty).bytes() as u32 } else { 4 };
        let mut cursor = self.perform(Type::PTR, format_args!("load ptr, {list}, align 8"));
        if align > 4 {
            let beyond = self.offset(&cursor, 1, &self.number(Type::I32, align - 1), false);
            let mask = self.number(self.types.index_type(Type::PTR), -i64::from(align));
            cursor = self.intrinsic("ptrmask", &[Type::PTR, mask.ty], Type::PTR, &[&beyond, &mask]);
        }
        let next = self.offset(&cursor, 1, &self.number(Type::I64, self.size(ty)), true);
        self.emit(format_args!("store {next}, {list}, align 8"));
        self.perform(ty, format_args!("load {ty}, {cursor}, align {align}"))
    }

    fn recurse(&mut self, helper: &Helper, name: &str, depth: &Value) {
        let is_last = self.compare_with("eq", depth, 0);
        let deeper = self.label();
        let join = self.label();
        self.branch(&is_last, &join, &deeper);
        self.begin(&deeper);
        let less = self.binary_with("sub", depth, 1);
        let known = self.function.values.len();
        self.scope(0, |this| {
            this.call_of(helper, name, &less);
            this.observe_from(known);
        });
        self.jump(&join);
        self.begin(&join);
    }

    pub fn new_function(&mut self, name: &str, result: Type) -> Function {
        self.sections += 2;
        Function::new(name, result, self.sections, self.label())
    }

    pub fn open_function(&mut self, header: String) {
        let Function { name, section, block, .. } = &self.function;
        self.line(*section, &name.clone(), format!("\n{header} {{\n{}:", &block[1..]));
    }

    pub fn close_function(&mut self) {
        self.observe_from(0);
        self.finish_with_return();
        self.line(self.function.section + 1, &self.function.name.clone(), "}".into());
    }
}
