//! What the rules rely on, held against both back ends.

use std::{any::Any, collections::BTreeSet, thread};

use standby_proto::Secret;

use super::*;
use crate::{
    monitor::{Monitor, Watched},
    records::Revoked,
};

/// Two replicas' views of one state, and what must outlive them.
struct Shared([Box<dyn State>; 2], #[expect(dead_code, reason = "kept for its drop")] Box<dyn Any>);

macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[test] fn $test() {
                let shared = super::in_sqlite();
                super::$test(&*shared.0[0], &*shared.0[1]);
            })*
        }
        mod etcd {
            $(#[test] #[ignore = "needs etcd on the PATH"] fn $test() {
                let shared = super::in_etcd();
                super::$test(&*shared.0[0], &*shared.0[1]);
            })*
        }
    };
}

on_both!(
    a_commit_applies_whole_or_not_at_all,
    writing_the_same_value_again_still_breaks_an_expectation,
    the_largest_change_and_value_are_kept_exactly,
    a_scan_in_pages_gives_each_key_of_its_folder_once,
    racing_transactions_lose_no_update_and_no_read_sees_half_of_one,
    once_a_later_format_is_marked_nothing_is_read_and_no_write_lands,
    a_record_with_an_unknown_field_is_refused_and_not_rewritten_without_it,
);

fn a_commit_applies_whole_or_not_at_all(one: &dyn State, other: &dyn State) {
    assert!(
        one.commit(&change(&[("a", None)], &[("a", Some(b"1")), ("b/c", Some(b"2"))])).unwrap()
    );
    let (a, both) = (revision(other, "a"), [("a", None), ("b/c", Some(&b"3"[..]))]);
    assert!(!other.commit(&change(&[("a", a), ("b/c", None)], &both)).unwrap());
    assert!(!other.commit(&change(&[("absent", a)], &both)).unwrap());
    assert_eq!([value(one, "a"), value(one, "b/c")], [Some(b"1".into()), Some(b"2".into())]);
    assert!(other.commit(&change(&[("a", a), ("absent", None)], &both)).unwrap());
    assert_eq!([value(one, "a"), value(one, "b/c")], [None, Some(b"3".into())]);
}

fn writing_the_same_value_again_still_breaks_an_expectation(one: &dyn State, other: &dyn State) {
    for between in [Some(&b"same"[..]), None] {
        put(one, "a", b"same");
        let late = change(&[("a", revision(one, "a"))], &[("a", Some(b"late"))]);
        assert!(other.commit(&change(&[], &[("a", between)])).unwrap());
        put(other, "a", b"same");
        assert!(!one.commit(&late).unwrap());
    }
}

fn the_largest_change_and_value_are_kept_exactly(one: &dyn State, other: &dyn State) {
    let keys: Vec<_> = (0..MAX_KEYS).map(|n| format!("many/{n}")).collect();
    // Empty, padding's own bytes, and the largest policy with every character escaped.
    let value = |n: usize| vec![[0, 0x80][n % 2]; if n == 1 { 512 << 10 } else { n * 3 }];
    let change = Change {
        expect: keys.iter().map(|key| (key.clone(), None)).collect(),
        writes: keys.iter().enumerate().map(|(n, key)| (key.clone(), Some(value(n)))).collect(),
        expendable: false,
    };
    assert!(one.commit(&change).unwrap());
    let found = other.get(&keys.iter().map(String::as_str).collect::<Vec<_>>()).unwrap();
    assert!(found.into_iter().map(|stored| stored.unwrap().value).eq((0..MAX_KEYS).map(value)));
}

fn a_scan_in_pages_gives_each_key_of_its_folder_once(one: &dyn State, other: &dyn State) {
    let inside: BTreeSet<_> = (0..20).map(|n| format!("head/1/app{}/user{n}", n % 3)).collect();
    let outside = ["head/1", "head/10/app0/user0", "head/0/app0/user0", "heads", "lease/1"];
    inside.iter().map(String::as_str).chain(outside).for_each(|key| put(one, key, key.as_bytes()));
    let (mut after, mut seen) = ("head/1/".to_owned(), Vec::new());
    loop {
        let page = other.scan("head/1/", &after, 7).unwrap();
        assert!(page.len() <= 7 && page.iter().all(|(key, value)| key.as_bytes() == value));
        let Some((last, _)) = page.last() else { break };
        // As a sweep does.
        assert!(one.commit(&change(&[], &[(last, None)])).unwrap());
        after = last.clone();
        seen.extend(page.into_iter().map(|(key, _)| key));
    }
    seen.sort();
    assert_eq!(seen, Vec::from_iter(inside));
}

fn racing_transactions_lose_no_update_and_no_read_sees_half_of_one(
    one: &dyn State,
    other: &dyn State,
) {
    let add = |state| {
        transact(state, |state| {
            state.fetch(&["left", "right"])?;
            let count = state.get::<u32>("left")?;
            assert_eq!(count, state.peek("right")?);
            ["left", "right"].iter().for_each(|key| state.put(key, &(count.unwrap_or(0) + 1)));
            Ok(())
        })
    };
    thread::scope(|scope| {
        for state in [one, other, one, other] {
            scope.spawn(move || (0..20).for_each(|_| add(state).unwrap()));
        }
    });
    assert_eq!(value(one, "right").unwrap(), b"80");
}

fn once_a_later_format_is_marked_nothing_is_read_and_no_write_lands(
    old: &dyn State,
    new: &dyn State,
) {
    put(new, "format", b"1");
    put(new, "a/b", b"1");
    let overtaken = transact(old, |state| {
        state.get::<u32>("a/b")?;
        put(new, "format", b"3");
        state.put("a/b", &7);
        Ok(())
    });
    let blind = transact(old, |state| {
        state.delete("a/b");
        Ok(())
    });
    let read = transact(old, |state| Ok(state.get::<u32>("a/b").map(drop)?));
    let listed = scan::<u32>(old, "a/", "", 1).map(drop).map_err(Refusal::from);
    for outcome in [overtaken, blind, read, listed] {
        assert!(outcome.unwrap_err().message.contains("format 3, which needs a newer standby"));
    }
    assert_eq!(value(new, "a/b").unwrap(), b"1");
}

fn a_record_with_an_unknown_field_is_refused_and_not_rewritten_without_it(
    old: &dyn State,
    new: &dyn State,
) {
    let mut record = serde_json::to_value(Revoked::default()).unwrap();
    record["devices"] = ["garage"].into();
    put(new, "revoked/bob", record.to_string().as_bytes());
    let read = transact(old, |state| Ok(state.get::<Revoked>("revoked/bob").map(drop)?));
    assert!(read.unwrap_err().message.contains("needs a newer standby"));
}

#[test]
fn a_record_that_cannot_be_decoded_is_counted_as_a_failure_of_its_kind() {
    let dir = tempfile::tempdir().unwrap();
    let state = Box::new(Sqlite::open(&dir.path().join("state.db")).unwrap());
    let state = Watched { state, monitor: Monitor::default() };
    put(&state, "revoked/new", br#"{"devices":[]}"#);
    put(&state, "revoked/torn", b"{");
    for key in ["revoked/new", "revoked/new", "revoked/torn"] {
        transact(&state, |state| Ok(state.get::<Revoked>(key).map(drop)?)).unwrap_err();
    }
    scan::<Revoked>(&state, "revoked/", "", 1).map(drop).unwrap_err();
    let page = state.monitor.metrics();
    for line in [r#"{kind="unavailable"} 3"#, r#"{kind="damaged"} 1"#] {
        assert!(page.contains(&format!("state_failures_total{line}")), "{line}");
    }
}

fn in_sqlite() -> Shared {
    let dir = tempfile::tempdir().unwrap();
    let open = |()| Box::new(Sqlite::open(&dir.path().join("state.db")).unwrap()) as _;
    Shared([(); 2].map(open), Box::new(dir))
}

fn in_etcd() -> Shared {
    let (server, key) = (standby_testkit::Etcd::start(1, &[]), Secret::random());
    let open = |()| Box::new(Etcd::new(&config(&server), &key).unwrap()) as _;
    Shared([(); 2].map(open), Box::new(server))
}

pub(crate) fn config(server: &standby_testkit::Etcd) -> EtcdConfig {
    EtcdConfig {
        endpoints: server.endpoints(),
        ca: server.path("ca.pem"),
        cert: server.path("client.pem"),
        key: server.path("client.key"),
        prefix: "/standby".into(),
        compact: true,
    }
}

pub(super) fn change(expect: &[(&str, Option<i64>)], writes: &[(&str, Option<&[u8]>)]) -> Change {
    Change {
        expect: expect.iter().map(|(key, revision)| (key.to_string(), *revision)).collect(),
        writes: writes.iter().map(|(key, value)| (key.to_string(), value.map(Vec::from))).collect(),
        expendable: false,
    }
}

pub(super) fn put(state: &dyn State, key: &str, value: &[u8]) {
    assert!(state.commit(&change(&[], &[(key, Some(value))])).unwrap());
}

pub(super) fn value(state: &dyn State, key: &str) -> Option<Vec<u8>> {
    state.get(&[key]).unwrap().remove(0).map(|stored| stored.value)
}

fn revision(state: &dyn State, key: &str) -> Option<i64> {
    state.get(&[key]).unwrap().remove(0).map(|stored| stored.revision)
}
