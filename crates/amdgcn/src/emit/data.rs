//! Variables and aliases.

use std::fmt::Write;

use warpsmith_ir::{Result, Symbol, Variable, ensure, limits};
use warpsmith_passes::image::Image;
use warpsmith_passes::symbols::resolve_aliases;

use super::assembly::Name;
use super::{Emitter, Fixup, Part, Relocation, assembly};
use crate::program::alignment;
use crate::space;

impl Emitter<'_> {
    pub(super) fn variable(&mut self, symbol: Symbol, variable: &Variable) -> Result<()> {
        let module = self.module;
        let in_space = self.module.symbols[symbol].address_space;
        ensure!(in_space != space::PRIVATE && !variable.thread_local, "a variable cannot be private to each thread");
        let size = module.types.size(variable.ty);
        let align = alignment(module, symbol).bytes();
        let image_of = |initializer| Image::with_nulls(module, initializer, space::null);
        let image = variable.initializer.map_or(Ok(Image::default()), image_of)?;
        let part = match variable.constant && !variable.externally_initialized {
            _ if !image.relocations.is_empty() => Part::Data,
            _ if image.bytes.is_empty() && (!variable.constant || size > 1 << 20) => Part::Zeros,
            true => Part::Constants,
            false => Part::Data,
        };
        // A scalar load reads the whole dword around a narrower value.
        let align = align.max(4);
        let section = self.object.section(part);
        let most = if part == Part::Zeros { 1 << 40 } else { limits::INPUT_BYTES };
        ensure!(
            section.size.saturating_add(size).saturating_add(align) <= most,
            "the module's variables are past the limit of {most} bytes"
        );
        let offset = section.reserve(size.next_multiple_of(4), align);
        if part != Part::Zeros {
            section.bytes.resize(offset as usize, 0);
            section.bytes.extend(&image.bytes);
            section.bytes.resize(section.size as usize, 0);
        }
        let first = section.relocations.len();
        for pointer in &image.relocations {
            let pointee = pointer.address.symbol;
            ensure!(
                !space::is_data_share(module.symbols[pointee].address_space),
                "an initializer cannot hold the address of a shared variable"
            );
            ensure!(pointer.bytes == (0..8), "an initializer can hold only a whole address");
            let symbol = self.object.index_of(module, pointee);
            let addend = pointer.address.addend;
            self.object.section(part).relocations.push(Relocation {
                offset: offset + pointer.offset,
                fixup: Fixup::Absolute64,
                symbol,
                addend,
            });
        }
        let index = self.object.define(module, symbol, part, offset, size);
        if let Some(text) = &mut self.assembly {
            assembly::variable(text, &self.object, index, align, first);
        }
        Ok(())
    }

    pub(super) fn aliases(&mut self) -> Result<()> {
        for (alias, resolved) in resolve_aliases(self.module)?.iter() {
            let Some(target) = resolved.filter(|_| !self.module.symbols[alias].linkage.is_local()) else { continue };
            let index = self.object.index_of(self.module, target.symbol);
            let name = self.object.symbols[index].name.clone();
            let size = self.object.symbols[index].size;
            let Some((part, offset)) = self.object.symbols[index].place else { continue };
            let rest = size.saturating_add_signed(-target.offset);
            let index = self.object.define(self.module, alias, part, offset.wrapping_add_signed(target.offset), rest);
            if let Some(text) = &mut self.assembly {
                let defined = &self.object.symbols[index];
                assembly::declare(text, defined);
                _ = writeln!(text, "\t.set {}, {}{:+}", Name(&defined.name), Name(&name), target.offset);
            }
        }
        Ok(())
    }
}
