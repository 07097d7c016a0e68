//! Reads e2e/recordings.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

pub fn lines(name: &str) -> Vec<Value> {
    let path = format!("{}/../recordings/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn etcd_value(line: &Value) -> Option<Vec<u8>> {
    Some(BASE64_STANDARD.decode(line["value_base64"].as_str()?).unwrap())
}

/// Sorts the words of an error, whose lists come in no fixed order.
pub fn stable(mut reply: Value) -> Value {
    if let Some(Value::String(text)) = reply.get_mut("error") {
        let mut words: Vec<_> = text.split([' ', ',', '[', ']']).collect();
        words.sort_unstable();
        *text = words.join(" ");
    }
    reply
}
