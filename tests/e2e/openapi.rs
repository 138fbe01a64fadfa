//! docs/openapi.json against the real server, in both directions.

mod schema;

use std::{collections::BTreeSet, fs, path::Path};

use serde_json::{Value, json};
use standby_client::Profile;
use standby_pki::{Key, issue};
use standby_testkit::{Dev, Raw, Response, files_under};

use self::schema::{DOCUMENT, check, list, resolve};
use crate::{bob, dev};

/// Every operation, in an order in which each finds what it needs.
const TOUR: &str = "login getCollateral writeAlarms writeReadings listReadings getAverage \
    getSeries listDevices listAlarms listCrossings followCrossings removeAlarm setTariff \
    getTariff removeTariff deleteReadings addKey listKeys \
    getOffer addShare listShares listSent revokeShare inviteGuest listGuests revokeGuest getService \
    closePeriods getReport revokeKey renewCertificate downloadDatabase uploadDatabase getUsage logout rotateKey eraseAccount";

struct Operation {
    method: String,
    path: &'static str,
    described: &'static Value,
}

#[test]
fn the_server_has_the_paths_and_methods_described_and_no_others() {
    // A server does not list its paths, so they come from its source.
    let mut served = BTreeSet::new();
    for name in ["enclave-runtime", "enclave-server"] {
        for file in
            files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../{name}/src")))
        {
            let text = fs::read_to_string(file).unwrap();
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            let literals = code.flat_map(|line| line.split('"'));
            served.extend(literals.filter(|text| text.starts_with("/v")).map(str::to_owned));
        }
    }
    // The reserved prefix, its own test, and what only an instance calls.
    served.retain(|path| {
        !["/v1/standby/", "/v1/standby/notes", "/v1/standby-notes", "/v1/standby/bus"]
            .contains(&&**path)
    });
    let dev = dev(&[]);
    let mut session = bob(&dev, "customer");
    let mut routes = BTreeSet::new();
    for path in &served {
        let refusal = session.request("PATCH", path, b"").unwrap();
        routes
            .extend(refusal.headers["allow"].split(", ").map(|method| format!("{method} {path}")));
    }
    let described = operations().map(|each| format!("{} {}", each.method, each.path));
    assert_eq!(routes, described.collect());
}

#[tokio::test]
async fn each_operation_has_the_roles_the_fields_and_the_replies_described() {
    let dev = dev(&[]);
    make_services(&dev);
    let profile_of = |client| match client {
        "meter" | "customer" => dev.profile("bob", client),
        kind => dev.profile(kind, "utility"),
    };
    let mut sessions = ["billing", "totals", "alarms", "meter", "customer"]
        .map(|it| (it, Raw::logged_in(&profile_of(it))));
    assert_eq!(TOUR.split(' ').collect::<BTreeSet<_>>().len(), operations().count());
    for id in TOUR.split(' ') {
        let operation = operations().find(|each| each.described["operationId"] == id).expect(id);
        let described = operation.described;
        for (role, session) in &mut sessions {
            let profile = profile_of(role);
            let (query, body) = (operation.query(), operation.body(&profile, &dev));
            let bytes = if id == "uploadDatabase" { download(&dev) } else { encode(&body) };
            let send = |mut connection: Raw| operation.send(&mut connection, &query, &bytes);
            if described.get("security").is_none() {
                send(Raw::connect(&profile)).expect_error(401, "no_session");
            }
            if !["x-roles", "x-services"]
                .iter()
                .any(|key| list(&described[key]).contains(&json!(role)))
            {
                send(session.reconnect()).expect_error(403, "forbidden");
                continue;
            }
            operation.compare_fields(session, &query, &body);
            let needs_token = described.get("security").is_none();
            let reply =
                send(if needs_token { session.reconnect() } else { Raw::connect(&profile) });
            assert!(reply.status < 300, "{id} as {role}: {reply:?}");
            if id == "logout" {
                *session = Raw::logged_in(&profile);
            }
        }
        if let Some(schema) = described.pointer("/responses/200/content/text~1event-stream/x-event")
        {
            let mut session = dev.client("bob", "customer").login().await.unwrap();
            let event = session.subscribe(operation.path, 0).await.unwrap().next().await;
            check(&event.unwrap().unwrap().json().unwrap(), schema, id);
        }
    }
}

/// One of each kind, named after it, with two households that give each something to report.
fn make_services(dev: &Dev) {
    let run = |line: String| dev.standby.line(&line).ok();
    for kind in ["billing", "totals --at-least=2", "alarms"] {
        run(format!("service add {} --kind={kind}", kind.split(' ').next().unwrap()));
    }
    for home in ["ana", "cy"] {
        dev.add_users(&[home]);
        let profile = format!("--profile=.standby/users/{home}/customer");
        run(format!("alarm add power above 1 {profile}"));
        Raw::logged_in(&dev.profile(home, "meter"))
            .post("/v1/metrics", &crate::readings(0..2, 2.0))
            .ok();
        for service in ["billing", "totals", "alarms"] {
            run(format!("share add {service} --from=2023 {profile}"));
        }
    }
}

fn encode(body: &Value) -> Vec<u8> {
    if body.is_null() { Vec::new() } else { body.to_string().into() }
}

fn download(dev: &Dev) -> Vec<u8> {
    _ = fs::remove_file(dev.standby.path("bob.db"));
    dev.standby.line("account download bob.db --profile=.standby/users/bob/customer").ok();
    fs::read(dev.standby.path("bob.db")).unwrap()
}

fn operations() -> impl Iterator<Item = Operation> {
    DOCUMENT["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        let methods = methods.as_object().unwrap().iter();
        methods.map(|(method, described)| Operation {
            method: method.to_uppercase(),
            path,
            described,
        })
    })
}

impl Operation {
    fn parameters(&self) -> impl Iterator<Item = &'static Value> {
        list(&self.described["parameters"]).iter().map(resolve).filter(|each| each["in"] == "query")
    }

    fn query(&self) -> String {
        let pair = |each: &Value| format!("{}={}&", each["name"], each["example"]).replace('"', "");
        self.parameters().map(pair).collect()
    }

    /// The example, with what only this profile can supply.
    fn body(&self, profile: &Profile, dev: &Dev) -> Value {
        let content = &self.described["requestBody"]["content"]["application/json"];
        let (mut body, settings) = (content["example"].clone(), profile.settings());
        if self.path == "/v1/login" {
            body["key"] =
                fs::read_to_string(profile.file(Profile::DATA_KEY)).unwrap().trim().into();
        } else if body.get("charter").is_some() {
            body["charter"] =
                bob(dev, "customer").get("/v1/standby/offer?service=billing").ok()["charter"]
                    .take();
        } else if body.get("request").is_some() {
            let request = issue::request(&Key::generate(), &settings.user, &settings.role);
            body["request"] = request.unwrap().into();
        }
        if !content.is_null() {
            check(&body, &content["schema"], self.path);
        }
        body
    }

    /// Checks the reply, whatever its status.
    fn send(&self, connection: &mut Raw, query: &str, body: &[u8]) -> Response {
        let target = format!("{}?{query}", self.path);
        let reply = connection.request(&self.method, &target, body).unwrap();
        let status = if reply.status < 400 { reply.status.to_string() } else { "default".into() };
        let described = resolve(self.described["responses"].get(&status).expect(&target));
        match reply.headers.get("content-type").map(String::as_str) {
            Some(kind @ "application/json") => {
                check(&reply.json, &described["content"][kind]["schema"], &target)
            }
            Some(kind) => assert!(described["content"].get(kind).is_some(), "{target}: {kind}"),
            None => assert!(described.get("content").is_none(), "{target}"),
        }
        reply
    }

    /// The refusal of an unknown field or parameter names all those that the server knows.
    fn compare_fields(&self, session: &Raw, query: &str, body: &Value) {
        let (mut query, mut body) = (query.to_owned(), body.clone());
        let mut described: BTreeSet<_> =
            self.parameters().filter_map(|each| each["name"].as_str()).collect();
        if let Some(schema) =
            self.described.pointer("/requestBody/content/application~1json/schema")
        {
            let fields = resolve(schema.get("items").unwrap_or(schema))["properties"].as_object();
            described.extend(fields.unwrap().keys().map(String::as_str));
            let object = if body.is_array() { &mut body[0] } else { &mut body };
            object["stray"] = 1.into();
        } else if described.is_empty() {
            return;
        } else {
            query.push_str("stray=1");
        }
        let refusal = self
            .send(&mut session.reconnect(), &query, &encode(&body))
            .expect_error(400, "bad_request");
        described.insert("stray");
        let quoted = refusal.split('`').skip(1).step_by(2);
        assert_eq!(quoted.collect::<BTreeSet<_>>(), described, "{}", self.path);
    }
}
