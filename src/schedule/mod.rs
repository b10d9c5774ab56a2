//! Machine models and scheduling.
