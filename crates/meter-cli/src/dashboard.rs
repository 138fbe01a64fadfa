//! `standby dashboard`: a page on loopback. This process holds the profile, and the page only asks.

mod figures;
mod pulse;
mod routes;

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use serde_json::json;
use standby_client::{Client, Error, Secret, Session};
use standby_meter_client::MeterSession;
use standby_terminal::{output::shell_word, session::until_stopped};
use tokio::{net::TcpListener, sync::mpsc};

use self::{
    pulse::{Problem, Pulse},
    routes::{Errand, Question},
};

/// Someone is looking at the page, and would rather be told than wait.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long)]
    port: Option<u16>,
}

pub async fn run(args: Args, client: Client) -> Result<()> {
    let client = client.with_patience(PATIENCE);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, args.port.unwrap_or(0))).await;
    let listener = listener.context("cannot listen on that port: choose another with --port")?;
    let (address, secret) = (listener.local_addr()?, Secret::random());
    // In the fragment, which no request carries. A cookie would go to every other local port too.
    let link = format!("http://{address}/#{}", *secret.expose_hex());
    let (errands, mut asked) = mpsc::channel(16);
    let pulse = Arc::new(Pulse::default());
    let server = standby_admin::serve(listener, None, routes::all(secret, errands, pulse.clone()))?;

    let answering = until_stopped(&client, async |session| {
        // A meter, or a guest who sees only totals, is refused here and not on the page.
        session.alarms().await?;
        note!("Open this link, and keep it to yourself. Ctrl-C stops.");
        say!("{link}");
        while let Some(Errand { question, answer }) = asked.recv().await {
            if !answer.is_closed() {
                let _ = answer.send(tokio::select! {
                    answered = ask(&client, session, question) => answered.map_err(|it| Problem::of(&it)),
                    problem = pulse.fails() => Err(problem),
                });
            }
        }
        Ok(())
    });
    // In a session of its own, so that a long question is not taken for a service that hangs.
    let following = until_stopped(&client, async |session| pulse.keep(session).await);
    tokio::select! {
        ended = async { tokio::try_join!(answering, following) } => ended.map(drop),
        () = server => Ok(()),
    }
}

async fn ask(client: &Client, session: &mut Session, question: Question) -> Result<Vec<u8>> {
    match question {
        Question::Api { method, path, body } => Ok(session.call(method, &path, body).await?),
        Question::Figures(query) => Ok(serde_json::to_vec(&figures::of(session, query).await?)?),
        Question::Trust => {
            let (quote, refusal) = match session.attestation().await {
                Ok(quote) => (Some(quote), None),
                Err(Error::Attestation(cause)) => (None, Some(cause)),
                Err(error) => return Err(error.into()),
            };
            let profile = client.profile();
            let simulated = session.is_simulated()
                || profile.file(standby_client::Profile::SIMULATED_ROOT).exists();
            let trust = json!({
                "user": profile.settings().user,
                "profile": shell_word(&std::path::absolute(profile.file(""))?.components().as_path().to_string_lossy()),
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
