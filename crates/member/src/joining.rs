//! How a blank member gets into a group.
//!
//! Its sponsor checks its quote against the policy. It knows its sponsor by the authority's
//! certificate, whose key the owner gave to one attested member, and each member only to others.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use standby_authority::Caller;
use standby_channel::{Error, GREETING_TIMEOUT};
use standby_group::{Charter, MemberId, Node};
use standby_pki::tls::{authority_name, members};
use standby_proto::{
    Der, Digest, Protocol, Secret,
    authority::{Reason, Refusal},
};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;

use crate::{
    member::{Member, Way},
    peers::dial,
    protocol::{BLANK, STOPPED_AFTER},
    view::View,
};

const PAUSE: Duration = Duration::from_millis(100);
/// A sponsor that is paused must not keep a newcomer from the others for long.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(2);
/// The sponsor may have to fetch collateral.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ADDRESS_BYTES: usize = 300;

pub(crate) struct JoinProtocol;

impl Protocol for JoinProtocol {
    const NAME: &'static str = "join";
    const VERSION: u16 = 1;
    const MAX_MESSAGE: usize = 64 << 10;
    type Up = Application;
    type Down = Result<Welcome, Refusal>;
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Application {
    evidence: Der,
    address: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Welcome {
    charter: Charter,
    secret: Secret,
    index: u64,
}

/// Asks each peer in turn, until this member is in a group.
pub(crate) async fn ask(member: Arc<Member>) {
    let tls = TlsConnector::from(members::to_group(&member.key, &member.roots));
    let (started, mut said) = (Instant::now(), String::new());
    let mut say = |trouble: String| {
        if said != trouble {
            tracing::warn!("{trouble}");
        }
        said = trouble;
    };
    let mut was_refused = false;
    for address in member.boot.peers.iter().cycle() {
        if member.entered().is_ok() {
            return;
        }
        match apply(&member, &tls, address).await {
            Ok(Ok(Welcome { charter, secret, index })) => {
                _ = member.enter((charter, secret), Way::Join(index)).await;
            }
            Ok(Err(refusal)) if refusal.reason != Reason::Failed => {
                was_refused = true;
                say(format!("the group does not let this member join: {refusal}"));
                // Each try costs the sponsor a verification.
                sleep(PAUSE * 10).await;
            }
            _ if !was_refused && started.elapsed() >= STOPPED_AFTER => say(BLANK.into()),
            _ => {}
        }
        sleep(PAUSE).await;
    }
}

async fn apply(
    member: &Member,
    tls: &TlsConnector,
    address: &str,
) -> Result<Result<Welcome, Refusal>, Error> {
    let handshake = async { tls.connect(authority_name(), dial(address).await?).await };
    let stream = timeout(HANDSHAKE_TIMEOUT, handshake).await.map_err(|_| Error::TimedOut)??;
    let (mut sender, mut receiver) =
        standby_channel::connect::<JoinProtocol, _>(stream, None).await?;
    let (evidence, address) = (member.evidence.clone().into(), member.boot.advertise.clone());
    sender.send(&Application { evidence, address }).await?;
    timeout(ANSWER_TIMEOUT, receiver.recv()).await.map_err(|_| Error::TimedOut)?
}

pub(crate) async fn sponsor(
    member: Arc<Member>,
    caller: Caller,
    peer: Arc<[u8]>,
) -> Result<(), Error> {
    let (mut sender, mut receiver) = caller.welcome::<JoinProtocol>().await?;
    let application =
        timeout(GREETING_TIMEOUT, receiver.recv()).await.map_err(|_| Error::TimedOut)??;
    let answer = admit(&member, peer, application).await;
    timeout(GREETING_TIMEOUT, sender.send(&answer)).await.map_err(|_| Error::TimedOut)?
}

async fn admit(
    member: &Arc<Member>,
    peer: Arc<[u8]>,
    Application { evidence, address }: Application,
) -> Result<Welcome, Refusal> {
    let (entered, id) = (member.entered()?, MemberId(Digest::of(&peer)));
    let standing = entered.group.standing();
    if address.len() > MAX_ADDRESS_BYTES {
        return Err(Reason::Invalid.because("the member's address is over the limit of 300 bytes"));
    }
    if standing.silence >= HANDSHAKE_TIMEOUT {
        return Err(Reason::Failed.because("this member hears no majority"));
    }
    if standing.seats.iter().filter(|seat| seat.id != id).count()
        >= 2 * usize::from(standing.charter.size)
    {
        return Err(Reason::NotNow.because("the group has as many spare members as voters"));
    }
    let attest = move |member: &Member| {
        let view = View::careful(member)?;
        member.set_scene(&view, false, |scene, _, _| scene.attest_member(&peer, &evidence))
    };
    let note = serde_json::to_string(&member.on_a_thread(attest).await?).expect("plain data");
    let admitted = entered.group.admit(id, Node { address, note }).await;
    let index = admitted.map_err(|error| Reason::Failed.because(error))?;
    Ok(Welcome { charter: standing.charter, secret: entered.secret.clone(), index })
}
