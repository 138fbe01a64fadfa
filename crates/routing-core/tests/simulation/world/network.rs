//! The connections between routers and wrappers.

use standby_proto::pool::{PoolEvent, PoolRequest};
use standby_routing_core::{dispatch::WrapperId, pool::RouterId};

use super::{World, ms};

#[derive(Default)]
pub(super) struct Link {
    connection: Option<RouterId>,
    /// The connection loses every message, and neither end is told.
    deaf: bool,
    /// No new connection can be made.
    partitioned: bool,
}

impl World {
    /// Loses what is on its way, and all that follows.
    pub(crate) fn partition(&mut self, r: usize, w: usize) {
        let link = self.link(r, w);
        (link.deaf, link.partitioned) = (true, true);
    }

    pub(crate) fn heal(&mut self) {
        self.links.values_mut().for_each(|link| link.partitioned = false);
    }

    /// Loses what is on its way, and tells both ends.
    pub(crate) fn reset_link(&mut self, r: usize, w: usize) {
        if let Some(connection) = self.link(r, w).connection.take() {
            self.wrappers[w].pool.router_left(self.now, connection);
            let router = &mut self.routers[r];
            // A router that has only just started has no connection to lose.
            if router.dispatcher.wrappers().nth(w).unwrap().1.is_some() {
                router.dispatcher.wrapper_lost(self.now, router.wrappers[w]);
            }
            self.connect(r, w);
        }
    }

    pub(super) fn connect_all(&mut self) {
        for r in 0..self.routers.len() {
            (0..self.wrappers.len()).for_each(|w| self.connect(r, w));
        }
    }

    pub(super) fn send_request(&mut self, r: usize, wrapper: WrapperId, request: PoolRequest) {
        let w = self.index_of(r, wrapper);
        let Some(connection) = self.link(r, w).connection else { return };
        self.send(("requests", connection.0, 0), move |world| {
            if world.carries(r, w, connection) {
                world.wrappers[w].pool.request(world.now, connection, request);
            }
        });
    }

    pub(super) fn send_event(&mut self, connection: RouterId, event: PoolEvent) {
        let Some((r, w)) = self.ends_of(connection) else { return };
        self.send(("events", connection.0, 0), move |world| {
            if world.carries(r, w, connection) {
                let router = &mut world.routers[r];
                router.dispatcher.wrapper_event(world.now, router.wrappers[w], event);
            }
        });
    }

    /// The wrapper is left to notice the silence.
    pub(super) fn router_hangs_up(&mut self, r: usize, wrapper: WrapperId) {
        let w = self.index_of(r, wrapper);
        if self.link(r, w).connection.take().is_some() {
            self.connect(r, w);
        }
    }

    /// A router that has its snapshot is left to notice the silence.
    pub(super) fn wrapper_hangs_up(&mut self, connection: RouterId) {
        let Some((r, w)) = self.ends_of(connection) else { return };
        self.link(r, w).deaf = true;
        if self.routers[r].dispatcher.wrappers().nth(w).unwrap().1.is_none() {
            self.reset_link(r, w);
        }
    }

    fn connect(&mut self, r: usize, w: usize) {
        let pause = ms(self.rng.u64(10..100));
        self.after(pause, move |world| {
            if world.link(r, w).partitioned {
                return world.connect(r, w);
            }
            let connection = RouterId(world.next_serial());
            *world.link(r, w) = Link { connection: Some(connection), ..Link::default() };
            world.wrappers[w].pool.router_joined(world.now, connection);
        });
    }

    fn carries(&mut self, r: usize, w: usize, connection: RouterId) -> bool {
        let link = self.link(r, w);
        link.connection == Some(connection) && !link.deaf
    }

    fn ends_of(&self, connection: RouterId) -> Option<(usize, usize)> {
        self.links
            .iter()
            .find(|(_, link)| link.connection == Some(connection))
            .map(|(ends, _)| *ends)
    }

    fn index_of(&self, r: usize, wrapper: WrapperId) -> usize {
        self.routers[r].wrappers.iter().position(|id| *id == wrapper).unwrap()
    }

    fn link(&mut self, r: usize, w: usize) -> &mut Link {
        self.links.entry((r, w)).or_default()
    }
}
