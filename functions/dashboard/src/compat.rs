//! Released names that have been replaced. Programs that use them keep working.

#[deprecated(note = "use `Auth`")]
pub type Gate = crate::auth::Auth;
