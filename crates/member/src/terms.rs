//! The group's own records: its keys, its stage and its time.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use serde::{Serialize, de::DeserializeOwned};
use standby_authority::{Kit, Rules, Scene, state::State};
use standby_pki::{Purpose, issue::expiry};
use standby_proto::{
    Secret,
    authority::{Reason, Refusal},
};

use crate::{member::Member, protocol::Life, view::View};

/// No checkpoint holds anything below this.
pub(crate) const OWN: &str = "group/";
/// A [`Kit`].
pub(crate) const KIT: &str = "group/kit";
/// A [`crate::protocol::Stage`].
pub(crate) const STAGE: &str = "group/stage";
/// The latest time that the owner or an operator has vouched for.
pub(crate) const FLOOR: &str = "group/floor";

/// The kit's revision, and what was made of it.
#[derive(Default)]
pub(crate) struct Terms(Mutex<Option<(u64, Arc<Keys>)>>);

pub(crate) struct Keys {
    pub(crate) rules: Rules,
    pub(crate) owner: Vec<u8>,
    pub(crate) state_key: Secret,
    renew_by: Duration,
}

impl Terms {
    pub(crate) fn read(&self, member: &Member, view: &View) -> Result<(Arc<Keys>, Life), Refusal> {
        let keys = self.keys(member, view)?;
        let floor = get(view, FLOOR)?;
        let scene = Scene { rules: &keys.rules, state: view, now: floor, members: &[] };
        let ceiling = floor + scene.policy()?.map_or(Duration::ZERO, |it| it.clock_span());
        let now = standby_authority::now().clamp(floor, ceiling);
        let life = Life { stage: get(view, STAGE)?, now, floor, ceiling, renew_by: keys.renew_by };
        Ok((keys, life))
    }

    pub(crate) fn keys(&self, member: &Member, view: &View) -> Result<Arc<Keys>, Refusal> {
        let made = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let revision = view.revision(KIT);
        if let Some((_, keys)) = made().as_ref().filter(|(from, _)| Some(*from) >= revision) {
            return Ok(keys.clone());
        }
        // This may wait for a quorum, so the lock is not held meanwhile.
        let kit: Kit = get(view, KIT)?;
        let keys = Arc::new(Keys::new(member, &kit)?);
        let mut made = made();
        if made.as_ref().map(|(from, _)| *from) < revision {
            member.monitor.set_certificates(kit.expiries().unwrap_or_default());
            *made = revision.map(|revision| (revision, keys.clone()));
        }
        Ok(keys)
    }
}

impl Keys {
    pub(crate) fn new(member: &Member, kit: &Kit) -> Result<Self, Refusal> {
        let make = || {
            let missing = || standby_pki::Error::Invalid("the state's key is missing".into());
            Ok::<_, standby_pki::Error>(Self {
                rules: Rules::new(kit, Some(member.collateral.clone()))?,
                owner: kit.owner.clone(),
                state_key: kit.state_key.clone().ok_or_else(missing)?,
                renew_by: expiry(&kit.identity(Purpose::Instances)?.chain[0])?,
            })
        };
        make().map_err(|error| Reason::Invalid.because(error))
    }
}

fn get<T: DeserializeOwned>(view: &View, key: &str) -> Result<T, Refusal> {
    let stored = view.get(&[key])?.pop().flatten();
    let record = stored.and_then(|stored| postcard::from_bytes(&stored.value).ok());
    record.ok_or_else(|| Reason::Failed.because("this member has not caught up with its group yet"))
}

pub(crate) fn record(key: &str, value: &impl Serialize) -> (String, Option<Vec<u8>>) {
    (key.to_owned(), Some(postcard::to_stdvec(value).expect("records are plain data")))
}
