//! The shape of line tables, which later stages walk without checking.

use warpsmith_ir::{EntityRef, Error, Md, MdNode, PackedOption, Result, Symbol, ensure, error};

use super::Upgrader;

/// DWARF's number for C, which stands in for a source language that has none.
pub const LANGUAGE_C: u16 = 2;

/// Which of the nodes that line tables are made of a node is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    File,
    Unit,
    Scope,
    Location,
    Other,
}

fn role(node: &MdNode) -> Role {
    match node {
        MdNode::File(_) => Role::File,
        MdNode::Unit(_) => Role::Unit,
        MdNode::Subprogram(_) | MdNode::Scope { .. } => Role::Scope,
        MdNode::Location(_) => Role::Location,
        _ => Role::Other,
    }
}

/// The next link of a chain of scopes, or of inlined calls.
fn outward(node: &MdNode) -> Option<Md> {
    match node {
        MdNode::Scope { parent, .. } => Some(*parent),
        MdNode::Location(location) => location.inlined_at,
        _ => None,
    }
}

impl Upgrader {
    /// Checks the nodes made since the last call, which must all be complete: each reference is to the right kind of
    /// node, and each chain ends. `locate` says where in the file a node is.
    pub fn check_debug_info(&mut self, locate: impl Fn(Error, Md) -> Error) -> Result<()> {
        let nodes = &self.module.metadata.nodes;
        let first = std::mem::replace(&mut self.checked_nodes, nodes.len());
        let is = |md: Option<Md>, wanted: Role| md.is_none_or(|md| role(&nodes[md]) == wanted);
        let mut reached_from = vec![PackedOption::<Md>::default(); nodes.len() - first];
        for start in (first..nodes.len()).map(Md::new) {
            let fits = match &nodes[start] {
                MdNode::Unit(unit) => is(unit.file, Role::File),
                MdNode::Subprogram(function) => is(function.file, Role::File) && is(function.unit, Role::Unit),
                MdNode::Scope { parent, file, .. } => is(Some(*parent), Role::Scope) && is(*file, Role::File),
                MdNode::Location(at) => is(Some(at.scope), Role::Scope) && is(at.inlined_at, Role::Location),
                _ => continue,
            };
            if !fits {
                return Err(locate(error!("debug information refers to the wrong kind of node"), start));
            }
            let mut link = Some(start);
            while let Some(md) = link.filter(|md| md.index() >= first) {
                match reached_from[md.index() - first].expand() {
                    Some(walk) if walk == start => return Err(locate(error!("debug scopes form a cycle"), md)),
                    Some(_) => break,
                    None => (reached_from[md.index() - first], link) = (start.into(), outward(&nodes[md])),
                }
            }
        }
        Ok(())
    }

    /// Checks what a function's `!dbg` names, once that node is complete.
    pub fn check_subprogram(&self, symbol: Symbol) -> Result<()> {
        let subprogram = self.module.symbols[symbol].prototype().and_then(|prototype| prototype.subprogram);
        ensure!(
            subprogram.is_none_or(|md| matches!(self.module.metadata.nodes[md], MdNode::Subprogram(_))),
            "the !dbg of {} is not a subprogram",
            self.module.display(symbol)
        );
        Ok(())
    }
}
