//! `standby service add`.

use anyhow::{Context, Result, ensure};
use standby_bundle::Application;
use standby_launch::BuiltIn;
use standby_meter_cli::times::ZoneArg;
use standby_owner::{
    Access, Directory,
    directory::domain,
    service::{Plan, USUAL_THRESHOLD},
};
use standby_proto::{AppName, UserName, sharing::UTILITY_ROLE};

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

pub(crate) fn add(args: Args) -> Result<()> {
    let (access, directory) = (&args.access, Directory::at(&args.access.dir));
    let policy = directory.policy().context("this needs the deployment's policy: see --dir")?;
    let is_dev = policy.domain == domain() && directory.has_run();
    let running = is_dev.then(|| directory.application()).transpose()?;
    let app = args
        .app
        .clone()
        .or(running.as_ref().map(|it| it.name.clone()))
        .map_or_else(|| access.only_app(), Ok)?;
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

fn setting(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("it must be NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}
