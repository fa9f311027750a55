//! The pipelines that clients pass to LLVM's `opt`, in terms of the passes that do each job here.

use warpsmith_passes::Level;

use crate::Error;

/// These only say how passes nest, which the driver works out for itself.
const ADAPTORS: [&str; 7] = ["module", "cgscc", "function", "loop", "loop-mssa", "devirt", "repeat"];

/// LLVM's passes, and ours that include their work.
#[rustfmt::skip]
const EQUIVALENTS: &[(&[&str], &[&str])] = &[
    (&["mem2reg"], &["sroa"]),
    (&["instsimplify", "aggressive-instcombine", "bdce", "reassociate", "correlated-propagation", "vector-combine",
        "constraint-elimination", "loop-instsimplify", "lower-constant-intrinsics"], &["instcombine"]),
    (&["dce", "adce"], &["instcombine", "simplifycfg"]),
    (&["loop-simplifycfg", "flatten-cfg"], &["simplifycfg"]),
    (&["newgvn", "gvn-hoist"], &["gvn"]),
    (&["gvn-sink", "mldst-motion"], &["merge-common-code"]),
    (&["strip-dead-prototypes", "elim-avail-extern"], &["globaldce"]),
    (&["constmerge"], &["globalopt"]),
    (&["attributor", "attributor-cgscc", "attributor-light", "amdgpu-attributor", "rpo-function-attrs", "inferattrs"],
        &["function-attrs"]),
    (&["argpromotion"], &["ipsccp", "deadargelim"]),
    (&["inliner-wrapper", "module-inline"], &["inline"]),
    (&["amdgpu-always-inline"], &["always-inline"]),
    (&["simple-loop-unswitch"], &["loop-simplify", "loop-unswitch"]),
    (&["loop-deletion"], &["loop-simplify", "indvars", "simplifycfg"]),
    (&["alignment-from-assumptions"], &["infer-alignment"]),
    (&["slp-vectorizer"], &["load-store-vectorizer", "pair-halves"]),
    (&["amdgpu-promote-alloca-to-vector"], &["amdgpu-promote-alloca", "sroa"]),
    (&["amdgpu-late-codegenprepare"], &["amdgpu-codegenprepare"]),
    // Code generation does these where a target needs them.
    (&["scalarizer", "lower-switch", "lowerswitch", "mergereturn", "fix-irreducible", "unify-loop-exits", "consthoist",
        "amdgpu-lower-kernel-arguments"], &[]),
    // These only tidy a module, or speed up calls of libraries that are linked as IR.
    (&["instnamer", "mergefunc", "amdgpu-unify-metadata", "amdgpu-simplifylib", "openmp-opt", "openmp-opt-cgscc"], &[]),
    // The readers do these, no pass here needs the forms that they make, or they help only a CPU.
    (&["lower-expect", "lcssa", "forceattrs", "annotation2metadata", "annotation-remarks", "called-value-propagation",
        "libcalls-shrinkwrap", "loop-idiom", "loop-vectorize", "loop-sink", "loop-load-elim", "float2int", "div-rem-pairs",
        "tailcallelim", "inject-tli-mappings", "transform-warning", "name-anon-globals", "canonicalize-aliases", "require",
        "invalidate", "no-op-module", "no-op-function"], &[]),
];

/// The passes of a pipeline such as `function(sroa<modify-cfg>,dce),globaldce`, each with any parameters.
pub fn split(pipeline: &str) -> Result<Vec<&str>, Error> {
    let mut depth = 0_i32;
    let is_separator = |c: char| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        depth == 0 && matches!(c, ',' | '(' | ')')
    };
    let items = pipeline.split(is_separator).map(str::trim);
    let passes = items.filter(|item| !item.is_empty() && !ADAPTORS.contains(&without_parameters(item))).collect();
    let is_paired = |open, close| pipeline.matches(open).count() == pipeline.matches(close).count();
    if !is_paired('<', '>') || !is_paired('(', ')') {
        return Err(Error::usage(format_args!("a bracket of `{pipeline}` has no partner")));
    }
    Ok(passes)
}

/// Parameters tune a pass, and never change what the code computes.
pub fn without_parameters(pass: &str) -> &str {
    pass.split_once('<').map_or(pass, |(name, _)| name)
}

pub fn equivalents(name: &str) -> Option<&'static [&'static str]> {
    EQUIVALENTS.iter().find(|(theirs, _)| theirs.contains(&name)).map(|(_, ours)| *ours)
}

/// The level of `default<O2>`, `lto<O3>` and their kin. Those for size take the one at which no code is added.
pub fn level_of(pass: &str) -> Option<Level> {
    let (pipeline, level) = pass.strip_suffix('>')?.split_once("<O")?;
    if !matches!(pipeline, "default" | "lto" | "lto-pre-link" | "thinlto" | "thinlto-pre-link") {
        return None;
    }
    match level {
        "0" => Some(Level::O0),
        "1" | "s" | "z" => Some(Level::O1),
        "2" => Some(Level::O2),
        "3" => Some(Level::O3),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::EQUIVALENTS;
    use crate::backend::is_required;

    #[test]
    fn each_equivalent_is_ours_and_hides_none() {
        for (theirs, ours) in EQUIVALENTS {
            assert!(theirs.iter().all(|name| is_required(name).is_none()), "{theirs:?}");
            assert!(ours.iter().all(|name| is_required(name).is_some()), "{ours:?}");
        }
    }
}
