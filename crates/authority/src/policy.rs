//! The owner's policy: a TOML file, which takes effect once it is signed and uploaded.

mod group;

use std::{collections::BTreeMap, iter::zip, time::Duration};

use bytesize::ByteSize;
pub use group::GroupPolicy;
use serde::Deserialize;
use standby_attest::Rules;
use standby_pki::Key;
use standby_proto::{
    AppName, Digest, Domain, Secret, UserName, operator::SignedPolicy, sharing::Charter,
};

use crate::Error;

pub(crate) const LEASE_SECONDS: std::ops::RangeInclusive<u64> = 3..=1800;
const SIGNING_CONTEXT: &str = "standby policy 1";
const MAX_POLICY_BYTES: usize = 256 << 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Policy {
    /// Must grow with each change, which is what keeps an older policy from being replayed.
    pub serial: u64,
    pub domain: Domain,
    pub platform: Platform,
    /// The keys that may enrol and revoke clients, change leases and read heads.
    #[serde(default)]
    pub operators: Vec<Digest>,
    #[serde(default = "default_lease_seconds")]
    lease_seconds: u64,
    #[serde(default = "default_certificate_days")]
    certificate_days: u64,
    /// Collateral that Intel issued before this day verifies nothing, whatever the clock says.
    pub(crate) collateral_since: Option<toml::Value>,
    /// For an authority that runs as a group of enclaves.
    pub authority: Option<GroupPolicy>,
    pub apps: BTreeMap<AppName, AppPolicy>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Platform {
    Sgx,
    Simulated,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct AppPolicy {
    pub max_leases: u32,
    pub accept: Rules,
    /// For each user's database.
    pub quota: Option<ByteSize>,
    /// By version. Every key slot needs one of them, and new slots take the highest.
    pub(crate) vault_secrets: BTreeMap<u32, Secret>,
    #[serde(default)]
    retired_vault_secrets: Vec<u32>,
    /// By version. With any, the application's accounts open with a key that is derived from one.
    #[serde(default)]
    pub(crate) keyless_secrets: BTreeMap<u32, Secret>,
    #[serde(default)]
    retired_keyless_secrets: Vec<u32>,
    /// The accounts that other users may share with. `standby service add` writes them.
    #[serde(default)]
    pub services: BTreeMap<UserName, Charter>,
    #[serde(default)]
    retired_services: Vec<UserName>,
    /// By version. Each service's key is derived from one.
    #[serde(default)]
    pub(crate) service_secrets: BTreeMap<u32, Secret>,
    #[serde(default)]
    retired_service_secrets: Vec<u32>,
    #[serde(default)]
    pub(crate) secrets: BTreeMap<String, String>,
}

impl AppPolicy {
    pub fn is_keyless(&self) -> bool {
        !self.keyless_secrets.is_empty()
    }

    pub(crate) fn derives_keys(&self) -> bool {
        self.is_keyless() || !self.service_secrets.is_empty()
    }

    fn check_services(&self) -> Result<(), String> {
        match self.services.iter().find(|(_, charter)| charter.at_least == 0) {
            Some((name, _)) => Err(format!("services.{name}.at_least` must be 1 or more")),
            None if self.services.is_empty() => Ok(()),
            None if self.is_keyless() => Err("services` cannot go with `keyless_secrets`".into()),
            None if self.service_secrets.is_empty() => {
                Err("service_secrets` needs one secret at least, for the services' vaults".into())
            }
            None => Ok(()),
        }
    }

    /// The service that this would lock out of its data.
    fn loses_service<'a>(&self, old: &'a Self) -> Option<&'a UserName> {
        let is_kept = |(name, charter): &(&UserName, &Charter)| match self.services.get(*name) {
            Some(same) => same == *charter,
            None => self.retired_services.contains(name),
        };
        old.services.iter().find(|service| !is_kept(service)).map(|(name, _)| name)
    }

    /// Each kind of secret that vaults depend on: its key, its versions, and those that are retired.
    fn versioned(&self) -> [(&str, &BTreeMap<u32, Secret>, &[u32]); 3] {
        [
            ("vault_secrets", &self.vault_secrets, &self.retired_vault_secrets),
            ("keyless_secrets", &self.keyless_secrets, &self.retired_keyless_secrets),
            ("service_secrets", &self.service_secrets, &self.retired_service_secrets),
        ]
    }
}

fn default_lease_seconds() -> u64 {
    300
}

fn default_certificate_days() -> u64 {
    730
}

impl Policy {
    pub fn parse(text: &str) -> Result<Self, Error> {
        if text.len() > MAX_POLICY_BYTES {
            return Err(Error::Invalid("the policy is over the limit of 256 KiB".into()));
        }
        let policy: Self =
            standby_toml_file::parse(text).map_err(|it| Error::Invalid(it.to_string()))?;
        policy.check().map_err(Error::Invalid)?;
        Ok(policy)
    }

    /// Checks `text` and signs it, byte for byte, with the owner's key.
    pub fn sign(text: &str, owner: &Key) -> Result<SignedPolicy, Error> {
        Self::parse(text)?;
        let signature = owner.sign(SIGNING_CONTEXT, text.as_bytes())?.into();
        Ok(SignedPolicy { text: text.to_owned(), signature })
    }

    pub fn verify(signed: &SignedPolicy, owner: &[u8]) -> Result<Self, Error> {
        let text = signed.text.as_bytes();
        if !standby_pki::verify_signature(owner, SIGNING_CONTEXT, text, &signed.signature) {
            let cause =
                "the policy was not signed by this deployment's owner, or has changed since";
            return Err(Error::Invalid(cause.into()));
        }
        Self::parse(&signed.text)
    }

    /// The tables that admit nobody. That is how an application is stopped, but more often a slip.
    pub fn closed_tables(&self) -> impl Iterator<Item = String> {
        let apps = self.apps.iter().map(|(name, app)| (format!("apps.{name}"), &app.accept));
        let group = self.authority.iter().map(|group| ("authority".to_owned(), &group.accept));
        let closed = apps.chain(group).filter(|(_, rules)| rules.enclaves.is_empty());
        closed.map(|(table, _)| format!("{table}.accept"))
    }

    pub(crate) fn lease_life(&self) -> Duration {
        Duration::from_secs(self.lease_seconds)
    }

    pub fn client_certificate_life(&self) -> Duration {
        Duration::from_secs(self.certificate_days * 24 * 3600)
    }

    fn check(&self) -> Result<(), String> {
        if !LEASE_SECONDS.contains(&self.lease_seconds) {
            return Err("`lease_seconds` must be from 3 to 1800".into());
        }
        if !(1..=36_500).contains(&self.certificate_days) {
            return Err("`certificate_days` must be from 1 to 36500".into());
        }
        self.check_group()?;
        let is_odd = |quota: ByteSize| !(ByteSize::kib(16)..=ByteSize::gib(4)).contains(&quota);
        if let Some((name, _)) = self.apps.iter().find(|(_, app)| app.quota.is_some_and(is_odd)) {
            return Err(format!(
                "`apps.{name}.quota` must be from 16 KiB to 4 GiB: give a number of bytes, or text \
                 such as \"100 MB\""
            ));
        }
        let given = || self.apps.values().flat_map(|app| app.vault_secrets.values());
        let is_given = |secret: &Secret| given().any(|it| it == secret);
        for (name, app) in &self.apps {
            let [_, derived @ ..] = app.versioned();
            if let Some((key, ..)) = derived.iter().find(|(_, all, _)| all.values().any(is_given)) {
                return Err(format!(
                    "`apps.{name}.{key}` repeats a vault secret, which instances are given: make a \
                     new one"
                ));
            }
            app.check_services().map_err(|fault| format!("`apps.{name}.{fault}"))?;
        }
        match self.apps.iter().find(|(_, app)| app.vault_secrets.is_empty()) {
            Some((name, _)) => {
                Err(format!("`apps.{name}.vault_secrets` needs one secret at least"))
            }
            None => Ok(()),
        }
    }

    /// Refuses a replay, and the slips that would lock users out for good.
    pub fn may_follow(&self, old: &Self) -> Result<(), String> {
        if self.serial <= old.serial {
            return Err(format!(
                "`serial` must be above {}, that of the policy in force",
                old.serial
            ));
        }
        if self.platform != old.platform {
            return Err(
                "`platform` cannot change, since secrets that a simulation has seen are not \
                        secret: make a separate deployment"
                    .into(),
            );
        }
        for (name, old) in &old.apps {
            let Some(new) = self.apps.get(name) else {
                return Err(format!(
                    "`apps.{name}` is missing, and its vaults need its secrets: to stop it, keep it \
                     with no `enclaves`"
                ));
            };
            if let Some(service) = new.loses_service(old) {
                return Err(format!(
                    "`apps.{name}.services.{service}` is changed or missing, which would close its \
                     vault for good: keep it as it was, or remove it and list it in \
                     `retired_services`"
                ));
            }
            for ((key, before, _), (_, now, retired)) in zip(old.versioned(), new.versioned()) {
                let is_kept = |(version, secret): &(&u32, &Secret)| match now.get(version) {
                    Some(same) => same == *secret,
                    None => retired.contains(version),
                };
                if let Some((version, _)) = before.iter().find(|old| !is_kept(old)) {
                    return Err(format!(
                        "version {version} of `apps.{name}.{key}` is changed or missing, which \
                         locks out every key that has not moved to a later one: keep it, or remove \
                         it and list it in `retired_{key}`. To correct a mistyped value, upload that \
                         first"
                    ));
                }
            }
        }
        Ok(())
    }
}
