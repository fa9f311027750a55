//! Matrix multiplication on fragments of documented layout, `D = A * B + C`, and its warpgroup form's synchronization.
//!
//! A may be sparse, holding half of its elements and metadata that says which. Floats of eight bits or fewer may be
//! scaled block by block.

use warpsmith_ir::Type;

use super::fragment::{Class, Element, LAYOUTS, Shape, bit_operation, registers};
use crate::form::{BARRIER, COLLECTIVE, Form};
use crate::intrinsic::Intrinsic;
use crate::name::{Name, Word};
use crate::needs::Needs;
use crate::signature::{I16, I32, Slot};

const ORDERED: Word = ".sp::ordered_metadata";

/// The family of small floats in a product that says so.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Unsaid,
    /// Floats of 8, 6 or 4 bits, each in a byte.
    Bytes,
    ScaledBytes,
    /// Floats of 4 bits, two in a byte.
    ScaledNibbles,
}

struct Product {
    sparsity: Word,
    bit_operation: Word,
    shape: Shape,
    layouts: [Word; 2],
    kind: Kind,
    /// The modifiers that say the kind and the scaling.
    kind_modifiers: [Word; 2],
    satfinite: Word,
    /// The types of D, A, B and C.
    elements: [Element; 4],
    scale_type: Word,
}

pub(super) fn multiply(name: &mut Name<'_>) -> Option<Intrinsic> {
    let product = Product::parse(name)?;
    let needs = product.needs()?;
    Some(product.describe(needs))
}

impl Product {
    fn parse(name: &mut Name<'_>) -> Option<Self> {
        let sparsity = name.choose(&[(".sp.ordered.metadata", ORDERED), (".sp", ".sp")]).unwrap_or("");
        let is_scaled = name.eat(".block.scale");
        let bit_operation = bit_operation(name);
        let shape = Shape::parse(name)?;
        let layouts = [name.one_of(LAYOUTS)?, name.one_of(LAYOUTS)?];
        let (kind, kind_modifiers, scale_type) = if is_scaled {
            Self::parse_scaling(name)?
        } else if name.eat(".kind.f8f6f4") {
            (Kind::Bytes, [".kind::f8f6f4", ""], "")
        } else {
            (Kind::Unsaid, ["", ""], "")
        };
        let satfinite = name.optional(".satfinite");
        let elements = Self::parse_elements(name)?;
        name.expect(scale_type)?;
        Some(Self { sparsity, bit_operation, shape, layouts, kind, kind_modifiers, satfinite, elements, scale_type })
    }

    /// Gives the kind, its modifiers, and the type that the scale factors must have.
    fn parse_scaling(name: &mut Name<'_>) -> Option<(Kind, [Word; 2], Word)> {
        let kind = name.one_of(&[".mxf8f6f4", ".mxf4", ".mxf4nvf4"])?;
        let multiplicands = name
            .choose(&[
                (".scale.1x", ".scale_vec::1X"),
                (".scale.2x", ".scale_vec::2X"),
                (".scale.4x", ".scale_vec::4X"),
            ])
            .unwrap_or("");
        let (kind, modifier, scale_type) = match (kind, multiplicands) {
            (".mxf8f6f4", "" | ".scale_vec::1X") => (Kind::ScaledBytes, ".kind::mxf8f6f4.block_scale", ".ue8m0"),
            (".mxf4", "" | ".scale_vec::2X") => (Kind::ScaledNibbles, ".kind::mxf4.block_scale", ".ue8m0"),
            (".mxf4nvf4", ".scale_vec::2X") => (Kind::ScaledNibbles, ".kind::mxf4nvf4.block_scale", ".ue8m0"),
            (".mxf4nvf4", ".scale_vec::4X") => (Kind::ScaledNibbles, ".kind::mxf4nvf4.block_scale", ".ue4m3"),
            _ => return None,
        };
        Some((kind, [modifier, multiplicands], scale_type))
    }

    /// A name gives only the types that do not follow from others: A and perhaps B where these decide the accumulator, D and C
    /// for a product of halves, and all four for smaller floats.
    fn parse_elements(name: &mut Name<'_>) -> Option<[Element; 4]> {
        let first = Element::parse(name)?;
        if let Some(accumulator) = first.accumulator() {
            let b = Element::parse(name).unwrap_or(first);
            return (b.class == first.class).then_some([accumulator, first, b, accumulator]);
        }
        let second = Element::parse(name)?;
        let [d, a, b, c] = if second.is_float_accumulator() {
            [first, Element::F16, Element::F16, second]
        } else {
            [first, second, Element::parse(name)?, Element::parse(name)?]
        };
        (d.is_float_accumulator() && c.is_float_accumulator() && a.accumulator().is_none()).then_some([d, a, b, c])
    }

    /// Volta's product, in which each quarter of the warp multiplies matrices of its own.
    fn is_by_quarters(&self) -> bool {
        self.shape.sizes() == (8, 8, 4) && self.elements[1] == Element::F16
    }

    /// What this product needs; `None` if PTX has no such thing.
    fn needs(&self) -> Option<Needs> {
        let [d, a, b, c] = self.elements;
        let is_valid =
            if self.is_by_quarters() { d.bits() >= c.bits() } else { d == c && self.layouts == [".row", ".col"] }
                && self.bit_operation.is_empty() != (a.class == Class::Bit)
                && (self.satfinite.is_empty() || matches!(a.class, Class::Int4 | Class::Int8));
        match self.kind {
            _ if !is_valid => None,
            Kind::Unsaid if a.class != b.class => None,
            Kind::Unsaid if self.sparsity.is_empty() => self.needs_of_dense(),
            Kind::Unsaid => self.needs_of_sparse(),
            _ => self.needs_of_kind(),
        }
    }

    fn needs_of_dense(&self) -> Option<Needs> {
        let [d, a, ..] = self.elements;
        let (sm, ptx) = match (a.class, self.shape.sizes()) {
            (Class::Half, (8, 8, 4)) => (70, 64),
            (Class::Half, (16, 8, 8)) | (Class::Int8, (8, 8, 16)) | (Class::Int4, (8, 8, 32)) => (75, 65),
            (Class::Bit, (8, 8, 128) | (16, 8, 128 | 256)) if self.bit_operation == ".and.popc" => (80, 71),
            (Class::Bit, (8, 8, 128)) => (75, 70),
            (Class::Half, (16, 8, 16))
            | (Class::BFloat, (16, 8, 8 | 16))
            | (Class::TensorFloat, (16, 8, 4 | 8))
            | (Class::Double, (8, 8, 4))
            | (Class::Int8, (16, 8, 16 | 32))
            | (Class::Int4, (16, 8, 32 | 64))
            | (Class::Bit, (16, 8, 128 | 256)) => (80, 70),
            (Class::Double, (16, 8, 4 | 8 | 16)) => (90, 78),
            (Class::Float8, (16, 8, 32)) if d.class == Class::Single => (89, 84),
            (Class::Float8, (16, 8, 16 | 32)) => (89, 87),
            _ => return None,
        };
        Some(Needs::new(sm, ptx))
    }

    fn needs_of_sparse(&self) -> Option<Needs> {
        let [d, a, ..] = self.elements;
        let (sm, ptx) = match (a.class, self.shape.sizes()) {
            (Class::Half | Class::BFloat, (16, 8, 16 | 32))
            | (Class::TensorFloat, (16, 8, 8 | 16))
            | (Class::Int8, (16, 8, 32 | 64))
            | (Class::Int4, (16, 8, 64 | 128)) => (80, 71),
            (Class::Float8, (16, 8, 64)) if d.class == Class::Single => (89, 84),
            _ => return None,
        };
        Some(Needs::new(sm, if self.sparsity == ORDERED { 85 } else { ptx }))
    }

    fn needs_of_kind(&self) -> Option<Needs> {
        let [d, a, b, _] = self.elements;
        let is_sparse = !self.sparsity.is_empty();
        let fits = |multiplicand: Element| match self.kind {
            Kind::ScaledNibbles => multiplicand.class == Class::Float4,
            _ => matches!(multiplicand.class, Class::Float4 | Class::Float6 | Class::Float8),
        };
        let k = 256 / self.multiplicand_bits() * if is_sparse { 2 } else { 1 };
        let is_valid = fits(a)
            && fits(b)
            && self.shape.sizes() == (16, 8, k)
            && self.sparsity != ".sp"
            && (self.kind == Kind::Bytes || d.class == Class::Single);
        is_valid.then(|| match self.kind {
            Kind::ScaledNibbles if is_sparse => Needs::architectures(&[120, 121], 87),
            _ => Needs::families(&[120], 87),
        })
    }

    /// The room that an element of A or B takes.
    fn multiplicand_bits(&self) -> u32 {
        match self.kind {
            Kind::Unsaid => self.elements[1].bits(),
            Kind::Bytes | Kind::ScaledBytes => 8,
            Kind::ScaledNibbles => 4,
        }
    }

    fn describe(self, needs: Needs) -> Intrinsic {
        let Self { sparsity, bit_operation, shape, satfinite, elements: [d, a, b, c], scale_type, .. } = self;
        let copies = if self.is_by_quarters() { 4 } else { 1 };
        let stored_k = if sparsity.is_empty() { shape.k } else { shape.k / 2 };
        let a_registers = registers(copies * shape.m * stored_k, self.multiplicand_bits());

        let mut form = Form::new(COLLECTIVE, &[], &[]).needs(needs);
        let matrices = [
            form.result_vector(d.slot(), d.registers(copies * shape.m * shape.n)),
            form.vector(a.slot(), a_registers),
            form.vector(b.slot(), registers(copies * shape.k * shape.n, self.multiplicand_bits())),
            form.vector(c.slot(), c.registers(copies * shape.m * shape.n)),
        ];
        let metadata = (!sparsity.is_empty()).then(|| {
            // The selector says which lanes of every four hold the metadata. The more of it, the fewer the choices.
            let holders = a_registers / 2 * if self.multiplicand_bits() <= 8 { 2 } else { 1 };
            (form.register(I32), form.param(Slot::selector(4 / holders as usize)))
        });
        let mut scale = || format!(", {}, {}", form.register(I32), form.vector(I16, 2));
        let scales = if scale_type.is_empty() { String::new() } else { scale() + &scale() };

        let layouts = self.layouts.concat();
        let kind = self.kind_modifiers.concat();
        let matrices = matrices.join(", ");
        let types = format!("{d}{a}{b}{c}{scale_type}");
        let start =
            format!("mma{sparsity}.sync.aligned{shape}{layouts}{kind}{satfinite}{types}{bit_operation} {matrices}");
        match metadata {
            Some((metadata, selector)) => {
                form.varying(move |call| Ok(format!("{start}, {metadata}, {}{scales};", call.value(selector))))
            }
            None => form.text(format!("{start}{scales};")),
        }
    }
}

/// `wgmma`. LLVM has no intrinsic for the multiplication itself, which front ends write as inline assembly.
pub(super) fn warpgroup(name: &mut Name<'_>) -> Option<Intrinsic> {
    let action = name.one_of(&[".fence", ".commit_group", ".wait_group"])?;
    name.expect(".sync.aligned")?;
    let mnemonic = format!("wgmma{action}.sync.aligned");
    let form = |params: &[Slot]| Form::new(BARRIER, &[], params).needs(Needs::architectures(&[90], 80));
    Some(match action {
        ".wait_group" => form(&[Slot::immediate(Type::I64, 0, i32::MAX as u32)]).with_immediate(mnemonic),
        _ => form(&[]).instruction(mnemonic),
    })
}
