//! What clients send. Unknown fields are ignored, as the protocol asks. There is no tagged enum,
//! which serde would first read into a tree of many times the size.

use std::{cell::Cell, fmt, marker::PhantomData, ops::Deref};

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use rusqlite::types::Value;
use serde::{
    Deserialize, Deserializer,
    de::{self, SeqAccess, Visitor},
};

/// For the items of all of a request's lists. That is over 20,000 statements with ten values each.
const MAX_LIST_BYTES: usize = 12 << 20;
/// Some clients pad, and some do not.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Deserialize)]
pub(super) struct Pipeline {
    pub(super) baton: Option<String>,
    pub(super) requests: List<Call>,
}

/// The body of `/v3/cursor`, and with no baton that of `/v1/batch`.
#[derive(Deserialize)]
pub(super) struct Cursor {
    pub(super) baton: Option<String>,
    pub(super) batch: Batch,
}

#[derive(Deserialize)]
pub(super) struct Execute {
    pub(super) stmt: Stmt,
}

#[derive(Deserialize)]
pub(super) struct Call {
    pub(super) r#type: Kind,
    pub(super) stmt: Option<Stmt>,
    pub(super) batch: Option<Batch>,
    pub(super) sql: Option<String>,
    pub(super) sql_id: Option<i32>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Close,
    Execute,
    Batch,
    Sequence,
    Describe,
    StoreSql,
    CloseSql,
    GetAutocommit,
}

#[derive(Deserialize)]
pub(super) struct Batch {
    pub(super) steps: List<Step>,
}

#[derive(Deserialize)]
pub(super) struct Step {
    pub(super) condition: Option<Condition>,
    pub(super) stmt: Stmt,
}

#[derive(Deserialize)]
pub(super) struct Condition {
    pub(super) r#type: Test,
    pub(super) step: Option<u32>,
    #[serde(default, deserialize_with = "boxed")]
    pub(super) cond: Option<Box<Condition>>,
    #[serde(default)]
    pub(super) conds: List<Condition>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Test {
    Ok,
    Error,
    Not,
    And,
    Or,
    IsAutocommit,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Stmt {
    pub(super) sql: Option<String>,
    pub(super) sql_id: Option<i32>,
    pub(super) args: List<Argument>,
    pub(super) named_args: List<Named>,
    pub(super) want_rows: Option<bool>,
}

#[derive(Deserialize)]
pub(super) struct Named {
    pub(super) name: String,
    pub(super) value: Argument,
}

#[derive(Deserialize)]
#[serde(try_from = "Typed")]
pub(super) struct Argument(pub(super) Value);

#[derive(Deserialize)]
struct Typed {
    r#type: String,
    value: Option<Scalar>,
    base64: Option<String>,
}

enum Scalar {
    Text(String),
    Number(f64),
}

impl TryFrom<Typed> for Argument {
    type Error = &'static str;

    fn try_from(Typed { r#type, value, base64 }: Typed) -> Result<Self, &'static str> {
        Ok(Self(match (r#type.as_str(), value, base64) {
            ("null", ..) => Value::Null,
            ("integer", Some(Scalar::Text(digits)), _) => {
                Value::Integer(digits.parse().map_err(|_| "not an integer of 64 bits")?)
            }
            ("float", Some(Scalar::Number(real)), _) => Value::Real(real),
            ("text", Some(Scalar::Text(text)), _) => Value::Text(text),
            ("blob", _, Some(text)) => Value::Blob(BASE64.decode(text).map_err(|_| "not base64")?),
            _ => {
                return Err(
                    "expected null, a float's number, an integer's or a text's string, or a blob's base64",
                );
            }
        }))
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(AnyScalar)
    }
}

struct AnyScalar;

impl Visitor<'_> for AnyScalar {
    type Value = Scalar;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string or a number")
    }

    fn visit_str<E>(self, text: &str) -> Result<Scalar, E> {
        Ok(Scalar::Text(text.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Scalar, E> {
        Ok(Scalar::Number(number))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Scalar, E> {
        Ok(Scalar::Number(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Scalar, E> {
        Ok(Scalar::Number(number as f64))
    }
}

thread_local! {
    /// What is left of [`MAX_LIST_BYTES`] for the request that this thread is reading.
    static BUDGET: Cell<usize> = const { Cell::new(0) };
}

pub(super) fn renew_budget() {
    BUDGET.set(MAX_LIST_BYTES);
}

fn spend<E: de::Error>(bytes: usize) -> Result<(), E> {
    let left = BUDGET.get().checked_sub(bytes).map(|left| BUDGET.set(left));
    left.ok_or_else(|| E::custom("too many statements and values for one request"))
}

fn boxed<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Box<Condition>>, D::Error> {
    spend(size_of::<Condition>()).and_then(|()| Option::deserialize(input))
}

/// Null stands for an empty one.
pub(super) struct List<T>(Box<[T]>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Box::default())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Items(PhantomData))
    }
}

struct Items<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
    type Value = List<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_unit<E>(self) -> Result<List<T>, E> {
        Ok(List::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<List<T>, A::Error> {
        let mut all = Vec::new();
        while let Some(item) = items.next_element()? {
            spend(size_of::<T>())?;
            all.push(item);
        }
        Ok(List(all.into()))
    }
}
