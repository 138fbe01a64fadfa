//! What the two ends of a control connection agree on.

use serde::{Serialize, de::DeserializeOwned};

/// One kind of control connection.
pub trait Protocol {
    const NAME: &'static str;
    const VERSION: u16;
    /// The largest message, in bytes, in either direction.
    const MAX_MESSAGE: usize;
    /// What the side that connected sends.
    type Up: Serialize + DeserializeOwned;
    /// What the side that listened sends.
    type Down: Serialize + DeserializeOwned;
}
