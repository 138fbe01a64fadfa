//! A stand-in for Intel and one of its processors: a root, collateral and a quoting key.

use dcap_qvl::QuoteCollateralV3;
use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, CertifiedIssuer,
    CustomExtension, DistinguishedName, DnType, IsCa, KeyIdMethod, KeyPair, KeyUsagePurpose,
    PKCS_ECDSA_P256_SHA256, date_time_ymd,
};
use serde_json::json;
use standby_proto::Digest;
use yasna::{DERWriter, DERWriterSeq, models::ObjectIdentifier};

use crate::{
    Collateral, Enclave, Manufacturer, TcbStatus,
    simulated_quote::{FMSPC, PCK_CHAIN, sign, signing_key},
};

const SGX_EXTENSION: [u64; 7] = [1, 2, 840, 113741, 1, 13, 1];
const FIRST_YEAR: i32 = 2020;
const LAST_YEAR: i32 = 2120;

/// Whoever holds `quoter` can claim to be any enclave, so this protects nothing from the host.
pub struct SimulatedPlatform {
    /// The root certificate, in DER.
    pub root: Vec<u8>,
    pub collateral: Collateral,
    /// What [`crate::Quoter::simulated`] takes.
    pub quoter: String,
}

impl SimulatedPlatform {
    /// A new platform, whose collateral gives it this `status` and these `advisories`.
    pub fn generate(status: TcbStatus, advisories: &[&str]) -> Self {
        build(status, advisories).expect("fixed parameters and fresh P-256 keys are valid")
    }

    pub fn manufacturer(&self) -> Manufacturer {
        Manufacturer::Simulated(self.root.clone())
    }
}

fn build(status: TcbStatus, advisories: &[&str]) -> Result<SimulatedPlatform, rcgen::Error> {
    let key = || KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256);
    let raw_signature = |key: &KeyPair, message: &[u8]| {
        sign(&signing_key(key.serialized_der()).expect("a P-256 key"), message)
    };

    let root = CertifiedIssuer::self_signed(params("Root CA", true), key()?)?;
    let pck_ca = CertifiedIssuer::signed_by(params("PCK Processor CA", true), key()?, &root)?;
    let (pck_key, tcb_key, quoting_key) = (key()?, key()?, key()?);
    let mut pck = params("PCK Certificate", false);
    pck.custom_extensions.push(CustomExtension::from_oid_content(&SGX_EXTENSION, sgx_extension()));
    let pck_chain = pck.signed_by(&pck_key, &pck_ca)?.pem() + &pck_ca.pem() + &root.pem();
    let tcb_chain = params("TCB Signing", false).signed_by(&tcb_key, &root)?.pem() + &root.pem();

    let public_key = &quoting_key.public_key_raw()[1..];
    let authentication = [0; 32];
    let mut report_data = [0; 64];
    report_data[..32].copy_from_slice(&Digest::of(&[public_key, &authentication].concat()).0);
    let quoting_enclave = Enclave::measured(Digest([0; 32])).report(&report_data);
    let endorsement = [
        public_key,
        &quoting_enclave,
        &raw_signature(&pck_key, &quoting_enclave),
        &(authentication.len() as u16).to_le_bytes(),
        &authentication,
        &PCK_CHAIN.to_le_bytes(),
        &(pck_chain.len() as u32).to_le_bytes(),
        pck_chain.as_bytes(),
    ];

    let (tcb_info, qe_identity) = (tcb_info(status, advisories), qe_identity());
    let collateral = QuoteCollateralV3 {
        pck_crl_issuer_chain: pck_ca.pem() + &root.pem(),
        root_ca_crl: empty_crl().signed_by(&root)?.der().to_vec(),
        pck_crl: empty_crl().signed_by(&pck_ca)?.der().to_vec(),
        tcb_info_issuer_chain: tcb_chain.clone(),
        tcb_info_signature: raw_signature(&tcb_key, tcb_info.as_bytes()),
        tcb_info,
        qe_identity_issuer_chain: tcb_chain,
        qe_identity_signature: raw_signature(&tcb_key, qe_identity.as_bytes()),
        qe_identity,
        pck_certificate_chain: None,
    };
    Ok(SimulatedPlatform {
        root: root.der().to_vec(),
        collateral: Collateral(collateral),
        quoter: [quoting_key.serialize_der(), endorsement.concat()].map(hex::encode).join("."),
    })
}

fn params(name: &str, is_ca: bool) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, format!("Standby Simulated SGX {name}"));
    params.not_before = date_time_ymd(FIRST_YEAR, 1, 1);
    params.not_after = date_time_ymd(LAST_YEAR, 1, 1);
    params.is_ca = IsCa::ExplicitNoCa;
    if is_ca {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    }
    params
}

fn empty_crl() -> CertificateRevocationListParams {
    CertificateRevocationListParams {
        this_update: date_time_ymd(FIRST_YEAR, 1, 1),
        next_update: date_time_ymd(LAST_YEAR, 1, 1),
        crl_number: 1.into(),
        issuing_distribution_point: None,
        revoked_certs: Vec::new(),
        key_identifier_method: KeyIdMethod::Sha256,
    }
}

/// The fields of a PCK certificate that a verifier reads.
fn sgx_extension() -> Vec<u8> {
    fn field(fields: &mut DERWriterSeq, arcs: &[u64], value: impl FnOnce(DERWriter)) {
        fields.next().write_sequence(|pair| {
            pair.next().write_oid(&ObjectIdentifier::new([&SGX_EXTENSION, arcs].concat()));
            value(pair.next());
        });
    }
    yasna::construct_der(|der| {
        der.write_sequence(|fields| {
            field(fields, &[1], |ppid| ppid.write_bytes(&[0; 16]));
            field(fields, &[2], |tcb| {
                tcb.write_sequence(|fields| {
                    field(fields, &[2, 17], |pce_svn| pce_svn.write_u16(0));
                    field(fields, &[2, 18], |cpu_svn| cpu_svn.write_bytes(&[0; 16]));
                });
            });
            field(fields, &[3], |pce_id| pce_id.write_bytes(&[0; 2]));
            field(fields, &[4], |fmspc| fmspc.write_bytes(&FMSPC));
            field(fields, &[5], |sgx_type| sgx_type.write_enum(0));
        });
    })
}

fn new_year(year: i32) -> String {
    format!("{year}-01-01T00:00:00Z")
}

fn tcb_info(status: TcbStatus, advisories: &[&str]) -> String {
    let level = json!({
        "tcb": { "sgxtcbcomponents": vec![json!({ "svn": 0 }); 16], "pcesvn": 0 },
        "tcbDate": new_year(FIRST_YEAR), "tcbStatus": status, "advisoryIDs": advisories,
    });
    let info = json!({
        "id": "SGX", "version": 3, "issueDate": new_year(FIRST_YEAR),
        "nextUpdate": new_year(LAST_YEAR), "fmspc": hex::encode(FMSPC), "pceId": "0000",
        "tcbType": 0, "tcbEvaluationDataNumber": 1, "tcbLevels": [level],
    });
    info.to_string()
}

fn qe_identity() -> String {
    let zeros = |bytes: usize| "00".repeat(bytes);
    let level = json!({
        "tcb": { "isvsvn": 0 }, "tcbDate": new_year(FIRST_YEAR), "tcbStatus": "UpToDate",
    });
    let identity = json!({
        "id": "QE", "version": 2, "issueDate": new_year(FIRST_YEAR),
        "nextUpdate": new_year(LAST_YEAR), "tcbEvaluationDataNumber": 1,
        "miscselect": zeros(4), "miscselectMask": zeros(4), "attributes": zeros(16),
        "attributesMask": zeros(16), "mrsigner": zeros(32), "isvprodid": 0, "tcbLevels": [level],
    });
    identity.to_string()
}
