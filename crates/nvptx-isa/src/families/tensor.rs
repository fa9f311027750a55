//! The tensor memory accelerator: copies of a box of a tensor, and edits of the tensor map that describes one.

use warpsmith_ir::Type;

use super::copy::{BULK, COMPLETE_TX, Switched};
use super::{DATACENTER_BLACKWELL, SPECIFIC_BLACKWELL};
use crate::form::{BARRIER, Form, Param, STORE, trailing};
use crate::intrinsic::Intrinsic;
use crate::name::{Name, Word, decimal};
use crate::needs::Needs;
use crate::signature::{CLUSTER, GENERIC, I16, I32, I64, SHARED, Slot};
use crate::space;

/// How a copy walks the tensor.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Tile,
    /// Four rows of a matrix, read.
    Gather,
    /// Four rows of a matrix, written.
    Scatter,
    Im2col,
    Im2colWide,
    Im2colWide128,
}

#[derive(Clone, Copy)]
struct Access {
    mode: Mode,
    rank: u32,
}

impl Access {
    fn parse(name: &mut Name<'_>) -> Option<Self> {
        let (mode, least, most) = name.choose(&[
            (".tile.gather4", (Mode::Gather, 2, 2)),
            (".tile.scatter4", (Mode::Scatter, 2, 2)),
            (".tile", (Mode::Tile, 1, 5)),
            (".im2col.w.128", (Mode::Im2colWide128, 3, 5)),
            (".im2col.w", (Mode::Im2colWide, 3, 5)),
            (".im2col", (Mode::Im2col, 3, 5)),
        ])?;
        let rank = name.read(|word| decimal(word.strip_suffix('d')?))?;
        (least..=most).contains(&rank).then_some(Self { mode, rank })
    }

    /// Declares the tensor map and the coordinates in it, and gives the operand that they make.
    fn tensor(self, form: &mut Form) -> String {
        let map = form.register(GENERIC);
        let count = if matches!(self.mode, Mode::Gather | Mode::Scatter) { 5 } else { self.rank };
        format!("[{map}, {}]", form.vector(I32, count))
    }

    /// Declares what else a read takes, and gives its modifier and its trailing operand.
    fn read(self, form: &mut Form) -> Option<(Word, String)> {
        let (modifier, offsets) = match self.mode {
            Mode::Tile => (".tile", 0),
            Mode::Gather => (".tile::gather4", 0),
            Mode::Scatter => return None,
            Mode::Im2col => (".im2col", self.rank - 2),
            Mode::Im2colWide => (".im2col::w", 2),
            Mode::Im2colWide128 => (".im2col::w::128", 2),
        };
        Some((modifier, trailing((offsets > 0).then(|| form.vector(I16, offsets)))))
    }

    fn needs(self) -> Needs {
        if matches!(self.mode, Mode::Tile | Mode::Im2col) { BULK } else { DATACENTER_BLACKWELL }
    }
}

pub(super) fn copy(name: &mut Name<'_>) -> Option<Intrinsic> {
    match name.one_of(&[".g2s.cta", ".g2s", ".s2g", ".reduce", ".prefetch"])? {
        ".g2s.cta" => load_to_block(Access::parse(name)?),
        ".g2s" => load_to_cluster(Access::parse(name)?),
        ".s2g" => store("", Access::parse(name)?),
        ".reduce" => {
            let operation = name.one_of(&[".add", ".min", ".max", ".inc", ".dec", ".and", ".or", ".xor"])?;
            store(operation, Access::parse(name)?)
        }
        _ => prefetch(Access::parse(name)?),
    }
}

fn load_to_block(access: Access) -> Option<Intrinsic> {
    let needs = match access.mode {
        Mode::Gather | Mode::Im2colWide => Needs::new(100, 86),
        _ => access.needs(),
    };
    let mut form = Form::new(BARRIER, &[], &[SHARED, SHARED]).needs(needs).since(90, 86);
    let rank = access.rank;
    let tensor = access.tensor(&mut form);
    let (mode, offsets) = access.read(&mut form)?;
    let options = Switched::cache_hint(&mut form);
    Some(form.varying(move |call| {
        let (modifiers, operands) = Switched::spell(&options, call);
        Ok(format!(
            "cp.async.bulk.tensor.{rank}d.shared::cta.global{mode}{COMPLETE_TX}{modifiers} \
             [$0], {tensor}, [$1]{offsets}{operands};"
        ))
    }))
}

fn load_to_cluster(access: Access) -> Option<Intrinsic> {
    const GROUPS: &[Word] = &["", ".cta_group::1", ".cta_group::2"];
    let mut form = Form::new(BARRIER, &[], &[CLUSTER, SHARED]).needs(access.needs());
    let rank = access.rank;
    let tensor = access.tensor(&mut form);
    let (mode, offsets) = access.read(&mut form)?;
    let options = Switched::multicast_and_cache_hint(&mut form);
    let group = form.param(Slot::selector(GROUPS.len()));
    Some(form.varying(move |call| {
        let (modifiers, operands) = Switched::spell(&options, call);
        let group = call.select(group, GROUPS);
        if !group.is_empty() {
            call.require(DATACENTER_BLACKWELL);
        }
        Ok(format!(
            "cp.async.bulk.tensor.{rank}d.shared::cluster.global{mode}{COMPLETE_TX}{modifiers}{group} \
             [$0], {tensor}, [$1]{offsets}{operands};"
        ))
    }))
}

fn prefetch(access: Access) -> Option<Intrinsic> {
    let mut form = Form::new(BARRIER, &[], &[]).needs(access.needs());
    let rank = access.rank;
    let tensor = access.tensor(&mut form);
    let (mode, offsets) = access.read(&mut form)?;
    let options = Switched::cache_hint(&mut form);
    Some(form.varying(move |call| {
        let (modifiers, operands) = Switched::spell(&options, call);
        Ok(format!("cp.async.bulk.prefetch.tensor.{rank}d.L2.global{mode}{modifiers} {tensor}{offsets}{operands};"))
    }))
}

/// A copy to global memory, which combines with what is there if it has a `reduction`.
fn store(reduction: Word, access: Access) -> Option<Intrinsic> {
    let mode = match (access.mode, reduction) {
        (Mode::Tile, _) => ".tile",
        (Mode::Im2col, _) => ".im2col_no_offs",
        (Mode::Scatter, "") => ".tile::scatter4",
        _ => return None,
    };
    let operation = if reduction.is_empty() { "cp" } else { "cp.reduce" };
    let mut form = Form::new(BARRIER, &[], &[SHARED]).needs(access.needs());
    let rank = access.rank;
    let tensor = access.tensor(&mut form);
    let options = Switched::cache_hint(&mut form);
    Some(form.varying(move |call| {
        let (modifiers, operands) = Switched::spell(&options, call);
        Ok(format!(
            "{operation}.async.bulk.tensor.{rank}d.global.shared::cta{reduction}{mode}.bulk_group{modifiers} \
             {tensor}, [$0]{operands};"
        ))
    }))
}

/// The fields of a tensor map: each one's modifier, whether there is one for each dimension, and its value.
const FIELDS: &[(Word, (Word, bool, Slot))] = &[
    (".global.address", (".global_address", false, I64)),
    (".rank", (".rank", false, I32)),
    (".box.dim", (".box_dim", true, I32)),
    (".global.dim", (".global_dim", true, I32)),
    (".global.stride", (".global_stride", true, I64)),
    (".element.stride", (".element_stride", true, I32)),
    (".elemtype", (".elemtype", false, Slot::selector(16))),
    (".interleave.layout", (".interleave_layout", false, Slot::selector(3))),
    (".swizzle.mode", (".swizzle_mode", false, Slot::selector(5))),
    (".swizzle.atomicity", (".swizzle_atomicity", false, Slot::selector(4))),
    (".fill.mode", (".fill_mode", false, Slot::selector(2))),
];

pub(super) fn replace_field(name: &mut Name<'_>) -> Option<Intrinsic> {
    name.expect(".replace")?;
    let (field, is_per_dimension, slot) = name.choose(FIELDS)?;
    let map = Slot::Pointer(&[space::GLOBAL, space::SHARED, space::GENERIC]);
    let mut form = Form::new(STORE, &[], &[map]).needs(Needs::architectures(&[90], 83).or(SPECIFIC_BLACKWELL));
    let dimension = is_per_dimension.then(|| form.param(Slot::immediate(Type::I32, 0, 4)));
    let value = form.param(slot);
    Some(form.varying(move |call| {
        let space = match call.ty(Param(0)).address_space() {
            Some(space::GLOBAL) => ".global",
            Some(space::SHARED) => ".shared::cta",
            _ => "",
        };
        let bits = call.ty(value).lane_bits();
        let dimension = trailing(dimension.map(|dimension| call.value(dimension)));
        let value = if let Slot::Immediate { .. } = slot {
            let choice = call.value(value);
            call.require(needs_of_choice(field, choice));
            choice.to_string()
        } else {
            format!("$!{}", value.0)
        };
        Ok(format!("tensormap.replace.tile{field}{space}.b1024.b{bits} [$0]{dimension}, {value};"))
    }))
}

/// Later processors added choices to some fields.
fn needs_of_choice(field: Word, choice: u64) -> Needs {
    match (field, choice) {
        (".swizzle_atomicity", _) => SPECIFIC_BLACKWELL,
        (".elemtype", 13..) => SPECIFIC_BLACKWELL.and(Needs::new(100, 87)),
        (".swizzle_mode", 4) => Needs::architectures(&[103], 88),
        _ => Needs::NOTHING,
    }
}
