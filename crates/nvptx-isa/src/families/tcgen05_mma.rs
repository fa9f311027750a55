//! Matrix multiplication into tensor memory.
//!
//! Every form starts with D, A, B, a descriptor of the operation, and a predicate that says whether to add to D. A is
//! in tensor memory or, like B, named by a descriptor. Immediates at the end choose the modifiers.

use warpsmith_ir::Type;

use super::tcgen05::{ARCHITECTURES, form, group};
use crate::form::{Call, Form, Param, trailing};
use crate::intrinsic::Intrinsic;
use crate::name::{Name, Word, when};
use crate::needs::Needs;
use crate::signature::{I1, I32, I64, Slot, TENSOR};

/// In the order of LLVM's numbers. Only the first two can scale D.
const KINDS: &[Word] = &[".kind::f16", ".kind::tf32", ".kind::f8f6f4", ".kind::i8"];
/// What becomes of the buffer that holds a multiplicand between products. Only the first two go with a shift of A.
const COLLECTOR_USES: &[Word] = &["::discard", "::lastuse", "::fill", "::use"];
const GROUP_SIZE: Slot = Slot::immediate(Type::I32, 1, 2);

/// What all forms share.
struct Start {
    form: Form,
    sparse: Word,
    is_a_in_tensor_memory: bool,
    /// The operands up to the operation's descriptor. The predicate, `$4`, comes later in PTX.
    operands: String,
}

pub(super) fn multiply(name: &mut Name<'_>) -> Option<Intrinsic> {
    let is_weight_stationary = name.eat(".ws");
    let sparse = name.optional(".sp");
    let (a, a_operand) = name.choose(&[(".shared", (I64, "$!1")), (".tensor", (TENSOR, "[$!1]"))])?;
    let mut form = form(&[TENSOR, a, I64, I32, I1]);
    let metadata = trailing((!sparse.is_empty()).then(|| format!("[{}]", form.register(TENSOR))));
    let operands = format!("[$!0], {a_operand}, $!2{metadata}, $!3");
    let start = Start { form, sparse, is_a_in_tensor_memory: a == TENSOR, operands };

    if is_weight_stationary {
        Some(weight_stationary(start, name))
    } else if let Some(kind) = name.one_of(&[".mxf8f6f4", ".mxf4", ".mxf4nvf4"]) {
        block_scaled(start, kind, name)
    } else {
        plain(start, name)
    }
}

fn select_kind(call: &mut Call<'_>, selector: Param) -> Word {
    let kind = call.select(selector, KINDS);
    if kind == ".kind::i8" {
        call.require(Needs::architectures(&[100, 101, 110], 86));
    }
    kind
}

fn plain(start: Start, name: &mut Name<'_>) -> Option<Intrinsic> {
    let Start { mut form, sparse, is_a_in_tensor_memory, operands } = start;
    let scale = name.eat(".scale_d").then(|| form.param(Slot::immediate(Type::I64, 0, 15)));
    // The mask of disabled lanes is as long as the group is large, so then the name says the group.
    let named_group = if name.eat(".disable_output_lane") { Some(group(name)?) } else { None };
    let mask = trailing(named_group.map(|group| {
        let words = if group == ".cta_group::1" { 4 } else { 8 };
        form.vector(Slot::Exactly(Type::I32.vector(words)), 1)
    }));
    let shift = when(is_a_in_tensor_memory && name.eat(".ashift"), ".ashift");
    let kind = form.param(Slot::selector(if scale.is_some() { 2 } else { KINDS.len() }));
    let group_size = named_group.is_none().then(|| form.param(GROUP_SIZE));
    let collector = form.param(Slot::selector(if shift.is_empty() { COLLECTOR_USES.len() } else { 2 }));
    if scale.is_some() {
        form = form.needs(Needs::families(&[100], 86));
    }
    Some(form.varying(move |call| {
        let group = match group_size {
            Some(size) => format!(".cta_group::{}", call.value(size)),
            None => named_group.unwrap_or_default().into(),
        };
        let kind = select_kind(call, kind);
        let collector = call.select(collector, COLLECTOR_USES);
        let scale = trailing(scale.map(|scale| call.value(scale)));
        Ok(format!("tcgen05.mma{sparse}{group}{kind}{shift}.collector::a{collector} {operands}{mask}, $4{scale};"))
    }))
}

fn block_scaled(start: Start, kind: Word, name: &mut Name<'_>) -> Option<Intrinsic> {
    let Start { mut form, sparse, operands, .. } = start;
    name.expect(".block_scale")?;
    let block = match kind {
        ".mxf4nvf4" => name.one_of(&[".block16", ".block32"])?,
        _ => name.optional(".block32"),
    };
    let scales = format!("[{}], [{}]", form.register(TENSOR), form.register(TENSOR));
    let group_size = form.param(GROUP_SIZE);
    let collector = form.param(Slot::selector(COLLECTOR_USES.len()));
    if !sparse.is_empty() && kind != ".mxf8f6f4" {
        form = form.needs(ARCHITECTURES);
    }
    let kind = &kind[1..];
    Some(form.since_if(!block.is_empty(), 100, 88).varying(move |call| {
        let group_size = call.value(group_size);
        let collector = call.select(collector, COLLECTOR_USES);
        Ok(format!(
            "tcgen05.mma{sparse}.cta_group::{group_size}.kind::{kind}.block_scale{block}.collector::a{collector} \
             {operands}, {scales}, $4;"
        ))
    }))
}

/// The form for convolutions, which keeps B in one of four buffers.
fn weight_stationary(start: Start, name: &mut Name<'_>) -> Intrinsic {
    let Start { mut form, sparse, operands, .. } = start;
    let zeroed_columns = trailing(name.eat(".zero_col_mask").then(|| form.register(I64)));
    let [kind, buffer, collector] =
        [KINDS.len(), 4, COLLECTOR_USES.len()].map(|count| form.param(Slot::selector(count)));
    form.varying(move |call| {
        let kind = select_kind(call, kind);
        let buffer = call.value(buffer);
        let collector = call.select(collector, COLLECTOR_USES);
        Ok(format!(
            "tcgen05.mma.ws{sparse}.cta_group::1{kind}.collector::b{buffer}{collector} {operands}, $4{zeroed_columns};"
        ))
    })
}
