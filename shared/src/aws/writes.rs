//! What came of a write to AWS, in the planner's terms.

use aws_sdk_eks::config::http::HttpResponse;
use aws_sdk_eks::error::{ProvideErrorMetadata, SdkError};

use super::error::AwsError;
use crate::model::asset::USERS_TAG;
use crate::model::text::{shorten, with_causes};
use crate::planner::Outcome;

impl<E: ProvideErrorMetadata + std::error::Error + 'static> From<SdkError<E, HttpResponse>> for AwsError {
    fn from(error: SdkError<E, HttpResponse>) -> Self {
        match &error {
            SdkError::ServiceError(refusal) if refusal.raw().status().is_client_error() => Self::Refused {
                code: error
                    .code()
                    .map_or_else(|| refusal.raw().status().to_string(), String::from),
                message: shorten(error.message().unwrap_or_default(), 300),
            },
            _ => Self::Unanswered(with_causes(&error)),
        }
    }
}

/// The outcome of one try of the write `action`, such as `rds:StopDBInstance`.
pub(super) fn outcome(action: &str, result: Result<(), AwsError>) -> Outcome {
    let Err(error) = result else { return Outcome::Done };
    let cause = format!("{action}: {error}");
    match &error {
        AwsError::Unanswered(_) => Outcome::Unknown(cause),
        AwsError::NotSent(_) | AwsError::Unreadable(_) => Outcome::Failed { cause, lasting: false },
        AwsError::Refused { code, .. } if code.starts_with("AccessDenied") => Outcome::Failed {
            cause: format!(
                "{action} is denied; it needs the tag {USERS_TAG}, and the template's parameter for its kind"
            ),
            lasting: true,
        },
        AwsError::Refused { code, .. } => {
            // It is busy with another change, or AWS is. Both pass.
            let is_busy = code == "ResourceInUseException" || (code.starts_with("InvalidDB") && code.contains("State"));
            let is_throttled = code.starts_with("Throttl") || code == "TooManyRequestsException";
            Outcome::Failed {
                cause,
                lasting: !is_busy && !is_throttled,
            }
        }
    }
}
