use standby_proto::authority::Opened;

use super::*;

impl World {
    /// With the service `grid`, whose id is 64 ones and whose secret is 64 twos.
    fn with_a_service() -> Self {
        let (world, [id, secret]) = (Self::new(), ["1", "2"].map(|digit| digit.repeat(64)));
        let entry = format!(
            "service_secrets = {{ 1 = '{secret}' }}\n\
             services.grid = {{ kind = 'totals', id = '{id}', at_least = 5, epoch = 1, settings = {{ by = 'day' }} }}\n\
             max_leases"
        );
        world.upload(&[("max_leases", &entry)]).unwrap();
        world
    }

    fn open(&self, chain: &[Der]) -> Result<Box<Opened>, Refusal> {
        let instance = self.admitted();
        self.authority.answer(&[], Request::Vouch(instance.token.clone()), self.now.get()).unwrap();
        let Reply::Opened(opened) = self.call(&instance, Call::Open { chain: chain.to_vec() })?
        else {
            panic!()
        };
        Ok(opened)
    }

    fn invite(&self, by: &[Der], seconds: u64) -> Result<Vec<Der>, Refusal> {
        let instance = self.admitted();
        self.login(&instance, by)?;
        let request =
            issue::request(&Key::generate(), &"x".parse().unwrap(), &"x".parse().unwrap()).unwrap();
        let call =
            Call::Invite { chain: by.to_vec(), request, until: self.now.get().as_secs() + seconds };
        let Reply::Certificate(issued) = self.call(&instance, call)? else { panic!() };
        Ok(parse_chain(&issued.cert))
    }
}

#[test]
fn only_a_service_gets_a_services_key_and_only_on_an_instance_that_can_run_one() {
    let world = World::with_a_service();
    let utility = world.enrol("grid", "utility");
    let keys = world.open(&utility).unwrap().service.unwrap().keys;
    // By Python's `hmac`, from docs/storage-format.md. Stored vaults depend on it.
    assert_eq!(
        *keys[0].expose_hex(),
        "4dee4066c9f0ce0f9c526850bf27c7c0434a2f09a4f2c4a07926175a6a8125eb"
    );
    assert!(world.open(&world.enrol("ana", "utility")).unwrap().service.is_none());
    assert_refused(world.login(&world.admitted(), &utility), Reason::Denied, "cannot run one");
    assert_refused(
        world.call(&world.logged_in("ana").0, Call::AccountKeys),
        Reason::Denied,
        "keyless_secrets",
    );
}

#[test]
fn a_pass_names_its_user_and_lasts_ten_minutes_by_the_authoritys_clock() {
    let world = World::with_a_service();
    let call = Call::Pass { service: "grid".parse().unwrap() };
    let Ok(Reply::Pass(pass)) = world.call(&world.logged_in("ana").0, call) else { panic!() };
    assert_eq!(world.open(&pass.chain).unwrap().sender, "ana".parse().ok());
    world.wait(601);
    assert_refused(world.open(&pass.chain), Reason::Denied, "expired");
}

#[test]
fn a_guest_expires_on_time_and_can_neither_renew_nor_invite() {
    let world = World::new();
    let customer = world.enrol("ana", "customer");
    let guest = world.invite(&customer, 100).unwrap();
    assert_refused(world.invite(&guest, 100), Reason::Denied, "gets no other certificate");
    let (instance, request) = (world.admitted(), String::new());
    world.login(&instance, &guest).unwrap();
    let renewal = world.call(&instance, Call::RenewCertificate { chain: guest.clone(), request });
    assert_refused(renewal, Reason::Denied, "gets no other certificate");
    for seconds in [0, 20_000 * DAY] {
        assert_refused(world.invite(&customer, seconds), Reason::Invalid, "until");
    }
    world.wait(99);
    world.open(&guest).unwrap();
    world.wait(1);
    assert_refused(world.open(&guest), Reason::Denied, "invitation has expired");
}
