//! The orders of the host, the owner and operators that concern the group itself.

use std::{process, sync::Arc, time::Duration};

use standby_attest::{PlatformId, quote_for_key};
use standby_authority::{
    Caller, Kit, Policy,
    records::{POLICY, UNSETTLED},
    state::{Change, State},
};
use standby_channel::{Error, GREETING_TIMEOUT};
use standby_group::{Charter, MemberId, Node};
use standby_pki::{Purpose, issue::group_in, tls::members};
use standby_proto::{
    Secret,
    authority::{Reason, Refusal},
    operator::Command,
};
use tokio::time::timeout;

use crate::{
    checkpoint::{self, Cover},
    member::{Member, Way},
    protocol::{Batch, Life, MemberProtocol, Order, Outcome, Stage},
    terms::{self, FLOOR, KIT, Keys, OWN, STAGE},
    view::View,
};

/// An owner's command may wait this long for members, or for a store.
const IDLE_TIMEOUT: Duration = Duration::from_secs(900);

type Record = (String, Option<Vec<u8>>);

pub(crate) async fn serve(
    member: Arc<Member>,
    caller: Caller,
    peer: Arc<[u8]>,
) -> Result<(), Error> {
    let is_host = caller.token() == Some(&member.boot.token);
    let (mut sender, mut orders) = caller.welcome::<MemberProtocol>().await?;
    loop {
        let order = timeout(IDLE_TIMEOUT, orders.recv()).await.map_err(|_| Error::TimedOut)??;
        // These must work without a quorum, so they go by the owner that this member last knew.
        let known = View::hasty(&member).and_then(|view| member.terms.read(&member, &view));
        let is_owner = known.as_ref().is_ok_and(|(keys, _)| *keys.owner == *peer);
        let outcome = match (order, &known) {
            (Order::Status, _) => Ok(Outcome::Status(member.status().into())),
            (Order::Evidence, _) => member.on_a_thread(evidence).await,
            (Order::Figures, _) if is_host => {
                Ok(Outcome::Figures(member.monitor.snapshot().into()))
            }
            // A group that is being set up, or is over, has nothing to lose.
            (Order::Leave, Ok((_, life))) if is_host && life.stage != Stage::Open => {
                process::exit(0)
            }
            (Order::Leave, _) if is_host => {
                member.entered().unwrap_or_else(|_| process::exit(0)).group.leave();
                Ok(Outcome::Done)
            }
            (Order::Dissolve, _) if is_owner => process::exit(0),
            (Order::Checkpoint, Ok((keys, life))) if is_host || is_owner => {
                // After the stage was read, so that a retired group's copy lacks nothing.
                let group = &member.entered().map_err(|_| Error::Closed)?.group;
                let ((records, index), charter) = (group.copy(), group.standing().charter);
                let cover = Cover { charter, index, stage: life.stage, time: life.now };
                for part in checkpoint::write(&keys.state_key, cover, &records) {
                    let part = Ok(Outcome::Part(part.into()));
                    timeout(GREETING_TIMEOUT, sender.send(&part))
                        .await
                        .map_err(|_| Error::TimedOut)??;
                    tokio::task::yield_now().await;
                }
                Ok(Outcome::Done)
            }
            (order, _) => obey(&member, peer.clone(), order).await.map(|()| Outcome::Done),
        };
        timeout(GREETING_TIMEOUT, sender.send(&outcome)).await.map_err(|_| Error::TimedOut)??;
    }
}

fn evidence(member: &Member) -> Result<Outcome, Refusal> {
    let collateral = || {
        let quote = quote_for_key(&member.evidence, member.key.public());
        member
            .collateral
            .json(&quote.and_then(|it| PlatformId::of(&it)).map_err(|it| it.to_string())?)
    };
    let collateral = (!member.is_simulated).then(collateral).transpose();
    let collateral = collateral.map_err(|cause| Reason::NotNow.because(cause))?;
    Ok(Outcome::Evidence { evidence: member.evidence.clone().into(), collateral })
}

async fn obey(member: &Arc<Member>, peer: Arc<[u8]>, order: Order) -> Result<(), Refusal> {
    let Order::Found { kit, policy, size, note, now } = order else {
        return member.on_a_thread(move |member| change(member, &peer, order)).await;
    };
    check_kit(member, &kit, member.id)?;
    if *kit.owner != *peer || ![3, 5].contains(&size) {
        return Err(Reason::Denied.because("only the owner founds a group, of 3 or 5 members"));
    }
    Policy::verify(&policy, &kit.owner).map_err(|error| Reason::Denied.because(error))?;
    let (charter, address) = (Charter { founder: member.id, size }, member.boot.advertise.clone());
    member.enter((charter, Secret::random()), Way::Found(Node { address, note })).await?;
    let found = move |member: &Member| {
        let view = View::careful(member)?;
        put(&view, [terms::record(KIT, &kit), terms::record(FLOOR, &now), stage(Stage::Founded)])?;
        let upload = Command::UploadPolicy(policy);
        member.set_scene(&view, true, |scene, _, _| scene.obey(&peer, upload).map(drop))
    };
    member.on_a_thread(found).await
}

/// Only the holder of a root can make a kit that passes.
fn check_kit(member: &Member, kit: &Kit, group: MemberId) -> Result<(), Refusal> {
    let identity =
        kit.identity(Purpose::Authority).map_err(|error| Reason::Invalid.because(error))?;
    if identity.chain.first().and_then(group_in) != Some(group.0) {
        return Err(Reason::Denied.because("those keys were made for another group"));
    }
    members::check_identity(&identity, &member.roots).map_err(|error| {
        Reason::Denied.because(format!(
            "those keys are under no root that this member was built with ({error}): build it with \
             this deployment's trust directory"
        ))
    })?;
    Keys::new(member, kit).map(drop)
}

fn change(member: &Member, peer: &[u8], order: Order) -> Result<(), Refusal> {
    let view = &View::careful(member)?;
    member.set_scene(view, false, |scene, keys, life| match (order, life.stage) {
        (Order::Vouch(time), Stage::Open) => {
            scene.oversee(peer, ("group time", ""), || raise_floor(view, time, life))
        }
        (Order::Renew { kit, now }, Stage::Open) if keys.owner == peer => {
            check_kit(member, &kit, member.entered()?.group.standing().charter.founder)?;
            let records = [terms::record(KIT, &kit), terms::record(FLOOR, &now)];
            scene.oversee(peer, ("group renew", ""), || put(view, records))
        }
        _ if keys.owner != peer => Err(Reason::Denied.because("only the owner's key may do that")),
        (Order::Load(batch), Stage::Founded) => load(view, batch),
        (Order::Distrust { enrolled_before }, Stage::Founded) => {
            scene.reckon_with_enrolments_before(enrolled_before)?;
            put(view, [stage(Stage::Recovering), (UNSETTLED.into(), Some(b"true".into()))])
        }
        (Order::Open, Stage::Recovering) if view.get(&[UNSETTLED])?[0].is_some() => {
            Err(Reason::NotNow.because("the heads have not been recovered yet"))
        }
        (Order::Open, Stage::Founded | Stage::Recovering) => {
            if !member.entered()?.group.standing().is_whole() {
                return Err(Reason::NotNow.because("the group still lacks members"));
            }
            let order =
                if life.stage == Stage::Founded { "group provision" } else { "group recover" };
            scene.oversee(peer, (order, ""), || put(view, [stage(Stage::Open)]))
        }
        (Order::Retire, Stage::Open) => {
            scene.oversee(peer, ("group retire", ""), || Ok(()))?;
            put(view, [stage(Stage::Retired)])?;
            view.get(&[STAGE]).map(drop).map_err(Into::into)
        }
        (Order::Distrust { .. }, Stage::Recovering)
        | (Order::Open, Stage::Open)
        | (Order::Retire, Stage::Retired) => Ok(()),
        (_, stage) => {
            Err(Reason::Invalid.because(format!("that does not fit a group which is {stage}")))
        }
    })
}

/// An operator can thus move the time on by one span at most, and never back.
fn raise_floor(view: &View, time: Duration, life: Life) -> Result<(), Refusal> {
    if time > life.ceiling {
        return Err(Reason::Denied.because(
            "that time is past the end of the group's span: check this machine's clock, and if it is \
             right, have the owner run `standby group renew`",
        ));
    }
    let old = view.get(&[FLOOR])?.pop().flatten();
    let is_later =
        old.as_ref().is_none_or(|old| postcard::from_bytes(&old.value).ok() < Some(time));
    let expect = vec![(FLOOR.into(), old.map(|old| old.revision))];
    let change = Change { expect, writes: [terms::record(FLOOR, &time)].into(), expendable: false };
    if is_later { applied(view.commit(&change)?) } else { Ok(()) }
}

/// The policy in force stays, since an older one might let other code join.
fn is_loadable(key: &str) -> bool {
    !key.starts_with(OWN) && key != POLICY
}

fn load(view: &View, batch: Batch) -> Result<(), Refusal> {
    view.check_room()?;
    let writes = batch.into_iter().filter(|(key, _)| is_loadable(key));
    let writes = writes.map(|(key, value)| (key, Some(value))).collect();
    applied(view.commit_packed(standby_group::Change { writes, ..Default::default() })?)
}

fn stage(stage: Stage) -> Record {
    terms::record(STAGE, &stage)
}

fn put(view: &View, records: impl IntoIterator<Item = Record>) -> Result<(), Refusal> {
    applied(view.commit(&Change { writes: records.into_iter().collect(), ..Change::default() })?)
}

fn applied(is_applied: bool) -> Result<(), Refusal> {
    is_applied.then_some(()).ok_or_else(|| Reason::NotNow.because("another order came between"))
}
