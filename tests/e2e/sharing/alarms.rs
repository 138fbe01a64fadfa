//! Crossings at a service, and `standby watch --webhook`.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
};

use serde_json::{Value, json};

use super::{HOUR, NOVEMBER, Street, hours};
use crate::background::Background;

/// Takes one request, and answers with `status`.
fn hear(listener: &TcpListener, status: u16) -> Value {
    listener.set_nonblocking(true).unwrap();
    let socket = standby_testkit::wait_for("the webhook's call", || listener.accept().ok()).0;
    socket.set_nonblocking(false).unwrap();
    let mut stream = BufReader::new(socket);
    let head =
        Vec::from_iter((&mut stream).lines().map(Result::unwrap).take_while(|it| !it.is_empty()));
    assert_eq!(head[0], "POST /secret HTTP/1.1");
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    stream.read_exact(&mut body).unwrap();
    write!(
        stream.get_mut(),
        "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
    )
    .unwrap();
    serde_json::from_slice(&body).unwrap()
}

#[test]
fn each_households_crossing_reaches_the_webhook_though_that_or_the_watch_fails() {
    let street = Street::with("--kind=alarms");
    street.0.add_users(&["ana"]);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let line = format!(
        "watch --webhook=http://{}/secret --profile=.standby/users/grid/utility",
        listener.local_addr().unwrap()
    );
    for home in ["ana", "bob"] {
        street.by(home, "alarm add power above 5").ok();
        street.by(home, "share add grid --from=2023").ok();
    }
    let mut watch = Background::start(&street.0.standby, &line);
    street.push("bob", &hours(0..1, 6.0));
    let first = hear(&listener, 503);
    assert_eq!(first["text"], "2023-11-01 00:00:00 UTC  bob: power above 5 kW: 6 kW");
    assert_eq!(hear(&listener, 204), first);

    street.push("ana", &hours(0..1, 6.0));
    assert_eq!(hear(&listener, 404)["user"], "ana");
    assert!(!watch.finish() && !watch.says("answered 404").contains("secret"));
    let _again = Background::start(&street.0.standby, &line);
    assert_eq!(hear(&listener, 200)["user"], "ana");
    street.utility("watch --webhook=hooks.example").fails_with("begins with https://");
}

#[test]
fn only_crossings_within_the_share_leave_and_sending_them_again_adds_none() {
    let street = Street::with("--kind=alarms");
    street.by("bob", "alarm add power above 5").ok();
    let reading = |hour: i64| json!({ "timestamp": NOVEMBER + hour * HOUR, "power": hour % 2 * 9 });
    street.push("bob", &(0..1000).map(reading).collect());
    street.by("bob", "share add grid --from=2023-11-02").ok();
    street.delivered("bob");
    let kept = street.report(&["id", "timestamp"]);
    assert_eq!((kept.as_array().unwrap().len(), &kept[0][1]), (488, &json!(NOVEMBER + 25 * HOUR)));
    street.by("bob", "share add grid").ok();
    street.delivered("bob");
    assert_eq!(street.report(&["id", "timestamp"]), kept);
}
