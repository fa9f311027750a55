//! Intrinsics: those of every target, and AMD's own.

use smallvec::{SmallVec, smallvec};
use warpsmith_ir::{IntPredicate, Intrinsic, Result, RmwOp, Type, Value, bail, ensure, error};

use super::alu::pair_of;
use super::dwords::IntOp;
use super::floats::member;
use super::operand::Operand;
use super::{Dwords, Selector};
use crate::abi::{GROUP_BARRIER, Inputs, STACK_POINTER};
use crate::builtin::{Builtin, Cdna5, Expansion};
use crate::isa::Opcode::*;
use crate::isa::counts::Counter;
use crate::isa::forms::scalar_predicate;
use crate::isa::{Form, Kind, Opcode, Traits, Unit};
use crate::machine::{Dword, File, Inst, Mods, Physical};
use crate::processor::{Features, Generation};

/// The trap handler's numbers for `llvm.trap` and `llvm.debugtrap`.
const TRAPS: [i32; 2] = [2, 3];
/// RDNA3's cycle counter is 20 bits of hardware register 29. RDNA4's is all of that and the next.
const SHADER_CYCLES: [i32; 3] = [29 | 19 << 11, 29 | 31 << 11, 30 | 31 << 11];
/// The message that asks for the real-time counter.
const GET_REAL_TIME: i32 = 131;

/// The arguments of an intrinsic that takes exactly `N`.
pub fn exactly<const N: usize>(args: &[Value]) -> Result<[Value; N]> {
    args.try_into().map_err(|_| error!("it takes {N} arguments, not {}", args.len()))
}

impl Selector<'_> {
    pub(super) fn intrinsic(&mut self, value: Value, id: Intrinsic, args: &[Value]) -> Result<Dwords> {
        use Intrinsic::*;
        let has_clock = self.subtarget.has_instruction(SMemtime);
        Ok(match id {
            Assume | NoAliasScope | SideEffect | LifetimeStart | LifetimeEnd | DebugDeclare => Dwords::new(),
            Trap => self.trap(),
            DebugTrap => self.control(STrap, TRAPS[1]),
            ReadCycleCounter if has_clock => self.control(SMemtime, 0),
            ReadCycleCounter => self.shader_cycles(),
            ReadSteadyCounter if has_clock => self.control(SMemrealtime, 0),
            ReadSteadyCounter => self.control(SSendmsgRtnB64, GET_REAL_TIME),
            StackSave => smallvec![self.snapshot(STACK_POINTER.into())],
            StackRestore => {
                let top = self.dword(args[0]);
                self.set_stack_pointer(top);
                Dwords::new()
            }
            InSpace => self.is_in_space(args[0], self.immediate(args[1])? as u32).into_iter().collect(),
            _ => match self.ty(args[0]).element().is_float() {
                true => self.float_intrinsic(value, id, args),
                false => self.integer_intrinsic(id, args),
            }
            .ok_or_else(|| error!("{} should have been lowered before selection", id.name()))?,
        })
    }

    pub(super) fn immediate(&self, arg: Value) -> Result<i32> {
        self.function
            .bits(arg)
            .map(|bits| bits as i32)
            .ok_or_else(|| error!("an argument that must be a constant is not"))
    }

    /// Two constant `i1`s as the bits of a number.
    pub(super) fn flag_bits(&self, [a, b]: [Value; 2]) -> Result<u8> {
        Ok((self.immediate(a)? & 1 | (self.immediate(b)? & 1) << 1) as u8)
    }

    /// A scalar instruction with no operand but its immediate.
    pub(super) fn control(&mut self, op: Opcode, imm: i32) -> Dwords {
        let dwords = match op {
            SMemtime | SMemrealtime => 2,
            SGetWaveidInWorkgroup => 1,
            _ => op.result_kinds().first().map_or(0, |kind| kind.dwords(1)),
        };
        let result = self.fresh_row(File::Scalar, dwords);
        let mods = if op.unit() == Unit::Scalar { Form::Immediate(imm & 0xFFFF).into() } else { Mods::default() };
        self.insts.push(Inst::new(op, mods, &[&result[..]][..dwords.min(1)], &[]));
        result
    }

    fn send_message(&mut self, op: Opcode, message: i32, payload: Dword) {
        let mut payload = [payload];
        self.move_to_scalars(&mut payload);
        self.insts.push(Inst::simple(SMovB32, Physical::M0.into(), &payload));
        self.control(op, message);
    }

    pub(super) fn set_hardware_register(&mut self, field: i32, value: Dword) {
        let mut value = [value];
        self.move_to_scalars(&mut value);
        self.insts.push(Inst::new(SSetregB32, Form::Immediate(field).into(), &[], &[&value]));
        // In another mode, the same instruction has another result.
        self.reuse.fence();
    }

    /// A wave that runs through the trap does the handler's work itself, as in LLVM's `insertSimulatedTrap`: it tells
    /// the host that its queue has aborted, and halts.
    fn trap(&mut self) -> Dwords {
        const GET_DOORBELL: i32 = 128;
        const DOORBELL_ID: u32 = 0x3FF;
        const QUEUE_ABORTED: u32 = 0x400;
        const INTERRUPT: i32 = 1;
        const HALT_FATALLY: i32 = 5;
        if !self.subtarget.has(Features::DOORBELL_ID) {
            let queue = self.given(Inputs::QUEUE);
            self.insts.push(Inst::new(SMovB64, Mods::default(), &[&Physical(0).pair()], &[&queue]));
        }
        self.control(STrap, TRAPS[0]);
        if self.subtarget.has(Features::TRAP_MAY_PASS) {
            let doorbell = self.control(SSendmsgRtnB32, GET_DOORBELL)[0];
            let id = self.int(IntOp::And, doorbell, DOORBELL_ID);
            let payload = self.int(IntOp::Or, id, QUEUE_ABORTED);
            self.send_message(SSendmsg, INTERRUPT, payload);
            self.control(SSethalt, HALT_FATALLY);
        }
        Dwords::new()
    }

    fn shader_cycles(&mut self) -> Dwords {
        let [short, low, high] = SHADER_CYCLES;
        if !self.subtarget.has(Features::WIDE_CYCLE_COUNTER) {
            return smallvec![self.control(SGetregB32, short)[0], Dword::ZERO];
        }
        // If the low dword wraps between the readings, zero is a time that lies between them.
        let [before, low, after] = [high, low, high].map(|register| self.control(SGetregB32, register)[0]);
        self.alu_for_scc(SCmpU32, Mods::from(scalar_predicate(IntPredicate::Eq)), &[before.into(), after.into()]);
        smallvec![emit!(self, SCselectB32, low, 0).dword(), after]
    }

    fn barrier(&mut self) -> Result<Dwords> {
        if self.is_one_wave() {
            self.wait_for(&[]);
            return Ok(Dwords::new());
        }
        if self.subtarget.has_instruction(SBarrierSignal) {
            return self
                .numbered_barrier(SBarrierSignal, GROUP_BARRIER)
                .map(|_| self.control(SBarrierWait, GROUP_BARRIER));
        }
        // A page fault while other waves wait at the barrier could never be served.
        if !self.subtarget.has(Features::BACK_OFF_BARRIER) {
            self.wait_for(&[Counter::Vector, Counter::Shared]);
        }
        Ok(self.control(SBarrier, 0))
    }

    fn synchronize_globally(&mut self, op: Opcode, args: &[Value]) -> Result<Dwords> {
        self.require(op)?;
        let count = op.operand_kinds().len();
        ensure!(args.len() == count + 1, "it takes {} arguments, not {}", count + 1, args.len());
        let mut data: Dwords = args[..count].iter().map(|&arg| self.dword(arg)).collect();
        // CDNA reads it only from an even register, where a pair is sure to start.
        if count == 1 && self.subtarget.has(Features::ALIGNED_TUPLES) {
            data.push(Dword::Undefined);
        }
        self.move_to_vectors(&mut data);
        let resource = self.dword(args[count]);
        let resource = self.as_scalar(resource);
        let place = self.int(IntOp::Shl, resource, 16);
        self.insts.push(Inst::simple(SMovB32, Physical::M0.into(), &[place]));
        self.insts.push(Inst::new(op, Mods::default(), &[&[]], &[&data]));
        // The very next instruction must be a wait for all that is in flight.
        self.insts.push(Inst::bare(SWaitcnt, 0));
        Ok(Dwords::new())
    }

    /// An instruction whose operands are the arguments, in order.
    fn directly(&mut self, op: Opcode, mods: Mods, args: &[Value]) -> Result<[Operand; 2]> {
        self.require(op)?;
        let kinds = op.operand_kinds();
        ensure!(args.len() == kinds.len(), "it takes {} arguments, not {}", kinds.len(), args.len());
        let operand = |(&arg, &kind): (&Value, &Kind)| {
            let ty = self.ty(arg);
            let fits = match kind {
                Kind::Half | Kind::Float | Kind::Double => {
                    [Type::F16, Type::F32, Type::F64][kind as usize - Kind::Half as usize] == ty
                }
                Kind::ImpliedMask => ty == Type::I1,
                _ => !ty.is_aggregate() && ty.is_data() && (2..=32).contains(&self.width(arg)),
            };
            ensure!(fits, "an argument cannot be of type {}", self.types.display(ty));
            Ok(if ty.is_float() && ty != Type::BF16 { self.real(arg) } else { self.pair(arg).into() })
        };
        let operands: SmallVec<[Operand; 4]> = args.iter().zip(kinds).map(operand).collect::<Result<_>>()?;
        Ok(self.alu_with(op, mods, &operands))
    }

    fn cdna5(&mut self, value: Value, builtin: Cdna5, args: &[Value]) -> Result<Dwords> {
        let is_in_rdna4 = matches!(builtin, Cdna5::NumberedBarrier(_));
        let name = self.subtarget.processor.name;
        ensure!(is_in_rdna4 || self.subtarget.generation() == Generation::Cdna5, "it is not supported on {name}");
        Ok(match builtin {
            Cdna5::ClusterId(input) => smallvec![self.architected_id(input)],
            Cdna5::InCluster(what) => smallvec![self.in_cluster(what)],
            Cdna5::ClusterBarrier => bail!("it has no result"),
            Cdna5::NumberedBarrier(op) => self.numbered_barrier(op, self.immediate(exactly::<1>(args)?[0])?)?,
            Cdna5::NamedBarrier(op) => self.named_barrier(op, args)?,
            Cdna5::LeaveBarrier => self.leave_barrier(),
            Cdna5::Arrive(op) => self.arrive(op, args)?,
            Cdna5::AsyncCopy(op) => self.async_copy(op, args)?,
            Cdna5::TensorCopy(op) => self.tensor_copy(op, args)?,
            Cdna5::Load(op) => self.load_with_policy(value, op, args)?,
            Cdna5::Cooperative(op) => self.cooperative(value, op, args)?,
            Cdna5::PermuteGroups(op) => {
                ensure!(args.len() == op.operand_kinds().len(), "it cannot take {} arguments", args.len());
                let mut dwords: Dwords = args.iter().map(|&arg| self.dword(arg)).collect();
                for dword in &mut dwords[1..] {
                    *dword = self.as_scalar(*dword);
                }
                let operands: SmallVec<[Operand; 3]> = dwords.into_iter().map(Operand::from).collect();
                self.alu(op, &operands).row(1)
            }
            // The clamp bit picks the format.
            Cdna5::E5m3(op) => self.float8(op, Mods { clamp: true, ..Mods::default() }, args)?,
        })
    }

    pub(super) fn builtin(&mut self, value: Value, builtin: Builtin, args: &[Value]) -> Result<Dwords> {
        let first = args.first().map_or(Type::VOID, |&arg| self.ty(arg));
        let is_real = matches!(first, Type::F16 | Type::F32 | Type::F64);
        Ok(match builtin {
            Builtin::Input(input) => self.input(input),
            Builtin::KernelArguments if self.machine.is_kernel => self.given(Inputs::ARGUMENTS).into_iter().collect(),
            Builtin::KernelArguments => smallvec![Dword::ZERO; 2],
            Builtin::WaveSize => smallvec![self.subtarget.lanes.into()],
            Builtin::WaveId => {
                ensure!(
                    self.subtarget.has(Features::ARCHITECTED_SGPRS),
                    "it is not supported on {}",
                    self.subtarget.processor.name
                );
                smallvec![self.field(Physical::WAVE_ID.into(), 25, 5, false)]
            }
            Builtin::Barrier => self.barrier()?,
            Builtin::SignalBarrier => self.numbered_barrier(SBarrierSignal, self.immediate(exactly::<1>(args)?[0])?)?,
            Builtin::TransposingLoad(op) => self.transposing_load(value, op, exactly(args)?)?,
            Builtin::StaticSharedBytes => smallvec![self.program.lds.bytes(self.function.symbol).into()],
            Builtin::InSpace(asked) => self.is_in_space(exactly::<1>(args)?[0], asked).into_iter().collect(),
            Builtin::Alu(op) => {
                let mut dwords = self.directly(op, Mods::default(), args)?[0].row(1);
                if self.ty(value) == Type::I64 && matches!(op, VMulU32U24 | VMulI32I24) {
                    dwords.push(
                        self.directly(
                            if op == VMulU32U24 { VMulHiU32U24 } else { VMulHiI32I24 },
                            Mods::default(),
                            args,
                        )?[0]
                            .dword(),
                    );
                }
                dwords
            }
            Builtin::Real(ops) if let Some(op) = is_real.then(|| ops[member(first)]).flatten() => {
                self.directly(op, Mods::default(), args)?[0].row(2)
            }
            Builtin::Scalar([narrow, wide]) => {
                let mut operand = self.row(exactly::<1>(args)?[0]);
                let op = if first == Type::I64 { wide } else { narrow };
                ensure!(
                    first == Type::int(32 * op.operand_kinds()[0].dwords(1) as u32),
                    "its argument is of the wrong type"
                );
                self.move_to_scalars(&mut operand);
                emit!(self, op, pair_of(&operand)).row(2)
            }
            Builtin::Expanded(Expansion::CountLanes(op)) => {
                self.count_in_gds(if op == RmwOp::Add { DsAppend } else { DsConsume }, exactly(args)?)?
            }
            Builtin::Expanded(_) | Builtin::WholeWave | Builtin::SetInactive => {
                bail!("its arguments or its result are of the wrong type")
            }
            Builtin::GlobalSync(op) => self.synchronize_globally(op, args)?,
            Builtin::Dot(op) => self.dot(op, 0b11, exactly(args)?)?,
            Builtin::MixedDot(op) => self.mixed_dot(op, exactly(args)?)?,
            Builtin::Float8(op) => self.float8(op, Mods::default(), args)?,
            Builtin::FastDivision if first == Type::F32 => {
                let [x, y] = exactly(args)?.map(|arg| self.real(arg));
                self.divide_fast(x, y).row(1)
            }
            Builtin::DivisionScale if is_real && first != Type::F16 => {
                let [x, y, scales_dividend] = exactly(args)?;
                let [x, y] = [x, y].map(|arg| {
                    let operand = self.real(arg);
                    self.for_scaling(operand, first)
                });
                let op = [VDivScaleF32, VDivScaleF64][member(first) - 1];
                let scaled = [y, x][self.immediate(scales_dividend)? as usize & 1];
                let [result, mask] = self.alu_with(op, Mods::default(), &[scaled, y, x]);
                let mut dwords = result.row(member(first));
                dwords.push(emit!(self, VCndmaskB32, 0, 1, mask).dword());
                dwords
            }
            Builtin::ClampedRsq if is_real && first != Type::F16 => {
                let (ops, largest) = match first {
                    Type::F32 => {
                        ([VRsqF32, VMinF32, VMaxF32], [f32::MAX, f32::MIN].map(|limit| i64::from(limit.to_bits())))
                    }
                    _ => ([VRsqF64, VMinF64, VMaxF64], [f64::MAX, f64::MIN].map(|limit| limit.to_bits() as i64)),
                };
                let [rsq, min, max] = ops;
                let [highest, lowest] = largest.map(super::pairs::constant_pair);
                let root = self.directly(rsq, Mods::default(), args)?[0];
                emit!(self, max, emit!(self, min, root, highest), lowest).row(2)
            }
            Builtin::Real(_) | Builtin::ClampedRsq | Builtin::FastDivision | Builtin::DivisionScale => {
                bail!("it is not supported on {}", self.types.display(first))
            }
            Builtin::Control(op) => {
                self.require(op)?;
                self.control(op, args.first().map_or(Ok(0), |&arg| self.immediate(arg))?)
            }
            Builtin::SendMessage(_) | Builtin::SetRegister => {
                let [code, operand] = exactly(args)?;
                let code = self.immediate(code)? & 0xFFFF;
                let operand = self.dword(operand);
                match builtin {
                    Builtin::SendMessage(op) => self.send_message(op, code, operand),
                    _ => self.set_hardware_register(code, operand),
                }
                Dwords::new()
            }
            Builtin::State(state) => self.wave_state(state, args)?,
            Builtin::Sleep => {
                let time = self.dword(exactly::<1>(args)?[0]);
                let time = self.as_scalar(time);
                self.require(SSleepVar)?;
                emit!(self, SSleepVar, time);
                Dwords::new()
            }
            Builtin::Fence => self.control(Opaque, 0),
            Builtin::Schedule(op) => {
                let count = if op == SchedGroup { 3 } else { 1 };
                ensure!(args.len() == count, "it takes {count} arguments, not {}", args.len());
                let immediates = args.iter().map(|&arg| Ok(Dword::Constant(self.immediate(arg)? as u32)));
                let operands = immediates.collect::<Result<Dwords>>()?;
                self.insts.push(Inst::ungrouped(op, Mods::default(), &[], &operands));
                Dwords::new()
            }
            Builtin::Hint => Dwords::new(),
            Builtin::Tuples(op) => self.on_tuples(value, op, args)?,
            Builtin::Cdna5(builtin) => self.cdna5(value, builtin, args)?,
            Builtin::Matrix(op) => self.matrix(value, op, args)?,
            Builtin::ToShared { is_async } => self.load_to_shared(is_async, args)?,
            Builtin::Marks(op) if self.subtarget.has_instruction(SWaitAsynccnt) => self.async_mark(op),
            Builtin::Marks(op) => {
                self.insts.push(Inst::bare(op, args.first().map_or(Ok(0), |&count| self.immediate(count))? & 0xFFFF));
                Dwords::new()
            }
            Builtin::MakeResource => self.make_resource(value, args)?,
            Builtin::ScalarBufferLoad => self.scalar_buffer_load(value, exactly(args)?)?,
            Builtin::OrderedAdd => self.ordered_add(exactly(args)?)?,
            Builtin::Buffer { access, indexed } => self.buffer_access(value, access, indexed, args)?,
            Builtin::Image(op, dimension) => self.image_access(value, op, dimension, op.has(Traits::STORES), args)?,
            _ => self.across_lanes(value, builtin, args)?,
        })
    }
}
