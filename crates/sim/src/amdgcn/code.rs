//! The instructions of a code object, each decoded and examined when it is first reached.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;

use super::check::errata::{self, Erratum};
use super::check::{Examined, examine};
use super::decode::decode;
use super::dispatch::Dispatch;
use super::instruction::Instruction;
use super::load::{CodeObject, LoadError};
use super::registers::Banks;
use crate::bits::read_le;
use crate::runtime::FaultKind;

/// Positions in the code are offsets in the image, which is how a disassembler shows them.
pub struct Code<'a> {
    dispatch: &'a Dispatch<'a>,
    text: Range<u64>,
    /// One for each dword of the text.
    decoded: Vec<OnceCell<Box<Examined>>>,
    warnings: RefCell<Warnings>,
}

/// The first instruction to provoke each erratum that is tolerated.
#[derive(Default)]
pub struct Warnings(Vec<(Erratum, String)>);

impl Warnings {
    fn has(&self, erratum: Erratum) -> bool {
        self.0.iter().any(|&(seen, _)| seen == erratum)
    }

    pub fn join(&mut self, later: Warnings) {
        for (erratum, text) in later.0 {
            if !self.has(erratum) {
                self.0.push((erratum, text));
            }
        }
    }

    pub fn into_texts(self) -> Vec<String> {
        self.0.into_iter().map(|(_, text)| text).collect()
    }
}

impl<'a> Code<'a> {
    pub fn new(dispatch: &'a Dispatch<'a>) -> Self {
        let text = dispatch.object.image.text();
        Code {
            dispatch,
            decoded: vec![OnceCell::new(); (text.end - text.start) as usize / 4],
            text,
            warnings: RefCell::default(),
        }
    }

    fn slot(&self, position: u64) -> Option<&OnceCell<Box<Examined>>> {
        let offset = position.checked_sub(self.text.start).filter(|_| position.is_multiple_of(4))?;
        self.decoded.get(usize::try_from(offset / 4).ok()?)
    }

    pub fn contains(&self, position: u64) -> bool {
        self.slot(position).is_some()
    }

    fn bytes_from(&self, position: u64) -> &[u8] {
        &self.dispatch.image[position as usize..self.text.end as usize]
    }

    /// The instruction as it was when it was first reached, which may have been with other banks.
    #[inline]
    pub fn fetch(&self, position: u64, banks: Banks) -> Result<&Examined, FaultKind> {
        let slot = self.slot(position).ok_or_else(|| FaultKind::Undefined("execution leaves the code".into()))?;
        if let Some(examined) = slot.get() {
            return Ok(examined);
        }
        let examined = self.read(position, banks)?;
        Ok(slot.get_or_init(|| Box::new(examined)))
    }

    pub fn read(&self, position: u64, banks: Banks) -> Result<Examined, FaultKind> {
        self.examine(decode(self.dispatch.target, self.bytes_from(position), banks)?, position, banks)
    }

    pub fn examine(&self, instruction: Instruction, position: u64, banks: Banks) -> Result<Examined, FaultKind> {
        let Dispatch { object, target, descriptor, .. } = self.dispatch;
        let examined = examine(instruction, banks, *target, descriptor.budget)?;
        if let Some((erratum, why)) = errata::find(&examined.instruction, *target, descriptor.budget) {
            if !(object.tolerates_llvm && erratum.is_provoked_by_llvm()) {
                return Err(FaultKind::Hazard(why));
            }
            let mut warnings = self.warnings.borrow_mut();
            if !warnings.has(erratum) {
                warnings.0.push((erratum, format!("{why}; first at {}", self.describe(position))));
            }
        }
        Ok(examined)
    }

    pub fn into_warnings(self) -> Warnings {
        self.warnings.into_inner()
    }

    /// An instruction's name and address, as in "`v_add_f32` at 0x1634".
    pub fn name(&self, position: u64) -> String {
        let decoded =
            self.slot(position).map(|_| decode(self.dispatch.target, self.bytes_from(position), Banks::default()));
        match decoded {
            Some(Ok(instruction)) => format!("`{}` at {position:#x}", instruction.name),
            _ => format!("{position:#x}"),
        }
    }

    /// [`Code::describe`], and the line of source if the code object has a line table.
    pub fn cite(&self, site: u32) -> String {
        self.describe(site.into()) + &self.dispatch.object.lines.cite(site.into()).unwrap_or_default()
    }

    /// Where an instruction is and what it is, as in "0x1634 in saxpy+0x34: v_add_f32 (06000300)".
    pub fn describe(&self, position: u64) -> String {
        let object = self.dispatch.object;
        let mut text = format!("{position:#x}");
        if let Some(function) = object.image.functions().find(|function| function.extent.contains(&position)) {
            text += &format!(" in {}+{:#x}", function.name, position - function.extent.start);
        }
        if self.contains(position) {
            let bytes = self.bytes_from(position);
            let (name, size) =
                decode(self.dispatch.target, bytes, Banks::default()).map_or(("?".into(), 8), |it| (it.name, it.size));
            let words = bytes.chunks(4).take(size as usize / 4).map(|word| format!("{:08X}", read_le(word)));
            text += &format!(": {name} ({})", Vec::from_iter(words).join(" "));
        }
        text
    }
}

impl CodeObject {
    /// Every instruction of every function: its address, and its name or why the simulator cannot run it.
    ///
    /// Nothing is listed after the first such instruction of a function, since its length is not known.
    pub fn instructions(&self) -> Vec<(u64, Result<String, LoadError>)> {
        let mut functions = Vec::from_iter(self.image.functions().map(|function| function.extent.clone()));
        functions.sort_by_key(|extent| extent.start);
        let mut listing = Vec::new();
        let mut position = 0;
        for function in functions {
            position = function.start.max(position);
            while position < function.end {
                let bytes = self.image.get(position, (function.end - position) as usize).unwrap_or_default();
                let decoded = decode(self.target, bytes, Banks::default());
                let next = decoded.as_ref().map_or(function.end, |instruction| position + instruction.size);
                listing.push((position, decoded.map(|instruction| instruction.name).map_err(LoadError::from)));
                position = next;
            }
        }
        listing
    }
}
