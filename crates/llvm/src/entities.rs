//! How LLVM spells an [`Entity`] and an [`Expression`], in text and in bitcode. Both readers, the printer and the writer go
//! by these tables.

use gimli::{DW_OP_constu, DW_OP_deref, DW_OP_plus_uconst, DW_OP_swap, DW_OP_xderef, DwAte, DwOp, DwTag};
use warpsmith_ir::{EntityFlags, EntityKind, Expression, ExpressionStep, Field};

/// What a field holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Text,
    Node,
    Unsigned,
    Signed,
    Boolean,
    Tag,
    Encoding,
    Flags,
}

pub fn syntax(field: Field) -> Syntax {
    use Field::*;
    match field {
        Name | LinkageName => Syntax::Text,
        Scope | File | Type | BaseType | Elements | Types | ExtraData | Discriminator | Variable | Expression => {
            Syntax::Node
        }
        Argument | Line | Size | Align | Offset | AddressSpace => Syntax::Unsigned,
        Count | LowerBound | Value => Syntax::Signed,
        IsUnsigned | IsLocal => Syntax::Boolean,
        Tag => Syntax::Tag,
        Encoding => Syntax::Encoding,
        Flags => Syntax::Flags,
    }
}

/// A place in a record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    Holds(Field),
    /// Of a field that is not kept: the number to write there.
    Fixed(u64),
}

/// The record of a kind of entity. Its first number has the `distinct` bit, and then come the slots.
pub struct Layout {
    pub code: u32,
    /// The other bits of the first number, which say what version of the record is written.
    pub version: u64,
    /// The bit there that says, from LLVM 21 on, that the size and the offset are metadata.
    pub sizes_are_nodes: u64,
    pub slots: &'static [Slot],
    /// The field that the text must have, even if it is `null`.
    pub required: Option<Field>,
}

impl Layout {
    pub fn has(&self, field: Field) -> bool {
        self.slots.contains(&Slot::Holds(field))
    }
}

/// The records of subranges and enumerators also pack their fields in ways of their own.
#[rustfmt::skip]
pub const fn layout(kind: EntityKind) -> Layout {
    use Field::*;
    use Slot::Holds as H;
    const NONE: Slot = Slot::Fixed(0);
    const PLAIN: Layout = Layout { code: 0, version: 0, sizes_are_nodes: 0, slots: &[], required: None };
    match kind {
        EntityKind::Subrange => Layout { code: 13, slots: &[H(Count), H(LowerBound)], ..PLAIN },
        EntityKind::Enumerator => Layout { code: 14, slots: &[H(Value), H(Name), H(IsUnsigned)], ..PLAIN },
        EntityKind::BasicType => Layout {
            code: 15, sizes_are_nodes: 2, slots: &[H(Tag), H(Name), H(Size), H(Align), H(Encoding)], ..PLAIN
        },
        EntityKind::DerivedType => Layout {
            code: 17, sizes_are_nodes: 2, required: Some(BaseType),
            slots: &[
                H(Tag), H(Name), H(File), H(Line), H(Scope), H(BaseType), H(Size), H(Align), H(Offset), H(Flags),
                H(ExtraData), H(AddressSpace),
            ],
            ..PLAIN
        },
        EntityKind::CompositeType => Layout {
            code: 18, version: 2, sizes_are_nodes: 4,
            slots: &[
                H(Tag), H(Name), H(File), H(Line), H(Scope), H(BaseType), H(Size), H(Align), H(Offset), H(Flags),
                H(Elements), NONE, NONE, NONE, NONE, H(Discriminator),
            ],
            ..PLAIN
        },
        EntityKind::SubroutineType => Layout {
            code: 19, version: 2, slots: &[NONE, H(Types), NONE], required: Some(Types), ..PLAIN
        },
        EntityKind::Namespace => Layout { code: 24, slots: &[H(Scope), H(Name)], required: Some(Scope), ..PLAIN },
        EntityKind::GlobalVariable => Layout {
            code: 27, version: 4,
            slots: &[
                H(Scope), H(Name), H(LinkageName), H(File), H(Line), H(Type), H(IsLocal), Slot::Fixed(1), NONE, NONE, NONE,
            ],
            ..PLAIN
        },
        EntityKind::LocalVariable => Layout {
            code: 28, version: 2, required: Some(Scope),
            slots: &[H(Scope), H(Name), H(File), H(Line), H(Type), H(Argument), H(Flags), H(Align)],
            ..PLAIN
        },
        EntityKind::GlobalVariableExpression => Layout {
            code: 37, slots: &[H(Variable), H(Expression)], required: Some(Expression), ..PLAIN
        },
    }
}

pub const FLAG_WORDS: [(&str, EntityFlags); 6] = [
    ("DIFlagFwdDecl", EntityFlags::DECLARATION),
    ("DIFlagArtificial", EntityFlags::ARTIFICIAL),
    ("DIFlagVector", EntityFlags::VECTOR),
    ("DIFlagStaticMember", EntityFlags::STATIC_MEMBER),
    ("DIFlagBitField", EntityFlags::BIT_FIELD),
    ("DIFlagEnumClass", EntityFlags::ENUM_CLASS),
];

/// DWARF's name for a tag or an encoding.
pub fn word_of(syntax: Syntax, number: u64) -> Option<&'static str> {
    match syntax {
        Syntax::Tag => DwTag(number.try_into().ok()?).static_string(),
        _ => DwAte(number.try_into().ok()?).static_string(),
    }
}

pub fn number_of(syntax: Syntax, word: &[u8]) -> Option<u64> {
    /// DWARF 5's last tag. Its encodings end sooner.
    const LAST_STANDARD: u64 = 0x4B;
    (1..=LAST_STANDARD).find(|&number| word_of(syntax, number).is_some_and(|known| known.as_bytes() == word))
}

/// An operation of a `DIExpression`.
#[derive(Clone, Copy)]
pub struct Operation {
    pub word: &'static str,
    pub code: u64,
}

const fn standard(word: &'static str, op: DwOp) -> Operation {
    Operation { word, code: op.0 as u64 }
}

const DEREF: Operation = standard("DW_OP_deref", DW_OP_deref);
const OFFSET: Operation = standard("DW_OP_plus_uconst", DW_OP_plus_uconst);
const CONSTANT: Operation = standard("DW_OP_constu", DW_OP_constu);
const SWAP: Operation = standard("DW_OP_swap", DW_OP_swap);
const DEREF_IN_SPACE: Operation = standard("DW_OP_xderef", DW_OP_xderef);
const FRAGMENT: Operation = Operation { word: "DW_OP_LLVM_fragment", code: 0x1000 };

pub const OPERATIONS: [Operation; 6] = [DEREF, OFFSET, CONSTANT, SWAP, DEREF_IN_SPACE, FRAGMENT];

/// `None` if it has an operation that is not kept.
pub fn decode_expression(mut numbers: &[u64]) -> Option<Expression> {
    let mut expression = Expression::default();
    while !numbers.is_empty() {
        let (step, rest) = match *numbers {
            [op, ref rest @ ..] if op == DEREF.code => (ExpressionStep::Deref, rest),
            [op, bytes, ref rest @ ..] if op == OFFSET.code => (ExpressionStep::Offset(bytes), rest),
            [first, space, second, third, ref rest @ ..]
                if [first, second, third] == [CONSTANT.code, SWAP.code, DEREF_IN_SPACE.code] =>
            {
                (ExpressionStep::InSpace(space), rest)
            }
            [op, offset, size] if op == FRAGMENT.code => {
                expression.fragment = Some(offset..offset.checked_add(size)?);
                break;
            }
            _ => return None,
        };
        expression.steps.push(step);
        numbers = rest;
    }
    Some(expression)
}

/// Each operation with its operands.
pub fn encode_expression(expression: &Expression) -> Vec<(Operation, Vec<u64>)> {
    let mut operations = Vec::new();
    for &step in &expression.steps {
        match step {
            ExpressionStep::Deref => operations.push((DEREF, vec![])),
            ExpressionStep::Offset(bytes) => operations.push((OFFSET, vec![bytes])),
            ExpressionStep::InSpace(space) => {
                operations.extend([(CONSTANT, vec![space]), (SWAP, vec![]), (DEREF_IN_SPACE, vec![])]);
            }
        }
    }
    if let Some(bits) = &expression.fragment {
        operations.push((FRAGMENT, vec![bits.start, bits.end - bits.start]));
    }
    operations
}
