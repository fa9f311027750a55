//! Inline assembly: its constraints say which register each operand wants, and its text becomes a template.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{Asm, InlineAsm, PrimaryMap, Result, Type, Value, bail, ensure, error};
use warpsmith_nvptx_isa::Needs;

use super::{Operands, Selector};
use crate::machine::{Class, Hole, Mnemonic, Opcode, Operand, Template, TemplateId, Ty};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Constraint {
    Register(Class),
    /// An input that starts out in this output's register.
    Tied(usize),
    Immediate,
    /// A constant as it is, and anything else in a register of its own width.
    Any,
    /// A pointer, printed as an address.
    Memory,
}

/// One piece of assembly, ready to emit. The instruction's operands are the outputs, then the inputs.
pub(super) struct Prepared {
    template: TemplateId,
    one_statement: bool,
    outputs: Vec<Class>,
    inputs: Vec<Constraint>,
}

pub(super) type Cache = FxHashMap<Asm, Rc<Prepared>>;

fn parse_constraint(code: &str) -> Result<Constraint> {
    if let Ok(output) = code.parse() {
        return Ok(Constraint::Tied(output));
    }
    // Of alternatives, a register serves any operand.
    Ok(match code.chars().find(|&letter| "bchrfldNq".contains(letter)).or(code.chars().next()) {
        Some('b') => Constraint::Register(Class::Pred),
        Some('c' | 'h') => Constraint::Register(Class::B16),
        Some('r' | 'f') => Constraint::Register(Class::B32),
        Some('l' | 'd' | 'N') => Constraint::Register(Class::B64),
        Some('q') => Constraint::Register(Class::B128),
        Some('n' | 'i' | 's') => Constraint::Immediate,
        Some('X') => Constraint::Any,
        Some('m') => Constraint::Memory,
        _ => bail!(
            "the assembly constraint `{code}` is not one of PTX's: b, c, h, r, f, l, d, q, n, i, s, m, X or an output's number"
        ),
    })
}

fn prepare(asm: &InlineAsm, templates: &mut PrimaryMap<TemplateId, Template>) -> Result<Prepared> {
    let mut outputs = Vec::new();
    let mut inputs = Vec::new();
    // For each `$N`: whether it is an output, and its place among those or among the inputs' operands.
    let mut places = Vec::new();
    let mut input_operands = 0;
    for text in asm.constraints.split(',').map(str::trim).filter(|text| !text.is_empty() && !text.starts_with('~')) {
        let constraint = parse_constraint(text.trim_start_matches(['=', '&', '*', '%']))?;
        ensure!(
            !text.contains('*') || constraint == Constraint::Memory,
            "the assembly constraint `{text}` is indirect but not `m`"
        );
        match constraint {
            Constraint::Register(class) if text.starts_with('=') => {
                places.push((constraint, true, outputs.len() as u32));
                outputs.push(class);
            }
            _ => {
                ensure!(!text.starts_with('=') || text.contains('*'), "the assembly output `{text}` is not a register");
                ensure!(
                    !matches!(constraint, Constraint::Tied(output) if output >= outputs.len()),
                    "the assembly has no output {text}"
                );
                places.push((constraint, false, input_operands));
                input_operands += if constraint == Constraint::Memory { 2 } else { 1 };
                inputs.push(constraint);
            }
        }
    }
    let hole = |number: usize| {
        let &(constraint, is_output, place) = places.get(number)?;
        let at = if is_output { place } else { outputs.len() as u32 + place };
        Some(if constraint == Constraint::Memory { Hole::Address(at) } else { Hole::Operands(at..at + 1) })
    };
    let template = parse_text(&asm.text, hole)?;
    Ok(Prepared { one_statement: template.is_one_statement(), template: templates.push(template), outputs, inputs })
}

/// LLVM's escapes: `$$`, `$N`, `${N:modifier}`, `${:uid}`, and `$(a$|b$)`, of which the first variant is ours.
fn parse_text(mut text: &str, hole: impl Fn(usize) -> Option<Hole>) -> Result<Template> {
    let mut template = Template::default();
    while let Some((before, after)) = text.split_once('$') {
        template.text.push_str(before);
        let (name, rest) = match after.strip_prefix('{') {
            Some(braced) => {
                braced.split_once('}').ok_or_else(|| error!("the assembly has a `${{` that is not closed"))?
            }
            None if after.starts_with(['$', '(', '|', ')']) => after.split_at(1),
            None => after.split_at(after.find(|c: char| !c.is_ascii_digit()).unwrap_or(after.len())),
        };
        text = rest;
        match name {
            "$" => template.text.push('$'),
            "(" | ")" => {}
            "|" => text = rest.split_once("$)").map_or("", |(_, after)| after),
            ":uid" => template.push_hole(Hole::Unique),
            ":private" => template.text.push_str("$L__"),
            ":comment" => template.text.push_str("//"),
            _ => {
                let (number, modifier) = name.split_once(':').unwrap_or((name, ""));
                let found = number.parse().ok().and_then(&hole);
                let found =
                    found.ok_or_else(|| error!("the assembly uses `${name}`, which is not one of its operands"))?;
                template.push_hole(match (modifier, found) {
                    // `r` asks for a register and `c` for a bare constant, which is how both are printed anyway.
                    ("" | "r" | "c", found) => found,
                    ("n", Hole::Operands(operands)) => Hole::Negated(operands.start),
                    _ => bail!("the assembly's operand modifier `{modifier}` is not supported here"),
                });
            }
        }
    }
    template.text.push_str(text);
    Ok(template)
}

impl Selector<'_> {
    pub(super) fn inline_assembly(&mut self, value: Value, asm: Asm, args: &[Value]) -> Result<()> {
        if !self.catalog.assembly.contains_key(&asm) {
            let prepared = prepare(&self.module.asms[asm], &mut self.catalog.templates)?;
            self.catalog.assembly.insert(asm, prepared.into());
        }
        let prepared = self.catalog.assembly[&asm].clone();
        let results: SmallVec<[Type; 8]> = match self.ty(value) {
            Type::VOID => SmallVec::new(),
            ty if ty.is_aggregate() => self.types.aggregate(ty).members().take(prepared.outputs.len() + 1).collect(),
            ty => [ty].into_iter().collect(),
        };
        ensure!(
            (results.len(), args.len()) == (prepared.outputs.len(), prepared.inputs.len()),
            "the assembly's constraints name {} outputs and {} inputs, unlike its type",
            prepared.outputs.len(),
            prepared.inputs.len()
        );
        ensure!(results.iter().all(|ty| ty.element().is_scalar()), "the assembly's outputs must be scalars or vectors");
        let is_empty = |&arg: &Value| self.types.store_size(self.ty(arg)) == 0;
        ensure!(!args.iter().any(is_empty), "an input of the assembly holds no data");

        let defs: Operands = prepared.outputs.iter().map(|&class| self.fresh(class).into()).collect();
        let mut uses = Operands::new();
        for (&arg, &constraint) in args.iter().zip(&prepared.inputs) {
            match constraint {
                Constraint::Register(class) => uses.push(self.in_one_register(arg, class)),
                Constraint::Any => {
                    ensure!(
                        self.register_count(self.ty(arg)) == 1,
                        "an assembly operand with constraint `X` must fit a register"
                    );
                    uses.push(self.source(arg));
                }
                Constraint::Memory => {
                    ensure!(self.ty(arg).is_pointer(), "an assembly operand with constraint `m` must be a pointer");
                    uses.extend(self.address(arg));
                }
                Constraint::Tied(output) => {
                    let input = self.in_one_register(arg, prepared.outputs[output]);
                    self.push(
                        Opcode::plain(Mnemonic::Mov, Ty::bits(prepared.outputs[output])),
                        &[defs[output]],
                        &[input],
                    );
                    uses.push(defs[output]);
                }
                Constraint::Immediate => uses.push(match (self.operand(arg), self.ty(arg)) {
                    (Operand::Int(bits), Type::I1) => Operand::int(bits.get() as i64 & 1),
                    (Operand::Int(_), Type::F32 | Type::F64) => self.source(arg),
                    (constant @ (Operand::Int(_) | Operand::Symbol(_)), _) => constant,
                    _ => bail!("an assembly operand with constraint `n` or `i` must be a constant"),
                }),
            }
        }
        for (_, hole) in &self.catalog.templates[prepared.template].holes {
            if let Hole::Negated(at) = *hole {
                let operand = defs.iter().chain(&uses).nth(at as usize);
                ensure!(
                    matches!(operand, Some(Operand::Int(_))),
                    "the assembly's modifier `n` needs an integer constant"
                );
            }
        }
        if prepared.outputs.contains(&Class::B128) || prepared.inputs.contains(&Constraint::Register(Class::B128)) {
            self.require(Needs::new(70, 83), "a 128-bit assembly operand")?;
        }
        let removable = !self.module.effects(self.function, value).must_stay();
        self.push(
            Opcode::Template { id: prepared.template, removable, one_statement: prepared.one_statement },
            &defs,
            &uses,
        );
        let outputs = defs.iter().zip(&prepared.outputs).zip(results);
        let row: Operands =
            outputs.flat_map(|((&register, &class), ty)| self.out_of_one_register(register, class, ty)).collect();
        self.define(value, &row);
        Ok(())
    }
}
