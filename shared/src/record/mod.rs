//! The sleep record: all that waking a namespace needs, kept in the cluster itself.

mod commands;
mod document;
mod entry;
mod format;
mod holds;
mod pause;
mod planned;
mod sleep;
mod stored;
mod sync_watch;
#[cfg(test)]
mod tests;
mod times;
mod waits;
mod wake_times;

pub(crate) use document::{LEASE, Lease};
pub use document::{Pending, Record};
pub(crate) use entry::Evidence;
pub use entry::{Entry, Stage};
pub(crate) use format::FormatError;
pub use format::decode;
pub use holds::Hold;
pub(crate) use holds::{AutomaticHold, Holds, ManualSleep, Templates};
pub use pause::Pause;
pub(crate) use pause::UNINSTALLER;
pub use planned::Planned;
pub use sleep::Sleep;
pub(crate) use sleep::{Backend, Deferral, DryRunEntry};
pub(crate) use stored::{Installations, Stored};
pub(crate) use sync_watch::WatchEvent;
pub(crate) use waits::{Awaited, Waits};
pub(crate) use wake_times::{TimedWake, WakeTimes};
