//! The types that the client and the runtime both export.

use std::{
    error::Error,
    fmt::{Debug, Display},
    hash::Hash,
    str::FromStr,
};

use serde::{Serialize, de::DeserializeOwned};
use standby_client::{ApiError, ErrorCode, InvalidName, Malformed, Receipt, Role, UserName};
use standby_enclave_runtime as runtime;

type Shared = (ApiError, ErrorCode, InvalidName, Malformed, Receipt, Role, UserName);
const _: fn(Shared) = |shared| {
    let _: (
        runtime::ApiError,
        runtime::ErrorCode,
        runtime::InvalidName,
        runtime::Malformed,
        runtime::Receipt,
        runtime::Role,
        runtime::UserName,
    ) = shared;
};
implements!(Shared => Debug + Send + Sync + 'static);
implements!(ApiError, InvalidName, Malformed => Error);
implements!(ApiError, ErrorCode, Receipt, Role, UserName =>
    Clone + Display + Serialize + DeserializeOwned);
implements!(InvalidName => Clone + Eq);

implements!(Role, UserName =>
    Ord + Hash + FromStr<Err = InvalidName> + TryFrom<String, Error = InvalidName> + Into<String>);
const _: fn(&Role) -> &str = Role::as_str;
const _: fn(&UserName) -> &str = UserName::as_str;

implements!(Receipt =>
    Copy + Eq + FromStr<Err = Malformed> + TryFrom<String, Error = Malformed> + Into<String>);

fields!(ApiError { code: ErrorCode, message: String });
implements!(ErrorCode => Copy + Eq);
variants!(ErrorCode: BadRequest NotFound MethodNotAllowed TooLarge NoSession WrongKey Forbidden
    Superseded Rollback Corrupt Misdirected Unavailable Internal);
const _: fn(ErrorCode) -> u16 = ErrorCode::status;

fn _because(code: ErrorCode, message: impl Display) -> ApiError {
    code.because(message)
}
