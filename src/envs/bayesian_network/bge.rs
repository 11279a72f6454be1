//! The BGe score of Gaussian networks (Geiger and Heckerman, 1994), as corrected by Kuipers, Moffa and Heckerman (2014).

use std::f64::consts::PI;

use nalgebra::DMatrix;
use statrs::function::gamma::ln_gamma;

use crate::{Error, Result};

/// The prior's mean is 0, with the weight of one row. Its Wishart part has two more degrees of freedom than there are
/// nodes, and this times the identity for its matrix. These are the usual choices (Deleu and others, 2022).
const PRIOR_SCALE: f64 = 0.5;

/// Each node's log marginal likelihood for each set of parents, at `node << nodes | parents`. `data` has a column for
/// each node.
pub(super) fn local_scores(data: &DMatrix<f64>) -> Result<Vec<f64>> {
    let (rows, nodes) = (data.nrows() as f64, data.ncols());
    let mean = data.row_mean();
    let centred = DMatrix::from_fn(data.nrows(), nodes, |row, node| data[(row, node)] - mean[node]);
    let posterior = DMatrix::identity(nodes, nodes) * PRIOR_SCALE
        + centred.tr_mul(&centred)
        + mean.tr_mul(&mean) * (rows / (rows + 1.0));

    // The log marginal likelihood of the columns in each set. A node's score is the difference of two of these.
    let mut of_sets = vec![0.0];
    let mut constants = vec![0.0];
    for size in (1..=nodes).map(|size| size as f64) {
        let added = ln_gamma((rows + size + 2.0) / 2.0) - ln_gamma((size + 2.0) / 2.0)
            + (size + 0.5) * PRIOR_SCALE.ln()
            - (rows * PI.ln() + (rows + 1.0).ln()) / 2.0;
        constants.push(constants[constants.len() - 1] + added);
    }
    for set in 1..1_usize << nodes {
        let members: Vec<usize> = (0..nodes).filter(|node| set >> node & 1 == 1).collect();
        let factor = posterior.select_rows(&members).select_columns(&members).cholesky();
        let log_determinant = factor.map(|factor| factor.ln_determinant()).filter(|log| log.is_finite());
        let log_determinant = log_determinant.ok_or_else(|| {
            Error::Input(format!("the columns {members:?} are too large to score; scale them down"))
        })?;
        of_sets.push(constants[members.len()] - (rows + members.len() as f64 + 2.0) / 2.0 * log_determinant);
    }
    let of_sets = &of_sets;
    let of_node =
        |node: usize| (0..1 << nodes).map(move |parents| of_sets[parents | 1 << node] - of_sets[parents]);
    Ok((0..nodes).flat_map(of_node).collect())
}
