//! Which value each place holds at one point.
//!
//! The checker keeps this for every block, and a function may have thousands of blocks and of spills. So places are in
//! pages, and pages in volumes, and blocks share those that they leave alone.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::machine::{Physical, Place, Reg};

/// Of the frame. With 64 dwords to a page and 64 pages to a volume, a write copies little at each level.
const PAGE_BYTES: u32 = 1 << 8;
const VOLUME_BYTES: u32 = 1 << 14;

type Page = FxHashMap<Place, Reg>;
/// Each page and each volume is named by its first place.
type Volume = FxHashMap<Place, Rc<Page>>;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Contents(FxHashMap<Place, Rc<Volume>>);

const REGISTERS: Place = Place::Register(Physical(0));

/// The names of a place's volume and page.
fn path_to(place: Place) -> [Place; 2] {
    match place {
        Place::Register(_) => [REGISTERS; 2],
        Place::Lane(register, _) => [Place::Lane(Physical(0), 0), Place::Lane(register, 0)],
        Place::Frame(offset) | Place::CalleeFrame(offset) | Place::ScalarFrame(offset) => {
            [VOLUME_BYTES, PAGE_BYTES].map(|bytes| Place::Frame(offset - offset % bytes))
        }
    }
}

impl Contents {
    pub fn get(&self, place: Place) -> Option<Reg> {
        let [volume, page] = path_to(place);
        self.0.get(&volume)?.get(&page)?.get(&place).copied()
    }

    fn page_mut(&mut self, place: Place) -> &mut Page {
        let [volume, page] = path_to(place);
        let volume = Rc::make_mut(self.0.entry(volume).or_default());
        Rc::make_mut(volume.entry(page).or_default())
    }

    pub fn write(&mut self, values: Vec<(Reg, Place)>) {
        for (reg, place) in values {
            self.page_mut(place).insert(place, reg);
        }
    }

    pub fn clobber(&mut self, is_clobbered: impl Fn(Physical, Reg) -> bool) {
        let is_lost = |place, reg| matches!(place, Place::Register(register) if is_clobbered(register, reg));
        self.page_mut(REGISTERS).retain(|&place, &mut reg| !is_lost(place, reg));
    }

    /// Forgets each value that `other` does not have in the same place, unless it is exempt.
    pub fn intersect(&mut self, other: &Self, is_exempt: impl Fn(Reg) -> bool) {
        let mut lost = Vec::new();
        for (name, volume) in &self.0 {
            let other_volume = other.0.get(name);
            if is_shared(volume, other_volume) {
                continue;
            }
            for (name, page) in volume.iter() {
                if !is_shared(page, other_volume.and_then(|pages| pages.get(name))) {
                    let differing = page.iter().filter(|&(&place, &reg)| other.get(place) != Some(reg));
                    lost.extend(differing.filter(|&(_, &reg)| !is_exempt(reg)).map(|(&place, _)| place));
                }
            }
        }
        for place in lost {
            self.page_mut(place).remove(&place);
        }
    }
}

fn is_shared<T>(part: &Rc<T>, other: Option<&Rc<T>>) -> bool {
    other.is_some_and(|other| Rc::ptr_eq(part, other))
}

#[cfg(test)]
mod tests {
    use warpsmith_ir::EntityRef;

    use super::{Contents, Physical, Place, Reg};

    #[test]
    fn a_join_keeps_what_both_sides_agree_on() {
        let places = [Place::Register(Physical::vgpr(3)), Place::Frame(4), Place::Frame(512), Place::Frame(1 << 20)];
        let mut before = Contents::default();
        before.write(places.iter().map(|&place| (Reg::new(0), place)).collect());
        for changed in places {
            let mut arm = before.clone();
            arm.write(vec![(Reg::new(1), changed)]);
            let mut joined = before.clone();
            joined.intersect(&arm, |_| false);
            for place in places {
                assert_eq!(joined.get(place), (place != changed).then_some(Reg::new(0)));
                assert_eq!(before.get(place), Some(Reg::new(0)));
            }
        }
    }
}
