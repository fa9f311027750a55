//! Edges in the course of being rerouted.

mod numbered;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use warpsmith_ir::{Block, Builder, Function, Op, Position, Result, Type, Types, Value};

use self::numbered::Numbered;

/// A funnel with more targets numbers them. In waves of 64 lanes, this many flags take a third of AMD's SGPRs.
pub const MOST_FLAGS: usize = 16;

/// An unfinished block whose threads are each on their way to one of several blocks.
#[derive(Clone)]
pub struct Funnel {
    pub block: Block,
    routes: Routes,
}

#[derive(Clone)]
enum Routes {
    Flagged(Vec<Route>),
    Numbered(Numbered),
}

#[derive(Clone)]
pub struct Route {
    target: Block,
    /// True in the threads that are bound for the target.
    taken: Value,
    /// What those threads bring to the target's phis.
    inputs: SmallVec<[Value; 4]>,
}

/// When a merge of funnels can do without a phi.
#[derive(Clone, Copy)]
pub enum Phis {
    /// Where all the inputs are the same.
    Exact,
    /// Also where only undefined ones differ. The value may then not dominate its uses, until they are repaired.
    Sparse,
    /// Also, at the join of a branch on this condition, for a flag that only tells the arms apart.
    Joining(Value),
}

impl Route {
    fn of(function: &Function, [from, target]: [Block; 2], taken: Value) -> Self {
        let mut edge = None;
        let input = |phi| function.operands(phi)[*edge.get_or_insert_with(|| function.edge_index(from, target))];
        Self { target, taken, inputs: function.phis(target).map(input).collect() }
    }

    /// Completes the phis of the target, which has just gained an edge.
    fn arrive(&self, function: &mut Function) {
        let phis: SmallVec<[Value; 4]> = function.phis(self.target).collect();
        for (phi, &input) in phis.into_iter().zip(&self.inputs) {
            function.push_phi_input(phi, input);
        }
    }
}

impl Funnel {
    /// Takes over an edge, which must be the only one between its two blocks.
    pub fn of(function: &mut Function, [from, to]: [Block; 2]) -> Self {
        let always = function.constant(Type::I1, 1);
        let routes = vec![Route::of(function, [from, to], always)];
        let block = match *function.successors(from) {
            [first, _] => function.split_edge(from, usize::from(first != to)),
            _ => from,
        };
        function.remove_terminator(block);
        Self { block, routes: Routes::Flagged(routes) }
    }

    /// Takes over both edges of a branch.
    pub fn of_branch(function: &mut Function, types: &Types, block: Block, cond: Value, targets: [Block; 2]) -> Self {
        let inverse = Builder::before(function, types, function.terminator(block)).not(cond);
        let routes =
            vec![Route::of(function, [block, targets[0]], cond), Route::of(function, [block, targets[1]], inverse)];
        function.remove_terminator(block);
        Self { block, routes: Routes::Flagged(routes) }
    }

    /// No thread gets to the end of this block, so it may go anywhere.
    pub fn of_dead_end(function: &mut Function, block: Block) -> Self {
        function.remove_terminator(block);
        Self { block, routes: Routes::Flagged(Vec::new()) }
    }

    pub fn is_bound_for(&self, target: Block) -> bool {
        match &self.routes {
            Routes::Flagged(routes) => routes.iter().any(|route| route.target == target),
            Routes::Numbered(numbered) => numbered.targets.contains(&target),
        }
    }

    fn flagged(&self) -> Option<&[Route]> {
        match &self.routes {
            Routes::Flagged(routes) => Some(routes),
            Routes::Numbered(_) => None,
        }
    }

    /// Makes several funnels jump to a new one.
    pub fn merge(function: &mut Function, types: &Types, mut funnels: Vec<Self>, phis: Phis) -> Self {
        if funnels.len() == 1 {
            return funnels.swap_remove(0);
        }
        let block = function.add_block(None);
        let flagged: Option<SmallVec<[&[Route]; 4]>> = funnels.iter().map(Self::flagged).collect();
        if let Some(arrivals) = flagged.filter(|arrivals| have_few_targets(arrivals)) {
            for funnel in &funnels {
                function.terminate(funnel.block, Op::Jump(block));
            }
            return Self { block, routes: Routes::Flagged(merge_flagged(function, types, block, &arrivals, phis)) };
        }
        let mut arrivals = Vec::with_capacity(funnels.len());
        for funnel in funnels {
            arrivals.push(match funnel.routes {
                Routes::Flagged(routes) => Numbered::of(function, types, funnel.block, &routes),
                Routes::Numbered(numbered) => numbered,
            });
            function.terminate(funnel.block, Op::Jump(block));
        }
        Self { block, routes: Routes::Numbered(Numbered::merge(function, block, arrivals, phis)) }
    }

    /// Takes out the route to one of the targets.
    fn take(&mut self, function: &mut Function, types: &Types, target: Block) -> Route {
        match &mut self.routes {
            Routes::Flagged(routes) => {
                let index = routes.iter().position(|route| route.target == target);
                let route = routes.remove(index.expect("some thread is bound for it"));
                if let [only] = &mut routes[..] {
                    only.taken = function.constant(Type::I1, 1);
                }
                route
            }
            Routes::Numbered(numbered) => numbered.take(function, types, self.block, target),
        }
    }

    /// Sends on the threads that are bound for `target`, and returns the condition. The rest stay, in a new block.
    pub fn branch_to(&mut self, function: &mut Function, types: &Types, target: Block) -> Value {
        let route = self.take(function, types, target);
        let rest = function.add_block(None);
        function.terminate(self.block, Op::Branch { cond: route.taken, targets: [target, rest] });
        route.arrive(function);
        self.block = rest;
        route.taken
    }

    /// Finishes the block and gives its target, if it has at most one. Otherwise the funnel comes back.
    pub fn end(mut self, function: &mut Function, types: &Types) -> Result<Option<Block>, Self> {
        let (count, first) = match &self.routes {
            Routes::Flagged(routes) => (routes.len(), routes.first().map(|route| route.target)),
            Routes::Numbered(numbered) => (numbered.targets.len(), numbered.targets.first().copied()),
        };
        if count > 1 {
            return Err(self);
        }
        let route = first.map(|target| self.take(function, types, target));
        function.terminate(self.block, first.map_or(Op::Unreachable, Op::Jump));
        if let Some(route) = route {
            route.arrive(function);
        }
        Ok(first)
    }

    /// Finishes the block with branches to all its targets.
    pub fn dispatch(mut self, function: &mut Function, types: &Types) {
        while let Err(rest) = self.end(function, types) {
            self = rest;
            let first = match &self.routes {
                Routes::Flagged(routes) => routes[0].target,
                Routes::Numbered(numbered) => return numbered.dispatch(function, types, self.block),
            };
            self.branch_to(function, types, first);
        }
    }
}

fn have_few_targets(arrivals: &[&[Route]]) -> bool {
    let targets = || arrivals.iter().copied().flatten().map(|route| route.target);
    targets().count() <= MOST_FLAGS || targets().collect::<FxHashSet<Block>>().len() <= MOST_FLAGS
}

/// Joins the routes of a block's predecessors.
fn merge_flagged(function: &mut Function, types: &Types, block: Block, edges: &[&[Route]], phis: Phis) -> Vec<Route> {
    // For each target, the edges that are bound for it.
    let mut sources = Vec::<SmallVec<[(usize, &Route); 2]>>::new();
    let mut index_of = FxHashMap::default();
    for (edge, &routes) in edges.iter().enumerate() {
        for route in routes {
            let index = *index_of.entry(route.target).or_insert(sources.len());
            sources.resize_with(sources.len().max(index + 1), SmallVec::new);
            sources[index].push((edge, route));
        }
    }
    let [never, always] = [0, 1].map(|bit| function.constant(Type::I1, bit));
    let mut routes = Vec::with_capacity(sources.len());
    for arrivals in &sources {
        let first = arrivals[0].1;
        let mut merged = |absent: Option<Value>, part: &dyn Fn(&Route) -> Value| {
            let absent = absent.unwrap_or_else(|| function.undef(function.ty(part(first))));
            let mut inputs = vec![absent; edges.len()];
            for &(edge, route) in arrivals {
                inputs[edge] = part(route);
            }
            match phis {
                Phis::Joining(cond) if inputs == [always, never] => cond,
                Phis::Joining(cond) if inputs == [never, always] => {
                    Builder::at(function, types, Position::End(block)).not(cond)
                }
                _ => phi_of(function, block, &inputs, phis),
            }
        };
        let taken = if sources.len() == 1 { always } else { merged(Some(never), &|route| route.taken) };
        let inputs = (0..first.inputs.len()).map(|index| merged(None, &|route| route.inputs[index])).collect();
        routes.push(Route { target: first.target, taken, inputs });
    }
    routes
}

fn phi_of(function: &mut Function, block: Block, inputs: &[Value], phis: Phis) -> Value {
    let matters = |input: &&Value| matches!(phis, Phis::Exact) || !function.is_undefined(**input);
    let first = *inputs.iter().find(matters).unwrap_or(&inputs[0]);
    if inputs.iter().filter(matters).all(|&input| input == first) {
        return first;
    }
    function.add_phi(block, function.ty(first), inputs)
}
