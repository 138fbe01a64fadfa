//! The owner, giving orders at random, and what must be true once all is quiet.

use std::{collections::BTreeSet, num::NonZeroUsize, time::Duration};

use standby_authority_client::Remote;
use standby_backup::{Archive, Choices, Error, Runner, Site, Which, Whom};
use standby_store::layout;

use crate::{
    oracle::{Cause, needed},
    schedule::Actor,
    world::{Caller, Place, USERS, account},
    writer,
};

const PAUSE: Duration = Duration::from_secs(2);

fn give<T>(
    actor: &Actor,
    cause: Cause,
    order: impl FnOnce(Site, Archive) -> Result<T, Error>,
) -> Result<T, Error> {
    let clock = actor.clone();
    let runner = &Runner { width: 1, clock: Box::new(move || clock.with(|world| world.now)) };
    let [store, backups] = [true, false].map(|is_store| Place { actor: actor.clone(), is_store });
    let remote = &Remote::over(Caller(actor.clone(), cause));
    order(Site { remote, store: &store, runner }, Archive { files: &backups, runner })
}

fn restore(actor: &Actor, which: Which, whom: Whom) -> Result<(), Error> {
    give(actor, Cause::PutsBack(whom.users.clone()), |site, archive| {
        let done = site.restore(archive, site.plan_restore((archive, which), whom, false)?)?;
        actor.with(|world| world.oracle.finished.insert(done.epoch));
        Ok(())
    })
}

fn recover(actor: &Actor) -> (&'static str, Result<(), Error>) {
    ("recover", give(actor, Cause::Other, |site, _| site.recover(Choices::default()).map(drop)))
}

pub(crate) fn give_any(actor: &Actor, mix: &str, loses_heads: bool) {
    let named = account(USERS[actor.pick(USERS.len())]);
    let whom = Whom {
        users: BTreeSet::from_iter((actor.pick(3) > 0).then(|| named.user.clone())),
        app: None,
    };
    let mix = Vec::from_iter(mix.split(' '));
    let (what, result) = match mix[actor.pick(mix.len())] {
        _ if loses_heads && actor.pick(20) == 0 => return actor.with(|world| world.lose_heads()),
        _ if actor.with(|world| world.oracle.has_lost_heads) && actor.pick(5) == 0 => {
            recover(actor)
        }
        "backup" => (
            "backup",
            give(actor, Cause::Other, |site, archive| site.back_up(archive, PAUSE).map(drop)),
        ),
        "restore" => {
            let ids = give(actor, Cause::Other, |_, archive| archive.list()).unwrap_or_default();
            (
                "restore",
                restore(
                    actor,
                    ids.get(actor.pick(4)).map_or(Which::Latest, |id| Which::Id(*id)),
                    whom,
                ),
            )
        }
        "undo" => (
            "undo",
            give(actor, Cause::PutsBack(whom.users.clone()), |site, _| site.undo(&whom).map(drop)),
        ),
        "erase" => (
            "erase",
            give(actor, Cause::Erases(named.clone()), |site, _| {
                site.erase(&named, false).map(drop)
            }),
        ),
        "reopen" => (
            "reopen",
            give(actor, Cause::Other, |site, _| standby_backup::reopen(site.remote, &named)),
        ),
        "collect" => (
            "collect",
            give(actor, Cause::Other, |site, _| site.collect(Duration::ZERO, false).map(drop)),
        ),
        "prune" => {
            let keep = NonZeroUsize::MIN.saturating_add(actor.pick(2));
            ("prune", give(actor, Cause::Other, |_, archive| archive.prune(keep).map(drop)))
        }
        _ => recover(actor),
    };
    let has_lost_heads = actor.with(|world| world.oracle.has_lost_heads);
    match result {
        Ok(()) => actor.with(|world| world.succeeded.push(what)),
        Err(error @ (Error::DamagedBackup { .. } | Error::Unreadable { .. })) => {
            panic!("{what}: {error}")
        }
        Err(
            error @ (Error::Damaged { .. }
            | Error::StoreIsBehind { .. }
            | Error::AuthorityIsBehind { .. }),
        ) if !has_lost_heads => panic!("{what}: {error}"),
        Err(_) => {}
    }
}

pub(crate) fn settle_and_check(actor: &Actor) {
    let records = || actor.with(|world| world.records());
    match recover(actor).1 {
        Ok(()) | Err(Error::NoCommit(_)) => {}
        Err(error) => panic!("{error}"),
    }
    if actor.with(|world| !world.oracle.in_doubt.is_empty()) || records().is_empty() {
        return;
    }
    for (account, record) in
        records().into_iter().filter(|(_, record)| record.now.head.root().is_some())
    {
        let expected = actor.with(|world| world.oracle.writes_of(record.now));
        assert_eq!(writer::read(actor, account.user.as_str()), Some(expected), "{account}");
    }
    assert!(give(actor, Cause::Other, |site, _| site.check()).unwrap().damaged.is_empty());

    for id in give(actor, Cause::Other, |_, archive| archive.list()).unwrap() {
        restore(actor, Which::Id(id), Whom::default()).unwrap();
        USERS.into_iter().for_each(|user| _ = writer::read(actor, user));
    }
    no_garbage_outlasts_a_collection(actor);
}

/// Only a root later than the head's is spared, with what may be its parts, and a later generation.
fn no_garbage_outlasts_a_collection(actor: &Actor) {
    give(actor, Cause::Other, |site, _| site.collect(Duration::ZERO, false)).unwrap();
    actor.with(|world| {
        for (account, record) in world.records() {
            let needed = needed(&world.store, &account, record.now).unwrap();
            let known = record.now.head.root().map(|root| root.blob.stamp());
            for path in world
                .store
                .under(&format!("{account}/"))
                .0
                .into_keys()
                .filter(|it| !needed.contains(it))
            {
                let entry = layout::parse(&path).unwrap();
                let generation = entry.generation().unwrap();
                let is_doubted =
                    world.oracle.has_lost_heads || generation.0 > record.now.head.epoch;
                let is_spared = (generation > record.now.generation && is_doubted)
                    || (generation == record.now.generation
                        && entry.blob.is_none_or(|it| Some(it.stamp()) > known));
                assert!(is_spared, "{path} is garbage beside {record:#?}");
            }
        }
    });
}
