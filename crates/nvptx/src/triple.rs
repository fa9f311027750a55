//! What a triple says: the pointer width, and with it the data layout.

use warpsmith_ir::{DataLayout, Result, ensure};

use crate::space;

pub fn is_nvptx(triple: &str) -> bool {
    matches!(triple.split('-').next(), Some("nvptx" | "nvptx64"))
}

/// Whether kernels are launched through OpenCL's driver interface rather than CUDA's.
pub(crate) fn is_opencl(triple: &str) -> bool {
    triple.split('-').any(|part| part == "nvcl")
}

/// The layout to read a module with: its own if it has one, or else the triple's.
/// `short_pointers` makes those into shared, constant and local memory 32 bits wide.
pub fn data_layout(triple: &str, stated: &str, short_pointers: bool) -> Result<DataLayout> {
    const SHORT: &str = "p3:32:32-p4:32:32-p5:32:32-p7:32:32";
    const COMMON: &str = "p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64";
    let mut text = match stated {
        "" if triple.split('-').next() == Some("nvptx") => format!("e-p:32:32-{COMMON}"),
        "" => format!("e-{COMMON}"),
        given => given.to_owned(),
    };
    if short_pointers && !text.contains("p3:32") {
        text = format!("{text}-{SHORT}");
    }
    let layout = DataLayout::parse(&text)?;
    let bits = |space| layout.pointer(space).bits;
    let generic = bits(space::GENERIC);
    let windows = [space::SHARED, space::CONST, space::LOCAL, space::SHARED_CLUSTER];
    let fit_generic = bits(space::GLOBAL) == generic && windows.into_iter().all(|space| bits(space) <= generic);
    ensure!(
        fit_generic && layout.unusual_spaces().next().is_none(),
        "the data layout `{text}` has pointer sizes that PTX does not"
    );
    Ok(layout)
}
