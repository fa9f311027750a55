//! The reader of LLVM's bitcode.

use warpsmith_ir::{Module, Result, Symbol, bail};

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xC0\xDE")
}

pub struct Reader<'a>(Module, std::marker::PhantomData<&'a [u8]>);

impl<'a> Reader<'a> {
    pub fn open(_: &'a [u8], _: &crate::ReadOptions) -> Result<Self> {
        bail!("bitcode is not supported")
    }

    pub fn module(&self) -> &Module {
        &self.0
    }

    pub fn module_mut(&mut self) -> &mut Module {
        &mut self.0
    }

    pub fn into_module(self) -> Module {
        self.0
    }

    pub fn load(&mut self, _: Symbol) -> Result<()> {
        Ok(())
    }

    pub fn load_metadata(&mut self) -> Result<()> {
        Ok(())
    }
}
