//! A bucket, configured by the standard `AWS_*` variables.

use std::{env, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use object_store::{
    BackoffConfig, ClientConfigKey, RetryConfig,
    aws::{AmazonS3Builder, AmazonS3ConfigKey as Key},
    path::Path,
    prefix::PrefixStore,
};

use crate::Store;

/// Set to `true`, it lets the machine's own role stand in for credentials.
const INSTANCE_ROLE: &str = "STANDBY_S3_INSTANCE_ROLE";

/// The last attempt starts within five seconds and takes ten, which is as long as a wrapper waits.
const RETRY: RetryConfig = RetryConfig {
    backoff: BackoffConfig {
        init_backoff: Duration::from_millis(50),
        max_backoff: Duration::from_secs(1),
        base: 2.0,
    },
    max_retries: 3,
    retry_timeout: Duration::from_secs(5),
};
const TIMEOUTS: [(ClientConfigKey, &str); 2] =
    [(ClientConfigKey::ConnectTimeout, "3s"), (ClientConfigKey::Timeout, "10s")];

pub(crate) fn open(bucket: &str, prefix: &Path) -> Result<Store> {
    let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(RETRY);
    ensure!(
        names_credentials(&builder) || env::var(INSTANCE_ROLE).is_ok_and(|value| value == "true"),
        "there are no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or \
         {INSTANCE_ROLE}=true to ask this machine's metadata service"
    );
    for (key, default) in TIMEOUTS {
        if env::var_os(format!("AWS_{}", key.as_ref().to_uppercase())).is_none() {
            builder = builder.with_config(Key::Client(key), default);
        }
    }
    // The HTTP client takes the process's provider. An error only says that it has one already.
    _ = Arc::unwrap_or_clone(standby_pki::provider()).install_default();
    Ok(Store::new(PrefixStore::new(builder.build()?, prefix.clone())))
}

/// Without one of these sets, `object_store` would turn to the instance metadata address.
fn names_credentials(builder: &AmazonS3Builder) -> bool {
    let sources: [&[Key]; 4] = [
        &[Key::AccessKeyId, Key::SecretAccessKey],
        &[Key::WebIdentityTokenFile, Key::RoleArn],
        &[Key::ContainerCredentialsRelativeUri],
        &[Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile],
    ];
    sources.iter().any(|keys| keys.iter().all(|key| builder.get_config_value(key).is_some()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_set_of_credentials_counts_as_none() {
        let with = |keys: &[Key]| {
            let builder = AmazonS3Builder::new();
            names_credentials(&keys.iter().fold(builder, |all, key| all.with_config(*key, "x")))
        };
        assert!(!with(&[]) && !with(&[Key::AccessKeyId, Key::RoleArn]));
        assert!(!with(&[Key::ContainerCredentialsFullUri]));
        assert!(with(&[Key::AccessKeyId, Key::SecretAccessKey]));
        assert!(with(&[Key::WebIdentityTokenFile, Key::RoleArn]));
    }
}
