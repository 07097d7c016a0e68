//! An analysis' measurements: what a plan asks for, and what the next snapshot brings back.

use crate::api::{Analysis, MeasurementResult};

/// A measurement that is due. Its `id` stays the same until status has its result, in whichever process.
#[derive(Clone, Debug, PartialEq)]
pub struct Measure {
    pub id: String,
    pub analysis: Analysis,
}

/// What came of a `Measure`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub id: String,
    pub result: MeasurementResult,
    pub value: String,
    pub message: String,
}
