//! alice's sample session, through the router like any other.

use std::{f64::consts::TAU, time::Instant};

use anyhow::Result;
use serde_json::{Value, json};
use standby_bundle::Application;
use standby_client::{Client, Profile, Session};
use standby_meter_client::{Alarm, Direction, MeterSession, Metric, Reading, Selection};
use standby_owner::{Directory, registrar::enrol};
use standby_proto::{AppName, UserName};
use standby_terminal::output::shell_word;

use crate::street::Street;

const DAY: i64 = 24 * 3600;
const INTERVAL: u32 = 15;

const METER_CALLS: &str = r#"api $URL/metrics -d '[{"timestamp":1700000000,"power":1.5,"impedance":35.2,"tension":230.1}]'
  api $URL/alarms -d '[{"metric":"power","threshold":5.0}]'
  api $URL/metrics/average"#;
const SQL_CALLS: &str = r#"api $URL/sql -H 'Idempotency-Key: first' -d '{"statements":[{"sql":"CREATE TABLE IF NOT EXISTS greetings (body TEXT)"},{"sql":"INSERT INTO greetings VALUES (?)","args":["hello"]}]}'
  api $URL/sql -d '{"statements":[{"sql":"SELECT * FROM greetings"}]}'"#;
const ANY_CALLS: &str = "api $URL/keys";

pub(crate) struct Demo {
    dir: std::path::PathBuf,
    app: AppName,
    /// Later runs only read, since by then alice may hold real readings.
    is_first: bool,
    street: Option<Street>,
}

impl Demo {
    pub(crate) fn prepare(
        directory: &Directory,
        app: &Application,
        has_room: bool,
    ) -> Result<Self> {
        let alice: UserName = "alice".parse()?;
        let is_first = !directory.users().contains(&alice);
        if is_first {
            enrol(directory, std::slice::from_ref(&alice))?;
        }
        Ok(Self {
            dir: directory.profile_dir(&alice, app.own_role()),
            app: app.name.clone(),
            is_first,
            street: (is_first && has_room && Street::suits(app)).then(|| Street::of(directory)),
        })
    }

    /// For an unmodified program, whose protocol only its own client knows.
    pub(crate) fn introduce(self) -> Result<()> {
        let profile = Profile::load(&self.dir)?;
        say!("\nalice is enrolled. Have {}'s own client connect with TLS:", self.app);
        say!("  address      {}", profile.settings().address);
        say!("  server name  {}", profile.host());
        say!("  files        ca.pem, cert.pem and key.pem in {}", self.dir.display());
        Ok(())
    }

    pub(crate) async fn run(self) -> Result<()> {
        let client = Client::new(Profile::load(&self.dir)?)?;
        say!("\nA sample session for alice:");
        let mut last = Instant::now();
        let mut step = |name: &str, result: &str| {
            let taken = std::mem::replace(&mut last, Instant::now()).elapsed();
            say!("  {name:<9}{:>6.1} ms  {result}", taken.as_secs_f64() * 1000.0);
        };
        let mut session = client.login().await?;
        step("login", "a ready instance is now hers alone");
        let calls = match self.app.as_str() {
            "meter" => self.meter(&mut session, &mut step).await.map(|()| METER_CALLS)?,
            "sql" => sql(&mut session, &mut step).await.map(|()| SQL_CALLS)?,
            _ => ANY_CALLS,
        };
        session.logout().await?;
        step("logout", "her keys are gone from memory");
        if let Some(street) = self.street {
            say!("\nFive sample homes then share their energy with a service:");
            step("total", &street.total().await?);
        }
        print_curl_lines(client.profile(), calls);
        Ok(())
    }

    async fn meter(&self, session: &mut Session, mut step: impl FnMut(&str, &str)) -> Result<()> {
        if self.is_first {
            let readings = yesterday();
            session.write_readings(&readings).await?;
            step("readings", &format!("wrote a generated day, {} readings", readings.len()));
            let alarm = Alarm::new(Metric::Power, Direction::Above, 5.0);
            session.write_alarms(&[alarm]).await?;
            step("alarm", "power above 5 kW");
        }
        let average = session.average(&Selection::default()).await?;
        step("average", &standby_meter_cli::average::describe(&average));
        Ok(())
    }
}

/// Only reads, so that her database starts empty.
async fn sql(session: &mut Session, mut step: impl FnMut(&str, &str)) -> Result<()> {
    let query = json!({ "statements": [{ "sql": "SELECT sqlite_version()" }] });
    let reply: Value = session.post("/v1/sql", &query).await?;
    let version = reply["results"][0]["rows"][0][0].as_str().unwrap_or_default();
    step("query", &format!("she has SQLite {version} to herself: see `standby sql --help`"));
    Ok(())
}

/// A household with a morning and an evening peak.
fn yesterday() -> Vec<Reading> {
    let start = (standby_authority::now().as_secs() as i64 / DAY - 1) * DAY;
    let reading = |second: i64| {
        let hour = second as f64 / 3600.0;
        let peak = |at: f64, width: f64| (-((hour - at) / width).powi(2)).exp();
        let power = 0.25 + 1.2 * peak(7.5, 1.0) + 2.4 * peak(19.0, 1.8) + 0.05 * (hour * TAU).sin();
        let tension = 232.0 - 1.5 * power;
        Reading::at(start + second)
            .with_duration(INTERVAL)
            .with_power(power)
            .with_impedance(tension * tension / (power * 1000.0))
            .with_tension(tension)
    };
    (0..DAY).step_by(INTERVAL as usize).map(reading).collect()
}

fn print_curl_lines(profile: &Profile, calls: &str) {
    let dir = std::path::absolute(profile.dir()).unwrap_or_else(|_| profile.dir().to_owned());
    let (host, address) = (profile.host(), &profile.settings().address);
    let (ip, port) = address.rsplit_once(':').unwrap_or_default();
    say!(
        r#"
The same with curl, in another terminal:
  P={dir}; URL=https://{host}:{port}/v1
  api() {{ curl -sS --resolve {resolve} --cacert "$P/ca.pem" --cert "$P/cert.pem" --key "$P/key.pem" -H "Authorization: Bearer $TOKEN" "$@"; }}
  TOKEN=$(printf '{{"key":"%s"}}' "$(cat "$P/data.key")" | api $URL/login -d @- | cut -d'"' -f4)
  {calls}
  api $URL/logout -X POST"#,
        dir = shell_word(&dir.to_string_lossy()),
        resolve = shell_word(&format!("{host}:{port}:{ip}")),
    );
}
