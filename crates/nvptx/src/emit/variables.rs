//! Variables, each after those that its initializer names.

use warpsmith_ir::{ConstKind, Linkage, Result, Symbol, bail, ensure};
use warpsmith_nvptx_isa::Needs;
use warpsmith_passes::image::{Address, Image, Relocation};

use super::Emitter;
use super::prototypes::linkage;
use super::text::Text;
use crate::annotations::Handle;
use crate::passes::initializers::{Step, definition_order};
use crate::space::Space;

impl Emitter<'_> {
    pub(super) fn variables(&mut self, out: &mut Text) -> Result<()> {
        for step in definition_order(self.module) {
            let (Step::Declare(symbol) | Step::Define(symbol)) = step;
            self.variable(out, symbol, matches!(step, Step::Define(_))).map_err(|error| error.within(symbol))?;
        }
        Ok(())
    }

    fn variable(&mut self, out: &mut Text, symbol: Symbol, define: bool) -> Result<()> {
        let module = self.module;
        let data = &self.module.symbols[symbol];
        let variable = data.variable().expect("only variables are ordered");
        let space = Space::numbered(data.address_space)?;
        ensure!(!variable.thread_local, "PTX has no thread-local variables");
        ensure!(
            matches!(space, Space::Global | Space::Shared | Space::Const),
            "a variable must be in global, shared or constant memory, not in address space {}",
            data.address_space
        );
        let initializer = variable.initializer.filter(|_| data.linkage != Linkage::AvailableExternally);
        let image = initializer.map_or_else(|| Ok(Image::default()), |initializer| Image::of(module, initializer))?;
        out.put(match data.linkage {
            _ if !define => ".extern ",
            Linkage::Common if space == Space::Global && self.target.has(20, 50) => ".common ",
            _ => linkage(data),
        });
        out.put(space.name());
        if let Some(handle) = self.annotations.variable_handle(symbol) {
            out.put(" ").put(handle.name()).put(" ").put(&data.name);
            if let (Handle::Sampler, Some(ConstKind::Scalar(bits))) =
                (handle, initializer.map(|value| &module.constants[value].kind))
            {
                sampler_state(out, *bits)?;
            }
            out.put(";\n");
            return Ok(());
        }
        if self.annotations.is_managed(symbol) {
            self.require(Needs::new(30, 40), "a managed variable")?;
            out.put(" .attribute(.managed)");
        }
        if space == Space::Shared {
            ensure!(image.bytes.is_empty(), "shared memory cannot have an initial value");
            if initializer
                .is_some_and(|value| !matches!(module.constants[value].kind, ConstKind::Undef | ConstKind::Poison))
            {
                self.warnings
                    .push(format!("{} is in shared memory, which does not start as zeros", module.display(symbol)));
            }
        }

        let size = module.types.size(variable.ty);
        let align = data.align.unwrap_or(module.types.align(variable.ty));
        let unit = self.unit(&image, size);
        // ptxas wants at least the alignment of the elements.
        out.put(" .align ")
            .number(align.bytes().max(unit))
            .put(" .u")
            .number(8 * unit)
            .put(" ")
            .put(&data.name)
            .put("[");
        if size > 0 || initializer.is_some() {
            out.number((size / unit).max(1));
        }
        out.put("]");
        if define && !image.bytes.is_empty() {
            self.elements(out.put(" = {"), &image, unit)?;
            out.put("}");
        }
        out.put(";\n");
        Ok(())
    }

    /// The bytes of each element: a pointer's if all addresses are whole elements, or else what is short to print.
    fn unit(&self, image: &Image, size: u64) -> u64 {
        let pointer = u64::from(self.target.pointer_bits / 8);
        let is_element = |relocation: &Relocation| {
            relocation.offset.is_multiple_of(pointer) && relocation.bytes == (0..pointer as u32)
        };
        match image.relocations.as_slice() {
            [] if image.bytes.len() >= 16 && size.is_multiple_of(4) => 4,
            [_, ..] if size.is_multiple_of(pointer) && image.relocations.iter().all(is_element) => pointer,
            _ => 1,
        }
    }

    fn elements(&mut self, out: &mut Text, image: &Image, unit: u64) -> Result<()> {
        if unit == 1 && !image.relocations.is_empty() {
            self.require(Needs::new(20, 71), "an address that is unaligned or cut short in an initializer")?;
        }
        let mut relocations = image.relocations.iter().peekable();
        out.list(", ", image.bytes.chunks(unit as usize).zip((0..).step_by(unit as usize)), |out, (bytes, offset)| {
            relocations.next_if(|relocation| relocation.offset + relocation.bytes.len() as u64 <= offset);
            match relocations.peek().filter(|relocation| relocation.offset <= offset) {
                Some(relocation) if unit == 1 => {
                    let byte = u64::from(relocation.bytes.start) + offset - relocation.offset;
                    self.address(out.put("0xFF").put(&"00".repeat(byte as usize)).put("("), relocation.address);
                    out.put(")");
                }
                Some(relocation) => self.address(out, relocation.address),
                None => _ = out.number(bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte))),
            }
        });
        for symbol in image.relocations.iter().map(|relocation| relocation.address.symbol) {
            let in_shared = self.module.symbols[symbol].address_space == crate::space::SHARED;
            let name = self.module.display(symbol);
            ensure!(
                !in_shared,
                "the initializer holds the address of {name}, which is in shared memory and so not known at load time"
            );
        }
        Ok(())
    }

    fn address(&mut self, out: &mut Text, Address { symbol, generic, addend }: Address) {
        let generic = generic && self.module.symbols[symbol].variable().is_some();
        self.reference(out.put(if generic { "generic(" } else { "" }), symbol);
        out.put(if generic { ")" } else { "" });
        if addend != 0 {
            out.put("+").number(addend);
        }
    }
}

/// The fields of a sampler, from the integer that OpenCL front ends pack them in.
fn sampler_state(out: &mut Text, bits: u64) -> Result<()> {
    let addressing = ["wrap", "clamp_to_border", "clamp_to_edge", "wrap", "mirror"].get(bits as usize & 7);
    let filter = ["nearest", "linear"].get((bits >> 4) as usize & 3);
    let (Some(addressing), Some(filter)) = (addressing, filter) else {
        bail!("{bits:#x} is not a sampler that PTX has")
    };
    out.put(" = { ");
    for axis in 0..3 {
        out.format(format_args!("addr_mode_{axis} = {addressing}, "));
    }
    out.put("filter_mode = ").put(filter).put(if bits & 8 == 0 { ", force_unnormalized_coords = 1 }" } else { " }" });
    Ok(())
}
