//! Items grouped by a small number, in one flat array: a counting sort.

/// Group `key` is `items[starts[key]..starts[key + 1]]`.
pub struct Groups<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy> Groups<T> {
    /// Each entry is a key below `key_count`, and an item. A group keeps the order of its items.
    #[inline]
    pub fn new(key_count: usize, entries: impl DoubleEndedIterator<Item = (usize, T)> + Clone) -> Self {
        let mut starts = vec![0u32; key_count + 1];
        for (key, _) in entries.clone() {
            starts[key] += 1;
        }
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut items = entries.clone().next().map_or(Vec::new(), |(_, filler)| vec![filler; total as usize]);
        for (key, item) in entries.rev() {
            starts[key] -= 1;
            items[starts[key] as usize] = item;
        }
        Self { starts, items }
    }

    /// Empty for a key past the last.
    #[inline]
    pub fn of(&self, key: usize) -> &[T] {
        match self.starts.get(key..key + 2) {
            Some(&[start, end]) => &self.items[start as usize..end as usize],
            _ => &[],
        }
    }

    /// Each group in turn.
    pub fn items(&self) -> &[T] {
        &self.items
    }
}
