//! Whose reservation a waiting user may take when every pool is full.

use standby_proto::{UserName, pool::Plea};

use super::{
    connections::{Connection, Connections, Phase},
    ids::{Source, WrapperId},
};

/// The wrapper passes over reservations that are too young, so it is given a choice.
const MAX_VICTIMS: usize = 8;

/// The plea of the waiter with the best chance: the one whose source asks for least.
pub(super) fn plea(connections: &Connections) -> Option<Plea> {
    let sources = connections.sources();
    let Connection { user, source, .. } = connections.get(sources.lightest_seeker()?)?;
    let (load, held) = (sources.load(*source), sources.held(*source));
    Some(Plea { user: user.clone(), source: source.address(), load, held })
}

/// The reservations at `wrapper` that should give way to `plea`, the most deserving first.
pub(super) fn victims(connections: &Connections, wrapper: WrapperId, plea: &Plea) -> Vec<UserName> {
    let (sources, pleader) = (connections.sources(), Source::from(plea.source));
    // The plea may come from a router that sees less of its source than this one does.
    let load = plea.load.max(sources.load(pleader));
    let held = plea.held.max(sources.held(pleader));
    // Two busy sources settle on equal shares, and do not take one instance back and forth.
    let yields =
        |source| sources.load(source) > load && (held == 0 || sources.held(source) > held + 1);

    let mut victims = Vec::new();
    for holder in sources.holders_heavier_than(load).filter_map(|id| connections.get(id)) {
        // Naming a user must not be a way to get that user's own handshake evicted.
        if matches!(holder.phase, Phase::Routed { route, .. } if route.wrapper == wrapper)
            && !victims.contains(&holder.user)
            && connections.each_of(&holder.user).all(|(_, it)| yields(it.source))
        {
            victims.push(holder.user.clone());
            if victims.len() == MAX_VICTIMS {
                break;
            }
        }
    }
    victims
}
