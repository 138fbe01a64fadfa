//! The dashboard and the alerts, held against what the real servers show.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use regex::Regex;
use serde_json::{Value, json};
use standby_testkit::{Cluster, Group, Outcome, Raw, http_get, wait_until};

use crate::{readings, standby};

/// Prometheus adds these to whatever it scrapes.
const TARGET_LABELS: [&str; 3] = ["instance", "job", "namespace"];

/// For each metric, the values of each label.
type Series = BTreeMap<String, BTreeMap<String, BTreeSet<String>>>;

#[test]
fn every_metric_label_and_value_in_the_dashboard_and_the_alerts_exists() {
    let series = series(&pages(&Cluster::start(standby(), &[&[]])).concat());
    let panels = targets().into_iter().map(|[query, legend]| format!("{query} {legend}"));
    for query in panels.chain(alerts()) {
        assert_eq!(unknown_names(&query, &series), [""; 0], "in {query}");
    }
    let wrong = r#"sum by (a) (standby_b + standby_wrappers{c="x", state=~"connected|d"}) {{e}}"#;
    assert_eq!(unknown_names(wrong, &series), ["standby_b", "c", "d", "a", "e"]);

    let docs = read("docs/operations.md") + &read("docs/group.md");
    let families = series.keys().filter(|name| {
        name.starts_with("standby_authority_") || name.starts_with("standby_group_")
    });
    for name in families.filter(|name| !name.starts_with("standby_authority_request_seconds_")) {
        assert!(docs.contains(name), "the docs lack {name}");
    }
}

#[test]
fn the_operations_page_explains_every_alert_and_no_other() {
    let named = |pattern, text| BTreeSet::from_iter(matches(pattern, text).concat());
    let (rules, docs) = (read("manifests/standby/files/alerts.yaml"), read("docs/operations.md"));
    let explained = named(r"(?m)^\| `(Standby\w+)` \| .{20,} \| .{20,} \|$", &docs);
    assert!(!explained.is_empty());
    assert_eq!(named(r"- alert: (\w+)", &rules), explained);
}

#[test]
fn the_authority_counts_what_it_does_and_shows_when_its_certificates_end() {
    let cluster = Cluster::start(standby(), &[&["--strategy=on-demand"]]);
    cluster.add_users(&["bob"]);
    let metric = |series: &str| cluster.authority.metric(&format!("standby_authority_{series}"));
    let count = |request, outcome| {
        metric(&format!(r#"requests_total{{request="{request}",outcome="{outcome}"}}"#))
    };
    let mut bob = Raw::logged_in(&cluster.profile("bob", "customer"));
    let swaps = count("swap_head", "ok");
    bob.post("/v1/metrics", &readings(0..1, 1.0)).ok();
    assert_eq!([count("admit", "ok"), count("login", "ok")], [1.0, 1.0]);
    assert_eq!(count("swap_head", "ok"), swaps + 1.0);
    assert_eq!(metric(r#"request_seconds_count{request="swap_head"}"#), swaps + 1.0);
    wait_until("the lease to show", || metric(r#"leases{app="meter"}"#) == 1.0);
    assert_eq!(metric(r#"max_leases{app="meter"}"#), 10_000.0);
    cluster.edit_policy(&cluster.measure(&[]), "");
    let _refused = cluster.start_wrapper(&["--standby=1"]);
    wait_until("a refusal to show", || count("admit", "denied") > 0.0);

    let ends = metric(r#"certificate_expiry_timestamp_seconds{kind="root",purpose="clients"}"#);
    assert_eq!(((ends - metric("time_seconds")) / 86_400.0).round(), 30.0 * 365.0);
    let new_year_2120 = 4_733_510_400.0;
    assert_eq!(
        metric(r#"collateral_expiry_timestamp_seconds{platform="simulated"}"#),
        new_year_2120
    );
}

#[test]
#[ignore = "needs promtool on the PATH"]
fn promtool_accepts_the_rules_their_tests_the_dashboards_queries_and_every_servers_metrics() {
    let promtool = |arguments: &[&str]| {
        let mut command = Command::new("promtool");
        command.args(arguments).current_dir(repository());
        command
    };
    let check = |command: &mut Command| Outcome::of(command).ok();
    let rules = "manifests/standby/files/alerts.yaml";
    check(&mut promtool(&["check", "rules", "--lint-fatal", rules]));
    check(&mut promtool(&["test", "rules", "tests/e2e/monitoring/alerts.test.yaml"]));

    let cluster = Cluster::start(standby(), &[&[]]);
    let file = cluster.standby.path("input");
    for page in pages(&cluster) {
        fs::write(&file, page).unwrap();
        check(promtool(&["check", "metrics"]).stdin(File::open(&file).unwrap()));
    }
    let rule = |(n, [query, _]): (usize, [String; 2])| json!({ "record": format!("query{n}"), "expr": query.replace("$__rate_interval", "5m") });
    let rules: Vec<_> = targets().into_iter().enumerate().map(rule).collect();
    fs::write(&file, json!({ "groups": [{ "name": "all", "rules": rules }] }).to_string()).unwrap();
    assert!(check(promtool(&["check", "rules"]).arg(&file)).contains(&rules.len().to_string()));
}

/// The metrics, labels and values of labels that `query` names and no server shows.
fn unknown_names(query: &str, series: &Series) -> Vec<String> {
    let (mut unknown, mut labels) = (Vec::new(), BTreeSet::from(TARGET_LABELS));
    let selectors = matches(r"(standby_\w+)(?:\{([^}]*)\})?", query);
    assert!(!selectors.is_empty(), "{query} names no metric");
    for selector in selectors {
        let Some(known) = series.get(&selector[0]) else {
            unknown.push(selector[0].clone());
            continue;
        };
        labels.extend(known.keys().map(String::as_str));
        for matcher in matches(r#"(\w+)[=!~]+"([^"]*)""#, &selector[1]) {
            match known.get(&matcher[0]) {
                Some(values) => {
                    let wanted = matcher[1].split('|').map(str::to_owned);
                    unknown.extend(wanted.filter(|value| !values.contains(value)));
                }
                None if TARGET_LABELS.contains(&&*matcher[0]) => {}
                None => unknown.push(matcher[0].clone()),
            }
        }
    }
    let uses = r"(?:by|on|without|ignoring) ?\(([^)]*)\)|\{\{(\w+)\}\}|\$labels\.(\w+)";
    let used = matches(uses, query).concat().join(",");
    let used = used.split(',').map(str::trim).filter(|label| !label.is_empty());
    unknown.extend(used.filter(|label| !labels.contains(label)).map(str::to_owned));
    unknown
}

/// Its first member shows every metric.
pub(crate) fn watched_group() -> Group {
    let group = Group::start(standby(), &[]);
    for series in [
        r#"standby_authority_max_leases{app="meter"}"#,
        "standby_group_checkpoint_timestamp_seconds",
    ] {
        wait_until(series, || group.hosts[0].metric(series) > 0.0);
    }
    group
}

fn pages(cluster: &Cluster) -> [String; 4] {
    let cap = r#"standby_authority_max_leases{app="meter"}"#;
    wait_until("the policy to show", || cluster.authority.metric(cap) > 0.0);
    [&cluster.router, &cluster.wrappers[0], &cluster.authority, &watched_group().hosts[0]]
        .map(|server| http_get(server.admin, "/metrics").unwrap())
}

fn series(page: &str) -> Series {
    let (mut series, pair) = (Series::new(), Regex::new(r#"(\w+)="([^"]*)""#).unwrap());
    for sample in matches(r"(?m)^(\w+)(.*)$", page) {
        let labels = series.entry(sample[0].clone()).or_default();
        for (_, [label, value]) in pair.captures_iter(&sample[1]).map(|found| found.extract()) {
            labels.entry(label.to_owned()).or_default().insert(value.to_owned());
        }
    }
    series
}

/// Each query of the dashboard, with its legend.
fn targets() -> Vec<[String; 2]> {
    let dashboard: Value =
        serde_json::from_str(&read("manifests/standby/files/dashboard.json")).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter().filter(|it| it["type"] != "row");
    let targets = panels.flat_map(|panel| panel["targets"].as_array().unwrap());
    targets.map(|it| ["expr", "legendFormat"].map(|key| it[key].as_str().unwrap().into())).collect()
}

/// The whole text of each.
fn alerts() -> Vec<String> {
    let rules = read("manifests/standby/files/alerts.yaml");
    rules.split("- alert: ").skip(1).map(str::to_owned).collect()
}

/// The groups of each match, with those that took no part empty.
fn matches(pattern: &str, text: &str) -> Vec<Vec<String>> {
    let groups = |found: regex::Captures| {
        found.iter().skip(1).map(|group| group.map_or("", |it| it.as_str()).to_owned()).collect()
    };
    Regex::new(pattern).unwrap().captures_iter(text).map(groups).collect()
}

fn read(file: &str) -> String {
    fs::read_to_string(repository().join(file)).unwrap()
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}
