//! What a kernel is given when it starts, and how functions call each other.
//!
//! Calls follow [LLVM's convention](convention), with the return address in `s[30:31]` and the stack pointer in `s32`. The
//! stack grows upward. Within a function the stack pointer is the base of its frame, in bytes of one lane: a caller moves
//! it, and scales it where LLVM does, only for the length of a call.
//!
//! A function whose callers are all known, and compiled after it, preserves nothing. They keep out of its way instead.

pub mod convention;

use std::sync::LazyLock;

use smallvec::SmallVec;
use warpsmith_ir::{Align, Marker, Module, Pointee, Result, Symbol, Type, ensure};

use crate::isa::{Clobbers, Physical, Registers};
use crate::processor::{Features, Subtarget};

bitflags::bitflags! {
    /// What the hardware can give a kernel, and a kernel hands on to the functions that need it.
    #[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
    pub struct Inputs: u16 {
        const DISPATCH_PACKET = 1;
        const QUEUE = 1 << 1;
        /// For a kernel, the address of its arguments. For a function, that of the hidden ones which follow them.
        const ARGUMENTS = 1 << 2;
        const DISPATCH_ID = 1 << 3;
        const GROUP_X = 1 << 4;
        const GROUP_Y = 1 << 5;
        const GROUP_Z = 1 << 6;
        /// The three share a VGPR, with ten bits each, except in the kernels of some processors.
        const ITEM_X = 1 << 7;
        const ITEM_Y = 1 << 8;
        const ITEM_Z = 1 << 9;

        /// It is not passed, but stays in [its registers](SCRATCH_DESCRIPTOR).
const SCRATCH_DESCRIPTOR = 1 << 10;

const GROUPS = 7 << 4;
        const ITEMS = 7 << 7;
    }
}

/// An input, where it is, and its dwords.
pub type InputPlace = (Inputs, Physical, u32);

/// Where a function finds each input. A kernel gets those that it asks for in this order.
const INPUTS: [InputPlace; 8] = [
    (Inputs::DISPATCH_PACKET, Physical(4), 2),
    (Inputs::QUEUE, Physical(6), 2),
    (Inputs::ARGUMENTS, Physical(8), 2),
    (Inputs::DISPATCH_ID, Physical(10), 2),
    (Inputs::GROUP_X, Physical(12), 1),
    (Inputs::GROUP_Y, Physical(13), 1),
    (Inputs::GROUP_Z, Physical(14), 1),
    (Inputs::ITEMS, Physical::vgpr(31), 1),
];

impl Inputs {
    pub const AXES: [Self; 3] = [Self::ITEM_X, Self::ITEM_Y, Self::ITEM_Z];

    /// The axis, if this is a thread's id along one.
    pub fn item_axis(self) -> Option<usize> {
        Self::AXES.iter().position(|&item| item == self)
    }

    pub fn places_in_function(self, subtarget: Subtarget) -> impl Iterator<Item = InputPlace> {
        // Any function can read RDNA4's work-group ids where the hardware keeps them.
        let passed = if subtarget.has(Features::ARCHITECTED_SGPRS) { self - Self::GROUPS } else { self };
        INPUTS.into_iter().filter(move |&(input, ..)| passed.intersects(input))
    }
}

/// The registers that the hardware sets up for a kernel: "Initial Kernel Execution State" in LLVM's "User Guide for AMDGPU
/// Backend". The user SGPRs come first, and end with the preloaded arguments. The work-group ids follow.
#[derive(Clone, Copy, Debug)]
pub struct InitialState {
    pub inputs: Inputs,
    /// How many dwords from the start of the argument segment are in SGPRs.
    pub preloaded_dwords: u32,
    subtarget: Subtarget,
}

impl InitialState {
    const MOST_USER_SGPRS: u32 = 16;

    /// The leading arguments that are marked `inreg` are preloaded, as far as they fit.
    pub fn of(module: &Module, kernel: Symbol, mut inputs: Inputs, subtarget: Subtarget) -> Result<Self> {
        let is_wanted = inputs.contains(Inputs::SCRATCH_DESCRIPTOR) || !subtarget.has(Features::SEGMENT_ACCESSES);
        inputs.set(Inputs::SCRATCH_DESCRIPTOR, is_wanted && subtarget.has_scratch_descriptor());
        let mut this = Self { inputs, preloaded_dwords: 0, subtarget };
        if subtarget.has(Features::KERNARG_PRELOAD) && inputs.contains(Inputs::ARGUMENTS) {
            let room = Self::MOST_USER_SGPRS - this.first_preloaded().number();
            let end_of = |(index, argument): (usize, &Argument)| {
                let is_marked = module.prototype(kernel).attributes.param(index).has(Marker::InReg);
                let end = (argument.offset + module.types.store_size(argument.ty) as u32).div_ceil(4);
                (is_marked && !argument.by_reference && end <= room).then_some(end)
            };
            let arguments = Arguments::of(module, kernel)?;
            this.preloaded_dwords = arguments.explicit.iter().enumerate().map_while(end_of).last().unwrap_or(0);
        }
        Ok(this)
    }

    pub fn has_scratch_descriptor(self) -> bool {
        self.inputs.contains(Inputs::SCRATCH_DESCRIPTOR)
    }

    fn descriptor_sgprs(self) -> u32 {
        if self.has_scratch_descriptor() { scratch_descriptor().len() } else { 0 }
    }

    fn group_ids(self) -> u32 {
        (self.inputs & Inputs::GROUPS).bits().count_ones()
    }

    pub fn first_preloaded(self) -> Physical {
        let pointers = (self.inputs - Inputs::GROUPS - Inputs::ITEMS - Inputs::SCRATCH_DESCRIPTOR).bits().count_ones();
        Physical(0).plus(self.descriptor_sgprs() + 2 * (pointers + u32::from(self.subtarget.sets_up_scratch())))
    }

    pub fn user_sgprs(self) -> u32 {
        let needed = self.first_preloaded().number() + self.preloaded_dwords;
        let is_padded = self.subtarget.has(Features::PADS_USER_REGISTERS);
        if is_padded { needed.max(Self::MOST_USER_SGPRS - self.group_ids()) } else { needed }
    }

    /// Where the base of the dispatch's scratch memory is, and the wave's offset there.
    pub fn scratch_places(self) -> Option<[Physical; 2]> {
        let numbers = || [self.first_preloaded().number() - 2, self.user_sgprs() + self.group_ids()];
        self.subtarget.sets_up_scratch().then(|| numbers().map(|number| Physical(0).plus(number)))
    }

    pub fn places(self) -> SmallVec<[InputPlace; 8]> {
        let Self { inputs, subtarget, .. } = self;
        let mut next_user_sgpr = self.descriptor_sgprs();
        let mut next_system_sgpr = self.user_sgprs();
        let place = |(input, register, dwords): InputPlace| {
            let next = if input.intersects(Inputs::GROUPS) { &mut next_system_sgpr } else { &mut next_user_sgpr };
            *next += dwords;
            (input, if register.is_vector() { Physical::vgpr(0) } else { Physical(0).plus(*next - dwords) }, dwords)
        };
        if subtarget.has(Features::PACKED_THREAD_IDS) {
            return inputs.places_in_function(subtarget).map(place).collect();
        }
        let ids = (0..)
            .zip(Inputs::AXES)
            .filter(|&(_, id)| inputs.contains(id))
            .map(|(axis, id)| (id, Physical::vgpr(axis), 1));
        (inputs - Inputs::ITEMS).places_in_function(subtarget).map(place).chain(ids).collect()
    }
}

/// Where the hardware does not set scratch up, the buffer through which LLVM's code reaches its frame. Every function
/// leaves it alone.
pub const SCRATCH_DESCRIPTOR: Physical = Physical(0);
/// Unless an argument is there. The return address's registers then serve.
pub const CALL_TARGET: Physical = Physical(16);
pub const RETURN_ADDRESS: Physical = Physical(30);
pub const STACK_POINTER: Physical = Physical(32);
/// The base of the frame in a function that moves the stack pointer to make objects.
pub const FRAME_POINTER: Physical = Physical(33);
/// No function preserves the SGPRs from this one on, since none allocates them.
const FIRST_UNALLOCATED: u32 = 100;
/// From RDNA4 on, the numbers of the barriers of a whole work-group and of a whole cluster.
pub const GROUP_BARRIER: i32 = -1;
pub const CLUSTER_BARRIER: i32 = -3;
pub const STACK_ALIGN: u32 = 16;
/// The most scratch memory that a thread can be given on any of the processors.
pub const MOST_FRAME_BYTES: u64 = 128 * 1024 - 1024;

pub fn scratch_descriptor() -> Registers {
    Registers::of(SCRATCH_DESCRIPTOR.number()..SCRATCH_DESCRIPTOR.number() + 4)
}

/// Whether a register is callee-saved. In both files, eight that are alternate with eight that are not.
pub fn is_callee_saved(register: Physical) -> bool {
    let number = register.number();
    match register.is_vector() {
        true => number >= 40 && number & 8 != 0,
        false => (STACK_POINTER.number()..FIRST_UNALLOCATED).contains(&number) && number & 8 == 0,
    }
}

/// What any function may change.
pub fn call_clobbered() -> Clobbers {
    static CALL_CLOBBERED: LazyLock<Clobbers> = LazyLock::new(|| {
        (0..Physical::agpr(0).0).map(Physical).filter(|&register| !is_callee_saved(register)).collect()
    });
    *CALL_CLOBBERED
}

/// One argument in a kernel's argument segment.
#[derive(Clone, Copy, Debug)]
pub struct Argument {
    /// What lies in the segment.
    pub ty: Type,
    pub offset: u32,
    pub align: Align,
    /// Whether the parameter is the argument's address.
    pub by_reference: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Arguments {
    pub explicit: Vec<Argument>,
    pub bytes: u32,
    pub align: u32,
}

impl Arguments {
    /// The bytes of the hidden arguments, which the runtime puts after a kernel's own.
    pub const HIDDEN_BYTES: u32 = 256;
    /// The reach of a scalar load's offset, less room for the hidden arguments.
    const MOST_BYTES: u64 = (1 << 20) - 2 * Self::HIDDEN_BYTES as u64;

    pub fn of(module: &Module, kernel: Symbol) -> Result<Self> {
        let mut this = Self { align: 4, ..Self::default() };
        for (index, &param) in module.signature(kernel).params.iter().enumerate() {
            let attributes = module.prototype(kernel).attributes.param(index);
            let pointee = attributes.pointee(Pointee::ByRef).or(attributes.pointee(Pointee::ByVal));
            let ty = pointee.unwrap_or(param);
            let align = attributes.align().filter(|_| pointee.is_some()).unwrap_or(module.types.align(ty));
            let offset = align.round_up(this.bytes.into());
            let end = offset.saturating_add(module.types.size(ty));
            ensure!(
                end.max(align.bytes()) <= Self::MOST_BYTES,
                "the arguments take more than {} bytes",
                Self::MOST_BYTES
            );
            this.explicit.push(Argument { ty, offset: offset as u32, align, by_reference: pointee.is_some() });
            this.bytes = end as u32;
            this.align = this.align.max(align.bytes() as u32);
        }
        Ok(this)
    }

    pub fn hidden_offset(&self) -> u32 {
        self.bytes.next_multiple_of(8)
    }
}
