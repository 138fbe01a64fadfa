//! SQLite's values as JSON, in both directions.

use std::fmt;

use base64::{Engine, display::Base64Display, prelude::BASE64_STANDARD};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, MapAccess, Visitor},
    ser::SerializeMap,
};
use standby_enclave_runtime::rusqlite::types::{Value, ValueRef};

/// A value that a client sent.
pub(crate) struct Argument(pub(crate) Value);

/// A value that goes to a client.
pub(crate) struct Cell<'a>(pub(crate) ValueRef<'a>);

impl Serialize for Cell<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            ValueRef::Null => out.serialize_unit(),
            ValueRef::Integer(integer) => out.serialize_i64(integer),
            ValueRef::Real(f64::INFINITY) => tagged(out, "real", "Infinity"),
            ValueRef::Real(f64::NEG_INFINITY) => tagged(out, "real", "-Infinity"),
            ValueRef::Real(real) => out.serialize_f64(real),
            ValueRef::Text(bytes) => match str::from_utf8(bytes) {
                Ok(text) => out.serialize_str(text),
                Err(_) => Cell(ValueRef::Blob(bytes)).serialize(out),
            },
            ValueRef::Blob(bytes) => {
                let text = Base64Display::new(bytes, &BASE64_STANDARD);
                tagged(out, "base64", format_args!("{text}"))
            }
        }
    }
}

fn tagged<S: Serializer>(out: S, tag: &str, value: impl Serialize) -> Result<S::Ok, S::Error> {
    let mut map = out.serialize_map(Some(1))?;
    map.serialize_entry(tag, &value)?;
    map.end()
}

impl<'de> Deserialize<'de> for Argument {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(AnyValue).map(Self)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(r#"null, a boolean, a number, a string or {"base64": "…"}"#)
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, boolean: bool) -> Result<Value, E> {
        Ok(boolean.into())
    }

    fn visit_i64<E>(self, integer: i64) -> Result<Value, E> {
        Ok(integer.into())
    }

    fn visit_u64<E: de::Error>(self, integer: u64) -> Result<Value, E> {
        let too_large = "an integer is at most 9223372036854775807: send it as text or as a real";
        i64::try_from(integer).map(Value::Integer).map_err(|_| E::custom(too_large))
    }

    fn visit_f64<E>(self, real: f64) -> Result<Value, E> {
        Ok(Value::Real(real))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.to_owned()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let other = || de::Error::invalid_type(de::Unexpected::Other("another object"), &self);
        let tag = map.next_key::<String>()?.filter(|tag| tag == "base64" || tag == "real");
        let value = match (tag.ok_or_else(other)?.as_str(), map.next_value::<String>()?.as_str()) {
            ("base64", text) => Value::Blob(
                BASE64_STANDARD
                    .decode(text)
                    .map_err(|error| de::Error::custom(format!("not padded base64: {error}")))?,
            ),
            (_, "Infinity") => Value::Real(f64::INFINITY),
            (_, "-Infinity") => Value::Real(f64::NEG_INFINITY),
            _ => return Err(other()),
        };
        map.next_key::<String>()?.map_or(Ok(value), |_| Err(other()))
    }
}
