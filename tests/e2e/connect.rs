//! `standby connect`.

use std::{
    io::{Read, Write},
    net::TcpStream,
    os::unix::{fs::PermissionsExt, net::UnixStream},
    process::Command,
    thread,
};

use serde_json::Value;
use standby_testkit::{Call, Leg, Standby, wait_until};

use crate::{AVERAGE, background::Background, dev, readings, storage::rig::Rig};

pub(crate) struct Connect {
    pub(crate) command: Background,
    pub(crate) listen: String,
    url: String,
    token: String,
}

impl Connect {
    pub(crate) fn start(standby: &Standby, options: &str) -> Self {
        let command = Background::start(standby, format!("connect {options}").trim());
        let line: Value = serde_json::from_str(&command.says("}\n")).unwrap();
        let [listen, url, token] =
            ["listen", "url", "token"].map(|it| line[it].as_str().unwrap().into());
        Self { command, listen, url, token }
    }

    /// A program that finds it in the environment.
    pub(crate) fn client(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("DATABASE_URL", &self.url).env("DATABASE_TOKEN", &self.token);
        command
    }

    /// The reply, from its status on.
    fn ask(&self, request: &str, body: &str) -> String {
        let headers = format!("Host: localhost\r\nAuthorization: Bearer {}", self.token);
        exchange(TcpStream::connect(&self.listen).unwrap(), request, &headers, body)
    }
}

fn exchange(mut socket: impl Read + Write, request: &str, headers: &str, body: &str) -> String {
    let (len, mut reply) = (body.len(), Vec::new());
    write!(socket, "{request} HTTP/1.1\r\n{headers}\r\nConnection: close\r\nContent-Length: {len}\r\n\r\n{body}").unwrap();
    socket.read_to_end(&mut reply).unwrap();
    String::from_utf8_lossy(&reply["HTTP/1.1 ".len()..]).into()
}

#[test]
fn only_the_tokens_holder_on_this_machine_gets_through_and_a_stop_frees_the_instance() {
    let dev = dev(&[]);
    let connect = Connect::start(&dev.standby, "");
    let token = format!("Authorization: Bearer {}", connect.token);
    for (path, headers, status) in [
        (AVERAGE, format!("Host: localhost\r\n{token}"), "200"),
        ("/v1/database", format!("Host: localhost\r\n{token}"), "200"),
        ("/v1/none", format!("Host: localhost\r\n{token}"), "404"),
        (AVERAGE, "Host: localhost".into(), "401"),
        ("/healthz", format!("Host: localhost\r\nAuthorization: Bearer {}", "0".repeat(64)), "401"),
        (AVERAGE, format!("Host: other.example\r\n{token}"), "403"),
        (AVERAGE, format!("Host: localhost\r\nOrigin: http://other.example\r\n{token}"), "403"),
    ] {
        let socket = TcpStream::connect(&connect.listen).unwrap();
        let reply = exchange(socket, &format!("GET {path}"), &headers, "");
        assert!(reply.starts_with(status), "{path} with {headers}: {reply}");
    }
    connect.command.stop();
    wait_until("the instance to leave", || dev.pids("user", "bob").is_empty());
    dev.standby.line("connect --listen=0.0.0.0:0").fails_with("not on loopback");
}

#[test]
fn a_socket_is_private_and_takes_the_place_of_a_dead_one_only() {
    let dev = dev(&[]);
    let path = dev.standby.path("db.sock");
    drop(Connect::start(&dev.standby, "--socket=db.sock"));
    let connect = Connect::start(&dev.standby, "--socket=db.sock");
    for taken in ["db.sock", ".standby/policy.toml"] {
        dev.standby.line(&format!("connect --socket={taken}")).fails_with("cannot listen");
    }
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let token = format!("Authorization: Bearer {}", connect.token);
    let reply =
        exchange(UnixStream::connect(&path).unwrap(), &format!("GET {AVERAGE}"), &token, "");
    assert!(reply.starts_with("200"), "{reply}");
    connect.command.stop();
    assert!(!path.exists());
}

#[test]
fn it_goes_on_after_a_restart_and_never_repeats_a_write_that_is_in_doubt() {
    let mut rig = Rig::start();
    let connect = Connect::start(&rig.cluster.standby, "--profile=users/bob/customer");
    let write = |count| connect.ask("POST /v1/metrics", &readings(0..count, 1.0).to_string());
    assert!(write(1).starts_with("200"));
    rig.cluster.wrappers[0].restart();
    assert!(write(2).starts_with("200"));

    let waiting = rig.trap.set((Call::Swap, Leg::Request));
    let reply = thread::scope(|scope| {
        let writer = scope.spawn(|| write(3));
        let _lost = waiting.caught();
        rig.kill_instances();
        writer.join().unwrap()
    });
    assert!(reply.starts_with("503") && reply.contains("not sent again"), "{reply}");
    assert!(connect.ask(&format!("GET {AVERAGE}"), "").contains(r#""count":2"#));
}

#[test]
fn the_receipt_of_a_write_is_saved_soon_after_it_and_at_a_stop() {
    let dev = dev(&[]);
    let connect = Connect::start(&dev.standby, "");
    let saved =
        || std::fs::read_to_string(dev.path("users/bob/customer/receipt")).unwrap_or_default();
    let write = |minutes| {
        let reply = connect.ask("POST /v1/metrics", &readings(minutes, 1.0).to_string());
        move |saved: String| !saved.is_empty() && reply.contains(saved.trim())
    };
    let is_first = write(0..1);
    wait_until("the receipt", || is_first(saved()));
    let is_second = write(1..2);
    connect.command.stop();
    assert!(is_second(saved()));
}
