//! Released names that have been replaced. Programs that use them keep working.

use crate::control_plane::ControlPlane;

#[deprecated(note = "use `Endpoints`")]
pub type Doors = crate::serve::Endpoints;

impl ControlPlane {
    #[deprecated(note = "use `with_controllers` or `without_controllers`")]
    pub async fn start(controllers: bool) -> anyhow::Result<Self> {
        if controllers {
            Self::with_controllers().await
        } else {
            Self::without_controllers().await
        }
    }
}
