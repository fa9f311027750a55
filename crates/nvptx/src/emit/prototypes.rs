//! The head of a function: linkage, parameters and launch bounds; and aliases.

use warpsmith_ir::{
    Align, Const, Error, Linkage, Marker, Prototype, Result, Symbol, SymbolData, SymbolKind, ensure, error,
};
use warpsmith_nvptx_isa::Needs;

use super::Emitter;
use super::text::Text;
use crate::abi::{Interface, Slot};
use crate::bounds::dimensions;
use crate::space;
use crate::space::Space;

/// The directive that states a symbol's linkage.
pub(super) fn linkage(data: &SymbolData) -> &'static str {
    match data.linkage {
        _ if !data.is_definition() => ".extern ",
        Linkage::AvailableExternally => ".extern ",
        Linkage::External | Linkage::Appending => ".visible ",
        Linkage::Internal | Linkage::Private => "",
        _ => ".weak ",
    }
}

/// Declares a `.param` variable; `name` prints its name.
pub(super) fn slot(out: &mut Text, slot: Slot, name: impl FnOnce(&mut Text)) {
    match slot {
        Slot::Scalar { bits } => name(out.put(".param .b").number(bits).put(" ")),
        Slot::Bytes { size, align } => {
            name(out.put(".param .align ").number(align.bytes()).put(" .b8 "));
            out.put("[").number(size).put("]");
        }
    }
}

impl Emitter<'_> {
    /// Everything before the body, of `function` under the name and linkage of `symbol`.
    pub(super) fn head(&mut self, out: &mut Text, symbol: Symbol, function: Symbol, interface: &Interface) {
        let prototype = self.module.prototype(function);
        let name = self.name(symbol);
        out.put(linkage(&self.module.symbols[symbol])).put(if prototype.is_kernel() { ".entry " } else { ".func " });
        if let Some(result) = interface.result {
            slot(out.put("("), result, |out| _ = out.put("func_retval0").put(self.suffix));
            out.put(") ");
        }
        out.put(name).put("(").list(",", interface.params.iter().enumerate(), |out, (index, &passed)| {
            let name = |out: &mut Text| _ = out.put(name).put("_param_").number(index).put(self.suffix);
            out.put("\n\t");
            match passed {
                Slot::Scalar { bits } if prototype.is_kernel() => name(self.kernel_scalar(out, function, index, bits)),
                _ => slot(out, passed, name),
            }
        });
        out.put(if interface.params.is_empty() { ")\n" } else { "\n)\n" });
        if !prototype.is_kernel()
            && prototype.has(Marker::NoReturn)
            && interface.result.is_none()
            && self.target.has(30, 64)
        {
            out.put(".noreturn\n");
        }
    }

    /// A kernel's scalar parameter has a type, which tools and drivers read.
    fn kernel_scalar<'t>(&self, out: &'t mut Text, kernel: Symbol, index: usize, bits: u32) -> &'t mut Text {
        let ty = self.module.signature(kernel).params[index];
        out.put(if ty.is_float() { ".param .f" } else { ".param .u" }).number(bits).put(" ");
        if let Some(handle) = self.annotations.param_handle(kernel, index).filter(|_| bits == 64) {
            out.put(".ptr ").put(handle.name()).put(" ");
        } else if let Some(number @ (space::GENERIC | space::GLOBAL | space::SHARED | space::CONST | space::LOCAL)) =
            ty.address_space()
        {
            let align = self.module.prototype(kernel).attributes.param(index).align().unwrap_or(Align::ONE);
            let space = Space::numbered(number).map_or("", Space::name);
            out.put(".ptr ")
                .put(space)
                .put(if space.is_empty() { ".align " } else { " .align " })
                .number(align.bytes())
                .put(" ");
        }
        out
    }

    pub(super) fn launch_bounds(&mut self, out: &mut Text, kernel: &Prototype) -> Result<()> {
        let mut directive = |key: &str, directive: &str| {
            let numbers = dimensions(kernel, key)?.filter(|numbers| numbers[0] != 0);
            if let Some(numbers) = &numbers {
                out.put(directive).list(", ", numbers, |out, &number| _ = out.number(number)).put("\n");
            }
            Ok::<_, Error>(numbers.is_some())
        };
        // ptxas takes only one of each of these pairs, and the exact one says more.
        _ = directive("nvvm.reqntid", ".reqntid ")? || directive("nvvm.maxntid", ".maxntid ")?;
        directive("nvvm.minctasm", ".minnctapersm ")?;
        directive("nvvm.maxnreg", ".maxnreg ")?;
        // Before sm_90 there are no clusters, and CUDA's attributes for them are ignored.
        if self.target.sm() >= 90 {
            _ = directive("nvvm.cluster_dim", ".reqnctapercluster ")?
                || directive("nvvm.maxclusterrank", ".maxclusterrank ")?;
            if kernel.string("nvvm.blocksareclusters").is_some() {
                self.require(Needs::new(90, 90), "nvvm.blocksareclusters")?;
                out.put(".blocksareclusters\n");
            } else if kernel.string("nvvm.cluster_dim").is_some() {
                out.put(".explicitcluster\n");
            }
        }
        Ok(())
    }

    pub(super) fn declaration(&mut self, out: &mut Text, symbol: Symbol) -> Result<()> {
        let data = &self.module.symbols[symbol];
        ensure!(!data.is_reserved(), "an intrinsic has no address");
        let function = match data.kind {
            SymbolKind::Alias { target, .. } => self.aliased(target)?,
            _ => symbol,
        };
        self.head(out, symbol, function, &Interface::of(self.module, function));
        out.put(";\n");
        Ok(())
    }

    fn aliased(&self, target: Const) -> Result<Symbol> {
        let function = self.module.pointee(target).filter(|&symbol| self.module.symbols[symbol].prototype().is_some());
        function.ok_or_else(|| error!("PTX has aliases of functions only"))
    }

    pub(super) fn alias(&mut self, out: &mut Text, alias: Symbol, target: Const) -> Result<()> {
        self.require(Needs::new(30, 63), "an alias")?;
        self.reference(out.put("\n.alias "), alias);
        out.put(", ").put(self.name(self.aliased(target)?)).put(";\n");
        Ok(())
    }
}
