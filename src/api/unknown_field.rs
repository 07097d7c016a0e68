//! Finding a field that its type would drop in silence.

use serde_json::Value;

/// The path, such as `.a[0].b`, of one that was given and is missing from what was read.
pub(crate) fn unknown_field(given: &Value, known: &Value) -> Option<String> {
    match given {
        Value::Object(fields) => fields.iter().find_map(|(name, value)| match known.get(name) {
            Some(known) => Some(format!(".{name}{}", unknown_field(value, known)?)),
            None => Some(format!(".{name}")),
        }),
        Value::Array(list) => list
            .iter()
            .enumerate()
            .find_map(|(index, it)| Some(format!("[{index}]{}", unknown_field(it, &known[index])?))),
        _ => None,
    }
}
