//! Intrinsics: the generic ones that are left after legalizing, and NVVM's, whose tables give a template for each.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{CastOp, Intrinsic, Op, Result, Symbol, Type, Value, bail, ensure, error, limits};
use warpsmith_nvptx_isa as isa;
use warpsmith_nvptx_isa::Needs;

use super::{Operands, Selector};
use crate::machine::{Class, Hole, Mnemonic, Opcode, Operand, Template, TemplateId, Ty, Word};
use crate::space::Space;

/// How a template wants an argument.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Wanted {
    /// It is spelled in the text already, or not at all.
    Unused,
    Address,
    Any,
    Register,
}

/// An intrinsic with given immediates, ready to emit.
struct Prepared {
    template: TemplateId,
    one_statement: bool,
    arguments: Vec<Wanted>,
    needs: Needs,
}

#[derive(Default)]
pub(super) struct Cache {
    rows: FxHashMap<Symbol, Option<Rc<isa::Intrinsic>>>,
    prepared: FxHashMap<(Symbol, SmallVec<[u64; 4]>), Rc<Prepared>>,
}

/// A `$` placeholder of the tables' templates.
enum Placeholder {
    Result(usize),
    Argument(usize, Wanted),
}

/// Splits a template into its text and placeholders.
fn scan(mut text: &str, mut visit: impl FnMut(&str, Option<Placeholder>)) {
    while let Some((before, after)) = text.split_once('$') {
        let digits = after.trim_start_matches(['r', '!']);
        let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
        let Ok(index) = digits[..digits.len() - rest.len()].parse() else {
            visit(&text[..=before.len()], None);
            text = after.strip_prefix('$').unwrap_or(after);
            continue;
        };
        text = rest;
        match (after.as_bytes()[0], before.strip_suffix('['), rest.strip_prefix(']')) {
            (b'r', ..) => visit(before, Some(Placeholder::Result(index))),
            (b'!', ..) => visit(before, Some(Placeholder::Argument(index, Wanted::Register))),
            (_, Some(before), Some(rest)) => {
                visit(before, Some(Placeholder::Argument(index, Wanted::Address)));
                text = rest;
            }
            _ => visit(before, Some(Placeholder::Argument(index, Wanted::Any))),
        }
    }
    visit(text, None);
}

impl Selector<'_> {
    pub(super) fn generic_intrinsic(&mut self, value: Value, id: Intrinsic, args: &[Value]) -> Result<()> {
        use Intrinsic::*;
        let result = match id {
            Assume | NoAliasScope | SideEffect | LifetimeStart | LifetimeEnd | DebugDeclare => return Ok(()),
            Trap | DebugTrap => {
                self.push(Opcode::Word(if id == Trap { Word::Trap } else { Word::Breakpoint }), &[], &[]);
                return Ok(());
            }
            StackRestore => return self.restore_stack(args[0]),
            StackSave => self.save_stack(value)?,
            InSpace => {
                let space = Space::numbered(self.function.bits(args[1]).unwrap_or(0) as u32)?;
                let ptr = self.register(args[0]);
                self.emit(Opcode::IsSpace(space), Class::Pred, &[ptr])
            }
            ReadCycleCounter => self.read_clock("%clock64"),
            ReadSteadyCounter => {
                self.require(Needs::new(30, 31), id)?;
                self.read_clock("%globaltimer")
            }
            _ => self
                .integer_intrinsic(id, args)
                .or_else(|| self.float_intrinsic(value, id, args))
                .ok_or_else(|| error!("{id} should have been lowered before selection"))?,
        };
        self.define(value, &[result]);
        Ok(())
    }

    fn read_clock(&mut self, register: &str) -> Operand {
        let template =
            Template { text: format!("mov.u64 , {register};"), holes: vec![("mov.u64 ".len(), Hole::Operands(0..1))] };
        let id = self.catalog.templates.push(template);
        self.emit(Opcode::Template { id, removable: false, one_statement: true }, Class::B64, &[])
    }

    pub(super) fn target_intrinsic(&mut self, value: Value, callee: Symbol, args: &[Value]) -> Result<()> {
        let name = &*self.module.symbols[callee].name;
        let Some(row) = self.intrinsic_row(callee) else { return self.special_intrinsic(value, name, args) };
        if name == "llvm.nvvm.sqrt.f" && self.ty(value) == Type::F32 && args.len() == 1 && self.ty(args[0]) == Type::F32
        {
            // The one intrinsic that follows the function's and the target's precision.
            return self.generic_intrinsic(value, Intrinsic::Sqrt, args);
        }
        let prepared = self.prepare(value, callee, &row, args).map_err(|error| error.explained(name))?;
        self.require(prepared.needs, name)?;

        let mut uses = Operands::new();
        for (&arg, &wanted) in args.iter().zip(&prepared.arguments) {
            match wanted {
                Wanted::Unused => {}
                Wanted::Address => uses.extend(self.address(arg)),
                // A handle is a name or a register, never a number.
                Wanted::Any if self.ty(arg) == Type::I64 && takes_handles(name) => {
                    uses.push(self.named_handle(arg).unwrap_or_else(|| self.register(arg)))
                }
                Wanted::Any if self.register_count(self.ty(arg)) == 1 => uses.push(self.source(arg)),
                _ => {
                    for (operand, class) in self.operands(arg).into_iter().zip(self.classes(self.ty(arg))) {
                        uses.push(self.in_register(operand, class));
                    }
                }
            }
        }
        let defs = self.define_fresh(value);
        let removable = !row.effects().must_stay();
        self.push(
            Opcode::Template { id: prepared.template, removable, one_statement: prepared.one_statement },
            &defs,
            &uses,
        );
        Ok(())
    }

    fn intrinsic_row(&mut self, callee: Symbol) -> Option<Rc<isa::Intrinsic>> {
        let look_up = || Some(isa::lookup(self.module.symbols[callee].name.strip_prefix("llvm.nvvm.")?)?.into());
        self.catalog.intrinsics.rows.entry(callee).or_insert_with(look_up).clone()
    }

    fn prepare(&mut self, call: Value, callee: Symbol, row: &isa::Intrinsic, args: &[Value]) -> Result<Rc<Prepared>> {
        let types = self.types;
        let function = self.function;
        let signature = self.module.signature(callee);
        let as_declared = signature.result == self.ty(call)
            && args.iter().map(|&arg| self.ty(arg)).eq(signature.params.iter().copied());
        ensure!(as_declared, "the call's type differs from the declaration's");
        let constant = |index: usize| function.bits(args[index]).filter(|_| row.is_immediate(index));
        if let Some(index) = (0..args.len()).find(|&index| row.is_immediate(index) && constant(index).is_none()) {
            bail!("argument {} must be a constant", index + 1);
        }
        let key = (callee, (0..args.len()).filter_map(constant).collect());
        if let Some(prepared) = self.catalog.intrinsics.prepared.get(&key) {
            return Ok(prepared.clone());
        }

        let results: Vec<Type> = match signature.result {
            Type::VOID => Vec::new(),
            ty if ty.is_aggregate() => types.aggregate(ty).members().take(limits::VECTOR_LANES as usize).collect(),
            ty => vec![ty],
        };
        let argument =
            |(index, &ty): (usize, &Type)| isa::Argument { ty, bits: types.bits(ty), constant: constant(index) };
        let spelling = row.spell(&results, &signature.params.iter().enumerate().map(argument).collect::<Vec<_>>())?;
        let (template, arguments) = self.lay_out_template(&spelling.text, &results, &signature.params);
        let one_statement = template.is_one_statement();
        let template = self.catalog.templates.push(template);
        let prepared = Rc::new(Prepared { template, one_statement, arguments, needs: spelling.needs });
        self.catalog.intrinsics.prepared.insert(key, prepared.clone());
        Ok(prepared)
    }

    /// Works out which operands of the machine instruction each placeholder stands for.
    fn lay_out_template(&mut self, text: &str, results: &[Type], params: &[Type]) -> (Template, Vec<Wanted>) {
        let mut wanted = vec![Wanted::Unused; params.len()];
        scan(text, |_, placeholder| {
            if let Some(Placeholder::Argument(index, here)) = placeholder {
                wanted[index] = if [Wanted::Unused, here].contains(&wanted[index]) { here } else { Wanted::Register };
            }
        });
        let mut starts = vec![0];
        for (&ty, wanted) in
            results.iter().map(|ty| (ty, Wanted::Register)).chain(params.iter().zip(wanted.iter().copied()))
        {
            let count = match wanted {
                Wanted::Unused => 0,
                Wanted::Address => 2,
                _ => self.register_count(ty),
            };
            starts.push(starts[starts.len() - 1] + count);
        }
        let mut template = Template::default();
        let operands = |place: usize| Hole::Operands(starts[place]..starts[place + 1]);
        scan(text, |text, placeholder| {
            template.text.push_str(&text.replace('\n', "\n\t"));
            match placeholder {
                None => {}
                Some(Placeholder::Result(index)) => template.push_hole(operands(index)),
                Some(Placeholder::Argument(index, _)) if wanted[index] == Wanted::Address => {
                    template.push_hole(Hole::Address(starts[results.len() + index]));
                }
                Some(Placeholder::Argument(index, here)) => {
                    let brackets = if here == Wanted::Address { ["[", "]"] } else { [""; 2] };
                    template.text.push_str(brackets[0]);
                    template.push_hole(operands(results.len() + index));
                    template.text.push_str(brackets[1]);
                }
            }
        });
        (template, wanted)
    }

    /// The texture, surface or sampler variable that a value is the handle of.
    fn named_handle(&self, value: Value) -> Option<Operand> {
        let callee = self.function.callee(value)?;
        let is_handle = self.module.symbols[callee].name.starts_with("llvm.nvvm.texsurf.handle");
        self.variable_at(*self.function.operands(value).last().filter(|_| is_handle)?)
    }

    fn variable_at(&self, ptr: Value) -> Option<Operand> {
        let ptr = match self.function[ptr].op {
            Op::Cast { op: CastOp::AddrSpaceCast, arg } => arg,
            _ => ptr,
        };
        let Op::Symbol(symbol) = self.function[ptr].op else { return None };
        Some(Operand::Symbol(symbol))
    }

    /// The intrinsics that are no instruction.
    fn special_intrinsic(&mut self, value: Value, name: &str, args: &[Value]) -> Result<()> {
        let short =
            name.strip_prefix("llvm.nvvm.").ok_or_else(|| error!("{name} is not an intrinsic that NVPTX has"))?;
        let last = args.last().copied().filter(|&arg| self.ty(arg).is_pointer());
        let result = match last {
            Some(variable) if short.starts_with("texsurf.handle") && self.ty(value) == Type::I64 => {
                let variable = self.variable_at(variable);
                let variable = variable.ok_or_else(|| error!("{name} needs a texture, surface or sampler variable"))?;
                // Only `mov.u64` makes a handle that can be passed around; it dies if every use names the variable.
                self.emit(Opcode::plain(Mnemonic::Mov, Ty::U64), Class::B64, &[variable])
            }
            Some(ptr) if short.starts_with("internal.addrspace.wrap") && self.ty(value).is_pointer() => {
                self.change_space(ptr, self.ty(value))?
            }
            _ if short.starts_with("compiler.warn") => return Ok(()),
            _ if short.starts_with("compiler.error") => {
                bail!("the program reaches {name}, which marks code that must not be compiled")
            }
            _ if short == "reflect" => bail!("{name} is left, since reflect is switched off"),
            _ => bail!("{name} is not an intrinsic that NVPTX has"),
        };
        self.define(value, &[result]);
        Ok(())
    }
}

fn takes_handles(name: &str) -> bool {
    matches!(name.split('.').nth(2), Some("tex" | "tld4" | "txq" | "suld" | "sust" | "suq"))
}
