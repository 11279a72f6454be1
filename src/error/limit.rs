//! The stated limits that a job can be past.

/// Which limit a job is past.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what its fields are")]
pub enum Limit {
    #[error("the {people} are past the limit of {most}")]
    People { people: &'static str, most: usize },
    #[error("the id {quoted} is longer than the limit of {most_bytes} bytes")]
    IdLength { quoted: String, most_bytes: usize },
    #[error(
        "cycles of up to {max_cycle} and chains of {} give too many exchanges to list (over {listed})",
        length(*max_chain)
    )]
    ExchangesToList { max_cycle: usize, max_chain: usize, listed: usize },
    #[error("chains of up to {max_chain} are too long to price in a pool of this size")]
    ChainLength { max_chain: usize },
    #[error("over {most} chains are left after presolve, too many for a method that lists them")]
    ChainsToList { most: usize },
    #[error("{left} exchanges are tied together too widely to be counted exactly")]
    ExchangesToCount { left: usize },
    #[error("an exchange has over {most} choices of donors")]
    DonorChoices { most: usize },
    #[error("{left} exchanges are left after presolve, too many to sample from")]
    ExchangesToSample { left: usize },
    #[error("the pools are too large for the paper's network at this batch")]
    PaperBatch,
    #[error("a graph must have 1 to {most} vertices, not {vertices}")]
    GraphVertices { vertices: usize, most: usize },
    #[error("there are more than {most} states, too many for an exact answer")]
    States { most: usize },
    #[error("a batch of {size} is too large for this environment and network")]
    Batch { size: usize },
    #[error("the sets make more than {most} pairs of points")]
    PointPairs { most: usize },
    #[error(
        "the problem is too large for this adapter: its {contents} need {mebibytes} MiB, and a buffer may hold {most}"
    )]
    Buffer { contents: String, mebibytes: u64, most: u64 },
    #[error("the problem is too large for this adapter: `{kernel}` needs more than {most} workgroups")]
    Workgroups { kernel: String, most: usize },
    #[error("a pool has too many exchanges for this driver's loops; use Mesa 25 or later")]
    DriverLoops,
}

fn length(most: usize) -> String {
    if most < u32::MAX as usize { format!("up to {most}") } else { "any length".into() }
}
