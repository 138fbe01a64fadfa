//! Clients that share no code with the server.

use std::process::Command;

use serde_json::{Value, json};
use standby_testkit::{Dev, Outcome};

use crate::standby;

#[test]
#[ignore = "needs curl"]
fn the_curl_lines_that_dev_prints_do_all_five_operations_in_both_versions_of_tls() {
    let dev = Dev::start(standby(), &[]);
    let log = dev.server.log();
    let lines = log.lines().skip_while(|line| !line.contains("with curl")).skip(1);
    let script: String =
        lines.take_while(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect();
    for tls in [
        "--tlsv1.3 --curves X25519:P-384",
        "--tlsv1.3 --curves P-384:X25519",
        "--tls-max 1.2 --ciphers ECDHE-ECDSA-AES128-GCM-SHA256 --no-alpn",
    ] {
        let script = script.replace("curl ", &format!("curl -v --noproxy '*' {tls} "))
            + "api $URL/metrics/average";
        let outcome = Outcome::of(Command::new("sh").args(["-e", "-c", &script]));
        let count = |words| outcome.stderr.matches(words).count();
        assert_eq!(count("Client hello"), count("SSL connection using"), "a hello was sent twice");
        let output = outcome.ok();
        let replies: Vec<Value> =
            output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let fields = ["written", "written", "count", "error"];
        let seen: Vec<_> =
            replies.iter().zip(fields).map(|(reply, field)| reply[field].clone()).collect();
        assert_eq!(json!(seen), json!([1, 1, 5761, "no_session"]), "{output}");
    }
}

/// The shape is a dependency's, and clients that pin cannot log in unless they can read it.
#[test]
fn the_collateral_is_served_as_released_clients_read_it() {
    let dev = crate::dev(&["--wrappers=1", "--standby=1"]);
    let served = crate::bob(&dev, "meter").get("/v1/attestation").ok();
    let encoding = |text: &str| match text {
        _ if text.starts_with("-----BEGIN CERTIFICATE-----") => "PEM",
        _ if text.starts_with('{') => "JSON",
        _ if hex::decode(text).is_ok() => "hex",
        _ => "unknown",
    };
    let fields = served.as_object().unwrap().iter();
    let mut found: Vec<_> =
        fields.map(|(key, value)| (key.as_str(), encoding(value.as_str().unwrap()))).collect();
    found.sort_unstable();
    let released = [
        ("pck_crl", "hex"),
        ("pck_crl_issuer_chain", "PEM"),
        ("qe_identity", "JSON"),
        ("qe_identity_issuer_chain", "PEM"),
        ("qe_identity_signature", "hex"),
        ("root_ca_crl", "hex"),
        ("tcb_info", "JSON"),
        ("tcb_info_issuer_chain", "PEM"),
        ("tcb_info_signature", "hex"),
    ];
    assert_eq!(found, released);
}
