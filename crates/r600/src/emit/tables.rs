//! The module's constant variables, laid out as one run of bytes that follows the code in `.text`.

use rustc_hash::FxHashMap;
use warpsmith_ir::{Module, Result, Symbol, Variable, error};
use warpsmith_passes::image::{Image, Relocation};

use crate::space;

const MOST_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub struct Tables {
    pub bytes: Vec<u8>,
    /// Each variable and its bytes, in order.
    pub variables: Vec<(Symbol, std::ops::Range<usize>)>,
    /// Where the bytes hold an offset into themselves, which the loader makes an address.
    pub pointers: Vec<usize>,
    offsets: FxHashMap<Symbol, u32>,
}

impl Tables {
    pub fn new(module: &Module) -> Result<Self> {
        let mut tables = Self::default();
        let mut initializers = Vec::new();
        let mut end = 0;
        for (symbol, data) in module.symbols.iter().filter(|(_, data)| !data.is_reserved()) {
            if let Some(&Variable { ty, initializer: Some(initializer), constant, .. }) = data.variable()
                && (data.address_space == space::CONSTANT || constant && data.address_space <= space::GLOBAL)
            {
                let start = data.align.unwrap_or(module.types.align(ty)).round_up(end);
                end = start.saturating_add(module.types.size(ty));
                if end > MOST_BYTES {
                    return Err(error!("the constants are past the limit of {MOST_BYTES} bytes").within(symbol));
                }
                tables.variables.push((symbol, start as usize..end as usize));
                tables.offsets.insert(symbol, start as u32);
                initializers.push((symbol, initializer, start));
            }
        }
        tables.bytes.resize(end.next_multiple_of(4) as usize, 0);
        for (symbol, initializer, start) in initializers {
            Image::of(module, initializer)
                .and_then(|image| tables.fill(image, start as usize))
                .map_err(|error| error.within(symbol))?;
        }
        Ok(tables)
    }

    pub fn offset(&self, symbol: Symbol) -> Option<u32> {
        self.offsets.get(&symbol).copied()
    }

    fn fill(&mut self, image: Image, start: usize) -> Result<()> {
        self.bytes[start..][..image.bytes.len()].copy_from_slice(&image.bytes);
        for Relocation { offset, address, bytes } in image.relocations {
            let target = self.offset(address.symbol).filter(|_| bytes == (0..4));
            let target =
                target.ok_or_else(|| error!("an initializer can hold only numbers and the addresses of constants"))?;
            let place = start + offset as usize;
            self.bytes[place..][..4].copy_from_slice(&target.wrapping_add(address.addend as u32).to_le_bytes());
            self.pointers.push(place);
        }
        Ok(())
    }
}
