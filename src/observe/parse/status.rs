//! A status with fields that we cannot read, as a later release or a person may have written them.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use serde_path_to_error::{Path, Segment};

use crate::api::Status;

const MOST_UNREADABLE_FIELDS: usize = 200;

/// Each such field reads as unset, and the others survive.
pub(super) fn read<T: DeserializeOwned + Default>(stored: &Value) -> T {
    let mut rest = stored.clone();
    for _ in 0..MOST_UNREADABLE_FIELDS {
        match serde_path_to_error::deserialize(&rest) {
            Ok(status) => return status,
            Err(error) if remove_field(&mut rest, error.path()).is_some() => {}
            Err(_) => break,
        }
    }
    T::default()
}

/// A list goes whole, or its other elements would lose their places.
fn remove_field(mut value: &mut Value, path: &Path) -> Option<Value> {
    let segments: Vec<_> = path.iter().collect();
    let last = segments.iter().rposition(|segment| matches!(segment, Segment::Map { .. }))?;
    for segment in &segments[..last] {
        value = match segment {
            Segment::Seq { index } => value.get_mut(index)?,
            other => value.get_mut(other.to_string())?,
        };
    }
    value.as_object_mut()?.remove(&segments[last].to_string())
}

/// The merge patch that writes `after`. Whatever we read as `before` and did not change stays as it is `stored`.
pub fn status_patch(stored: Option<&Value>, before: &Status, after: &Status) -> Value {
    let after = json!(after);
    let mut patch = keeping(stored.unwrap_or(&Value::Null), &json!(before), after.clone());
    let optional = [
        "rollout",
        "turn",
        "coordinators",
        "etcd",
        "aggregators",
        "rules",
        "backup",
        "restore",
        "nextWindow",
        "waking",
    ];
    for field in optional.into_iter().filter(|field| after.get(field).is_none()) {
        patch[field] = Value::Null;
    }
    for (part, field) in [("turn", "tier"), ("rollout", "background")] {
        if after[part].is_object() && after[part][field].is_null() {
            patch[part][field] = Value::Null;
        }
    }
    json!({"status": patch})
}

fn keeping(stored: &Value, before: &Value, after: Value) -> Value {
    match after {
        Value::Object(fields) => {
            let mut kept = stored.as_object().cloned().unwrap_or_default();
            kept.retain(|name, _| before.get(name).is_none());
            kept.extend(
                fields.into_iter().map(|(name, it)| (name.clone(), keeping(&stored[&name], &before[&name], it))),
            );
            kept.into()
        }
        Value::Array(items) => {
            let place = |item: &Value| before.as_array()?.iter().position(|earlier| earlier == item);
            items.into_iter().map(|it| place(&it).and_then(|index| stored.get(index)).cloned().unwrap_or(it)).collect()
        }
        _ if after == *before && !stored.is_null() => stored.clone(),
        _ => after,
    }
}
