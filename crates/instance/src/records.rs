//! Reading a ClientHello, however it is cut into records.
//!
//! rustls counts the records' headers against its 64 KiB limit, so a large hello in small records
//! would never fit. The handshake's transcript does not cover them, so they are joined here first.

use rustls::server::{Accepted, Acceptor};
use tokio::io::AsyncReadExt;

use crate::wire::Wire;

const HANDSHAKE: u8 = 22;
const MAX_RECORD: usize = 1 << 14;
const MAX_HELLO: usize = (1 << 16) + 4;
/// A fatal `illegal_parameter`.
const UNUSABLE: [u8; 7] = [21, 3, 3, 0, 2, 2, 47];

/// Also gives the joined records. On failure, the alert to send: without an answer, the router
/// would replay the hello in vain.
pub(crate) async fn read_hello(stream: &mut Wire) -> Result<(Accepted, Vec<u8>), Vec<u8>> {
    let message = read_message(stream).await.ok_or(UNUSABLE)?;
    let (mut acceptor, mut records) = (Acceptor::default(), Vec::new());
    for payload in message.chunks(MAX_RECORD) {
        let start = records.len();
        records.extend_from_slice(&[HANDSHAKE, 3, 1]);
        records.extend_from_slice(&(payload.len() as u16).to_be_bytes());
        records.extend_from_slice(payload);
        let mut rest = &records[start..];
        while !rest.is_empty() {
            acceptor.read_tls(&mut rest).ok().filter(|read| *read > 0).ok_or(UNUSABLE)?;
        }
        // After each record, since rustls makes room for more only once it has seen the first.
        match acceptor.accept() {
            Ok(Some(accepted)) => return Ok((accepted, records)),
            Ok(None) => {}
            Err((_, mut alert)) => {
                let mut bytes = Vec::new();
                let _ = alert.write_all(&mut bytes);
                return Err(if bytes.is_empty() { UNUSABLE.into() } else { bytes });
            }
        }
    }
    Err(UNUSABLE.into())
}

/// Takes no byte beyond the record in which the first handshake message ends.
async fn read_message(stream: &mut Wire) -> Option<Vec<u8>> {
    let mut message = Vec::new();
    loop {
        let mut header = [0; 5];
        stream.read_exact(&mut header).await.ok()?;
        let (start, len) = (message.len(), usize::from(u16::from_be_bytes([header[3], header[4]])));
        if header[0] != HANDSHAKE || !(1..=MAX_RECORD).contains(&len) || start + len > MAX_HELLO {
            return None;
        }
        message.resize(start + len, 0);
        stream.read_exact(&mut message[start..]).await.ok()?;
        if let [_, high, middle, low, body @ ..] = message.as_slice()
            && body.len() >= u32::from_be_bytes([0, *high, *middle, *low]) as usize
        {
            return Some(message);
        }
    }
}
