//! M3DBBackups, and the Jobs and pods of movers.

use kube::api::DynamicObject;
use serde_json::Value;

use super::fields::{condition, items, meta, our_key, read};
use crate::api::{Problem, Report};
use crate::plan::view::FaultKind;
use crate::plan::{BackupView, JobView, MoverView};
use crate::render::mover::{MAIN, UNPACK};

pub fn backup(object: &DynamicObject) -> BackupView {
    BackupView { meta: meta(object, our_key), status: super::status::read(&object.data["status"]) }
}

pub fn job(object: &DynamicObject) -> JobView {
    let has_ended = ["Complete", "Failed"].iter().any(|name| condition(object, name)["status"] == "True");
    JobView { meta: meta(object, our_key), has_ended }
}

pub fn mover(object: &DynamicObject) -> MoverView {
    let status = &object.data["status"];
    let state = |list: &str, name: &str| {
        items(&status[list]).find(|it| it["name"] == name).map_or(&Value::Null, |it| &it["state"])
    };
    let (unpack, main) = (state("initContainerStatuses", UNPACK), state("containerStatuses", MAIN));
    let has_failed = |ended: &&Value| ended.is_object() && ended["exitCode"] != 0;
    let ended =
        Some(&unpack["terminated"]).filter(has_failed).or(Some(&main["terminated"]).filter(|it| it.is_object()));
    let rejected = (status["phase"] == "Failed")
        .then(|| failed(format!("its pod failed: {}", read::<String>(&status["message"]))));
    let fault = super::pod::pod(object).fault.map(|fault| match fault.kind {
        FaultKind::ImagePull => format!("the image {} cannot be pulled with spec.imagePullSecrets", fault.message),
        _ => fault.message,
    });
    MoverView {
        meta: meta(object, |_| false),
        deleted: object.metadata.deletion_timestamp.as_ref().map(|time| time.0.as_second()),
        has_started: [unpack, main].iter().any(|it| it["running"].is_object() || it["terminated"].is_object()),
        fault,
        report: ended.map(report).or(rejected),
    }
}

fn failed(message: String) -> Report {
    Report { problem: Some(Problem::passing(message)), ..Default::default() }
}

fn report(ended: &Value) -> Report {
    let said = ended["message"].as_str().and_then(|text| serde_json::from_str::<Report>(text).ok());
    let said = said.filter(|it| it.problem.is_some() || ended["exitCode"] == 0);
    said.unwrap_or_else(|| {
        failed(format!("its mover ended with {} ({})", ended["exitCode"], read::<String>(&ended["reason"])))
    })
}
