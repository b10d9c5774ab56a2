//! What a run did, drawn for people: one self-contained HTML page.
//!
//! Every word from the input goes through [`html::Text`], so that it stays text.

mod chart;
#[cfg(feature = "cli")]
mod compared;
mod html;
mod listing;
mod loops;
mod optimized;

#[cfg(feature = "cli")]
pub(crate) use compared::ComparisonPage;
pub(crate) use loops::PipelinePage;
pub use loops::html as loops_html;
pub(crate) use optimized::OptimizerPage;

use crate::mir::Module;
use crate::support::error::{Error, ErrorKind};

/// A page pairs functions by their positions.
fn check_names<'a>(
    modules: [&Module; 2],
    names: impl Iterator<Item = &'a str> + Clone,
) -> Result<(), Error> {
    match modules
        .iter()
        .all(|module| module.functions.iter().map(|function| function.name()).eq(names.clone()))
    {
        true => Ok(()),
        false => {
            Err(Error::new(ErrorKind::Options, "the modules do not have the functions of this run"))
        }
    }
}
