//! Post-quantum key exchange, for those who ask.

use std::{net::TcpStream, process::Command};

use rustls::{ClientConnection, HandshakeKind, NamedGroup};
use standby_client::Profile;
use standby_pki::{Key, Purpose, Roots, tls};
use standby_testkit::{Cluster, Outcome, Raw};

use crate::{dev, standby};

/// The group agreed, provided that one hello was enough.
fn agreed(mut tls: ClientConnection, address: &str) -> NamedGroup {
    tls.complete_io(&mut TcpStream::connect(address).unwrap()).unwrap();
    assert_eq!(tls.handshake_kind(), Some(HandshakeKind::Full));
    tls.negotiated_key_exchange_group().unwrap().name()
}

#[test]
fn clients_and_instances_use_ml_kem_and_a_client_without_it_is_served_as_before() {
    let cluster = Cluster::start(standby(), &[&[]]);
    cluster.add_users(&["bob"]);
    let (profile, router) = (cluster.profile("bob", "meter"), cluster.router.address.to_string());
    assert_eq!(agreed(Raw::tls(&profile), &router), NamedGroup::X25519MLKEM768);

    let roots = Roots::of(Purpose::Authority, &cluster.standby.path("keys/trust")).unwrap();
    let as_instance = tls::to_authority(&Key::generate(), &roots);
    let as_instance = ClientConnection::new(as_instance, tls::authority_name()).unwrap();
    let authority = cluster.authority.address.to_string();
    assert_eq!(agreed(as_instance, &authority), NamedGroup::X25519MLKEM768);

    let older = Raw::tls_with(&profile, Raw::offering(&profile, NamedGroup::X25519));
    assert_eq!(agreed(older, &router), NamedGroup::X25519);
}

#[test]
#[ignore = "needs OpenSSL 3.5 or later, in STANDBY_TEST_OPENSSL or on the PATH"]
fn openssl_agrees_on_the_same_secret() {
    let dev = dev(&[]);
    let (profile, request) = (dev.profile("bob", "meter"), dev.standby.path("request"));
    std::fs::write(&request, "GET /v1/attestation HTTP/1.0\r\n\r\n").unwrap();
    let mut openssl =
        Command::new(std::env::var_os("STANDBY_TEST_OPENSSL").unwrap_or("openssl".into()));
    openssl.args(
        "s_client -ign_eof -ignore_unexpected_eof -groups X25519MLKEM768 -verify_return_error"
            .split(' '),
    );
    openssl.args(["-connect", &profile.settings().address, "-servername", &profile.host()]);
    for (option, file) in [
        ("-CAfile", Profile::ROOTS),
        ("-cert", Profile::CERTIFICATE),
        ("-cert_chain", Profile::CERTIFICATE),
        ("-key", Profile::KEY),
    ] {
        openssl.arg(option).arg(profile.file(file));
    }
    let said = Outcome::of(openssl.stdin(std::fs::File::open(request).unwrap())).ok();
    assert!(said.contains("X25519MLKEM768") && said.contains("200 OK"), "{said}");
}
