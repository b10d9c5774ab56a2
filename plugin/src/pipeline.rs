//! Software pipelining.
