//! Tells the devices that wait on this replica where errands are due.
//!
//! One task reads that from the database for all of them. A device takes a place off the board
//! before it tries there, so a thousand idle devices do not all try for one errand.

use std::sync::{Mutex, MutexGuard};

use tokio::sync::watch;

use crate::store::ErrandPlace;

/// The places that have errands due.
#[derive(Default)]
pub(crate) struct ErrandBoard {
    places: Mutex<Vec<ErrandPlace>>,
    posted: watch::Sender<()>,
}

impl ErrandBoard {
    /// Whether any device waits for an errand.
    pub(crate) fn is_watched(&self) -> bool {
        self.posted.receiver_count() > 0
    }

    /// Returns a receiver that is woken when places are posted.
    pub(crate) fn watch(&self) -> watch::Receiver<()> {
        self.posted.subscribe()
    }

    /// Replaces the places, and wakes the devices if there are any.
    pub(crate) fn post(&self, places: Vec<ErrandPlace>) {
        let has_any = !places.is_empty();
        *self.places() = places;
        if has_any {
            self.posted.send_replace(());
        }
    }

    /// Removes and returns one place that fits.
    pub(crate) fn take(&self, fits: impl Fn(&ErrandPlace) -> bool) -> Option<ErrandPlace> {
        let mut places = self.places();
        let at = places.iter().position(fits)?;
        Some(places.remove(at))
    }

    /// Puts back a place that may have more errands.
    pub(crate) fn put_back(&self, place: ErrandPlace) {
        self.places().push(place);
    }

    fn places(&self) -> MutexGuard<'_, Vec<ErrandPlace>> {
        self.places
            .lock()
            .expect("no panic while the places are held")
    }
}
