//! The files of a deployment, which the owner makes offline.
//!
//! | Path | Goes to |
//! |---|---|
//! | `owner/`, `policy.toml` | nobody: the owner's key, the roots' keys and the vaults' secrets |
//! | `authority/` | the authority |
//! | `operator/` | whoever enrols users and tends leases |
//! | `trust/` | everybody: the root certificates |
//! | `simulator/` | the wrappers, in simulation mode |

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use standby_attest::{Collateral, Manufacturer, SimulatedPlatform, TcbStatus};
use standby_pki::{
    Key, Purpose,
    files::{create_private_dir, write_private, write_public},
    issue::{Ca, Identity, Term, chain_pem, key_pem},
};
use standby_proto::{AppName, Domain, Secret};

use crate::{
    Error, Kit, Platform,
    credentials::{files as credentials, verifier},
};

const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
const ROOT_LIFE: Duration = YEAR.saturating_mul(30);
const KEY_FILE: &str = "key.pem";

#[derive(Debug, Clone)]
pub struct Deployment(PathBuf);

impl Deployment {
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self(dir.into())
    }

    pub fn dir(&self) -> &Path {
        &self.0
    }

    pub fn policy_file(&self) -> PathBuf {
        self.0.join("policy.toml")
    }

    pub fn authority_dir(&self) -> PathBuf {
        self.0.join("authority")
    }

    pub fn trust_dir(&self) -> PathBuf {
        self.0.join("trust")
    }

    pub fn quoter_file(&self) -> PathBuf {
        self.simulator_dir().join("quoter")
    }

    /// What a client needs in order to check simulated quotes.
    pub fn simulated_root_file(&self) -> PathBuf {
        self.simulator_dir().join(credentials::SIMULATED_ROOT)
    }

    pub fn owner_key(&self) -> Result<Key, Error> {
        Ok(Key::read(&self.owner_dir().join(KEY_FILE))?)
    }

    pub fn operator_key(&self) -> Result<Key, Error> {
        Ok(Key::read(&self.0.join("operator").join(KEY_FILE))?)
    }

    /// The intermediate that signs clients' certificates.
    pub fn client_issuer(&self) -> Result<Identity, Error> {
        Ok(Identity::read(&self.authority_dir().join(credentials::online_file(Purpose::Clients)))?)
    }

    /// Whether the authority's directory holds its keys.
    pub fn is_provisioned(&self) -> bool {
        self.authority_dir().join(credentials::OWNER_KEY).exists()
    }

    /// Makes every key and a first policy, which accepts no enclave yet.
    pub fn create(
        &self,
        domain: &Domain,
        app: &AppName,
        platform: Platform,
        now: Duration,
    ) -> Result<(), Error> {
        // The policy is written last, so without it a crashed attempt has issued nothing. But an
        // authority that has run means that the policy was only moved away.
        for used in [
            self.policy_file(),
            self.authority_dir().join(credentials::STATE_FILE),
            self.made_file(),
        ] {
            if used.exists() {
                return Err(Error::Invalid(format!(
                    "{} already holds a deployment's keys ({} exists): choose another directory",
                    self.0.display(),
                    used.display()
                )));
            }
        }
        let operator = Key::generate();
        for (dir, key) in
            [(self.owner_dir(), &Key::generate()), (self.0.join("operator"), &operator)]
        {
            create_private_dir(&dir)?;
            write_private(&dir.join(KEY_FILE), key_pem(key))?;
        }
        if platform == Platform::Simulated {
            self.create_simulator()?;
        }
        self.write_roots(1, now)?;
        self.publish_roots()?;
        self.provision(1, now)?;
        write_private(&self.policy_file(), first_policy(domain, app, platform, &operator))?;
        Ok(write_private(&self.made_file(), format!("{}\n", now.as_secs()))?)
    }

    /// The generations of roots that are trusted, oldest first.
    pub fn generations(&self) -> Result<Vec<u32>, Error> {
        let dir = self.owner_dir();
        let entries = fs::read_dir(&dir).map_err(standby_pki::Error::in_file(&dir))?;
        let generation =
            |name: &str| name.strip_prefix("clients-")?.strip_suffix(".pem")?.parse().ok();
        let mut generations: Vec<u32> =
            entries.filter_map(|entry| generation(entry.ok()?.file_name().to_str()?)).collect();
        generations.sort_unstable();
        Ok(generations)
    }

    /// Adds a generation of roots beside the others. Nothing is issued under it until it is
    /// provisioned.
    pub fn add_roots(&self, now: Duration) -> Result<u32, Error> {
        let generation = self.generations()?.last().map_or(1, |last| last + 1);
        self.write_roots(generation, now)?;
        self.publish_roots()?;
        Ok(generation)
    }

    /// Gives the authority a new identity and new intermediates, under one generation of roots.
    pub fn provision(&self, generation: u32, now: Duration) -> Result<(), Error> {
        self.expect_generation(generation)?;
        let dir = self.authority_dir();
        create_private_dir(&dir)?;
        let simulated = self.simulator_dir().exists();
        let term = Term { now, life: self.online_life() };
        for purpose in Purpose::ALL {
            let root = Ca::new(&Identity::read(&self.root_file(purpose, generation))?)?;
            root.online(purpose, None, term)?
                .write(&dir.join(credentials::online_file(purpose)))?;
            copy(&self.trust_dir(), &dir, &purpose.roots_file())?;
        }
        if simulated {
            copy(&self.simulator_dir(), &dir, credentials::SIMULATED_ROOT)?;
            copy(&self.simulator_dir(), &dir, credentials::SIMULATED_COLLATERAL)?;
        }
        self.provide_state_key()?;
        write_private(&self.provisioned_file(), format!("{generation}\n"))?;
        Ok(write_public(&dir.join(credentials::OWNER_KEY), self.owner_key()?.public())?)
    }

    /// New online keys for one group, which are written nowhere. Those that let it serve last for
    /// `life`. The issuer of clients' certificates lasts longer, since none of those outlasts it.
    pub fn kit(
        &self,
        group: standby_proto::Digest,
        now: Duration,
        life: Duration,
    ) -> Result<Kit, Error> {
        let generation = self.provisioned()?;
        let online = credentials::for_each_purpose(|purpose| {
            let life =
                if purpose == Purpose::Clients { life.max(self.online_life()) } else { life };
            let root = Ca::new(&Identity::read(&self.root_file(purpose, generation))?)?;
            Ok(root.online(purpose, Some(group), Term { now, life })?.to_pem())
        })?;
        Ok(Kit {
            online,
            roots: credentials::roots(&self.trust_dir())?,
            owner: self.owner_key()?.public().to_vec(),
            state_key: Some(self.state_key()?),
            simulator: credentials::simulator(&self.simulator_dir())?,
        })
    }

    /// What checks a simulated quote.
    pub fn simulator(&self) -> Result<Option<(Manufacturer, Arc<Collateral>)>, Error> {
        Ok(credentials::simulator(&self.simulator_dir())?.as_ref().map(verifier).transpose()?)
    }

    /// The owner's copy.
    pub fn state_key(&self) -> Result<Secret, Error> {
        Ok(credentials::state_key(&self.owner_dir())?)
    }

    pub fn id(&self) -> Result<standby_proto::Digest, Error> {
        Ok(crate::credentials::deployment_id(&self.state_key()?))
    }

    fn online_life(&self) -> Duration {
        if self.simulator_dir().exists() { ROOT_LIFE } else { YEAR * 10 }
    }

    /// The generation under which the authority was last provisioned.
    pub fn provisioned(&self) -> Result<u32, Error> {
        let path = self.provisioned_file();
        let text = standby_pki::files::read_text(&path)?;
        Ok(text.trim().parse().map_err(standby_pki::Error::in_file(&path))?)
    }

    /// Stops trusting a generation. Its keys are kept, renamed, in case that was too soon.
    pub fn retire_roots(&self, generation: u32) -> Result<(), Error> {
        self.expect_generation(generation)?;
        if self.provisioned()? == generation {
            let cause = "the authority issues under that generation: switch to another first";
            return Err(Error::Invalid(cause.into()));
        }
        for purpose in Purpose::ALL.into_iter().rev() {
            let path = self.root_file(purpose, generation);
            fs::rename(&path, path.with_extension("retired"))
                .map_err(standby_pki::Error::in_file(&path))?;
        }
        self.publish_roots()
    }

    /// Made once, since etcd's values open with no other. The owner keeps a copy.
    fn provide_state_key(&self) -> Result<(), Error> {
        let dirs = [self.authority_dir(), self.owner_dir()];
        let kept = dirs.iter().find(|dir| dir.join(credentials::STATE_KEY).exists());
        let key = kept.map_or_else(|| Ok(Secret::random()), |dir| credentials::state_key(dir))?;
        for dir in &dirs {
            write_private(&dir.join(credentials::STATE_KEY), key.expose_hex())?;
        }
        Ok(())
    }

    fn expect_generation(&self, generation: u32) -> Result<(), Error> {
        let known = self.generations()?;
        if !known.contains(&generation) {
            return Err(Error::Invalid(format!(
                "there is no generation {generation}, only {known:?}"
            )));
        }
        Ok(())
    }

    /// The clients' root comes last, since its file is what makes a generation count.
    fn write_roots(&self, generation: u32, now: Duration) -> Result<(), Error> {
        for purpose in Purpose::ALL {
            let root = Identity::root(purpose, Term { now, life: ROOT_LIFE })?;
            root.write(&self.root_file(purpose, generation))?;
        }
        Ok(())
    }

    fn publish_roots(&self) -> Result<(), Error> {
        let trust = self.trust_dir();
        fs::create_dir_all(&trust).map_err(standby_pki::Error::in_file(&trust))?;
        for purpose in Purpose::ALL {
            let mut set = String::new();
            for generation in self.generations()? {
                set += &chain_pem(&standby_pki::read_chain(&self.root_file(purpose, generation))?);
            }
            for dir in [&trust, &self.authority_dir()].into_iter().filter(|dir| dir.exists()) {
                write_public(&dir.join(purpose.roots_file()), &set)?;
            }
        }
        Ok(())
    }

    fn create_simulator(&self) -> Result<(), Error> {
        let platform = SimulatedPlatform::generate(TcbStatus::UpToDate, &[]);
        let dir = self.simulator_dir();
        create_private_dir(&dir)?;
        write_public(&self.simulated_root_file(), &platform.root)?;
        write_public(&dir.join(credentials::SIMULATED_COLLATERAL), platform.collateral.to_json())?;
        Ok(write_private(&self.quoter_file(), &platform.quoter)?)
    }

    pub fn owner_dir(&self) -> PathBuf {
        self.0.join("owner")
    }

    fn simulator_dir(&self) -> PathBuf {
        self.0.join("simulator")
    }

    fn root_file(&self, purpose: Purpose, generation: u32) -> PathBuf {
        self.owner_dir().join(format!("{}-{generation}.pem", purpose.name()))
    }

    fn provisioned_file(&self) -> PathBuf {
        self.owner_dir().join("provisioned")
    }

    fn made_file(&self) -> PathBuf {
        self.owner_dir().join("created")
    }
}

fn copy(from: &Path, to: &Path, name: &str) -> Result<(), standby_pki::Error> {
    let source = from.join(name);
    write_public(&to.join(name), fs::read(&source).map_err(standby_pki::Error::in_file(&source))?)
}

fn first_policy(domain: &Domain, app: &AppName, platform: Platform, operator: &Key) -> String {
    let (platform, certificate_days) = match platform {
        Platform::Sgx => ("sgx", 730),
        Platform::Simulated => ("simulated", 10_000),
    };
    format!(
        r#"# Keep this file secret, and keep a copy: no vault opens without its `vault_secrets`.

serial = 1 # Raise it with every change.
domain = "{domain}"
platform = "{platform}"
operators = ["{operator}"]
certificate_days = {certificate_days}
{app}"#,
        operator = operator.id(),
        app = app_policy(app),
    )
}

/// The policy's tables for a new application, with a new secret and no enclave accepted yet.
pub fn app_policy(app: &AppName) -> String {
    format!(
        r#"
[apps.{app}]
max_leases = 10000
vault_secrets = {{ 1 = "{secret}" }}

[apps.{app}.accept]
enclaves = []
statuses = [] # Accepted beside "UpToDate".
advisories = []
"#,
        secret = Secret::random().expose_hex().as_str(),
    )
}
