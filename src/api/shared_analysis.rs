//! Analyses that are kept in ConfigMaps, which no API server has checked.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::StringMap;
use super::rollout::{Analysis, ConfigMapKey, Rollout};
use super::unknown_field::unknown_field;
use super::validate::{Invalid, validate_analysis};

const LONGEST_TEXT: usize = 64 << 10;

/// The data of each that exists, by its name.
pub type ConfigMaps = BTreeMap<String, StringMap>;

pub fn names(policy: &Rollout) -> BTreeSet<&str> {
    policy.analyses().filter_map(|(_, it)| Some(it.config_map_key_ref.as_ref()?.name.as_str())).collect()
}

/// The policy with each analysis in place of its reference, and the references that lead to none. `account` is the
/// operator's own, if a Job could run under it.
pub fn resolve<'a>(
    policy: &'a Rollout,
    stored: &ConfigMaps,
    account: Option<&str>,
) -> (Cow<'a, Rollout>, Vec<Invalid>) {
    if names(policy).is_empty() {
        return (Cow::Borrowed(policy), Vec::new());
    }
    let (mut resolved, mut mistakes) = (policy.clone(), Vec::new());
    let analyses = resolved.steps.iter_mut().flat_map(|step| &mut step.analysis).chain(&mut resolved.analysis);
    for ((field, own), analysis) in policy.analyses().zip(analyses) {
        let Some(ConfigMapKey { name, key }) = &own.config_map_key_ref else { continue };
        let text = stored.get(name).ok_or("the ConfigMap does not exist".into());
        let text = text.and_then(|data| data.get(key).ok_or("the ConfigMap has no such key".to_owned()));
        match text.and_then(|text| merged(text, own, account)) {
            Ok(found) => *analysis = found,
            Err(why) => mistakes.push(Invalid::new(
                format!("{field}.configMapKeyRef"),
                format!("names {key} in configmap/{name}, but {why}"),
            )),
        }
    }
    (Cow::Owned(resolved), mistakes)
}

fn merged(text: &str, own: &Analysis, account: Option<&str>) -> Result<Analysis, String> {
    if text.len() > LONGEST_TEXT {
        return Err(format!("it is longer than {LONGEST_TEXT} bytes"));
    }
    // The parser's own words quote the text, which may be any ConfigMap's.
    let mut fields: Map<String, Value> = serde_saphyr::from_str(text).map_err(|error| {
        let line = error.location().map(|it| format!(", from line {} on", it.line())).unwrap_or_default();
        format!("it is no YAML with the fields of an analysis{line}")
    })?;
    let overrides = json!(Analysis { config_map_key_ref: None, ..own.clone() });
    fields.extend(
        overrides
            .as_object()
            .into_iter()
            .flatten()
            .filter(|it| !it.1.is_null())
            .map(|(name, it)| (name.clone(), it.clone())),
    );
    let fields = Value::Object(fields);
    let analysis: Analysis = serde_path_to_error::deserialize(&fields)
        .map_err(|error| format!("its {} has the wrong type", error.path()))?;
    if let Some(path) = unknown_field(&fields, &json!(analysis)) {
        let field: String = path.chars().skip(1).take(60).collect();
        return Err(format!("its {field} is no field of an analysis"));
    }
    if analysis.config_map_key_ref.is_some() {
        return Err("it refers to a ConfigMap in turn".into());
    }
    let mistake = validate_analysis(&analysis, account).into_iter().next();
    mistake.map_or(Ok(analysis), |it| Err(format!("its {it}")))
}
