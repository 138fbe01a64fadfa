//! One type for every task that returns nothing. Each type of task costs the enclave kilobytes.

use std::pin::Pin;

pub(crate) fn erased(
    task: impl Future<Output = ()> + Send + 'static,
) -> Pin<Box<dyn Future<Output = ()> + Send>> {
    Box::pin(task)
}
