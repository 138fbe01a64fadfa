use std::io;

/// Why a control connection is of no more use.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the peer closed the connection")]
    Closed,
    #[error("the peer refused the connection: {0}")]
    Refused(String),
    #[error("a message is over the limit of {0} bytes")]
    TooLarge(usize),
    #[error("the peer sent something that is not a message of this protocol")]
    Malformed,
    #[error("the peer did not answer in time")]
    TimedOut,
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Closed,
            io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock => Self::TimedOut,
            _ => Self::Io(error),
        }
    }
}
