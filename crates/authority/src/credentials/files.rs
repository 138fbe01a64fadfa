//! The `authority` directory of a deployment.

use std::{fs, path::Path};

use standby_attest::Collateral;
use standby_pki::{Error, Purpose, Roots, files::read_text, issue::Identity};
use standby_proto::Secret;

use super::Kit;

pub(crate) const OWNER_KEY: &str = "owner.der";
pub(crate) const SIMULATED_ROOT: &str = "simulated-root.der";
pub(crate) const SIMULATED_COLLATERAL: &str = "simulated-collateral.json";
pub(crate) const STATE_FILE: &str = "state.db";
pub(crate) const STATE_KEY: &str = "state.key";

pub(crate) fn online_file(purpose: Purpose) -> String {
    format!("online-{}.pem", purpose.name())
}

pub(crate) fn kit(dir: &Path) -> Result<Kit, Error> {
    let owner = dir.join(OWNER_KEY);
    if owner.try_exists().is_ok_and(|exists| !exists) {
        return Err(Error::in_file(dir)(
            "is not the `authority` directory that `standby init` makes",
        ));
    }
    Ok(Kit {
        online: for_each_purpose(|it| Ok(Identity::read(&dir.join(online_file(it)))?.to_pem()))?,
        roots: roots(dir)?,
        owner: fs::read(&owner).map_err(Error::in_file(&owner))?,
        state_key: state_key(dir).ok(),
        simulator: simulator(dir)?,
    })
}

pub(crate) fn for_each_purpose(
    make: impl Fn(Purpose) -> Result<String, Error>,
) -> Result<[String; 3], Error> {
    let [authority, instances, clients] = Purpose::ALL.map(make);
    Ok([authority?, instances?, clients?])
}

pub(crate) fn roots(dir: &Path) -> Result<[String; 3], Error> {
    for_each_purpose(|purpose| {
        Roots::of(purpose, dir)?;
        Ok(read_text(&dir.join(purpose.roots_file()))?.to_string())
    })
}

pub(crate) fn simulator(dir: &Path) -> Result<Option<(Vec<u8>, String)>, Error> {
    let (root, path) = (dir.join(SIMULATED_ROOT), dir.join(SIMULATED_COLLATERAL));
    if !root.exists() {
        return Ok(None);
    }
    let collateral = Collateral::from_json(&read_text(&path)?).map_err(Error::in_file(&path))?;
    Ok(Some((fs::read(&root).map_err(Error::in_file(&root))?, collateral.to_json())))
}

pub(crate) fn state_key(dir: &Path) -> Result<Secret, Error> {
    let path = dir.join(STATE_KEY);
    if !path.exists() {
        return Err(Error::in_file(&path)("is missing: `standby roots issue` provides it"));
    }
    read_text(&path)?.trim().parse().map_err(Error::in_file(&path))
}
