//! Key slots, and the application's secrets.

use standby_vault::{Entry, Error, Setup, SlotId, Vault};

use crate::world::*;

fn log_in(world: &World, as_role: &str, with_key: u8) -> Result<SlotId, Error> {
    let opened = Vault::open(world.setup(), world.head(), &role(as_role), &key(with_key), None);
    opened.map(|(_, entry)| entry.slot)
}

fn names(vault: &mut Vault) -> Vec<String> {
    vault.slots().unwrap().into_iter().map(|slot| slot.name).collect()
}

#[test]
fn creation_gives_each_role_a_slot_and_a_wrong_key_or_role_changes_nothing() {
    let world = World::new();
    assert_fails!(log_in(&world, "stranger", 1), Error::WrongKey);
    assert_eq!(world.count(Call::Put), 0);
    let mut vault = world.open();
    assert_eq!(names(&mut vault), ["customer", "meter"]);
    assert_eq!(log_in(&world, "meter", 1).unwrap(), vault.slots().unwrap()[1].id);
    assert_fails!(log_in(&world, "meter", 2), Error::WrongKey);
    assert_fails!(
        vault.enter(world.head(), world.setup().secrets, &role("customer"), &key(2), None),
        Error::WrongKey
    );
    assert_eq!(world.head().version, 1);
}

#[test]
fn a_devices_key_opens_its_own_role_until_it_is_revoked() {
    let world = World::new();
    let mut vault = world.open();
    let added = vault.add_slot("garage", &role("meter"), &key(2)).unwrap();
    assert_eq!(vault.add_slot("garage", &role("meter"), &key(2)).unwrap(), added);
    assert_eq!(log_in(&world, "meter", 2).unwrap(), added.0);
    assert_fails!(log_in(&world, "customer", 2), Error::WrongKey);

    let revoked = vault.remove_slots(&[added.0]).unwrap();
    assert_eq!(vault.remove_slots(&[added.0]).unwrap(), revoked);
    assert_fails!(log_in(&world, "meter", 2), Error::WrongKey);
    assert_fails!(
        vault.enter(world.head(), world.setup().secrets, &role("meter"), &key(2), None),
        Error::WrongKey
    );
    assert_ne!(vault.add_slot("garage", &role("meter"), &key(2)).unwrap().0, added.0);
    vault.close();
    assert_eq!(rows(&mut world.open()).unwrap(), 0);
}

#[test]
fn bad_changes_of_slots_are_refused_and_commit_nothing() {
    let world = World::new();
    let mut vault = world.open();
    let ids: Vec<_> = vault.slots().unwrap().iter().map(|slot| slot.id).collect();
    for (name, as_role, with_key) in [
        ("", "meter", 2),
        (&"n".repeat(129), "meter", 2),
        ("two\nlines", "meter", 2),
        ("meter", "meter", 2),
        ("meter", "customer", 2),
        ("same key", "meter", 1),
        ("new", "stranger", 2),
    ] {
        assert_fails!(vault.add_slot(name, &role(as_role), &key(with_key)), Error::Refused(_));
    }
    assert_fails!(vault.remove_slots(&ids), Error::Refused(_));
    let foreign = World::new().login(None).unwrap().1.slot;
    assert_fails!(vault.rotate(foreign, &key(2)), Error::Refused(_));
    assert_eq!(vault.rotate(ids[0], &key(1)).unwrap().0, ids[0]);
    assert_eq!(world.head().version, 1);

    for byte in 3..=64 {
        vault.add_slot(&format!("{byte:é>64}"), &role("meter"), &key(byte)).unwrap();
    }
    assert_fails!(vault.add_slot("one more", &role("meter"), &key(65)), Error::Refused(_));
    assert_fails!(vault.rotate(ids[1], &key(64)), Error::Refused(_));
    vault.rotate(ids[1], &key(65)).unwrap();
    log_in(&world, "meter", 64).unwrap();
}

#[test]
fn a_rotation_that_crashes_at_any_step_can_be_finished_and_locks_nobody_out() {
    let rotate = |world: &World| {
        let (mut vault, Entry { slot: old, .. }) = world.login(None)?;
        let rotated = vault.rotate(old, &key(2))?;
        assert_eq!(vault.rotate(rotated.0, &key(2))?, rotated);
        Ok::<_, Error>(())
    };
    let start = World::new();
    start.open();
    let rehearsal = start.copy();
    rotate(&rehearsal).unwrap();
    let steps = rehearsal.state().calls.len();
    for (at, lands) in (0..steps).flat_map(|at| [(at, false), (at, true)]) {
        let world = start.copy();
        world.state().failure = Some(Failure { at, lands, fatal: true });
        assert_fails!(rotate(&world), Error::Unavailable(_) | Error::InDoubt);
        world.state().failure = None;
        assert!(log_in(&world, "customer", 1).is_ok() != log_in(&world, "customer", 2).is_ok());
        if log_in(&world, "customer", 1).is_ok() {
            rotate(&world).unwrap();
        }
        assert_fails!(log_in(&world, "customer", 1), Error::WrongKey);
        log_in(&world, "customer", 2).unwrap();
        let opened = Vault::open(world.setup(), world.head(), &role("meter"), &key(1), None);
        assert_eq!(names(&mut opened.unwrap().0), ["customer", "meter"]);
    }
}

fn with_secrets(world: &World, as_role: &str, versions: &[u8]) -> Result<Entry, Error> {
    let secrets =
        versions.iter().map(|version| (u32::from(*version), key(100 + version))).collect();
    let setup = Setup { secrets, ..world.setup() };
    Vault::open(setup, world.head(), &role(as_role), &key(1), None).map(|(_, entry)| entry)
}

#[test]
fn a_slot_moves_to_the_newest_secret_when_its_key_is_used() {
    let world = World::new();
    let created = with_secrets(&world, "customer", &[1]).unwrap();
    let renewed = with_secrets(&world, "customer", &[1, 2]).unwrap();
    assert_eq!((renewed.slot, renewed.receipt.version), (created.slot, 2));
    assert_eq!(with_secrets(&world, "customer", &[2]).unwrap(), renewed);
    assert_fails!(with_secrets(&world, "customer", &[1]), Error::Newer(_));
    assert_fails!(with_secrets(&world, "meter", &[2]), Error::Refused(_));
    with_secrets(&world, "meter", &[1, 2]).unwrap();
    with_secrets(&world, "meter", &[2]).unwrap();
}

#[test]
fn a_further_login_moves_its_slot_and_later_ones_to_the_secret_that_it_brings() {
    let world = World::new();
    let mut vault = world.open();
    let mut secrets = world.setup().secrets;
    secrets.insert(2, key(102));
    vault.enter(world.head(), secrets, &role("meter"), &key(1), None).unwrap();
    with_secrets(&world, "meter", &[2]).unwrap();
    vault.add_slot("garage", &role("meter"), &key(2)).unwrap();
    let setup = Setup { secrets: [(2, key(102))].into(), ..world.setup() };
    Vault::open(setup, world.head(), &role("meter"), &key(2), None).unwrap();
}

#[test]
fn a_full_store_postpones_the_move_to_a_new_secret_but_not_the_login() {
    let world = World::new();
    world.open();
    world.state().capacity = 0;
    assert_eq!(with_secrets(&world, "meter", &[1, 2]).unwrap().receipt.version, 1);
}

#[test]
fn the_users_key_opens_nothing_without_the_applications_secret() {
    let world = World::new();
    assert_fails!(with_secrets(&world, "customer", &[]), Error::Refused(_));
    world.open();
    let setup = Setup { secrets: [(1, key(9))].into(), ..world.setup() };
    let refusal = world.open_with(setup, None).err().unwrap().to_string();
    assert!(refusal.ends_with("for which the policy has another value"), "{refusal}");
}

#[test]
fn a_key_that_was_left_under_a_retired_secret_is_not_just_called_wrong() {
    let world = World::new();
    world.open().add_slot("recovery", &role("customer"), &key(2)).unwrap();
    with_secrets(&world, "customer", &[1, 2]).unwrap();
    let setup = Setup { secrets: [(2, key(102))].into(), ..world.setup() };
    let refusal = Vault::open(setup, world.head(), &role("customer"), &key(2), None).err().unwrap();
    assert!(matches!(&refusal, Error::WrongKeyOrSecret(it) if it.starts_with("needs version 1")));
}
