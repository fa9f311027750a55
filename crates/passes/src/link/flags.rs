//! Joins named metadata. Lists are concatenated, and each module flag says itself how two values combine.

use warpsmith_ir::{Md, MdNode, Module, Result, Symbol, Translation, bail};

use super::translation::Maps;
use super::{Input, Linker};

const FLAGS: &str = "llvm.module.flags";

/// The first field of a flag, by LLVM's numbers.
mod behaviour {
    pub const WARNING: u64 = 2;
    pub const REQUIRE: u64 = 3;
    pub const OVERRIDE: u64 = 4;
    pub const APPEND: u64 = 5;
    pub const APPEND_UNIQUE: u64 = 6;
    pub const MAX: u64 = 7;
    pub const MIN: u64 = 8;
}

impl Linker {
    /// A node that is about a symbol comes along only if `has_symbol` says that the symbol did.
    pub(super) fn merge_metadata(
        &mut self,
        input: &mut Input,
        has_symbol: impl Fn(&Maps, Symbol) -> bool,
    ) -> Result<()> {
        let name = self.inputs[input.number as usize].clone();
        let mut lists = Vec::new();
        let mut translator = self.translator(input);
        let source = translator.from;
        for (list, nodes) in &source.metadata.named {
            let subject = |&md: &Md| source.pointee(source.metadata.constant(source.metadata.item(md, 0)?)?);
            let wanted: Vec<Md> = nodes
                .iter()
                .filter(|md| subject(md).is_none_or(|symbol| has_symbol(translator.maps, symbol)))
                .copied()
                .collect();
            lists.push((list.clone(), Vec::from_iter(wanted.into_iter().map(|md| translator.md(md)))));
        }
        translator.finish();
        for (list, nodes) in lists {
            let named = &mut self.module.metadata.named;
            let index = named.iter().position(|(name, _)| *name == list).unwrap_or(named.len());
            if index == named.len() {
                named.push((list.clone(), Vec::new()));
            }
            let mut merged = std::mem::take(&mut named[index].1);
            let outcome = match &*list {
                FLAGS => nodes.into_iter().try_for_each(|flag| self.merge_flag(&mut merged, flag, &name)),
                _ => {
                    merged.extend(nodes);
                    Ok(())
                }
            };
            self.module.metadata.named[index].1 = merged;
            outcome?;
        }
        Ok(())
    }

    fn merge_flag(&mut self, flags: &mut Vec<Md>, later: Md, input: &str) -> Result<()> {
        let module = &self.module;
        let fields = |flag: Md| match *module.metadata.items(flag) {
            [Some(how), Some(key), Some(value)] => {
                Some((module.metadata_number(how)?, module.metadata.string(key)?, value))
            }
            _ => None,
        };
        let Some((how, key, value)) = fields(later).filter(|&(how, ..)| how != behaviour::REQUIRE) else {
            return Ok(());
        };
        let found = flags.iter_mut().find_map(|flag| {
            Some((fields(*flag).filter(|&(how, other_key, _)| other_key == key && how != behaviour::REQUIRE)?, flag))
        });
        let Some(((earlier_how, _, earlier), flag)) = found else {
            flags.push(later);
            return Ok(());
        };
        let conflict = format!("the module flag {key:?} differs in {} and in {input}", self.inputs[0]);
        let order = module.metadata_number(value).cmp(&module.metadata_number(earlier));
        match (earlier_how, how) {
            _ if are_equal(module, earlier, value, 4) && how != behaviour::APPEND => {}
            (behaviour::OVERRIDE, behaviour::OVERRIDE) => bail!("{conflict}"),
            (behaviour::OVERRIDE, _) => {}
            (_, behaviour::OVERRIDE) => *flag = later,
            (behaviour::MAX, _) | (_, behaviour::MAX) => *flag = if order.is_gt() { later } else { *flag },
            (behaviour::MIN, _) | (_, behaviour::MIN) => *flag = if order.is_lt() { later } else { *flag },
            (behaviour::WARNING, behaviour::WARNING) => self.module.warnings.push(conflict + "; the first value stays"),
            (behaviour::APPEND, behaviour::APPEND) | (behaviour::APPEND_UNIQUE, behaviour::APPEND_UNIQUE) => {
                let old = module.metadata.items(earlier);
                let new = module.metadata.items(value);
                let is_known = |item: &Option<Md>| {
                    old.iter().flatten().any(|&known| item.is_some_and(|item| are_equal(module, known, item, 4)))
                };
                let items = old
                    .iter()
                    .chain(new.iter().filter(|item| how == behaviour::APPEND || !is_known(item)))
                    .copied()
                    .collect();
                let mut fields: Box<[_]> = module.metadata.items(*flag).into();
                let nodes = &mut self.module.metadata.nodes;
                fields[2] = Some(nodes.push(MdNode::Tuple { distinct: false, items }));
                *flag = nodes.push(MdNode::Tuple { distinct: false, items: fields });
            }
            _ => bail!("{conflict}"),
        }
        Ok(())
    }
}

fn are_equal(module: &Module, a: Md, b: Md, depth: u32) -> bool {
    match (&module.metadata.nodes[a], &module.metadata.nodes[b]) {
        (&MdNode::Constant(a), &MdNode::Constant(b)) => module.constants[a] == module.constants[b],
        (MdNode::Tuple { items: a, .. }, MdNode::Tuple { items: b, .. }) => {
            let is_same = |(a, b): (&Option<Md>, &Option<Md>)| {
                a == b || a.zip(*b).is_some_and(|(a, b)| are_equal(module, a, b, depth - 1))
            };
            depth > 0 && a.len() == b.len() && a.iter().zip(b).all(is_same)
        }
        (a, b) => a == b,
    }
}
