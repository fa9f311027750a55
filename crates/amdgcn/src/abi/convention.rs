//! Where a call's arguments and results go: "Non-Kernel Functions" in LLVM's "User Guide for AMDGPU Backend", and its
//! `AMDGPUCallingConv.td`.
//!
//! Dwords take `v0` to `v30` in order, and those of an `inreg` argument first take the SGPRs below `s30` that no input
//! has. The rest lie at the start of the callee's frame.

use warpsmith_ir::{Align, AttrSet, Marker, Prototype, Type, Types};

use super::{INPUTS, Inputs, RETURN_ADDRESS};
use crate::isa::{Physical, Registers};
use crate::processor::Subtarget;

/// `v31` has the thread's ids.
const ARGUMENT_VGPRS: u32 = 31;
/// In LLVM's convention. A longer result goes through a hidden first argument.
pub const RESULT_VGPRS: usize = 32;
/// Where LLVM passes a kernel's number, for its tables of LDS addresses.
const LDS_KERNEL_ID: u32 = 15;

/// The attributes with which a function promises to do without an input.
const PROMISES: [(Inputs, &str); 10] = [
    (Inputs::DISPATCH_PACKET, "amdgpu-no-dispatch-ptr"),
    (Inputs::QUEUE, "amdgpu-no-queue-ptr"),
    (Inputs::ARGUMENTS, "amdgpu-no-implicitarg-ptr"),
    (Inputs::DISPATCH_ID, "amdgpu-no-dispatch-id"),
    (Inputs::GROUP_X, "amdgpu-no-workgroup-id-x"),
    (Inputs::GROUP_Y, "amdgpu-no-workgroup-id-y"),
    (Inputs::GROUP_Z, "amdgpu-no-workgroup-id-z"),
    (Inputs::ITEM_X, "amdgpu-no-workitem-id-x"),
    (Inputs::ITEM_Y, "amdgpu-no-workitem-id-y"),
    (Inputs::ITEM_Z, "amdgpu-no-workitem-id-z"),
];

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Convention {
    /// For any function that another object can reach, by its name or through a pointer.
    Llvm,
    /// For the others. It keeps narrow lanes packed, passes a `byval` argument as the address of a copy, returns a long
    /// result in the frame, and never scales the stack pointer.
    Internal,
}

impl Convention {
    /// The attribute by which [a pass](crate::passes::by_value) records its choice.
    pub const INTERNAL: &str = "warpsmith-internal-convention";
    /// Marks an internal function that [runs in all lanes](crate::passes::whole_wave).
    pub const WHOLE_WAVE: &str = "warpsmith-whole-wave";

    pub fn of(prototype: &Prototype) -> Self {
        if prototype.string(Self::INTERNAL).is_some() { Self::Internal } else { Self::Llvm }
    }

    /// Whether the stack pointer counts the bytes of the whole wave at a call. LLVM's code then reaches its frame through
    /// [a descriptor](super::SCRATCH_DESCRIPTOR).
    pub fn scales_stack_pointer(self, subtarget: Subtarget) -> bool {
        self == Self::Llvm && subtarget.has_scratch_descriptor()
    }

    /// Whether each lane of a value starts a dword of its own, where it would not otherwise.
    pub fn spreads_lanes(self, ty: Type, types: &Types) -> bool {
        self == Self::Llvm && ty.is_vector() && types.lane_bits(ty) != 16 && !types.lane_bits(ty).is_multiple_of(32)
    }

    /// Where dword `index` of a result goes. `frame` makes a place in the callee's frame.
    pub fn place_of_result(self, index: usize, frame: fn(u32) -> Place) -> Place {
        match self.result_bytes_in_frame(index + 1) {
            0 => Place::Register(Physical::vgpr(index as u32)),
            end => frame(end - 4),
        }
    }

    pub fn result_bytes_in_frame(self, dwords: usize) -> u32 {
        let in_registers = if self == Self::Llvm { RESULT_VGPRS } else { ARGUMENT_VGPRS as usize };
        4 * dwords.saturating_sub(in_registers) as u32
    }
}

impl Inputs {
    /// Those that a function's attributes do not rule out.
    pub fn admitted_by(prototype: &Prototype) -> Self {
        let promised = PROMISES.iter().filter(|(_, attribute)| prototype.string(attribute).is_some());
        promised.fold(Self::all(), |inputs, &(input, _)| inputs - input)
    }
}

/// How one argument is passed.
#[derive(Clone, Copy)]
pub enum Passing {
    Vgprs,
    Sgprs,
    /// In the callee's frame, at this alignment: the bytes of a `byval` argument.
    Frame(Align),
}

impl Passing {
    /// At a call, marks an operand that holds the bytes of a `byval` argument.
    pub const BY_VALUE: &str = "warpsmith-by-value";

    pub fn of(attributes: &AttrSet) -> Self {
        match attributes.string(Self::BY_VALUE).and_then(|align| Align::new(align.parse().ok()?)) {
            Some(align) => Self::Frame(align),
            None if attributes.has(Marker::InReg) => Self::Sgprs,
            None => Self::Vgprs,
        }
    }
}

/// Deals out the places of one call's arguments, in order.
pub struct ArgumentPlaces {
    free_sgprs: Registers,
    next_vgpr: u32,
    /// Of the callee's frame, so far.
    pub frame_bytes: u32,
    /// Makes a place in that frame.
    frame: fn(u32) -> Place,
}

impl ArgumentPlaces {
    /// `promising` is the callee, if its attributes free the SGPRs of the inputs that it does not need.
    pub fn new(subtarget: Subtarget, needed: Inputs, promising: Option<&Prototype>, frame: fn(u32) -> Place) -> Self {
        let inputs = needed | promising.map_or(Inputs::all(), Inputs::admitted_by);
        let given = INPUTS.into_iter().filter(|(input, first, _)| inputs.intersects(*input) && !first.is_vector());
        let mut taken = Registers::of(given.flat_map(|(_, first, count)| first.number()..first.number() + count));
        if promising.is_none_or(|callee| callee.string("amdgpu-no-lds-kernel-id").is_none()) {
            taken |= Registers::only(LDS_KERNEL_ID);
        }
        if subtarget.has_scratch_descriptor() {
            taken |= super::scratch_descriptor();
        }
        Self { free_sgprs: Registers::below(RETURN_ADDRESS.number()) - taken, next_vgpr: 0, frame_bytes: 0, frame }
    }

    /// Those of the next argument, which has so many dwords.
    pub fn take(&mut self, passing: Passing, dwords: usize) -> impl Iterator<Item = Place> {
        if let Passing::Frame(align) = passing {
            self.frame_bytes = align.round_up(self.frame_bytes.into()) as u32;
        }
        (0..dwords).map(move |_| self.next(passing))
    }

    /// The offset in the frame of the next argument, which is an object there.
    pub fn take_object(&mut self, align: Align, bytes: u32) -> u32 {
        let offset = align.round_up(self.frame_bytes.into()) as u32;
        self.frame_bytes = offset.saturating_add(bytes.max(1).next_multiple_of(4));
        offset
    }

    fn next(&mut self, passing: Passing) -> Place {
        match (passing, self.free_sgprs.lowest()) {
            (Passing::Sgprs, Some(number)) => {
                self.free_sgprs = self.free_sgprs - Registers::only(number);
                Place::Register(Physical(0).plus(number))
            }
            (Passing::Sgprs | Passing::Vgprs, _) if self.next_vgpr < ARGUMENT_VGPRS => {
                self.next_vgpr += 1;
                Place::Register(Physical::vgpr(self.next_vgpr - 1))
            }
            _ => {
                self.frame_bytes += 4;
                (self.frame)(self.frame_bytes - 4)
            }
        }
    }
}

/// Somewhere that one dword can be.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Place {
    Register(Physical),
    /// A lane of a VGPR.
    Lane(Physical, u32),
    /// At this offset in the function's frame, which starts with the arguments that were passed on the stack.
    Frame(u32),
    /// At this offset in the frame of the function that it is calling.
    CalleeFrame(u32),
    /// An SGPR, at this offset in the frame of the wave's first lane.
    ScalarFrame(u32),
}
