//! Atomics and fences.
//!
//! From sm_70, PTX has C++'s orderings but for sequential consistency, which is a `fence.sc` before an access that
//! acquires (NVIDIA's "PTX Atomics ABI"). Older processors have only `volatile` and `membar`.

use warpsmith_ir::{Access, Ordering, Result, RmwOp, Scope, Value, bail, ensure};
use warpsmith_nvptx_isa::Needs;

use super::{Operands, Selector};
use crate::machine::{AtomicOp, Class, Comparison, Memory, Mnemonic, Opcode, Operand, Semantics, ThreadScope, Ty};
use crate::space::Space;

impl Selector<'_> {
    fn has_memory_model(&self) -> bool {
        self.target.sm() >= 70
    }

    /// `None` where only one thread takes part.
    fn thread_scope(&mut self, scope: Scope) -> Result<Option<ThreadScope>> {
        Ok(Some(match scope {
            Scope::Thread => return Ok(None),
            Scope::Block => ThreadScope::Block,
            Scope::Device => ThreadScope::Device,
            Scope::System => ThreadScope::System,
            Scope::Cluster => {
                self.require(Needs::new(90, 78), "the cluster scope")?;
                ThreadScope::Cluster
            }
            _ => bail!("syncscope(\"{scope}\") is not one of PTX's: singlethread, block, cluster or device"),
        }))
    }

    pub(super) fn fence(&mut self, ordering: Ordering, scope: Scope) -> Result<()> {
        if let Some(scope) = self.thread_scope(scope)? {
            // PTX ISA, "membar / fence": a fence in one direction needs sm_90 and PTX 8.6.
            let has_one_way_fences = self.target.has(90, 86);
            let semantics = match ordering {
                Ordering::SeqCst => Semantics::SeqCst,
                Ordering::Acquire if has_one_way_fences => Semantics::Acquire,
                Ordering::Release if has_one_way_fences => Semantics::Release,
                _ => Semantics::AcqRel,
            };
            self.push(
                if self.has_memory_model() { Opcode::Fence(semantics, scope) } else { Opcode::Membar(scope) },
                &[],
                &[],
            );
        }
        Ok(())
    }

    /// Emits `access` with the modifiers and fences that its ordering needs.
    fn ordered(
        &mut self,
        opcode: Opcode,
        Access { ordering, scope, .. }: Access,
        defs: &[Operand],
        uses: &[Operand],
    ) -> Result<()> {
        let mut opcode = opcode;
        let reads = !matches!(opcode, Opcode::Store(_));
        let writes = !matches!(opcode, Opcode::Load(_));
        let (Opcode::Load(memory) | Opcode::Store(memory) | Opcode::Atom(_, memory)) = &mut opcode else {
            unreachable!("only accesses are ordered")
        };
        // This is what a bare `atom` means. NVIDIA's compiler writes it so, and its clients look for that spelling.
        let is_default_update = self.target.options.relaxed_updates && scope == Scope::Device;
        // No thread beyond these can synchronize through shared memory, and a narrower fence is far quicker.
        let is_private_to_block =
            self.target.sm() < 90 || self.context.prototype.is_kernel() && !self.target.may_use_clusters;
        let scope = match (memory.space, scope) {
            (Space::Shared, Scope::Device | Scope::System) if is_private_to_block => Scope::Block,
            (Space::Shared | Space::SharedCluster, Scope::Device | Scope::System) => Scope::Cluster,
            // Front ends put any scope on an update, since LLVM ignores it. A wider one is always right.
            (_, Scope::Cluster) if reads && writes && self.target.sm() < 90 => Scope::Device,
            (_, Scope::Wavefront | Scope::Workgroup) if reads && writes => Scope::Block,
            (_, Scope::Agent) if reads && writes => Scope::Device,
            _ => scope,
        };
        let threads = self.thread_scope(scope)?.filter(|_| memory.space.is_communal());
        let acquires = threads.is_some() && reads && ordering.acquires();
        // The fence of a sequentially consistent access releases too.
        let fenced = threads.is_some()
            && if self.has_memory_model() { ordering == Ordering::SeqCst } else { ordering.releases() };
        let releases = threads.is_some() && writes && ordering.releases() && !fenced;
        if reads && writes && is_default_update {
            memory.semantics = Semantics::Weak;
            memory.scope = ThreadScope::Unstated;
        } else if self.has_memory_model() && memory.space.is_communal() {
            memory.scope = threads.unwrap_or(ThreadScope::Block);
            memory.semantics = match (acquires, releases) {
                (true, true) => Semantics::AcqRel,
                (true, false) => Semantics::Acquire,
                (false, true) => Semantics::Release,
                (false, false) => Semantics::Relaxed,
            };
        } else if reads && writes {
            memory.semantics = Semantics::Weak;
            memory.scope = threads.filter(|_| self.target.sm() >= 60).unwrap_or(ThreadScope::Unstated);
        }
        if fenced {
            self.fence(ordering, scope)?;
        }
        self.push(opcode, defs, uses);
        if acquires && !self.has_memory_model() {
            self.fence(ordering, scope)?;
        }
        Ok(())
    }

    /// An atomic moves its value as one scalar, whatever the type.
    fn atomic_class(&mut self, value: Value) -> Result<Class> {
        let bits = self.width(value);
        ensure!(bits <= 128, "no processor has atomics of {bits} bits");
        if bits == 128 {
            self.require(Needs::new(90, 84), "an atomic of 128 bits")?;
        }
        Ok(Class::holding(bits))
    }

    pub(super) fn atomic_load(
        &mut self,
        value: Value,
        access: Access,
        memory: Memory,
        address: [Operand; 2],
    ) -> Result<()> {
        let class = self.atomic_class(value)?;
        let memory = Memory { ty: Ty::untyped(self.width(value)), ..memory };
        let loaded = self.fresh(class).into();
        self.ordered(Opcode::Load(memory), access, &[loaded], &address)?;
        let row = self.out_of_one_register(loaded, class, self.ty(value));
        self.define(value, &row);
        Ok(())
    }

    pub(super) fn atomic_store(
        &mut self,
        value: Value,
        access: Access,
        memory: Memory,
        [base, offset]: [Operand; 2],
    ) -> Result<()> {
        let class = self.atomic_class(value)?;
        let memory = Memory { ty: Ty::untyped(self.width(value)), ..memory };
        let stored = self.in_one_register(value, class);
        self.ordered(Opcode::Store(memory), access, &[], &[base, offset, stored])
    }

    /// Emits an `atom`, and returns the register of the old value.
    fn atom(&mut self, op: AtomicOp, ty: Ty, access: Access, ptr: Value, values: &[Value]) -> Result<Operand> {
        let class = self.atomic_class(values[0])?;
        let space = self.space(self.ty(ptr))?;
        ensure!(space.is_communal(), "an atomic cannot update {} memory", &Space::name(space)[1..]);
        let mut uses = Operands::from_slice(&self.address(ptr));
        uses.extend(
            values.iter().map(|&value| {
                if class == Class::B128 { self.in_one_register(value, class) } else { self.source(value) }
            }),
        );
        let old = self.fresh(class).into();
        let access = if self.target.options.relaxed_updates { relaxed(access) } else { access };
        self.ordered(Opcode::Atom(op, Memory::plain(space, ty)), access, &[old], &uses)?;
        Ok(old)
    }

    pub(super) fn atomic_update(
        &mut self,
        value: Value,
        op: RmwOp,
        access: Access,
        [ptr, operand]: [Value; 2],
    ) -> Result<()> {
        let ty = self.ty(value);
        let bits = self.width(value);
        let (op, spelled) = match op {
            RmwOp::Xchg => (AtomicOp::Exch, Ty::untyped(bits)),
            RmwOp::And => (AtomicOp::And, Ty::untyped(bits)),
            RmwOp::Or => (AtomicOp::Or, Ty::untyped(bits)),
            RmwOp::Xor => (AtomicOp::Xor, Ty::untyped(bits)),
            RmwOp::Add => (AtomicOp::Add, Ty::int(bits, false)),
            RmwOp::UIncWrap => (AtomicOp::Inc, Ty::U32),
            RmwOp::UDecWrap => (AtomicOp::Dec, Ty::U32),
            RmwOp::Min | RmwOp::UMin => (AtomicOp::Min, Ty::int(bits, op == RmwOp::Min)),
            RmwOp::Max | RmwOp::UMax => (AtomicOp::Max, Ty::int(bits, op == RmwOp::Max)),
            RmwOp::FAdd => (if ty.lane_bits() == 16 { AtomicOp::AddNoFlush } else { AtomicOp::Add }, Ty::float(ty)),
            _ => bail!("this atomic should have been expanded before selection"),
        };
        let old = self.atom(op, spelled, access, ptr, &[operand])?;
        let row = self.out_of_one_register(old, Class::holding(bits), ty);
        self.define(value, &row);
        Ok(())
    }

    pub(super) fn compare_and_swap(&mut self, value: Value, access: Access, failure: Ordering) -> Result<()> {
        let &[ptr, expected, new] = self.function.operands(value) else { unreachable!("a cmpxchg has three operands") };
        let bits = self.width(expected);
        let access = Access { ordering: access.ordering.join(failure), ..access };
        let old = self.atom(AtomicOp::Cas, Ty::untyped(bits), access, ptr, &[expected, new])?;
        let mut row = self.out_of_one_register(old, Class::holding(bits), self.ty(expected));

        let class = Class::holding(bits.min(64));
        let equal = Opcode::Setp { comparison: Comparison::Eq, ftz: false, ty: Ty::bits(class) };
        let mut swapped = None;
        for (&found, wanted) in row.iter().zip(self.operands(expected)) {
            let uses = [found, self.plain(wanted, class)];
            let same = self.emit(equal, Class::Pred, &uses);
            swapped =
                Some(swapped.map_or(same, |rest| {
                    self.emit(Opcode::plain(Mnemonic::And, Ty::Pred), Class::Pred, &[rest, same])
                }));
        }
        row.extend(swapped);
        self.define(value, &row);
        Ok(())
    }
}

/// What a bare `atom` promises.
fn relaxed(access: Access) -> Access {
    let scope = if access.scope == Scope::System { Scope::Device } else { access.scope };
    Access { ordering: Ordering::Monotonic, scope, ..access }
}
