//! Windows with an optional time zone after them, as in `Mon-Fri 08:00-20:00 Europe/Berlin`.

use super::window::Window;
use super::zone::Zone;
use crate::model::Invalid;

/// The windows of one schedule, and its zone if that has been given. Annotations, the file and flags all read their
/// windows through this type.
#[derive(Default)]
pub struct Hours {
    /// The windows so far.
    pub windows: Vec<Window>,
    /// The zone, from a setting of its own or from the end of some windows.
    pub zone: Option<Zone>,
}

impl Hours {
    /// No windows yet, and the zone that a separate setting gives.
    pub fn in_zone(zone: Option<Zone>) -> Self {
        Self { windows: vec![], zone }
    }

    /// Adds one or more windows, which may end with a zone.
    pub fn add(&mut self, text: &str) -> Result<(), Invalid> {
        let whole = Window::parse_all(text);
        let last_word = text.trim().rsplit_once(char::is_whitespace);
        let with_zone = last_word.filter(|(_, zone)| whole.is_err() && zone.starts_with(char::is_alphabetic));
        let Some((windows, zone)) = with_zone else {
            self.windows.extend(whole?);
            return Ok(());
        };
        self.windows.extend(Window::parse_all(windows)?);
        let zone: Zone = zone.parse()?;
        match self.zone.as_ref().filter(|known| known.to_string() != zone.to_string()) {
            Some(known) => {
                Err(format!("a schedule has one time zone, and this one has both {known} and {zone}").into())
            }
            None => {
                self.zone = Some(zone);
                Ok(())
            }
        }
    }
}
