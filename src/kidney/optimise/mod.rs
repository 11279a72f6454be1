//! Exact work on the host: the optimum, the cut problem, and proofs about the plans on target.

pub(crate) mod enumerate;
pub(crate) mod mip;
pub(crate) mod presolve;
pub(crate) mod prices;
pub(crate) mod status;
