//! What a function does with each pointer, and with every pointer computed from it.
//!
//! Uses are noted where they happen and flow back through offsets, casts, selects and phis. A pointer's set only
//! grows, so each is passed on a few times at most.

use warpsmith_ir::{CastOp, EntityRef, Flags, Function, Intrinsic, Marker, Module, Node, Op, Ordering, Pointee, Value};

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub struct Use: u8 {
        const READ = 1;
        const WRITTEN = 1 << 1;
        /// The address goes where it cannot be followed, so anything may happen to it.
        const CAPTURED = 1 << 2;
        /// Something other than a plain access gets the address, and does not keep it.
        const PASSED = 1 << 3;
        const COMPARED = 1 << 4;
        /// An access is volatile or atomic.
        const ORDERED = 1 << 5;
    }
}

pub struct PointerUses(Vec<Use>);

impl PointerUses {
    pub fn new(function: &Function, module: &Module) -> Self {
        let mut uses = vec![Use::empty(); function.value_count()];
        let mut pending = Vec::new();
        for (user, node) in function.values().filter(|&(user, _)| function.block_of(user).is_some()) {
            for (index, &operand) in function.operands_of(node).iter().enumerate() {
                if function.ty(operand).is_pointer() {
                    pending.push((operand, use_by(function, module, user, index)));
                }
            }
            while let Some((ptr, how)) = pending.pop() {
                let ptr = function.resolve(ptr);
                if !uses[ptr.index()].contains(how) {
                    uses[ptr.index()] |= how;
                    if derives(&function[ptr]) {
                        let sources = function.operands(ptr).iter().filter(|&&source| function.ty(source).is_pointer());
                        pending.extend(sources.map(|&source| (source, how)));
                    }
                }
            }
        }
        Self(uses)
    }

    /// Of a value made since, the worst is assumed.
    pub fn of(&self, ptr: Value) -> Use {
        match self.0.get(ptr.index()) {
            Some(&uses) if !uses.contains(Use::CAPTURED) => uses,
            _ => Use::all(),
        }
    }
}

/// Whether a value points into the same object as one of its operands.
fn derives(node: &Node) -> bool {
    node.ty.is_pointer()
        && matches!(
            node.op,
            Op::PtrAdd { .. } | Op::Cast { op: CastOp::AddrSpaceCast, .. } | Op::Select(_) | Op::Phi(_)
        )
}

/// What an instruction itself does with the pointer that is its operand of this index.
pub fn use_by(function: &Function, module: &Module, user: Value, index: usize) -> Use {
    let node = &function[user];
    let ordered = match node.op.access().map(|access| access.ordering) {
        Some(ordering) if ordering > Ordering::Monotonic => Use::ORDERED | Use::PASSED,
        Some(ordering) if ordering.is_atomic() => Use::ORDERED,
        _ if node.flags.contains(Flags::VOLATILE) => Use::ORDERED,
        _ => Use::empty(),
    };
    match (node.op, index) {
        _ if derives(node) => Use::empty(),
        (Op::Load { .. }, _) | (Op::Bulk { .. }, 1) => Use::READ | ordered,
        (Op::Store { .. }, 1) | (Op::Bulk { .. }, 0) => Use::WRITTEN | ordered,
        (Op::AtomicRmw { .. } | Op::CmpXchg { .. }, 0) => Use::READ | Use::WRITTEN | Use::PASSED | ordered,
        (Op::ICmp { .. }, _) => Use::COMPARED,
        (Op::Intrinsic { id: Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, .. }, _) => Use::empty(),
        (Op::Call { site, .. }, 1..) => {
            let callee = function.callee(user).and_then(|callee| module.symbols[callee].prototype());
            let site = &module.call_sites[site];
            let sets = [
                Some(&site.attributes),
                callee.filter(|prototype| prototype.ty == site.ty).map(|prototype| &prototype.attributes),
            ];
            let sets = || sets.iter().flatten().map(|attributes| attributes.param(index - 1));
            let has = |marker| sets().any(|set| set.has(marker));
            match () {
                _ if sets().any(|set| set.pointee(Pointee::ByVal).is_some()) => Use::READ | Use::PASSED,
                _ if !has(Marker::NoCapture) => Use::CAPTURED,
                _ if has(Marker::ReadOnly) || has(Marker::ReadNone) => Use::READ | Use::PASSED | Use::COMPARED,
                _ => Use::all() - Use::CAPTURED,
            }
        }
        _ => Use::CAPTURED,
    }
}
