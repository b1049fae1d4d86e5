//! The price of a spot instance. This is the only call to EC2, whose SDK would be most of the build.

use chrono::SecondsFormat;
use serde::Deserialize;

use super::Post;
use super::eks::EksAccess;
use super::error::AwsError;
use crate::config::endpoint::Eks;
use crate::model::Time;
use crate::model::node::Offer;
use crate::model::text::shorten;

/// The reply to `DescribeSpotPriceHistory`, which has either prices or errors.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Reply {
    spot_price_history_set: Option<Prices>,
    #[serde(rename = "Errors")]
    errors: Errors,
}

#[derive(Deserialize)]
struct Prices {
    #[serde(default)]
    item: Vec<Price>,
}

/// The hourly price of a spot instance from a given time.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Price {
    spot_price: f64,
    timestamp: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Errors {
    error: Fault,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Fault {
    code: String,
    message: String,
}

impl EksAccess {
    /// The latest price in one zone, in USD an hour.
    pub(super) async fn spot_price(
        &self,
        account: &Eks,
        offer: &Offer,
        zone: &str,
        now: Time,
    ) -> Result<Option<f64>, AwsError> {
        let parameters = [
            ("Version", "2016-11-15"),
            ("Action", "DescribeSpotPriceHistory"),
            ("InstanceType.1", &offer.instance_type),
            ("AvailabilityZone", zone),
            (
                "ProductDescription.1",
                if offer.is_windows { "Windows" } else { "Linux/UNIX" },
            ),
            ("StartTime", &now.to_rfc3339_opts(SecondsFormat::Secs, true)),
        ];
        let post = Post {
            service: "ec2",
            settings_name: "ec2",
            headers: &[("content-type", "application/x-www-form-urlencoded; charset=utf-8")],
            body: url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(parameters)
                .finish(),
        };
        let failed = |error: &dyn std::error::Error| AwsError::of_read("ec2:DescribeSpotPriceHistory failed", error);
        let request = post.signed(
            &self.in_region(account).await,
            self.credentials(account, now).await?.0,
            now,
        )?;
        let response = request.send().await.map_err(|error| failed(&error))?;
        let status = response.status();
        let text = response.text().await.map_err(|error| failed(&error))?;
        let reply: Reply = quick_xml::de::from_str(&text).unwrap_or_default();
        let Some(prices) = reply.spot_price_history_set else {
            let Fault { code, message } = reply.errors.error;
            let code = if code.is_empty() { status.to_string() } else { code };
            return Err(failed(&AwsError::Refused {
                code,
                message: shorten(&message, 300),
            }));
        };
        let latest = prices.item.into_iter().max_by(|a, b| a.timestamp.cmp(&b.timestamp));
        Ok(latest.map(|it| it.spot_price).filter(|price| price.is_finite()))
    }
}
