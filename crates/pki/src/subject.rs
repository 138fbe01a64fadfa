//! The names in a certificate's subject, for code that has no parser of X.509.

use webpki::EndEntityCert;
use yasna::{ASN1Result, BERReader};

type Oid = [u64; 4];

pub(crate) const COMMON_NAME: Oid = [2, 5, 4, 3];
pub(crate) const ORGANISATION: Oid = [2, 5, 4, 10];
pub(crate) const ORGANISATIONAL_UNIT: Oid = [2, 5, 4, 11];

pub(crate) struct Subject(Vec<(Vec<u64>, String)>);

impl Subject {
    pub(crate) fn of(cert: &EndEntityCert) -> Option<Self> {
        let subject = yasna::construct_der(|der| {
            der.write_sequence(|fields| {
                fields.next().write_der(cert.subject());
            })
        });
        yasna::parse_der(&subject, read_name).ok().map(Self)
    }

    /// The value of this attribute, if it has exactly one.
    pub(crate) fn only(&self, oid: Oid) -> Option<&str> {
        let mut values = self.0.iter().filter(|(key, _)| *key == oid);
        values.next().filter(|_| values.next().is_none()).map(|(_, value)| value.as_str())
    }
}

fn read_name(name: BERReader) -> ASN1Result<Vec<(Vec<u64>, String)>> {
    let mut attributes = Vec::new();
    name.read_sequence_of(|set| {
        set.read_set_of(|attribute| {
            attribute.read_sequence(|pair| {
                let oid = pair.next().read_oid()?;
                let value = pair.next().read_tagged_der()?;
                let text = String::from_utf8_lossy(value.value()).into_owned();
                attributes.push((oid.components().clone(), text));
                Ok(())
            })
        })
    })?;
    Ok(attributes)
}
