//! What a run did, drawn for people: one self-contained HTML page, or Graphviz's DOT.
//!
//! Every word from the input goes through [`html::Text`], so that it stays text.

mod chart;
mod compared;
mod dot;
mod html;
mod listing;
mod loops;
mod optimized;

pub(crate) use compared::ComparisonPage;
pub(crate) use dot::Dot;
pub(crate) use loops::PipelinePage;
pub(crate) use optimized::OptimizerPage;
