//! Whether a quote is a genuine SGX one. dcap-qvl checks the signatures.

use dcap_qvl::{
    QuoteCollateralV3, TcbInfo, intel,
    quote::{Quote, Report},
    verify::QuoteVerifier,
};
use serde::{Deserialize, Serialize};
use standby_proto::Digest;

use crate::{Enclave, Refusal, TcbStatus, evidence, simulated_quote::PCK_CHAIN};

/// Real quotes are about 5 KB.
const MAX_QUOTE_BYTES: usize = 32 << 10;

/// Whose root a quote must lead to.
#[derive(Debug, Clone)]
pub enum Manufacturer {
    Intel,
    /// A simulated platform's root certificate, in DER.
    Simulated(Vec<u8>),
}

/// What a manufacturer has signed about a family of platforms: revocation lists and patch levels.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Collateral(pub(crate) QuoteCollateralV3);

/// What a verified quote says. Whether that is acceptable is for [`crate::Rules`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Genuine {
    #[serde(flatten)]
    pub enclave: Enclave,
    pub tcb_status: TcbStatus,
    pub advisories: Vec<String>,
}

impl Manufacturer {
    /// Checks `quote` as of `now`, in Unix seconds.
    pub fn verify(
        &self,
        quote: &[u8],
        collateral: &Collateral,
        now: u64,
    ) -> Result<Genuine, Refusal> {
        // 1. It is an SGX quote, and not of a kind that this root cannot have made.
        let platform = PlatformId::of(quote)?;
        let verifier = match self {
            Self::Intel if platform.is_simulated() => return Err(Refusal::Simulated),
            Self::Intel => QuoteVerifier::new_prod(),
            Self::Simulated(root) => QuoteVerifier::new(root.clone()),
        };
        // 2. Signatures lead from it to the root, nothing is revoked, and the collateral is current.
        let verified =
            verifier.allow_debug(true).verify(quote, &collateral.0, now).map_err(|error| {
                let cause = format!("{error:#}");
                let stale = ["expired", "not valid yet", "notvalidyet", "in the future"];
                match stale.iter().any(|words| cause.to_lowercase().contains(words)) {
                    true => Refusal::Stale,
                    false => Refusal::NotGenuine(cause),
                }
            })?;
        // 3. Only what was signed is reported.
        let Report::SgxEnclave(report) = verified.report else { return Err(Refusal::NotSgx) };
        let tcb_status = serde_json::from_value(verified.status.into());
        Ok(Genuine {
            enclave: Enclave {
                mrenclave: Digest(report.mr_enclave),
                mrsigner: Digest(report.mr_signer),
                product: report.isv_prod_id,
                svn: report.isv_svn,
                debug: report.attributes[0] & 0b10 != 0,
            },
            tcb_status: tcb_status.map_err(|_| Refusal::Malformed("platform's status"))?,
            advisories: verified.advisory_ids,
        })
    }
}

/// The quote in RA-TLS `evidence`, provided that it vouches for `public_key`. It is not yet verified.
pub fn quote_for_key(evidence: &[u8], public_key: &[u8]) -> Result<Vec<u8>, Refusal> {
    let (quote, claims) = evidence::split(evidence).ok_or(Refusal::Malformed("evidence"))?;
    let Report::SgxEnclave(report) = parse(&quote)?.report else { return Err(Refusal::NotSgx) };
    if claims != evidence::claims(public_key)
        || report.report_data != evidence::report_data(&claims)
    {
        return Err(Refusal::WrongKey);
    }
    Ok(quote)
}

/// Which collateral a quote needs. The quote's own word, so not to be trusted further.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PlatformId {
    /// The processor's family and platform type, in upper-case hex.
    pub fmspc: String,
    /// Which of Intel's two CAs certified it: `processor` or `platform`.
    pub ca: &'static str,
}

impl PlatformId {
    pub fn of(quote: &[u8]) -> Result<Self, Refusal> {
        let quote = parse(quote)?;
        if !matches!(quote.report, Report::SgxEnclave(_)) {
            return Err(Refusal::NotSgx);
        }
        if quote.inner_cert_type() != PCK_CHAIN {
            return Err(Refusal::Uncertified(quote.inner_cert_type()));
        }
        let malformed = |_| Refusal::Malformed("quote's platform certificate");
        let fmspc = hex::encode_upper(intel::quote_fmspc(&quote).map_err(malformed)?);
        Ok(Self { fmspc, ca: intel::quote_ca(&quote).map_err(malformed)?.as_id_str() })
    }

    /// For an FMSPC alone. Its second and third bytes are the processor's family and model. Intel
    /// certifies desktop, laptop and Xeon E processors as such, and larger Xeons as platforms.
    pub fn of_family(fmspc: &str) -> Option<Self> {
        const SINGLE: [&[u8; 4]; 9] =
            [b"406E", b"506E", b"706A", b"706E", b"806E", b"906E", b"A065", b"A066", b"A067"];
        let bytes: [u8; 6] = hex::decode(fmspc).ok()?.try_into().ok()?;
        let id = Self { fmspc: hex::encode_upper(bytes), ca: "processor" };
        let is_single = SINGLE.iter().any(|model| id.fmspc.as_bytes()[2..].starts_with(*model));
        Some(if is_single || id.is_simulated() { id } else { Self { ca: "platform", ..id } })
    }

    pub fn is_simulated(&self) -> bool {
        self.fmspc == hex::encode_upper(crate::simulated_quote::FMSPC)
    }
}

impl From<QuoteCollateralV3> for Collateral {
    fn from(collateral: QuoteCollateralV3) -> Self {
        // A quote brings its own platform's certificate, and one collateral serves many platforms.
        Self(QuoteCollateralV3 { pck_certificate_chain: None, ..collateral })
    }
}

impl Collateral {
    pub fn from_json(json: &str) -> Result<Self, Refusal> {
        let collateral = serde_json::from_str::<QuoteCollateralV3>(json);
        collateral.map(Self::from).map_err(|error| Refusal::BadCollateral(error.to_string()))
    }

    /// Whether this is for the platform's family and certifying CA. Says nothing of its validity.
    pub fn covers(&self, platform: &PlatformId) -> bool {
        let info = serde_json::from_str::<TcbInfo>(&self.0.tcb_info);
        let issuer = format!("PCK {} CA", platform.ca).into_bytes();
        info.is_ok_and(|info| info.fmspc.eq_ignore_ascii_case(&platform.fmspc))
            && self.0.pck_crl.windows(issuer.len()).any(|name| name.eq_ignore_ascii_case(&issuer))
    }

    /// When the patch levels in it are due to be replaced, in RFC 3339 form.
    pub fn next_update(&self) -> Option<String> {
        serde_json::from_str::<TcbInfo>(&self.0.tcb_info).ok().map(|info| info.next_update)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("collateral is plain data")
    }
}

fn parse(quote: &[u8]) -> Result<Quote, Refusal> {
    let parsed = (quote.len() <= MAX_QUOTE_BYTES).then(|| Quote::parse(quote).ok());
    parsed.flatten().ok_or(Refusal::Malformed("quote"))
}
