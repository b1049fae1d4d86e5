//! What pods ask of their nodes.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul};

use kube_quantity::ParsedQuantity;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fields::{Fields, scalar};

/// Cores, GiB and GPUs; or, multiplied by hours, core-hours and so on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Resources {
    /// Cores.
    pub cpu: f64,
    /// GiB of memory.
    pub gib: f64,
    /// GPUs.
    pub gpu: f64,
}

impl Resources {
    /// Whether it has nothing of any resource.
    pub fn is_zero(&self) -> bool {
        *self == Self::default()
    }

    /// A pod's effective request, by the scheduler's rule.
    pub fn of_pod(spec: &Value) -> Self {
        let mut sidecars = Self::default();
        let mut starting = Self::default();
        for container in spec.list("/initContainers") {
            // An init container runs beside the sidecars listed before it.
            let together = sidecars + Self::of_container(container);
            starting = starting.combine(together, f64::max);
            if container["restartPolicy"] == "Always" {
                sidecars = together;
            }
        }
        let running = sidecars + spec.list("/containers").iter().map(Self::of_container).sum();
        let containers = running.combine(starting, f64::max);
        // A request on the pod itself replaces its containers'; a limit there stands in only for nothing.
        let or_else = |first: f64, second: f64| if first > 0.0 { first } else { second };
        let requested = Self::of_list(spec.pairs("/resources/requests")).combine(containers, or_else);
        requested.combine(Self::of_list(spec.pairs("/resources/limits")), or_else)
            + Self::of_list(spec.pairs("/overhead"))
    }

    /// A limit stands in for a request that is missing.
    pub(crate) fn of_container(container: &Value) -> Self {
        let mut amounts = container.pairs("/resources/limits");
        amounts.extend(container.pairs("/resources/requests"));
        Self::of_list(amounts)
    }

    pub(crate) fn of_list(amounts: super::Labels) -> Self {
        let mut total = Self::default();
        for (name, amount) in amounts {
            let amount = quantity(&amount.into()).unwrap_or_default();
            match name.as_str() {
                "cpu" => total.cpu += amount,
                "memory" => total.gib += amount / f64::from(1 << 30),
                name if name.ends_with("/gpu") || name.ends_with("/gpu.shared") => total.gpu += amount,
                name => total.gpu += amount * name.strip_prefix("nvidia.com/mig-").map_or(0.0, mig_share),
            }
        }
        total
    }

    fn combine(self, other: Self, with: impl Fn(f64, f64) -> f64) -> Self {
        Self {
            cpu: with(self.cpu, other.cpu),
            gib: with(self.gib, other.gib),
            gpu: with(self.gpu, other.gpu),
        }
    }
}

/// The part of a GPU that a MIG profile has. `3g.20gb` has three of the GPU's seven compute slices.
pub(super) fn mig_share(profile: &str) -> f64 {
    let slices = profile
        .split('.')
        .find_map(|part| part.strip_suffix('g')?.parse::<u8>().ok());
    slices.map_or(1.0, |slices| f64::from(slices) / 7.0)
}

/// Parses a Kubernetes quantity, such as `500m` or `2Gi`.
pub fn quantity(value: &Value) -> Option<f64> {
    ParsedQuantity::try_from(scalar(value)?).ok()?.to_bytes_f64()
}

impl Add for Resources {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, Add::add)
    }
}

impl AddAssign for Resources {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Mul<f64> for Resources {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self {
            cpu: self.cpu * factor,
            gib: self.gib * factor,
            gpu: self.gpu * factor,
        }
    }
}

impl Sum for Resources {
    fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
        items.fold(Self::default(), Add::add)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn follows_the_schedulers_rule() {
        let cpu = |amount: &str| json!({"resources": {"requests": {"cpu": amount}}});
        let sidecar = json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": "1"}}});
        for (spec, expected) in [
            (json!({"containers": [cpu("250m"), cpu("0.5")]}), 0.75),
            (json!({"containers": [{}]}), 0.0),
            (json!({"containers": [{"resources": {"limits": {"cpu": 2}}}]}), 2.0),
            (
                json!({"containers": [{"resources": {"limits": {"cpu": 2}, "requests": {"cpu": "0"}}}]}),
                0.0,
            ),
            (
                json!({"containers": [cpu("1")], "initContainers": [cpu("3"), cpu("2")]}),
                3.0,
            ),
            (json!({"containers": [cpu("1")], "initContainers": [sidecar]}), 2.0),
            (
                json!({"containers": [cpu("1")], "initContainers": [sidecar, cpu("3")]}),
                4.0,
            ),
            (
                json!({"containers": [cpu("1")], "initContainers": [cpu("3"), sidecar]}),
                3.0,
            ),
            (json!({"containers": [cpu("1")], "overhead": {"cpu": "250m"}}), 1.25),
            (
                json!({"containers": [cpu("1")], "resources": {"requests": {"cpu": "4"}}}),
                4.0,
            ),
        ] {
            assert_eq!(Resources::of_pod(&spec).cpu, expected, "{spec}");
        }
    }

    #[test]
    fn reads_memory_and_gpus() {
        let container = json!({"resources": {"requests": {"memory": "512Mi"}, "limits": {"nvidia.com/gpu": "2"}}});
        assert_eq!(
            Resources::of_container(&container),
            Resources {
                cpu: 0.0,
                gib: 0.5,
                gpu: 2.0
            }
        );
        assert_eq!(quantity(&json!("129e6")), Some(129e6));
        for (name, expected) in [
            ("nvidia.com/gpu.shared", 7.0),
            ("nvidia.com/mig-1g.5gb", 1.0),
            ("nvidia.com/mig-1c.3g.20gb", 3.0),
            ("example.com/dongle", 0.0),
        ] {
            let found = Resources::of_container(&json!({"resources": {"limits": {name: 7}}})).gpu;
            assert!((found - expected).abs() < 1e-9, "{name}: {found}");
        }
    }

    #[test]
    fn an_absurd_quantity_is_no_crash() {
        for text in [
            "9223372036854775807Ei",
            "1e400",
            "9999999999999999999999999999E",
            "1n",
            "",
        ] {
            assert!(quantity(&json!(text)).is_none_or(f64::is_finite), "{text}");
        }
    }
}
