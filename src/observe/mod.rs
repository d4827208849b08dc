//! What the proxy tells its operator.

mod labels;
pub mod log;
mod metrics;

pub use labels::endpoint;
pub use metrics::Metrics;
