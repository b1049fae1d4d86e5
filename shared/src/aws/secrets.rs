//! Secrets, from the environment or from Secrets Manager. None of this implements `Debug`.

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::{constant_time, digest, hmac};
use tokio::sync::{Mutex, OwnedMutexGuard, RwLock};
use tokio::time::{Instant, timeout};

use super::config::Aws;
use crate::model::text::with_causes;

/// A rotated secret takes effect within this, and one that was unset within a tenth of it.
const CACHED_FOR: Duration = Duration::from_secs(300);

/// How long a caller who could use the cached value waits for a newer one. Slack allows three seconds in all.
const PATIENCE: Duration = Duration::from_millis(1500);
/// After one caller has waited for that long in vain, no other waits for this long.
const REST: Duration = Duration::from_secs(10);

/// A secret value, which is read again from time to time if it is in Secrets Manager.
#[derive(Clone, Default)]
pub struct Secret {
    value: Arc<RwLock<Option<String>>>,
    /// It is locked for as long as a read is under way.
    source: Option<Arc<Mutex<Source>>>,
    /// When a caller last waited in vain for a read.
    gave_up: Arc<RwLock<Option<Instant>>>,
}

/// Where a secret is kept, and when to read it again.
struct Source {
    aws: Aws,
    arn: String,
    due: Instant,
}

impl Secret {
    /// A secret with this value. An empty value counts as unset.
    pub fn fixed(value: &str) -> Self {
        Self {
            value: Arc::new(RwLock::new(usable(value))),
            ..Self::default()
        }
    }

    /// The secret with this ARN in Secrets Manager.
    pub fn stored(arn: &str, aws: &Aws) -> Self {
        let source = Source {
            aws: aws.clone(),
            arn: arn.into(),
            due: Instant::now(),
        };
        Self {
            source: Some(Arc::new(Mutex::new(source))),
            ..Self::default()
        }
    }

    /// The variable `name`, or the secret whose ARN is in `{name}_ARN`.
    pub fn from_env(name: &str, aws: &Aws) -> Self {
        match std::env::var(format!("{name}_ARN")).ok().and_then(|arn| usable(&arn)) {
            Some(arn) => Self::stored(&arn, aws),
            None => Self::fixed(&std::env::var(name).unwrap_or_default()),
        }
    }

    /// `None` when it is unset or empty, in which case its route refuses everyone.
    pub async fn get(&self) -> Option<String> {
        let cached = self.value.read().await.clone();
        let Some(source) = self.source.clone() else {
            return cached;
        };
        let is_resting = self.gave_up.read().await.is_some_and(|time| time.elapsed() < REST);
        let is_fresh = source.try_lock().is_ok_and(|source| Instant::now() < source.due);
        let secret = self.clone();
        let read = async move { secret.read_if_due(source.lock_owned().await).await };
        if cached.is_none() {
            read.await;
        } else if !is_fresh && !is_resting && timeout(PATIENCE, tokio::spawn(read)).await.is_err() {
            // The read goes on in the background, and the cached value serves until it has ended.
            *self.gave_up.write().await = Some(Instant::now());
        }
        self.value.read().await.clone()
    }

    async fn read_if_due(self, mut source: OwnedMutexGuard<Source>) {
        if Instant::now() < source.due {
            return;
        }
        let client = aws_sdk_secretsmanager::Client::new(source.aws.config().await);
        let (value, life) = match client.get_secret_value().secret_id(&source.arn).send().await {
            Ok(output) => (output.secret_string().and_then(usable), CACHED_FOR),
            Err(error)
                if error
                    .as_service_error()
                    .is_some_and(|it| it.is_resource_not_found_exception()) =>
            {
                (None, CACHED_FOR / 10)
            }
            Err(error) => {
                tracing::error!(secret = %source.arn, error = with_causes(&error), "cannot read a secret");
                return;
            }
        };
        *self.value.write().await = value;
        source.due = Instant::now() + life;
    }
}

fn usable(value: &str) -> Option<String> {
    Some(value.trim().to_string()).filter(|value| !value.is_empty())
}

/// Compares in constant time. Hashing first hides the length too.
pub fn same(given: &str, secret: &str) -> bool {
    let hash = |text: &str| digest::digest(&digest::SHA256, text.as_bytes());
    constant_time::verify_slices_are_equal(hash(given).as_ref(), hash(secret).as_ref()).is_ok()
}

/// The HMAC-SHA256 of a message.
pub fn sign(key: &[u8], message: &[u8]) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), message)
        .as_ref()
        .into()
}

/// Checks a hexadecimal HMAC-SHA256 in constant time.
pub fn is_signed(secret: &str, message: &[u8], signature: &str) -> bool {
    hex::decode(signature)
        .is_ok_and(|tag| hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), message, &tag).is_ok())
}

#[cfg(test)]
mod tests {
    use aws_sdk_secretsmanager::config::{Credentials, Region, SharedCredentialsProvider};

    use super::*;

    #[tokio::test]
    async fn a_cached_value_is_given_while_secrets_manager_hangs() {
        crate::runtime::install_tls();
        // It takes connections, and never answers.
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let credentials = Credentials::new("key", "secret", None, None, "test");
        let config = aws_config::SdkConfig::builder()
            .endpoint_url(format!("http://{}", silent.local_addr().unwrap()))
            .region(Region::new("eu-west-1"))
            .credentials_provider(SharedCredentialsProvider::new(credentials))
            .behavior_version(aws_config::BehaviorVersion::latest());
        let secret = Secret::stored("arn", &Aws::with(config.build()));
        *secret.value.write().await = Some("cached".into());
        for _ in 0..2 {
            let value = timeout(Duration::from_secs(30), secret.get()).await;
            assert_eq!(value.unwrap().as_deref(), Some("cached"));
        }
        assert!(secret.source.unwrap().try_lock().is_err(), "the read has ended");
    }
}
