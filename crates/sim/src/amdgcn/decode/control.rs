//! The scalar instructions that steer a wave or make it wait, each of which has a way of its own to be decoded.

use super::{Decoded, Decoder, illegal, lacks};
use crate::amdgcn::instruction::Counter::{self, *};
use crate::amdgcn::instruction::{AluWait, Condition, Control, Field, NamedBarrier, Operand};
use crate::amdgcn::isa::Isa::{Gfx1200, Gfx1250};
use crate::amdgcn::isa::{Generation, Key, NO, Opcodes, Type, key, only};
use crate::amdgcn::registers::{Mode, Span};
use crate::bits::sign_extend;

pub type Rows = [(Key, fn(&mut Decoder) -> Decoded<Control>)];

const IDLE: fn(&mut Decoder) -> Decoded<Control> = |_| Ok(Control::Idle(1));
const WAIT_FOR_ALL: fn(&mut Decoder) -> Decoded<Control> = |_| Ok(Control::Wait([Some(0); Counter::COUNT]));

const fn on_gfx1250(opcode: u32) -> Opcodes {
    [NO, NO, NO, only(Gfx1250, opcode)]
}

pub const SOPP: &Rows = &[
    (key("s_nop", [0; 4]), |it| Ok(Control::Idle(it.field(0, 4) as u32 + 1))),
    (key("s_endpgm", [1, 1, 48, 48]), |_| Ok(Control::End)),
    (key("s_trap", [18, 18, 16, 16]), |_| Ok(Control::Trap)),
    (key("s_barrier", [10, 10, 61, NO]), |_| Ok(Control::Barrier { arrives: true, waits: true })),
    (key("s_barrier_wait", [NO, NO, NO, 20]), |it| {
        it.barrier(NamedBarrier::Wait, Operand::Constant(sign_extend(it.field(0, 16), 16) as u64))
    }),
    (key("s_barrier_leave", on_gfx1250(21)), |_| Ok(Control::Named(NamedBarrier::Leave, Operand::Constant(0)))),
    (key("s_branch", [2, 2, 32, 32]), |it| Ok(it.branch(None, None))),
    (key("s_cbranch_scc0", [4, 4, 33, 33]), |it| it.branch_if(Condition::Scc, false)),
    (key("s_cbranch_scc1", [5, 5, 34, 34]), |it| it.branch_if(Condition::Scc, true)),
    (key("s_cbranch_vccz", [6, 6, 35, 35]), |it| it.branch_if(Condition::VccIsZero, true)),
    (key("s_cbranch_vccnz", [7, 7, 36, 36]), |it| it.branch_if(Condition::VccIsZero, false)),
    (key("s_cbranch_execz", [8, 8, 37, 37]), |it| it.branch_if(Condition::ExecIsZero, true)),
    (key("s_cbranch_execnz", [9, 9, 38, 38]), |it| it.branch_if(Condition::ExecIsZero, false)),
    (key("s_waitcnt", [12, NO, NO, NO]), |it| wait([(Load, it.split_count()), (Lds, it.field(8, 4))])),
    (key("s_waitcnt", [NO, 12, NO, NO]), |it| wait([(Load, it.split_count()), (Lds, it.field(8, 6))])),
    (key("s_waitcnt", [NO, NO, 9, NO]), |it| wait([(Load, it.field(10, 6)), (Lds, it.field(4, 6))])),
    (key("s_waitcnt", [NO, NO, NO, only(Gfx1200, 9)]), WAIT_FOR_ALL),
    (key("s_wait_idle", [NO, 34, 10, 10]), WAIT_FOR_ALL),
    (key("s_wait_loadcnt", [NO, NO, NO, 64]), |it| wait([(Load, it.field(0, 6))])),
    (key("s_wait_storecnt", [NO, NO, NO, 65]), |it| wait([(Store, it.field(0, 6))])),
    (key("s_wait_samplecnt", [NO, NO, NO, only(Gfx1200, 66)]), IDLE),
    (key("s_wait_bvhcnt", [NO, NO, NO, only(Gfx1200, 67)]), IDLE),
    (key("s_wait_expcnt", [NO, NO, NO, only(Gfx1200, 68)]), IDLE),
    (key("s_wait_dscnt", [NO, NO, NO, 70]), |it| wait([(Lds, it.field(0, 6))])),
    (key("s_wait_kmcnt", [NO, NO, NO, 71]), |it| wait([(Scalar, it.field(0, 5))])),
    (key("s_wait_loadcnt_dscnt", [NO, NO, NO, 72]), |it| wait([(Load, it.field(8, 6)), (Lds, it.field(0, 6))])),
    (key("s_wait_storecnt_dscnt", [NO, NO, NO, 73]), |it| wait([(Store, it.field(8, 6)), (Lds, it.field(0, 6))])),
    (key("s_wait_xcnt", on_gfx1250(69)), |it| wait([(Translation, it.field(0, 6))])),
    (key("s_wait_asynccnt", on_gfx1250(74)), |it| wait([(Async, it.field(0, 6))])),
    (key("s_wait_tensorcnt", on_gfx1250(75)), |it| wait([(Tensor, it.field(0, 6))])),
    // It has the destination's bits last, and the register has them first.
    (key("s_set_vgpr_msb", on_gfx1250(6)), |it| {
        let source = Operand::Constant((it.field(0, 8) as u8).rotate_left(2).into());
        Ok(Control::SetHardware { id: Mode::ID, field: Mode::BANKS, source })
    }),
    (key("s_monitor_sleep", on_gfx1250(4)), IDLE),
    (key("s_setprio_inc_wg", on_gfx1250(62)), IDLE),
    (key("s_waitcnt_depctr|||s_wait_alu", [NO, 35, 8, 8]), |it| Ok(Control::WaitAlu(AluWait::of(it.field(0, 16))))),
    (key("s_round_mode", [NO, 36, 17, 17]), |it| Ok(it.set_mode(0))),
    (key("s_denorm_mode", [NO, 37, 18, 18]), |it| Ok(it.set_mode(4))),
    (key("s_set_gpr_idx_off", [28, NO, NO, NO]), |_| Ok(Control::StopIndexing)),
    (key("s_sendmsg", [16, 16, 54, 54]), |it| it.message()),
    (key("s_sethalt", [13, 13, 2, 2]), |it| if it.bit(0) { Ok(Control::Trap) } else { IDLE(it) }),
    (key("s_code_end", [NO, 31, 31, 31]), |_| illegal("`s_code_end` is only padding")),
    (key("s_sleep", [14, 14, 3, 3]), IDLE),
    (key("s_wakeup", [3, 3, 52, 52]), IDLE),
    (key("s_setprio", [15, 15, 53, 53]), |it| Ok(Control::SetPriority(it.field(0, 2) as u8))),
    (key("s_icache_inv", [19, 19, 60, 60]), IDLE),
    (key("s_incperflevel", [20, 20, 56, 56]), IDLE),
    (key("s_decperflevel", [21, 21, 57, 57]), IDLE),
    (key("s_clause", [NO, 33, 5, 5]), IDLE),
    (key("s_delay_alu", [NO, NO, 7, 7]), |_| Ok(Control::Hint)),
    (key("s_inst_prefetch||s_set_inst_prefetch_distance", [NO, 32, 4, NO]), IDLE),
];

pub const SOP1: &Rows = &[
    (key("s_getpc_b64||||s_get_pc_i64", [28, 31, 71, 71]), |it| {
        Ok(Control::Branch { condition: None, distance: 0, link: it.link()? })
    }),
    (key("s_setpc_b64||||s_set_pc_i64", [29, 32, 72, 72]), |it| {
        Ok(Control::Jump { target: it.source(Type::U64)?, link: None })
    }),
    (key("s_swappc_b64||||s_swap_pc_i64", [30, 33, 73, 73]), |it| {
        Ok(Control::Jump { target: it.source(Type::U64)?, link: it.link()? })
    }),
    (key("s_sendmsg_rtn_b32", [NO, NO, 76, 76]), |it| it.query(1)),
    (key("s_sendmsg_rtn_b64", [NO, NO, 77, 77]), |it| it.query(2)),
    (key("s_add_pc_i64", on_gfx1250(75)), |it| Ok(Control::Skip(it.source(Type::I64)?))),
    (key("s_get_shader_cycles_u64", on_gfx1250(6)), |it| Ok(it.link()?.map_or(Control::Idle(1), Control::ReadCycles))),
    (key("s_barrier_signal", [NO, NO, NO, 78]), |it| it.on_barrier(NamedBarrier::Signal { asks_if_first: false })),
    (key("s_barrier_signal_isfirst", [NO, NO, NO, 79]), |it| {
        it.on_barrier(NamedBarrier::Signal { asks_if_first: true })
    }),
    (key("s_barrier_init", on_gfx1250(81)), |it| it.on_barrier(NamedBarrier::Initialize)),
    (key("s_barrier_join", on_gfx1250(82)), |it| it.on_barrier(NamedBarrier::Join)),
    (key("s_wakeup_barrier", on_gfx1250(87)), IDLE),
    (key("s_get_barrier_state", on_gfx1250(80)), |it| match it.scalars(it.field(16, 7), 1)? {
        Some(destination) => Ok(Control::BarrierState { barrier: it.source(Type::U32)?, destination }),
        None => IDLE(it),
    }),
    (key("s_sleep_var", [NO, NO, NO, 88]), |it| it.source(Type::U32).map(|_| Control::Idle(1))),
];

pub const SOPC: &Rows = &[(key("s_set_gpr_idx_on", [17, NO, NO, NO]), |it| {
    Ok(Control::StartIndexing { index: it.source(Type::U32)?, operands: it.field(8, 4) })
})];

pub const SOPK: &Rows = &[
    (key("s_call_b64||||s_call_i64", [21, 22, 20, 20]), |it| Ok(it.branch(None, it.link()?))),
    (key("s_getreg_b32", [17, 18, 17, 17]), |it| {
        let (id, field) = it.hardware_register();
        Ok(Control::GetHardware { id, field, destination: it.scalars(it.field(16, 7), 1)? })
    }),
    (key("s_setreg_b32", [18, 19, 18, 18]), |it| it.set_hardware(it.field(16, 7))),
    (key("s_setreg_imm32_b32", [20, 21, 19, 19]), |it| it.set_hardware(super::operands::LITERAL)),
    (key("s_version", [NO, 1, 1, 1]), IDLE),
    (key("s_waitcnt_vscnt", [NO, 23, 24, NO]), |it| wait([(Store, it.count()?)])),
    (key("s_waitcnt_vmcnt", [NO, 24, 25, NO]), |it| wait([(Load, it.count()?)])),
    (key("s_waitcnt_expcnt", [NO, 25, 26, NO]), IDLE),
    (key("s_waitcnt_lgkmcnt", [NO, 26, 27, NO]), |it| wait([(Lds, it.count()?)])),
];

pub const SMEM: &Rows = &[
    (key("s_dcache_inv", [32, 32, 33, 33]), |_| Ok(Control::InvalidateScalarCache)),
    (key("s_dcache_wb", [33, NO, NO, NO]), IDLE),
    (key("s_dcache_inv_vol", [34, NO, NO, NO]), |_| Ok(Control::InvalidateScalarCache)),
    (key("s_dcache_wb_vol", [35, NO, NO, NO]), IDLE),
    (key("s_gl1_inv", [NO, 31, 32, NO]), IDLE),
    (key("s_memtime", [36, 36, NO, NO]), |it| it.read_clock(it.field(6, 7), 2)),
    (key("s_memrealtime", [37, 37, NO, NO]), |it| it.read_clock(it.field(6, 7), 2)),
    (key("s_prefetch_inst", [NO, NO, NO, 36]), IDLE),
    (key("s_prefetch_inst_pc_rel", [NO, NO, NO, 37]), IDLE),
    (key("s_prefetch_data", [NO, NO, NO, 38]), IDLE),
    (key("s_buffer_prefetch_data", [NO, NO, NO, 39]), IDLE),
    (key("s_prefetch_data_pc_rel", [NO, NO, NO, 40]), IDLE),
];

fn wait<const N: usize>(limits: [(Counter, u64); N]) -> Decoded<Control> {
    let mut counts = [None; Counter::COUNT];
    for (counter, count) in limits {
        counts[counter as usize] = Some(count as u8);
    }
    Ok(Control::Wait(counts))
}

impl Decoder<'_> {
    fn on_barrier(&mut self, action: NamedBarrier) -> Decoded<Control> {
        let barrier = self.source(Type::U32)?;
        self.barrier(action, barrier)
    }

    /// gfx12's barriers, by their numbers (CDNA5 ISA, "Barrier Instructions").
    fn barrier(&self, action: NamedBarrier, barrier: Operand) -> Decoded<Control> {
        const BLOCK: i32 = -1;
        const CLUSTER: i32 = -3;
        let number = if let Operand::Constant(bits) = barrier { bits as i32 } else { 0 };
        Ok(match (action, number) {
            (NamedBarrier::Signal { asks_if_first: false }, BLOCK) => Control::Barrier { arrives: true, waits: false },
            (NamedBarrier::Signal { .. }, BLOCK) => return lacks("`s_barrier_signal_isfirst` on the block's barrier"),
            (NamedBarrier::Wait, BLOCK) => Control::Barrier { arrives: false, waits: true },
            (_, CLUSTER) if self.isa == Gfx1250 => Control::ClusterBarrier,
            (_, 0..) if self.isa == Gfx1250 => Control::Named(action, barrier),
            _ => return lacks(format_args!("barrier {number}")),
        })
    }

    /// Before gfx11, `vmcnt` has its upper bits apart from the others.
    fn split_count(&self) -> u64 {
        self.field(0, 4) | self.field(14, 2) << 4
    }

    fn branch_if(&self, condition: Condition, wanted: bool) -> Decoded<Control> {
        Ok(self.branch(Some((condition, wanted)), None))
    }

    fn link(&self) -> Decoded<Option<Span>> {
        self.scalars(self.field(16, 7), 2)
    }

    fn branch(&self, condition: Option<(Condition, bool)>, link: Option<Span>) -> Control {
        Control::Branch { condition, distance: 4 * sign_extend(self.field(0, 16), 16), link }
    }

    /// What a wait on one counter waits for.
    fn count(&self) -> Decoded<u64> {
        match self.scalars(self.field(16, 7), 1)? {
            None => Ok(self.field(0, 6)),
            Some(_) => lacks("waits for a count that is in a register"),
        }
    }

    fn hardware_register(&self) -> (u16, Field) {
        (self.field(0, 6) as u16, Field { low: self.field(6, 5) as u32, width: self.field(11, 5) as u32 + 1 })
    }

    fn set_hardware(&mut self, source: u64) -> Decoded<Control> {
        let (id, field) = self.hardware_register();
        Ok(Control::SetHardware { id, field, source: self.operand(source, Type::U32)? })
    }

    fn set_mode(&self, low: u32) -> Control {
        let source = Operand::Constant(self.field(0, 4));
        Control::SetHardware { id: Mode::ID, field: Field { low, width: 4 }, source }
    }

    fn message(&self) -> Decoded<Control> {
        const INTERRUPT: u64 = 1;
        const DEALLOC_VGPRS: u64 = 3;
        match self.field(0, 8) {
            INTERRUPT => Ok(Control::Idle(1)),
            DEALLOC_VGPRS if self.generation >= Generation::Gfx11 => Ok(Control::Idle(1)),
            message => lacks(format_args!("message {message}")),
        }
    }

    fn query(&self, registers: u16) -> Decoded<Control> {
        const GET_DOORBELL: u64 = 128;
        const GET_REALTIME: u64 = 131;
        match self.field(0, 8) {
            GET_REALTIME => self.read_clock(self.field(16, 7), registers),
            // Its one use is to report a trap where there is no trap handler.
            GET_DOORBELL => Ok(Control::Trap),
            message => lacks(format_args!("message {message}")),
        }
    }

    fn read_clock(&self, destination: u64, registers: u16) -> Decoded<Control> {
        Ok(self.scalars(destination, registers)?.map_or(Control::Idle(1), Control::ReadClock))
    }
}
