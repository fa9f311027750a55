//! Facts about a function that passes compute when they need them, rather than maintain.

mod users;

pub use self::users::Users;
