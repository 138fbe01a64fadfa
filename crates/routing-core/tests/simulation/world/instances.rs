//! A model of an instance, which checks that it is never given a second user.

use std::collections::BTreeSet;

use standby_proto::{
    UserName,
    instance::{Order, Report},
    pool::InstanceId,
};
use standby_routing_core::pool::Pool;

use super::{World, ms, secs};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Start {
    Succeeds,
    Fails,
    Hangs,
}

#[derive(Default)]
pub(crate) struct Instance {
    pub(crate) user: Option<UserName>,
    pub(crate) active: bool,
    /// It says and does nothing more.
    pub(crate) hung: bool,
    /// Unlike its id, never used again after the wrapper restarts.
    pub(super) serial: u64,
    pub(super) port: u16,
    pub(super) handshakes: BTreeSet<usize>,
    pub(super) logins: usize,
    pub(super) resident: bool,
    pub(super) leaving: bool,
    reservations: u32,
}

/// An instance, as an event that may outlive it knows it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Address {
    pub(super) w: usize,
    pub(super) id: InstanceId,
    pub(super) serial: u64,
}

impl World {
    pub(crate) fn crash(&mut self, w: usize, id: InstanceId) {
        let Some(instance) = self.wrappers[w].instances.remove(&id) else { return };
        instance.handshakes.into_iter().for_each(|client| self.cut(client));
        self.tell_pool(w, id, move |pool, now| pool.exited(now, id, "it exited"));
    }

    pub(super) fn launch(&mut self, w: usize, id: InstanceId) {
        let at = Address { w, id, serial: self.next_serial() };
        let took = self.setup.start.mul_f64(0.85 + 0.3 * self.rng.f64());
        let wrapper = &mut self.wrappers[w];
        // Ports are used again at once, so that a stale route reaches someone else's instance.
        let port =
            (1..).find(|port| wrapper.instances.values().all(|it| it.port != *port)).unwrap();
        let (start, hung) = (wrapper.start, wrapper.start == Start::Hangs);
        wrapper
            .instances
            .insert(id, Instance { serial: at.serial, port, hung, ..Instance::default() });
        wrapper.started += 1;
        assert!(wrapper.instances.len() <= wrapper.pool.size().max as usize, "over the cap");
        self.after(took, move |world| match (world.running(at).is_some(), start) {
            (false, _) => {}
            (true, Start::Fails) => {
                world.report(at, Report::Failed("no\nauthority".into()));
                world.crash(w, id);
            }
            (true, _) => world.report(at, Report::Ready { port }),
        });
    }

    pub(super) fn send_order(&mut self, w: usize, id: InstanceId, order: Order) {
        let Some(instance) = self.wrappers[w].instances.get(&id) else { return };
        let at = Address { w, id, serial: instance.serial };
        self.send(("orders", at.serial, 0), move |world| world.obey(at, order));
    }

    pub(super) fn running(&mut self, at: Address) -> Option<&mut Instance> {
        let instance = self.wrappers[at.w].instances.get_mut(&at.id);
        instance.filter(|it| it.serial == at.serial && !it.hung && !it.leaving)
    }

    pub(super) fn activate(&mut self, at: Address) {
        if self.running(at).is_some_and(|it| !std::mem::replace(&mut it.active, true)) {
            self.report(at, Report::Active);
        }
    }

    pub(super) fn release_if_unused(&mut self, at: Address) {
        let unused = self.running(at).filter(|it| !it.active && it.handshakes.is_empty());
        if unused.and_then(|it| it.user.take()).is_some() {
            self.report(at, Report::Released);
        }
    }

    pub(super) fn retire(&mut self, at: Address) {
        let Some(instance) = self.running(at) else { return };
        instance.leaving = true;
        self.report(at, Report::Leaving);
        self.after(ms(5), move |world| {
            if world.wrappers[at.w].instances.get(&at.id).is_some_and(|it| it.serial == at.serial) {
                world.crash(at.w, at.id);
            }
        });
    }

    fn obey(&mut self, at: Address, order: Order) {
        let Some(instance) = self.running(at) else { return };
        match order {
            Order::Reserve { user, resident } => {
                assert_eq!(instance.user, None, "an instance was also given to {user}");
                (instance.user, instance.resident) = (Some(user), resident);
                instance.reservations += 1;
                let this = instance.reservations;
                if resident {
                    self.activate(at);
                }
                self.after(secs(5), move |world| {
                    if world.running(at).is_some_and(|it| it.reservations == this) {
                        world.release_if_unused(at);
                    }
                });
            }
            Order::Stop => self.retire(at),
            Order::Ping => self.report(at, Report::Pong),
            Order::Synced => unreachable!("the model leaves an early hello to be replayed"),
        }
    }

    fn report(&mut self, at: Address, report: Report) {
        self.tell_pool(at.w, at.id, move |pool, now| pool.report(now, at.id, report));
    }

    fn tell_pool(
        &mut self,
        w: usize,
        id: InstanceId,
        news: impl FnOnce(&mut Pool, std::time::Instant) + 'static,
    ) {
        let run = self.wrappers[w].run;
        self.send(("reports", run, id.0), move |world| {
            if world.wrappers[w].run == run {
                news(&mut world.wrappers[w].pool, world.now);
            }
        });
    }
}
