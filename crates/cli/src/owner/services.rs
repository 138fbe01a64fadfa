//! `standby service add`: a service is an entry in the signed policy.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use standby_authority::Policy;
use standby_authority_client::Remote;
use standby_bundle::Application;
use standby_meter_cli::times::ZoneArg;
use standby_pki::files;
use standby_proto::{
    AppName, Digest, Secret, UserName, operator::Account, random_bytes, sharing::UTILITY_ROLE,
};
use toml_edit::{DocumentMut, InlineTable, Item, Table, value};
use zeroize::Zeroizing;

use super::{access::Access, erasure::only_app};
use crate::{
    built_in::BuiltIn,
    dev,
    dev_directory::{self, Directory},
};

const USUAL_THRESHOLD: u32 = 5;
const TOTALS: &str = "totals";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Like a user's, and no user's
    #[arg(value_name = "NAME")]
    name: UserName,
    /// For the smart meter: billing, totals or alarms
    #[arg(long)]
    kind: String,
    /// How many households a total needs [default: 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(2..))]
    at_least: Option<u32>,
    /// The period of each total [default: day]
    #[arg(long, value_name = "PERIOD", value_parser = ["hour", "day"])]
    by: Option<String>,
    /// The zone of its days and months, such as Europe/Paris [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = ZoneArg::named)]
    timezone: Option<String>,
    /// A setting for a kind of your own application. May be repeated
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    settings: Vec<(String, String)>,
    /// Its application [default: the one that `standby dev` runs, or the only one in DIR/policy.toml]
    #[arg(long, value_name = "NAME")]
    app: Option<AppName>,
    #[command(flatten)]
    access: Access,
}

/// A charter, but for what is chosen as it is made.
struct Plan {
    app: AppName,
    name: UserName,
    kind: String,
    at_least: u32,
    settings: BTreeMap<String, String>,
}

pub(crate) fn add(args: Args) -> Result<()> {
    let (access, directory) = (&args.access, Directory::at(&args.access.dir));
    let policy = directory.policy().context("this needs the deployment's policy: see --dir")?;
    let is_dev = policy.domain == dev_directory::domain() && directory.has_run();
    let running = is_dev.then(|| directory.application()).transpose()?;
    let app = args
        .app
        .clone()
        .or(running.as_ref().map(|it| it.name.clone()))
        .map_or_else(|| only_app(access), Ok)?;
    let running = running.filter(|running| running.name == app);
    let plan =
        args.plan(running.clone().or_else(|| Some(BuiltIn::named(&app).ok()?.application())), app)?;
    let Plan { name, kind, .. } = &plan;
    if running.is_some() {
        say!("{}", plan.make(access, Some(&directory.users_dir()))?.unwrap_or_default().display());
        note!(
            "The service {name} is made, for {kind}. Users consent with `standby share add {name}`."
        );
        return Ok(());
    }
    plan.make(access, None)?;
    say!("The service {name} is made, for {kind}.");
    note!(
        "Whoever runs it enrols as any user does, beginning with `standby user request {name} --role \
         {UTILITY_ROLE} --domain {}`. The wrappers need --router. Keep the new policy.toml: its \
         secrets open the service's vault.",
        policy.domain
    );
    Ok(())
}

/// For `dev`'s demonstration. Returns the utility's profile, which is below `homes`.
pub(crate) fn add_sample(
    directory: &Directory,
    homes: &Path,
    name: &UserName,
    kind: &str,
) -> Result<PathBuf> {
    let (app, settings) = (directory.application()?.name, BTreeMap::new());
    let plan =
        Plan { app, name: name.clone(), kind: kind.into(), at_least: USUAL_THRESHOLD, settings };
    let access = Access::to(directory.deployment().dir().to_owned());
    Ok(plan.make(&access, Some(homes))?.unwrap_or_default())
}

impl Args {
    /// Nothing of it can be changed later, so it is checked as far as the application is `known`.
    fn plan(&self, known: Option<Application>, app: AppName) -> Result<Plan> {
        let kind = self.kind.trim().to_owned();
        if let Some(Application { service_kinds: kinds, .. }) = &known {
            ensure!(!kinds.is_empty(), "{app} has no services");
            ensure!(
                kinds.contains(&kind),
                "--kind is {kind:?}, and {app} has only {}",
                kinds.join(", ")
            );
        }
        if app.as_str() == "meter" {
            ensure!(
                self.settings.is_empty(),
                "--set is for your own applications: see --by and --timezone"
            );
            ensure!(
                kind == TOTALS || (self.by.is_none() && self.at_least.is_none()),
                "--by and --at-least are only for --kind {TOTALS}"
            );
        }
        let named = [("by", &self.by), ("timezone", &self.timezone)];
        let named =
            named.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value.clone()?)));
        let settings = self.settings.iter().cloned().chain(named).collect();
        Ok(Plan {
            app,
            name: self.name.clone(),
            kind,
            at_least: self.at_least.unwrap_or(USUAL_THRESHOLD),
            settings,
        })
    }
}

impl Plan {
    /// In a `dev` directory, which need not be running, it also writes a profile below `homes`.
    fn make(&self, access: &Access, homes: Option<&Path>) -> Result<Option<PathBuf>> {
        let (Self { app, name, .. }, directory) = (self, Directory::at(&access.dir));
        let _turn = directory.setup_turn()?;
        let (path, policy) = (access.deployment().policy_file(), directory.policy()?);
        let services = &policy
            .apps
            .get(app)
            .with_context(|| format!("the policy has no `apps.{app}`"))?
            .services;
        ensure!(!services.contains_key(name), "there is a service named {name} already");
        ensure!(!directory.users().contains(name), "{name} is a user: choose another name");
        let owner =
            access.deployment().owner_key().context("this needs the owner's key: see --dir")?;
        let remote =
            (homes.is_none() || access.is_given()).then(|| access.with_key(&owner)).transpose()?;
        let epoch = match &remote {
            Some(remote) => self.check_with(remote, &policy)?,
            // An epoch is the authority's time in milliseconds, and `dev`'s clock is this machine's.
            None => standby_authority::now().as_millis() as u64,
        };
        let text = self.add_to(&files::read_text(&path)?, policy.serial + 1, epoch)?;
        let signed = Policy::sign(&text, &owner).context("nothing was made")?;
        // Before the authority hears of the secret, since it accepts no later policy without it.
        files::write_private(&path, &*text)?;
        let profile = homes.map(|homes| dev::enrol_utility(&directory, homes, name)).transpose()?;
        remote.map(|remote| remote.upload(signed)).transpose().with_context(|| {
            format!(
                "{name} is in {}, and not in force until `standby policy upload` succeeds",
                path.display()
            )
        })?;
        Ok(profile)
    }

    /// Returns the store's epoch.
    fn check_with(&self, remote: &Remote, policy: &Policy) -> Result<u64> {
        let (Self { app, name, .. }, summary) = (self, remote.summary()?);
        ensure!(
            summary.policy.is_some_and(|in_force| in_force.serial == policy.serial),
            "policy.toml is not the policy in force: upload it, or put that one back, and run this again"
        );
        let mut certificates =
            remote.find(std::slice::from_ref(name))?.into_values().flat_map(|it| it.certificates);
        let has_head = remote.record(&Account { app: app.clone(), user: name.clone() })?.is_some();
        if has_head || certificates.any(|it| it.role.as_str() != UTILITY_ROLE) {
            bail!("{name} is a user, or was a service before: choose another name");
        }
        summary.epoch.context("the store has not been started: see `standby store --help`")
    }

    fn add_to(&self, policy: &str, serial: u64, epoch: u64) -> Result<Zeroizing<String>> {
        let mut policy: DocumentMut = policy.parse().context("the policy is not TOML")?;
        let decor = policy["serial"].as_value().map(|it| it.decor().clone()).unwrap_or_default();
        policy["serial"] = value(i64::try_from(serial)?);
        policy["serial"].as_value_mut().into_iter().for_each(|it| *it.decor_mut() = decor.clone());
        let app = policy["apps"][self.app.as_str()]
            .as_table_like_mut()
            .context("the application is no table")?;
        let secret = InlineTable::from_iter([("1", Secret::random().expose_hex().as_str())]);
        app.entry("service_secrets").or_insert(value(secret));

        let id = Digest(random_bytes()).to_string();
        let mut entry = InlineTable::from_iter([("kind", &self.kind), ("id", &id)]);
        entry.extend([("at_least", i64::from(self.at_least)), ("epoch", i64::try_from(epoch)?)]);
        entry.insert("settings", InlineTable::from_iter(&self.settings).into());
        let services = app.entry("services").or_insert(Item::Table(Table::new()));
        services[self.name.as_str()] = value(entry);
        Ok(policy.to_string().into())
    }
}

fn setting(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("it must be NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}
