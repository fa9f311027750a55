//! `!nvvm.annotations`: what older front ends list beside a function becomes its convention and attributes.

use warpsmith_ir::{Align, Attr, AttrSet, CallConv, EntitySet, Md, MdNode, Module, Symbol};

use super::Upgrader;
use super::attributes::set_string;

impl Upgrader {
    /// Leaves only the entries that have no other form, such as `texture` and `managed`.
    pub fn apply_annotations(&mut self) {
        let module = &mut self.module;
        let Some(list) = module.metadata.named.iter().position(|(name, _)| &**name == "nvvm.annotations") else {
            return;
        };
        let mut seen = EntitySet::new();
        let mut entries = std::mem::take(&mut module.metadata.named[list].1);
        entries.retain(|&entry| seen.insert(entry));
        let left: Vec<Md> = entries.into_iter().filter_map(|entry| apply_entry(module, entry)).collect();
        if left.is_empty() {
            module.metadata.named.remove(list);
        } else {
            module.metadata.named[list].1 = left;
        }
    }
}

/// An entry is a symbol followed by pairs of a key and a value. Returns what is left of it.
fn apply_entry(module: &mut Module, entry: Md) -> Option<Md> {
    let items = module.metadata.items(entry).to_vec();
    let (&subject, pairs) = items.split_first()?;
    let symbol = module.pointee(module.metadata.constant(subject?)?)?;
    let mut left = vec![subject];
    for pair in pairs.chunks(2) {
        if !matches!(*pair, [Some(key), Some(value)] if apply_pair(module, symbol, key, value).is_some()) {
            left.extend(pair);
        }
    }
    match left.len() {
        1 => None,
        count if count == items.len() => Some(entry),
        _ => Some(module.metadata.nodes.push(MdNode::Tuple { distinct: false, items: left.into() })),
    }
}

/// `None` if the pair has to stay.
fn apply_pair(module: &mut Module, symbol: Symbol, key: Md, value: Md) -> Option<()> {
    let number = module.metadata_number(value);
    let listed: Vec<u64> =
        module.metadata.items(value).iter().filter_map(|&item| module.metadata_number(item?)).collect();
    let key = module.metadata.string(key)?;
    let prototype = module.symbols[symbol].prototype_mut()?;
    let params = 1..=module.types.signature(prototype.ty).params.len() as u64;
    let attributes = &mut prototype.attributes;
    match key {
        "kernel" => {
            if number? != 0 {
                prototype.convention = CallConv::PTX_KERNEL;
            }
        }
        // The upper half counts parameters from 1, with 0 for the result.
        "align" => {
            let align = Attr::StackAlign(Align::new(number? & 0xFFFF)?);
            match number? >> 16 {
                0 => attributes.result.set(align),
                place if params.contains(&place) => attributes.param_mut(place as usize - 1).set(align),
                _ => return None,
            }
        }
        "grid_constant" => {
            for place in listed.into_iter().filter(|place| params.contains(place)) {
                set_string(attributes.param_mut(place as usize - 1), "nvvm.grid_constant", "");
            }
        }
        "minctasm" | "maxnreg" | "maxclusterrank" | "cluster_max_blocks" => {
            let key = if key == "cluster_max_blocks" { "maxclusterrank" } else { key };
            set_string(&mut attributes.function, &format!("nvvm.{key}"), &number?.to_string());
        }
        _ => {
            let (family, axis) = key.split_at_checked(key.len().checked_sub(1)?)?;
            let key = match family {
                "maxntid" => "nvvm.maxntid",
                "reqntid" => "nvvm.reqntid",
                "cluster_dim_" => "nvvm.cluster_dim",
                _ => return None,
            };
            set_extent(&mut attributes.function, key, "xyz".find(axis)?, number?);
        }
    }
    Some(())
}

/// Sets one axis of an attribute such as `"nvvm.maxntid"="8,4"`, where the axes before it default to 1.
fn set_extent(set: &mut AttrSet, key: &str, axis: usize, extent: u64) {
    let extent = extent.to_string();
    let mut extents: Vec<&str> = set.string(key).map_or(Vec::new(), |old| old.split(',').take(3).collect());
    extents.resize(extents.len().max(axis + 1), "1");
    extents[axis] = &extent;
    let joined = extents.join(",");
    set_string(set, key, &joined);
}
