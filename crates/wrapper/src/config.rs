//! What a wrapper is given.

use std::{
    io,
    net::SocketAddr,
    path::PathBuf,
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};

use standby_proto::{
    AppName, Secret, authority::Whereabouts, instance::Settings, pool::MAX_INSTANCES,
};
use standby_routing_core::{Strategy, pool::Size};
use standby_store::Store;

pub struct Config {
    /// Shown in status and metrics, and decides which users prefer this wrapper. Keep it unique.
    pub name: String,
    pub app: AppName,
    /// What routers must show. Required unless they connect over loopback.
    pub token: Option<Secret>,
    pub strategy: Strategy,
    /// The fewest ready instances, as far as `max` allows.
    pub standby: u32,
    /// The most instances.
    pub max: u32,
    pub launcher: Arc<dyn Launcher>,
    pub leases: Arc<dyn Leases>,
    pub store: Store,
    /// For the scratch files of all its instances together.
    pub scratch_bytes: u64,
    pub settings: Settings,
}

/// How to run an instance.
pub trait Launcher: Send + Sync {
    /// The wrapper sets its standard streams and its process group.
    fn command(&self) -> Command;

    /// Gives the command a directory of its own, if it needs one. That is deleted when it has exited.
    fn furnish(&self, _command: &mut Command) -> std::io::Result<Option<tempfile::TempDir>> {
        Ok(None)
    }

    /// Files whose bytes go to the command's standard input, ahead of the `Boot` line.
    fn files_to_send(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Where the command's standard error goes.
    fn stderr(&self) -> Stdio {
        Stdio::inherit()
    }

    /// What an exit status means, if it is the launcher's own.
    fn explain(&self, _status: i32) -> Option<&'static str> {
        None
    }

    /// Models a slower start: the wrapper holds back the instance's `Boot` line this long.
    fn start_delay(&self) -> Duration {
        Duration::ZERO
    }
}

/// What a wrapper tells and asks the authority about its instances, each named by its token.
pub trait Leases: Send + Sync {
    /// Called once for each instance that is gone, admitted or not. It must not block.
    fn release(&self, token: Secret);

    /// Promises to [`locate`](Self::locate) the blobs of an instance of the first release. It blocks.
    fn vouch(&self, token: Secret) -> Result<(), String>;

    /// It blocks.
    fn locate(&self, token: Secret) -> Result<Whereabouts, String>;
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("routers connect at {0}, which is not a loopback address, so a token is needed")]
    NoToken(SocketAddr),
    #[error("max is {0}, but must be between 1 and {MAX_INSTANCES}")]
    Max(u32),
    #[error("a wrapper's name must be 1 to 253 printable ASCII characters, with no space")]
    Name,
    #[error("cannot listen: {0}")]
    Listener(#[from] io::Error),
}

impl Config {
    pub(crate) fn check(&self, routers: SocketAddr) -> Result<Size, Error> {
        if self.token.is_none() && !routers.ip().to_canonical().is_loopback() {
            return Err(Error::NoToken(routers));
        }
        let name = self.name.as_bytes();
        if !(1..=253).contains(&name.len()) || !name.iter().all(u8::is_ascii_graphic) {
            return Err(Error::Name);
        }
        checked_size(self.standby, self.max)
    }
}

pub(crate) fn checked_size(standby: u32, max: u32) -> Result<Size, Error> {
    (1..=MAX_INSTANCES).contains(&max).then_some(Size { standby, max }).ok_or(Error::Max(max))
}
