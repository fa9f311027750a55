//! Makes a constant table of a stack array that is filled with constants and then only read, so that no thread builds
//! its own copy.
//!
//! The stores become one copy from the table, which `memcpyopt` then reads in place.

use warpsmith_ir::{
    Align, Builder, BulkOp, CastOp, ConstKind, Function, Intrinsic, Linkage, Module, Op, Result, SecondaryMap, Symbol,
    SymbolData, SymbolKind, Type, Types, UnnamedAddr, Value, Variable,
};

use crate::analysis::{Users, fixed_size};
use crate::{Change, Context};

/// A table is as large as its object, however few stores fill that.
const MOST_BYTES_PER_WRITE: u64 = 4096;

/// An object that holds these bytes whenever it is read.
struct Table {
    object: Value,
    bytes: Vec<u8>,
    align: Align,
    /// In the order in which they run.
    writes: Vec<Value>,
}

/// What is done with an object.
#[derive(Default)]
struct Accesses {
    reads: Vec<Value>,
    /// Each with its offset.
    writes: Vec<(Value, u64)>,
    is_indexed: bool,
}

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let Some(space) = context.target.table_space() else { return Ok(Change::Nothing) };
    let objects = function.collect(|node| matches!(node.op, Op::Alloca { .. }));
    if objects.is_empty() {
        return Ok(Change::Nothing);
    }
    let users = Users::new(function);
    let mut places = SecondaryMap::new();
    for (value, place) in function.blocks().flat_map(|block| function.instructions(block)).zip(0..) {
        places[value] = place;
    }
    let tables: Vec<Table> =
        objects.into_iter().filter_map(|object| Table::of(function, context.types, &users, &places, object)).collect();
    if tables.is_empty() {
        return Ok(Change::Nothing);
    }
    context.defer(move |module, function| {
        for table in tables {
            table.replace_writes(module, function, space);
        }
        Ok(())
    });
    Ok(Change::Instructions)
}

/// A private constant array of integers, given as its little-endian bytes.
pub(crate) fn create(module: &mut Module, space: u32, entry_type: Type, bytes: Vec<u8>, align: Align) -> Symbol {
    let count = bytes.len() as u64 / module.types.size(entry_type);
    let array = module.types.array(entry_type, count).expect("a table is in step with the code that it replaces");
    let initializer = module.constant(array, ConstKind::Data(bytes.into()));
    let variable = Variable { constant: true, ..Variable::new(array, Some(initializer)) };
    module.symbols.push(SymbolData {
        linkage: Linkage::Private,
        unnamed_addr: UnnamedAddr::Global,
        address_space: space,
        align: Some(align),
        ..SymbolData::new("", SymbolKind::Variable(variable))
    })
}

impl Accesses {
    /// `None` unless the object is only loaded from, and written at constant offsets.
    fn of(function: &Function, users: &Users, object: Value) -> Option<Self> {
        let mut accesses = Self::default();
        let mut pending = vec![(object, Some(0i64))];
        while let Some((ptr, offset)) = pending.pop() {
            for &user in users.of(ptr) {
                let node = &function[user];
                match node.op {
                    Op::PtrAdd { args: [_, index], stride } if node.ty.is_pointer() => {
                        let moved = || offset?.checked_add(function.signed(index)?.checked_mul(stride.into())?);
                        pending.push((user, moved()));
                    }
                    Op::Cast { op: CastOp::AddrSpaceCast, .. } => pending.push((user, offset)),
                    Op::Intrinsic { id: Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, .. } => {}
                    _ if !node.flags.is_empty() => return None,
                    Op::Load { .. } => {
                        accesses.reads.push(user);
                        accesses.is_indexed |= offset.is_none();
                    }
                    Op::Store { args: [stored, _], .. } if stored != ptr => {
                        accesses.writes.push((user, u64::try_from(offset?).ok()?));
                    }
                    Op::Bulk { op: BulkOp::Set, .. } => accesses.writes.push((user, u64::try_from(offset?).ok()?)),
                    _ => return None,
                }
            }
        }
        Some(accesses)
    }
}

impl Table {
    /// `places` numbers the instructions, block by block.
    fn of(
        function: &Function,
        types: &Types,
        users: &Users,
        places: &SecondaryMap<Value, u32>,
        object: Value,
    ) -> Option<Self> {
        let Op::Alloca { align, .. } = function[object].op else { return None };
        let size = fixed_size(function, types, object)?;
        let Accesses { reads, mut writes, is_indexed } = Accesses::of(function, users, object)?;
        writes.sort_by_key(|&(write, _)| places[write]);
        let first = writes.first()?.0;
        let last = writes.last()?.0;
        // So a read finds all the writes done, or else bytes that may be anything.
        let is_filled_at_once = function.block_of(first) == function.block_of(last)
            && !reads.iter().any(|&read| (places[first]..places[last]).contains(&places[read]));
        let is_in_step = (1..=MOST_BYTES_PER_WRITE * writes.len().min(1024) as u64).contains(&size);
        if !is_indexed || !is_filled_at_once || !is_in_step {
            return None;
        }

        let mut bytes = vec![0; size as usize];
        for &(write, offset) in &writes {
            let rest = bytes.get_mut(usize::try_from(offset).ok()?..)?;
            match function[write].op {
                Op::Store { args: [stored, _], .. } => write_constant(function, types, stored, rest)?,
                Op::Bulk { args: [_, byte, length], .. } => {
                    rest.get_mut(..usize::try_from(function.bits(length)?).ok()?)?.fill(function.bits(byte)? as u8);
                }
                _ => unreachable!("nothing else counts as a write"),
            }
        }
        let read_aligns = reads.iter().filter_map(|&read| function[read].op.access()).map(|access| access.align);
        let align = read_aligns.fold(align, Align::max);
        Some(Self { object, bytes, align, writes: writes.into_iter().map(|(write, _)| write).collect() })
    }

    fn replace_writes(self, module: &mut Module, function: &mut Function, space: u32) {
        let Op::Alloca { align: object_align, .. } = function[self.object].op else { unreachable!("it is an alloca") };
        let size = self.bytes.len() as u64;
        let table = create(module, space, Type::int(8), self.bytes, self.align);
        let source = function.symbol_address(module, table);
        let last = self.writes[self.writes.len() - 1];
        Builder::before(function, &module.types, last).copy(self.object, source, size, [object_align, self.align]);
        for write in self.writes {
            function.unlink(write);
        }
    }
}

/// Puts a constant at the start of `bytes`. `None` if it is not made of plain numbers, or does not fit.
fn write_constant(function: &Function, types: &Types, value: Value, bytes: &mut [u8]) -> Option<()> {
    let ty = function.ty(value);
    let destination = bytes.get_mut(..usize::try_from(types.store_size(ty)).ok()?)?;
    match function[value].op {
        Op::Undef | Op::Poison => {}
        Op::Zero => destination.fill(0),
        Op::Scalar(bits) if !ty.is_pointer() => {
            destination.copy_from_slice(&bits.get().to_le_bytes()[..destination.len()])
        }
        Op::Aggregate(members) if ty.is_aggregate() => {
            for (&member, (_, offset)) in function.list(&members).iter().zip(types.members_at(ty, 0)) {
                write_constant(function, types, member, destination.get_mut(offset as usize..)?)?;
            }
        }
        Op::Aggregate(lanes) if types.lane_bits(ty).is_multiple_of(8) => {
            for (&lane, place) in
                function.list(&lanes).iter().zip(destination.chunks_mut(types.lane_bits(ty) as usize / 8))
            {
                write_constant(function, types, lane, place)?;
            }
        }
        _ => return None,
    }
    Some(())
}
