//! How a blank member gets into a group.
//!
//! Its sponsor checks its quote against the policy. It knows its sponsor by the authority's
//! certificate, which names the group. The owner gave its key to one attested member, and each
//! member only to others.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use standby_authority::{Caller, records::POLICY};
use standby_channel::{Error, GREETING_TIMEOUT};
use standby_group::{Charter, Committed, MemberId, Node};
use standby_pki::{
    issue::group_in,
    tls::{authority_name, members},
};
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
    let (evidence, address) = (member.evidence.clone().into(), member.boot.advertise.clone());
    let (application, mut was_refused) = (Application { evidence, address }, false);
    for address in member.boot.peers.iter().cycle() {
        if member.entered().is_ok() {
            return;
        }
        match apply(&tls, address, &application).await {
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
    tls: &TlsConnector,
    address: &str,
    application: &Application,
) -> Result<Result<Welcome, Refusal>, Error> {
    let handshake = async { tls.connect(authority_name(), dial(address).await?).await };
    let stream = timeout(HANDSHAKE_TIMEOUT, handshake).await.map_err(|_| Error::TimedOut)??;
    let group = stream.get_ref().1.peer_certificates().and_then(|chain| group_in(chain.first()?));
    let (mut sender, mut receiver) =
        standby_channel::connect::<JoinProtocol, _>(stream, None).await?;
    sender.send(application).await?;
    let answer = timeout(ANSWER_TIMEOUT, receiver.recv()).await.map_err(|_| Error::TimedOut)??;
    Ok(answer.and_then(|welcome| match group == Some(welcome.charter.founder.0) {
        true => Ok(welcome),
        false => Err(Reason::Denied.because("the sponsor's certificate is not that group's")),
    }))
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
        let policy = view.revision(POLICY);
        member.set_scene(&view, false, |scene, _, _| {
            Ok((scene.attest_member(&peer, &evidence)?, policy))
        })
    };
    let (genuine, policy) = member.on_a_thread(attest).await?;
    let node = Node { address, note: serde_json::to_string(&genuine).expect("plain data") };
    let admitted = entered.group.admit(id, node, [(POLICY.into(), policy)].into()).await;
    let Committed { is_applied, index } =
        admitted.map_err(|error| Reason::Failed.because(error))?;
    if !is_applied {
        return Err(Reason::Failed.because("the policy has changed meanwhile"));
    }
    Ok(Welcome { charter: standing.charter, secret: entered.secret.clone(), index })
}

#[cfg(test)]
mod tests {
    use standby_pki::{
        Key, Purpose, Roots,
        issue::{Ca, Identity, Term, chain_pem},
    };
    use tokio::net::TcpListener;
    use tokio_rustls::TlsAcceptor;

    use super::*;

    #[tokio::test]
    async fn whoever_has_stolen_the_key_of_one_group_cannot_pose_as_another() {
        let term = Term { now: standby_authority::now(), life: Duration::from_hours(1) };
        let root = Identity::root(Purpose::Authority, term).unwrap();
        let roots = Roots::from_pem(&chain_pem(&root.chain)).unwrap();
        let tls = TlsConnector::from(members::to_group(&Key::generate(), &roots));
        let [new, old] = [b"new", b"old"].map(|name| Digest::of(name));
        for (group, is_believed) in [(Some(new), true), (Some(old), false), (None, false)] {
            let online = Ca::new(&root).unwrap().online(Purpose::Authority, group, term).unwrap();
            let config = standby_pki::tls::authority(&online.key, online.chain).unwrap();
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let address = listener.local_addr().unwrap().to_string();
            let sponsor = async {
                let stream = TlsAcceptor::from(config).accept(listener.accept().await.unwrap().0);
                let caller = Caller::hear(stream.await.unwrap()).await.unwrap();
                let (mut sender, mut receiver) = caller.welcome::<JoinProtocol>().await.unwrap();
                receiver.recv().await.unwrap();
                let charter = Charter { founder: MemberId(new), size: 3 };
                sender
                    .send(&Ok(Welcome { charter, secret: Secret::random(), index: 1 }))
                    .await
                    .unwrap();
            };
            let application = Application { evidence: Vec::new().into(), address: String::new() };
            let (answer, ()) = tokio::join!(apply(&tls, &address, &application), sponsor);
            assert_eq!(answer.unwrap().is_ok(), is_believed);
        }
    }
}
