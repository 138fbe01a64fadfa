//! Enrolment in a `dev` directory, where one person is the owner and every user.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use standby_authority::now;
use standby_authority_client::Remote;
use standby_client::{Profile, Settings};
use standby_pki::{
    Client, Key, Purpose, files,
    issue::{self, Ca, Term},
};
use standby_proto::{Role, Secret, UserName, sharing::UTILITY_ROLE};

use crate::directory::{Directory, domain};

/// Writes a profile for each role of each user. If any is enrolled already, it writes none.
pub fn enrol(directory: &Directory, users: &[UserName]) -> Result<()> {
    directory.prepare(&directory.application()?)?;
    let _turn = directory.setup_turn()?;
    let users_dir = directory.users_dir();
    let mut seen = BTreeSet::new();
    for user in users {
        let dir = users_dir.join(user.as_str());
        ensure!(!dir.exists(), "{user} is already enrolled, with profiles in {}", dir.display());
        ensure!(seen.insert(user), "{user} is named twice");
    }

    let (registrar, roles) = (Registrar::of(directory)?, directory.application()?.roles);
    for user in users {
        registrar.enrol(user, &roles, &Secret::random())?;
    }
    Ok(fs::File::open(&users_dir)?.sync_all()?)
}

/// Writes the profile of whoever runs a service, below `homes`. The caller holds the directory's turn.
pub fn enrol_utility(directory: &Directory, homes: &Path, service: &UserName) -> Result<PathBuf> {
    Registrar::below(directory, homes)?.enrol(
        service,
        &[UTILITY_ROLE.parse()?],
        &Secret::random(),
    )?;
    Ok(homes.join(service.as_str()).join(UTILITY_ROLE))
}

/// Tells the authority of those profiles of `users` here whose roles it has not heard of.
pub fn introduce(directory: &Directory, remote: &Remote, users: &[UserName]) -> Result<()> {
    let known = remote.find(users)?;
    let profiles = users.iter().flat_map(|user| {
        let heard = known.get(user).map_or(&[][..], |it| &it.certificates);
        let all = fs::read_dir(directory.users_dir().join(user.as_str())).into_iter().flatten();
        all.flatten().filter(|dir| heard.iter().all(|it| dir.file_name() != it.role.as_str()))
    });
    let chains = profiles
        .flat_map(|profile| standby_pki::read_chain(&profile.path().join(Profile::CERTIFICATE)));
    Ok(remote.introduce(&Vec::from_iter(
        chains.map(|chain| chain.iter().map(|cert| cert.to_vec().into()).collect()),
    ))?)
}

/// Writes profiles, for a caller that holds the directory's turn.
pub struct Registrar {
    users_dir: PathBuf,
    ca: Ca,
    roots: String,
    simulated_root: Vec<u8>,
    address: String,
    life: Duration,
}

impl Registrar {
    pub fn of(directory: &Directory) -> Result<Self> {
        Self::below(directory, &directory.users_dir())
    }

    pub fn below(directory: &Directory, homes: &Path) -> Result<Self> {
        let deployment = directory.deployment();
        let roots = deployment.trust_dir().join(Purpose::Instances.roots_file());
        Ok(Self {
            users_dir: homes.to_owned(),
            ca: Ca::new(&deployment.client_issuer()?)?,
            roots: files::read_text(&roots)?.to_string(),
            simulated_root: fs::read(deployment.simulated_root_file())
                .context("cannot read the simulator's root")?,
            address: directory.router_address()?,
            life: directory.policy()?.client_certificate_life(),
        })
    }

    pub fn enrol(&self, user: &UserName, roles: &[Role], data_key: &Secret) -> Result<()> {
        self.staged(Path::new(user.as_str()), |dir| {
            roles.iter().try_for_each(|role| {
                self.write_profile(&dir.join(role.as_str()), user, role, data_key)
            })
        })
    }

    pub fn add_role(&self, user: &UserName, role: &Role, data_key: &Secret) -> Result<()> {
        let place = Path::new(user.as_str()).join(role.as_str());
        self.staged(&place, |dir| self.write_profile(dir, user, role, data_key))
    }

    /// Fills a directory under a name that is no user's, until it is whole.
    fn staged(&self, place: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        files::create_private_dir(&self.users_dir)?;
        let staged = tempfile::Builder::new().prefix(".new-").tempdir_in(&self.users_dir)?;
        fill(staged.path())?;
        Ok(fs::rename(staged.keep(), self.users_dir.join(place))?)
    }

    fn write_profile(
        &self,
        dir: &Path,
        user: &UserName,
        role: &Role,
        data_key: &Secret,
    ) -> Result<()> {
        let key = Key::generate();
        let request = issue::request(&key, user, role)?;
        let client = Client::enrolled(user.clone(), role.clone(), now());
        let chain = self.ca.client(&client, &request, Term { now: now(), life: self.life })?;
        let settings = Settings::new(user.clone(), role.clone(), domain(), self.address.clone());
        let profile = Profile::create(dir, settings, &key, data_key)?;
        profile.add_file(Profile::CERTIFICATE, issue::chain_pem(&chain))?;
        profile.add_file(Profile::ROOTS, &self.roots)?;
        Ok(profile.add_file(Profile::SIMULATED_ROOT, &self.simulated_root)?)
    }
}
