use super::{heads::after, *};

impl World {
    /// Each version's secret is 64 of its digit.
    fn upload_keyless(&self, versions: &[u8], more: &str) -> Result<Outcome, Refusal> {
        let secrets = versions.iter().map(|it| format!("{it} = \"{}\"", it.to_string().repeat(64)));
        let secrets = Vec::from_iter(secrets).join(", ");
        self.upload(&[(
            "max_leases",
            &format!("keyless_secrets = {{ {secrets} }}\n{more}\nmax_leases"),
        )])
    }

    fn keys(&self, instance: &Instance) -> Vec<String> {
        let Ok(Reply::AccountKeys(keys)) = self.call(instance, Call::AccountKeys) else { panic!() };
        keys.iter().map(|key| key.expose_hex().to_string()).collect()
    }
}

#[test]
fn only_an_instance_bound_to_a_user_of_a_listed_application_gets_their_key() {
    let world = World::new();
    world.own(OwnerCommand::Upgrade { force: false }).unwrap();
    let (alices, bobs) = (world.logged_in("alice").0, world.logged_in("bob").0);
    assert_refused(world.call(&alices, Call::AccountKeys), Reason::Denied, "keyless_secrets");
    world.upload_keyless(&[1], "").unwrap();
    assert!(world.keys(&world.admitted()).is_empty());
    assert_refused(world.call(&world.launch(CODE), Call::AccountKeys), Reason::NoLease, "");
    // By `openssl kdf`, from docs/storage-format.md. Stored vaults depend on it.
    assert_eq!(
        world.keys(&alices),
        ["d50e88cbc481fe0a932cf59a99648940b0311b2e9d560132f59a0578ef3999bf"]
    );
    assert_ne!(world.keys(&bobs), world.keys(&alices));
}

#[test]
fn a_keyless_secret_is_kept_until_it_is_retired_and_is_never_one_that_instances_get() {
    let world = World::new();
    world.upload_keyless(&[1], "").unwrap();
    let alices = world.logged_in("alice").0;
    let first = world.keys(&alices);
    assert_refused(world.upload(&[]), Reason::Invalid, "`retired_keyless_secrets`");
    assert_refused(world.upload_keyless(&[2], ""), Reason::Invalid, "version 1 of");
    world.upload_keyless(&[1, 2], "").unwrap();
    assert_eq!(world.keys(&alices)[1..], first);
    world.upload_keyless(&[2], "retired_keyless_secrets = [1]").unwrap();
    assert!(!world.keys(&alices).contains(&first[0]));

    let text = world.policy(&[]);
    let given = text.lines().find(|line| line.starts_with("vault_secrets")).unwrap();
    let repeated = text.replace(given, &format!("{given}\n{}", given.replace("vault", "keyless")));
    assert!(
        Policy::parse(&repeated).is_err_and(|it| it.to_string().contains("repeats a vault secret"))
    );
}

#[test]
fn a_shield_with_plain_files_never_sees_a_head_that_a_vault_has_moved() {
    let world = World::new();
    world.upload_keyless(&[1], "").unwrap();
    let ((plain, head), (other, _)) = (world.logged_in("alice"), world.logged_in("alice"));
    assert!(world.swap(&other, head, after(head)).is_some());
    assert_refused(world.call(&plain, Call::ReadHead), Reason::Denied, "has a vault");
    assert_refused(
        world.login(&world.admitted(), &world.enrol("alice", "customer")),
        Reason::Denied,
        "has a vault",
    );
}
