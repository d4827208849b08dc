//! A continuation that is redirected within the origin is still that continuation.

use super::Millis;
use super::place::Placing;
use super::reading::{Content, Reading};
use super::seat::Seat;

impl Placing<'_> {
    /// Lets a request for `target` join where this one did. `None` if this one joined nothing.
    pub fn detour(&self, target: &str, now: Millis) -> Option<Reading> {
        let key = self.keys.of_link(&self.request.following(target)).url;
        let via = if let Seat::Issued(_, issued) = self.seat { issued.via } else { key };
        Some(Reading { content: Content::Detour { key, via }, ..self.failure(now)? }).filter(|_| key != self.keys.url)
    }
}
