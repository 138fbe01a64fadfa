//! A router follows a wrapper's pool and claims instances from it.

use serde::{Deserialize, Serialize};

use crate::{Protocol, UserName};

pub struct PoolProtocol;

impl Protocol for PoolProtocol {
    const NAME: &'static str = "pool";
    const VERSION: u16 = 1;
    const MAX_MESSAGE: usize = 4 << 20;
    type Up = PoolRequest;
    type Down = PoolEvent;
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum PoolRequest {
    Claim(UserName),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum PoolEvent {
    Answered(UserName),
}
