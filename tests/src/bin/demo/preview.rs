//! A pull request's preview, which sleeps when it is idle and wakes at a visit.

use anyhow::Result;
use clusternap_tests::control_plane::ControlPlane;
use clusternap_tests::ingress::{App, Ingress};
use clusternap_tests::manifests::{deployment, namespace, workload};

const NAME: &str = "shop-pr-42";
/// Short enough to watch.
pub const IDLE_AFTER: &str = "30s";

pub async fn install(plane: &ControlPlane, ingress: &Ingress) -> Result<App> {
    for object in [
        namespace(NAME, None),
        workload("StatefulSet", NAME, "db", 1),
        deployment(NAME, "web", 2),
    ] {
        plane.admin.apply(&object).await?;
    }
    ingress.publish(&plane.admin, NAME).await
}
