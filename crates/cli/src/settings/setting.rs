//! One option, as the environment or a file sets it.

use std::{error::Error as _, ffi::OsString};

use anyhow::{Context, Result, bail, ensure};
use clap::{Arg, ArgAction, Command};

/// An option's values, checked. A switch has `true` or `false`.
pub(super) struct Setting<'a> {
    pub(super) option: &'a Arg,
    pub(super) values: Vec<OsString>,
    pub(super) place: String,
}

impl<'a> Setting<'a> {
    pub(super) fn checked(option: &'a Arg, values: Vec<OsString>, place: String) -> Result<Self> {
        ensure!(!is_flag_only(option), "{place}: this cannot be undone, so give it only as a flag");
        for value in &values {
            check(option, value).with_context(|| format!("{place}: {value:?} is not valid"))?;
        }
        Ok(Self { option, values, place })
    }

    pub(super) fn flags(&self) -> Vec<OsString> {
        let flag = |value: &OsString| match is_switch(self.option) {
            true => (value == "true").then(|| format!("--{}", key(self.option)).into()),
            false => {
                Some([format!("--{}=", key(self.option)).as_ref(), &**value].into_iter().collect())
            }
        };
        self.values.iter().filter_map(flag).collect()
    }
}

/// Runs the option's own parser, which clap lends only through a command.
fn check(option: &Arg, value: &OsString) -> Result<()> {
    let parser = match is_switch(option) {
        true => clap::builder::ValueParser::bool(),
        false => option.get_value_parser().clone(),
    };
    let alone =
        Arg::new("value").value_parser(parser).value_delimiter(option.get_value_delimiter());
    let words = ["".into(), "--".into(), value.clone()];
    let Err(error) = Command::new("").arg(&alone).try_get_matches_from(words) else {
        return Ok(());
    };
    let choices = alone.get_value_parser().possible_values().into_iter().flatten();
    let choices: Vec<_> = choices.map(|choice| choice.get_name().to_owned()).collect();
    match error.source() {
        Some(cause) => bail!("{cause}"),
        None if choices.is_empty() => bail!("it needs a value"),
        None => bail!("choose {}", choices.join(" or ")),
    }
}

pub(super) fn options(server: &Command) -> impl Iterator<Item = &Arg> {
    server.get_arguments().filter(|option| option.get_long().is_some())
}

pub(super) fn key(option: &Arg) -> &str {
    option.get_long().unwrap_or_default()
}

pub(super) fn variable(option: &Arg) -> String {
    format!("STANDBY_{}", key(option).to_ascii_uppercase().replace('-', "_"))
}

/// A one-way action, which a line left in a file or an environment must not set off.
pub(super) fn is_flag_only(option: &Arg) -> bool {
    key(option) == "move-to-etcd"
}

pub(super) fn is_switch(option: &Arg) -> bool {
    !option.get_action().takes_values()
}

pub(super) fn is_list(option: &Arg) -> bool {
    matches!(option.get_action(), ArgAction::Append)
}
