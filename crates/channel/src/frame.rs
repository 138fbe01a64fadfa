//! The bytes of one message.

use serde::{Serialize, de::DeserializeOwned};

use crate::Error;

pub(crate) const PREFIX: usize = 4;

pub(crate) fn encode(message: &impl Serialize, limit: usize) -> Result<Vec<u8>, Error> {
    let mut frame = postcard::to_extend(message, vec![0; PREFIX]).map_err(|_| Error::Malformed)?;
    let len = frame.len() - PREFIX;
    if len > limit {
        return Err(Error::TooLarge(limit));
    }
    frame[..PREFIX].copy_from_slice(&(len as u32).to_be_bytes());
    Ok(frame)
}

pub(crate) fn body_len(prefix: [u8; PREFIX], limit: usize) -> Result<usize, Error> {
    let len = u32::from_be_bytes(prefix) as usize;
    if len > limit { Err(Error::TooLarge(limit)) } else { Ok(len) }
}

pub(crate) fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    match postcard::take_from_bytes(body) {
        Ok((message, [])) => Ok(message),
        _ => Err(Error::Malformed),
    }
}
