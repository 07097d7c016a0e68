//! Who may disturb what, and when.

pub mod budget;
pub mod holds;
pub mod intent;
pub mod turn;

pub use holds::Hold;
