//! Answers whether any of many accesses may overlap a location, without looking at each.
//!
//! Accesses of one object with the same metadata overlap the same locations, offsets from a common base aside. So they
//! form a group, of which one member is asked; and the bytes at each base are in a hash table.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use warpsmith_ir::{Attachments, Value};

use super::{Location, Object, Touch};
use crate::Context;

/// The longest access whose bytes are entered one by one.
const MOST_BYTES: u64 = 128;
/// How many groups, and so how many different objects, one question looks at.
const MOST_GROUPS: usize = 128;

struct Group {
    newest: Location,
    time: u32,
    /// The time of the last member that the table does not have under the newest one's base.
    untabled_time: u32,
}

/// Accesses at times that count up from 1.
#[derive(Default)]
pub struct AccessIndex {
    groups: Vec<Group>,
    numbers: FxHashMap<(Object, u32, Option<Attachments>), usize>,
    by_time: BTreeSet<(u32, usize)>,
    byte_times: FxHashMap<(Value, i64), u32>,
    /// The times of the last access that may reach all but private objects, and of the last that may reach those too.
    anywhere_time: u32,
    everywhere_time: u32,
}

impl AccessIndex {
    pub fn add_writes(&mut self, time: u32, touch: &Touch) {
        match *touch {
            Touch::At { writes: false, .. } | Touch::Anywhere { writes: false } => {}
            Touch::Copy { to, .. } => self.add_location(time, to),
            _ => self.add(time, touch),
        }
    }

    /// Whatever an instruction reads or writes.
    pub fn add(&mut self, time: u32, touch: &Touch) {
        match *touch {
            Touch::At { location, .. } => self.add_location(time, location),
            Touch::Copy { to, from } => {
                self.add_location(time, to);
                self.add_location(time, from);
            }
            Touch::Anywhere { .. } => self.anywhere_time = time,
            Touch::Everywhere => self.everywhere_time = time,
        }
    }

    fn add_location(&mut self, time: u32, location: Location) {
        let key = (location.object, location.space, location.attachments);
        let number = *self.numbers.entry(key).or_insert_with(|| {
            self.groups.push(Group { newest: location, time: 0, untabled_time: 0 });
            self.groups.len() - 1
        });
        let group = &mut self.groups[number];
        if location.size > MOST_BYTES {
            group.untabled_time = time;
        } else {
            if group.newest.base != location.base {
                group.untabled_time = group.time;
            }
            self.byte_times.extend((location.offset..location.end()).map(|byte| ((location.base, byte), time)));
        }
        self.by_time.remove(&(group.time, number));
        self.by_time.insert((time, number));
        group.newest = location;
        group.time = time;
    }

    /// Whether an access later than `since` may overlap a location.
    pub fn overlaps_since(&self, since: u32, location: &Location, context: &Context) -> bool {
        if self.everywhere_time > since || self.anywhere_time > since && location.private_object().is_none() {
            return true;
        }
        let overlaps = |group: &Group| {
            if group.newest.base != location.base {
                return group.newest.may_overlap(location, context);
            }
            let is_touched = |byte: i64| self.byte_times.get(&(location.base, byte)).is_some_and(|&time| time > since);
            group.untabled_time > since
                || location.size > MOST_BYTES
                || (location.offset..location.end()).any(is_touched)
        };
        let mut later = self.by_time.range((since + 1, 0)..).map(|&(_, number)| &self.groups[number]);
        later.by_ref().take(MOST_GROUPS).any(overlaps) || later.next().is_some()
    }
}
