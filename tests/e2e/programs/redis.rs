//! The example, with a real Redis and its stock client.

use std::net::TcpListener;

use standby_testkit::{Signal, signal};

use super::*;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/redis/redis.toml");

fn dev() -> Dev {
    let example = fs::read_to_string(EXAMPLE).unwrap();
    super::dev(&example.replace("idle = \"10s\"", "idle = \"1s\""), &[])
}

/// What `redis-cli` prints, with `user`'s certificate and `named` as the server's name.
pub(super) fn redis(dev: &Dev, user: &str, named: &str, command: &str) -> String {
    let (profile, address) = (dev.profile(user, "customer"), dev.server.address);
    let mut cli = Command::new("redis-cli");
    cli.args(["--tls", "--sni", &format!("{named}.standby.localhost")]);
    cli.args(["-h", &address.ip().to_string(), "-p", &address.port().to_string()]);
    cli.current_dir(profile.dir())
        .args(["--cacert", "ca.pem", "--cert", "cert.pem", "--key", "key.pem"]);
    let outcome = Outcome::of(cli.args(command.split(' ')));
    (outcome.stdout + &outcome.stderr).trim().to_owned()
}

#[test]
#[ignore = "needs redis-server and redis-cli"]
fn each_user_gets_a_waiting_redis_and_finds_their_keys_after_a_logout_or_a_kill() {
    let dev = dev();
    let ask = |user, command| redis(&dev, user, user, command);
    let spare = dev.pids("state", "ready");
    let mut held = Notes::bob(&dev);
    assert_eq!(held.ask("PING\r"), "+PONG\r");
    assert_eq!(dev.pids("user", "bob"), spare);
    assert_eq!(ask("bob", "SET colour blue"), "OK");
    assert_eq!(ask("eve", "GET colour"), "");
    assert_eq!(ask("eve", "SET colour red"), "OK");
    drop(held);
    wait_until_gone(&dev, "bob");

    let mut held = Notes::bob(&dev);
    assert_eq!(held.ask("INCR visits\r"), ":1\r");
    signal(dev.pids("user", "bob")[0], Signal::KILL);
    wait_until_gone(&dev, "bob");
    assert_eq!(ask("bob", "MGET colour visits"), "blue\n1");
    assert_eq!(ask("eve", "GET colour"), "red");
    assert!(
        !dev.standby.line(&format!("status --admin={}", dev.server.admin)).ok().contains("trouble")
    );
    assert!(!dev.server.log().to_lowercase().contains("accept connections"));
}

#[test]
#[ignore = "needs redis-server and redis-cli"]
fn neither_a_name_nor_a_command_reaches_another_users_redis() {
    let dev = dev();
    let (mut bob, mut eve) = (Notes::bob(&dev), Notes::of(&dev.profile("eve", "customer")));
    assert_eq!([bob.ask("SET colour blue\r"), eve.ask("SET k v\r")], ["+OK\r"; 2]);
    let refusal = redis(&dev, "eve", "bob", "GET colour");
    assert!(!refusal.contains("blue") && refusal.to_lowercase().contains("error"), "{refusal}");

    // Stands where a neighbour's port would be, if the example opened any.
    let neighbour = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, bobs) = (neighbour.local_addr().unwrap().port(), dev.path("data/redis/users/bob"));
    let ask = |command: &str| redis(&dev, "eve", "eve", command);
    for command in [
        &format!("CONFIG SET dir {}", bobs.display()),
        "CONFIG GET dir",
        "DEBUG LOADAOF",
        "MODULE LOAD ./none.so",
        &format!("REPLICAOF 127.0.0.1 {port}"),
        &format!("SLAVEOF 127.0.0.1 {port}"),
        &format!("MIGRATE 127.0.0.1 {port} k 0 100"),
        "FAILOVER",
        "ACL SETUSER default +@all",
        "ACL LIST",
        "EVAL return 0",
        "FUNCTION LOAD x",
        "RESTORE k 0 x",
        "SAVE",
        "SHUTDOWN",
    ] {
        let answer = ask(command);
        assert!(
            answer.starts_with("NOPERM") || answer.contains("not allowed"),
            "{command}: {answer}"
        );
    }
    assert!(ask("AUTH provision guess").starts_with("WRONGPASS"));
    assert!(ask("INFO server").contains("tcp_port:0"));
    neighbour.set_nonblocking(true).unwrap();
    assert!(neighbour.accept().is_err());
    assert_eq!(ask("KEYS *"), "k");
}

#[test]
#[ignore = "needs redis-server and redis-cli"]
fn a_redis_on_a_tcp_port_saves_on_sigterm_and_the_next_one_reads_that() {
    let file = "app = 'redis'\n[session]\nidle = '100ms'\n[program]\nstart = 'after-provision'\n\
        command = ['redis-server', '--bind', '127.0.0.1', '--port', '{port}', '--dir', '{data}']";
    let dev = super::dev(file, &[]);
    assert_eq!(redis(&dev, "bob", "bob", "SET colour blue"), "OK");
    wait_until_gone(&dev, "bob");
    assert_eq!(redis(&dev, "eve", "eve", "GET colour"), "");
    assert_eq!(redis(&dev, "bob", "bob", "GET colour"), "blue");
}

#[test]
#[ignore = "needs redis-server and redis-cli"]
fn a_redis_that_is_erased_while_it_runs_is_empty_once_reopened() {
    let dev = dev();
    let mut held = Notes::bob(&dev);
    assert_eq!(held.ask("SET colour blue\r"), "+OK\r");
    dev.standby.line("user erase bob --yes").ok();
    dev.standby.line("user reopen bob").ok();
    assert_eq!(redis(&dev, "bob", "bob", "GET colour"), "");
    assert_eq!(redis(&dev, "bob", "bob", "SET colour red"), "OK");
    wait_until_gone(&dev, "bob");
    assert_eq!(redis(&dev, "bob", "bob", "GET colour"), "red");
}

#[test]
#[ignore = "needs redis-server, and STANDBY_TEST_PYTHON"]
fn redis_py_needs_no_tls_settings_through_a_raw_connect_and_a_page_cannot_reach_it() {
    use std::io::{Read, Write};
    let dev = dev();
    let connect =
        crate::connect::Connect::start(&dev.standby, "--raw --profile=.standby/users/bob/customer");
    Outcome::of(crate::sql::python(&connect, "with_redis.py").arg(&connect.listen)).ok();

    let (mut page, mut reply) =
        (std::net::TcpStream::connect(&connect.listen).unwrap(), Vec::new());
    page.write_all(b"GET /a HTTP/1.1\r\nOrigin: http://other.example\r\n\r\nSET colour red\r\n")
        .unwrap();
    _ = page.read_to_end(&mut reply);
    assert_eq!((reply.len(), redis(&dev, "bob", "bob", "GET colour")), (0, "blue".into()));
}
