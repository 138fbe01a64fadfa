//! A client of Hrana that shows each answer.

use serde_json::{Value, json};
use standby_testkit::{Dev, Raw};

pub(super) struct Stream {
    pub(super) session: Raw,
    baton: Value,
}

pub(super) fn execute(sql: &str) -> Value {
    json!({ "type": "execute", "stmt": { "sql": sql } })
}

impl Stream {
    pub(super) fn new(dev: &Dev) -> Self {
        Self { session: crate::bob(dev, "customer"), baton: Value::Null }
    }

    /// Their results.
    #[track_caller]
    pub(super) fn send(&mut self, requests: Value) -> Value {
        let body = json!({ "baton": self.baton, "requests": requests });
        let mut reply = self.session.post("/v3/pipeline", &body).ok();
        self.baton = reply["baton"].take();
        reply["results"].take()
    }

    /// Its result, or its error's code.
    #[track_caller]
    pub(super) fn attempt(&mut self, sql: &str) -> Result<Value, String> {
        let mut result = self.send(json!([execute(sql)]))[0].take();
        match result["error"]["code"].as_str() {
            Some(code) => Err(code.into()),
            None => Ok(result["response"]["result"].take()),
        }
    }

    #[track_caller]
    pub(super) fn run(&mut self, sql: &str) -> Value {
        self.attempt(sql).unwrap_or_else(|code| panic!("{sql}: {code}"))
    }

    #[track_caller]
    pub(super) fn number(&mut self, sql: &str) -> i64 {
        self.run(sql)["rows"][0][0]["value"].as_str().unwrap().parse().unwrap()
    }

    pub(super) fn is_autocommit(&mut self) -> bool {
        self.send(json!([{ "type": "get_autocommit" }]))[0]["response"]["is_autocommit"] == true
    }

    pub(super) fn close(&mut self) {
        self.send(json!([{ "type": "close" }]));
    }
}
