//! Makes a failing case small, by trying the generator's cuts in ever smaller batches.

use crate::listing::Listing;
use crate::{Case, Compiler, Failure, Settings, judge};

pub fn shrink(settings: Settings, listing: &Listing, failure: Failure, compiler: &Compiler) -> (Case, Failure) {
    let mut best = (Case { settings, ir: listing.whole() }, failure);
    let mut improve = |edit: &dyn Fn(&mut Case)| {
        let mut case = best.0.clone();
        edit(&mut case);
        if case == best.0 {
            return true;
        }
        let failure = judge(&case, compiler).err().filter(|failure| failure.stage == best.1.stage);
        failure.map(|failure| best = (case, failure)).is_some()
    };
    improve(&|case| case.settings.flags.clear());
    improve(&|case| case.settings.blocks = 1);
    _ = improve(&|case| case.settings.threads = 1)
        || improve(&|case| case.settings.threads = case.settings.threads.min(2));

    let mut is_made = vec![false; listing.cuts.len()];
    let mut batch = is_made.len().next_power_of_two();
    loop {
        // From the end, so that users go before what they use, and a statement before its parts.
        let open = Vec::from_iter((0..is_made.len()).rev().filter(|&cut| !is_made[cut]));
        let mut has_progress = false;
        for cuts in open.chunks(batch) {
            let mut trial = is_made.clone();
            for &cut in cuts {
                trial[cut] = true;
            }
            if improve(&|case| case.ir = listing.cut(&trial)) {
                is_made = trial;
                has_progress = true;
            }
        }
        if batch == 1 && !has_progress {
            break;
        }
        batch = batch.div_ceil(2);
    }
    _ = (0..3).any(|level| improve(&|case| case.settings.level = case.settings.level.min(level)));
    best
}
