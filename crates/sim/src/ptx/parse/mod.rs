//! Reads the structure of a module: directives, functions, scopes and statements.
//!
//! Each instruction goes to [`super::decode`] as soon as it is read, so there is no syntax tree. Modules that
//! follow each other in one text are linked.

mod builder;
mod constant;
mod lexer;
mod lines;
mod operand;
mod variable;

pub(super) use builder::{Builder, Symbol};
pub(super) use constant::Constant;
use lexer::{Lexer, Token};
pub(super) use operand::Operand;

use super::decode::Decoder;
use super::program::{Control, Function, Instruction, Kernel, Op, Program};
use super::types::Type;
use super::{ParseError, Parsed, order};
use crate::runtime::{AddressWidth, Memory};

/// The limit on scopes, array dimensions and parentheses.
const MAX_NESTING: usize = 256;

struct Parser<'a> {
    lexer: Lexer<'a>,
    builder: Builder<'a>,
    is_snippet: bool,
    /// How many have begun.
    modules: u32,
    /// The entry in the source map that the last `.loc` made.
    source: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Linkage {
    Private,
    Visible,
    /// The first definition stands for all.
    Weak,
    Extern,
}

impl Program {
    /// Reads, checks and decodes a PTX module.
    pub fn parse(source: &str) -> Result<Program, ParseError> {
        // The manual's default, which `.address_size` overrides.
        Parser::new(source, AddressWidth::Bits32, false).finish(Parser::module)
    }

    /// Reads bare statements as the only function of a program, with the named registers as its parameters.
    pub(super) fn parse_snippet(
        source: &str,
        registers: &[(&str, Type)],
        width: AddressWidth,
    ) -> Result<Program, ParseError> {
        Parser::new(source, width, true).finish(|parser| {
            parser.builder.open_scope()?;
            for &(name, ty) in registers {
                let place = parser.register(name, ty, 1)?;
                parser.builder.function.params.push(place);
            }
            let carry = parser.builder.implicit_slot("carry", Type::PRED);
            parser.builder.function.params.push(super::program::Place::Register { slot: carry, bits: 1 });
            parser.body(Token::End)?;
            let function = Function { name: "inline assembly".into(), ..parser.builder.take_function() };
            parser.builder.program.functions.push(function);
            Ok(())
        })
    }
}

impl<'a> Parser<'a> {
    fn new(source: &'a str, width: AddressWidth, is_snippet: bool) -> Self {
        Parser { lexer: Lexer::new(source), builder: Builder::new(source, width), is_snippet, modules: 0, source: None }
    }

    fn finish(mut self, parse: impl FnOnce(&mut Self) -> Parsed<()>) -> Result<Program, ParseError> {
        match parse(&mut self) {
            Ok(()) => Ok(self.builder.finish()),
            Err(message) => Err(ParseError { line: self.lexer.line, message }),
        }
    }

    fn module(&mut self) -> Parsed<()> {
        self.header()?;
        while self.lexer.peek() != Token::End {
            if self.lexer.peek() == Token::Dotted("version") {
                self.builder.end_module();
                self.header()?;
                continue;
            }
            let linkage = self.linkage();
            match self.lexer.take_dotted() {
                Some("entry") => self.function(true, linkage)?,
                Some("func") => self.function(false, linkage)?,
                Some("alias") => self.alias()?,
                Some("section") => self.lexer.skip_past("}")?,
                Some(directive) => self.common_directive(directive, linkage)?,
                None => return self.lexer.expected("a directive"),
            }
        }
        Ok(())
    }

    fn linkage(&mut self) -> Linkage {
        let is_extern = self.lexer.eat_dotted("extern");
        let word = ["visible", "weak", "common"].into_iter().find(|word| self.lexer.eat_dotted(word));
        match word {
            _ if is_extern => Linkage::Extern,
            Some("visible") => Linkage::Visible,
            Some(_) => Linkage::Weak,
            None => Linkage::Private,
        }
    }

    fn header(&mut self) -> Parsed<()> {
        if !self.lexer.eat_dotted("version") {
            return self.lexer.expected("`.version`, which starts a PTX module");
        }
        self.lexer.constant()?;
        if !self.lexer.eat_dotted("target") {
            return self.lexer.expected("`.target`");
        }
        self.lexer.separated(Lexer::name)?;
        let width = match self.lexer.eat_dotted("address_size").then(|| self.lexer.integer()).transpose()? {
            None | Some(32) => AddressWidth::Bits32,
            Some(64) => AddressWidth::Bits64,
            Some(other) => return Err(format!("the address size must be 32 or 64, not {other}")),
        };
        if self.modules == 0 {
            self.builder.program.image = Memory::new(width);
        } else if width != self.builder.width() {
            return Err("the modules differ in their address size".into());
        }
        self.modules += 1;
        Ok(())
    }

    /// A directive that is valid both in and outside functions.
    fn common_directive(&mut self, directive: &str, linkage: Linkage) -> Parsed<()> {
        match directive {
            "file" => self.file()?,
            "loc" => self.loc()?,
            "pragma" => self.lexer.skip_past(";")?,
            _ if self.declaration(directive, linkage)? => {}
            _ => return Err(format!("directive `.{directive}` is unknown, unsupported or out of place")),
        }
        Ok(())
    }

    fn alias(&mut self) -> Parsed<()> {
        let names = self.lexer.separated(Lexer::name)?;
        let symbols: Vec<_> = names.iter().map(|name| self.builder.module_symbol(name)).collect();
        let [Some(&Symbol::Function(alias)), Some(&Symbol::Function(target))] = symbols[..] else {
            return Err("`.alias` takes two declared functions".into());
        };
        let functions = &mut self.builder.program.functions;
        functions[alias].alias_of = functions[target].alias_of.or(Some(target));
        self.lexer.expect(";")
    }

    fn function(&mut self, is_kernel: bool, linkage: Linkage) -> Parsed<()> {
        // The name belongs to the module's scope but comes after the results, so it is found by looking ahead.
        let mut ahead = self.lexer.clone();
        if ahead.eat("(") {
            ahead.skip_past(")")?;
        }
        let name = ahead.name()?;
        let index = self.function_index(name)?;
        if linkage != Linkage::Private {
            self.builder.exported.insert(name);
        }
        self.source = None;

        self.builder.open_scope()?;
        if !is_kernel {
            self.builder.function.results = self.parameter_list(Self::function_param)?;
        }
        self.builder.function.name = self.lexer.name()?.into();
        if is_kernel {
            let params = self.parameter_list(Self::kernel_param)?;
            self.builder.function.kernel = Some(Kernel { params, ..Kernel::default() });
        } else {
            self.builder.function.params = self.parameter_list(Self::function_param)?;
        }
        self.attributes()?;

        let has_body = self.lexer.eat("{");
        if has_body {
            self.body(Token::Mark("}"))?;
        } else {
            self.lexer.expect(";")?;
            self.close_scope()?;
        }
        let function = self.builder.take_function();
        match &mut self.builder.program.functions[index] {
            earlier if earlier.code.is_empty() => *earlier = function,
            _ if has_body && linkage != Linkage::Weak => return Err(format!("`{name}` is defined twice")),
            _ => {}
        }
        Ok(())
    }

    fn function_index(&mut self, name: &'a str) -> Parsed<usize> {
        if let Some(&Symbol::Function(index)) = self.builder.module_symbol(name) {
            return Ok(index);
        }
        let index = self.builder.program.functions.len();
        self.builder.program.functions.push(Function::default());
        self.builder.declare(name, Symbol::Function(index)).map(|()| index)
    }

    fn parameter_list<T>(&mut self, parameter: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut list = Vec::new();
        if self.lexer.eat("(") {
            while !self.lexer.eat(")") {
                if !list.is_empty() {
                    self.lexer.expect(",")?;
                }
                list.push(parameter(self)?);
            }
        }
        Ok(list)
    }

    /// The directives between a function's parameters and its body.
    fn attributes(&mut self) -> Parsed<()> {
        while let Some(attribute) = self.lexer.take_dotted() {
            let numbers = match self.lexer.peek() {
                Token::Number(_) => self.lexer.separated(Lexer::integer)?,
                _ => Vec::new(),
            };
            let extents = [0, 1, 2].map(|axis| numbers.get(axis).copied().unwrap_or(1));
            match (attribute, &mut self.builder.function.kernel) {
                ("maxntid", Some(kernel)) => {
                    kernel.max_threads = Some(extents.into_iter().fold(1, u64::saturating_mul))
                }
                ("reqntid", Some(kernel)) => kernel.required_block = Some(extents),
                ("pragma", _) => self.lexer.skip_past(";")?,
                ("reqnctapercluster", Some(kernel)) => kernel.cluster_size = Some(extents),
                (
                    "noreturn" | "maxnreg" | "minnctapersm" | "maxnctapersm" | "maxclusterrank" | "explicitcluster",
                    _,
                ) => {}
                ("abi_preserve" | "abi_preserve_control", _) => {}
                _ => return Err(format!("directive `.{attribute}` is unknown, unsupported or out of place")),
            }
        }
        Ok(())
    }

    fn close_scope(&mut self) -> Parsed<()> {
        self.builder.close_scope().map_err(|error| {
            self.lexer.line = error.line;
            error.message
        })
    }

    /// Reads statements up to `end`, and closes the function's scope.
    fn body(&mut self, end: Token) -> Parsed<()> {
        while self.builder.depth() > 1 || self.lexer.peek() != end {
            if self.lexer.eat("{") {
                self.builder.open_scope()?;
            } else if self.builder.depth() > 1 && self.lexer.eat("}") {
                self.close_scope()?;
            } else if let Some(directive) = self.lexer.take_dotted() {
                self.common_directive(directive, Linkage::Private)?;
            } else if !self.lexer.eat(";") {
                self.statement()?;
            }
        }
        let line = self.lexer.next_line;
        let start = self.lexer.next_start;
        self.lexer.take();
        // Running off the end returns.
        let instruction = self.instruction(Op::Control(Control::Return), line, start);
        self.builder.function.code.push(instruction);
        self.close_scope()?;
        order::assign_ranks(&mut self.builder.function);
        Ok(())
    }

    fn statement(&mut self) -> Parsed<()> {
        let line = self.lexer.next_line;
        let start = self.lexer.next_start;
        let guard = if self.lexer.eat("@") { Some((self.lexer.eat("!"), self.lexer.name()?)) } else { None };
        let Token::Name(opcode) = self.lexer.peek() else { return self.lexer.expected("an instruction") };
        self.lexer.take();
        if guard.is_none() && self.lexer.eat(":") {
            return self.label(opcode);
        }
        let modifiers = std::iter::from_fn(|| self.lexer.take_dotted()).collect();
        let mut decoder = Decoder::new(&mut self.builder, opcode, modifiers, line)?;
        let operands = self.lexer.operands(opcode == "call")?;
        self.lexer.line = line;
        let guard = guard.map(|(negated, name)| decoder.guard(name, negated)).transpose()?;
        let op = decoder.decode(operands)?;
        let is_copy = matches!(opcode, "mov" | "selp");
        let instruction = Instruction { guard, is_copy, ..self.instruction(op, line, start) };
        self.builder.function.code.push(instruction);
        Ok(())
    }

    /// An instruction whose text has just been read, from `start` on.
    fn instruction(&self, op: Op, line: u32, start: usize) -> Instruction {
        let text = start..self.lexer.end;
        Instruction { op, guard: None, rank: 0, is_join: false, is_copy: false, line, text, source: self.source }
    }

    /// A label names the next instruction, or a list or prototype for indirect jumps and calls.
    fn label(&mut self, name: &'a str) -> Parsed<()> {
        if self.lexer.eat_dotted("branchtargets") {
            let first = self.builder.function.targets.len();
            for label in self.lexer.separated(Lexer::name)? {
                self.builder.use_label(label, self.lexer.line);
            }
            self.lexer.expect(";")?;
            self.builder.declare(name, Symbol::BranchTargets(first..self.builder.function.targets.len()))
        } else if self.lexer.eat_dotted("callprototype") || self.lexer.eat_dotted("calltargets") {
            // Every call is checked against the function that it reaches, which makes these redundant.
            self.lexer.skip_past(";")?;
            self.builder.declare(name, Symbol::CallSignature)
        } else {
            self.builder.define_label(name)
        }
    }
}
