//! Enrolment in a `dev` directory, where one person is the owner and every user.

use std::{collections::BTreeSet, fs};

use anyhow::{Context, Result, ensure};
use standby_authority::now;
use standby_client::{Profile, Settings};
use standby_pki::{
    Client, Key, Purpose, files,
    issue::{self, Ca, Term},
};
use standby_proto::{Secret, UserName};

use super::directory::{Directory, domain, roles};

/// Writes a profile for each role of each user. If any is enrolled already, it writes none.
pub(crate) fn enrol(directory: &Directory, users: &[UserName]) -> Result<()> {
    let deployment = directory.prepare()?;
    let _turn = directory.setup_turn()?;
    let users_dir = directory.users_dir();
    let mut seen = BTreeSet::new();
    for user in users {
        let dir = users_dir.join(user.as_str());
        ensure!(!dir.exists(), "{user} is already enrolled, with profiles in {}", dir.display());
        ensure!(seen.insert(user), "{user} is named twice");
    }

    let ca = Ca::new(&deployment.client_issuer()?)?;
    let roots = files::read_text(&deployment.trust_dir().join(Purpose::Instances.roots_file()))?;
    let simulated_root =
        fs::read(deployment.simulated_root_file()).context("cannot read the simulator's root")?;
    let (address, life) =
        (directory.router_address()?, directory.policy()?.client_certificate_life());
    files::create_private_dir(&users_dir)?;
    for user in users {
        // Under a name that is no user's until it is whole.
        let staged = tempfile::Builder::new().prefix(".new-").tempdir_in(&users_dir)?;
        let data_key = Secret::random();
        for role in roles() {
            let key = Key::generate();
            let request = issue::request(&key, user, &role)?;
            let client = Client::enrolled(user.clone(), role.clone(), now());
            let chain = ca.client(&client, &request, Term { now: now(), life })?;
            let dir = staged.path().join(role.as_str());
            let settings = Settings::new(user.clone(), role, domain(), address.clone());
            let profile = Profile::create(&dir, settings, &key, &data_key)?;
            profile.add_file(Profile::CERTIFICATE, issue::chain_pem(&chain))?;
            profile.add_file(Profile::ROOTS, &roots)?;
            profile.add_file(Profile::SIMULATED_ROOT, &simulated_root)?;
        }
        fs::rename(staged.keep(), users_dir.join(user.as_str()))?;
    }
    Ok(fs::File::open(&users_dir)?.sync_all()?)
}
