//! Facts about a function that passes compute when they need them, rather than maintain.

mod aliasing;
pub mod chains;
pub mod cost;
mod distance;
mod expressions;
mod facts;
mod groups;
mod intervals;
mod known_bits;
mod live_interval;
mod loops;
mod nesting;
mod pointer_uses;
pub mod pressure;
mod recurrences;
mod safety;
mod uniformity;
mod users;

pub use self::aliasing::{AccessIndex, Location, MOST_SCOPES, Touch, origins, split_offset};
pub use self::distance::Distance;
pub use self::expressions::Expressions;
pub use self::facts::Facts;
pub use self::groups::Groups;
pub use self::intervals::Interval;
pub use self::known_bits::{Known, KnownBits};
pub use self::live_interval::{LiveInterval, Segment};
pub use self::loops::{Loop, Loops};
pub use self::nesting::{Children, Nesting, is_reducible};
pub use self::pointer_uses::{PointerUses, Use, use_by};
pub use self::recurrences::{Cost, Counter, Counters, Recurrences};
pub use self::safety::{fixed_size, is_dereferenceable, is_never_poison, is_speculatable, locate, may_not_return};
pub use self::uniformity::{Uniformity, Variation, Variations};
pub use self::users::Users;
