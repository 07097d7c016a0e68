//! The values of the keys that nodes read live.

use prost::encoding::int64;

use super::wire::{each_field, put_bytes, put_text};

#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    Text(String),
    Number(i64),
    /// For each field number that is to be set: the limit, and its period in seconds.
    QueryLimits(Vec<(u32, i64, i64)>),
}

fn put_int(out: &mut Vec<u8>, tag: u32, value: i64) {
    if value != 0 {
        int64::encode(tag, &value, out);
    }
}

impl Setting {
    /// What the key should hold. Query limits share one key, and those that are not named stay.
    pub fn over(&self, stored: &[u8]) -> Vec<u8> {
        let mut out = Vec::new();
        match self {
            Self::Text(text) => put_text(&mut out, 1, text),
            Self::Number(number) => put_int(&mut out, 1, *number),
            Self::QueryLimits(limits) => {
                let mut fields = Vec::new();
                let read = each_field(stored, |field| {
                    fields.push((field.tag, field.raw.to_vec()));
                    Ok(())
                });
                fields.retain(|(tag, _)| read.is_ok() && limits.iter().all(|(named, ..)| named != tag));
                for (tag, limit, seconds) in limits {
                    let (mut message, mut field) = (Vec::new(), Vec::new());
                    put_int(&mut message, 1, *limit);
                    put_int(&mut message, 2, *seconds);
                    put_bytes(&mut field, *tag, &message);
                    fields.push((*tag, field));
                }
                fields.sort_by_key(|(tag, _)| *tag);
                out = fields.into_iter().flat_map(|(_, bytes)| bytes).collect();
            }
        }
        out
    }
}
