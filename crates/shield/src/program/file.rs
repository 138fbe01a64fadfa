//! The file's keys, as they were written and where.

use std::collections::BTreeMap;

use serde::Deserialize;
use standby_proto::{AppName, Role};
use toml::Spanned;

pub(super) type Text = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    pub(super) app: AppName,
    pub(super) roles: Option<Spanned<Vec<Role>>>,
    pub(super) tls: Option<Spanned<Tls>>,
    pub(super) files: Option<Files>,
    #[serde(default)]
    pub(super) alpn: Vec<Text>,
    pub(super) program: Main,
    #[serde(default)]
    pub(super) ready: Ready,
    #[serde(default)]
    pub(super) session: Session,
    pub(super) provision: Option<Command>,
    pub(super) deprovision: Option<Command>,
    pub(super) compaction: Option<Compaction>,
}

/// Where a user's files are kept.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Files {
    Plain,
    Vault,
}

/// Who ends TLS.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Tls {
    Shield,
    Program,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Start {
    InPool,
    AfterProvision,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Main {
    pub(super) command: Spanned<Vec<Text>>,
    #[serde(default)]
    pub(super) env: BTreeMap<String, Text>,
    pub(super) stdin: Option<Text>,
    pub(super) start: Option<Spanned<Start>>,
    pub(super) stop_timeout: Option<Text>,
    pub(super) include: Option<Spanned<Vec<Text>>>,
    pub(super) max_data: Option<Text>,
    pub(super) threads: Option<Spanned<u16>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Compaction {
    pub(super) send: Text,
    #[serde(default)]
    pub(super) remove: Vec<Text>,
    pub(super) rename: Spanned<BTreeMap<Text, Text>>,
    #[serde(default)]
    pub(super) write: BTreeMap<Text, String>,
    pub(super) timeout: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Command {
    pub(super) command: Spanned<Vec<Text>>,
    #[serde(default)]
    pub(super) env: BTreeMap<String, Text>,
    pub(super) stdin: Option<Text>,
    pub(super) timeout: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Ready {
    pub(super) pattern: Option<Text>,
    pub(super) timeout: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Session {
    pub(super) login: Option<Text>,
    pub(super) logout: Option<Text>,
    pub(super) idle: Option<Text>,
}
