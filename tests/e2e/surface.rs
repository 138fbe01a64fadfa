//! Routes, metrics and JSON against the list of what releases have promised.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
};

use regex::Regex;
use serde_json::Value;
use standby_testkit::{
    Cluster, Group, Raw, check_surface, http_get, listed_surface, own_address, test_data,
    wait_until,
};

use crate::{background::Background, bob, dev, readings, standby};

#[test]
fn every_promised_route_still_exists() {
    let (meter, sql) = (dev(&[]), dev(&["--app=sql", "--launcher=native"]));
    let cluster = Cluster::start(standby(), &[&[]]);
    let group = Group::start(standby(), &[]);
    let (scaler, _running) = scaler_of_an_absent_cluster();
    let mut sessions = [bob(&meter, "customer"), bob(&sql, "customer")];
    let mut found = Vec::new();
    for route in listed_surface("route") {
        let [server, _, path] = route.split(' ').collect::<Vec<_>>()[..] else { panic!("{route}") };
        // A refusal names a path's methods, and changes nothing.
        let of_instance = |session: &mut Raw| {
            session.request("OPTIONS", path, b"").unwrap().headers.get("allow").cloned()
        };
        let allowed = match server {
            "meter" => of_instance(&mut sessions[0]),
            "sql" => of_instance(&mut sessions[1]),
            "dev" => admin_methods(meter.server.admin, path),
            "router" => admin_methods(cluster.router.admin, path),
            "wrapper" => admin_methods(cluster.wrappers[0].admin, path),
            "authority" => admin_methods(cluster.authority.admin, path),
            "member" => admin_methods(group.hosts[0].admin, path),
            "scaler" => admin_methods(scaler, path),
            _ => panic!("{route}"),
        };
        let methods = allowed.iter().flat_map(|list| list.split(',')).map(str::trim);
        found.extend(methods.filter(|it| *it != "HEAD").map(|it| format!("{server} {it} {path}")));
    }
    check_surface("route", &found);
}

#[test]
fn every_promised_metric_still_has_its_type_and_labels() {
    let cluster = Cluster::start(standby(), &[&[]]);
    cluster.add_users(&["bob"]);
    let _session = Raw::logged_in(&cluster.profile("bob", "customer"));
    let cap = r#"standby_authority_max_leases{app="meter"}"#;
    wait_until("the policy to show", || cluster.authority.metric(cap) > 0.0);

    let group = crate::monitoring::watched_group();
    let label = Regex::new(r#"(\w+)="[^"]*""#).unwrap();
    let mut found = Vec::new();
    for (name, server) in [
        ("router", &cluster.router),
        ("wrapper", &cluster.wrappers[0]),
        ("authority", &cluster.authority),
        ("member", &group.hosts[0]),
    ] {
        let (page, mut family) = (http_get(server.admin, "/metrics").unwrap(), "");
        // Only a machine with SGX shows those, so the wrapper's own tests check them.
        for line in page.lines().filter(|line| !line.contains("standby_epc_")) {
            if let Some(typed) = line.strip_prefix("# TYPE ") {
                family = typed.split(' ').next().unwrap();
                found.push(format!("{name} {typed}"));
            }
            let labels = label.captures_iter(line).filter(|pair| &pair[1] != "le");
            found.extend(labels.map(|pair| format!("{name} {family} label {}", &pair[1])));
        }
    }
    check_surface("metric", &found);
}

#[test]
fn every_promised_json_key_still_exists() {
    let (meter, sql) =
        (dev(&[]), dev(&["--app=sql", "--launcher=native", "--authority-members=3"]));
    let (cluster, group) =
        (Cluster::start(standby(), &[&["--standby=1"]]), Group::start(standby(), &[]));
    let mut found = Vec::new();
    let mut note = |source: &str, json: Value| keys(&json, &format!("{source} "), &mut found);
    let run = |line: &str| meter.standby.line(&format!("{line} --json")).json();

    note("alarm add", run("alarm add power above 1"));
    let mut peak = readings(0..1, 2.0);
    (peak[0]["tension"], peak[0]["impedance"]) = (230.into(), 35.into());
    bob(&meter, "meter").post("/v1/metrics", &peak).ok();
    std::fs::write(meter.standby.path("tariff.toml"), "price = 1").unwrap();
    meter.standby.line("tariff set tariff.toml").ok();
    for line in ["average", "average --by day", "tariff show", "alarm list", "alarm crossings"] {
        note(line, run(line));
    }
    let watched = Background::start(&meter.standby, "watch --json").says("}\n");
    let crossing = watched.lines().find(|line| line.starts_with('{')).unwrap();
    note("watch", serde_json::from_str(crossing).unwrap());
    note("alarm remove", run(&format!("alarm remove {}", run("alarm list")[0]["id"])));
    note("sql", sql.standby.run(&["sql", "--json", "CREATE TABLE t (a)"]).json());
    meter.standby.line("guest add fitter --out=fitter").ok();
    meter.add_users(&["ana"]);
    let day = serde_json::json!([{ "timestamp": 1_600_000_000, "duration": 60, "power": 1 }]);
    for kind in ["billing", "totals --at-least=2", "alarms"] {
        let name = kind.split(' ').next().unwrap();
        meter.standby.line(&format!("service add {name} --kind={kind}")).ok();
        for user in ["ana", "bob"] {
            Raw::logged_in(&meter.profile(user, "meter")).post("/v1/metrics", &day).ok();
            note(
                "share add",
                run(&format!(
                    "share add {name} --from=1970 --profile=.standby/users/{user}/customer"
                )),
            );
        }
        let utility = format!("--profile=.standby/users/{name}/utility");
        meter.standby.line(&format!("service close --to=2021 {utility}")).ok();
        note(&format!("service report of {name}"), run(&format!("service report {utility}")));
    }
    for (name, line) in [
        ("share list", ""),
        ("share sent", " alarms"),
        ("share revoke", " alarms"),
        ("guest list", ""),
    ] {
        note(name, run(&format!("{name}{line} --profile=.standby/users/bob/customer")));
    }
    std::fs::remove_dir_all(meter.path("users/ana")).unwrap();
    meter.standby.line("store backup saved").ok();
    note("store list", run("store list saved"));
    for line in ["status", "policy show", "lease list", "user list", "audit", "account usage"] {
        note(line, run(line));
    }
    let connect = Background::start(&sql.standby, "connect").says("}\n");
    note("connect", serde_json::from_str(&connect).unwrap());
    note("doctor", serde_json::from_str(&meter.standby.line("doctor --json").stdout).unwrap());
    note("dev /v1/status", meter.server.page("/v1/status"));
    for (source, status) in [
        ("dev /v1/status", sql.server.page("/v1/status")),
        ("status", sql.standby.line("status --json").json()),
    ] {
        note(source, serde_json::json!({ "authority": status["authority"] }));
    }
    note("group status", group.owner("group status --json").json());
    note("router /v1/status", cluster.router.page("/v1/status"));
    note("wrapper /v1/pool", cluster.wrappers[0].page("/v1/pool"));
    for server in [&cluster.router, &cluster.wrappers[0], &cluster.authority, &group.hosts[0]] {
        let log = server.log();
        let line = log.lines().find(|line| line.starts_with('{')).unwrap();
        note(&format!("{} start-up", server.arguments[0]), serde_json::from_str(line).unwrap());
    }
    check_surface("json", &found);
}

#[test]
#[ignore = "needs STANDBY_TEST_DATA"]
fn every_promised_json_key_of_a_verified_quote_still_exists() {
    let [quote, collateral] =
        ["quotes/sgx_quote", "quotes/sgx_quote_collateral.json"].map(test_data);
    let line =
        ["quote", "verify", &quote, "--collateral", &collateral, "--at=1750330571", "--json"];
    let mut found = Vec::new();
    keys(&standby().run(&line).json(), "", &mut found);
    check_surface("quote-json", &found);
}

fn scaler_of_an_absent_cluster() -> (SocketAddr, Background) {
    let (standby, admin) = (standby().with_env("KUBECONFIG", "kubeconfig"), own_address());
    let config = serde_json::json!({
        "current-context": "it",
        "contexts": [{ "name": "it", "context": { "cluster": "it" } }],
        "clusters": [{ "name": "it", "cluster": { "server": format!("http://{}", own_address()) } }],
    });
    std::fs::write(standby.path("kubeconfig"), config.to_string()).unwrap();
    let scaler = Background::start(&standby, &format!("scaler --deployment=w --admin={admin}"));
    scaler.says(&admin.to_string());
    (admin, scaler)
}

fn admin_methods(admin: SocketAddr, path: &str) -> Option<String> {
    let (mut stream, mut reply) = (TcpStream::connect(admin).unwrap(), String::new());
    let request = format!("OPTIONS {path} HTTP/1.0\r\n\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply.lines().find_map(|line| line.strip_prefix("allow: ")).map(str::to_owned)
}

/// The path of every key, as jq writes it.
fn keys(json: &Value, path: &str, found: &mut Vec<String>) {
    for item in json.as_array().into_iter().flatten() {
        keys(item, &format!("{path}[]"), found);
    }
    // What a message holds is its application's own affair.
    for (key, value) in
        json.as_object().into_iter().flatten().filter(|_| !path.ends_with("[].message"))
    {
        let path = format!("{path}.{key}");
        keys(value, &path, found);
        found.push(path);
    }
}
