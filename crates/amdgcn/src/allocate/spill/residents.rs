//! The values that are in registers at one point of the spiller's walk.

use warpsmith_ir::SecondaryMap;

use crate::machine::Reg;

#[derive(Clone, Copy)]
pub struct Resident {
    pub value: Reg,
    /// The virtual register that holds it: its own, a reload's or a phi's.
    pub name: Reg,
    /// The point of its next use, if that has been asked for since its last.
    pub next_use: Option<u64>,
    /// Whether no instruction has read it under this name, which the block or the instruction at hand has just given it.
    pub is_unread: bool,
}

#[derive(Default)]
pub struct Residents {
    pub all: Vec<Resident>,
    indices: SecondaryMap<Reg, Option<u32>>,
}

impl Residents {
    pub fn len(&self) -> u32 {
        self.all.len() as u32
    }

    pub fn get_mut(&mut self, value: Reg) -> Option<&mut Resident> {
        self.indices[value].map(|index| &mut self.all[index as usize])
    }

    pub fn contains(&self, value: Reg) -> bool {
        self.indices[value].is_some()
    }

    pub fn insert(&mut self, value: Reg, name: Reg, is_unread: bool) {
        self.indices[value] = Some(self.len());
        self.all.push(Resident { value, name, next_use: None, is_unread });
    }

    pub fn remove(&mut self, value: Reg) -> Option<Resident> {
        let index = self.indices[value].take()?;
        let removed = self.all.swap_remove(index as usize);
        if let Some(moved) = self.all.get(index as usize) {
            self.indices[moved.value] = Some(index);
        }
        Some(removed)
    }

    /// Leaves none.
    pub fn take(&mut self) -> Snapshot {
        let mut names: Vec<(Reg, Reg)> = self.all.drain(..).map(|resident| (resident.value, resident.name)).collect();
        for &(value, _) in &names {
            self.indices[value] = None;
        }
        names.sort_unstable();
        Snapshot(names)
    }
}

/// The residents at the end of a block, each with its name.
#[derive(Clone, Default)]
pub struct Snapshot(Vec<(Reg, Reg)>);

impl Snapshot {
    pub fn name_of(&self, value: Reg) -> Option<Reg> {
        self.0.binary_search_by_key(&value, |&(resident, _)| resident).ok().map(|index| self.0[index].1)
    }

    pub fn values(&self) -> impl Iterator<Item = Reg> {
        self.0.iter().map(|&(value, _)| value)
    }
}
