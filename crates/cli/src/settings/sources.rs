//! The options that the environment and a file set, as they would be typed.

use std::{
    any::TypeId,
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Arg, ArgAction, Command};
use toml::de::DeValue;

/// An option with one of these in its help takes a path, whatever its type.
const PATH_NAMES: [&str; 4] = ["DIR", "FILE", "LOCATION", "PATH"];

pub(super) struct Setting<'a> {
    pub(super) option: &'a Arg,
    /// None for a switch that is off.
    pub(super) flags: Vec<OsString>,
    pub(super) place: String,
}

impl<'a> Setting<'a> {
    fn new(option: &'a Arg, values: Vec<OsString>, place: String) -> Result<Self> {
        ensure!(!is_flag_only(option), "{place}: this cannot be undone, so give it only as a flag");
        let flag = OsString::from(format!("--{}", key(option)));
        let flags =
            match values.first().and_then(|it| it.to_str()).map(str::to_lowercase).as_deref() {
                _ if option.get_action().takes_values() => values
                    .into_iter()
                    .map(|value| [flag.clone(), value].join("=".as_ref()))
                    .collect(),
                Some("1" | "true" | "yes" | "on") => vec![flag],
                Some("0" | "false" | "no" | "off") => Vec::new(),
                _ => bail!("{place}: choose true or false"),
            };
        Ok(Self { option, flags, place })
    }
}

/// `None` if `value` does not set the option.
pub(super) fn from_variable(option: &Arg, value: OsString) -> Option<Result<Setting<'_>>> {
    let (name, text) = (variable(option), value.to_str().unwrap_or_default());
    // For a Service named standby-wrapper, Kubernetes sets STANDBY_WRAPPER_PORT=tcp://IP:PORT.
    if value.is_empty() || (name.ends_with("_PORT") && text.contains("://")) {
        return None;
    }
    let values = match is_list(option) && text.contains(',') {
        true => text.split(',').map(|item| item.trim().into()).collect(),
        false => vec![value],
    };
    Some(Setting::new(option, values, name))
}

pub(super) fn from_file<'a>(server: &'a Command, path: &Path) -> Result<Vec<Setting<'a>>> {
    let (text, file) = (standby_pki::files::read_text(path)?, path.display());
    let table = standby_toml_file::table(&text).map_err(|it| anyhow!("{file}, {it}"))?;
    let mut entries = Vec::from_iter(table.get_ref());
    entries.sort_by_key(|(name, _)| name.span().start);
    let mut settings = Vec::<Setting>::new();
    for (name, value) in entries {
        let line = format!("{file}, line {}", text[..name.span().start].split('\n').count());
        let (name, value) = (name.get_ref().escape_debug().to_string(), value.get_ref());
        ensure!(
            !value.is_table(),
            "{line}: `{name}` is a table: put every option at the top level"
        );
        let option = find(server, &name).with_context(|| line.clone())?;
        ensure!(settings.iter().all(|it| it.option != option), "{line}: `{name}` is given twice");
        let items = match value {
            DeValue::Array(items) if is_list(option) => {
                items.iter().map(|it| it.get_ref()).collect()
            }
            one => vec![one],
        };
        let values = items.into_iter().map(|item| as_typed(option, item, path));
        let values = values.collect::<Result<_>>().with_context(|| format!("{line}: `{name}`"))?;
        settings.push(Setting::new(option, values, line)?);
    }
    Ok(settings)
}

fn find<'a>(server: &'a Command, name: &str) -> Result<&'a Arg> {
    let known = || options(server).filter(|option| key(option) != super::CONFIG);
    let spelt = name.replace('_', "-");
    known().find(|option| key(option) == spelt).with_context(|| {
        let likeness = |known: &&str| strsim::jaro_winkler(known, &spelt.to_lowercase());
        let nearest = known().map(key).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        format!("unknown key `{name}`; the nearest is `{}`", nearest.unwrap_or_default())
    })
}

fn as_typed(option: &Arg, value: &DeValue, file: &Path) -> Result<OsString> {
    let kind = option.get_value_parser().type_id();
    let is_path = kind == TypeId::of::<PathBuf>()
        || option.get_value_names().is_some_and(|names| PATH_NAMES.contains(&names[0].as_str()));
    Ok(match value {
        DeValue::String(text) if is_path && !text.is_empty() && !text.contains("://") => {
            file.parent().unwrap_or(file).join(&**text).into()
        }
        DeValue::String(text) => (&**text).into(),
        _ if is_path || kind == TypeId::of::<String>() => {
            bail!("expected text in quotes, found {}", value.type_str())
        }
        DeValue::Boolean(on) => on.to_string().into(),
        DeValue::Integer(it) => i128::from_str_radix(it.as_str(), it.radix())?.to_string().into(),
        DeValue::Float(number) => number.as_str().into(),
        _ => bail!("expected one value, found {}", value.type_str()),
    })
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

fn is_list(option: &Arg) -> bool {
    matches!(option.get_action(), ArgAction::Append)
}
