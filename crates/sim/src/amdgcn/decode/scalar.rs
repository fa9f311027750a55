//! The scalar formats: arithmetic, the instructions that steer a wave, and scalar loads.

use super::{Decoded, Decoder, Named, illegal, lacks};
use crate::amdgcn::instruction::{Condition, Control, Field, Kind, Operand, ScalarLoad, ScalarOperation};
use crate::amdgcn::isa::scalar::{Compute, Form, SOP1, SOP2, SOPC, SOPK, ScalarOpcode};
use crate::amdgcn::isa::{Key, NO, Type, key};
use crate::amdgcn::registers::{Mode, Span};
use crate::bits::{field, sign_extend};

/// Opcodes that each have a way of their own to be decoded.
type Irregular = [(Key, fn(&mut Decoder) -> Decoded<Control>)];

const IDLE: fn(&mut Decoder) -> Decoded<Control> = |_| Ok(Control::Idle(1));

const SOPP: &Irregular = &[
    (key("s_nop", [0, 0]), |it| Ok(Control::Idle(it.field(0, 4) as u32 + 1))),
    (key("s_endpgm", [1, 48]), |_| Ok(Control::End)),
    (key("s_trap", [18, 16]), |_| Ok(Control::Trap)),
    (key("s_barrier", [10, 61]), |_| Ok(Control::Barrier)),
    (key("s_branch", [2, 32]), |it| Ok(it.branch(None, None))),
    (key("s_cbranch_scc0", [4, 33]), |it| Ok(it.branch(Some((Condition::Scc, false)), None))),
    (key("s_cbranch_scc1", [5, 34]), |it| Ok(it.branch(Some((Condition::Scc, true)), None))),
    (key("s_cbranch_vccz", [6, 35]), |it| Ok(it.branch(Some((Condition::VccIsZero, true)), None))),
    (key("s_cbranch_vccnz", [7, 36]), |it| Ok(it.branch(Some((Condition::VccIsZero, false)), None))),
    (key("s_cbranch_execz", [8, 37]), |it| Ok(it.branch(Some((Condition::ExecIsZero, true)), None))),
    (key("s_cbranch_execnz", [9, 38]), |it| Ok(it.branch(Some((Condition::ExecIsZero, false)), None))),
    (key("s_waitcnt", [12, NO]), |it| Ok(wait(it.field(0, 4) | it.field(14, 2) << 4, it.field(8, 4)))),
    (key("s_waitcnt", [NO, 9]), |it| Ok(wait(it.field(10, 6), it.field(4, 6)))),
    (key("s_wait_idle", [NO, 10]), |_| Ok(wait(0, 0))),
    (key("s_waitcnt_depctr", [NO, 8]), |it| if it.field(12, 4) == 0 { Ok(Control::DrainVectorAlu) } else { IDLE(it) }),
    (key("s_round_mode", [NO, 17]), |it| Ok(it.set_mode(0))),
    (key("s_denorm_mode", [NO, 18]), |it| Ok(it.set_mode(4))),
    (key("s_set_gpr_idx_off", [28, NO]), |_| Ok(Control::StopIndexing)),
    (key("s_sendmsg", [16, 54]), |it| it.message()),
    (key("s_sethalt", [13, 2]), |it| if it.bit(0) { Ok(Control::Trap) } else { IDLE(it) }),
    (key("s_code_end", [NO, 31]), |_| illegal("`s_code_end` is only padding")),
    (key("s_sleep", [14, 3]), IDLE),
    (key("s_wakeup", [3, 52]), IDLE),
    (key("s_setprio", [15, 53]), IDLE),
    (key("s_icache_inv", [19, 60]), IDLE),
    (key("s_clause", [NO, 5]), IDLE),
    (key("s_delay_alu", [NO, 7]), IDLE),
    (key("s_set_inst_prefetch_distance", [NO, 4]), IDLE),
];

const SOP1_CONTROL: &Irregular = &[
    (key("s_getpc_b64", [28, 71]), |it| Ok(Control::Branch { condition: None, distance: 0, link: it.link()? })),
    (key("s_setpc_b64", [29, 72]), |it| Ok(Control::Jump { target: it.source(Type::U64)?, link: None })),
    (key("s_swappc_b64", [30, 73]), |it| Ok(Control::Jump { target: it.source(Type::U64)?, link: it.link()? })),
    (key("s_sendmsg_rtn_b32", [NO, 76]), |it| it.query(1)),
    (key("s_sendmsg_rtn_b64", [NO, 77]), |it| it.query(2)),
];

const SOPC_CONTROL: &Irregular = &[(key("s_set_gpr_idx_on", [17, NO]), |it| {
    Ok(Control::StartIndexing { index: it.source(Type::U32)?, operands: it.field(8, 4) })
})];

const SOPK_CONTROL: &Irregular = &[
    (key("s_call_b64", [21, 20]), |it| Ok(it.branch(None, it.link()?))),
    (key("s_getreg_b32", [17, 17]), |it| {
        let (id, field) = it.hardware_register();
        Ok(Control::GetHardware { id, field, destination: it.scalars(it.field(16, 7), 1)? })
    }),
    (key("s_setreg_b32", [18, 18]), |it| it.set_hardware(it.field(16, 7))),
    (key("s_setreg_imm32_b32", [20, 19]), |it| it.set_hardware(super::operands::LITERAL)),
    (key("s_version", [NO, 1]), IDLE),
    (key("s_waitcnt_vscnt", [NO, 24]), IDLE),
    (key("s_waitcnt_vmcnt", [NO, 25]), |it| Ok(Control::Wait { vector_memory: Some(it.count()?), lgkm: None })),
    (key("s_waitcnt_expcnt", [NO, 26]), IDLE),
    (key("s_waitcnt_lgkmcnt", [NO, 27]), |it| Ok(Control::Wait { vector_memory: None, lgkm: Some(it.count()?) })),
];

const SMEM_CONTROL: &Irregular = &[
    (key("s_dcache_inv", [32, 33]), IDLE),
    (key("s_dcache_wb", [33, NO]), IDLE),
    (key("s_dcache_inv_vol", [34, NO]), IDLE),
    (key("s_dcache_wb_vol", [35, NO]), IDLE),
    (key("s_gl1_inv", [NO, 32]), IDLE),
    (key("s_memtime", [36, NO]), |it| it.read_clock(it.field(6, 7), 2)),
    (key("s_memrealtime", [37, NO]), |it| it.read_clock(it.field(6, 7), 2)),
];

/// Each with the number of registers that it fills.
const SMEM_LOADS: &[(Key, u16)] = &[
    (key("s_load_dword|s_load_b32", [0, 0]), 1),
    (key("s_load_dwordx2|s_load_b64", [1, 1]), 2),
    (key("s_load_dwordx4|s_load_b128", [2, 2]), 4),
    (key("s_load_dwordx8|s_load_b256", [3, 3]), 8),
    (key("s_load_dwordx16|s_load_b512", [4, 4]), 16),
];

fn wait(vector_memory: u64, lgkm: u64) -> Control {
    Control::Wait { vector_memory: Some(vector_memory), lgkm: Some(lgkm) }
}

impl Decoder<'_> {
    pub(super) fn sop1(&mut self) -> Decoded<Named> {
        self.scalar("SOP1", self.field(8, 8), SOP1, SOP1_CONTROL, |it, ty| it.source(ty), self.field(16, 7))
    }

    pub(super) fn sop2(&mut self) -> Decoded<Named> {
        self.scalar("SOP2", self.field(23, 7), SOP2, &[], |it, ty| it.source(ty), self.field(8, 8))
    }

    pub(super) fn sopc(&mut self) -> Decoded<Named> {
        self.scalar("SOPC", self.field(16, 7), SOPC, SOPC_CONTROL, |it, ty| it.source(ty), self.field(8, 8))
    }

    pub(super) fn sopk(&mut self) -> Decoded<Named> {
        let constant = |it: &mut Self, _| Ok(Operand::Constant(it.field(0, 16)));
        self.scalar("SOPK", self.field(23, 5), SOPK, SOPK_CONTROL, constant, self.field(16, 7))
    }

    pub(super) fn sopp(&mut self) -> Decoded<Named> {
        self.irregular("SOPP", self.field(16, 7), SOPP)
    }

    fn irregular(&mut self, format: &str, number: u64, table: &Irregular) -> Decoded<Named> {
        match self.look_up(table, number) {
            Some((name, decode)) => Ok((name, Kind::Control(decode(self)?))),
            None => lacks(format_args!("{format} opcode {number}")),
        }
    }

    /// `first` decodes the first source, and `second` is the number of the other, if the opcode has two.
    fn scalar(
        &mut self,
        format: &str,
        number: u64,
        rows: &'static [ScalarOpcode],
        others: &Irregular,
        first: fn(&mut Self, Type) -> Decoded<Operand>,
        second: u64,
    ) -> Decoded<Named> {
        let Some(opcode) = rows.iter().find(|row| row.key.is(self.generation, number)) else {
            return self.irregular(format, number, others);
        };
        let second = if matches!(opcode.form, Form::SavesExec | Form::WritesExec) { Span::EXEC.into() } else { second };
        let second = opcode.types.get(2).map_or(Ok(Operand::Constant(0)), |&ty| self.operand(second, ty))?;
        let sources = [first(self, opcode.types[1])?, second];
        let destination = match opcode.compute {
            Compute::Test(_) => None,
            _ => self.scalars(self.field(16, 7), opcode.types[0].registers())?,
        };
        Ok((opcode.key.name(self.generation).into(), Kind::Scalar(ScalarOperation { opcode, sources, destination })))
    }

    pub(super) fn smem(&mut self) -> Decoded<Named> {
        let number = self.field(18, 8);
        let Some((name, count)) = self.look_up(SMEM_LOADS, number) else {
            return self.irregular("SMEM", number, SMEM_CONTROL);
        };
        let (Some(destination), Some(base)) =
            (self.scalars(self.field(6, 7), count)?, self.scalars(self.field(0, 6) * 2, 2)?)
        else {
            return illegal("a scalar load names the null register");
        };
        // On gfx9, two bits say which of the offsets there are, and a lone register lies in the constant's place.
        let (has_index, has_offset) =
            if self.generation.is_rdna() { (true, true) } else { (self.bit(14), self.bit(17)) };
        let index = match (has_index, has_offset) {
            (true, _) => self.operand(self.field(57, 7), Type::U32)?,
            (false, false) => self.operand(self.field(32, 7), Type::U32)?,
            (false, true) => Operand::Constant(0),
        };
        let offset = if has_offset { sign_extend(self.field(32, 21), 21) } else { 0 };
        Ok((name, Kind::ScalarLoad(ScalarLoad { destination, base, index, offset })))
    }

    fn source(&mut self, ty: Type) -> Decoded<Operand> {
        self.operand(self.field(0, 8), ty)
    }

    fn link(&self) -> Decoded<Option<Span>> {
        self.scalars(self.field(16, 7), 2)
    }

    fn branch(&self, condition: Option<(Condition, bool)>, link: Option<Span>) -> Control {
        Control::Branch { condition, distance: 4 * sign_extend(self.bits, 16), link }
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
        let source = Operand::Constant(field(self.bits, 0, 4));
        Control::SetHardware { id: Mode::ID, field: Field { low, width: 4 }, source }
    }

    fn message(&self) -> Decoded<Control> {
        const INTERRUPT: u64 = 1;
        const DEALLOC_VGPRS: u64 = 3;
        match self.field(0, 8) {
            INTERRUPT => Ok(Control::Idle(1)),
            DEALLOC_VGPRS if self.generation.is_rdna() => Ok(Control::Idle(1)),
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
