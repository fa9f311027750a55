//! Calls. Text repeats the type and attributes at each one, so they are interned to find the site that they share.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{
    Asm, Attributes, CallConv, CallSite, CallSiteData, Flags, InlineAsm, Op, Result, Signature, Symbol, Type, Value,
    ensure,
};

use super::Parser;
use super::attributes::{Place, Written};
use super::cursor::{lossy, unescape};
use crate::upgrade::{ALIGN_BUNDLE, CONVERGENCE_BUNDLE, Call, Rewrite, Rewritten, check_bundle};

/// One more than an index into [`State::sets`], and 0 for no attributes.
type SetId = u32;

/// A site as written: the function or result type with the result's attributes, then two words for the convention and
/// the function's attributes, and then each argument's type and attributes.
type SiteKey = [(Type, SetId)];
const FIRST_ARGUMENT: usize = 3;

#[derive(Default)]
pub struct State<'a> {
    sets: Vec<Written>,
    set_ids: FxHashMap<Written, SetId>,
    sites: FxHashMap<Box<SiteKey>, CallSite>,
    /// By text and constraints as written, and side effects.
    asms: FxHashMap<(&'a [u8], &'a [u8], bool), Asm>,
}

impl State<'_> {
    #[inline]
    fn intern(&mut self, written: Written) -> SetId {
        if written.set.is_empty() && written.groups.is_empty() {
            return 0;
        }
        self.set_ids.get(&written).copied().unwrap_or_else(|| {
            self.sets.push(written.clone());
            self.set_ids.insert(written, self.sets.len() as SetId);
            self.sets.len() as SetId
        })
    }

    fn written(&self, id: SetId) -> Option<&Written> {
        self.sets.get((id as usize).checked_sub(1)?)
    }
}

/// A symbol's address is made only if a call of it remains.
#[derive(Clone, Copy)]
enum Callee {
    Symbol(Symbol),
    Value(Value),
}

impl Parser<'_> {
    pub(super) fn call(&mut self, tail: Flags) -> Result<Option<Value>> {
        let mut token = None;
        let result = self.call_with_bundles(tail, &mut token)?;
        if let Some(token) = token {
            self.body.control_convergence(token);
        }
        Ok(result)
    }

    fn align_bundle(&mut self) -> Result<()> {
        let mut operands = SmallVec::<[Value; 3]>::new();
        self.text.expect(b'(')?;
        self.list(b')', |parser| parser.typed_operand().map(|operand| operands.push(operand)))?;
        if self.upgrader.keeps_alignments {
            self.body.assume_aligned(&operands);
        }
        Ok(())
    }

    #[inline]
    fn call_with_bundles(&mut self, tail: Flags, token: &mut Option<Value>) -> Result<Option<Value>> {
        let flags = tail | self.flags(Flags::FAST);
        let convention = self.convention()?;
        let result_attributes = self.attributes(Place::Value)?;
        let space = self.address_space()?.unwrap_or(self.upgrader.module.types.layout().program_space);
        let ty = self.ty()?;
        let result = if ty.is_function() { self.upgrader.module.types.signature(ty).result } else { ty };
        let callee = self.callee(Type::pointer(space))?;
        let rewrite =
            if let Callee::Symbol(symbol) = callee { self.upgrader.rewrite_of(symbol) } else { Rewrite::None };

        let mut key = SmallVec::<[(Type, SetId); 16]>::new();
        key.extend([(ty, self.calls.intern(result_attributes)), (Type::VOID, convention.0.into()), (Type::VOID, 0)]);
        let mut args = SmallVec::<[Value; 16]>::new();
        if rewrite == Rewrite::Dropped && self.text.peek() == b'(' {
            self.text.skip_item()?;
        } else {
            self.text.expect(b'(')?;
            self.list(b')', |parser| {
                // A `musttail` call passes on its caller's variadic arguments with `...`.
                ensure!(parser.text.peek() != b'.', "a call that forwards variadic arguments is not supported");
                let (ty, written) = parser.type_and_attributes()?;
                key.push((ty, parser.calls.intern(written)));
                args.push(match ty {
                    Type::METADATA if matches!(rewrite, Rewrite::Variable(_)) => parser.described_operand()?,
                    Type::METADATA => parser.metadata_operand()?,
                    _ => parser.operand(ty)?,
                });
                Ok(())
            })?;
        }
        let function_attributes = self.attributes(Place::Function)?;
        if self.text.eat(b'[') {
            self.list(b']', |parser| {
                let tag = parser.text.text()?;
                if *tag != *CONVERGENCE_BUNDLE {
                    check_bundle(&tag, rewrite)?;
                    if *tag == *ALIGN_BUNDLE {
                        return parser.align_bundle();
                    }
                    return parser.text.skip_item();
                }
                parser.text.expect(b'(')?;
                *token = Some(parser.typed_operand()?);
                parser.text.expect(b')')
            })?;
        }

        if let Callee::Symbol(callee) = callee
            && rewrite != Rewrite::None
        {
            let aligns = [0, 1].map(|index| self.calls.written(key.get(FIRST_ARGUMENT + index)?.1)?.set.align());
            let call = Call { callee, result, args: &args, flags, aligns };
            if let Rewritten::Done(result) = self.upgrader.rewrite_call(&mut self.body, &call)? {
                return Ok(result);
            }
        }
        key[FIRST_ARGUMENT - 1].1 = self.calls.intern(function_attributes);
        let site = self.calls.sites.get(&key[..]).copied().unwrap_or_else(|| self.new_site(&key, convention));
        let callee = match callee {
            Callee::Value(value) => value,
            Callee::Symbol(symbol) => {
                self.upgrader.declare_implicitly(symbol, self.upgrader.module.call_sites[site].ty);
                self.body.function.leaf(Type::pointer(space), Op::Symbol(symbol))
            }
        };
        args.insert(0, callee);
        Ok(Some(self.body.call(site, result, &args, flags)))
    }

    fn callee(&mut self, pointer: Type) -> Result<Callee> {
        if self.text.peek() == b'@' {
            return self.symbol_use(pointer).map(Callee::Symbol);
        }
        if !self.text.eat_word("asm") {
            return self.operand(pointer).map(Callee::Value);
        }
        let side_effects = self.text.eat_word("sideeffect");
        for ignored in ["alignstack", "inteldialect", "unwind"] {
            self.text.eat_word(ignored);
        }
        let text = self.text.raw_string()?;
        self.text.expect(b',')?;
        let constraints = self.text.raw_string()?;
        let asm = *self.calls.asms.entry((text, constraints, side_effects)).or_insert_with(|| {
            let [text, constraints] = [text, constraints].map(|raw| lossy(&unescape(raw)).into());
            self.upgrader.module.asms.push(InlineAsm { text, constraints, side_effects })
        });
        Ok(Callee::Value(self.body.function.leaf(Type::PTR, Op::Asm(asm))))
    }

    fn new_site(&mut self, key: &SiteKey, convention: CallConv) -> CallSite {
        let module = &mut self.upgrader.module;
        let args = &key[FIRST_ARGUMENT..];
        let written = |id: SetId| self.calls.written(id).cloned().unwrap_or_default();
        let mut ty = key[0].0;
        let function = written(key[FIRST_ARGUMENT - 1].1);
        if !ty.is_function() {
            let params = args.iter().map(|&(ty, _)| ty).collect();
            ty = module.types.function(Signature { result: ty, params, variadic: false });
        }
        let described = args.iter().rposition(|&(_, attributes)| attributes != 0).map_or(0, |last| last + 1);
        let params = args[..described].iter().map(|&(_, attributes)| written(attributes).set).collect();
        let attributes = Attributes { function: function.set, result: written(key[0].1).set, params };
        let site = module.call_sites.push(CallSiteData { ty, convention, attributes });
        self.attributes.of_calls.push((site, function.groups));
        self.calls.sites.insert(key.into(), site);
        site
    }
}
