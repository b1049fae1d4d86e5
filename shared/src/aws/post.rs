//! A signed request, for the services of which ClusterNap makes only a call or two. Their SDKs would be most of the build.

use std::sync::OnceLock;
use std::time::Duration;

use aws_config::SdkConfig;
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_types::service_config::ServiceConfigKey;

use super::error::AwsError;
use crate::model::Time;
use crate::model::text::with_causes;

const DEADLINE: Duration = Duration::from_secs(7);

/// A POST request to an AWS service, before it is signed.
pub(crate) struct Post<'a> {
    pub service: &'a str,
    /// The service as `AWS_ENDPOINT_URL_…` names it.
    pub settings_name: &'a str,
    pub headers: &'a [(&'a str, &'a str)],
    pub body: String,
}

pub(crate) fn domain(region: &str) -> &'static str {
    if region.starts_with("cn-") {
        "amazonaws.com.cn"
    } else {
        "amazonaws.com"
    }
}

fn client() -> Result<&'static reqwest::Client, AwsError> {
    static CLIENT: OnceLock<Result<reqwest::Client, AwsError>> = OnceLock::new();
    let build = || {
        let builder = reqwest::Client::builder()
            .timeout(DEADLINE)
            .redirect(reqwest::redirect::Policy::none());
        builder.build().map_err(|error| AwsError::NotSent(with_causes(&error)))
    };
    CLIENT.get_or_init(build).as_ref().map_err(Clone::clone)
}

impl Post<'_> {
    /// For the region of `config`.
    pub(crate) fn signed(
        self,
        config: &SdkConfig,
        credentials: Credentials,
        now: Time,
    ) -> Result<reqwest::RequestBuilder, AwsError> {
        let failed = |error: &dyn std::error::Error| {
            AwsError::NotSent(format!("cannot sign a request to {}: {error}", self.service))
        };
        let region = config
            .region()
            .ok_or(AwsError::NotSent("no AWS region is set; set AWS_REGION".into()))?
            .as_ref();
        let url = self.endpoint(config, region);
        let identity = credentials.into();
        let builder = aws_sigv4::sign::v4::SigningParams::builder()
            .identity(&identity)
            .region(region)
            .name(self.service)
            .time(now.into());
        let parameters = builder
            .settings(SigningSettings::default())
            .build()
            .map_err(|error| failed(&error))?;
        let headers = self.headers.iter().copied();
        let signable = SignableRequest::new("POST", &url, headers.clone(), SignableBody::Bytes(self.body.as_bytes()));
        let (instructions, _) = sign(signable.map_err(|error| failed(&error))?, &parameters.into())
            .map_err(|error| failed(&error))?
            .into_parts();
        let mut request = client()?.post(&url);
        for (name, value) in instructions.headers().chain(headers) {
            request = request.header(name, value);
        }
        Ok(request.body(self.body))
    }

    /// An endpoint that is set for the SDK holds here too.
    fn endpoint(&self, config: &SdkConfig, region: &str) -> String {
        let key = ServiceConfigKey::builder()
            .service_id(self.settings_name)
            .env("AWS_ENDPOINT_URL")
            .profile("endpoint_url");
        let own = config
            .service_config()
            .zip(key.build().ok())
            .and_then(|(settings, key)| settings.load_config(key));
        own.or(config.endpoint_url().map(String::from))
            .unwrap_or_else(|| format!("https://{}.{region}.{}/", self.service, domain(region)))
    }
}
