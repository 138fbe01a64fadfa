//! A blocking client that sends just what it is told and never retries, to show each answer.

use std::{
    collections::HashMap,
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
    sync::Arc,
};

use rustls::{
    ClientConfig, ClientConnection, NamedGroup, RootCertStore, StreamOwned,
    pki_types::{PrivateKeyDer, pem::PemObject},
    version::TLS13,
};
use serde_json::{Value, json};
use standby_client::Profile;
use standby_pki::{Key, Roots, read_chain, tls};

use crate::wait::PATIENCE;

/// One connection.
pub struct Raw {
    /// The Host header.
    pub host: String,
    pub token: Option<String>,
    profile: Profile,
    stream: BufReader<StreamOwned<ClientConnection, TcpStream>>,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    /// Null if there is no body.
    pub json: Value,
}

impl Raw {
    /// Names the profile's user to the router. The handshake runs with the first request.
    pub fn connect(profile: &Profile) -> Self {
        Self::connect_with(profile, Self::tls(profile))
    }

    pub fn connect_with(profile: &Profile, tls: ClientConnection) -> Self {
        let socket = TcpStream::connect(&profile.settings().address).unwrap();
        socket.set_nodelay(true).and(socket.set_read_timeout(Some(PATIENCE))).unwrap();
        let stream = BufReader::new(StreamOwned::new(tls, socket));
        Self { host: profile.host(), token: None, profile: profile.clone(), stream }
    }

    /// The client's side of a handshake that has not begun.
    pub fn tls(profile: &Profile) -> ClientConnection {
        let key = Key::read(&profile.file(Profile::KEY)).unwrap();
        let chain = read_chain(&profile.file(Profile::CERTIFICATE)).unwrap();
        let roots = Roots::read(&profile.file(Profile::ROOTS)).unwrap();
        Self::tls_with(profile, tls::to_instance(&key, chain, &roots).unwrap())
    }

    pub fn tls_with(profile: &Profile, config: Arc<ClientConfig>) -> ClientConnection {
        ClientConnection::new(config, profile.host().try_into().unwrap()).unwrap()
    }

    /// The settings of a client that knows one kind of key exchange.
    pub fn offering(profile: &Profile, group: NamedGroup) -> Arc<ClientConfig> {
        let mut provider = Arc::unwrap_or_clone(standby_pki::provider());
        provider.kx_groups.retain(|known| known.name() == group);
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(read_chain(&profile.file(Profile::ROOTS)).unwrap());
        let key = PrivateKeyDer::from_pem_file(profile.file(Profile::KEY)).unwrap();
        let config = ClientConfig::builder_with_provider(provider.into())
            .with_protocol_versions(&[&TLS13])
            .unwrap()
            .with_root_certificates(roots)
            .with_client_auth_cert(read_chain(&profile.file(Profile::CERTIFICATE)).unwrap(), key);
        config.unwrap().into()
    }

    #[track_caller]
    pub fn logged_in(profile: &Profile) -> Self {
        let mut raw = Self::connect(profile);
        raw.login(None).expect_status(200);
        raw
    }

    /// A new connection of the same session.
    pub fn reconnect(&self) -> Self {
        Self { token: self.token.clone(), ..Self::connect(&self.profile) }
    }

    /// Logs in with the profile's key, and keeps the token.
    #[track_caller]
    pub fn login(&mut self, receipt: Option<&Value>) -> Response {
        let key = fs::read_to_string(self.profile.file(Profile::DATA_KEY)).unwrap();
        let response = self.post("/v1/login", &json!({ "key": key.trim(), "receipt": receipt }));
        self.token = response.json["token"].as_str().map(str::to_owned);
        response
    }

    #[track_caller]
    pub fn logout(mut self) {
        self.request("POST", "/v1/logout", b"").unwrap().expect_status(204);
    }

    #[track_caller]
    pub fn get(&mut self, path: &str) -> Response {
        self.request("GET", path, b"").unwrap()
    }

    #[track_caller]
    pub fn post(&mut self, path: &str, body: &Value) -> Response {
        self.request("POST", path, body.to_string().as_bytes()).unwrap()
    }

    pub fn request(&mut self, method: &str, path: &str, body: &[u8]) -> io::Result<Response> {
        self.send(method, path, &format!("Content-Length: {}", body.len()), body)?;
        self.response()
    }

    /// Sends a request whose `framing` header need not agree with its `body`.
    pub fn send(&mut self, method: &str, path: &str, framing: &str, body: &[u8]) -> io::Result<()> {
        let token = self.token.as_ref().map(|token| format!("Authorization: Bearer {token}\r\n"));
        let head = format!(
            "{method} {path} HTTP/1.1\r\nHost: {}\r\n{}{framing}\r\n\r\n",
            self.host,
            token.unwrap_or_default()
        );
        self.write(&[head.as_bytes(), body].concat())
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.get_mut().write_all(bytes).and_then(|()| self.stream.get_mut().flush())
    }

    /// Reads only the first line of a response.
    pub fn status(&mut self) -> io::Result<u16> {
        let mut line = String::new();
        self.stream.read_line(&mut line)?;
        line.split(' ').nth(1).unwrap_or_default().parse().map_err(io::Error::other)
    }

    pub fn response(&mut self) -> io::Result<Response> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if self.stream.read_until(b'\n', &mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 16];
        let mut parsed = httparse::Response::new(&mut headers);
        parsed.parse(&head).map_err(io::Error::other)?;
        let pair = |header: &httparse::Header| {
            (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into())
        };
        let headers: HashMap<String, String> = parsed.headers.iter().map(pair).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |len| len.parse().unwrap())];
        self.stream.read_exact(&mut body)?;
        let json = if body.is_empty() { Value::Null } else { serde_json::from_slice(&body)? };
        Ok(Response { status: parsed.code.unwrap(), headers, json })
    }
}

impl Response {
    /// The body, provided that it came with this status.
    #[track_caller]
    pub fn expect_status(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:?}");
        self.json
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        self.expect_status(200)
    }

    /// The message, provided that it is this error's.
    #[track_caller]
    pub fn expect_error(self, status: u16, code: &str) -> String {
        assert_eq!((self.status, self.json["error"].as_str()), (status, Some(code)), "{self:?}");
        self.json["message"].as_str().unwrap().to_owned()
    }
}
