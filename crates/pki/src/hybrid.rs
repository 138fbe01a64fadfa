//! The key exchange X25519MLKEM768, which keeps recorded traffic from a future quantum computer.
//!
//! ML-KEM is libcrux's and X25519 is ring's. This only lays their bytes side by side, as TLS
//! specifies: in both shares and in the secret, ML-KEM's part comes first.

use libcrux_ml_kem::mlkem768::{self, MlKem768Ciphertext, MlKem768PrivateKey, MlKem768PublicKey};
use rustls::{
    Error, NamedGroup, PeerMisbehaved, ProtocolVersion,
    crypto::{
        ActiveKeyExchange, CompletedKeyExchange, SharedSecret, SupportedKxGroup,
        ring::kx_group::X25519,
    },
};
use standby_proto::random_bytes;

const X25519_BYTES: usize = 32;
const BAD_SHARE: Error = Error::PeerMisbehaved(PeerMisbehaved::InvalidKeyShare);

#[derive(Debug)]
pub(crate) struct X25519MlKem768;

/// A client that has sent its share.
struct Offer {
    kem: MlKem768PrivateKey,
    curve: Box<dyn ActiveKeyExchange>,
    share: Vec<u8>,
}

impl SupportedKxGroup for X25519MlKem768 {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let (kem, public) = mlkem768::generate_key_pair(random_bytes()).into_parts();
        let curve = X25519.start()?;
        let share = [public.as_slice(), curve.pub_key()].concat();
        Ok(Box::new(Offer { kem, curve, share }))
    }

    /// The server's side.
    fn start_and_complete(&self, offer: &[u8]) -> Result<CompletedKeyExchange, Error> {
        let (public, point) = split::<MlKem768PublicKey>(offer)?;
        if !mlkem768::validate_public_key(&public) {
            return Err(BAD_SHARE);
        }
        let curve = X25519.start_and_complete(point)?;
        let (ciphertext, secret) = mlkem768::encapsulate(&public, random_bytes());
        Ok(CompletedKeyExchange {
            group: self.name(),
            pub_key: [&ciphertext.as_slice()[..], &curve.pub_key].concat(),
            secret: [&secret, curve.secret.secret_bytes()].concat().into(),
        })
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::X25519MLKEM768
    }

    fn usable_for_version(&self, version: ProtocolVersion) -> bool {
        version == ProtocolVersion::TLSv1_3
    }
}

impl ActiveKeyExchange for Offer {
    fn complete(self: Box<Self>, answer: &[u8]) -> Result<SharedSecret, Error> {
        let (ciphertext, point) = split::<MlKem768Ciphertext>(answer)?;
        let secret = mlkem768::decapsulate(&self.kem, &ciphertext);
        Ok([&secret, self.curve.complete(point)?.secret_bytes()].concat().into())
    }

    /// The hello offers X25519 alone too, so a server without ML-KEM needs no second one.
    fn hybrid_component(&self) -> Option<(NamedGroup, &[u8])> {
        Some((self.curve.group(), self.curve.pub_key()))
    }

    fn complete_hybrid_component(self: Box<Self>, point: &[u8]) -> Result<SharedSecret, Error> {
        self.curve.complete(point)
    }

    fn pub_key(&self) -> &[u8] {
        &self.share
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::X25519MLKEM768
    }
}

fn split<'a, Kem: TryFrom<&'a [u8]>>(share: &'a [u8]) -> Result<(Kem, &'a [u8]), Error> {
    let (kem, point) = share.split_last_chunk::<X25519_BYTES>().ok_or(BAD_SHARE)?;
    Ok((Kem::try_from(kem).map_err(|_| BAD_SHARE)?, point))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_sides_agree_on_a_secret_of_both_parts() {
        let client = X25519MlKem768.start().unwrap();
        let server = X25519MlKem768.start_and_complete(client.pub_key()).unwrap();
        assert_eq!((client.pub_key().len(), server.pub_key.len()), (1216, 1120));
        let secret = client.complete(&server.pub_key).unwrap();
        assert_eq!(secret.secret_bytes(), server.secret.secret_bytes());
        assert_eq!(secret.secret_bytes().len(), 64);
    }

    #[test]
    fn a_share_of_the_wrong_length_or_with_a_weak_part_is_refused() {
        let good = X25519MlKem768.start().unwrap().pub_key().to_vec();
        let (kem, point) = good.split_at(good.len() - X25519_BYTES);
        let out_of_range = [&vec![0xff; kem.len()], point].concat();
        let of_small_order = [kem, &[0; X25519_BYTES]].concat();
        for share in [&[], &good[1..], &[&good[..], &[0]].concat(), &out_of_range, &of_small_order]
        {
            assert_eq!(X25519MlKem768.start_and_complete(share).err(), Some(BAD_SHARE));
        }
        assert_eq!(X25519MlKem768.start().unwrap().complete(&good).err(), Some(BAD_SHARE));
    }
}
