//! Union-find over the ids of an arena, with path halving.
//!
//! The caller chooses which root survives a union, since it usually keeps data for each set at the root.

use cranelift_entity::{EntityRef, PrimaryMap};

#[derive(Clone, Debug)]
pub struct DisjointSets<K: EntityRef> {
    parents: PrimaryMap<K, K>,
}

impl<K: EntityRef> DisjointSets<K> {
    /// Each of the first `count` ids is in a set of its own.
    pub fn new(count: usize) -> Self {
        Self { parents: (0..count).map(K::new).collect() }
    }

    /// The member that stands for a set.
    #[inline]
    pub fn find(&mut self, mut member: K) -> K {
        while self.parents[member] != member {
            self.parents[member] = self.parents[self.parents[member]];
            member = self.parents[member];
        }
        member
    }

    /// Joins two sets. The root of `kept`'s is the root of both.
    #[inline]
    pub fn union(&mut self, kept: K, absorbed: K) {
        let root = self.find(kept);
        let absorbed = self.find(absorbed);
        self.parents[absorbed] = root;
    }

    /// Joins the sets of all the members to that of the first.
    pub fn union_all(&mut self, members: impl IntoIterator<Item = K>) {
        let mut members = members.into_iter();
        let Some(first) = members.next() else { return };
        for member in members {
            self.union(first, member);
        }
    }
}
