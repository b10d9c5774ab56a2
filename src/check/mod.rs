//! Testing and proving equivalence.
