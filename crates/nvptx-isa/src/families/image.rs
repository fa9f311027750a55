//! Textures and surfaces.
//!
//! The first argument is the image's handle. A texture that is not `.unified` takes a sampler next, and is valid
//! only in a module whose target says `texmode_independent`. Then come the layer if the image is an array, the
//! coordinates, and what the operation adds.

use warpsmith_ir::Effects;

use crate::form::{Form, LOAD, STORE, UNSPECULATED, braced, trailing};
use crate::intrinsic::Intrinsic;
use crate::name::{Name, Word, when};
use crate::signature::{F32, I1, I16, I32, I64, Slot};

#[derive(Clone, Copy)]
struct Geometry {
    modifier: Word,
    dimensions: usize,
    is_layered: bool,
}

impl Geometry {
    fn parse(name: &mut Name<'_>) -> Option<Self> {
        let (modifier, dimensions) = name.choose(&[
            (".1d.array", (".a1d", 1)),
            (".1d", (".1d", 1)),
            (".2d.array", (".a2d", 2)),
            (".2d", (".2d", 2)),
            (".3d", (".3d", 3)),
            (".cube.array", (".acube", 3)),
            (".cube", (".cube", 3)),
        ])?;
        Some(Self { modifier, dimensions, is_layered: modifier.starts_with(".a") })
    }

    fn is_cube(self) -> bool {
        self.modifier.ends_with("cube")
    }

    /// Declares the layer and the coordinates.
    fn position(self, form: &mut Form, coordinate: Slot) -> String {
        let layer = self.is_layered.then_some(I32);
        padded_vector(form, layer.into_iter().chain(std::iter::repeat_n(coordinate, self.dimensions)))
    }

    fn gradient(self, form: &mut Form) -> String {
        padded_vector(form, std::iter::repeat_n(F32, self.dimensions))
    }
}

/// Declares the elements of a vector. PTX has none of three, so an ignored fourth repeats the last.
fn padded_vector(form: &mut Form, slots: impl Iterator<Item = Slot>) -> String {
    let mut indices: Vec<_> = slots.map(|slot| form.param(slot).0).collect();
    if let [_, _, last] = indices[..] {
        indices.push(last);
    }
    braced("$!", indices.into_iter())
}

/// Reads the types that end a texture's name, and gives the form so far, the type of a coordinate, and the
/// instruction from its geometry to its address.
fn texture(is_unified: bool, geometry: Geometry, name: &mut Name<'_>) -> Option<(Form, Slot, String)> {
    let (texel, texel_type) =
        name.choose(&[(".v4f32", (F32, ".f32")), (".v4s32", (I32, ".s32")), (".v4u32", (I32, ".u32"))])?;
    let (coordinate, coordinate_type) = name.choose(&[(".f32", (F32, ".f32")), (".s32", (I32, ".s32"))])?;
    let mut form = Form::new(LOAD, &[], &[I64]).since_if(!is_unified, 30, 43);
    let results = form.result_vector(texel, 4);
    let sampler = trailing((!is_unified).then(|| form.param(I64)));
    let position = geometry.position(&mut form, coordinate);
    let text = format!("{}.v4{texel_type}{coordinate_type} {results}, [$0{sampler}, {position}]", geometry.modifier);
    Some((form, coordinate, text))
}

pub(super) fn sample(name: &mut Name<'_>) -> Option<Intrinsic> {
    let is_unified = name.eat(".unified");
    let geometry = Geometry::parse(name)?;
    let mipmap = name.one_of(&[".level", ".grad"]).unwrap_or("");
    let (mut form, coordinate, text) = texture(is_unified, geometry, name)?;
    if coordinate == I32 && (geometry.is_cube() || !mipmap.is_empty()) {
        return None;
    }
    let detail = trailing(match mipmap {
        ".level" => Some(form.register(F32)),
        ".grad" => Some(format!("{}, {}", geometry.gradient(&mut form), geometry.gradient(&mut form))),
        _ => None,
    });
    let form = form.since_if(mipmap == ".grad" && geometry.is_cube(), 20, 43);
    Some(form.text(format!("tex{mipmap}{text}{detail};")))
}

/// `tld4`, which fetches one component of the four texels around a point.
pub(super) fn gather(name: &mut Name<'_>) -> Option<Intrinsic> {
    let is_unified = name.eat(".unified");
    let component = name.one_of(&[".r", ".g", ".b", ".a"])?;
    let geometry = Geometry::parse(name).filter(|geometry| geometry.modifier == ".2d")?;
    let (form, coordinate, text) = texture(is_unified, geometry, name)?;
    (coordinate == F32).then(|| form.text(format!("tld4{component}{text};")))
}

/// What a surface load or store moves, and where.
struct SurfaceAccess {
    geometry: Geometry,
    lanes: u32,
    bits: u32,
    out_of_bounds: Word,
}

impl SurfaceAccess {
    fn parse(name: &mut Name<'_>) -> Option<Self> {
        let geometry = Geometry::parse(name).filter(|geometry| !geometry.is_cube())?;
        let (lanes, bits) = [("i", 1), ("v2i", 2), ("v4i", 4)]
            .into_iter()
            .find_map(|(prefix, lanes)| Some((lanes, name.numbered(prefix)?)))
            .filter(|&(lanes, bits)| matches!(bits, 8 | 16 | 32 | 64) && lanes * bits <= 128)?;
        let out_of_bounds = name.one_of(&[".trap", ".clamp", ".zero"])?;
        Some(Self { geometry, lanes, bits, out_of_bounds })
    }

    /// A byte travels in 16 bits.
    fn lane(&self) -> Slot {
        match self.bits {
            64 => I64,
            32 => I32,
            _ => I16,
        }
    }

    /// A trap is seen even when the access is otherwise useless.
    fn trap(&self) -> Effects {
        if self.out_of_bounds == ".trap" { Effects::OBSERVABLE } else { Effects::empty() }
    }

    fn modifiers(&self) -> String {
        let vector = [when(self.lanes == 2, ".v2"), when(self.lanes == 4, ".v4")].concat();
        format!("{}{vector}.b{}{}", self.geometry.modifier, self.bits, self.out_of_bounds)
    }
}

pub(super) fn load(name: &mut Name<'_>) -> Option<Intrinsic> {
    let access = SurfaceAccess::parse(name)?;
    let mut form = Form::new(LOAD.union(access.trap()), &[], &[I64]);
    let results = form.result_vector(access.lane(), access.lanes);
    let position = access.geometry.position(&mut form, I32);
    Some(form.text(format!("suld.b{} {results}, [$0, {position}];", access.modifiers())))
}

/// Stores bits (`.b`), or samples to be converted to the surface's format (`.p`).
pub(super) fn store(name: &mut Name<'_>) -> Option<Intrinsic> {
    let format = name.one_of(&[".b", ".p"])?;
    let access = SurfaceAccess::parse(name).filter(|access| format == ".b" || access.bits <= 32)?;
    let mut form = Form::new(STORE.union(access.trap()), &[], &[I64]);
    let position = access.geometry.position(&mut form, I32);
    let values = form.vector(access.lane(), access.lanes);
    if format == ".p" && access.bits < 32 {
        return Some(form.missing("`sust.p` of samples narrower than 32 bits"));
    }
    let form = form.since_if(format == ".p" && access.geometry.is_layered, 30, 41);
    Some(form.text(format!("sust{format}{} [$0, {position}], {values};", access.modifiers())))
}

/// `txq` and `suq`.
pub(super) fn query(operation: &str, name: &mut Name<'_>) -> Option<Intrinsic> {
    let (property, ptx, is_for_textures_only) = name.choose(&[
        (".width", (".width", 0, false)),
        (".height", (".height", 0, false)),
        (".depth", (".depth", 0, false)),
        (".channel.order", (".channel_order", 0, false)),
        (".channel.data.type", (".channel_data_type", 0, false)),
        (".array.size", (".array_size", 41, false)),
        (".num.samples", (".num_samples", 41, true)),
        (".num.mipmap.levels", (".num_mipmap_levels", 41, true)),
    ])?;
    let form = Form::new(UNSPECULATED, &[I32], &[I64]).since(20, ptx).since_if(property == ".num_samples", 30, ptx);
    // With a space inside the brackets the handle is not taken for an address, into which an offset could be folded.
    (operation == "txq" || !is_for_textures_only).then(|| form.text(format!("{operation}{property}.b32 $r0, [ $0 ];")))
}

pub(super) fn is_type(name: &mut Name<'_>) -> Option<Intrinsic> {
    let kind = name.choose(&[(".texture", ".texref"), (".sampler", ".samplerref"), (".surface", ".surfref")])?;
    Some(Form::new(UNSPECULATED, &[I1], &[I64]).since(30, 40).text(format!("istypep{kind} $r0, $!0;")))
}
