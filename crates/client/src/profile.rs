//! A directory that holds all that one client needs.

use std::{
    fs::{self, OpenOptions},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use standby_attest::TcbStatus;
use standby_pki::{Error as FileError, Key, files, issue::key_pem};
use standby_proto::{Digest, Domain, Role, Secret, UserName};

use crate::Error;

#[derive(Debug, Clone)]
pub struct Profile {
    dir: PathBuf,
    settings: Settings,
}

/// `profile.toml`. An unknown key is refused, since a misspelt `measurements` would pin nothing.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    pub user: UserName,
    pub role: Role,
    pub domain: Domain,
    /// The router's `HOST:PORT`.
    pub address: String,
    /// If given, no key goes to an instance whose quote does not prove one of these.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measurements: Option<Vec<Digest>>,
    /// With `measurements`: platform statuses to accept beside `UpToDate`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) statuses: Vec<TcbStatus>,
    /// With `measurements`: advisories to accept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) advisories: Vec<String>,
}

impl Settings {
    #[doc(hidden)]
    pub fn new(user: UserName, role: Role, domain: Domain, address: String) -> Self {
        Self {
            user,
            role,
            domain,
            address,
            measurements: None,
            statuses: Vec::new(),
            advisories: Vec::new(),
        }
    }

    fn check(&self) -> Result<(), &'static str> {
        let has_port = |(host, port): (&str, &str)| !host.is_empty() && port.parse::<u16>().is_ok();
        if !self.address.rsplit_once(':').is_some_and(has_port) || self.address.contains(['/', ' '])
        {
            return Err("`address` must be HOST:PORT, such as \"127.0.0.1:8443\"");
        }
        if self.measurements.as_ref().is_some_and(Vec::is_empty) {
            return Err("`measurements` is empty: list those to accept, or remove it to pin none");
        }
        Ok(())
    }

    fn to_toml(&self) -> String {
        toml::to_string(self).expect("settings are plain data")
    }
}

impl Profile {
    pub const SETTINGS: &str = "profile.toml";
    pub const ROOTS: &str = "ca.pem";
    pub const CERTIFICATE: &str = "cert.pem";
    pub const KEY: &str = "key.pem";
    pub const DATA_KEY: &str = "data.key";
    /// Present only in a simulation's profiles. Pinned quotes must lead to it, and not to Intel.
    #[doc(hidden)]
    pub const SIMULATED_ROOT: &str = "simulated-root.der";

    pub fn load(dir: &Path) -> Result<Self, Error> {
        let path = dir.join(Self::SETTINGS);
        if path.try_exists().is_ok_and(|exists| !exists) {
            return Err(FileError::in_file(dir)("is not a profile: it has no profile.toml").into());
        }
        let settings: Settings = files::read_toml(&path)?;
        settings.check().map_err(FileError::in_file(&path))?;
        Ok(Self { dir: dir.to_owned(), settings })
    }

    /// Makes a profile that lacks only its certificates. It overwrites nothing.
    #[doc(hidden)]
    pub fn create(
        dir: &Path,
        settings: Settings,
        key: &Key,
        data_key: &Secret,
    ) -> Result<Self, Error> {
        settings.check().map_err(|cause| Error::Invalid(cause.into()))?;
        files::create_private_dir(dir)?;
        let profile = Self { dir: dir.to_owned(), settings };
        // The one file that nobody can make again, so the one that waits for the disk.
        let path = profile.file(Self::DATA_KEY);
        profile.add_file(Self::DATA_KEY, format!("{}\n", *data_key.expose_hex()))?;
        fs::File::open(&path)
            .and_then(|file| file.sync_all())
            .map_err(FileError::in_file(&path))?;
        profile.add_file(Self::KEY, key_pem(key))?;
        profile.add_file(Self::SETTINGS, profile.settings.to_toml())?;
        Ok(profile)
    }

    /// Adds a private file that does not exist yet.
    #[doc(hidden)]
    pub fn add_file(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<(), Error> {
        let path = self.file(name);
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path);
        Ok(file
            .and_then(|mut file| file.write_all(contents.as_ref()))
            .map_err(FileError::in_file(&path))?)
    }

    /// Points the profile at another router, for good.
    pub fn move_to(&mut self, address: &str) -> Result<(), Error> {
        if self.settings.address != address {
            self.settings.address = address.to_owned();
            self.settings.check().map_err(|cause| Error::Invalid(cause.into()))?;
            files::write_private(&self.file(Self::SETTINGS), self.settings.to_toml())?;
        }
        Ok(())
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Changes this value only, and not the file.
    #[doc(hidden)]
    pub fn settings_mut(&mut self) -> &mut Settings {
        &mut self.settings
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// `USER.DOMAIN`.
    pub fn host(&self) -> String {
        self.settings.domain.host_of(&self.settings.user)
    }
}
