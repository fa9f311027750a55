//! Facts about a function that passes compute when they need them, rather than maintain.

mod aliasing;
mod expressions;
mod known_bits;
mod loops;
mod nesting;
mod recurrences;
mod uniformity;
mod users;

pub use self::aliasing::{Location, Touch, origins, split_offset};
pub use self::expressions::Expressions;
pub use self::known_bits::{Known, KnownBits};
pub use self::loops::{Loop, Loops};
pub use self::nesting::{Children, Nesting, is_reducible};
pub use self::recurrences::{Cost, Recurrences};
pub use self::uniformity::{Uniformity, Variation, Variations};
pub use self::users::Users;
