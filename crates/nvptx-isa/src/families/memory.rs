//! Scoped atomics, uniform loads, cache control, and questions about addresses.

use warpsmith_ir::Type;

use super::CLUSTERS;
use crate::form::{FENCE, Form, LOAD, PURE, Param, STORE, UPDATE};
use crate::intrinsic::Intrinsic;
use crate::name::{Name, Word, when};
use crate::needs::Needs;
use crate::signature::{CLUSTER, GENERIC, GLOBAL, I1, I32, I64, LOCAL, SHARED, Slot, space_modifier};
use crate::space;

pub(super) fn scoped_atomic(name: &mut Name<'_>) -> Option<Intrinsic> {
    let operation = name.one_of(&[".add", ".min", ".max", ".inc", ".dec", ".and", ".or", ".xor", ".exch", ".cas"])?;
    name.expect(".gen")?;
    let types: &[Type] = match (name.one_of(&[".i", ".f"])?, operation) {
        (".f", ".add") => &[Type::F32, Type::F64, Type::F16, Type::BF16],
        (".f", _) => return None,
        (_, ".inc" | ".dec") => &[Type::I32],
        (_, ".cas") => &[Type::I32, Type::I64, Type::I16],
        _ => &[Type::I32, Type::I64],
    };
    let scope = name.one_of(&[".cta", ".sys"])?;
    let pointer = Slot::Pointer(&[space::GENERIC, space::GLOBAL, space::SHARED, space::SHARED_CLUSTER]);
    let mut form = Form::new(FENCE, &[Slot::OneOf(types)], &[pointer, Slot::LikeResult]).since(60, 50);
    if operation == ".cas" {
        form.param(Slot::LikeResult);
    }
    Some(form.varying(move |call| {
        let ty = call.results[0];
        let pointer = call.ty(Param(0));
        let (class, needs) = match (operation, ty) {
            (_, Type::F16) => (".noftz.f", Needs::new(70, 63)),
            (_, Type::BF16) => (".noftz.bf", Needs::new(90, 78)),
            (_, Type::I16) => (".b", Needs::new(70, 63)),
            (_, Type::F32 | Type::F64) => (".f", Needs::NOTHING),
            (".add" | ".inc" | ".dec", _) => (".u", Needs::NOTHING),
            (".min" | ".max", _) => (".s", Needs::NOTHING),
            _ => (".b", Needs::NOTHING),
        };
        call.require(needs);
        if pointer == Type::pointer(space::SHARED_CLUSTER) {
            call.require(CLUSTERS);
        }
        let space = space_modifier(pointer);
        let bits = ty.lane_bits();
        let replacement = when(operation == ".cas", ", $2");
        Ok(format!("atom{scope}{space}{operation}{class}{bits} $r0, [$0], $1{replacement};"))
    }))
}

/// A load from an address that all lanes share. Its second argument is only the alignment.
pub(super) fn load_uniform(name: &mut Name<'_>) -> Option<Intrinsic> {
    name.expect(".global")?;
    name.one_of(&[".i", ".f", ".p"])?;
    let form = Form::new(LOAD, &[Slot::Any], &[Slot::Pointer(&[space::GLOBAL, space::GENERIC]), I32]);
    Some(form.varying(|call| {
        let ty = call.results[0];
        let lane_bits = match ty.address_space() {
            // Only these are sure to be as wide as the address.
            Some(space::GENERIC | space::GLOBAL) => call.bits(Param(0)),
            _ => ty.lane_bits(),
        };
        let (registers, bits) = match lane_bits.saturating_mul(ty.lanes()) {
            total @ (32 | 64 | 128) if matches!(lane_bits, 8 | 16) => (total / 32, 32),
            16 if lane_bits == 8 => (1, 16),
            128 if lane_bits == 128 => (2, 64),
            _ => (ty.lanes(), lane_bits),
        };
        let space = space_modifier(call.ty(Param(0)));
        match (registers, bits) {
            (1, 8 | 16 | 32 | 64) => Ok(format!("ldu{space}.b{bits} $r0, [$0];")),
            (2, 32 | 64) | (4, 32) => Ok(format!("ldu{space}.v{registers}.b{bits} {{$r0}}, [$0];")),
            _ => Err(format!("PTX has no `ldu` of {ty}")),
        }
    }))
}

/// Fills shared memory with a value, which can only be zero.
pub(super) fn store_bulk(name: &mut Name<'_>) -> Option<Intrinsic> {
    name.expect(".bulk")?;
    let (pointer, space) = if name.eat(".shared.cta") { (SHARED, ".shared::cta") } else { (GENERIC, "") };
    let form = Form::new(STORE, &[], &[pointer, I64, Slot::immediate(Type::I64, 0, 0)]).since(100, 86);
    // ptxas fails on a symbol with an offset here.
    Some(form.text(format!("st.bulk{space} [$!0], $!1, 0;")))
}

pub(super) fn prefetch(name: &mut Name<'_>) -> Option<Intrinsic> {
    if name.eat(".tensormap") {
        let form = Form::new(UPDATE, &[], &[Slot::Pointer(&[space::GENERIC, space::CONST, space::PARAM])]);
        let form = form.since(90, 80);
        return Some(form.varying(|call| Ok(format!("prefetch{}.tensormap [$0];", space_modifier(call.ty(Param(0)))))));
    }
    let (pointer, space) =
        name.choose(&[(".global", (GLOBAL, ".global")), (".local", (LOCAL, ".local"))]).unwrap_or((GENERIC, ""));
    let level = name.one_of(&[".L1", ".L2"])?;
    let priority = match (pointer, level) {
        (GLOBAL, ".L2") => name.choose(&[(".evict.last", "::evict_last"), (".evict.normal", "::evict_normal")]),
        _ => None,
    };
    let form = Form::new(UPDATE, &[], &[pointer]).since_if(priority.is_some(), 80, 74);
    Some(form.text(format!("prefetch{space}{level}{} [$0];", priority.unwrap_or(""))))
}

pub(super) fn prefetch_uniform(name: &mut Name<'_>) -> Option<Intrinsic> {
    name.eat(".L1").then(|| Form::new(UPDATE, &[], &[GENERIC]).text("prefetchu.L1 [$0];"))
}

/// An operation on one 128-byte line of the L2 cache.
pub(super) fn cache_line(operation: &str, words: Word, level: Word, name: &mut Name<'_>) -> Option<Intrinsic> {
    let (pointer, space) = if name.eat(".global") { (GLOBAL, ".global") } else { (GENERIC, "") };
    name.expect(words)?;
    let form = Form::new(FENCE, &[], &[pointer, Slot::immediate(Type::I64, 128, 128)]).since(80, 74);
    Some(form.text(format!("{operation}{space}{level} [$0], 128;")))
}

pub(super) fn is_in_space(name: &mut Name<'_>) -> Option<Intrinsic> {
    let form = Form::new(PURE, &[I1], &[GENERIC]);
    if name.eat(".shared.cluster") {
        return Some(form.needs(CLUSTERS).text("isspacep.shared::cluster $r0, $!0;"));
    }
    let space = name.one_of(&[".global", ".shared", ".const", ".local"])?;
    Some(form.text(format!("isspacep{space} $r0, $!0;")))
}

/// The address of the same shared variable in another block of the cluster.
pub(super) fn map_address(name: &mut Name<'_>) -> Intrinsic {
    let (result, pointer, space) =
        if name.eat(".shared.cluster") { (CLUSTER, CLUSTER, ".shared::cluster") } else { (GENERIC, GENERIC, "") };
    let form = Form::new(PURE, &[result], &[pointer, I32]).needs(CLUSTERS);
    form.varying(move |call| Ok(format!("mapa{space}.u{} $r0, $!0, $1;", call.bits(Param(0)))))
}

/// The rank of the block whose shared memory holds an address.
pub(super) fn owning_block(name: &mut Name<'_>) -> Intrinsic {
    let (pointer, space) = if name.eat(".shared.cluster") { (CLUSTER, ".shared::cluster") } else { (GENERIC, "") };
    let form = Form::new(PURE, &[I32], &[pointer]).needs(CLUSTERS);
    form.varying(move |call| Ok(format!("getctarank{space}.u{} $r0, $!0;", call.bits(Param(0)))))
}
