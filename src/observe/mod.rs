//! What the proxy tells its operator.

mod labels;
mod metrics;

pub use metrics::Metrics;
