//! A continuation that is redirected within the origin is still that continuation.

use super::Millis;
use super::place::Placing;
use super::reading::{Content, Reading};
use super::seat::Seat;

impl Placing<'_> {
    /// Lets a request for `target` join where this one did. `None` if this one joined nothing.
    pub fn detour(&self, target: &str, keeps_body: bool, now: Millis) -> Option<Reading> {
        let link = self.keys.of_link(&self.request.following(target));
        let key = link.url_with(if keeps_body { self.keys.body } else { link.body });
        let via = if let Seat::Issued(_, issued) = self.seat { issued.via } else { key };
        Some(Reading { content: Content::Detour { key, via }, ..self.failure(now)? })
            .filter(|_| link.url != self.keys.url)
    }
}
