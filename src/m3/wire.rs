//! Protobuf field by field, for values that we write back: derived messages drop the fields they do not know.

use prost::encoding::{self, DecodeContext, WireType};
use serde::{Deserialize, Deserializer, Serialize};

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("malformed protobuf: {0}")]
    Protobuf(#[from] prost::DecodeError),
    #[error("protobuf field {0} is not what M3 stores there")]
    Field(u32),
    #[error("it has over a million entries")]
    TooLarge,
}

/// The fields of a message that we carry along unread, in whichever form it reached us.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Unknown {
    #[serde(skip)]
    pub(super) wire: Vec<u8>,
    #[serde(flatten)]
    json: serde_json::Map<String, serde_json::Value>,
}

pub(super) struct Field<'a> {
    pub tag: u32,
    kind: WireType,
    value: &'a [u8],
    /// The key and the value together.
    pub raw: &'a [u8],
}

impl<'a> Field<'a> {
    pub fn number(&self) -> Result<u32, DecodeError> {
        encoding::check_wire_type(WireType::Varint, self.kind)?;
        u32::try_from(encoding::decode_varint(&mut { self.value })?).map_err(|_| DecodeError::Field(self.tag))
    }

    pub fn bytes(&self) -> Result<&'a [u8], DecodeError> {
        encoding::check_wire_type(WireType::LengthDelimited, self.kind)?;
        let mut value = self.value;
        encoding::decode_varint(&mut value)?;
        Ok(value)
    }

    pub fn text(&self) -> Result<String, DecodeError> {
        String::from_utf8(self.bytes()?.to_vec()).map_err(|_| DecodeError::Field(self.tag))
    }
}

pub(super) fn each_field<'a>(
    mut message: &'a [u8],
    mut visit: impl FnMut(Field<'a>) -> Result<(), DecodeError>,
) -> Result<(), DecodeError> {
    while !message.is_empty() {
        let start = message;
        let (tag, kind) = encoding::decode_key(&mut message)?;
        let value = message;
        encoding::skip_field(kind, tag, &mut message, DecodeContext::default())?;
        let up_to_here = |from: &'a [u8]| &from[..from.len() - message.len()];
        visit(Field { tag, kind, value: up_to_here(value), raw: up_to_here(start) })?;
    }
    Ok(())
}

pub(super) fn put_number(out: &mut Vec<u8>, tag: u32, value: u32) {
    if value != 0 {
        encoding::uint32::encode(tag, &value, out);
    }
}

pub(super) fn put_text(out: &mut Vec<u8>, tag: u32, value: &str) {
    if !value.is_empty() {
        put_bytes(out, tag, value.as_bytes());
    }
}

pub(super) fn put_bytes(out: &mut Vec<u8>, tag: u32, value: &[u8]) {
    encoding::encode_key(tag, WireType::LengthDelimited, out);
    encoding::encode_varint(value.len() as u64, out);
    out.extend_from_slice(value);
}

/// M3's replies give 64-bit integers as strings.
pub(super) fn int64<'de, D: Deserializer<'de>>(from: D) -> Result<i64, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Either {
        Number(i64),
        Text(String),
    }
    match Either::deserialize(from)? {
        Either::Number(number) => Ok(number),
        Either::Text(text) => text.parse().map_err(serde::de::Error::custom),
    }
}
