//! Judges and fixes a GitOps repository, with no cluster.
//!
//! `scan` reads the files, `render` follows each deployer to what it deploys, `judge` gives the verdicts, and `fix`
//! edits a copy and has that judged again. `scan::bounds` limits what any of them may read.

pub(crate) mod fix;
pub(crate) mod judge;
pub(crate) mod render;
pub(crate) mod scan;

pub(crate) use fix::repair::{Edit, Repair, repair};
pub(crate) use judge::verdicts::{Fixability, Judged, NOT_CHECKED, Noted, Verdicts};
pub(crate) use judge::workloads::{JudgeOptions, judge};
pub(crate) use scan::bounds::git_root;
pub(crate) use scan::catalog::Catalog;
pub(crate) use scan::configuration::check_configuration;
pub(crate) use scan::exclusions::Exclusion;
pub(crate) use scan::manifest::{Place, STANDARD_INPUT, shown};
pub(crate) use scan::obstacle::ObstacleKind;
pub(crate) use scan::tools::Tools;
