//! Numerical parts that know nothing of machines.

pub(crate) mod cache;
pub(crate) mod eigen;
pub(crate) mod lanes;
pub(crate) mod matrix;
pub(crate) mod quantile;
pub(crate) mod runs;
pub(crate) mod table;
