//! The order of blocks that makes divergent lanes reconverge.
//!
//! In a weak topological order (Bourdoncle, 1993) a block comes after its predecessors, and a loop wholly before its
//! exits. If the lanes that are earliest in it always run, those that get ahead wait at the first block that they
//! share.

/// Loops nested deeper than this stay in reverse postorder, which keeps the cost linear.
const MAX_LOOP_DEPTH: u32 = 32;

fn reverse_postorder(successors: &[Vec<usize>]) -> Vec<usize> {
    let mut seen = vec![false; successors.len()];
    let mut postorder = Vec::new();
    let mut path = vec![(0, successors[0].iter())];
    seen[0] = true;
    while let Some((block, unvisited)) = path.last_mut() {
        if let Some(&next) = unvisited.find(|&&next| !seen[next]) {
            seen[next] = true;
            path.push((next, successors[next].iter()));
        } else {
            postorder.push(*block);
            path.pop();
        }
    }
    postorder.reverse();
    postorder
}

/// Splits the graph into strongly connected components by Kosaraju's method, and then each of those without its head.
pub(crate) fn weak_topological_order(successors: &[Vec<usize>]) -> Vec<usize> {
    let reachable = reverse_postorder(successors);
    let mut predecessors = vec![Vec::new(); successors.len()];
    let mut position = vec![0; successors.len()];
    for (index, &block) in reachable.iter().enumerate() {
        position[block] = index;
        for &next in &successors[block] {
            predecessors[next].push(block);
        }
    }

    let mut order = Vec::new();
    let mut is_unclaimed = vec![false; successors.len()];
    // The entry heads the outermost region, just as a loop's header heads the loop.
    let mut regions = vec![(reachable, 0)];
    while let Some((region, depth)) = regions.pop() {
        if depth > MAX_LOOP_DEPTH {
            order.extend(region);
            continue;
        }
        order.push(region[0]);
        for &block in &region[1..] {
            is_unclaimed[block] = true;
        }
        let first_component = regions.len();
        for &head in &region[1..] {
            if !std::mem::take(&mut is_unclaimed[head]) {
                continue;
            }
            let mut component = vec![head];
            let mut visited = 0;
            while let Some(&block) = component.get(visited) {
                component.extend(predecessors[block].iter().filter(|&&it| std::mem::take(&mut is_unclaimed[it])));
                visited += 1;
            }
            component.sort_unstable_by_key(|&block| position[block]);
            regions.push((component, depth + 1));
        }
        regions[first_component..].reverse();
    }
    order
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_loop_comes_before_its_exit() {
        // Plain reverse postorder gives 0 1 3 2.
        let successors = [vec![1], vec![2, 3], vec![1], vec![]];
        assert_eq!(super::weak_topological_order(&successors), [0, 1, 2, 3]);
    }
}
