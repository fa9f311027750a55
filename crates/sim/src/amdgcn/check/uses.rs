//! Which registers an instruction touches, and how.

use crate::amdgcn::instruction::{
    Condition, Control, Delivery, Kind, Operand, Rest, Route, Scale, Segment, VectorOperation,
};
use crate::amdgcn::isa::scalar::Form;
use crate::amdgcn::isa::vector::{Across, Compute, Traits};
use crate::amdgcn::processor::Target;
use crate::amdgcn::registers::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Write,
    /// Any read that has no role of its own below.
    Read,
    /// The data of a store or an atomic operation.
    Data,
    /// The matrix that a product is added to.
    Addend,
    /// The scales of a WMMA, which it reads before it starts.
    Scale,
    /// The scalar that picks a lane.
    LaneNumber,
    /// The rest of a register of which part is written.
    Merge,
    /// `exec`, as the mask of a vector instruction.
    Mask,
    /// `m0`, as an index or an address in LDS.
    Index,
    /// `vcc` or `exec`, through the flag that says it is zero.
    Flag,
}

#[derive(Clone, Copy, Debug)]
pub struct Use {
    pub registers: Span,
    pub role: Role,
}

struct List {
    uses: Vec<Use>,
    mask_registers: u16,
}

impl List {
    fn add(&mut self, role: Role, spans: impl IntoIterator<Item = Span>) {
        self.uses.extend(spans.into_iter().map(|registers| Use { registers, role }));
    }

    fn read(&mut self, role: Role, operand: Operand) {
        match operand {
            Operand::Condition(Condition::VccIsZero) => self.mask(Role::Flag, Span::VCC),
            Operand::Condition(Condition::ExecIsZero) => self.mask(Role::Flag, Span::EXEC),
            _ => self.add(role, operand.registers()),
        }
    }

    fn mask(&mut self, role: Role, first: u16) {
        self.add(role, [Span::new(first, self.mask_registers)]);
    }

    fn control(&mut self, control: Control) {
        let hardware = |id| [Span::new(Span::HARDWARE + id, 1)];
        match control {
            Control::Branch { condition, link, .. } => {
                if let Some((condition, _)) = condition {
                    self.read(Role::Read, Operand::Condition(condition));
                }
                self.add(Role::Write, link);
            }
            Control::Jump { target, link } => {
                self.read(Role::Read, target);
                self.add(Role::Write, link);
            }
            Control::GetHardware { id, destination, .. } => {
                self.add(Role::Read, hardware(id));
                self.add(Role::Write, destination);
            }
            Control::SetHardware { id, source, .. } => {
                self.read(Role::Read, source);
                self.add(Role::Write, hardware(id));
            }
            Control::StartIndexing { index, .. } => {
                self.read(Role::Read, index);
                self.add(Role::Write, [M0]);
            }
            Control::ReadClock(destination) | Control::ReadCycles(destination) => self.add(Role::Write, [destination]),
            Control::Skip(operand) | Control::Named(_, operand) => self.read(Role::Read, operand),
            Control::BarrierState { barrier, destination } => {
                self.read(Role::Read, barrier);
                self.add(Role::Write, [destination]);
            }
            _ => {}
        }
    }

    fn vector(&mut self, operation: &VectorOperation) {
        let names_lane = matches!(operation.opcode.compute, Compute::Across(Across::Read | Across::Write));
        for (index, source) in operation.sources.iter().enumerate() {
            self.read(if names_lane && index == 1 { Role::LaneNumber } else { Role::Read }, source.operand);
        }
        self.add(Role::Read, operation.mask_in.and_then(Operand::registers));
        self.add(Role::Index, operation.opcode.has(Traits::INDEXES_SOURCE | Traits::INDEXES_DESTINATION).then_some(M0));
        self.mask(Role::Mask, Span::EXEC);
        if let Some(destination) = operation.destination {
            let merges = destination.rest == Rest::Preserved && !operation.opcode.has(Traits::PACKED);
            self.add(Role::Merge, merges.then_some(destination.registers));
            self.add(Role::Write, [destination.registers]);
        }
        self.add(Role::Write, operation.mask_out.into_iter().chain(operation.exec_out));
    }
}

const M0: Span = Span::new(Span::M0, 1);

pub fn list(kind: &Kind, target: Target) -> Vec<Use> {
    let mut list = List { uses: Vec::new(), mask_registers: target.mask_registers() };
    match kind {
        Kind::Scalar(operation) => {
            for source in operation.sources {
                list.read(Role::Read, source);
            }
            list.add(Role::Write, operation.destination);
            match operation.opcode.form {
                Form::SavesExec | Form::WritesExec => list.mask(Role::Write, Span::EXEC),
                Form::IndexesSource | Form::IndexesDestination => list.add(Role::Index, [M0]),
                _ => {}
            }
        }
        Kind::Control(control) => list.control(*control),
        Kind::ScalarLoad(load) => {
            list.add(Role::Read, [load.base].into_iter().chain(load.index.registers()));
            list.add(Role::Write, [load.destination]);
        }
        Kind::Vector(operations) => {
            for operation in operations {
                list.vector(operation);
            }
        }
        Kind::Transfer(transfer) => {
            list.add(Role::Read, transfer.vector_address.into_iter().chain(transfer.scalar_address));
            if let Segment::Buffer(address) = transfer.segment {
                list.read(Role::Read, address.displacement);
            }
            list.add(Role::Index, (transfer.delivery == Delivery::Lds).then_some(M0));
            if let Delivery::Async(lds_address) = transfer.delivery {
                list.add(Role::Read, [lds_address]);
            }
            list.add(Role::Data, transfer.data.iter().copied());
            list.add(Role::Write, transfer.destination);
        }
        Kind::Matrix(matrix) => {
            let roles = [Role::Read, Role::Read, Role::Addend];
            for (role, input) in roles.into_iter().zip(&matrix.inputs) {
                list.read(role, input.operand);
            }
            for input in &matrix.inputs {
                match input.scale {
                    Some(Scale::Lanes { register, .. }) => list.add(Role::Read, [register]),
                    Some(Scale::Bytes { operand, .. }) => list.read(Role::Scale, operand),
                    _ => {}
                }
            }
            list.add(Role::Read, matrix.indices.map(|(registers, _)| registers));
            list.mask(Role::Mask, Span::EXEC);
            list.add(Role::Write, [matrix.destination]);
        }
        Kind::Tensor(tensor) => list.add(Role::Read, tensor.groups.into_iter().flatten()),
        Kind::Permute(permute) => {
            if let Route::Push { address, .. } | Route::Pull { address, .. } = permute.route {
                list.add(Role::Read, [address]);
            }
            list.add(Role::Read, [permute.data]);
            list.add(Role::Write, [permute.destination]);
        }
    }
    list.uses
}
