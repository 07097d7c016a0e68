//! An analysis' measurements: what a plan asks for, and what the next snapshot brings back.

use crate::api::Analysis;
use crate::api::analysis::Judgement;

/// A measurement that is due. Its `id` stays the same until status has its result, in whichever process.
#[derive(Clone, Debug, PartialEq)]
pub struct Measure {
    pub id: String,
    pub analysis: Analysis,
}

/// What came of a `Measure`.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub id: String,
    pub outcome: Result<Judgement, Forbidden>,
}

/// A measurement that the operator may not take. It counts for nothing, or a stricter operator could roll a cluster back.
#[derive(Clone, Debug, PartialEq)]
pub struct Forbidden {
    pub why: String,
    pub advice: String,
}
