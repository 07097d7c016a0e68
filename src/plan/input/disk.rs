//! How full a volume is.

/// All in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Disk {
    /// All that is not free.
    pub used: u64,
    /// Of its file system.
    pub size: u64,
    /// What it will gain in `RESIZE_PAUSE_SECONDS`, if it goes on as lately.
    pub growth: u64,
}

/// Some clouds resize a volume only once in this time.
pub const RESIZE_PAUSE_SECONDS: u64 = 6 * 3600;

impl Disk {
    pub fn percent(self) -> u32 {
        (100.0 * self.used as f64 / self.size.max(1) as f64).round().min(100.0) as u32
    }
}
