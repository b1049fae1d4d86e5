//! Slack's request signatures.

use chrono::TimeDelta;
use clusternap_core::aws::secrets::is_signed;
use clusternap_core::model::Time;

pub(crate) const TOLERANCE: TimeDelta = TimeDelta::seconds(300);

/// Why a request cannot be trusted to come from Slack.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SignatureError {
    #[error("the signature is missing or wrong")]
    Wrong,
    #[error("the timestamp is more than five minutes off")]
    Stale,
}

/// Checks the signature of a request. Returns when Slack sent the request.
pub(crate) fn verify(
    secret: &str,
    timestamp: &str,
    signature: &str,
    body: &[u8],
    now: Time,
) -> Result<Time, SignatureError> {
    let signed = [format!("v0:{timestamp}:").as_bytes(), body].concat();
    if !signature
        .strip_prefix("v0=")
        .is_some_and(|tag| is_signed(secret, &signed, tag))
    {
        return Err(SignatureError::Wrong);
    }
    let sent = timestamp
        .parse()
        .ok()
        .and_then(|seconds| Time::from_timestamp(seconds, 0));
    sent.filter(|sent| (now - *sent).abs() <= TOLERANCE)
        .ok_or(SignatureError::Stale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_slacks_own_sdk_and_refuses_old_requests() {
        let body = b"team_id=T0EXAMPLE&channel_id=C0EXAMPLE&user_id=U0EXAMPLE&command=%2Fnap&text=wake+shop-dev+2h";
        let signature = "v0=995794a16d87cee0fe7eb68b068fcb29d09d865c6ca7b4ce65543a7749084a4b";
        let check = |secret: &str, skew: i64| {
            verify(
                secret,
                "1798200000",
                signature,
                body,
                Time::from_timestamp(1_798_200_000 + skew, 0).unwrap(),
            )
            .is_ok()
        };
        assert_eq!(
            [-301, -300, 0, 300, 301].map(|skew| check("test-signing-key", skew)),
            [false, true, true, true, false]
        );
        assert!(!check("another-key", 0));
    }
}
