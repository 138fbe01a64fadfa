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
