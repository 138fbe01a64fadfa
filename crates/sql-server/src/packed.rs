//! A statement that waits for its turn, in about as many bytes as its JSON had. As parsed, it would
//! take up to sixteen times as many.

use serde::{Deserialize, Serialize, Serializer};
use standby_enclave_runtime::rusqlite::{
    self, ToSql,
    types::{ToSqlOutput, Value, ValueRef},
};

use crate::{
    batch,
    value::{Argument, Cell},
};

pub(crate) struct Packed(Box<[u8]>);

/// Its JSON form is hashed and stored with an idempotency key, so that form must never change.
#[derive(Serialize, Deserialize)]
pub(crate) struct Statement<'a> {
    pub(crate) sql: &'a str,
    #[serde(borrow)]
    pub(crate) args: Arguments<'a>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Arguments<'a> {
    Positional(#[serde(borrow)] Vec<Scalar<'a>>),
    /// In the order of their names.
    Named(Vec<(&'a str, Scalar<'a>)>),
}

#[derive(Deserialize)]
pub(crate) struct Scalar<'a>(#[serde(borrow, with = "Tagged")] ValueRef<'a>);

#[derive(Serialize, Deserialize)]
#[serde(remote = "ValueRef")]
enum Tagged<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(#[serde(with = "serde_bytes")] &'a [u8]),
    Blob(#[serde(with = "serde_bytes")] &'a [u8]),
}

impl Packed {
    pub(crate) fn sql(&self) -> &str {
        postcard::take_from_bytes(&self.0).expect("it was packed here, with its text first").0
    }

    pub(crate) fn unpack(&self) -> Statement<'_> {
        postcard::from_bytes(&self.0).expect("it was packed here")
    }
}

impl From<&batch::Statement> for Packed {
    fn from(parsed: &batch::Statement) -> Self {
        let args = match &parsed.args {
            batch::Arguments::Positional(values) => {
                Arguments::Positional(values.iter().map(Scalar::from).collect())
            }
            batch::Arguments::Named(values) => {
                Arguments::Named(values.iter().map(|(name, it)| (&**name, it.into())).collect())
            }
        };
        let statement = Statement { sql: &parsed.sql, args };
        let size =
            postcard::serialize_with_flavor(&statement, postcard::ser_flavors::Size::default());
        let bytes = size.and_then(|size| postcard::to_extend(&statement, Vec::with_capacity(size)));
        Self(bytes.expect("a statement is plain data").into())
    }
}

impl Serialize for Packed {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.unpack().serialize(out)
    }
}

impl Serialize for Scalar<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if out.is_human_readable() {
            Cell(self.0).serialize(out)
        } else {
            Tagged::serialize(&self.0, out)
        }
    }
}

impl<'a> From<&'a Argument> for Scalar<'a> {
    fn from(Argument(value): &'a Argument) -> Self {
        Self(<&Value>::into(value))
    }
}

impl ToSql for Scalar<'_> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        crate::limits::within_size(self.0).map(ToSqlOutput::Borrowed)
    }
}

#[cfg(test)]
mod tests {
    use crate::batch::Batch;

    #[test]
    fn a_batch_is_hashed_in_the_form_that_the_first_release_stored() {
        let batch: Batch = serde_json::from_str(
            r#"{"statements": [{"sql": "a", "args": [null, true, -7, 0.5, "é", {"base64": "AP8Q"}]},
                {"sql": "b", "args": {"z": {"real": "Infinity"}, "y": ""}}, {"sql": "c"}]}"#,
        )
        .unwrap();
        let hashed = concat!(
            r#"{"statements":[{"sql":"a","args":{"Positional":[null,1,-7,0.5,"é",{"base64":"AP8Q"}]}},"#,
            r#"{"sql":"b","args":{"Named":[["y",""],["z",{"real":"Infinity"}]]}},"#,
            r#"{"sql":"c","args":{"Positional":[]}}]}"#
        );
        assert_eq!(serde_json::to_string(&batch).unwrap(), hashed);
    }
}
