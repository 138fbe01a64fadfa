//! `standby dashboard`: a page on loopback. This process holds the profile, and the page only asks.

mod routes;

use std::{net::Ipv4Addr, time::Duration};

use anyhow::{Context, Result};
use serde_json::json;
use standby_client::{Client, Error, Secret, Session};
use standby_meter_client::{MeterSession, News, Seen, Watch};
use tokio::{
    net::TcpListener,
    sync::{mpsc, watch},
};

use self::routes::{Errand, Feed, Question};
use super::profile::{ProfileArg, until_stopped};

/// Someone is looking at the page, and would rather be told than wait.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long)]
    port: Option<u16>,
    #[command(flatten)]
    profile: ProfileArg,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let client = args.profile.client()?.with_patience(PATIENCE);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, args.port.unwrap_or(0))).await;
    let listener = listener.context("cannot listen on that port: choose another with --port")?;
    let (address, secret) = (listener.local_addr()?, Secret::random());
    // In the fragment, which no request carries. A cookie would go to every other local port too.
    let link = format!("http://{address}/#{}", *secret.expose_hex());
    let (errands, mut asked) = mpsc::channel(16);
    let (feed, followed) = watch::channel(Feed::default());
    let server = standby_admin::serve(listener, None, routes::all(secret, errands, followed))?;

    let answering = until_stopped(&client, async |session| {
        // A meter's profile is refused here, and not on the page.
        session.devices().await?;
        note!("Open this link, and keep it to yourself. Ctrl-C stops.");
        say!("{link}");
        while let Some(Errand { question, answer }) = asked.recv().await {
            if !answer.is_closed() {
                let _ = answer.send(ask(&client, session, question).await);
            }
        }
        Ok(())
    });
    let following = until_stopped(&client, async |session| {
        let mut watch = Watch::new(Seen::default());
        loop {
            let live = !matches!(watch.next(session).await?, News::Away(_));
            if watch.backlog() == 0 {
                feed.send_modify(|feed| *feed = Feed { version: feed.version + 1, live });
            }
        }
    });
    tokio::select! {
        ended = async { tokio::try_join!(answering, following) } => ended.map(drop),
        () = server => Ok(()),
    }
}

async fn ask(client: &Client, session: &mut Session, question: Question) -> Result<Vec<u8>, Error> {
    match question {
        Question::Api { method, path, body } => session.call(method, &path, body).await,
        Question::Trust => {
            let (quote, refusal) = match session.attestation().await {
                Ok(quote) => (Some(quote), None),
                Err(Error::Attestation(cause)) => (None, Some(cause)),
                Err(error) => return Err(error),
            };
            let profile = client.profile();
            let simulated = session.is_simulated()
                || profile.file(standby_client::Profile::SIMULATED_ROOT).exists();
            let trust = json!({
                "user": profile.settings().user,
                "host": profile.host(),
                "pinned": profile.settings().measurements.is_some(),
                "simulated": simulated,
                "quote": quote,
                "refusal": refusal,
            });
            Ok(trust.to_string().into())
        }
    }
}
