//! How many copies must answer.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Level {
    None,
    One,
    UnstrictMajority,
    #[default]
    Majority,
    UnstrictAll,
    All,
}

impl Level {
    pub fn parse(name: &str) -> Option<Self> {
        [Self::None, Self::One, Self::UnstrictMajority, Self::Majority, Self::UnstrictAll, Self::All]
            .into_iter()
            .find(|level| level.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::One => "one",
            Self::UnstrictMajority => "unstrict_majority",
            Self::Majority => "majority",
            Self::UnstrictAll => "unstrict_all",
            Self::All => "all",
        }
    }

    pub fn is_met(self, answers: usize, asked: usize, replica_factor: u32) -> bool {
        match self {
            Self::None => true,
            Self::One | Self::UnstrictMajority | Self::UnstrictAll => answers > 0,
            Self::Majority => answers > replica_factor as usize / 2,
            Self::All => answers == asked,
        }
    }
}
