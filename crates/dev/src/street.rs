//! The first run's sample of sharing: five made-up homes, and the total that their utility sees.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use standby_bundle::Application;
use standby_client::{Client, Profile, Secret, Session, UserName};
use standby_meter_client::{MeterSession, Reading};
use standby_owner::{
    Access, Directory,
    registrar::Registrar,
    service::{Plan, USUAL_THRESHOLD},
};
use tokio::task::block_in_place;

const SERVICE: &str = "sample-street";
const KIND: &str = "totals";
/// What each draws, in kW.
const HOMES: [f64; 5] = [0.31, 0.48, 0.27, 0.62, 0.39];
const DAY: i64 = 24 * 3600;

/// Their profiles are apart from `users/`, where a command looks for its user.
pub(crate) struct Street(Directory, PathBuf);

impl Street {
    pub(crate) fn suits(app: &Application) -> bool {
        app.name.as_str() == "meter" && app.service_kinds.iter().any(|kind| kind == KIND)
    }

    pub(crate) fn of(directory: &Directory) -> Self {
        Self(directory.clone(), directory.deployment().dir().join("samples"))
    }

    pub(crate) async fn total(self) -> Result<String> {
        let (Self(directory, homes), service) = (&self, SERVICE.parse::<UserName>()?);
        let plan = Plan {
            app: directory.application()?.name,
            name: service.clone(),
            kind: KIND.into(),
            at_least: USUAL_THRESHOLD,
            settings: Default::default(),
        };
        let access = Access::to(directory.deployment().dir().to_owned());
        let utility = block_in_place(|| plan.make(&access, Some(homes)))?.unwrap_or_default();
        let today = standby_authority::now().as_secs().cast_signed() / DAY * DAY;
        for (number, power) in (1..).zip(HOMES) {
            let home: UserName = format!("sample-home-{number}").parse()?;
            Registrar::below(directory, homes)?.enrol(
                &home,
                &["customer".parse()?],
                &Secret::random(),
            )?;
            let mut session = log_in(&homes.join(home.as_str()).join("customer")).await?;
            session
                .write_readings(&[Reading::at(today - DAY)
                    .with_duration(DAY as u32)
                    .with_power(power)])
                .await?;
            let offer = session.offer(&service).await?;
            session.share(&offer, Some(today - DAY), None).await?;
            let problem = session.shares(true).await?.into_iter().find_map(|share| share.problem);
            session.logout().await?;
            ensure!(problem.is_none(), "{home} could not share: {}", problem.unwrap_or_default());
        }
        let mut session = log_in(&utility).await?;
        session.post::<Value>("/v1/close", &json!({ "to": today })).await?;
        let report: Value = session.get("/v1/report").await?;
        session.logout().await?;
        let total = &report["rows"][0];
        let energy = total["energy"].as_f64().context("the service released no total")?;
        Ok(format!(
            "{} households used {energy:.1} kWh yesterday, which is all that their utility sees",
            total["households"]
        ))
    }
}

async fn log_in(profile: &Path) -> Result<Session> {
    Ok(Client::new(Profile::load(profile)?)?.login().await?)
}
