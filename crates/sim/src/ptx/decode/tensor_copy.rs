//! Copies of a box of a tensor between global and shared memory (TMA), and the instructions that edit tensor maps.

use super::Decoder;
use super::asynchronous::{BY_MBARRIER, REDUCTIONS, Reduction, Signal, put};
use crate::bits::{read_le, sign_extend, write_le};
use crate::float::{Format, Rounding};
use crate::ptx::Parsed;
use crate::ptx::exec::Step;
use crate::ptx::parse::Operand;
use crate::ptx::program::{Address, Src};
use crate::ptx::types::Type;
use crate::ptx::units::shared_matrix::{CHUNK, Chunk, load_chunk};
use crate::ptx::units::tensor_map::{self, Field, Piece, TensorMap};
use crate::ptx::units::{GroupKind, Work};
use crate::runtime::{FaultKind, Memory, Space, fill_with_junk};

/// A GPU wants 64. Less is asked here, since a host's arrays serve as scratch memory.
const MAP_ALIGNMENT: u64 = 16;

/// The operand `[map, {coordinates}]`.
struct TensorBox {
    map: Address,
    rank: usize,
    coordinates: Vec<Src>,
    /// Whether the coordinates are a column and four rows.
    has_four_rows: bool,
}

impl TensorBox {
    fn decode(d: &mut Decoder) -> Parsed<TensorBox> {
        let rank = usize::from(d.one_of(&["1d", "2d", "3d", "4d", "5d"])?.as_bytes()[0] - b'0');
        let has_four_rows = d.any_of(&["tile", "tile::gather4", "tile::scatter4"]).is_some_and(|mode| mode != "tile");
        if has_four_rows && rank != 2 {
            return Err("rows are gathered and scattered in two dimensions".into());
        }
        let Operand::Tensor(parts) = d.next()? else { return Err("expected a tensor map and coordinates".into()) };
        let [map, coordinates] = *parts;
        d.operands.push_front(coordinates);
        d.operands.push_front(map);
        let map = d.address(Space::Generic)?;
        let coordinates = d.src_words(Type::S32, if has_four_rows { 5 } else { rank }, Type::accepts)?;
        Ok(TensorBox { map, rank, coordinates, has_four_rows })
    }

    fn pieces(&self, step: &mut Step, shared: Address) -> Result<(TensorMap, Vec<Piece>), FaultKind> {
        let thread = step.thread();
        let (space, address) = step.address(self.map);
        let map =
            TensorMap::decode(step.machine.memory.load(thread, space, address, tensor_map::SIZE, MAP_ALIGNMENT)?)?;
        if map.rank() != self.rank {
            return Err(FaultKind::Undefined(format!(
                "the tensor map has {} dimensions, not {}",
                map.rank(),
                self.rank
            )));
        }
        let coordinates = Vec::from_iter(self.coordinates.iter().map(|&src| sign_extend(step.get(src), 32)));
        let corners = match self.has_four_rows {
            true => coordinates[1..].iter().map(|&row| vec![coordinates[0], row]).collect(),
            false => vec![coordinates],
        };
        let pieces = map.pieces(&corners, step.shared_address(shared)?)?;
        Ok((map, pieces))
    }
}

pub(super) fn copy(d: &mut Decoder) -> Parsed<()> {
    if d.flag("prefetch") {
        d.one_of(&["L2"]).and(d.one_of(&["global"]))?;
        return TensorBox::decode(d).map(drop);
    }
    match (d.space(), d.space()) {
        (Space::Shared, Space::Global) => load(d),
        (Space::Global, Space::Shared) => store(d),
        _ => Err("it copies between global and shared memory".into()),
    }
}

fn load(d: &mut Decoder) -> Parsed<()> {
    d.one_of(&[BY_MBARRIER])?;
    let to = d.address(Space::Shared)?;
    let from = TensorBox::decode(d)?;
    let signal = Signal::decode(d)?;
    d.each_thread(move |step| {
        let thread = step.thread();
        let (map, pieces) = from.pieces(step, to)?;
        let fetched =
            pieces.iter().map(|piece| Ok((piece.shared, fetch(&mut step.machine.memory, thread, &map, piece)?)));
        let chunks = fetched.collect::<Result<_, FaultKind>>()?;
        signal.deliver(step, chunks, (pieces.len() * map.chunk_size) as u64)
    })
}

fn fetch(memory: &mut Memory, thread: usize, map: &TensorMap, piece: &Piece) -> Result<Chunk, FaultKind> {
    let mut chunk = Chunk::default();
    fill_with_junk(&mut chunk[map.chunk_size..], piece.shared);
    if let Some(format) = map.ty.format().filter(|_| map.fills_with_nan) {
        let nan = format.nan() << (map.ty.bits - format.width());
        for element in chunk.chunks_mut(map.ty.size()) {
            write_le(element, nan);
        }
    }
    let inside = &mut chunk[piece.inside.clone()];
    if !inside.is_empty() {
        let address = piece.global.wrapping_add(piece.inside.start as u64);
        inside.copy_from_slice(memory.load(thread, Space::Global, address, inside.len(), 1)?);
    }
    if map.rounds_to_tf32() {
        for element in inside.chunks_mut(4) {
            let rounded = Format::TF32.round(Format::F32.to_f64(read_le(element)), Rounding::NearestEven);
            write_le(element, rounded << (Format::F32.width() - Format::TF32.width()));
        }
    }
    Ok(chunk)
}

fn store(d: &mut Decoder) -> Parsed<()> {
    d.one_of(&["bulk_group"])?;
    let operation = d.flag("reduce").then(|| d.one_of(REDUCTIONS)).transpose()?.map(str::to_owned);
    let to = TensorBox::decode(d)?;
    let from = d.address(Space::Shared)?;
    d.each_thread(move |step| {
        let (map, pieces) = to.pieces(step, from)?;
        if map.chunk_size != CHUNK || operation.is_some() && map.ty.bits < 16 {
            return Err(FaultKind::Undefined("elements of this type cannot be stored this way".into()));
        }
        let ty = if map.rounds_to_tf32() { Type::F32 } else { map.ty };
        let reduction = operation.as_ref().map(|operation| Reduction::new(operation, ty));
        let work: Work = Box::new(move |_, machine, waiter| {
            pieces.into_iter().filter(|piece| !piece.inside.is_empty()).try_for_each(
                |Piece { shared, global, inside }| {
                    let chunk = load_chunk(&mut machine.memory, waiter, shared)?;
                    let to = (Space::Global, global.wrapping_add(inside.start as u64));
                    put(&mut machine.memory, waiter, to, &chunk[inside], reduction.as_ref())
                },
            )
        });
        step.units.defer(step.machine, step.thread(), GroupKind::Bulk, work)
    })
}

pub(super) fn edit_map(d: &mut Decoder) -> Parsed<()> {
    if d.one_of(&["replace", "cp_fenceproxy"])? == "cp_fenceproxy" {
        return publish_map(d);
    }
    d.one_of(&["tile"]).and(d.one_of(&["b1024"]))?;
    let field = d.take(Field::named).ok_or("it needs the name of a field")?;
    let space = d.space();
    let ty = d.ty(|ty| ty == Type::B32 || ty == Type::B64)?;
    let map = d.address(space)?;
    let ordinal = if field.count > 1 { d.immediate()? as usize } else { 0 };
    if ordinal >= field.count {
        return Err(format!("the field has no element {ordinal}"));
    }
    let value = d.src(ty)?;
    d.each_thread(move |step| {
        let thread = step.thread();
        let (space, address) = step.address(map);
        let value = step.get(value).to_le_bytes();
        let bytes = field.bytes(ordinal);
        step.machine.memory.store(thread, space, address.wrapping_add(bytes.start as u64), &value[..bytes.len()], 1)
    })
}

fn publish_map(d: &mut Decoder) -> Parsed<()> {
    for modifier in ["global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"] {
        d.one_of(&[modifier])?;
    }
    d.one_of(&["cta", "cluster", "gpu", "sys"])?;
    let to = d.address(Space::Global)?;
    let from = d.address(Space::Shared)?;
    if d.immediate()? != tensor_map::SIZE as u64 {
        return Err(format!("the size must be {}", tensor_map::SIZE));
    }
    d.live_lanes(true, move |step| {
        let thread = step.thread();
        let from = step.shared_address(from)?;
        let (space, to) = step.address(to);
        let memory = &mut step.machine.memory;
        let bytes = memory.load(thread, Space::Shared, from, tensor_map::SIZE, MAP_ALIGNMENT)?.to_vec();
        memory.store(thread, space, to, &bytes, MAP_ALIGNMENT)
    })
}
