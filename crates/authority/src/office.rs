//! Where the rules run, which decides what they are given as the state and the time.

use std::sync::Arc;

use rustls::ServerConfig;
use standby_channel::Visitor;
use standby_proto::authority::Refusal;
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;

use crate::{Kind, Monitor, Scene};

pub type Caller = Visitor<TlsStream<TcpStream>>;

pub trait Office: Send + Sync + 'static {
    fn monitor(&self) -> &Monitor;

    /// For a hello with this name. `None` hangs up.
    fn tls(&self, name: Option<&str>) -> Option<Arc<ServerConfig>>;

    /// Blocks. It may run `work` a second time, if the first has changed nothing.
    fn attend<T>(
        &self,
        task: Task,
        work: impl Fn(Scene) -> Result<T, Refusal>,
    ) -> Result<T, Refusal>;

    /// Whether `attend` waits for no disk's write and no other machine over such a request.
    fn is_prompt(&self, _kind: Kind) -> bool {
        false
    }

    /// Whether a chore is this office's to do now.
    fn takes_on(&self, _chore: Task) -> bool {
        true
    }

    /// Serves a protocol of the office's own, or gives the caller back. `peer` is their key.
    fn receive(
        self: Arc<Self>,
        caller: Caller,
        _peer: Arc<[u8]>,
    ) -> impl Future<Output = Option<Caller>> + Send {
        async { Some(caller) }
    }
}

#[derive(Clone, Copy)]
pub enum Task<'a> {
    /// With the key of whoever asks.
    Request(Kind, &'a [u8]),
    Sweep,
    Look,
}
