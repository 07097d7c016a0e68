//! The rules for `spec.volumeGrowth` and `spec.hibernate`, which both need volumes.

use super::findings::Findings;
use crate::api::{Spec, quantity};

pub(super) fn check(found: &mut Findings, spec: &Spec) {
    let claim = spec.data_dir_volume_claim_template.as_ref();
    let problem = "needs spec.dataDirVolumeClaimTemplate, since the pods' data would go with them";
    found.require(!spec.hibernate || claim.is_some(), "spec.hibernate", problem);
    let Some(growth) = &spec.volume_growth else { return };
    let at = "spec.volumeGrowth";
    found.require(claim.is_some(), at, "needs spec.dataDirVolumeClaimTemplate");
    let is_in_time = growth.threshold().is_some_and(|it| (10..=95).contains(&it));
    found.require(is_in_time, format_args!("{at}.threshold"), "must be a percentage from 10% to 95%");
    found.require(growth.by().is_some(), format_args!("{at}.by"), "must be a percentage from 1% to 100%");
    let floor = claim.and_then(|it| quantity::bytes(quantity::millis(it.size()?)?));
    found.require(
        growth.limit_bytes().is_some() && growth.limit_bytes() >= floor,
        format_args!("{at}.limit"),
        "must be a size such as 2Ti, and no less than that of spec.dataDirVolumeClaimTemplate",
    );
}
