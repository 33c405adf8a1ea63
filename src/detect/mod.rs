//! From scores to a condition.
