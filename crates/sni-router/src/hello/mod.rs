//! Finds the user whom a ClientHello names, however it is cut into segments and records.

use standby_proto::{Domain, UserName};
use tls_parser::{
    SNIType, TlsExtension, TlsExtensionType, parse_tls_extension_sni_content,
    parse_tls_extension_unknown, parse_tls_handshake_client_hello,
};

use crate::rejection::Rejection;

const MAX_HELLO: usize = 64 << 10;
const MAX_RECORD: usize = 16 << 10;
const HANDSHAKE: u8 = 22;
const CLIENT_HELLO: u8 = 1;
const RECORD_HEADER: usize = 5;

/// Looks at each byte once, so a hello that comes a byte at a time costs no more than its length.
#[derive(Default)]
pub(crate) struct HelloReader {
    /// Where the next record begins.
    offset: usize,
    /// The payloads of the records before it.
    joined: Vec<u8>,
}

impl HelloReader {
    /// `received` is all that the client has sent so far. `None` means that more is needed.
    pub(crate) fn read(
        &mut self,
        received: &[u8],
        domain: &Domain,
    ) -> Result<Option<UserName>, Rejection> {
        while let Some(payload) = self.next_record(received)? {
            self.joined.extend_from_slice(payload);
            if let Some(body) = hello_body(&self.joined)? {
                let host = str::from_utf8(server_name(body)?).ok();
                let user = host.and_then(|host| domain.user_of(host));
                return user.map(Some).ok_or(Rejection::ForeignName);
            }
        }
        Ok(None)
    }

    fn next_record<'r>(&mut self, received: &'r [u8]) -> Result<Option<&'r [u8]>, Rejection> {
        match received[self.offset..] {
            [HANDSHAKE, 3, _, high, low, ref rest @ ..] => {
                let len = usize::from(u16::from_be_bytes([high, low]));
                // Empty records are forbidden, and could go on for ever.
                if len == 0 || len > MAX_RECORD {
                    return Err(Rejection::Malformed);
                }
                Ok(rest.get(..len).inspect(|_| self.offset += RECORD_HEADER + len))
            }
            [] | [HANDSHAKE] | [HANDSHAKE, 3, ..] => Ok(None),
            _ if self.offset > 0 => Err(Rejection::Malformed),
            _ => plain_text(received).map_or(Ok(None), Err),
        }
    }
}

/// `None` while the bytes could still be the start of an HTTP request.
fn plain_text(received: &[u8]) -> Option<Rejection> {
    const METHODS: [&str; 9] =
        ["GET ", "HEAD ", "POST ", "PUT ", "PATCH ", "DELETE ", "OPTIONS ", "CONNECT ", "PRI "];
    let agrees = |method: &&str| method.bytes().zip(received).all(|(its, ours)| its == *ours);
    match METHODS.into_iter().find(agrees) {
        Some(method) => (received.len() >= method.len()).then_some(Rejection::PlainHttp),
        None => Some(Rejection::NotTls),
    }
}

fn hello_body(joined: &[u8]) -> Result<Option<&[u8]>, Rejection> {
    match *joined {
        [CLIENT_HELLO, high, middle, low, ref rest @ ..] => {
            let len = u32::from_be_bytes([0, high, middle, low]) as usize;
            if len > MAX_HELLO { Err(Rejection::TooLarge) } else { Ok(rest.get(..len)) }
        }
        [CLIENT_HELLO, ..] => Ok(None),
        _ => Err(Rejection::Malformed),
    }
}

/// Only the name's extension is looked into: the others are the instance's business.
fn server_name(body: &[u8]) -> Result<&[u8], Rejection> {
    let Ok(([], hello)) = parse_tls_handshake_client_hello(body) else {
        return Err(Rejection::Malformed);
    };
    let (mut extensions, mut name) = (hello.ext.unwrap_or_default(), None);
    while !extensions.is_empty() {
        let Ok((rest, TlsExtension::Unknown(kind, data))) = parse_tls_extension_unknown(extensions)
        else {
            return Err(Rejection::Malformed);
        };
        // With two names, the router and the instance might each believe a different one.
        if kind == TlsExtensionType::ServerName && name.replace(host_name(data)?).is_some() {
            return Err(Rejection::Malformed);
        }
        extensions = rest;
    }
    name.ok_or(Rejection::NoName)
}

fn host_name(extension: &[u8]) -> Result<&[u8], Rejection> {
    /// The list's length, the name's type and the name's length.
    const FRAMING: usize = 5;
    let Ok((_, TlsExtension::SNI(names))) = parse_tls_extension_sni_content(extension) else {
        return Err(Rejection::Malformed);
    };
    match names[..] {
        // The parser stops quietly at an entry that it cannot read, so the lengths must add up.
        [(SNIType::HostName, name)] if FRAMING + name.len() == extension.len() => Ok(name),
        _ => Err(Rejection::Malformed),
    }
}

#[cfg(test)]
mod tests;
