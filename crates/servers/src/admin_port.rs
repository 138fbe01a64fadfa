//! A server's admin address, and the token that guards it.

use std::{net::SocketAddr, path::Path};

use anyhow::{Context, Result};
use standby_proto::Secret;

use crate::listen;

pub fn read_token(file: Option<&Path>) -> Result<Option<Secret>> {
    let read = |file: &Path| {
        let text = standby_pki::files::read_text(file)?;
        text.trim().parse().with_context(|| format!("{} is not a token", file.display()))
    };
    file.map(read).transpose()
}

/// An admin address that is already listening, so that a port in use is found before anything starts.
pub struct AdminPort {
    listener: tokio::net::TcpListener,
    token: Option<Secret>,
    pub address: SocketAddr,
}

impl AdminPort {
    pub fn bind(address: SocketAddr, token: Option<Secret>) -> Result<Self> {
        anyhow::ensure!(
            token.is_some() || address.ip().to_canonical().is_loopback(),
            "--admin {address} is not a loopback address, so it needs --token-file"
        );
        let listener = listen::bind_async(address, "--admin")?;
        Ok(Self { address: listener.local_addr()?, listener, token })
    }

    pub fn serve(self, routes: axum::Router) -> Result<()> {
        tokio::spawn(standby_admin::serve(self.listener, self.token, routes)?);
        Ok(())
    }
}

/// One line of JSON on standard output, for whoever started a server on ports that the system chose.
pub(crate) fn announce(listen: SocketAddr, admin: SocketAddr) {
    standby_terminal::output::json(&serde_json::json!({ "listen": listen, "admin": admin }));
}
