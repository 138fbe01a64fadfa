//! Version 4 of the API of Intel's certification service, and of the caches in front of it. All that
//! they serve is signed by Intel, so they are trusted for nothing but being there.

use std::{collections::HashMap, path::Path};

use dcap_qvl::QuoteCollateralV3;
use serde_json::value::RawValue;
use standby_attest::{Collateral, PlatformId};
use ureq::{Agent, http::Uri};
use x509_parser::{
    extensions::{DistributionPointName, GeneralName, ParsedExtension},
    pem::Pem,
};

use super::https;
use crate::Error;

const API: &str = "/sgx/certification/v4";
const MAX_REPLY_BYTES: u64 = 128 << 10;

pub struct Pccs {
    base: String,
    agent: Agent,
}

struct Document {
    body: Vec<u8>,
    issuer_chain: String,
}

impl Pccs {
    /// `trusted` is a file with the service's own certificate or its roots.
    pub fn new(url: &str, trusted: Option<&Path>) -> Result<Self, Error> {
        if !url.starts_with("https://") && !url.starts_with("http://") {
            return Err(Error::Invalid(format!(
                "the PCCS address {url:?} must start with https://"
            )));
        }
        let base = url.trim_end_matches('/').trim_end_matches(API).to_owned() + API;
        let agent = trusted.map_or_else(|| Ok(https::with_public_roots()), https::trusting)?;
        Ok(Self { base, agent })
    }

    pub fn fetch(&self, platform: &PlatformId) -> Result<Collateral, String> {
        let tcb = self.get(&format!("tcb?fmspc={}", platform.fmspc))?;
        let qe = self.get("qe/identity")?;
        let pck_crl = self.get(&format!("pckcrl?ca={}&encoding=der", platform.ca))?;
        let root_crl = self.root_crl(&qe.issuer_chain)?;
        let (tcb_info, tcb_info_signature) = signed(&tcb.body, "tcbInfo")?;
        let (qe_identity, qe_identity_signature) = signed(&qe.body, "enclaveIdentity")?;
        let collateral = Collateral::from(QuoteCollateralV3 {
            pck_crl_issuer_chain: pck_crl.issuer_chain,
            root_ca_crl: revocation_list(root_crl.body)?,
            pck_crl: revocation_list(pck_crl.body)?,
            tcb_info_issuer_chain: tcb.issuer_chain,
            tcb_info,
            tcb_info_signature,
            qe_identity_issuer_chain: qe.issuer_chain,
            qe_identity,
            qe_identity_signature,
            pck_certificate_chain: None,
        });
        let other = || format!("{} sent the collateral of another platform", self.base);
        Some(collateral).filter(|it| it.covers(platform)).ok_or_else(other)
    }

    /// A cache has a route for it. Intel's own service has none, and leaves it to the address in
    /// the root's certificate.
    fn root_crl(&self, chain: &str) -> Result<Document, String> {
        let route = format!("{}/rootcacrl", self.base);
        match get(&self.agent, &route) {
            Err(ureq::Error::StatusCode(400..500)) => {}
            answer => return answer.map_err(|error| explain(&route, &error)),
        }
        let url = distribution_point(chain).ok_or("the service names no list for its root")?;
        let host = |url: &str| url.parse::<Uri>().ok()?.host().map(str::to_owned);
        // Nobody has vouched for this address yet, so it must not lead to a private service.
        let agent = match host(&url) {
            Some(named) if Some(&named) == host(&self.base).as_ref() => &self.agent,
            _ if url.starts_with("https://") => &https::with_public_roots(),
            _ => return Err(format!("the root's list is at {url:?}, which is not HTTPS")),
        };
        get(agent, &url).map_err(|error| explain(&url, &error))
    }

    fn get(&self, path: &str) -> Result<Document, String> {
        let url = format!("{}/{path}", self.base);
        let document = get(&self.agent, &url).map_err(|error| explain(&url, &error))?;
        let unsigned = || format!("{url}: the answer does not say who signed it");
        Some(document).filter(|it| !it.issuer_chain.is_empty()).ok_or_else(unsigned)
    }
}

fn get(agent: &Agent, url: &str) -> Result<Document, ureq::Error> {
    let mut reply = agent.get(url).call()?;
    // Each document has its own name for this header.
    let chain = reply.headers().iter().find(|(name, _)| name.as_str().ends_with("-issuer-chain"));
    let chain = chain.map_or(&[][..], |(_, value)| value.as_bytes());
    let issuer_chain = percent_encoding::percent_decode(chain).decode_utf8_lossy().into_owned();
    let body = reply.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec()?;
    Ok(Document { body, issuer_chain })
}

fn explain(url: &str, error: &ureq::Error) -> String {
    let remedy = match error {
        ureq::Error::StatusCode(404) => {
            ". The service does not have that: check the address, and that it knows this platform"
        }
        _ if https::is_untrusted(error) => {
            ". That certificate is under no public root, or is not the one given: name the service's \
             own, or its root, with --pccs-ca. A stock PCCS keeps its own in ssl_key/file.crt"
        }
        _ => "",
    };
    format!("{url}: {error}{remedy}")
}

/// Where the last certificate of a PEM `chain` says that its revocation list is.
fn distribution_point(chain: &str) -> Option<String> {
    let root = Pem::iter_from_buffer(chain.as_bytes()).map_while(Result::ok).last()?;
    let root = root.parse_x509().ok()?;
    let points = root.extensions().iter().find_map(|it| match it.parsed_extension() {
        ParsedExtension::CRLDistributionPoints(points) => Some(points),
        _ => None,
    });
    let DistributionPointName::FullName(names) = points?.first()?.distribution_point.as_ref()?
    else {
        return None;
    };
    let GeneralName::URI(url) = names.first()? else { return None };
    Some((*url).to_owned())
}

/// The exact text of `field`, which is what was signed, and the signature.
fn signed(body: &[u8], field: &str) -> Result<(String, Vec<u8>), String> {
    let read = || {
        let fields: HashMap<&str, &RawValue> = serde_json::from_slice(body).ok()?;
        let signature = hex::decode(fields.get("signature")?.get().trim_matches('"')).ok()?;
        Some((fields.get(field)?.get().to_owned(), signature))
    };
    read().ok_or_else(|| format!("the PCCS sent no signed {field}"))
}

/// In DER. A PCCS sends the root's as hex.
fn revocation_list(body: Vec<u8>) -> Result<Vec<u8>, String> {
    let der = hex::decode(body.trim_ascii()).unwrap_or(body);
    x509_parser::parse_x509_crl(&der).map_err(|_| "the PCCS sent no revocation list")?;
    Ok(der)
}
