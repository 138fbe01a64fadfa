//! An API server that hands each request to the test.

use std::{collections::HashMap, time::Duration};

use serde_json::{Value, json};
use standby_kubernetes::Cluster;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::timeout,
};

pub(crate) const PODS: &str = "/api/v1/namespaces/meters/pods";

pub(crate) struct ApiServer(TcpListener);

pub(crate) struct Request {
    pub(crate) query: HashMap<String, String>,
    pub(crate) body: Value,
    stream: TcpStream,
}

impl ApiServer {
    pub(crate) async fn start(wrapper_port: u16) -> (Self, Cluster) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let mut config = kube::Config::new(url.parse().unwrap());
        config.default_namespace = "meters".into();
        (Self(listener), Cluster::new(config, wrapper_port).unwrap())
    }

    /// The next request, which must be this one.
    pub(crate) async fn expect(&self, method: &str, path: &str) -> Request {
        let (mut stream, _) = soon(self.0.accept()).await.unwrap();
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(soon(stream.read_u8()).await.unwrap());
        }
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&head).unwrap();
        let target = request.path.unwrap();
        let (asked, query) = target.split_once('?').unwrap_or((target, ""));
        assert_eq!((request.method.unwrap(), asked), (method, path));
        let length = request.headers.iter().find(|it| it.name == "content-length");
        let mut body = vec![0; length.map_or(0, |it| serde_json::from_slice(it.value).unwrap())];
        soon(stream.read_exact(&mut body)).await.unwrap();
        let query = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        Request { query, body: serde_json::from_slice(&body).unwrap_or_default(), stream }
    }

    /// Answers a request for the list, and returns its query.
    pub(crate) async fn list(&self, pods: &[Value], more: &str) -> HashMap<String, String> {
        let request = self.expect("GET", PODS).await;
        let query = request.query.clone();
        assert!(!query.contains_key("watch"), "{query:?}");
        let metadata = json!({ "resourceVersion": "7", "continue": more });
        request.reply(200, json!({ "metadata": metadata, "items": pods })).await;
        query
    }

    /// Begins the answer to a watch, which lasts until it is dropped.
    pub(crate) async fn watch(&self) -> Request {
        let mut request = self.expect("GET", PODS).await;
        assert_eq!([&request.query["watch"], &request.query["resourceVersion"]], ["true", "7"]);
        request.begin(200).await;
        request
    }
}

impl Request {
    pub(crate) async fn reply(mut self, code: u16, body: Value) {
        self.begin(code).await;
        self.stream.write_all(body.to_string().as_bytes()).await.unwrap();
    }

    pub(crate) async fn fail(self, code: u16, reason: &str) {
        self.reply(code, failure(code, reason)).await;
    }

    pub(crate) async fn event(&mut self, kind: &str, object: &Value) {
        let line = format!("{}\n", json!({ "type": kind, "object": object }));
        self.stream.write_all(line.as_bytes()).await.unwrap();
    }

    async fn begin(&mut self, code: u16) {
        let head = format!("HTTP/1.1 {code} -\r\nconnection: close\r\n\r\n");
        self.stream.write_all(head.as_bytes()).await.unwrap();
    }
}

pub(crate) fn failure(code: u16, reason: &str) -> Value {
    json!({ "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": reason })
}

/// A running Pod at 127.0.0.`host`, whose UID is its name.
pub(crate) fn pod(name: &str, host: u8) -> Value {
    let created = "2026-01-01T00:00:00Z";
    json!({
        "metadata": { "name": name, "uid": name, "resourceVersion": "8", "creationTimestamp": created },
        "status": { "phase": "Running", "podIP": format!("127.0.0.{host}") },
    })
}

pub(crate) fn terminating(mut pod: Value) -> Value {
    pod["metadata"]["deletionTimestamp"] = "2026-01-02T00:00:00Z".into();
    pod
}

pub(crate) async fn soon<T>(future: impl Future<Output = T>) -> T {
    timeout(Duration::from_secs(60), future).await.expect("it should have happened by now")
}
