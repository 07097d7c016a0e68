//! Holds a manifest against the CRD's schema, as the API server would: unknown, wrong-typed and missing keys.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::{Map, Value, json};

use crate::api::{Invalid, crd};

/// RFC 3339, which wants the seconds.
const DATE_TIME: &str = r"^\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:[0-5]\d(\.\d+)?([Zz]|[+-]\d\d:\d\d)$";

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let spec = crd::crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].take();
    let (text, anything) = (json!({"type": "string"}), json!({}));
    let map = json!({"type": "object", "additionalProperties": text});
    let mut metadata = json!({"name": text, "namespace": text, "labels": map, "annotations": map});
    let stored = "creationTimestamp deletionGracePeriodSeconds deletionTimestamp finalizers generateName generation \
                  managedFields ownerReferences resourceVersion selfLink uid";
    stored.split(' ').for_each(|key| metadata[key] = anything.clone());
    json!({"type": "object", "required": ["metadata", "spec"], "properties": {
        "apiVersion": {"enum": ["operator.m3db.io/v1alpha1"]},
        "kind": {"enum": ["M3DBCluster"]},
        "metadata": {"type": "object", "required": ["name"], "properties": metadata},
        "spec": spec,
        "status": anything,
    }})
});

#[derive(Default)]
pub struct Problems {
    /// With these the manifest cannot be read as a spec.
    pub of_shape: Vec<Invalid>,
    /// Sizes and patterns. The operator's rules word most of these better.
    pub of_form: Vec<Invalid>,
}

pub fn check(cluster: &Value) -> Problems {
    let mut found = Problems::default();
    walk(cluster, &SCHEMA, "", &mut found);
    found
}

pub fn nearest<'a>(word: &str, choices: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.to_lowercase().chars().take(100).collect();
    let scored = choices.map(|choice| (strsim::jaro_winkler(&word, &choice.to_lowercase()), choice));
    scored.filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, choice)| choice)
}

fn walk(value: &Value, schema: &Value, path: &str, found: &mut Problems) {
    if let Some(problem) = wrong_type(value, schema).or_else(|| wrong_value(value, schema)) {
        return found.of_shape.push(Invalid::new(path, problem));
    }
    match value {
        Value::String(text) => {
            found.of_form.extend(wrong_text(text, schema).map(|problem| Invalid::new(path, problem)))
        }
        Value::Array(items) => {
            found
                .of_form
                .extend(wrong_size(items.len(), schema, "Items", "entries").map(|problem| Invalid::new(path, problem)));
            for (index, item) in items.iter().enumerate() {
                walk(item, &schema["items"], &format!("{path}[{index}]"), found);
            }
        }
        Value::Object(fields) if schema["type"] == "object" => object(fields, schema, path, found),
        _ => {}
    }
}

fn object(fields: &Map<String, Value>, schema: &Value, path: &str, found: &mut Problems) {
    let inside = |key: &str| if path.is_empty() { key.into() } else { format!("{path}.{key}") };
    let known = || schema["properties"].as_object().into_iter().flatten();
    let mut meant = Vec::new();
    for (key, value) in fields {
        match schema["properties"].get(key).or(schema.get("additionalProperties")) {
            Some(_) if value.is_null() => {}
            Some(schema) => walk(value, schema, &inside(key), found),
            None if schema["x-kubernetes-preserve-unknown-fields"] == true => {}
            None => {
                let holder = known().find(|(_, child)| {
                    child["properties"].get(key).or(child["items"]["properties"].get(key)).is_some()
                });
                let hint = match (nearest(key, known().map(|(name, _)| name.as_str())), holder) {
                    (near, Some((holder, _))) if near.is_none_or(|near| strsim::damerau_levenshtein(near, key) > 2) => {
                        format!("it belongs under {}", inside(holder))
                    }
                    (Some(near), _) => {
                        meant.push(near);
                        format!("did you mean {near}?")
                    }
                    _ => format!("here go {}", known().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")),
                };
                found.of_shape.push(Invalid::new(inside(key), format!("is not a known field; {hint}")));
            }
        }
    }
    for key in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        if fields.get(key).is_none_or(Value::is_null) && !meant.contains(&key) {
            found.of_shape.push(Invalid::new(inside(key), "is missing"));
        }
    }
}

fn wrong_type(value: &Value, schema: &Value) -> Option<String> {
    let is_whole = value.as_f64().is_some_and(|number| number.fract() == 0.0);
    let (fits, wanted) = match schema["type"].as_str() {
        _ if schema["x-kubernetes-int-or-string"] == true => (is_whole || value.is_string(), "a whole number or text"),
        Some("object") => (value.is_object(), "a map"),
        Some("array") => (value.is_array(), "a list"),
        Some("string") => (value.is_string(), "text"),
        Some("integer") => (is_whole, "a whole number"),
        Some("number") => (value.is_number(), "a number"),
        Some("boolean") => (value.is_boolean(), "true or false"),
        _ => return None,
    };
    let (given, hint) = match value {
        _ if fits => return None,
        Value::Null => ("empty".into(), ""),
        Value::Object(_) => ("a map".into(), ""),
        Value::Array(_) => ("a list".into(), ""),
        Value::String(text) => (format!("the text {text:?}"), ""),
        _ => (value.to_string(), if wanted.ends_with("text") { "; put it in quotes" } else { "" }),
    };
    Some(format!("is {given}, and must be {wanted}{hint}"))
}

fn wrong_value(value: &Value, schema: &Value) -> Option<String> {
    if let Some(choices) = schema["enum"].as_array().filter(|choices| !choices.contains(value)) {
        let choices: Vec<_> = choices.iter().filter_map(Value::as_str).collect();
        return Some(format!("is {value}; use {}", choices.join(" or ")));
    }
    let number = value.as_f64()?;
    let least = schema["minimum"].as_f64().filter(|least| number < *least).map(|least| format!("at least {least}"));
    let most = schema["maximum"].as_f64().filter(|most| number > *most).map(|most| format!("at most {most}"));
    Some(format!("is {value}, and must be {}", least.or(most)?))
}

fn wrong_size(size: usize, schema: &Value, keyword: &str, unit: &str) -> Option<String> {
    let bound = |which: &str| schema[format!("{which}{keyword}")].as_u64();
    let least = bound("min").filter(|least| (size as u64) < *least).map(|least| format!("at least {least}"));
    let most = bound("max").filter(|most| size as u64 > *most).map(|most| format!("at most {most}"));
    Some(format!("has {size} {unit}, and must have {}", least.or(most)?))
}

fn wrong_text(text: &str, schema: &Value) -> Option<String> {
    let (pattern, hint) = match schema["format"].as_str() {
        Some("date-time") => (Some(DATE_TIME), "; use a time such as 2026-01-01T00:00:00Z"),
        _ => (schema["pattern"].as_str(), ", which the CRD does not allow; `kubectl explain` describes the field"),
    };
    let is_amiss = || pattern.and_then(|it| Regex::new(it).ok()).is_some_and(|it| !it.is_match(text));
    wrong_size(text.chars().count(), schema, "Length", "characters")
        .or_else(|| is_amiss().then(|| format!("is {text:?}{hint}")))
}
