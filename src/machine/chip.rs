//! What a GPU's time depends on: its units, and how long and how fast each works.

/// What executes an instruction. The waves of one SIMD share each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Unit {
    #[default]
    Vector,
    /// Products of matrices, where they run beside other vector work.
    Matrix,
    /// Roots, reciprocals and the like, where they run beside other vector work.
    Transcendental,
    Scalar,
    /// Loads of one value for the whole wave. They return in any order.
    ScalarMemory,
    /// The memory that a workgroup shares.
    Local,
    /// The path to the caches and to the device's memory.
    Memory,
}

impl Unit {
    pub const ALL: [Self; 7] = [
        Self::Vector,
        Self::Matrix,
        Self::Transcendental,
        Self::Scalar,
        Self::ScalarMemory,
        Self::Local,
        Self::Memory,
    ];

    /// Whether it queues its work, so that a wave goes on until it waits for a result.
    pub fn is_queued(self) -> bool {
        matches!(self, Self::ScalarMemory | Self::Local | Self::Memory)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Vector => "vector unit",
            Self::Matrix => "matrix unit",
            Self::Transcendental => "transcendental unit",
            Self::Scalar => "scalar unit",
            Self::ScalarMemory => "scalar loads",
            Self::Local => "LDS",
            Self::Memory => "memory path",
        }
    }
}

/// Times are in cycles. Rates are in bytes a cycle, as the share of one SIMD.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Chip {
    pub lanes: u32,
    pub simds: u32,
    /// How long one issue slot of a vector instruction is, and of any other.
    pub vector_slot: u32,
    pub scalar_slot: u32,
    /// How long after its slots a result can be read.
    pub vector_delay: u32,
    pub scalar_delay: u32,
    pub scalar_latency: u32,
    pub local_latency: u32,
    /// Of a vector load that hits the first cache, and of one that does not.
    pub cached_latency: u32,
    pub memory_latency: u32,
    pub local_rate: u32,
    pub memory_rate: u32,
    /// Of the second cache, through which every access goes that misses the first.
    pub bandwidth: u32,
    /// For the last wave of a workgroup to pass a barrier.
    pub barrier: u32,
    /// For a branch that is taken.
    pub branch: u32,
    /// Whether scalar loads and local accesses have one counter, so that a wait for one is a wait for both.
    pub shares_counter: bool,
    /// Whether stores have the counter of loads, so that a later load seems to return after them.
    pub counts_stores: bool,
    /// Whether a fence between the waves of a workgroup waits for the device's memory too.
    pub fences_memory: bool,
}

/// One way to share a SIMD's registers: so many waves, each with at most so many.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Occupancy {
    pub waves: u32,
    /// How many of those are of one workgroup.
    pub together: u32,
    /// Per-lane registers, without the accumulators.
    pub vectors: u32,
    pub accumulators: u32,
    pub scalars: u32,
}
