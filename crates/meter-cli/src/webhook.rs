//! Passing a crossing on to somebody's URL.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use standby_meter_client::Crossing;
use tokio::{task::spawn_blocking, time::sleep};
use ureq::{Agent, tls::TlsConfig};
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Its URL is often its password, so no message shows more of it than the host.
pub(crate) struct Webhook {
    agent: Agent,
    url: Url,
}

#[derive(Serialize)]
struct Body<'a> {
    #[serde(flatten)]
    crossing: &'a Crossing,
    /// Which is all that a chat's webhook needs.
    text: &'a str,
}

impl Webhook {
    pub(crate) fn at(url: &str) -> Result<Self> {
        let Some(url) =
            Url::parse(url.trim()).ok().filter(|it| ["http", "https"].contains(&it.scheme()))
        else {
            bail!("--webhook needs a URL that begins with https:// or http://");
        };
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(standby_pki::provider());
        let config = Agent::config_builder().timeout_global(Some(TIMEOUT)).tls_config(tls.build());
        let agent = config.proxy(None).max_redirects(0).http_status_as_error(false).build().into();
        Ok(Self { agent, url })
    }

    /// Tries until the crossing is taken. It fails only on an answer that waiting would not mend.
    pub(crate) async fn pass_on(&self, crossing: &Crossing, text: &str) -> Result<()> {
        let (body, host) = (
            serde_json::to_vec(&Body { crossing, text })?,
            self.url.host_str().unwrap_or_default(),
        );
        let mut pause = FIRST_PAUSE;
        loop {
            let (request, body) =
                (self.agent.post(self.url.as_str()).content_type("application/json"), body.clone());
            let cause = match spawn_blocking(move || request.send(body).map(|reply| reply.status()))
                .await?
            {
                Ok(status) if status.is_success() => return Ok(()),
                Ok(status) => {
                    ensure!(
                        status.is_server_error() || [408, 429].contains(&status.as_u16()),
                        "the webhook at {host} answered {status}: check --webhook. The next `watch` sends this crossing again"
                    );
                    status.to_string()
                }
                Err(error) => error.to_string(),
            };
            if pause == FIRST_PAUSE {
                note!("The webhook at {host} is away, and is being tried again: {cause}");
            }
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}
