//! A TCP connection that gets past a dead router, and notices when its own dies.
//!
//! A machine that is cut off closes nothing, and a load balancer goes on choosing it for a while.

use std::{io, time::Duration};

use tokio::{net::TcpStream, task::JoinSet, time::timeout};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A repeated SYN goes to the same router as the first, while a new connection may get another.
const NEXT_ATTEMPT: Duration = Duration::from_millis(500);

pub(crate) async fn connect(address: &str) -> io::Result<TcpStream> {
    let attempt = || TcpStream::connect(address.to_owned());
    let stream = timeout(CONNECT_TIMEOUT, first_answer(attempt)).await??;
    stream.set_nodelay(true)?;
    notice_silence(&stream)?;
    Ok(stream)
}

async fn first_answer<T, F>(mut attempt: impl FnMut() -> F) -> io::Result<T>
where
    T: Send + 'static,
    F: Future<Output = io::Result<T>> + Send + 'static,
{
    let mut attempts = JoinSet::new();
    loop {
        attempts.spawn(attempt());
        if let Ok(Some(answer)) = timeout(NEXT_ATTEMPT, attempts.join_next()).await {
            return answer?;
        }
    }
}

/// It is the router's kernel that must answer, so a slow instance is not taken for a dead one.
fn notice_silence(stream: &TcpStream) -> io::Result<()> {
    let socket = socket2::SockRef::from(stream);
    let keepalive = socket2::TcpKeepalive::new().with_time(Duration::from_secs(5));
    #[cfg(target_os = "linux")]
    let keepalive = keepalive.with_interval(Duration::from_secs(1));
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(Duration::from_secs(8)))?;
    socket.set_tcp_keepalive(&keepalive)
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    #[tokio::test]
    async fn attempts_that_get_no_answer_are_overtaken_by_one_that_does() {
        let mut made = 0;
        let attempt = || {
            made += 1;
            async move { if made < 3 { pending().await } else { Ok(made) } }
        };
        assert_eq!(first_answer(attempt).await.unwrap(), 3);
    }

    #[tokio::test]
    async fn a_refusal_is_not_tried_again() {
        let mut made = 0;
        let attempt = || {
            made += 1;
            async move { if made == 1 { Err(io::ErrorKind::ConnectionRefused.into()) } else { Ok(()) } }
        };
        assert_eq!(
            first_answer(attempt).await.unwrap_err().kind(),
            io::ErrorKind::ConnectionRefused
        );
    }

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn a_connection_gives_up_on_a_silent_machine_within_ten_seconds() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let stream = connect(&listener.local_addr().unwrap().to_string()).await.unwrap();
        let socket = socket2::SockRef::from(&stream);
        let limit = socket.tcp_user_timeout().unwrap().unwrap();
        assert!(socket.keepalive().unwrap() && socket.tcp_keepalive_time().unwrap() < limit);
        assert!(limit < Duration::from_secs(10));
    }
}
