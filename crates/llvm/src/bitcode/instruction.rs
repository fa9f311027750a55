//! The record of each instruction but calls.

use smallvec::SmallVec;
use warpsmith_ir::{Access, Block, Error, Flags, Op, Ordering, Result, RmwOp, Scope, Type, Value};

use super::codes::{Predicate, alignment, function, math_flags, numbered, signed, unknown};
use super::stream::Fields;
use super::{Reader, codes, malformed};
use crate::upgrade::{Body, sync_scope, unsupported};

impl Reader<'_> {
    /// Gives the result, which may have type `void`; or nothing for a call that is dropped.
    #[inline]
    pub(super) fn instruction(&mut self, code: u32, mut fields: Fields) -> Result<Option<Value>> {
        use function::{
            ADDRESS, ALLOCA, ATOMIC_LOAD, ATOMIC_STORE, ATOMIC_UPDATE, BINARY, BRANCH, CALL, CALL_BRANCH, CAST,
            COMPARE, COMPARE_EXCHANGE, EXTRACT_ELEMENT, EXTRACT_VALUE, FENCE, FREEZE, INSERT_ELEMENT, INSERT_VALUE,
            INVOKE, LANDING_PAD, LOAD, OLD_ATOMIC_UPDATE, OLD_COMPARE, PHI, RESUME, RETURN, SELECT, SHUFFLE, STORE,
            SWITCH, UNARY, UNREACHABLE, VA_ARG,
        };
        let fields = &mut fields;
        Ok(Some(match code {
            BINARY => {
                let args = self.operand_pair(fields)?;
                let (op, flags) = codes::binary(fields.next()?, fields.or_zero(), self.body.ty(args[0]))?;
                self.body.binary(op, args, flags)
            }
            CAST => {
                let arg = self.typed_operand(fields)?;
                let to = self.ty(fields.next()?)?;
                let (op, flags) = codes::cast(fields.next()?, fields.or_zero())?;
                self.body.cast(op, arg, to, flags)
            }
            UNARY => {
                let arg = self.typed_operand(fields)?;
                numbered(&["fneg"], fields.next()?, "unary operator")?;
                self.body.emit(self.body.ty(arg), Op::FNeg(arg), math_flags(fields.or_zero()))
            }
            FREEZE => {
                let arg = self.typed_operand(fields)?;
                self.body.plain(self.body.ty(arg), Op::Freeze(arg))
            }
            COMPARE | OLD_COMPARE => {
                match (self.operand_pair(fields)?, codes::predicate(fields.next()?)?, fields.or_zero()) {
                    (args, Predicate::Int(pred), flags) => {
                        self.body.icmp(pred, args, codes::flags(flags, [Flags::SAMESIGN]))
                    }
                    (args, Predicate::Float(pred), flags) => self.body.fcmp(pred, args, math_flags(flags)),
                }
            }
            SELECT => {
                let [a, b] = self.operand_pair(fields)?;
                let cond = self.typed_operand(fields)?;
                self.body.select([cond, a, b], math_flags(fields.or_zero()))
            }
            ADDRESS => self.address(fields)?,
            EXTRACT_ELEMENT => {
                let args = [self.typed_operand(fields)?, self.typed_operand(fields)?];
                self.body.extract_element(args)
            }
            INSERT_ELEMENT => {
                let vector = self.typed_operand(fields)?;
                let args = [vector, self.operand(fields, self.body.ty(vector).element())?, self.typed_operand(fields)?];
                self.body.insert_element(args)
            }
            SHUFFLE => {
                let args = self.operand_pair(fields)?;
                let mask = self.typed_operand(fields)?;
                self.body.shuffle(args, mask)?
            }
            EXTRACT_VALUE => {
                let whole = self.typed_operand(fields)?;
                self.body.extract_value(&self.upgrader.module.types, whole, fields.0)?
            }
            INSERT_VALUE => {
                let args = [self.typed_operand(fields)?, self.typed_operand(fields)?];
                self.body.insert_value(&self.upgrader.module.types, args, fields.0)?
            }
            ALLOCA => self.alloca(fields)?,
            LOAD | ATOMIC_LOAD => {
                let ptr = self.typed_operand(fields)?;
                let ty = self.ty(fields.next()?)?;
                let (access, flags) = self.load_or_store_access(fields, ty, code == ATOMIC_LOAD)?;
                self.body.emit(ty, Op::Load { access, ptr }, flags)
            }
            STORE | ATOMIC_STORE => {
                let ptr = self.typed_operand(fields)?;
                let value = self.typed_operand(fields)?;
                let (access, flags) = self.load_or_store_access(fields, self.body.ty(value), code == ATOMIC_STORE)?;
                self.body.emit(Type::VOID, Op::Store { access, args: [value, ptr] }, flags)
            }
            ATOMIC_UPDATE | OLD_ATOMIC_UPDATE => self.atomic_update(fields, code == OLD_ATOMIC_UPDATE)?,
            COMPARE_EXCHANGE => self.compare_exchange(fields)?,
            FENCE => {
                let (ordering, scope) = self.ordering(fields)?;
                self.body.plain(Type::VOID, Op::Fence { ordering, scope })
            }
            VA_ARG => {
                let pointer = self.ty(fields.next()?)?;
                let list = self.operand(fields, pointer)?;
                let ty = self.ty(fields.next()?)?;
                self.body.plain(ty, Op::VaArg(list))
            }
            CALL => return self.call(fields),
            PHI => self.phi(fields)?,
            BRANCH => {
                let first = self.block(fields.next()?)?;
                let op = match fields.optional() {
                    None => Op::Jump(first),
                    Some(second) => {
                        Op::Branch { targets: [first, self.block(second)?], cond: self.operand(fields, Type::I1)? }
                    }
                };
                self.body.plain(Type::VOID, op)
            }
            SWITCH => self.switch(fields)?,
            RETURN => {
                let op = if fields.is_empty() { Op::ReturnVoid } else { Op::Return(self.typed_operand(fields)?) };
                self.body.plain(Type::VOID, op)
            }
            INVOKE => return self.invoke(fields),
            CALL_BRANCH => return self.asm_goto(fields),
            LANDING_PAD => self.ty(fields.next()?).and_then(|ty| self.body.exception(ty))?,
            UNREACHABLE | RESUME => self.body.plain(Type::VOID, Op::Unreachable),
            _ => return Err(refusal(code)),
        }))
    }

    /// Two operands of one type.
    #[inline]
    fn operand_pair(&mut self, fields: &mut Fields) -> Result<[Value; 2]> {
        let first = self.typed_operand(fields)?;
        Ok([first, self.operand(fields, self.body.ty(first))?])
    }

    fn address(&mut self, fields: &mut Fields) -> Result<Value> {
        let flags = codes::address_flags(fields.next()?);
        let source = self.ty(fields.next()?)?;
        let base = self.typed_operand(fields)?;
        let mut indices = SmallVec::<[Value; 8]>::new();
        while !fields.is_empty() {
            indices.push(self.typed_operand(fields)?);
        }
        self.body.address(&self.upgrader.module.types, source, base, &indices, flags)
    }

    fn alloca(&mut self, fields: &mut Fields) -> Result<Value> {
        const HAS_OWN_TYPE: u64 = 1 << 6;
        let [ty, count_type, count, bits] = fields.array()?;
        let allocated = if bits & HAS_OWN_TYPE != 0 { Some(ty) } else { self.types.pointee(ty) };
        let allocated = self.ty(allocated.ok_or_else(|| malformed("an alloca has no type"))?)?;
        let count_type = self.ty(count_type)?;
        let count = self.value(count as u32, count_type)?;
        // The alignment outgrew its five bits, and has three more past the flags.
        let align = alignment(bits & 0x1F | (bits >> 8 & 7) << 5)?;
        let pointer = Type::checked_pointer(fields.optional().unwrap_or(self.alloca_space.into()))?;
        Ok(self.body.alloca(&self.upgrader.module.types, pointer, allocated, count, align))
    }

    fn ordering(&self, fields: &mut Fields) -> Result<(Ordering, Scope)> {
        let [ordering, scope] = fields.array()?;
        let scope = match self.scope_names.get(scope as usize) {
            Some(name) => sync_scope(name)?,
            None => numbered(&[Scope::Thread, Scope::System], scope, "syncscope")?,
        };
        Ok((numbered(Ordering::ALL, ordering, "ordering")?, scope))
    }

    #[inline]
    fn access(&self, ty: Type, align: u64, (ordering, scope): (Ordering, Scope)) -> Result<Access> {
        Ok(Body::access(&self.upgrader.module.types, ty, alignment(align)?, ordering, scope))
    }

    #[inline]
    fn load_or_store_access(&self, fields: &mut Fields, ty: Type, is_atomic: bool) -> Result<(Access, Flags)> {
        let [align, volatile] = fields.array()?;
        let ordering = if is_atomic { self.ordering(fields)? } else { (Ordering::NotAtomic, Scope::System) };
        Ok((self.access(ty, align, ordering)?, codes::flags(volatile, [Flags::VOLATILE])))
    }

    fn atomic_update(&mut self, fields: &mut Fields, is_old: bool) -> Result<Value> {
        let ptr = self.typed_operand(fields)?;
        if is_old && fields.0.first().is_some_and(|&operand| self.is_awaited(self.locals.absolute(operand))) {
            // Its type would be the pointee of a value, and only those of types are kept.
            return Err(unsupported("in bitcode from before LLVM 13, an atomicrmw whose operand is defined after it"));
        }
        let args = [ptr, self.typed_operand(fields)?];
        let op = numbered(RmwOp::ALL, fields.next()?, "atomic operation")?;
        let flags = codes::flags(fields.next()?, [Flags::VOLATILE]);
        let ordering = self.ordering(fields)?;
        let ty = self.body.ty(args[1]);
        let access = self.access(ty, fields.or_zero(), ordering)?;
        Ok(self.body.emit(ty, Op::AtomicRmw { op, access, args }, flags))
    }

    fn compare_exchange(&mut self, fields: &mut Fields) -> Result<Value> {
        let ptr = self.typed_operand(fields)?;
        let [expected, new] = self.operand_pair(fields)?;
        let volatile = fields.next()?;
        let success = self.ordering(fields)?;
        let [failure, weak] = fields.array()?;
        let failure = numbered(Ordering::ALL, failure, "ordering")?;
        let flags = codes::flags(volatile, [Flags::VOLATILE]) | codes::flags(weak, [Flags::WEAK]);
        let access = self.access(self.body.ty(expected), fields.or_zero(), success)?;
        self.body.compare_exchange(&mut self.upgrader.module.types, [ptr, expected, new], access, failure, flags)
    }

    fn phi(&mut self, fields: &mut Fields) -> Result<Value> {
        let ty = self.ty(fields.next()?)?;
        let (pairs, flags) = fields.0.as_chunks();
        let mut inputs = SmallVec::<[Value; 8]>::new();
        let mut sources = SmallVec::<[Block; 8]>::new();
        for &[input, source] in pairs {
            inputs.push(self.value(self.locals.absolute(signed(input) as u64), ty)?);
            sources.push(self.block(source)?);
        }
        Ok(self.body.phi(ty, &inputs, &sources, math_flags(Fields(flags).or_zero())))
    }

    fn switch(&mut self, fields: &mut Fields) -> Result<Value> {
        let ty = self.ty(fields.next()?)?;
        let mut values = vec![self.operand(fields, ty)?];
        let mut targets = vec![self.block(fields.next()?)?];
        while !fields.is_empty() {
            let [case, target] = fields.array()?;
            values.push(self.value(case as u32, ty)?);
            targets.push(self.block(target)?);
        }
        Ok(self.body.switch(&values, &targets))
    }
}

#[cold]
fn refusal(code: u32) -> Error {
    unsupported(match code {
        function::OLD_LANDING_PAD => "a `landingpad` from before LLVM 3.7",
        function::INDIRECT_BRANCH => "`indirectbr`",
        function::FIRST_FUNCLET..=function::LAST_FUNCLET => "exception handling with `catchpad` or `cleanuppad`",
        _ => return unknown("the kind of instruction", code.into()),
    })
}
