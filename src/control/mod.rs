//! One cluster's loop, without I/O or a clock: which writes of a plan are due, when status is written, and how long
//! to sleep. The operator and the simulation both drive it.

mod attempts;
mod pace;
mod round;

pub use attempts::Failure;
pub use round::{Loop, Round};
