//! The endpoint, as clients, browsers and scrapers see it.

use std::{net::Ipv4Addr, time::Duration};

use axum::routing::post;
use standby_admin::{Error, metrics::Page, probes, serve};
use standby_proto::{Secret, pool::Histogram};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

async fn start(token: Option<Secret>) -> u16 {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let routes = probes(|| false).route("/act", post(async |body: String| body));
    tokio::spawn(serve(listener, token, routes).unwrap());
    port
}

async fn ask(port: u16, line: &str, headers: &str, body: &str) -> String {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.unwrap();
    let length = body.len();
    let request = format!("{line} HTTP/1.1\r\n{headers}\r\nContent-Length: {length}\r\n\r\n{body}");
    // A refusal may come, and the connection close, before all of this has gone.
    let _ = stream.write_all(request.as_bytes()).await;
    let mut reply = Vec::new();
    let _ = stream.read_to_end(&mut reply).await;
    String::from_utf8(reply).unwrap()
}

async fn status(port: u16, line: &str, headers: &str) -> u16 {
    ask(port, line, headers, "").await[9..12].parse().unwrap()
}

#[tokio::test]
async fn a_listener_off_loopback_needs_a_token() {
    let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, 0)).await.unwrap();
    assert!(matches!(serve(listener, None, probes(|| true)), Err(Error::NoToken(_))));
}

#[tokio::test]
async fn with_a_token_only_the_probes_are_open() {
    let token = Secret::random();
    let port = start(Some(token.clone())).await;
    let with = |token: &Secret| {
        format!("Host: localhost\r\nAuthorization: Bearer {}", *token.expose_hex())
    };
    assert_eq!(status(port, "GET /healthz", "Host: localhost").await, 200);
    assert_eq!(status(port, "GET /readyz", "Host: localhost").await, 503);
    assert_eq!(status(port, "POST /act", "Host: localhost").await, 401);
    assert_eq!(status(port, "GET /nowhere", "Host: localhost").await, 401);
    assert_eq!(status(port, "POST /act", &with(&Secret::random())).await, 401);
    assert_eq!(status(port, "POST /act", &with(&token)).await, 200);
    assert!(ask(port, "GET /nowhere", &with(&token), "").await.contains(r#""not_found""#));
    assert!(ask(port, "GET /act", &with(&token), "").await.contains(r#""method_not_allowed""#));
}

#[tokio::test]
async fn a_rebound_name_or_a_page_of_another_site_is_refused() {
    let port = start(None).await;
    for (headers, expected) in [
        ("Host: 127.0.0.1:9180", 200),
        ("Host: [::1]:9180", 200),
        ("Host: LocalHost\r\nSec-Fetch-Site: none", 200),
        ("Host: localhost:1\r\nOrigin: http://localhost:1\r\nSec-Fetch-Site: same-origin", 200),
        ("Host: rebound.example:9180", 403),
        ("Host: localhost.example", 403),
        ("Host: localhost:1\r\nOrigin: http://localhost:2", 403),
        ("Host: localhost\r\nOrigin: null", 403),
        ("Host: localhost\r\nSec-Fetch-Site: cross-site", 403),
        ("Host: localhost\r\nSec-Fetch-Site: same-site", 403),
    ] {
        assert_eq!(status(port, "POST /act", headers).await, expected, "{headers}");
    }
}

#[tokio::test]
async fn an_oversized_head_or_body_is_refused() {
    let port = start(None).await;
    let body = "x".repeat(64 << 10);
    assert!(ask(port, "POST /act", "Host: localhost", &body).await.ends_with(&body));
    assert!(
        ask(port, "POST /act", "Host: localhost", &format!("{body}x")).await.contains("too_large")
    );
    assert_eq!(status(port, "GET /healthz", &format!("Padding: {body}")).await, 431);
}

#[tokio::test]
async fn a_connection_that_says_nothing_is_closed() {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, start(None).await)).await.unwrap();
    let closed = tokio::time::timeout(Duration::from_secs(60), stream.read(&mut [0])).await;
    assert_eq!(closed.unwrap().unwrap(), 0);
}

#[test]
fn a_histogram_is_cumulative_and_its_labels_stay_text() {
    let mut histogram = Histogram::default();
    [1, 4, 60_000].into_iter().for_each(|millis| histogram.record(Duration::from_millis(millis)));
    let mut page = Page::default();
    page.histogram("took", "Help.").durations(&[("who", "a\"\\\n")], &histogram);
    let text = page.into_text();
    for line in [
        "# TYPE took histogram",
        r#"took_bucket{who="a\"\\\n",le="0.002"} 1"#,
        r#"took_bucket{who="a\"\\\n",le="30"} 2"#,
        r#"took_bucket{who="a\"\\\n",le="+Inf"} 3"#,
        r#"took_sum{who="a\"\\\n"} 60.005"#,
    ] {
        assert!(text.lines().any(|it| it == line), "no {line} in {text}");
    }
}
