//! What the plugin, the benchmarks and our tests need beyond the library's interface. It may change in any release.

pub mod bench;
pub mod probe;

pub use crate::optimizer::Strategy;
pub use crate::passes::Stage;
pub use crate::passes::driver::StageReport;
