//! The client's own check of an instance's quote, which keeps its key from the owner too.

use std::{sync::Mutex, time::UNIX_EPOCH};

use http::Method;
use standby_attest::{
    AcceptedEnclave, Collateral, Genuine, Manufacturer, Refusal, Rules, quote_for_key,
};
use standby_proto::Digest;

use crate::{
    Error, Profile,
    connection::{Call, Connection, NO_BODY, whole},
};

pub(crate) struct Pins {
    rules: Rules,
    manufacturer: Manufacturer,
    /// The certificate that passed last, which the rest of its session's connections will show.
    passed: Mutex<Option<Digest>>,
}

impl Pins {
    pub(crate) fn of(profile: &Profile) -> Result<Option<Self>, Error> {
        let settings = profile.settings();
        let Some(measurements) = &settings.measurements else { return Ok(None) };
        let manufacturer = manufacturer(profile)?;
        let rules = Rules {
            enclaves: measurements.iter().copied().map(AcceptedEnclave::measured).collect(),
            statuses: settings.statuses.clone(),
            advisories: settings.advisories.clone(),
            debug: false,
        };
        Ok(Some(Self { rules, manufacturer, passed: Mutex::default() }))
    }

    pub(crate) async fn check(&self, connection: &mut Connection) -> Result<(), Error> {
        let certificate = Some(Digest::of(&connection.certificate));
        if self.passed.lock().is_ok_and(|passed| *passed == certificate) {
            return Ok(());
        }
        let genuine = verify(&self.manufacturer, connection).await?;
        // It must also be of pinned code, on a platform in an accepted condition.
        self.rules.check(&genuine).map_err(refused)?;
        if let Ok(mut passed) = self.passed.lock() {
            *passed = certificate;
        }
        Ok(())
    }
}

pub(crate) fn manufacturer(profile: &Profile) -> Result<Manufacturer, Error> {
    let root = profile.file(Profile::SIMULATED_ROOT);
    Ok(match root.exists() {
        true => Manufacturer::Simulated(
            std::fs::read(&root).map_err(standby_pki::Error::in_file(&root))?,
        ),
        false => Manufacturer::Intel,
    })
}

pub(crate) async fn verify(
    manufacturer: &Manufacturer,
    connection: &mut Connection,
) -> Result<Genuine, Error> {
    // 1. The quote vouches for the key that the handshake proved.
    let (evidence, key) = standby_pki::issue::evidence_in(&connection.certificate)
        .map_err(|error| Error::Attestation(error.to_string()))?;
    let quote = quote_for_key(evidence, key).map_err(refused)?;
    // 2. It is genuine. The collateral is signed, so it may come from the instance itself.
    let call = Call::new(&Method::GET, "/v1/attestation", &NO_BODY);
    let collateral = whole(connection.send(call, None).await?).await?;
    let collateral =
        Collateral::from_json(&String::from_utf8_lossy(&collateral)).map_err(refused)?;
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    manufacturer.verify(&quote, &collateral, now).map_err(refused)
}

/// A refusal's own words are about the owner's policy, and a user has only the profile.
fn refused(refusal: Refusal) -> Error {
    Error::Attestation(match refusal {
        Refusal::Measurement(found) => {
            format!("its measurement is {found}, which `measurements` lacks")
        }
        Refusal::Simulated => "it is simulated, and no hardware protects it".to_owned(),
        Refusal::Debug => "it is a debug enclave, open to its host".to_owned(),
        refusal => refusal.to_string(),
    })
}
