//! Decodes the control-flow program, and with it every clause that it starts.

use super::bundle::{self, Bundle, Lock};
use super::load::Processor;
use crate::bits::{bit, field};

/// The selects of a fetch's result that are not components of what it read.
pub const SELECT_ZERO: usize = 4;
pub const SELECT_NOTHING: usize = 7;

pub struct Instruction {
    pub action: Action,
    pub ends_program: bool,
}

pub enum Action {
    Nothing,
    Alu {
        bundles: Vec<Bundle>,
        pushes: bool,
        pops: usize,
    },
    Fetch(Vec<Fetch>),
    Write(Write),
    WaitForAcknowledgements,
    Push,
    Pop(usize),
    /// These two pop and go to their target only if no lane is left.
    Jump {
        target: usize,
        pops: usize,
    },
    Else {
        target: usize,
        pops: usize,
    },
    LoopStart {
        exit: usize,
    },
    LoopEnd {
        body: usize,
    },
    Break {
        end: usize,
    },
    Continue {
        end: usize,
    },
}

pub struct Fetch {
    pub buffer: u32,
    /// The register and channel that hold the address.
    pub address: [usize; 2],
    pub offset: u32,
    pub component_bytes: usize,
    pub components: usize,
    pub is_signed: bool,
    pub destination: usize,
    /// What goes into each channel.
    pub selects: [usize; 4],
}

/// A store or an atomic, through a random access target.
pub struct Write {
    pub operation: u32,
    pub data: usize,
    /// The register whose first channel counts words.
    pub index: usize,
    pub channels: u32,
    pub is_acknowledged: bool,
}

pub fn decode(code: &[u8], processor: Processor) -> Result<Vec<Instruction>, String> {
    let mut program = Vec::new();
    let mut furthest_target = 0;
    loop {
        let address = program.len();
        let instruction = instruction(code, address, processor)?;
        if let Action::Jump { target, .. } | Action::Else { target, .. } | Action::LoopStart { exit: target } =
            instruction.action
        {
            furthest_target = furthest_target.max(target);
        }
        let is_last = instruction.ends_program && furthest_target <= address;
        program.push(instruction);
        if is_last {
            return Ok(program);
        }
    }
}

fn words(code: &[u8], start: usize, count: usize) -> Result<Vec<u64>, String> {
    let bytes =
        code.get(8 * start..8 * (start + count)).ok_or(format!("address {start} is past the end of the code"))?;
    Ok(bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect())
}

fn instruction(code: &[u8], address: usize, processor: Processor) -> Result<Instruction, String> {
    let word = words(code, address, 1)?[0];
    let unknown = || format!("control-flow instruction {address}, {word:#018x}, is not modelled");
    if bit(word, 61) {
        let action = alu_clause(code, word, processor)?.ok_or_else(unknown)?;
        return Ok(Instruction { action, ends_program: false });
    }
    let opcode = field(word, 54, 8);
    let target = field(word, 0, 24) as usize;
    let pops = field(word, 32, 3) as usize;
    let is_conditional = field(word, 40, 2) != 0;
    let action = match opcode {
        0x56 | 0x57 => Action::Write(write(word).ok_or_else(unknown)?),
        _ if is_conditional => return Err(unknown()),
        0x00 => Action::Nothing,
        0x01 => Action::Fetch(fetch_clause(code, target, field(word, 42, 6) as usize + 1)?),
        0x02 if !processor.is_cayman => Action::Fetch(fetch_clause(code, target, field(word, 42, 6) as usize + 1)?),
        0x05 => Action::LoopEnd { body: target },
        0x06 => Action::LoopStart { exit: target },
        0x08 => Action::Continue { end: target },
        0x09 => Action::Break { end: target },
        0x0A => Action::Jump { target, pops },
        0x0B => Action::Push,
        0x0D => Action::Else { target, pops },
        0x0E => Action::Pop(pops),
        0x1A => Action::WaitForAcknowledgements,
        0x20 if processor.is_cayman => Action::Nothing,
        _ => return Err(unknown()),
    };
    Ok(Instruction { action, ends_program: if processor.is_cayman { opcode == 0x20 } else { bit(word, 53) } })
}

fn alu_clause(code: &[u8], word: u64, processor: Processor) -> Result<Option<Action>, String> {
    let (pushes, pops) = match field(word, 58, 4) {
        0x8 => (false, 0),
        0x9 => (true, 0),
        0xA => (false, 1),
        0xB => (false, 2),
        _ => return Ok(None),
    };
    let lock = |buffer: u32, mode: u32, line: u32| Lock {
        buffer: field(word, buffer, 4) as usize,
        first: 16 * field(word, line, 8) as usize,
        // The last mode follows the loop counter.
        count: [0, 16, 32, 0][field(word, mode, 2) as usize],
    };
    let start = field(word, 0, 22) as usize;
    let clause = words(code, start, field(word, 50, 7) as usize + 1)?;
    let bundles = bundle::decode_clause(&clause, start, [lock(22, 30, 34), lock(26, 32, 42)], processor)?;
    Ok(Some(Action::Alu { bundles, pushes, pops }))
}

fn write(word: u64) -> Option<Write> {
    // Only target 0, global memory, is bound, and it is always indexed.
    let is_plain = field(word, 0, 4) == 0 && field(word, 11, 2) == 0 && bit(word, 13) && !bit(word, 22);
    (is_plain && field(word, 48, 4) == 0).then(|| Write {
        operation: field(word, 4, 6) as u32,
        data: field(word, 15, 7) as usize,
        index: field(word, 23, 7) as usize,
        channels: field(word, 44, 4) as u32,
        is_acknowledged: bit(word, 14) && bit(word, 62),
    })
}

fn fetch_clause(code: &[u8], start: usize, count: usize) -> Result<Vec<Fetch>, String> {
    if start % 2 == 1 || count > 16 {
        return Err(format!("the fetch clause at {start} is not aligned to 16 bytes, or has more than 16 fetches"));
    }
    let mut fetches = Vec::<Fetch>::new();
    for (pair, at) in words(code, start, 2 * count)?.chunks(2).zip((start..).step_by(2)) {
        let fetch = fetch(pair[0], pair[1]).ok_or(format!("the fetch at {at} is of a kind that is not modelled"))?;
        let [register, channel] = fetch.address;
        if fetches.iter().any(|earlier| earlier.destination == register && earlier.selects[channel] != SELECT_NOTHING) {
            return Err(format!("the fetch at {at} takes its address from a fetch of the same clause"));
        }
        fetches.push(fetch);
    }
    Ok(fetches)
}

fn fetch(word: u64, tail: u64) -> Option<Fetch> {
    let (component_bytes, components) = match field(word, 54, 6) {
        0x01 => (1, 1),
        0x05 => (2, 1),
        0x0D => (4, 1),
        0x1D => (4, 2),
        0x22 => (4, 4),
        _ => return None,
    };
    let selects = [41, 44, 47, 50].map(|start| field(word, start, 3) as usize);
    let is_vertex_fetch = field(word, 0, 5) == 0 && field(word, 5, 2) == 2;
    let gives_integers = field(word, 60, 2) == 1 && !bit(word, 53);
    let is_relative = bit(word, 23) || bit(word, 39);
    let is_selectable = |&select: &usize| select < components || matches!(select, SELECT_ZERO | SELECT_NOTHING);
    (is_vertex_fetch && gives_integers && !is_relative && selects.iter().all(is_selectable)).then(|| Fetch {
        buffer: field(word, 8, 8) as u32,
        address: [field(word, 16, 7) as usize, field(word, 24, 2) as usize],
        offset: field(tail, 0, 16) as u32,
        component_bytes,
        components,
        is_signed: bit(word, 62),
        destination: field(word, 32, 7) as usize,
        selects,
    })
}
