//! `ldmatrix` and `stmatrix`, which move one, two or four small matrices between shared memory and a warp's registers.

use warpsmith_ir::Effects;

use super::SPECIFIC_BLACKWELL;
use crate::form::{Form, LOAD, Param, STORE};
use crate::intrinsic::Intrinsic;
use crate::name::{Name, Word};
use crate::needs::Needs;
use crate::signature::{I32, Slot, space_modifier};
use crate::space;

const ADDRESS: Slot = Slot::Pointer(&[space::SHARED, space::GENERIC]);
/// Elements of 6 or 4 bits in memory, widened to bytes.
const PADDED: &[Word] = &[".b8x16.b6x16_p32", ".b8x16.b4x16_p64"];

#[derive(Clone, Copy)]
struct Move {
    shape: Word,
    matrices: u32,
    transpose: Word,
    element: Word,
}

impl Move {
    fn parse(name: &mut Name<'_>) -> Option<Self> {
        name.expect(".sync.aligned")?;
        Some(Self {
            shape: name.one_of(&[".m8n8", ".m8n16", ".m16n8", ".m16n16"])?,
            matrices: name.numbered("x").filter(|matrices| matches!(matrices, 1 | 2 | 4))?,
            transpose: name.optional(".trans"),
            element: name.one_of(&[".b16", ".b8"]).or_else(|| name.one_of(PADDED))?,
        })
    }

    fn finish(self, form: Form, operation: &'static str, operands: String) -> Intrinsic {
        let Self { shape, matrices, transpose, element } = self;
        form.varying(move |call| {
            let space = space_modifier(call.ty(Param(0)));
            Ok(format!("{operation}.sync.aligned{shape}.x{matrices}{transpose}{space}{element} {operands};"))
        })
    }
}

pub(super) fn load(name: &mut Name<'_>) -> Option<Intrinsic> {
    let load = Move::parse(name)?;
    let (registers, needs) = match (load.shape, load.transpose, load.element) {
        (".m8n8", _, ".b16") => (load.matrices, Needs::new(75, 65)),
        (".m8n16", "", element) if PADDED.contains(&element) => (load.matrices, SPECIFIC_BLACKWELL),
        (".m16n16", ".trans", element) if element != ".b16" && load.matrices < 4 => {
            (2 * load.matrices, SPECIFIC_BLACKWELL)
        }
        _ => return None,
    };
    let mut form = Form::new(LOAD | Effects::CONVERGENT, &[], &[ADDRESS]).needs(needs);
    let operands = format!("{}, [$0]", form.result_vector(I32, registers));
    Some(load.finish(form, "ldmatrix", operands))
}

pub(super) fn store(name: &mut Name<'_>) -> Option<Intrinsic> {
    let store = Move::parse(name)?;
    let needs = match (store.shape, store.transpose, store.element) {
        (".m8n8", _, ".b16") => Needs::new(90, 78),
        (".m16n8", ".trans", ".b8") => SPECIFIC_BLACKWELL,
        _ => return None,
    };
    let mut form = Form::new(STORE | Effects::CONVERGENT, &[], &[ADDRESS]).needs(needs);
    let operands = format!("[$0], {}", form.vector(I32, store.matrices));
    Some(store.finish(form, "stmatrix", operands))
}
