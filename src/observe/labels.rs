//! Metric labels made from outside text: few, short, and free of ids.

use std::collections::HashSet;

use parking_lot::Mutex;

use crate::contract::vocabulary::is_id_segment;
use crate::hash;

/// Pairs of endpoint and client that get series of their own, over all routes.
pub const MAX_PAIRS: usize = 2000;
const MAX_SEGMENTS: usize = 12;
const MAX_NAME_LENGTH: usize = 40;

/// The path with its ids replaced: `/users/{id}/posts`.
pub fn endpoint(path: &str) -> String {
    let is_name = |segment: &str| {
        segment.len() <= MAX_NAME_LENGTH
            && !is_id_segment(segment)
            && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:$~()".contains(&byte))
    };
    let segments = path.split('/').take(MAX_SEGMENTS + 1).map(|segment| match segment.rsplit_once('.') {
        Some((stem, extension @ ("json" | "xml"))) if !is_name(stem) => format!("{{id}}.{extension}"),
        _ => if is_name(segment) { segment } else { "{id}" }.to_owned(),
    });
    segments.collect::<Vec<_>>().join("/")
}

#[derive(Default)]
pub struct Series(Mutex<HashSet<u64>>);

impl Series {
    /// The labels as they are, or `other` for both once there are too many.
    pub fn admit<'a>(&self, route: &str, endpoint: &'a str, client: &'a str) -> (&'a str, &'a str) {
        let key = hash::then(hash::then(hash::of(route), endpoint), client);
        let mut known = self.0.lock();
        if known.contains(&key) || known.len() < MAX_PAIRS && known.insert(key) {
            (endpoint, client)
        } else {
            ("other", "other")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_leave_an_endpoint_and_names_stay() {
        assert_eq!(endpoint("/v2/users/42/posts"), "/v2/users/{id}/posts");
        assert_eq!(endpoint("/s3/393abc1e-edcd-814b/cus_8r2jIKv0/7.json"), "/s3/{id}/{id}/{id}.json");
        assert_eq!(endpoint("/mail/ann@example.com/a\"b"), "/mail/{id}/{id}");
    }

    #[test]
    fn pairs_past_the_limit_are_other() {
        let series = Series::default();
        (0..MAX_PAIRS).for_each(|client| assert_eq!(series.admit("r", "/e", &client.to_string()).0, "/e"));
        assert_eq!(series.admit("r", "/e", "late"), ("other", "other"));
        assert_eq!(series.admit("r", "/e", "7"), ("/e", "7"));
    }
}
