//! Protobuf's JSON form, as M3's admin API speaks it.

use serde::{Deserialize, Deserializer, Serializer, de::Error};
use serde_json::{Map, Value};

/// Completes types derived with `#[serde(remote = "Self")]`: they take snake_case names and
/// nulls too, and an unknown field is reported with the name of its protobuf message.
macro_rules! readable {
    ($($type:ty => $name:literal),* $(,)?) => {$(
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
                let fields = $crate::model::proto_json::normalised_fields(source)?;
                Self::deserialize(fields).map_err(|error| $crate::model::proto_json::reword(error, $name))
            }
        }
    )*};
}

/// [`readable`], for types that are also sent.
macro_rules! messages {
    ($($type:ty => $name:literal),* $(,)?) => {$(
        $crate::model::proto_json::readable!($type => $name);
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, target: S) -> Result<S::Ok, S::Error> {
                Self::serialize(self, target)
            }
        }
    )*};
}

/// A module for `#[serde(with)]` that writes an enum field by name, and reads a name or a number.
macro_rules! enum_names {
    ($module:ident: $names:expr) => {
        mod $module {
            pub fn serialize<S: serde::Serializer>(value: &i32, target: S) -> Result<S::Ok, S::Error> {
                match $names.get(*value as usize) {
                    Some(name) => target.serialize_str(name),
                    None => target.serialize_i32(*value),
                }
            }

            pub fn deserialize<'de, D: serde::Deserializer<'de>>(source: D) -> Result<i32, D::Error> {
                $crate::model::proto_json::read_enum(source, &$names)
            }
        }
    };
}

pub(crate) use {enum_names, messages, readable};

pub fn normalised_fields<'de, D: Deserializer<'de>>(source: D) -> Result<Value, D::Error> {
    let fields = Map::deserialize(source)?.into_iter().filter(|(_, value)| !value.is_null());
    Ok(fields.map(|(name, value)| (camel_case(&name), value)).collect())
}

fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let mut joined = words.next().unwrap_or_default().to_owned();
    for word in words {
        let mut letters = word.chars();
        joined.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        joined.extend(letters);
    }
    joined
}

pub fn unknown_field(error: &serde_json::Error) -> Option<String> {
    let text = error.to_string();
    Some(text.strip_prefix("unknown field `")?.split_once('`')?.0.to_owned())
}

pub fn reword<E: Error>(error: serde_json::Error, message: &str) -> E {
    match unknown_field(&error) {
        Some(field) => E::custom(format!("unknown field {field:?} in {message}")),
        None => E::custom(error),
    }
}

pub fn read_enum<'de, D: Deserializer<'de>>(source: D, names: &[&str]) -> Result<i32, D::Error> {
    let value = Value::deserialize(source)?;
    let known = (0..).zip(names).find(|(number, name)| value == *number || value == **name);
    known.map(|(number, _)| number).ok_or_else(|| D::Error::custom(format!("unknown value {value} for enum")))
}

/// Reads an integer that may be quoted.
pub fn integer<'de, D: Deserializer<'de>, T: TryFrom<i64>>(source: D) -> Result<T, D::Error> {
    let value = Value::deserialize(source)?;
    let number = value.as_i64().or_else(|| value.as_str()?.parse().ok());
    number.and_then(|number| number.try_into().ok()).ok_or_else(|| D::Error::custom(format!("bad integer {value}")))
}

/// 64-bit integers are written in quotes.
pub mod int64 {
    pub use super::integer as deserialize;

    pub fn serialize<S: super::Serializer>(value: &i64, target: S) -> Result<S::Ok, S::Error> {
        target.collect_str(value)
    }
}
