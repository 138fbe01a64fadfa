//! Bytes to and from an unmodified program, with TLS put around them.

use axum::{body::Body, http::Request};
use standby_admin::Guard;
use standby_client::Client;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy, split};

use crate::listener::Duplex;

const MAX_HEAD_BYTES: usize = 64 << 10;

pub async fn serve(client: Client, near: Box<dyn Duplex>) {
    let far = match client.dial().await {
        Ok(far) => far,
        Err(error) => return note!("warning: a connection was closed: {error}"),
    };
    let ((mut from_near, mut to_near), (mut from_far, mut to_far)) = (split(near), split(far));
    let up = async {
        let mut start = Vec::with_capacity(MAX_HEAD_BYTES);
        while from_near.read_buf(&mut start).await? > 0 {
            match is_from_another_site(&start) {
                Some(false) => break,
                None if start.len() < MAX_HEAD_BYTES => {}
                _ => return Err(std::io::ErrorKind::PermissionDenied.into()),
            }
        }
        to_far.write_all(&start).await?;
        copy(&mut from_near, &mut to_far).await?;
        to_far.shutdown().await
    };
    let down = async {
        copy(&mut from_far, &mut to_near).await?;
        to_near.shutdown().await
    };
    _ = tokio::try_join!(up, down);
}

/// Any page can make a browser send HTTP to this port, and a program such as Redis may take lines
/// of that for commands. `None` while it is the start of such a request.
fn is_from_another_site(start: &[u8]) -> Option<bool> {
    if ![&b"GET /"[..], b"POST /", b"HEAD /", b"OPTIONS /"].iter().any(|it| start.starts_with(it)) {
        return Some(false);
    }
    let mut headers = [httparse::EMPTY_HEADER; 256];
    let mut head = httparse::Request::new(&mut headers);
    match head.parse(start) {
        Ok(httparse::Status::Complete(_)) => {}
        Ok(httparse::Status::Partial) => return None,
        Err(_) => return Some(false),
    }
    let request =
        head.headers.iter().fold(Request::builder(), |all, it| all.header(it.name, it.value));
    let guard = Guard { token: None, loopback: true, has_probes: false };
    Some(request.body(Body::empty()).ok().is_none_or(|it| guard.refusal(&it).is_some()))
}
