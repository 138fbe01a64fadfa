//! `standby load`.

mod sharing;

use std::{
    fs,
    path::{Path, PathBuf},
    pin::pin,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use humantime::parse_duration;
use indicatif::{ProgressBar, ProgressStyle};
use standby_client::{Profile, UserName};
use standby_load::{Control, Latencies, Load, Operation, Report, Work, Workload};

use crate::{output, shutdown::Shutdown};

/// How many sessions prepare or verify at once.
const AT_ONCE: usize = 8;
const LOGOUT_TIMEOUT: Duration = Duration::from_secs(10);
const COLUMNS: [&str; 8] =
    ["operation", "count", "p50_ms", "p95_ms", "p99_ms", "max_ms", "retries", "failed"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Holds USER/customer and USER/meter for each user. The readings that a load writes stay in their accounts
    #[arg(value_name = "PROFILES", default_value = ".standby/users")]
    profiles: PathBuf,
    /// Whom to simulate
    #[arg(long = "as", value_name = "ROLE", default_value = "customers")]
    role: Role,
    /// Use the first N users, by name [default: all]
    #[arg(long, value_name = "N")]
    users: Option<usize>,
    /// The share of customers who are logged in, or of meters that push in each interval
    #[arg(long, value_name = "RATIO", default_value_t = 0.5)]
    active: f64,
    /// How long the load lasts, apart from its ramp
    #[arg(long, value_name = "D", default_value = "10s", value_parser = parse_duration)]
    duration: Duration,
    /// The time between a customer's requests, or between rounds of pushes
    #[arg(long, value_name = "D", default_value = "1s", value_parser = parse_duration)]
    interval: Duration,
    /// The share of a customer's requests that are WRITE and not QUERY_AVG
    #[arg(long, value_name = "RATIO", default_value_t = 0.1)]
    write_ratio: f64,
    /// How long a customer stays before another takes over
    #[arg(long, value_name = "D", default_value = "10s", value_parser = parse_duration)]
    session: Duration,
    /// The hours of 15-second readings in a meter's push
    #[arg(long, value_name = "N", default_value_t = 1)]
    hours: u32,
    /// The time over which the first logins are spread [default: a session, or the meters'
    /// interval, but no more than the duration]
    #[arg(long, value_name = "D", value_parser = parse_duration)]
    ramp: Option<Duration>,
    /// Have every user share all their readings with this service, from now on. May be repeated
    #[arg(long = "share", value_name = "SERVICE")]
    services: Vec<UserName>,
    /// Print CSV
    #[arg(long)]
    csv: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Role {
    #[value(alias = "customer")]
    Customers,
    #[value(alias = "meter")]
    Meters,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let mut shutdown = Shutdown::listen()?;
    let users = find_users(&args.profiles, args.users)?;
    let visits = args.workload(users.len()).visits()?;
    // Turns go to the users in order.
    let users = &users[..users.len().min(visits.len())];
    let load = Load::new(users)?;
    let control = load.control();

    let mut timed = Report::default();
    let interrupted = {
        let mut steps = pin!(async {
            let prepare = load.prepare(0..users.len(), AT_ONCE);
            judge(&with_progress("Preparing", users.len(), &control, prepare).await)
                .context("cannot prepare the users")?;
            sharing::begin(users, &args.services).await?;
            timed = with_progress("Running", visits.len(), &control, load.run(&visits)).await;
            print(&timed, args.csv);
            let found = with_progress("Verifying", users.len(), &control, load.verify(AT_ONCE));
            judge(&found.await).context("on reading back what was written")?;
            sharing::check_delivered(users, &args.services).await
        });
        match shutdown.unless_requested(&mut steps).await {
            Some(result) => result.map(|()| false)?,
            None => {
                note!("Logging out. Signal again to stop now");
                control.stop();
                shutdown.unless_requested(tokio::time::timeout(LOGOUT_TIMEOUT, steps)).await;
                true
            }
        }
    };
    judge(&timed)?;
    ensure!(!interrupted, "interrupted, so what was written has not all been read back");
    note!("Every answer was right, and every acknowledged write was read back.");
    Ok(())
}

impl Args {
    fn workload(&self, users: usize) -> Workload {
        let Self { active, duration, interval, write_ratio, hours, .. } = *self;
        let (turn, work) = match self.role {
            Role::Customers => (self.session, Work::Customer { interval, write_ratio }),
            Role::Meters => (interval, Work::Meter { hours }),
        };
        let ramp = self.ramp.unwrap_or(turn.min(duration));
        Workload { users, active, ramp, duration, turn, work }
    }
}

fn find_users(dir: &Path, wanted: Option<usize>) -> Result<Vec<PathBuf>> {
    let is_user = |path: &PathBuf| {
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes()[0] == b'.');
        !is_hidden && path.join("customer").join(Profile::SETTINGS).exists()
    };
    let remedy = "name a directory of users' profiles, or enrol some with `standby user add`";
    let entries = match fs::read_dir(dir) {
        Ok(entries) => entries,
        Err(error) => bail!("cannot read {}: {error}: {remedy}", dir.display()),
    };
    let mut users: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(is_user).collect();
    ensure!(!users.is_empty(), "{} holds no USER/customer: {remedy}", dir.display());
    let (found, wanted) = (users.len(), wanted.unwrap_or(users.len()));
    ensure!(wanted <= found, "--users is {wanted}, but {} holds {found}", dir.display());
    users.sort();
    users.truncate(wanted);
    Ok(users)
}

async fn with_progress(
    step: &'static str,
    sessions: usize,
    control: &Control,
    work: impl Future<Output = Report>,
) -> Report {
    let style = ProgressStyle::with_template("{msg:9} {wide_bar} {pos}/{len} sessions, {elapsed}");
    let bar = ProgressBar::new(sessions as u64).with_message(step);
    bar.set_style(style.expect("the template is valid"));
    if bar.is_hidden() {
        note!("{step}: {}", output::counted(sessions as u64, "session"));
    }
    let (before, mut work) = (control.sessions(), pin!(work));
    loop {
        if let Ok(report) = tokio::time::timeout(Duration::from_millis(100), &mut work).await {
            bar.finish_and_clear();
            return report;
        }
        bar.set_position(control.sessions() - before);
    }
}

fn print(report: &Report, csv: bool) {
    let row = |&operation: &Operation| {
        let times: Latencies = report.of(operation).collect();
        let [p50, p95, p99, max] = [50, 95, 99, 100].map(|at| format!("{:.2}", times.millis(at)));
        let retries = report.of(operation).map(|sample| sample.retries as usize).sum();
        let failed = report.of(operation).filter(|sample| sample.failed).count();
        let [count, retries, failed] = [times.count(), retries, failed].map(|n| n.to_string());
        (times.count() > 0)
            .then(|| [operation.to_string(), count, p50, p95, p99, max, retries, failed])
    };
    let rows = Operation::ALL.iter().filter_map(row);
    if csv {
        say!("{}", COLUMNS.join(","));
        rows.for_each(|row| say!("{}", row.join(",")));
    } else {
        output::table(COLUMNS, rows);
    }
}

fn judge(report: &Report) -> Result<()> {
    ensure!(
        report.is_clean(),
        "failed operations: {}, wrong answers: {}; {}",
        report.failed(),
        report.wrong,
        output::printable(&report.causes.join("; "))
    );
    Ok(())
}
