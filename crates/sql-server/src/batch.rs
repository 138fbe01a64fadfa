//! A request's statements and their arguments.

use std::{collections::BTreeMap, fmt};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, MapAccess, SeqAccess, Visitor},
};

use crate::{Sql, packed::Packed, value::Argument};

const MAX_ARGUMENTS: usize = 250_000;
/// As many as SQLite has placeholders.
const MAX_ARGUMENTS_EACH: usize = 32_766;

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Batch {
    #[serde(deserialize_with = "statements")]
    pub(crate) statements: Vec<Packed>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Statement {
    pub(crate) sql: String,
    #[serde(default)]
    pub(crate) args: Arguments,
}

pub(crate) enum Arguments {
    Positional(Vec<Argument>),
    /// In the order of their names.
    Named(Vec<(String, Argument)>),
}

impl Arguments {
    fn len(&self) -> usize {
        match self {
            Self::Positional(values) => values.len(),
            Self::Named(values) => values.len(),
        }
    }
}

impl Default for Arguments {
    fn default() -> Self {
        Self::Positional(Vec::new())
    }
}

fn statements<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Packed>, D::Error> {
    input.deserialize_seq(StatementList)
}

struct StatementList;

impl<'de> Visitor<'de> for StatementList {
    type Value = Vec<Packed>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array of statements")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let (mut statements, mut arguments) = (Vec::new(), 0);
        while let Some(statement) = items.next_element::<Statement>()? {
            arguments += statement.args.len();
            at_most(arguments, MAX_ARGUMENTS, "arguments in a request")?;
            statements.push(Packed::from(&statement));
            at_most(statements.len(), Sql::MAX_STATEMENTS, "statements in a request")?;
        }
        Ok(statements)
    }
}

impl<'de> Deserialize<'de> for Arguments {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ArgumentList)
    }
}

struct ArgumentList;

impl<'de> Visitor<'de> for ArgumentList {
    type Value = Arguments;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array of values, or an object of named ones")
    }

    fn visit_unit<E>(self) -> Result<Arguments, E> {
        Ok(Arguments::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Arguments, A::Error> {
        let mut values = Vec::new();
        while let Some(value) = items.next_element()? {
            values.push(value);
            at_most(values.len(), MAX_ARGUMENTS_EACH, "arguments of a statement")?;
        }
        Ok(Arguments::Positional(values))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Arguments, A::Error> {
        let mut values = BTreeMap::new();
        while let Some((name, value)) = entries.next_entry()? {
            if values.insert(name, value).is_some() {
                return Err(de::Error::custom("a name is given twice"));
            }
            at_most(values.len(), MAX_ARGUMENTS_EACH, "arguments of a statement")?;
        }
        Ok(Arguments::Named(values.into_iter().collect()))
    }
}

fn at_most<E: de::Error>(count: usize, limit: usize, what: &str) -> Result<(), E> {
    if count > limit { Err(E::custom(format!("over the limit of {limit} {what}"))) } else { Ok(()) }
}
