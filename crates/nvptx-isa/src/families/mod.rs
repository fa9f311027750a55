//! The intrinsics, by family.
//!
//! The first word of a name picks a function that reads the remaining words as modifiers, and returns `None` where
//! they make no intrinsic. Signatures are LLVM's; instructions and their needs are those of the PTX manual.

mod barrier;
mod control;
mod convert;
mod copy;
mod float;
mod fragment;
mod hmma;
mod image;
mod integer;
mod matrix_move;
mod mbarrier;
mod memory;
mod mma;
mod register;
mod tcgen05;
mod tcgen05_mma;
mod tensor;
mod warp;
mod wmma;

use crate::intrinsic::Intrinsic;
use crate::name::Name;
use crate::needs::Needs;

/// Tensor memory and the instructions around it, which the consumer processors lack.
const DATACENTER_BLACKWELL: Needs = Needs::families(&[100, 110], 86);
/// What every Blackwell processor has, but only through an `a` or `f` target.
const SPECIFIC_BLACKWELL: Needs = Needs::families(&[100, 110, 120], 86);
const CLUSTERS: Needs = Needs::new(90, 78);

/// The intrinsic whose name is `llvm.nvvm.` followed by `name`, overload suffix included.
///
/// Those that never become an instruction, such as `reflect` and `texsurf.handle`, are not known here.
pub fn lookup(name: &str) -> Option<Intrinsic> {
    let (head, mut rest) = Name::split(name);
    let intrinsic = dispatch(head, &mut rest)?;
    (rest.is_finished() || intrinsic.signature.is_overloaded() && rest.is_overload_suffix()).then_some(intrinsic)
}

fn dispatch(head: &str, name: &mut Name<'_>) -> Option<Intrinsic> {
    match head {
        "read" => register::read(name),
        "is_explicit_cluster" => Some(register::is_explicit_cluster()),
        "move" => register::copy(name),

        "add" | "mul" | "div" | "rcp" | "sqrt" => float::arithmetic(head, name),
        "fma" => float::fused_multiply_add(name),
        "fmin" => float::extremum("min", name),
        "fmax" => float::extremum("max", name),
        "sin" | "cos" | "lg2" | "rsqrt" => float::approximation(head, name),
        "ex2" => float::exponential(name),
        "fabs" => Some(float::absolute(name)),
        "neg" => float::negate(name),
        "ceil" => float::within_type(".rpi", name),
        "floor" => float::within_type(".rmi", name),
        "round" => float::within_type(".rni", name),
        "trunc" => float::within_type(".rzi", name),
        "saturate" => float::within_type(".sat", name),

        "mulhi" => integer::typed("mul.hi", 2, name),
        "sad" => integer::typed("sad", 3, name),
        "mul24" => integer::multiply_24(name),
        "idp2a" => integer::dot_product_2(name),
        "idp4a" => integer::dot_product_4(name),
        "prmt" => Some(integer::permute(name)),
        "bmsk" => integer::field("bmsk", ".b32", name),
        "sext" => integer::field("szext", ".s32", name),
        "zext" => integer::field("szext", ".u32", name),
        "fshl" => integer::funnel_shift(".l", name),
        "fshr" => integer::funnel_shift(".r", name),
        "flo" => integer::find_leading(name),
        "fns" => Some(integer::find_nth_set()),

        "shfl" => warp::shuffle(name),
        "vote" => warp::vote(name),
        "match" => warp::compare(name),
        "redux" => warp::reduce(name),
        "elect" => warp::elect(name),
        "activemask" => Some(warp::active_mask()),

        "bar" => barrier::warp(name),
        "barrier" if name.eat(".cta") => barrier::block(name),
        "barrier" if name.eat(".cluster") => barrier::cluster(name),
        "membar" => barrier::membar(name),
        "fence" => barrier::fence(name),
        "mbarrier" => mbarrier::operation(name),

        "exit" => Some(control::exit()),
        "nanosleep" => Some(control::sleep()),
        "pm" => control::performance_event(name),
        "setmaxnreg" => control::set_register_limit(name),
        "griddepcontrol" => control::grid_dependency(name),
        "clusterlaunchcontrol" => control::cluster_launch(name),

        "atomic" => memory::scoped_atomic(name),
        "ldu" => memory::load_uniform(name),
        "st" => memory::store_bulk(name),
        "prefetch" => memory::prefetch(name),
        "prefetchu" => memory::prefetch_uniform(name),
        "applypriority" => memory::cache_line(head, ".L2.evict.normal", ".L2::evict_normal", name),
        "discard" => memory::cache_line(head, ".L2", ".L2", name),
        "isspacep" => memory::is_in_space(name),
        "mapa" => Some(memory::map_address(name)),
        "getctarank" => Some(memory::owning_block(name)),

        "cp" if name.eat(".async.bulk.tensor") => tensor::copy(name),
        "cp" if name.eat(".async.bulk") => copy::bulk(name),
        "cp" if name.eat(".async") => copy::per_thread(name),
        "tensormap" => tensor::replace_field(name),

        "tex" => image::sample(name),
        "tld4" => image::gather(name),
        "suld" => image::load(name),
        "sust" => image::store(name),
        "txq" | "suq" => image::query(head, name),
        "istypep" => image::is_type(name),

        "wmma" => wmma::operation(name),
        "hmma" => hmma::operation(name),
        "mma" => mma::multiply(name),
        "wgmma" => mma::warpgroup(name),
        "ldmatrix" => matrix_move::load(name),
        "stmatrix" => matrix_move::store(name),
        "tcgen05" if name.eat(".mma") => tcgen05_mma::multiply(name),
        "tcgen05" => tcgen05::operation(name),

        // A conversion's first word is made of its types.
        _ => convert::conversion(head, name),
    }
}
