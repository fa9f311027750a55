//! The waits and cache controls with which an access or a fence keeps its ordering.
//!
//! The sequences are those of the section "Memory Model" in LLVM's "User Guide for AMDGPU Backend". A release writes back
//! the caches that are nearer than its scope, and waits for what came before. An acquire waits for the access, and then
//! invalidates those caches.

use warpsmith_ir::{Access, Flags, KnownKind, Md, Op, Ordering, Result, Scope, Type, Value, bail, ensure};

use super::{Dwords, Selector};
use crate::isa::Opcode::*;
use crate::isa::counts::Counter;
use crate::isa::forms::cache::{DEVICE, DLC, ENGINE, GLC, NON_TEMPORAL, NT, SC0, SC1, SLC, SYSTEM};
use crate::isa::{Form, Opcode, Segment, Traits};
use crate::machine::{Inst, Mods, Motion, waits};
use crate::processor::{Features, Generation};
use crate::space;

/// How far an ordering reaches, with the scopes that the hardware cannot tell apart made one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Wave,
    Group,
    Device,
    System,
}

impl Reach {
    fn of(scope: Scope, is_one_wave: bool) -> Self {
        use Scope::*;
        match scope {
            Thread | ThreadOneSpace | Wavefront | WavefrontOneSpace => Self::Wave,
            Block | Workgroup | WorkgroupOneSpace if is_one_wave => Self::Wave,
            Block | Workgroup | WorkgroupOneSpace => Self::Group,
            Cluster | ClusterOneSpace | Device | Agent | AgentOneSpace => Self::Device,
            System | SystemOneSpace => Self::System,
        }
    }
}

const LOAD: usize = 0;
const STORE: usize = 1;

/// One generation's caches. Each array of four is by [`Reach`], and each of two by [`LOAD`] and [`STORE`].
struct Caches {
    atomic: [[u8; 4]; 2],
    update: [u8; 4],
    volatile: [u8; 2],
    streaming: [u8; 2],
    /// What an access that is both adds to the bits of a volatile one.
    volatile_streaming: u8,
    write_back: [&'static [Opcode]; 4],
    invalidate: [&'static [Opcode]; 4],
    /// The bits of those instructions.
    control: [u8; 4],
}

const VEGA: Caches = Caches {
    atomic: [[0, 0, GLC, GLC], [0; 4]],
    update: [0; 4],
    volatile: [GLC, 0],
    streaming: [GLC | SLC; 2],
    volatile_streaming: 0,
    write_back: [&[]; 4],
    invalidate: [&[], &[], &[BufferWbinvl1Vol], &[BufferWbinvl1Vol]],
    control: [0; 4],
};

const CDNA2: Caches = Caches {
    write_back: [&[], &[], &[], &[BufferWbl2]],
    invalidate: [&[], &[], &[BufferWbinvl1Vol], &[BufferInvl2, BufferWbinvl1Vol]],
    ..VEGA
};

const CDNA3: Caches = Caches {
    atomic: [[0, SC0, SC1, SC0 | SC1]; 2],
    update: [0, 0, 0, SC1],
    volatile: [SC0 | SC1; 2],
    streaming: [NT; 2],
    volatile_streaming: 0,
    write_back: [&[], &[], &[BufferWbl2], &[BufferWbl2]],
    invalidate: [&[], &[], &[BufferInv], &[BufferInv]],
    control: [0, SC0, SC1, SC0 | SC1],
};

const RDNA2: Caches = Caches {
    atomic: [[0, GLC, GLC | DLC, GLC | DLC], [0; 4]],
    volatile: [GLC | DLC, 0],
    streaming: [SLC, GLC | SLC],
    invalidate: [&[], &[BufferGl0Inv], &[BufferGl1Inv, BufferGl0Inv], &[BufferGl1Inv, BufferGl0Inv]],
    ..VEGA
};

const RDNA3: Caches = Caches {
    atomic: [[0, GLC, GLC, GLC], [0; 4]],
    volatile: [GLC | DLC, DLC],
    streaming: [SLC | DLC, GLC | SLC | DLC],
    ..RDNA2
};

const RDNA4: Caches = Caches {
    atomic: [[0, ENGINE, DEVICE, SYSTEM]; 2],
    update: [0, ENGINE, DEVICE, SYSTEM],
    volatile: [SYSTEM; 2],
    streaming: [NON_TEMPORAL; 2],
    volatile_streaming: NON_TEMPORAL,
    write_back: [&[], &[], &[], &[GlobalWb]],
    invalidate: [&[], &[GlobalInv], &[GlobalInv], &[GlobalInv]],
    control: [0, ENGINE, DEVICE, SYSTEM],
};

/// A work-group is behind one cache, and a device can have several of the second level.
const CDNA5: Caches = Caches {
    atomic: [[0, 0, DEVICE, SYSTEM]; 2],
    update: [0, 0, DEVICE, SYSTEM],
    write_back: [&[], &[], &[GlobalWb], &[GlobalWb]],
    invalidate: [&[], &[], &[GlobalInv], &[GlobalInv]],
    ..RDNA4
};

const CACHES: [Caches; Generation::COUNT] = [VEGA, VEGA, CDNA2, CDNA3, RDNA2, RDNA3, RDNA4, CDNA5];

const VECTOR_MEMORY: [Counter; 3] = [Counter::Vector, Counter::Samples, Counter::Stores];

impl Selector<'_> {
    /// Whether the whole work-group is sure to be one wave.
    pub(super) fn is_one_wave(&self) -> bool {
        self.analyses.bounds.most_threads <= self.subtarget.lanes
    }

    pub(super) fn wait_for(&mut self, counters: &[Counter]) {
        self.insts.push(Inst::bare(Wait, waits::asking_for(counters, self.subtarget)));
    }

    /// The caches, and the index of a reach in their tables. A work-group on one of RDNA's compute units is behind one
    /// cache, like a wave.
    fn caches(&self, reach: Reach) -> (&'static Caches, usize) {
        let is_near =
            reach == Reach::Group && self.subtarget.has(Features::WORKGROUP_PROCESSOR) && self.subtarget.cu_mode;
        (&CACHES[self.subtarget.generation() as usize], if is_near { Reach::Wave } else { reach } as usize)
    }

    fn control_caches(&mut self, reach: Reach, ops: fn(&Caches) -> [&'static [Opcode]; 4]) {
        let (caches, index) = self.caches(reach);
        let form = if self.subtarget.has(Features::CACHE_SCOPES) { Form::Flat(Segment::Global) } else { Form::Plain };
        let mods = Mods { cache: caches.control[index], ..form.into() };
        self.insts.extend(ops(caches)[index].iter().map(|&op| Inst::new(op, mods, &[], &[])));
    }

    fn release(&mut self, reach: Reach) {
        self.control_caches(reach, |caches| caches.write_back);
        self.complete(reach);
    }

    fn invalidate(&mut self, reach: Reach) {
        self.control_caches(reach, |caches| caches.invalidate);
    }

    /// GFX9's waves of one work-group share a cache that keeps their vector accesses in order.
    fn complete(&mut self, reach: Reach) {
        self.wait_for(match reach {
            Reach::Wave => &[],
            Reach::Group if !self.subtarget.has(Features::WORKGROUP_PROCESSOR) => &[Counter::Shared],
            _ => &[Counter::Shared, Counter::Vector, Counter::Samples, Counter::Stores],
        });
    }

    pub(super) fn volatile_bits(&self, stores: bool) -> u8 {
        self.caches(Reach::System).0.volatile[if stores { STORE } else { LOAD }]
    }

    fn cache_bits(&self, value: Value, reach: Reach) -> u8 {
        let node = &self.function[value];
        let (caches, index) = self.caches(reach);
        let streams =
            || self.module.metadata.attached(self.function.attachments(value), KnownKind::NonTemporal).is_some();
        let (direction, access) = match node.op {
            Op::Load { access, .. } => (LOAD, access),
            Op::Store { access, .. } => (STORE, access),
            _ => return caches.update[index],
        };
        let is_volatile = node.flags.contains(Flags::VOLATILE);
        match access.ordering {
            ordering if ordering > Ordering::Unordered => caches.atomic[direction][index],
            _ if is_volatile && streams() => caches.volatile[direction] | caches.volatile_streaming,
            _ if is_volatile => caches.volatile[direction],
            _ if streams() => caches.streaming[direction],
            _ => 0,
        }
    }

    /// Whether a fence's `!mmra` names LDS and no other space. See "Fence and Address Spaces" in the guide.
    fn orders_only_lds(&self, fence: Value) -> bool {
        let metadata = &self.module.metadata;
        let attachments = self.function.attachments(fence).map_or(&[][..], |list| metadata.attachments(list));
        let Some(&(_, node)) = attachments.iter().find(|&&(kind, _)| metadata.kind_name(kind) == "mmra") else {
            return false;
        };
        let space_of = |tag: Md| {
            let text = |index: usize| metadata.string(metadata.item(tag, index)?);
            text(1).filter(|_| matches!(text(0), Some("amdgpu-synchronize-as" | "amdgpu-as")))
        };
        // The node is one tag, or a list of them.
        let tags = metadata.items(node).iter().flatten().copied().chain([node]);
        let mut spaces = tags.filter_map(space_of).peekable();
        spaces.peek().is_some() && spaces.all(|name| name == "local")
    }

    pub(super) fn fence(&mut self, fence: Value, ordering: Ordering, scope: Scope) {
        let reach = Reach::of(scope, self.is_one_wave());
        if reach > Reach::Wave && self.orders_only_lds(fence) {
            return self.wait_for(&[Counter::Shared]);
        }
        if ordering.releases() {
            self.release(reach)
        } else {
            self.complete(reach)
        }
        if ordering.acquires() {
            self.invalidate(reach);
        }
    }

    /// A cooperative atomic, whose ordering is numbered as in C. It works only at the device's scope and above.
    pub(super) fn cooperative(&mut self, value: Value, op: Opcode, args: &[Value]) -> Result<Dwords> {
        use Ordering::*;
        let [ptr, ref stored @ .., ordering, scope] = *args else { bail!("it has too few arguments") };
        let stores = op.has(Traits::STORES);
        let dwords = op.data_dwords(self.subtarget);
        let data: Dwords = stored.iter().flat_map(|&arg| self.data(arg)).collect();
        let is_global = [Type::PTR, Type::pointer(space::GLOBAL)].contains(&self.ty(ptr));
        let count = if stores { data.len() } else { self.data_count(self.ty(value)) };
        ensure!(is_global && count == dwords && stores != stored.is_empty(), "its arguments are of the wrong types");
        let ordering = self.immediate(ordering)? as usize;
        let ordering = [Monotonic, Acquire, Acquire, Release, AcqRel].get(ordering).copied().unwrap_or(SeqCst);
        let Op::Metadata(node) = self.function[scope].op else { bail!("its scope must be metadata") };
        let name = self.module.metadata.item(node, 0).and_then(|name| self.module.metadata.string(name));
        let reach = if matches!(name, None | Some("" | "one-as")) { Reach::System } else { Reach::Device };
        let address = self.address(ptr)?;
        match ordering {
            SeqCst if !stores => self.complete(reach),
            _ if ordering.releases() => self.release(reach),
            _ => {}
        }
        let (caches, index) = self.caches(reach);
        let direction = if stores { STORE } else { LOAD };
        let mods = Mods { cache: caches.atomic[direction][index], motion: Motion::Pinned, ..Mods::default() };
        let result = self.access([op; 2], mods, &address, [&data, &[]], dwords - data.len());
        if ordering.acquires() && !stores {
            self.complete(reach);
            self.invalidate(reach);
        }
        Ok(result)
    }

    /// RDNA4 lets a store to the system's scope pass the accesses before it.
    fn before_volatile_store(&mut self) {
        if self.subtarget.has(Features::SYSTEM_STORES_OVERTAKE) {
            self.wait_for(&VECTOR_MEMORY);
        }
    }

    /// Emits an access through a descriptor. A volatile one completes before the next access starts.
    pub(super) fn push_described(&mut self, access: Inst) {
        let is_volatile = access.mods.motion == Motion::Pinned && !access.op.is_atomic();
        if is_volatile && access.op.has(Traits::STORES) {
            self.before_volatile_store();
        }
        self.insts.push(access);
        if is_volatile {
            self.wait_for(&VECTOR_MEMORY);
        }
    }

    /// Emits an access with all that its ordering needs around it.
    pub(super) fn in_order(
        &mut self,
        value: Value,
        access: Access,
        emit: impl FnOnce(&mut Self, Mods) -> Dwords,
    ) -> Dwords {
        let node = &self.function[value];
        let in_space = self.function.address(value).and_then(|ptr| self.ty(ptr).address_space()).unwrap_or(space::FLAT);
        // No other work-group can see LDS, so none can synchronize through it.
        let reach = Reach::of(access.scope, self.is_one_wave()).min(if in_space == space::SHARED {
            Reach::Group
        } else {
            Reach::System
        });
        let is_volatile = node.flags.contains(Flags::VOLATILE);
        let is_load = matches!(node.op, Op::Load { .. });
        let motion = match access.ordering {
            _ if is_volatile || access.ordering > Ordering::Unordered => Motion::Pinned,
            _ if is_load && (space::is_constant(in_space) || self.module.is_invariant_load(self.function, value)) => {
                Motion::Invariant
            }
            _ => Motion::Plain,
        };
        match access.ordering {
            Ordering::SeqCst if is_load => self.complete(reach),
            ordering if ordering.releases() => self.release(reach),
            Ordering::NotAtomic if is_volatile && !is_load => self.before_volatile_store(),
            _ => {}
        }
        let dwords = emit(self, Mods { cache: self.cache_bits(value, reach), motion, ..Mods::default() });
        if access.ordering.acquires() && !matches!(node.op, Op::Store { .. }) {
            self.complete(reach);
            self.invalidate(reach);
        } else if is_volatile && in_space != space::SHARED && !access.ordering.is_atomic() {
            self.wait_for(&VECTOR_MEMORY);
        }
        dwords
    }
}
