//! Calls.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{CallConv, CallSite, CallSiteData, Flags, Result, Type, Value, ensure};

use super::codes::call::{HAS_MATH_FLAGS, HAS_TYPE, MUST_TAIL, TAIL};
use super::codes::{math_flags, unknown};
use super::stream::Fields;
use super::{Reader, malformed};
use crate::upgrade::{ALIGN_BUNDLE, CONVERGENCE_BUNDLE, Call, Rewrite, Rewritten, TermKind, check_bundle};

pub struct State {
    sites: FxHashMap<SiteKey, CallSite>,
    bundle_tags: Vec<String>,
    /// The tags of the bundles that have come since the last call, and belong to the next.
    bundles: Vec<u64>,
    /// The same for the convergence token.
    token: Option<Value>,
    /// And for the operands of `align` bundles.
    alignments: Vec<SmallVec<[Value; 3]>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SiteKey {
    attributes: u64,
    type_id: u64,
    convention: CallConv,
    arguments: usize,
}

impl State {
    pub fn new(bundle_tags: Vec<String>) -> Self {
        Self { sites: FxHashMap::default(), bundle_tags, bundles: Vec::new(), token: None, alignments: Vec::new() }
    }

    fn check_bundles(&mut self, callee: Rewrite) -> Result<()> {
        while let Some(tag) = self.bundles.pop() {
            check_bundle(self.bundle_tags.get(tag as usize).ok_or_else(|| unknown("operand bundle", tag))?, callee)?;
        }
        Ok(())
    }
}

impl Reader<'_> {
    pub(super) fn bundle(&mut self, mut fields: Fields) -> Result<()> {
        let tag = fields.next()?;
        if self.calls.bundle_tags.get(tag as usize).is_some_and(|tag| tag == CONVERGENCE_BUNDLE) {
            self.calls.token = Some(self.typed_operand(&mut fields)?);
        } else {
            self.calls.bundles.push(tag);
        }
        if self.calls.bundle_tags.get(tag as usize).is_some_and(|tag| tag == ALIGN_BUNDLE) {
            let mut operands = SmallVec::<[Value; 3]>::new();
            while !fields.is_empty() {
                operands.push(self.typed_operand(&mut fields)?);
            }
            self.calls.alignments.push(operands);
        }
        Ok(())
    }

    pub(super) fn call(&mut self, fields: &mut Fields) -> Result<Option<Value>> {
        let attributes = fields.next()?;
        let bits = fields.next()? as u32;
        let mut flags = if bits & HAS_MATH_FLAGS != 0 { math_flags(fields.next()?) } else { Flags::empty() };
        flags.set(Flags::TAIL, bits & (TAIL | MUST_TAIL) != 0);
        flags.set(Flags::MUST_TAIL, bits & MUST_TAIL != 0);
        ensure!(bits & HAS_TYPE != 0, "a call from before LLVM 3.7, without its type, is not supported");
        self.controlled_call(fields, attributes, (bits >> 1).into(), flags)
    }

    pub(super) fn invoke(&mut self, fields: &mut Fields) -> Result<Option<Value>> {
        let [attributes, convention, normal, unwind] = fields.array()?;
        let targets = [self.block(normal)?, self.block(unwind)?];
        let result = self.controlled_call(fields, attributes, convention, Flags::empty())?;
        self.body.end_invoke(targets);
        Ok(result)
    }

    pub(super) fn asm_goto(&mut self, fields: &mut Fields) -> Result<Option<Value>> {
        let [attributes, bits, fall_through, count] = fields.array()?;
        let blocks = [&[fall_through], fields.take(count)?].concat();
        let targets = blocks.into_iter().map(|block| self.block(block)).collect::<Result<Vec<_>>>()?;
        let result = self.controlled_call(fields, attributes, bits >> 1, Flags::empty())?;
        self.body.end_asm_goto(&mut self.upgrader.module, &targets)?;
        Ok(result)
    }

    #[inline]
    fn controlled_call(
        &mut self,
        fields: &mut Fields,
        attributes: u64,
        convention: u64,
        flags: Flags,
    ) -> Result<Option<Value>> {
        let result = self.typed_call(fields, attributes, convention, flags)?;
        if let Some(token) = self.calls.token.take() {
            self.body.control_convergence(token);
        }
        Ok(result)
    }

    /// The rest of a call's record, from its function type on.
    #[inline]
    fn typed_call(
        &mut self,
        fields: &mut Fields,
        attributes: u64,
        convention: u64,
        flags: Flags,
    ) -> Result<Option<Value>> {
        let type_id = fields.next()?;
        let ty = self.ty(type_id)?;
        if !ty.is_function() {
            return Err(malformed("a call's type is not that of a function"));
        }
        let result = self.module().types.signature(ty).result;

        // The address of a symbol is made only if a call of it remains.
        let number = self.locals.absolute(fields.next()?);
        let (symbol, rewrite) = match self.terms.kind(number) {
            Some(&TermKind::Symbol(symbol)) => (Some(symbol), self.upgrader.rewrite_of(symbol)),
            _ => (None, Rewrite::None),
        };
        self.calls.check_bundles(rewrite)?;
        for operands in self.calls.alignments.drain(..).filter(|_| self.upgrader.keeps_alignments) {
            self.body.assume_aligned(&operands);
        }
        let mut operands = SmallVec::<[Value; 16]>::new();
        if rewrite == Rewrite::None {
            operands.push(self.new_typed_operand(number, fields)?);
        }
        if rewrite != Rewrite::Dropped {
            self.arguments(ty, rewrite, fields, &mut operands)?;
        }
        if let Some(callee) = symbol.filter(|_| rewrite != Rewrite::None) {
            let aligns = if result == Type::VOID || result.is_vector() {
                self.attributes.leading_aligns(attributes)?
            } else {
                [None; 2]
            };
            if matches!(rewrite, Rewrite::Derived(_)) {
                // Strict arithmetic reads its metadata operands.
                self.finish_metadata()?;
            }
            let call = Call { callee, result, args: &operands, flags, aligns };
            match self.upgrader.rewrite_call(&mut self.body, &call)? {
                Rewritten::Done(result) => return Ok(result),
                Rewritten::Unchanged => operands.insert(0, self.value(number, Type::PTR)?),
            }
        }
        let convention = CallConv((convention & 0x3FF) as u16);
        let site = self.site(SiteKey { attributes, type_id, convention, arguments: operands.len() - 1 }, ty)?;
        Ok(Some(self.body.call(site, result, &operands, flags)))
    }

    fn arguments(
        &mut self,
        ty: Type,
        rewrite: Rewrite,
        fields: &mut Fields,
        operands: &mut SmallVec<[Value; 16]>,
    ) -> Result<()> {
        for index in 0..self.module().types.signature(ty).params.len() {
            operands.push(match self.module().types.signature(ty).params[index] {
                Type::METADATA => {
                    let node = self.locals.absolute(fields.next()?).into();
                    match rewrite {
                        Rewrite::Variable(_) => self.described_operand(node)?,
                        _ => self.metadata_operand(node)?,
                    }
                }
                param => self.operand(fields, param)?,
            });
        }
        while !fields.is_empty() {
            operands.push(self.typed_operand(fields)?);
        }
        Ok(())
    }

    fn site(&mut self, key: SiteKey, ty: Type) -> Result<CallSite> {
        if let Some(&site) = self.calls.sites.get(&key) {
            return Ok(site);
        }
        let attributes = self.attribute_list(key.attributes, key.type_id, key.arguments)?;
        let site = self.upgrader.module.call_sites.push(CallSiteData { ty, convention: key.convention, attributes });
        self.calls.sites.insert(key, site);
        Ok(site)
    }
}
