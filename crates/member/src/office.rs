//! Answering instances, wrappers and operators by the authority's rules.

use std::sync::Arc;

use standby_attest::Genuine;
use standby_authority::{Caller, Kind, Monitor, Office, Scene, Task};
use standby_pki::tls::members::MEMBER;
use standby_proto::authority::{Reason, Refusal};

use crate::{
    joining::{self, JoinProtocol},
    member::Member,
    orders,
    peers::{self, PeerProtocol},
    protocol::{Life, MemberProtocol, STOPPED, STOPPED_AFTER, Stage},
    terms::Keys,
    view::View,
};

impl Office for Member {
    fn monitor(&self) -> &Monitor {
        &self.monitor
    }

    fn tls(&self, name: Option<&str>) -> Option<Arc<rustls::ServerConfig>> {
        match name {
            Some(MEMBER) => Some(self.own_tls.clone()),
            _ => Some(self.terms.keys(self, &View::hasty(self).ok()?).ok()?.rules.tls()),
        }
    }

    fn attend<T>(
        &self,
        task: Task,
        work: impl Fn(Scene) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        if self.entered()?.group.silence() >= STOPPED_AFTER {
            self.monitor.lose_state();
            return Err(Reason::Failed.because(STOPPED));
        }
        let is_command = matches!(task, Task::Request(Kind::Command, _));
        let attempt = |view: &View| {
            self.set_scene(view, is_command, |scene, keys, life| {
                check_served(task, keys, life).and_then(|()| work(scene))
            })
        };
        if let Task::Request(Kind::Login | Kind::SwapHead | Kind::Renew | Kind::Release, _) = task {
            let view = View::hasty(self)?;
            let result = attempt(&view);
            if view.stands()? {
                return result;
            }
        }
        attempt(&View::careful(self)?)
    }

    fn takes_on(&self, chore: Task) -> bool {
        let status = self.status();
        match chore {
            Task::Sweep => {
                status.is_leader() && status.life.is_some_and(|it| it.stage == Stage::Open)
            }
            _ => status.life.is_some(),
        }
    }

    async fn receive(self: Arc<Self>, caller: Caller, peer: Arc<[u8]>) -> Option<Caller> {
        let ended = if caller.speaks::<PeerProtocol>() {
            peers::serve(&self, caller, &peer).await
        } else if caller.speaks::<JoinProtocol>() {
            joining::sponsor(self, caller, peer).await
        } else if caller.speaks::<MemberProtocol>() {
            orders::serve(self, caller, peer).await
        } else {
            return Some(caller);
        };
        ended.unwrap_or_else(|error| tracing::debug!("a connection to a member ended: {error}"));
        None
    }
}

impl Member {
    /// Gives `work` the rules, with the group's time and, if it needs them, its members.
    pub(crate) fn set_scene<T>(
        &self,
        view: &View,
        with_members: bool,
        work: impl FnOnce(Scene, &Keys, Life) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let (keys, life) = self.terms.read(self, view)?;
        let seats = if with_members { view.seats() } else { &[] };
        let notes = seats.iter().filter_map(|seat| serde_json::from_str(&seat.node.note).ok());
        let members: Vec<Genuine> = notes.collect();
        work(
            Scene { rules: &keys.rules, state: view, now: life.now, members: &members },
            &keys,
            life,
        )
    }
}

fn check_served(task: Task, keys: &Keys, life: Life) -> Result<(), Refusal> {
    let is_owner = matches!(task, Task::Request(Kind::Command, peer) if peer == keys.owner);
    let cause = match life.stage {
        _ if matches!(task, Task::Look) => return Ok(()),
        Stage::Open => return Ok(()),
        Stage::Retired => "the authority's group is retired, and its state has moved elsewhere",
        _ if is_owner => return Ok(()),
        Stage::Founded => "the authority's group is not open yet: see `standby group provision`",
        Stage::Recovering => {
            "the authority's group serves nobody until the owner has finished `standby group recover`"
        }
    };
    Err(Reason::NotNow.because(cause))
}
