//! The order of the general optimizer's passes, which is the same for every target.
//!
//! The inliner tidies each function as it goes, which is cheap and tells it true sizes. Loops are worked on once, in the
//! functions that are left, where their bounds and arrays are known.

use std::marker::PhantomData;

use crate::codegen::alignment;
use crate::control::{common_code, constants, simplify as simplify_cfg, switch_tables, threading};
use crate::interprocedural::{arguments, attributes, globals, inline};
use crate::loops::{induction, invariants, rotate, simplify as simplify_loops, unroll, unswitch};
use crate::memory::{copies, dead_stores, pointer_choices, sroa, tables};
use crate::{Level, Pass, Target, combine, dead_code};

pub struct Optimizer<T>(PhantomData<T>);

impl<T: Target + 'static> Optimizer<T> {
    const SROA: Pass<T> = Pass::shared("sroa", sroa::run).optimizing();
    const COMBINE: Pass<T> = Pass::shared("instcombine", combine::run).optimizing().settling();
    const SIMPLIFY_CFG: Pass<T> = Pass::shared("simplifycfg", simplify_cfg::run).optimizing().settling();
    const SIMPLIFY_LOOPS: Pass<T> = Pass::shared("loop-simplify", simplify_loops::run).optimizing();
    const LICM: Pass<T> = Pass::shared("licm", invariants::run).optimizing();
    const MEMCPY_OPT: Pass<T> = Pass::shared("memcpyopt", copies::run).optimizing();
    const REMOVE_DEAD: Pass<T> = Pass::module("globaldce", |module, _| globals::remove_dead(module)).optimizing();
    const GLOBAL_OPT: Pass<T> = Pass::module("globalopt", |module, _| globals::optimize(module)).optimizing();

    /// Each of these makes work for the other.
    const TIDY: &[Pass<T>] = &[Self::COMBINE, Self::SIMPLIFY_CFG.then(&[Self::COMBINE]).repeated(3)];
    const SIMPLIFY: &[Pass<T>] = &[
        Self::SROA,
        Self::SIMPLIFY_CFG,
        Self::COMBINE,
        Self::SIMPLIFY_CFG.then(&[Self::COMBINE]).repeated(3),
        Self::SROA.then(Self::TIDY).repeated(2),
        Pass::shared("jump-threading", threading::run).optimizing().then(Self::TIDY).repeated(3),
    ];
    const AFTER_UNROLLING: &[Pass<T>] = &[
        Self::SIMPLIFY_CFG,
        Self::COMBINE,
        Self::SROA.then(&[Self::COMBINE]).repeated(2),
        Self::SIMPLIFY_CFG.then(&[Self::COMBINE]).repeated(3),
        Self::SIMPLIFY_LOOPS,
    ];

    pub const PIPELINE: &[Pass<T>] = &[
        Self::REMOVE_DEAD,
        Pass::module("infer-convergent", |module, _| attributes::mark_convergent(module)).optimizing(),
        Self::GLOBAL_OPT,
        Pass::module("always-inline", |module, _| inline::always(module)).only_at(Level::O0),
        Pass::around("inline", inline::run, Self::SIMPLIFY).optimizing(),
        Self::REMOVE_DEAD,
        Pass::module("ipsccp", |module, _| arguments::propagate(module)).optimizing(),
        Pass::module("deadargelim", |module, _| arguments::remove_unused(module)).optimizing(),
        Self::GLOBAL_OPT,
        Self::MEMCPY_OPT.then(&[Self::SROA.then(Self::TIDY)]).repeated(4),
        Pass::shared("sccp", constants::run).optimizing().then(Self::TIDY),
        Self::SIMPLIFY_LOOPS,
        Self::LICM,
        Pass::shared("loop-rotate", rotate::run).optimizing().then(&[
            Self::SIMPLIFY_CFG,
            Self::COMBINE,
            Self::SIMPLIFY_CFG,
        ]),
        Self::SIMPLIFY_LOOPS,
        Pass::shared("loop-unroll-full", unroll::fully).optimizing().then(Self::AFTER_UNROLLING).repeated(8),
        Pass::shared("unfold-stack-pointers", pointer_choices::run).optimizing().then(&[
            Self::SROA,
            Self::COMBINE,
            Self::SIMPLIFY_CFG.then(&[Self::COMBINE]).repeated(3),
            Self::SIMPLIFY_LOOPS,
        ]),
        Pass::shared("constant-tables", tables::run).optimizing().then(&[Self::MEMCPY_OPT, Self::COMBINE]),
        Self::LICM,
        Pass::shared("loop-unswitch", unswitch::run)
            .optimizing()
            .then(&[
                Self::COMBINE,
                Self::SIMPLIFY_CFG.then(&[Self::COMBINE]).repeated(3),
                Self::SIMPLIFY_LOOPS,
                Self::LICM,
            ])
            .repeated(2),
        Pass::shared("indvars", induction::run)
            .optimizing()
            .then(&[Self::COMBINE, Self::SIMPLIFY_CFG, Self::SIMPLIFY_LOOPS])
            .repeated(3),
        Pass::shared("infer-alignment", alignment::infer).optimizing(),
        Pass::shared("drop-assumes", dead_code::drop_assumptions).optimizing(),
        Self::COMBINE,
        Pass::shared("dse", dead_stores::run).optimizing(),
        Pass::shared("merge-common-code", common_code::run).optimizing(),
        Self::SIMPLIFY_CFG.then(&[Self::COMBINE]).repeated(3),
        Pass::shared("jump-threading", threading::run).optimizing().then(Self::TIDY),
        Pass::shared("switch-to-lookup", switch_tables::run).optimizing().then(Self::TIDY),
        Self::SIMPLIFY_LOOPS,
        Pass::shared("loop-unroll", unroll::partly).optimizing().then(&[
            Self::COMBINE,
            Self::SIMPLIFY_LOOPS,
            Self::LICM,
        ]),
        Self::SIMPLIFY_CFG,
        Pass::module("function-attrs", |module, _| attributes::run(module)).optimizing(),
        Self::REMOVE_DEAD,
    ];
}
