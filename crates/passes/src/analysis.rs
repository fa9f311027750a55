//! Facts about a function that passes compute when they need them, rather than maintain.

mod aliasing;
mod expressions;
mod known_bits;
mod loops;
mod recurrences;
mod users;

pub use self::aliasing::{Location, Touch, origins, split_offset};
pub use self::expressions::Expressions;
pub use self::known_bits::{Known, KnownBits};
pub use self::loops::{Loop, Loops};
pub use self::recurrences::{Cost, Recurrences};
pub use self::users::Users;
