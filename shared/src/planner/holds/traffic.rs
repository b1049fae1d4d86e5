//! The PromQL query that tells when each namespace last had a request, and the reading of its answer.
//!
//! The query looks back through Prometheus's own history, so it is needed only when a sleep is due, and a missed
//! tick misses no request. It gives ages and not times, so Prometheus's clock need not agree with the cluster's.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::config::traffic::{Metric, WINDOW};
use crate::model::Invalid;
use crate::model::fields::Fields;
use crate::model::text::shorten;

/// The history is searched in this many steps, so a request can seem newer than it is by a 64th of `idleAfter`.
const STEPS: i64 = 128;
/// Tells the parts of the answer apart.
const PART: &str = "clusternap_part";
const SIGN_OF_LIFE: &str = "alive";
/// `increase` needs two samples, which a short step might not hold.
const TWO_SCRAPES_SECONDS: i64 = 120;
/// Parts of the User-Agents of health checks and crawlers. `infra/wake-page/ingress-nginx.yaml` has the same.
const NOT_PEOPLE: &str =
    "health|probe|monitor|uptime|pingdom|statuscake|synthetic|blackbox|prometheus|googlehc|bot/|bot;|bot-|crawl|spider";

/// Whether a User-Agent is that of a health check or a crawler.
pub fn is_a_robot(user_agent: &str) -> bool {
    let user_agent = user_agent.to_lowercase();
    NOT_PEOPLE.split('|').any(|part| user_agent.contains(part))
}

/// In seconds. As a power of two, it keeps the query short however many lengths are in use.
fn step_for(idle_after: TimeDelta) -> u64 {
    (idle_after.num_seconds() / STEPS + 1)
        .unsigned_abs()
        .next_power_of_two()
}

/// The series that have had a request within `step` seconds.
fn requested(metric: &Metric, step: u64) -> String {
    // `increase` gives 0 for a series that is born at 1, which is just what a lone first visit looks like.
    let changed = |labels: &str, series: &str| {
        format!("count by ({labels}) ({series} > 0 unless {series} == {series} offset {step}s)")
    };
    match metric {
        Metric::Traefik { ignore } => {
            let more = ignore.as_ref().map(|pattern| format!("|{pattern}")).unwrap_or_default();
            let ignored = json!(format!("(?i).*({NOT_PEOPLE}{more}).*"));
            let series = format!(r#"traefik_service_requests_total{{method!="HEAD",user_agent!~{ignored}}}"#);
            changed("service, exported_service", &series)
        }
        Metric::IngressNginx => changed(
            "namespace, exported_namespace",
            r#"nginx_ingress_controller_requests{method!="HEAD",path!~"[(]probe[)]|/(healthz?|readyz?|livez?|ping)"}"#,
        ),
        Metric::Query(query) => {
            let range = format!("{}s", step.saturating_add_signed(TWO_SCRAPES_SECONDS));
            // The line break ends any comment in the user's query.
            format!("({}\n) > 0", query.replace(WINDOW, &range))
        }
    }
}

/// A series that the controller has with no traffic at all. Without it, silence would prove nothing.
fn sign_of_life(metric: &Metric) -> Option<&'static str> {
    match metric {
        Metric::Traefik { .. } => Some("traefik_config_reloads_total"),
        Metric::IngressNginx => Some("nginx_ingress_controller_config_hash"),
        Metric::Query(_) => None,
    }
}

/// One query for namespaces with these lengths of `idleAfter`.
pub(crate) fn query(metric: &Metric, lengths: impl Iterator<Item = TimeDelta>) -> String {
    let part = |name: &str, series: String| format!(r#"label_replace({series}, "{PART}", "{name}", "", "")"#);
    let mut parts = Vec::new();
    for step in lengths.map(step_for).collect::<BTreeSet<_>>() {
        let stamps = format!("timestamp({})", requested(metric, step));
        let range = step * STEPS.unsigned_abs();
        // A subquery's steps stop short of the present, so that is looked at first.
        let ages = format!("time() - ({stamps} or max_over_time({stamps}[{range}s:{step}s]))");
        parts.push(part(&step.to_string(), ages));
    }
    parts.extend(sign_of_life(metric).map(|series| part(SIGN_OF_LIFE, format!("count({series})"))));
    parts.join(" or ")
}

/// How long ago the last requests were, by step and then by namespace or by Traefik's name for a service.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Requests {
    ages: BTreeMap<u64, BTreeMap<String, TimeDelta>>,
    is_by_service: bool,
}

impl Requests {
    /// `answer` is the body of a reply from `/api/v1/query`.
    pub(crate) fn read(metric: &Metric, answer: &Value) -> Result<Self, Invalid> {
        if answer["status"] != "success" || answer["data"]["resultType"] != "vector" {
            let cause = answer
                .optional("/error")
                .unwrap_or("the answer is not that of Prometheus".into());
            return Err(shorten(&cause, 300).into());
        }
        // Thanos and Mimir say so when a part of their data was out of reach.
        if let Some(warning) = answer.texts("/warnings").first() {
            return Err(format!("the answer may be incomplete: {}", shorten(warning, 300)).into());
        }
        let is_by_service = matches!(metric, Metric::Traefik { .. });
        let label = if is_by_service { "service" } else { "namespace" };
        let mut requests = Self {
            ages: BTreeMap::new(),
            is_by_service,
        };
        let mut is_alive = false;
        for series in answer.list("/data/result") {
            let labels = series.pairs("/metric");
            let Some(step) = labels.get(PART).and_then(|part| part.parse().ok()) else {
                is_alive = true;
                continue;
            };
            // A scrape that adds a label of the same name keeps the controller's own under this one.
            let name = labels.get(&format!("exported_{label}")).or(labels.get(label));
            let name = name.ok_or_else(|| format!("the query gives a series with no `{label}` label"))?;
            let age = age_in(series).ok_or("the answer has a value that is no age")?;
            let known = requests
                .ages
                .entry(step)
                .or_default()
                .entry(name.clone())
                .or_insert(age);
            *known = age.min(*known);
        }
        match sign_of_life(metric) {
            Some(series) if !is_alive => {
                Err(format!("it has no series {series}, so it does not scrape the ingress controller").into())
            }
            _ => Ok(requests),
        }
    }

    /// Whether `age_of_last` does better for knowing the namespace's backends.
    pub(crate) fn needs_backends(&self) -> bool {
        self.is_by_service && !self.ages.is_empty()
    }

    /// `backends` are the Services behind the namespace's Ingresses, if those are known.
    pub(crate) fn age_of_last(
        &self,
        namespace: &str,
        idle_after: TimeDelta,
        backends: Option<&BTreeSet<String>>,
    ) -> Option<TimeDelta> {
        let ages = self.ages.get(&step_for(idle_after))?;
        if !self.is_by_service {
            return ages.get(namespace).copied();
        }
        let own = ages
            .iter()
            .filter(|(service, _)| may_belong_to(service, namespace, backends));
        own.map(|(_, age)| *age).min()
    }
}

fn age_in(series: &Value) -> Option<TimeDelta> {
    let seconds: f64 = series["value"][1].as_str()?.parse().ok()?;
    TimeDelta::from_std(std::time::Duration::try_from_secs_f64(seconds).ok()?).ok()
}

/// Traefik joins a namespace and a name with a dash, which either may hold too. In doubt the request counts.
fn may_belong_to(service: &str, namespace: &str, backends: Option<&BTreeSet<String>>) -> bool {
    let after_namespace = |name: &'_ str| Some(name.strip_prefix(namespace)?.strip_prefix('-')?.to_string());
    let Some(rest) = after_namespace(service).or_else(|| after_namespace(service.strip_prefix("httproute-")?)) else {
        return false;
    };
    match backends {
        Some(backends) if service.ends_with("@kubernetes") => {
            backends.iter().any(|name| rest.starts_with(&format!("{name}-")))
        }
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRAEFIK: Metric = Metric::Traefik { ignore: None };

    fn answer(series: &[Value]) -> Value {
        let sample = |labels: &Value| json!({"metric": labels, "value": [0, "90.5"]});
        json!({"status": "success", "data": {"resultType": "vector", "result": series.iter().map(sample).collect::<Vec<_>>()}})
    }

    #[test]
    fn the_search_covers_any_length_in_fine_steps() {
        for seconds in [1, 127, 128, 7200, 366 * 86_400] {
            let step = step_for(TimeDelta::seconds(seconds)) as i64;
            assert!(step * STEPS > seconds && step <= seconds / 64 + 1, "{seconds}");
        }
    }

    #[test]
    fn a_request_counts_for_the_namespace_whose_service_it_reached() {
        let backends = BTreeSet::from(["web".to_string()]);
        for (service, backends, counts) in [
            ("staging-web-80@kubernetes", Some(&backends), true),
            ("staging-eu-web-80@kubernetes", Some(&backends), false),
            ("staging-eu-web-80@kubernetes", None, true),
            ("stagings-web-80@kubernetes", None, false),
            ("staging-shop-5a1f@kubernetescrd", Some(&backends), true),
            ("httproute-staging-shop-gw@kubernetesgateway", Some(&backends), true),
        ] {
            let series = [
                json!({PART: "64", "service": "traefik", "exported_service": service}),
                json!({PART: SIGN_OF_LIFE}),
            ];
            let requests = Requests::read(&TRAEFIK, &answer(&series)).unwrap();
            let age = requests.age_of_last("staging", TimeDelta::hours(2), backends);
            assert_eq!(age, counts.then_some(TimeDelta::milliseconds(90_500)), "{service}");
        }
    }

    #[test]
    fn the_set_up_for_nginx_knows_the_same_robots() {
        assert!(include_str!("../../../../infra/wake-page/ingress-nginx.yaml").contains(&format!("({NOT_PEOPLE})")));
        assert!(is_a_robot("ELB-HealthChecker/2.0") && is_a_robot("Mozilla/5.0 (compatible; Googlebot/2.1)"));
        assert!(!is_a_robot("Mozilla/5.0 (Linux; Android 13; CUBOT X70) Chrome/130") && !is_a_robot("curl/8.5.0"));
    }

    #[test]
    fn an_answer_that_proves_nothing_is_a_failure() {
        let own = Metric::Query("increase(hits[$window])".into());
        let mut partial = answer(&[]);
        partial["warnings"] = json!(["a store is down"]);
        for (metric, answer, cause) in [
            (&TRAEFIK, answer(&[]), "does not scrape"),
            (&own, answer(&[json!({PART: "64"})]), "no `namespace` label"),
            (&own, json!({"status": "error", "error": "parse error"}), "parse error"),
            (&own, json!({}), "not that of Prometheus"),
            (&own, partial, "a store is down"),
        ] {
            assert!(
                Requests::read(metric, &answer).unwrap_err().to_string().contains(cause),
                "{cause}"
            );
        }
        assert_eq!(Requests::read(&own, &answer(&[])), Ok(Requests::default()));
    }
}
