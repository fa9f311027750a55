//! The dominator tree against its definition, on random graphs with irreducible cycles and unreachable blocks.

use warpsmith_ir::*;

fn random_graph(seed: u64) -> Function {
    let mut state = seed;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % bound
    };
    let (_, mut function) = crate::start(&[Type::I1]);
    let targets = Vec::from_iter((0..=below(24)).map(|_| function.add_block(None)));
    for block in Vec::from_iter(function.blocks()) {
        let targets = [(); 2].map(|()| targets[below(targets.len())]);
        let op = match below(10) {
            0 => Op::ReturnVoid,
            1..=3 => Op::Jump(targets[0]),
            _ => Op::Branch { cond: function.params()[0], targets },
        };
        function.terminate(block, op);
    }
    function
}

fn reachable_without(function: &Function, removed: Option<Block>) -> Vec<Block> {
    let mut seen = Vec::new();
    let mut waiting = vec![function.entry()];
    while let Some(block) = waiting.pop() {
        if Some(block) != removed && !seen.contains(&block) {
            seen.push(block);
            waiting.extend(function.successors(block));
        }
    }
    seen
}

#[test]
fn a_block_dominates_what_its_removal_cuts_off() {
    for seed in 0..500 {
        let function = random_graph(seed);
        let tree = Dominators::new(&function);
        let reachable = reachable_without(&function, None);
        for above in function.blocks() {
            assert_eq!(tree.is_reachable(above), reachable.contains(&above), "seed {seed}: {above}");
            let left = reachable_without(&function, Some(above));
            for below in function.blocks() {
                assert_eq!(tree.dominates(above, below), !left.contains(&below), "seed {seed}: {above} over {below}");
            }
        }
    }
}

#[test]
fn in_both_orders_a_blocks_parent_is_its_last_dominator_before_it() {
    for seed in 0..500 {
        let function = random_graph(seed);
        let tree = Dominators::new(&function);
        for order in [tree.preorder(), tree.reverse_postorder()] {
            assert_eq!(order.len(), reachable_without(&function, None).len(), "seed {seed}");
            for (index, &block) in order.iter().enumerate() {
                let nearest = order[..index].iter().copied().rfind(|&above| tree.dominates(above, block));
                assert_eq!(tree.parent(block), nearest, "seed {seed}: {block}");
            }
        }
    }
}
