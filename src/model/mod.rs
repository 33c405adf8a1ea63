//! The dynamic PCA model.
