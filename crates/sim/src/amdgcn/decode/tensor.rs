//! gfx1250's tensor instructions, which have the format of images (CDNA5 ISA, "Tensor Instructions").

use super::{Decoded, Decoder, Named, illegal, lacks};
use crate::amdgcn::instruction::{Kind, Tensor};

impl Decoder<'_> {
    pub(super) fn tensor(&self) -> Decoded<Named> {
        let (name, is_store) = match self.field(14, 8) {
            196 => ("tensor_load_to_lds", false),
            197 => ("tensor_store_from_lds", true),
            number => return lacks(format_args!("VIMAGE opcode {number}")),
        };
        let mut groups = [None; 4];
        for (index, (group, count)) in groups.iter_mut().zip([4, 8, 4, 4]).enumerate() {
            *group = self.scalars(self.field(64 + 8 * index as u32, 7), count)?;
        }
        if groups[2].is_some() != groups[3].is_some() {
            return illegal("a tensor's descriptor has two groups or four");
        }
        Ok((name.into(), Kind::Tensor(Tensor { groups, is_store })))
    }
}
