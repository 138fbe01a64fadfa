//! The host's clock and collateral, held within what the owner and the operators say.

use std::fs;

use standby_testkit::{Group, StandIn, Standby, own_address, wait_until};

use crate::{readiness::LIBFAKETIME, standby};

const DAY: f64 = 86_400.0;

/// The option for a member whose date is off by what the file `NAME.clock` says.
pub(super) fn with_a_clock(standby: &Standby, name: &str) -> String {
    assert!(fs::exists(LIBFAKETIME).unwrap(), "install libfaketime");
    set_clock(standby, name, "+0");
    let file = standby.path(format!("{name}.clock"));
    let variables = format!(
        "LD_PRELOAD={LIBFAKETIME} FAKETIME_TIMESTAMP_FILE={} FAKETIME_NO_CACHE=1 FAKETIME_DONT_FAKE_MONOTONIC=1",
        file.display()
    );
    Group::variant(standby, name, &variables)
}

pub(super) fn set_clock(standby: &Standby, name: &str, offset: &str) {
    let file = standby.path(format!("{name}.clock"));
    fs::write(file.with_extension("new"), offset).unwrap();
    fs::rename(file.with_extension("new"), file).unwrap();
}

#[test]
#[ignore = "needs Debian's libfaketime"]
fn the_groups_time_stays_between_what_was_vouched_for_and_a_span_after_it() {
    let standby = standby();
    Group::init(&standby);
    let option = with_a_clock(&standby, "member");
    let group = Group::blank(standby, [(); 3].map(|()| own_address()), |_| vec![option.clone()]);
    group.rewrite_policy("[authority]", "[authority]\nclock_span_days = 10");
    assert!(group.owner("group provision").ok().contains("standby group time"));
    let time = || group.hosts[0].metric("standby_authority_time_seconds");
    let floor =
        || group.hosts[0].metric("standby_group_clock_limit_timestamp_seconds") - 10.0 * DAY;
    let first = floor();
    for (offset, held_at) in [("+900d", first + 10.0 * DAY), ("-900d", first)] {
        set_clock(&group.standby, "member", offset);
        wait_until("the time to be held", || (time() - held_at).abs() < 0.001);
    }
    group.owner("group time").ok();
    wait_until("the floor to rise", || floor() > first + 0.001 && (time() - floor()).abs() < 0.001);

    let (operator, raised) = (group.standby.clone().with_env("LD_PRELOAD", LIBFAKETIME), floor());
    let vouch = |offset| {
        let operator = operator
            .clone()
            .with_env("FAKETIME", offset)
            .with_env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
        operator.line(&format!("group time --dir=keys --authority={}", group.hosts[0].address))
    };
    vouch("+11d").fails_with("past the end of the group's span");
    vouch("-5d").ok();
    assert_eq!(floor(), raised);
    vouch("+5d").ok();
    wait_until("a mistaken floor", || floor() > raised + 4.0 * DAY);
    group.owner("group renew").ok();
    wait_until("the owner's time", || floor() < raised + DAY);
}

#[test]
fn collateral_from_before_the_policys_day_admits_no_instance_and_no_member() {
    let mut group = Group::start(standby(), &[]);
    group.add_users(&["bob"]);
    group.rewrite_policy("[apps.meter]", &StandIn::entry(9));
    let enter =
        |group: &Group| StandIn::new(&group.standby, &group.addresses()).try_to_enter("bob");
    group.rewrite_policy("domain =", "collateral_since = \"1 May\"\ndomain =");
    group.owner("policy upload").fails_with("such as 2026-11-01");
    group.rewrite_policy("\"1 May\"", "\"2001-05-01\"");
    group.owner("policy upload").ok();
    enter(&group).unwrap();
    group.rewrite_policy("\"2001-05-01\"", "2026-05-01");
    group.owner("policy upload").ok();
    assert!(enter(&group).unwrap_err().message.contains("collateral_since"));
    group.hosts.push(group.start_host(own_address(), &[format!("--peer={}", group.authority())]));
    wait_until("the refusal", || group.hosts[3].log().contains("collateral_since"));
}

#[test]
#[ignore = "needs Debian's libfaketime"]
fn a_revocation_after_a_recovery_covers_whoever_was_enrolled_while_the_clock_ran_ahead() {
    let standby = standby();
    Group::init(&standby);
    let option = with_a_clock(&standby, "member");
    let mut group =
        Group::blank(standby, [(); 3].map(|()| own_address()), |_| vec![option.clone()]);
    _ = ["group provision", "store start"].map(|line| group.owner(line).ok());
    set_clock(&group.standby, "member", "+80d");
    group.add_users(&["eve"]);
    set_clock(&group.standby, "member", "+0");
    group.hosts.iter_mut().for_each(|host| host.kill());
    group.hosts.iter_mut().for_each(|host| host.restart());
    std::fs::create_dir(group.standby.path("store")).unwrap();
    group.owner("group recover --store=store --yes").ok();
    group.serve(&[]);
    let eve = group.profile("eve", "customer");
    assert_eq!(super::count(&eve), Ok(0));
    group.owner("user revoke eve").ok();
    assert_eq!(super::count(&eve), Err(403));
}
