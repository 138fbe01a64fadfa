//! The other applications: a user of each counts up, while their instances and the members of the
//! authority's group are killed.

use std::{
    path::Path,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use standby_testkit::{Dev, Outcome, Signal, Standby, copy_tree, signal, wait_for};

use super::{MAX_PAUSE_MS, seconds};
use crate::standby;

const PACE: Duration = Duration::from_millis(100);

#[test]
#[ignore = "needs Linux, and a minute or more"]
fn kills_of_members_and_instances_lose_no_sql_write() {
    let dev = dev_with_a_group(standby(), "--app=sql");
    let sql = |text| dev.standby.run(&["sql", "--json", text]);
    sql("CREATE TABLE counter AS SELECT 0 AS n").ok();
    count_through_kills(&dev, || {
        let outcome = Some(sql("UPDATE counter SET n = n + 1 RETURNING n"));
        outcome.filter(|it| it.succeeded)?.json()["results"][0]["rows"][0][0].as_u64()
    });
}

#[test]
#[ignore = "needs redis-server, and a minute or more"]
fn kills_of_members_and_instances_lose_no_write_of_redis() {
    let standby = standby();
    copy_tree(Path::new("../../examples/redis"), &standby.path(""));
    let dev = dev_with_a_group(standby, "--program=vault.toml");
    let (profile, at) = (dev.profile("bob", "customer"), dev.server.address);
    let words = format!(
        "--tls --cacert ca.pem --cert cert.pem --key key.pem --sni {} -h {} -p {} INCR counter",
        profile.host(),
        at.ip(),
        at.port()
    );
    count_through_kills(&dev, || {
        let mut client = Command::new("redis-cli");
        Outcome::of(client.args(words.split(' ')).current_dir(profile.dir()))
            .stdout
            .trim()
            .parse()
            .ok()
    });
}

fn dev_with_a_group(standby: Standby, application: &str) -> Dev {
    let dev =
        Dev::start(standby, &[application, "--no-demo", "--wrappers=1", "--authority-members=3"]);
    dev.add_users(&["bob"]);
    dev
}

/// `add` adds one, and gives the new count if that is acknowledged. If not, it may still have been added.
fn count_through_kills(dev: &Dev, add: impl Fn() -> Option<u64>) {
    let end = Instant::now() + Duration::from_secs(seconds());
    thread::scope(|scope| {
        let killer = scope.spawn(|| kill_until(dev, end));
        let (mut count, mut in_doubt, mut unanswered) = (0, 0, 0);
        while !killer.is_finished() || in_doubt > 0 {
            match add() {
                Some(new) => {
                    assert!(
                        (count + 1..=count + 1 + in_doubt).contains(&new),
                        "{new} after {count}"
                    );
                    (count, in_doubt) = (new, 0);
                }
                None => (in_doubt, unanswered) = (in_doubt + 1, unanswered + 1),
            }
            assert!(in_doubt < 300, "it has stopped answering");
            thread::sleep(PACE);
        }
        let kills = killer.join().unwrap();
        println!(
            "Counted to {count}, with {unanswered} unanswered. Kills of instances and members: {kills:?}"
        );
        assert!(count > unanswered);
    });
}

fn kill_until(dev: &Dev, end: Instant) -> [u32; 2] {
    let (mut random, mut kills, mut last_member) = (fastrand::Rng::with_seed(1), [0; 2], None);
    for turn in (0..).take_while(|_| Instant::now() < end) {
        thread::sleep(Duration::from_millis(random.u64(..MAX_PAUSE_MS)));
        let is_member = turn % 4 == 0;
        let victim = wait_for("a whole group, or bob's instance", || {
            if !is_member {
                return dev.pids("user", "bob").pop();
            }
            let members = dev.server.page("/v1/status")["authority"]["members"].take();
            let pids = Vec::from_iter(members.as_array()?.iter().map(|it| it["pid"].as_u64()));
            let is_whole = pids.len() == 3 && !pids.contains(&last_member);
            last_member = random.choice(pids).filter(|_| is_whole)?;
            last_member.map(|pid| pid as u32)
        });
        signal(victim, Signal::KILL);
        kills[usize::from(is_member)] += 1;
    }
    kills
}
