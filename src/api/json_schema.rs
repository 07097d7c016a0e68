//! The CRD's schema as plain JSON Schema, for editors and offline checks. It lacks the rules that span fields.

use serde_json::{Value, json};

use super::crd::{SCHEMA, children, crd};

pub fn json_schema() -> Value {
    let crd = crd();
    let mut schema = crd.pointer(SCHEMA).cloned().unwrap_or_default();
    translate(&mut schema);
    let text = |path| crd.pointer(path).and_then(Value::as_str).unwrap_or_default();
    let root = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "required": ["apiVersion", "kind", "metadata", "spec"],
        "properties": {
            "apiVersion": {"const": format!("{}/{}", text("/spec/group"), text("/spec/versions/0/name"))},
            "kind": {"const": text("/spec/names/kind")},
            "metadata": {"type": "object"},
        },
    });
    json_patch::merge(&mut schema, &root);
    schema
}

fn translate(schema: &mut Value) {
    children(schema).for_each(translate);
    let Some(keywords) = schema.as_object_mut() else { return };
    if keywords.contains_key("x-kubernetes-int-or-string") {
        keywords.insert("type".into(), json!(["integer", "string"]));
    }
    // Kubernetes knows an unknown field without being told; an editor does not.
    if keywords.contains_key("properties") && !keywords.contains_key("x-kubernetes-preserve-unknown-fields") {
        keywords.insert("additionalProperties".into(), false.into());
    }
    keywords.retain(|keyword, _| !keyword.starts_with("x-kubernetes-"));
}
