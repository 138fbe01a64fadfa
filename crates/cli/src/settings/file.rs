//! The file that `--config` names: one key for each option.

use std::{
    any::TypeId,
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Arg, Command};
use toml::de::DeValue;

use super::setting::{Setting, is_list, is_switch, key, options};

/// An option with one of these in its help takes a path, whatever its type.
const PATH_NAMES: [&str; 4] = ["DIR", "FILE", "LOCATION", "PATH"];

pub(super) fn read<'a>(server: &'a Command, path: &Path) -> Result<Vec<Setting<'a>>> {
    let text = standby_pki::files::read_text(path)?;
    let line_at = |offset: usize| {
        let number = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        format!("{}, line {number}", path.display())
    };
    let table =
        standby_toml_file::table(&text).map_err(|it| anyhow!("{}, {it}", path.display()))?;
    let mut entries: Vec<_> = table.get_ref().iter().collect();
    entries.sort_by_key(|(name, _)| name.span().start);

    let mut settings = Vec::<Setting>::new();
    for (name, value) in entries {
        let (line, name, value) = (line_at(name.span().start), name.get_ref(), value.get_ref());
        let name = name.escape_debug().to_string();
        ensure!(
            !value.is_table(),
            "{line}: `{name}` is a table: put every option at the top level"
        );
        let option = find(server, &name).with_context(|| line.clone())?;
        let place = format!("{line}: `{name}`");
        ensure!(settings.iter().all(|other| other.option != option), "{place} is given twice");
        let items = match value {
            DeValue::Array(items) if is_list(option) => {
                items.iter().map(|item| item.get_ref()).collect()
            }
            one => vec![one],
        };
        let values = items.into_iter().map(|item| as_flag(option, item, path));
        let values = values.collect::<Result<_>>().with_context(|| place.clone())?;
        settings.push(Setting::checked(option, values, place)?);
    }
    Ok(settings)
}

fn find<'a>(server: &'a Command, name: &str) -> Result<&'a Arg> {
    let known = || options(server).filter(|option| key(option) != "config");
    let spelt = name.replace('_', "-");
    known().find(|option| key(option) == spelt).with_context(|| {
        let likeness = |known: &&str| strsim::jaro_winkler(known, &spelt.to_lowercase());
        let nearest = known().map(key).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        format!("unknown key `{name}`; the nearest is `{}`", nearest.unwrap_or_default())
    })
}

/// The value as it would be typed after its flag.
fn as_flag(option: &Arg, value: &DeValue, file: &Path) -> Result<OsString> {
    let kind = option.get_value_parser().type_id();
    let is_path = kind == TypeId::of::<PathBuf>()
        || option.get_value_names().is_some_and(|names| PATH_NAMES.contains(&names[0].as_str()));
    let is_text = is_path || kind == TypeId::of::<String>();
    Ok(match value {
        DeValue::Boolean(on) if is_switch(option) => on.to_string().into(),
        _ if is_switch(option) => bail!("expected true or false, found {}", value.type_str()),
        DeValue::String(text) if is_path && !text.is_empty() && !text.contains("://") => {
            file.parent().unwrap_or(file).join(&**text).into()
        }
        DeValue::String(text) => (&**text).into(),
        DeValue::Integer(number) if !is_text => {
            i128::from_str_radix(number.as_str(), number.radix())?.to_string().into()
        }
        DeValue::Float(number) if !is_text => number.as_str().into(),
        _ if is_text => bail!("expected text in quotes, found {}", value.type_str()),
        _ => bail!("expected a number or text in quotes, found {}", value.type_str()),
    })
}
