//! Stands in for Intel's caching service (PCCS), or for its public service, with their routes.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpListener,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard},
};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rcgen::{CertificateParams, CrlDistributionPoint, KeyPair};
use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    pki_types::{PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};
use serde_json::Value;

const API: &str = "/sgx/certification/v4/";
const ROOT_LIST: &str = "/IntelSGXRootCA.der";

pub struct Pccs {
    pub url: String,
    served: Arc<Mutex<Served>>,
}

#[derive(Default)]
pub struct Served {
    /// As in a file of collateral. Without it, the service is down.
    pub collateral: Option<Value>,
    /// Makes it Intel's own service, which has no route for the root's revocation list. Its root
    /// names this address instead.
    pub root_list_at: Option<String>,
    pub asked: Vec<String>,
}

impl Pccs {
    /// Over HTTPS, with a certificate such as the installer of a PCCS makes.
    pub fn start(collateral: &str) -> Self {
        Self::start_as(&Self::file("stock.crt"), &Self::file("stock.key"), collateral)
    }

    /// With any certificate, even one that is not of that key.
    pub fn start_as(cert: &Path, key: &Path, collateral: &str) -> Self {
        let provider = standby_pki::provider();
        let key =
            provider.key_provider.load_private_key(PrivateKeyDer::from_pem_file(key).unwrap());
        let identity = CertifiedKey::new(standby_pki::read_chain(cert).unwrap(), key.unwrap());
        let tls =
            ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let identity = Arc::new(SingleCertAndKey::from(identity));
        let tls = Arc::new(tls.unwrap().with_no_client_auth().with_cert_resolver(identity));

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let collateral = Some(serde_json::from_str(collateral).unwrap());
        let served = Arc::new(Mutex::new(Served { collateral, ..Served::default() }));
        let shared = served.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming() {
                let tls = ServerConnection::new(tls.clone()).unwrap();
                // A client that refuses the certificate breaks off.
                let _ = answer(StreamOwned::new(tls, socket.unwrap()), &shared);
            }
        });
        Self { url, served }
    }

    /// One of `stock.crt`, `stock.key` and `other.crt`.
    pub fn file(name: &str) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("pccs").join(name)
    }

    /// Where it has the root's list when it stands in for Intel's own service.
    pub fn root_list_url(&self) -> String {
        format!("{}{ROOT_LIST}", self.url)
    }

    pub fn served(&self) -> MutexGuard<'_, Served> {
        self.served.lock().unwrap()
    }
}

fn answer(mut stream: impl Read + Write, served: &Mutex<Served>) -> io::Result<()> {
    let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1));
    let (path, mut served) = (path.ok_or(io::ErrorKind::UnexpectedEof)?, served.lock().unwrap());
    served.asked.push(path.to_owned());
    let (status, (header, body)) = match served.collateral.as_ref().map(|it| served.find(it, path))
    {
        Some(Some(document)) => (200, document),
        Some(None) => (404, Default::default()),
        None => (503, Default::default()),
    };
    let len = body.len();
    write!(
        stream,
        "HTTP/1.1 {status} \r\n{header}Content-Length: {len}\r\nConnection: close\r\n\r\n"
    )?;
    stream.write_all(&body).and_then(|()| stream.flush())
}

impl Served {
    /// A document's header and body.
    fn find(&self, collateral: &Value, path: &str) -> Option<(String, Vec<u8>)> {
        let field = |name: &str| collateral[name].as_str().unwrap();
        let der = |name| hex::decode(field(name)).unwrap();
        let signed = |key, name: &str| {
            let signature = field(&format!("{name}_signature"));
            format!(r#"{{"{key}":{},"signature":"{signature}"}}"#, field(name)).into_bytes()
        };
        let fmspc = serde_json::from_str::<Value>(field("tcb_info")).unwrap()["fmspc"].take();
        let tcb = format!("tcb?fmspc={}", fmspc.as_str()?.to_uppercase());
        let (header, document, body) = match (path.trim_start_matches(API), &self.root_list_at) {
            (route, _) if route == tcb => ("TCB-Info", "tcb_info", signed("tcbInfo", "tcb_info")),
            ("qe/identity", _) => {
                ("SGX-Enclave-Identity", "qe_identity", signed("enclaveIdentity", "qe_identity"))
            }
            ("pckcrl?ca=processor&encoding=der", _) => ("SGX-PCK-CRL", "pck_crl", der("pck_crl")),
            ("rootcacrl", None) => return Some((String::new(), field("root_ca_crl").into())),
            (ROOT_LIST, Some(_)) => return Some((String::new(), der("root_ca_crl"))),
            _ => return None,
        };
        let mut chain = field(&format!("{document}_issuer_chain")).to_owned();
        if let Some(url) = &self.root_list_at {
            chain.truncate(chain.rfind("-----BEGIN")?);
            chain += &root_naming(url);
        }
        let chain = utf8_percent_encode(&chain, NON_ALPHANUMERIC);
        Some((format!("{header}-Issuer-Chain: {chain}\r\n"), body))
    }
}

/// In place of Intel's root, which names an address that a test must not reach.
fn root_naming(url: &str) -> String {
    let mut params = CertificateParams::default();
    params.crl_distribution_points = vec![CrlDistributionPoint { uris: vec![url.to_owned()] }];
    // Without some other extension, rcgen writes none.
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    params.self_signed(&KeyPair::generate().unwrap()).unwrap().pem()
}
