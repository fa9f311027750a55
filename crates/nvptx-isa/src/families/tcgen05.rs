//! Tensor memory, the storage of Blackwell's tensor cores: allocation, transfers and synchronization.
//!
//! Nearly everything here completes asynchronously, so no access to memory moves across any of it.

use warpsmith_ir::Type;

use super::DATACENTER_BLACKWELL;
use crate::form::{BARRIER, Form, Param, trailing};
use crate::intrinsic::Intrinsic;
use crate::name::{Name, Word, when};
use crate::needs::Needs;
use crate::signature::{FLAG, GENERIC, I16, I32, I64, SHARED, Slot, TENSOR};

/// For the few features that the `f` targets lack.
pub(super) const ARCHITECTURES: Needs = Needs::architectures(&[100, 101, 103, 110], 86);

pub(super) fn form(params: &[Slot]) -> Form {
    Form::new(BARRIER, &[], params).needs(DATACENTER_BLACKWELL)
}

/// Whether one block acts or a pair.
pub(super) fn group(name: &mut Name<'_>) -> Option<Word> {
    name.choose(&[(".cg1", ".cta_group::1"), (".cg2", ".cta_group::2")])
}

pub(super) fn operation(name: &mut Name<'_>) -> Option<Intrinsic> {
    if let Some(mnemonic) = name.choose(&[
        (".fence.before.thread.sync", "tcgen05.fence::before_thread_sync"),
        (".fence.after.thread.sync", "tcgen05.fence::after_thread_sync"),
        (".wait.ld", "tcgen05.wait::ld.sync.aligned"),
        (".wait.st", "tcgen05.wait::st.sync.aligned"),
    ]) {
        return Some(form(&[]).instruction(mnemonic));
    }
    match name.one_of(&[".ld", ".st", ".cp", ".commit", ".alloc", ".dealloc", ".relinq.alloc.permit", ".shift.down"])? {
        ".ld" => load(name),
        ".st" => store(name),
        ".cp" => copy(name),
        ".commit" => commit(name),
        ".alloc" => {
            let (pointer, space) = if name.eat(".shared") { (SHARED, ".shared::cta") } else { (GENERIC, "") };
            Some(
                form(&[pointer, I32]).text(format!("tcgen05.alloc{}.sync.aligned{space}.b32 [$0], $!1;", group(name)?)),
            )
        }
        ".dealloc" => {
            Some(form(&[TENSOR, I32]).text(format!("tcgen05.dealloc{}.sync.aligned.b32 $!0, $!1;", group(name)?)))
        }
        ".shift.down" => {
            Some(form(&[TENSOR]).needs(ARCHITECTURES).text(format!("tcgen05.shift{}.down [$!0];", group(name)?)))
        }
        _ => Some(form(&[]).instruction(format!("tcgen05.relinquish_alloc_permit{}.sync.aligned", group(name)?))),
    }
}

/// Makes a barrier in shared memory track the operations issued so far.
fn commit(name: &mut Name<'_>) -> Option<Intrinsic> {
    let is_multicast = name.eat(".mc");
    let (pointer, space) = if name.eat(".shared") { (SHARED, ".shared::cluster") } else { (GENERIC, "") };
    let mut form = form(&[pointer]);
    let group = group(name)?;
    let multicast = when(is_multicast, ".multicast::cluster");
    let mask = trailing(is_multicast.then(|| form.register(I16)));
    Some(form.text(format!("tcgen05.commit{group}.mbarrier::arrive::one{space}{multicast}.b64 [$0]{mask};")))
}

/// A copy from the shared memory that a descriptor names.
fn copy(name: &mut Name<'_>) -> Option<Intrinsic> {
    let shape = name.one_of(&[".128x256b", ".128x128b", ".4x256b"]).or_else(|| {
        name.choose(&[
            (".32x128b_warpx4", ".32x128b.warpx4"),
            (".64x128b_warpx2_02_13", ".64x128b.warpx2::02_13"),
            (".64x128b_warpx2_01_23", ".64x128b.warpx2::01_23"),
        ])
    })?;
    let source = name.one_of(&[".b6x16_p32", ".b4x16_p64"]).unwrap_or("");
    let group = group(name)?;
    let widened = when(!source.is_empty(), ".b8x16");
    Some(form(&[TENSOR, I64]).text(format!("tcgen05.cp{group}{shape}{widened}{source} [$!0], $!1;")))
}

/// What moves between tensor memory and registers: a shape, repeated.
#[derive(Clone, Copy)]
struct Transfer {
    shape: Word,
    repeats: u32,
    /// The type of each lane's share.
    data: Slot,
}

impl Transfer {
    fn parse(name: &mut Name<'_>) -> Option<Self> {
        let shape = name.one_of(&[".32x32b", ".16x32bx2", ".16x64b", ".16x128b", ".16x256b"])?;
        let repeats = name.numbered("x").filter(|repeats| repeats.is_power_of_two())?;
        let registers = repeats.saturating_mul(match shape {
            ".16x256b" => 4,
            ".16x128b" => 2,
            _ => 1,
        });
        let data = match registers {
            1 => I32,
            2..=128 => Slot::Exactly(Type::I32.vector(registers)),
            _ => return None,
        };
        Some(Self { shape, repeats, data })
    }

    /// Declares the distance between the halves of the one shape that has two.
    fn offset(self, form: &mut Form) -> Option<Param> {
        (self.shape == ".16x32bx2").then(|| form.param(Slot::immediate(Type::I64, 0, i32::MAX as u32)))
    }
}

fn load(name: &mut Name<'_>) -> Option<Intrinsic> {
    let transfer @ Transfer { shape, repeats, data } = Transfer::parse(name)?;
    let mut form = form(&[TENSOR]);
    let results = form.result_vector(data, 1);
    let offset = transfer.offset(&mut form);
    let pack = form.param(FLAG);
    Some(form.varying(move |call| {
        let offset = trailing(offset.map(|offset| call.value(offset)));
        let pack = when(call.is_set(pack), ".pack::16b");
        Ok(format!("tcgen05.ld.sync.aligned{shape}.x{repeats}{pack}.b32 {results}, [$!0]{offset};"))
    }))
}

fn store(name: &mut Name<'_>) -> Option<Intrinsic> {
    let transfer @ Transfer { shape, repeats, data } = Transfer::parse(name)?;
    let mut form = form(&[TENSOR]);
    let offset = transfer.offset(&mut form);
    let values = form.vector(data, 1);
    let unpack = form.param(FLAG);
    Some(form.varying(move |call| {
        let offset = trailing(offset.map(|offset| call.value(offset)));
        let unpack = when(call.is_set(unpack), ".unpack::16b");
        Ok(format!("tcgen05.st.sync.aligned{shape}.x{repeats}{unpack}.b32 [$!0]{offset}, {values};"))
    }))
}
