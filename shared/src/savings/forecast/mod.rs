//! What the schedules would save in a month, and what stands in the way. It rests on one look at a cluster.

mod figures;
mod hindrance;
mod namespace;
mod sum;

pub use figures::{Figures, Forecast, Item, NodeBill, Obstacle, Row};
pub use hindrance::{Hindrance, USUAL_HOURS};
pub(crate) use namespace::{Subject, assess, sleeps};
pub use sum::{Outlook, forecast};
