//! Version 4 of the API of Intel's caching service. All that it serves is signed by Intel, so it
//! is trusted for nothing but being there.

use std::{collections::HashMap, path::Path, time::Duration};

use dcap_qvl::QuoteCollateralV3;
use serde_json::value::RawValue;
use standby_attest::{Collateral, PlatformId};
use ureq::{
    Agent,
    tls::{Certificate, RootCerts, TlsConfig},
};

use crate::Error;

const API: &str = "/sgx/certification/v4";
const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: u64 = 128 << 10;

pub(super) struct Pccs {
    base: String,
    agent: Agent,
}

struct Document {
    body: Vec<u8>,
    issuer_chain: String,
}

impl Pccs {
    pub(super) fn new(url: &str, roots: Option<&Path>) -> Result<Self, Error> {
        if !url.starts_with("https://") && !url.starts_with("http://") {
            return Err(Error::Invalid(format!(
                "the PCCS address {url:?} must start with https://"
            )));
        }
        let mut tls =
            TlsConfig::builder().unversioned_rustls_crypto_provider(standby_pki::provider());
        if let Some(roots) = roots {
            let roots = standby_pki::read_chain(roots)?;
            let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
            tls = tls.root_certs(RootCerts::from(roots));
        }
        let config =
            Agent::config_builder().timeout_global(Some(TIMEOUT)).max_redirects(0).proxy(None);
        let base = url.trim_end_matches('/').trim_end_matches(API).to_owned() + API;
        Ok(Self { base, agent: config.tls_config(tls.build()).build().into() })
    }

    pub(super) fn fetch(&self, platform: &PlatformId) -> Result<Collateral, String> {
        let tcb = self.get(&format!("tcb?fmspc={}", platform.fmspc))?;
        let qe = self.get("qe/identity")?;
        let pck_crl = self.get(&format!("pckcrl?ca={}&encoding=der", platform.ca))?;
        let root_crl = self.get("rootcacrl")?;
        let (tcb_info, tcb_info_signature) = signed(&tcb.body, "tcbInfo")?;
        let (qe_identity, qe_identity_signature) = signed(&qe.body, "enclaveIdentity")?;
        Ok(Collateral::from(QuoteCollateralV3 {
            pck_crl_issuer_chain: pck_crl.issuer_chain,
            root_ca_crl: der(root_crl.body),
            pck_crl: der(pck_crl.body),
            tcb_info_issuer_chain: tcb.issuer_chain,
            tcb_info,
            tcb_info_signature,
            qe_identity_issuer_chain: qe.issuer_chain,
            qe_identity,
            qe_identity_signature,
            pck_certificate_chain: None,
        }))
    }

    fn get(&self, path: &str) -> Result<Document, String> {
        let url = format!("{}/{path}", self.base);
        let failed = |error| format!("{url}: {error}");
        let mut reply = self.agent.get(&url).call().map_err(failed)?;
        // Each document has its own name for this header.
        let chain =
            reply.headers().iter().find(|(name, _)| name.as_str().ends_with("-issuer-chain"));
        let chain = chain.map_or(&[][..], |(_, value)| value.as_bytes());
        let issuer_chain = percent_encoding::percent_decode(chain).decode_utf8_lossy().into_owned();
        let body = reply.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec();
        Ok(Document { body: body.map_err(failed)?, issuer_chain })
    }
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

/// A PCCS sends some revocation lists as hex.
fn der(body: Vec<u8>) -> Vec<u8> {
    hex::decode(body.trim_ascii()).unwrap_or(body)
}
