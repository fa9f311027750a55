//! Random control-flow graphs keep their answers through the structurizer, and come out in the form that it promises.

use std::fmt::Write;

use warpsmith_ir::*;
use warpsmith_llvm::ReadOptions;
use warpsmith_passes::analysis::{Loops, Uniformity, Variation};
use warpsmith_passes::structurize;
use warpsmith_sim::interpreter;
use warpsmith_sim::launch::{Buffer, Element, Launch};
use warpsmith_sim::runtime::Limits;

const THREADS: u32 = 8;

fn read(text: &str) -> Module {
    let options = ReadOptions {
        keep_names: true,
        keep_variables: false,
        keep_alignments: true,
        layout: &|_, stated| Ok(DataLayout::parse(stated)?),
    };
    warpsmith_llvm::read(text.as_bytes(), &options).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// Gives a number below each bound that it is called with.
fn random(seed: u64) -> impl FnMut(usize) -> usize {
    let mut state = seed.wrapping_mul(0x9E37_79B9_7F4A_7C15) | 1;
    move |bound| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % bound
    }
}

/// Each block hashes its number into a uniform and a divergent state, and picks its way on by one of them. The uniform
/// state also counts steps, and the edges back are taken only while some are left.
fn random_graph(seed: u64) -> String {
    let mut below = random(seed);
    let count = 3 + below(10);
    let mut targets_of = |block: usize| -> Vec<usize> {
        let forward = block + 1 + below((count - block).min(3));
        [forward].into_iter().chain((0..below(4)).map(|_| 1 + below(count))).collect()
    };
    let targets: Vec<Vec<usize>> = (0..count).map(&mut targets_of).collect();
    let mut text = String::from("target triple = \"amdgcn-amd-amdhsa\"\n");
    text += "declare i32 @llvm.amdgcn.workitem.id.x()\ndefine amdgpu_kernel void @k(ptr addrspace(1) %out) {\n";
    for block in 0..=count {
        let sources = || (0..count).flat_map(|from| targets[from].iter().filter(|&&to| to == block).map(move |_| from));
        _ = writeln!(text, "b{block}:");
        for (name, first) in [("u", "add i32 0, 0"), ("d", "call i32 @llvm.amdgcn.workitem.id.x()")] {
            let inputs: Vec<String> = sources().map(|from| format!("[%{name}{from}.out, %b{from}]")).collect();
            let phi = format!("phi i32 {}", inputs.join(", "));
            _ = writeln!(text, "%{name}{block} = {}", if inputs.is_empty() { first } else { &phi });
        }
        let Some(targets) = targets.get(block) else { break };
        let by = ["u", "d"][below(2)];
        _ = writeln!(
            text,
            "%u{block}.out = add i32 %u{block}, 1
             %m{block} = mul i32 %d{block}, 31
             %d{block}.out = add i32 %m{block}, {block}
             %r{block} = urem i32 %{by}{block}.out, {}
             %more{block} = icmp ult i32 %u{block}, 30
             %way{block} = select i1 %more{block}, i32 %r{block}, i32 0",
            targets.len()
        );
        let cases: String = (1..targets.len()).map(|case| format!("i32 {case}, label %b{} ", targets[case])).collect();
        _ = writeln!(text, "switch i32 %way{block}, label %b{} [ {cases}]", targets[0]);
    }
    _ = writeln!(text, "%p = getelementptr i32, ptr addrspace(1) %out, i32 %d0");
    text + &format!("store i32 %d{count}, ptr addrspace(1) %p\nret void\n}}\n")
}

fn variation(function: &Function, value: Value) -> Variation {
    if function.callee(value).is_some() { Variation::PerThread } else { Variation::WithOperands }
}

fn uniformity(function: &Function) -> Uniformity {
    let dominators = Dominators::new(function);
    Uniformity::new(function, &dominators, &Loops::new(function, &dominators), &variation)
}

fn assert_structured(function: &Function, branch: Block) {
    let order: Vec<Block> = function.blocks().collect();
    let position = |block: Block| order.iter().position(|&other| other == block).unwrap();
    let &[first, second] = function.successors(branch) else { panic!("{branch} has no two-way branch") };
    assert_eq!(function.predecessors(second), [branch]);
    if position(first) <= position(branch) {
        assert_eq!((position(second), function.predecessors(first).len()), (position(branch) + 1, 2));
        let inside = position(first)..=position(branch);
        let stays = |block: &Block| function.successors(*block).iter().all(|&next| inside.contains(&position(next)));
        return assert!(order[position(first)..position(branch)].iter().all(stays));
    }
    assert_eq!((position(first), function.predecessors(first)), (position(branch) + 1, &[branch][..]));
    let &[join] = function.successors(order[position(second) - 1]) else { panic!("the first arm ends in no jump") };
    let ends = [second, join].map(|next| order[position(next) - 1]);
    assert_eq!(function.predecessors(join), ends);
    for (head, end) in [first, second].into_iter().zip(ends) {
        let arm = position(head)..=position(end);
        let stays = |block: &Block| function.successors(*block).iter().all(|&next| arm.contains(&position(next)));
        assert!(order[position(head)..position(end)].iter().all(stays));
    }
}

#[test]
fn random_graphs_keep_their_answers_and_come_out_structured() {
    let launch = Launch::new("k", [1; 3], [THREADS, 1, 1]).arg(Buffer::from_bits(Element::U32, 0..THREADS.into()));
    let run = |module: &Module| interpreter::run(module, "gfx1100", &launch, Limits::steps(1_000_000)).unwrap();
    for seed in 0..600 {
        let mut module = read(&random_graph(seed / 2));
        let all = seed % 2 == 0;
        let expected = run(&module);
        let structure = |module: &mut Module, function: &mut Function| {
            _ = match all {
                true => structurize::everything(function, module),
                false => structurize::divergent(function, module, &variation),
            };
            Ok(())
        };
        module.edit_functions(structure).unwrap();
        verify(&module).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        launch.compare(&run(&module), &expected).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let function = module.functions().next().unwrap();
        let uniformity = uniformity(function);
        for block in function.blocks().filter(|&block| function.successors(block).len() > 1) {
            if all || uniformity.is_divergent(function.terminator(block)) {
                assert_structured(function, block);
            }
        }
    }
}

const LOOP_WITH_TWO_EXITS: &str = "
    declare i32 @id()
    define i32 @f(i32 %n, i1 %c) {
    entry:
      %id = call i32 @id()
      br label %head
    head:
      %i = phi i32 [0, %entry], [%next, %latch]
      br i1 %c, label %done, label %latch
    latch:
      %next = add i32 %i, 1
      %more = icmp ult i32 %next, BOUND
      br i1 %more, label %head, label %done
    done:
      %how = phi i32 [1, %head], [2, %latch]
      %after = add i32 %i, %how
      %same = add i32 %n, 1
      ret i32 %after
    }";

#[test]
fn what_leaves_a_divergent_loop_is_divergent() {
    for (bound, expected) in [("%n", &["id"][..]), ("%id", &["id", "more", "how", "after"])] {
        let module = read(&LOOP_WITH_TWO_EXITS.replace("BOUND", bound));
        let function = module.functions().next().unwrap();
        let uniformity = uniformity(function);
        let values = function.blocks().flat_map(|block| function.instructions(block));
        let names = values.filter(|&value| uniformity.is_divergent(value)).map(|value| function.name(value));
        assert_eq!(Vec::from_iter(names.filter(|name| !name.is_empty())), expected);
    }
}

#[test]
fn uniform_branches_are_left_alone() {
    let mut module = read(&LOOP_WITH_TWO_EXITS.replace("BOUND", "%n"));
    let edges = |function: &Function| {
        let branches = function.blocks().filter(|&block| function.successors(block).len() > 1);
        Vec::from_iter(branches.map(|block| (block, function.successors(block).to_vec())))
    };
    let check = |module: &mut Module, function: &mut Function| {
        let before = edges(function);
        structurize::divergent(function, module, &variation);
        assert_eq!(edges(function), before);
        Ok(())
    };
    module.edit_functions(check).unwrap();
}

/// The blocks where paths that share no block meet, from the two edges of a branch in a graph with no cycle.
fn joins_of(branch: usize, targets: &[[usize; 2]]) -> Vec<usize> {
    let mut labels = vec![None; targets.len() + 1];
    let mut joins = Vec::new();
    for block in branch..targets.len() {
        for to in targets[block] {
            let Some(label) = (if block == branch { Some([branch, to]) } else { labels[block] }) else { continue };
            if *labels[to].get_or_insert(label) != label {
                labels[to] = Some([to, to]);
                joins.push(to);
            }
        }
    }
    joins
}

#[test]
fn a_phi_in_a_web_of_forward_branches_diverges_exactly_where_paths_meet() {
    for seed in 0..2000 {
        let mut below = random(seed);
        let count = 2 + below(30);
        let longest_jump = 2 + below(count);
        let uniform_share = below(4);
        let mut targets_of = |block: usize| [1 + below(8) / 7, 1 + below(longest_jump)].map(|by| count.min(block + by));
        let targets = Vec::from_iter((0..count).map(&mut targets_of));
        let mut text = String::from("declare i1 @lane()\ndefine void @f(i1 %uniform) {\n");
        let mut is_reached = vec![false; count + 1];
        let mut expected = vec![false; count + 1];
        for block in 0..=count {
            let edges = (0..block).flat_map(|from| targets[from].map(|to| (from, to)));
            let sources = Vec::from_iter(edges.filter(|&(from, to)| to == block && is_reached[from]));
            let inputs = Vec::from_iter(sources.iter().map(|(from, _)| format!("[{from}, %b{from}]")));
            is_reached[block] = block == 0 || !inputs.is_empty();
            match block {
                0 => text += "b0: %divergent = call i1 @lane()\n",
                _ if is_reached[block] => _ = writeln!(text, "b{block}: %p{block} = phi i32 {}", inputs.join(", ")),
                _ => continue,
            }
            let Some([first, second]) = targets.get(block) else { break };
            let is_uniform = below(4) < uniform_share;
            let cond = if is_uniform { "uniform" } else { "divergent" };
            _ = writeln!(text, "br i1 %{cond}, label %b{first}, label %b{second}");
            if !is_uniform {
                for join in joins_of(block, &targets) {
                    expected[join] = true;
                }
            }
        }
        let module = read(&(text.clone() + "ret void }"));
        let function = module.functions().next().unwrap();
        let found = uniformity(function);
        for phi in function.collect(|node| node.op.is_phi()) {
            let block: usize = function.name(phi)[1..].parse().unwrap();
            assert_eq!(found.is_divergent(phi), expected[block], "in b{block} of\n{text}");
        }
    }
}
