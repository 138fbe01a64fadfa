use standby_proto::operator::{Revocation, Scope};

use super::*;

impl World {
    fn accepts(&self, chain: &[Der]) -> bool {
        self.login(&self.admitted(), chain).is_ok()
    }

    fn revoke(&self, scope: Scope) {
        let user = "alice".parse().unwrap();
        self.operate(OperatorCommand::Revoke(vec![Revocation { user, scope }])).unwrap();
    }

    fn renew(&self, chain: &[Der]) -> Vec<Der> {
        let instance = self.admitted();
        self.login(&instance, chain).unwrap();
        let (user, role) = ("mallory".parse().unwrap(), "customer".parse().unwrap());
        let request = issue::request(&Key::generate(), &user, &role).unwrap();
        let reply = self.call(&instance, Call::RenewCertificate { chain: chain.to_vec(), request });
        let Reply::Certificate(renewed) = reply.unwrap() else { panic!() };
        parse_chain(&renewed.cert)
    }
}

fn subject(chain: &[Der]) -> standby_pki::Client {
    standby_pki::Client::named_by(&chain[0].as_slice().into()).unwrap()
}

#[test]
fn a_certificate_expires_by_the_authoritys_clock_and_renewal_extends_it() {
    let world = World::new();
    world.upload(&[("certificate_days = 10000", "certificate_days = 10")]).unwrap();
    let old = world.enrol("alice", "meter");
    world.wait(9 * DAY);
    let renewed = world.renew(&old);
    world.wait(2 * DAY);
    assert_refused(world.login(&world.admitted(), &old), Reason::Denied, "expired");
    assert!(world.accepts(&renewed));
}

#[test]
fn renewal_changes_neither_the_user_nor_the_role_and_escapes_no_revocation() {
    let world = World::new();
    let (stolen, other) = (world.enrol("alice", "meter"), world.enrol("alice", "meter"));
    let renewed = world.renew(&stolen);
    assert_eq!(subject(&renewed), subject(&stolen));
    world.revoke(Scope::Enrolment(subject(&stolen).enrolment));
    assert_refused(world.login(&world.admitted(), &renewed), Reason::Denied, "revoked");
    assert!(world.accepts(&other));
}

#[test]
fn revoking_a_role_or_a_user_spares_the_others_and_later_enrolments() {
    let world = World::new();
    let (meter, customer) = (world.enrol("alice", "meter"), world.enrol("alice", "customer"));
    let bob = world.enrol("bob", "meter");
    world.revoke(Scope::Role("meter".parse().unwrap()));
    assert!(!world.accepts(&meter) && world.accepts(&customer));
    world.revoke(Scope::All);
    assert!(!world.accepts(&customer) && world.accepts(&bob));
    assert!(world.accepts(&world.enrol("alice", "meter")));
}

#[test]
fn neither_an_instances_certificate_nor_another_deployments_passes_for_a_client() {
    let world = World::new();
    let Reply::Admitted(admission) = world.admit(&world.launch(CODE)).unwrap() else { panic!() };
    assert!(!world.accepts(&admission.chain));
    assert!(!world.accepts(&World::new().enrol("alice", "customer")));
}

#[test]
fn a_lease_serves_one_user_for_good() {
    let world = World::new();
    let (instance, _) = world.logged_in("alice");
    assert_refused(
        world.login(&instance, &world.enrol("bob", "meter")),
        Reason::NoLease,
        "another",
    );
}

#[test]
fn clients_of_both_generations_are_accepted_until_the_old_roots_retire() {
    let mut world = World::new();
    let old = world.enrol("alice", "meter");
    let generation = world.deployment.add_roots(START).unwrap();
    assert!(world.deployment.retire_roots(1).is_err());
    world.deployment.provision(generation, START).unwrap();
    world.authority = open(&world.deployment);
    let renewed = world.renew(&old);

    world.deployment.retire_roots(1).unwrap();
    world.authority = open(&world.deployment);
    assert!(!world.accepts(&old) && world.accepts(&renewed));
}
