//! The rules' values are JSON, which would take three times the memory. Those of which there is
//! one for each account are kept in a shorter form. Checkpoints hold it, so it never changes.

use serde::{Serialize, de::DeserializeOwned};
use standby_authority::{
    records::{AUDIT, Enrolled, HEADS, StoredHead, USERS},
    state::Failure,
};
use standby_proto::orders::Record;

/// The first byte says which form follows.
const AS_IT_IS: u8 = 0;
const HEAD: u8 = 1;
const ENROLMENTS: u8 = 2;
const DEFLATED: u8 = 3;

/// An entry of the audit log is this long only if it lists many names.
const DEFLATE_ABOVE: usize = 1024;

/// A value that would not come back byte for byte, such as a later release's, is kept as it is.
pub fn pack(key: &str, value: &[u8]) -> Vec<u8> {
    let short = if key.starts_with(HEADS) {
        shorten(HEAD, value, |head: StoredHead| Record::from(head))
    } else if key.starts_with(USERS) {
        shorten(ENROLMENTS, value, |all: Vec<Enrolled>| all)
    } else if key.starts_with(AUDIT) && value.len() > DEFLATE_ABOVE {
        Some([&[DEFLATED], &miniz_oxide::deflate::compress_to_vec(value, 6)[..]].concat())
    } else {
        None
    };
    let is_faithful = |short: &Vec<u8>| unpack(short).is_ok_and(|back| back == value);
    short.filter(is_faithful).unwrap_or_else(|| [&[AS_IT_IS], value].concat())
}

pub fn unpack(packed: &[u8]) -> Result<Vec<u8>, Failure> {
    let value = match packed {
        [AS_IT_IS, value @ ..] => Some(value.to_vec()),
        [HEAD, short @ ..] => lengthen(short, |record: Record| StoredHead::from(record)),
        [ENROLMENTS, short @ ..] => lengthen(short, |all: Vec<Enrolled>| all),
        [DEFLATED, short @ ..] => miniz_oxide::inflate::decompress_to_vec(short).ok(),
        _ => None,
    };
    value.ok_or_else(|| Failure::Unavailable("a record needs a newer standby".into()))
}

fn shorten<J: DeserializeOwned, P: Serialize>(
    form: u8,
    json: &[u8],
    to: fn(J) -> P,
) -> Option<Vec<u8>> {
    postcard::to_extend(&to(serde_json::from_slice(json).ok()?), vec![form]).ok()
}

fn lengthen<P: DeserializeOwned, J: Serialize>(short: &[u8], to: fn(P) -> J) -> Option<Vec<u8>> {
    serde_json::to_vec(&to(postcard::from_bytes(short).ok()?)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_comes_back_exactly_and_an_accounts_are_short() {
        let (hash, writer) = ("ab".repeat(32), [200; 16].map(|it: u8| it.to_string()).join(","));
        let blob = format!(r#"{{"epoch":1800000000000,"version":9,"writer":[{writer}],"part":0}}"#);
        let root =
            format!(r#"{{"Database":{{"blob":{blob},"offset":9,"len":300,"hash":"{hash}"}}}}"#);
        let first = format!(r#"{{"epoch":1800000000000,"version":9,"contents":{root}"#);
        let user = r#"[{"enrolment":30000000000000000000000,"role":"meter","expires":1900000000}]"#;
        for (key, value, most) in [
            ("head/1/meter/ana", format!(r#"{first},"generation":0,"bytes":40960}}"#), 80),
            ("user/ana", user.into(), 25),
            ("audit/000001", "user1 (meter), ".repeat(500), 100),
            ("head/1/meter/later", format!(r#"{first},"generation":0,"unknown":1}}"#), 400),
            ("head/1/meter/first", format!("{first}}}"), 400),
            ("policy", String::new(), 1),
        ] {
            let packed = pack(key, value.as_bytes());
            assert!(packed.len() <= most, "{key}: {}", packed.len());
            assert_eq!(unpack(&packed).unwrap(), value.as_bytes(), "{key}");
        }
    }
}
