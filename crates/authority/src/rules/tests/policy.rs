use super::*;

#[test]
fn an_older_policy_cannot_be_replayed() {
    let world = World::new();
    let old = Policy::sign(&world.policy(&[]), &world.deployment.owner_key().unwrap()).unwrap();
    let replay = || world.command(&Key::generate(), Command::UploadPolicy(old.clone()));
    replay().and(replay()).unwrap();
    world.upload(&[]).unwrap();
    assert_refused(replay(), Reason::Invalid, "`serial` must be above 3");
}

#[test]
fn a_policy_that_the_owner_did_not_sign_is_refused() {
    let world = World::new();
    let operator = world.deployment.operator_key().unwrap();
    let mut altered =
        Policy::sign(&world.policy(&[]), &world.deployment.owner_key().unwrap()).unwrap();
    altered.text += "debug = true\n";
    for policy in [altered, Policy::sign(&world.policy(&[]), &operator).unwrap()] {
        assert_refused(
            world.command(&operator, Command::UploadPolicy(policy)),
            Reason::Denied,
            "signed",
        );
    }
}

#[test]
fn a_vault_secret_goes_only_when_the_policy_says_that_it_is_retired() {
    let world = World::new();
    let renumbered = ("{ 1 = ", "{ 2 = ");
    assert_refused(world.upload(&[renumbered]), Reason::Invalid, "retired_vault_secrets");
    assert_refused(world.upload(&[("apps.meter", "apps.other")]), Reason::Invalid, "is missing");
    world.upload(&[renumbered, ("max_leases", "retired_vault_secrets = [1]\nmax_leases")]).unwrap();
}

#[test]
fn a_simulated_deployment_cannot_become_a_hardware_one() {
    assert_refused(
        World::new().upload(&[("\"simulated\"", "\"sgx\"")]),
        Reason::Invalid,
        "platform",
    );
}

#[test]
fn a_key_that_the_policy_does_not_list_is_no_operator() {
    let world = World::new();
    let summary = Command::Operator(OperatorCommand::Summary);
    assert_refused(world.command(&Key::generate(), summary), Reason::Denied, "`operators`");
}

#[test]
fn a_mistake_is_reported_by_its_line_without_the_secret_on_it() {
    let text = World::fresh().policy(&[("{ 1 = \"", "{ 1 = \"hunter2")]);
    assert_eq!(Policy::parse(&text).err().unwrap().to_string(), "line 11: expected 64 hex digits");
}
