//! A faulty API and its clients, for showing and measuring the proxy.

pub mod api;
pub mod crowd;
pub mod demo;
pub mod list;
pub mod reader;
pub mod study;
#[cfg(test)]
mod tests;
