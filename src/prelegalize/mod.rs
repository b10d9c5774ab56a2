//! SPIR-V pre-legalization.
