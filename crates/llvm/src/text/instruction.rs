//! Each instruction but calls, from its opcode to just before its attachments.

use smallvec::SmallVec;
use warpsmith_ir::{
    Access, BinaryOp, Block, CastOp, Flags, FloatPredicate, IntPredicate, Op, Ordering, Result, RmwOp, Scope, Type,
    Value,
};

use super::Parser;
use super::cursor::lossy;
use crate::spelling::{ADDRESS_FLAGS, FLAGS, binary_flags, cast_flags, meaning};
use crate::upgrade::attributes::alignment;
use crate::upgrade::{Body, sync_scope, unsupported};

impl Parser<'_> {
    /// Gives the result, which may have type `void`; or nothing for a call that is dropped.
    pub(super) fn instruction(&mut self) -> Result<Option<Value>> {
        use BinaryOp::*;
        use CastOp::*;
        let start = self.text;
        let value = match self.text.word() {
            b"add" => self.binary(Add),
            b"sub" => self.binary(Sub),
            b"mul" => self.binary(Mul),
            b"udiv" => self.binary(UDiv),
            b"sdiv" => self.binary(SDiv),
            b"urem" => self.binary(URem),
            b"srem" => self.binary(SRem),
            b"shl" => self.binary(Shl),
            b"lshr" => self.binary(LShr),
            b"ashr" => self.binary(AShr),
            b"and" => self.binary(And),
            b"or" => self.binary(Or),
            b"xor" => self.binary(Xor),
            b"fadd" => self.binary(FAdd),
            b"fsub" => self.binary(FSub),
            b"fmul" => self.binary(FMul),
            b"fdiv" => self.binary(FDiv),
            b"frem" => self.binary(FRem),
            b"trunc" => self.cast(Trunc),
            b"zext" => self.cast(ZExt),
            b"sext" => self.cast(SExt),
            b"fptoui" => self.cast(FpToUi),
            b"fptosi" => self.cast(FpToSi),
            b"uitofp" => self.cast(UiToFp),
            b"sitofp" => self.cast(SiToFp),
            b"fptrunc" => self.cast(FpTrunc),
            b"fpext" => self.cast(FpExt),
            b"ptrtoint" | b"ptrtoaddr" => self.cast(PtrToInt),
            b"inttoptr" => self.cast(IntToPtr),
            b"bitcast" => self.cast(Bitcast),
            b"addrspacecast" => self.cast(AddrSpaceCast),
            b"fneg" => self.unary(Flags::FAST, Op::FNeg),
            b"freeze" => self.unary(Flags::empty(), Op::Freeze),
            b"icmp" => self.icmp(),
            b"fcmp" => self.fcmp(),
            b"select" => {
                let flags = self.flags(Flags::FAST);
                self.typed_operands().map(|args| self.body.select(args, flags))
            }
            b"getelementptr" => self.address(),
            b"extractelement" => self.typed_operands().map(|args| self.body.extract_element(args)),
            b"insertelement" => self.typed_operands().map(|args| self.body.insert_element(args)),
            b"shufflevector" => self.typed_operands().and_then(|[a, b, mask]| self.body.shuffle([a, b], mask)),
            b"extractvalue" => {
                let whole = self.typed_operand()?;
                let path = self.member_path()?;
                self.body.extract_value(&self.upgrader.module.types, whole, &path)
            }
            b"insertvalue" => {
                let args = self.typed_operands()?;
                let path = self.member_path()?;
                self.body.insert_value(&self.upgrader.module.types, args, &path)
            }
            b"alloca" => self.alloca(),
            b"load" => self.load(),
            b"store" => self.store(),
            b"atomicrmw" => self.atomic_update(),
            b"cmpxchg" => self.compare_exchange(),
            b"fence" => {
                self.ordering().map(|(ordering, scope)| self.body.plain(Type::VOID, Op::Fence { ordering, scope }))
            }
            b"va_arg" => {
                let list = self.typed_operand()?;
                self.text.expect(b',')?;
                self.ty().map(|ty| self.body.plain(ty, Op::VaArg(list)))
            }
            b"call" => return self.call(Flags::empty()),
            marker @ (b"tail" | b"musttail" | b"notail") => {
                self.text.expect_word("call")?;
                return self.call(match marker {
                    b"tail" => Flags::TAIL,
                    b"musttail" => Flags::TAIL | Flags::MUST_TAIL,
                    _ => Flags::empty(),
                });
            }
            b"phi" => self.phi(start.offset()),
            b"br" => self.branch(),
            b"switch" => self.switch(),
            b"ret" => {
                let ty = self.ty()?;
                let op = if ty == Type::VOID { Op::ReturnVoid } else { Op::Return(self.operand(ty)?) };
                Ok(self.body.plain(Type::VOID, op))
            }
            b"unreachable" => Ok(self.body.plain(Type::VOID, Op::Unreachable)),
            b"invoke" => return self.invoke(),
            b"callbr" => return self.asm_goto(),
            b"landingpad" => self.landing_pad(),
            b"resume" => self.typed_operand().map(|_| self.body.plain(Type::VOID, Op::Unreachable)),
            word @ (b"indirectbr" | b"catchswitch" | b"catchpad" | b"catchret" | b"cleanuppad" | b"cleanupret") => {
                Err(unsupported(format_args!("`{}`", lossy(word))))
            }
            _ if start.peek() == b'}' || self.text.peek() == b':' => {
                Err(start.expected("a terminator to end the block"))
            }
            _ => Err(start.expected("an instruction")),
        };
        value.map(Some)
    }

    fn invoke(&mut self) -> Result<Option<Value>> {
        let result = self.call(Flags::empty())?;
        self.text.expect_word("to")?;
        let normal = self.label()?;
        self.text.expect_word("unwind")?;
        let unwind = self.label()?;
        self.body.end_invoke([normal, unwind]);
        Ok(result)
    }

    fn asm_goto(&mut self) -> Result<Option<Value>> {
        let result = self.call(Flags::empty())?;
        self.text.expect_word("to")?;
        let mut targets = vec![self.label()?];
        self.text.expect(b'[')?;
        self.list(b']', |parser| parser.label().map(|label| targets.push(label)))?;
        self.body.end_asm_goto(&mut self.upgrader.module, &targets)?;
        Ok(result)
    }

    fn landing_pad(&mut self) -> Result<Value> {
        let ty = self.ty()?;
        self.text.eat_word("cleanup");
        while self.text.eat_word("catch") || self.text.eat_word("filter") {
            self.typed_operand()?;
        }
        self.body.exception(ty)
    }

    /// Any words for flags among `allowed`.
    #[inline]
    pub(super) fn flags(&mut self, allowed: Flags) -> Flags {
        let mut flags = Flags::empty();
        // Most of what can follow is told from a flag by two bytes.
        while matches!(
            self.text.rest(),
            [b'n' | b'a' | b'c' | b'r', ..]
                | [b'f' | b's', b'a', ..]
                | [b'i', b'n', ..]
                | [b'e', b'x', ..]
                | [b'd', b'i', ..]
        ) && let word = self.text.peek_word()
            && let Some(flag) = meaning(&FLAGS, word).filter(|&flag| allowed.contains(flag))
        {
            flags |= flag;
            self.text.advance(word.len());
        }
        flags
    }

    #[inline]
    fn flag(&mut self, word: &str, flag: Flags) -> Flags {
        if self.text.eat_word(word) { flag } else { Flags::empty() }
    }

    fn typed_operands<const N: usize>(&mut self) -> Result<[Value; N]> {
        let mut operands = [self.typed_operand()?; N];
        for operand in &mut operands[1..] {
            self.text.expect(b',')?;
            *operand = self.typed_operand()?;
        }
        Ok(operands)
    }

    /// Two operands behind one type.
    fn operand_pair(&mut self) -> Result<[Value; 2]> {
        let ty = self.ty()?;
        let first = self.operand(ty)?;
        self.text.expect(b',')?;
        Ok([first, self.operand(ty)?])
    }

    fn unary(&mut self, allowed: Flags, op: fn(Value) -> Op) -> Result<Value> {
        let flags = self.flags(allowed);
        let arg = self.typed_operand()?;
        Ok(self.body.emit(self.body.ty(arg), op(arg), flags))
    }

    fn binary(&mut self, op: BinaryOp) -> Result<Value> {
        let flags = self.flags(binary_flags(op));
        let args = self.operand_pair()?;
        Ok(self.body.binary(op, args, flags))
    }

    fn cast(&mut self, op: CastOp) -> Result<Value> {
        // LLVM 23 lets conversions from integers carry fast-math flags, which only add freedom.
        let hints = if matches!(op, CastOp::UiToFp | CastOp::SiToFp) { Flags::FAST } else { Flags::empty() };
        let flags = self.flags(cast_flags(op) | hints) - hints;
        let arg = self.typed_operand()?;
        self.text.expect_word("to")?;
        let to = self.ty()?;
        Ok(self.body.cast(op, arg, to, flags))
    }

    fn icmp(&mut self) -> Result<Value> {
        let flags = self.flags(Flags::SAMESIGN);
        let pred = self.text.keyword("a predicate", IntPredicate::from_name)?;
        self.operand_pair().map(|args| self.body.icmp(pred, args, flags))
    }

    fn fcmp(&mut self) -> Result<Value> {
        let flags = self.flags(Flags::FAST);
        let pred = self.text.keyword("a predicate", FloatPredicate::from_name)?;
        self.operand_pair().map(|args| self.body.fcmp(pred, args, flags))
    }

    fn address(&mut self) -> Result<Value> {
        let flags = self.flags(ADDRESS_FLAGS);
        let source = self.ty()?;
        self.text.expect(b',')?;
        let base = self.typed_operand()?;
        let mut indices = SmallVec::<[Value; 8]>::new();
        while self.text.eat_comma_before_operand() {
            indices.push(self.typed_operand()?);
        }
        self.body.address(&self.upgrader.module.types, source, base, &indices, flags)
    }

    fn member_path(&mut self) -> Result<SmallVec<[u64; 4]>> {
        let mut path = SmallVec::new();
        while self.text.eat_comma_before_operand() {
            path.push(self.text.number()?);
        }
        Ok(path)
    }

    fn alloca(&mut self) -> Result<Value> {
        _ = self.text.eat_word("inalloca") | self.text.eat_word("swifterror");
        let allocated = self.ty()?;
        let mut count = None;
        let mut align = None;
        let mut space = 0;
        while self.text.eat_comma_before_operand() {
            if self.text.eat_word("align") {
                align = Some(alignment(self.text.number()?)?);
            } else if let Some(written) = self.address_space()? {
                space = written;
            } else {
                count = Some(self.typed_operand()?);
            }
        }
        let count = count.unwrap_or_else(|| self.body.function.constant(Type::I32, 1));
        Ok(self.body.alloca(&self.upgrader.module.types, Type::pointer(space), allocated, count, align))
    }

    /// An optional `syncscope`, and an ordering.
    fn ordering(&mut self) -> Result<(Ordering, Scope)> {
        let scope = if self.text.eat_word("syncscope") {
            self.parenthesized(|parser| sync_scope(&parser.text.text()?))?
        } else {
            Scope::System
        };
        Ok((self.text.keyword("an atomic ordering", Ordering::from_name)?, scope))
    }

    /// The optional alignment that ends an access to `ty`.
    fn access(&mut self, ty: Type, (ordering, scope): (Ordering, Scope)) -> Result<Access> {
        let mut align = None;
        if self.text.eat_comma_before_operand() {
            self.text.expect_word("align")?;
            align = Some(alignment(self.text.number()?)?);
        }
        Ok(Body::access(&self.upgrader.module.types, ty, align, ordering, scope))
    }

    fn load_or_store_access(&mut self, ty: Type, is_atomic: bool) -> Result<Access> {
        let ordering = if is_atomic { self.ordering()? } else { (Ordering::NotAtomic, Scope::System) };
        self.access(ty, ordering)
    }

    fn load(&mut self) -> Result<Value> {
        let is_atomic = self.text.eat_word("atomic");
        let flags = self.flag("volatile", Flags::VOLATILE);
        let ty = self.ty()?;
        self.text.expect(b',')?;
        let ptr = self.typed_operand()?;
        let access = self.load_or_store_access(ty, is_atomic)?;
        Ok(self.body.emit(ty, Op::Load { access, ptr }, flags))
    }

    fn store(&mut self) -> Result<Value> {
        let is_atomic = self.text.eat_word("atomic");
        let flags = self.flag("volatile", Flags::VOLATILE);
        let args: [Value; 2] = self.typed_operands()?;
        let access = self.load_or_store_access(self.body.ty(args[0]), is_atomic)?;
        Ok(self.body.emit(Type::VOID, Op::Store { access, args }, flags))
    }

    fn atomic_update(&mut self) -> Result<Value> {
        let flags = self.flag("volatile", Flags::VOLATILE);
        let op = self.text.keyword("an atomic operation", RmwOp::from_name)?;
        let args: [Value; 2] = self.typed_operands()?;
        let ty = self.body.ty(args[1]);
        let ordering = self.ordering()?;
        let access = self.access(ty, ordering)?;
        Ok(self.body.emit(ty, Op::AtomicRmw { op, access, args }, flags))
    }

    fn compare_exchange(&mut self) -> Result<Value> {
        let flags = self.flag("weak", Flags::WEAK) | self.flag("volatile", Flags::VOLATILE);
        let args: [Value; 3] = self.typed_operands()?;
        let success = self.ordering()?;
        let failure = self.text.keyword("an atomic ordering", Ordering::from_name)?;
        let access = self.access(self.body.ty(args[1]), success)?;
        self.body.compare_exchange(&mut self.upgrader.module.types, args, access, failure, flags)
    }

    fn phi(&mut self, offset: usize) -> Result<Value> {
        let flags = self.flags(Flags::FAST);
        let ty = self.ty()?;
        let mut inputs = SmallVec::<[Value; 8]>::new();
        let mut sources = SmallVec::<[Block; 8]>::new();
        let mut has_more = self.text.peek() == b'[';
        while has_more {
            self.text.expect(b'[')?;
            inputs.push(self.operand(ty)?);
            self.text.expect(b',')?;
            sources.push(self.block_name()?);
            self.text.expect(b']')?;
            has_more = self.text.eat_comma_before_operand();
        }
        let phi = self.body.phi(ty, &inputs, &sources, flags);
        self.locals.phis.push((phi, offset));
        Ok(phi)
    }

    fn branch(&mut self) -> Result<Value> {
        let op = if self.text.eat_word("label") {
            Op::Jump(self.block_name()?)
        } else {
            let cond = self.typed_operand()?;
            Op::Branch { cond, targets: [self.label_after_comma()?, self.label_after_comma()?] }
        };
        Ok(self.body.plain(Type::VOID, op))
    }

    fn switch(&mut self) -> Result<Value> {
        let mut values = vec![self.typed_operand()?];
        let mut targets = vec![self.label_after_comma()?];
        self.text.expect(b'[')?;
        while !self.text.eat(b']') {
            values.push(self.typed_operand()?);
            targets.push(self.label_after_comma()?);
        }
        Ok(self.body.switch(&values, &targets))
    }

    fn label_after_comma(&mut self) -> Result<Block> {
        self.text.expect(b',')?;
        self.label()
    }
}
