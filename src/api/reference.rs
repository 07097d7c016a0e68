//! The generated pages of the manual, in Markdown.

use serde_json::Value;

use super::crd::{EMBEDDED, SCHEMA, backup_crd, crd};
use super::names;

pub fn annotations() -> String {
    let mut page = format!(
        "# Annotations and labels\n\nEvery key here begins with `{}`. PVC stands for PersistentVolumeClaim. \
         Generated from `src/api/names.rs` by `scripts/generate`.\n",
        names::KEY_PREFIX
    );
    let records = "The operator writes these, and every later release reads them. Do not edit them.";
    for (title, preface, keys) in [
        ("Requests", "You set these annotations, with `kubectl annotate` or through the plugin.", names::REQUESTS),
        ("Labels", "Select a cluster's objects by these.", names::LABELS),
        ("Records", records, names::RECORDS),
    ] {
        page += &format!("\n## {title}\n\n{preface}\n\n| Key | Meaning |\n|---|---|\n");
        page.extend(keys.iter().map(|(key, meaning)| format!("| `{key}` |{meaning} |\n")));
    }
    page
}

pub fn fields() -> String {
    let (cluster, backup) = (crd(), backup_crd());
    let mut page = String::from(
        "# Field reference\n\n`M3DBCluster` and `M3DBBackup`, `operator.m3db.io/v1alpha1`. Generated from the types by \
         `scripts/generate`; `kubectl explain m3dbcluster.spec` shows the same text.\n",
    );
    for (crd, part, title) in [
        (&cluster, "spec", "Spec"),
        (&cluster, "status", "Status"),
        (&backup, "spec", "Spec of an M3DBBackup"),
        (&backup, "status", "Status of an M3DBBackup"),
    ] {
        page += &format!("\n## {title}\n\n| Field | Type | Meaning |\n|---|---|---|\n");
        if let Some(schema) = crd.pointer(&format!("{SCHEMA}/properties/{part}")) {
            rows(&mut page, part, schema);
        }
    }
    page
}

fn rows(page: &mut String, path: &str, schema: &Value) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        let is_required = schema["required"].as_array().is_some_and(|names| names.iter().any(|listed| listed == name));
        let is_embedded = EMBEDDED.contains(&path.as_str());
        let mut kind = kind(field);
        if is_embedded {
            kind += ", as in Kubernetes";
        }
        if is_required {
            kind += ", required";
        }
        let (_, shown) = path.split_once('.').unwrap_or_default();
        *page += &format!("| `{shown}` | {kind} | {} |\n", field["description"].as_str().unwrap_or_default());
        match field.get("items") {
            _ if is_embedded || (name == "steps" && path.starts_with("status")) => {}
            Some(items) => rows(page, &format!("{path}[]"), items),
            None => rows(page, &path, field),
        }
    }
}

fn kind(field: &Value) -> String {
    let number = |key: &str| field[key].as_f64();
    match (field["type"].as_str().unwrap_or_default(), number("minimum"), number("maximum"), number("maxItems")) {
        ("array", _, _, Some(most)) => format!("list of up to {most}"),
        ("array", ..) => format!("list of {}s", kind(&field["items"])),
        ("object", ..) if field.get("additionalProperties").is_some() => "map".into(),
        (_, Some(least), Some(most), _) => format!("{least} to {most}"),
        (other, ..) => other.into(),
    }
}
