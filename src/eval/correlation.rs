//! How closely two lists of numbers go together.

use statrs::statistics::{Data, OrderStatistics, RankTieBreaker, Statistics};

use crate::{Error, Result};

/// Two coefficients of correlation, each from -1 to 1.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Correlation {
    /// That of the numbers themselves (Pearson, 1895).
    pub pearson: f64,
    /// That of their ranks (Spearman, 1904). Equal numbers share the mean of theirs.
    pub spearman: f64,
}

impl Correlation {
    pub(crate) fn between(first: &[f64], second: &[f64]) -> Result<Self> {
        let coefficient = |x: &[f64], y: &[f64]| x.covariance(y) / (x.std_dev() * y.std_dev());
        let pearson = coefficient(first, second);
        if !pearson.is_finite() || [first, second].iter().any(|list| list.iter().all(|&x| x == list[0])) {
            return Err(Error::Input("a correlation needs objects that differ in both quantities".into()));
        }
        let ranks = |list: &[f64]| Data::new(list.to_vec()).ranks(RankTieBreaker::Average);
        Ok(Self { pearson, spearman: coefficient(&ranks(first), &ranks(second)) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    #[test]
    fn the_coefficients_are_those_worked_by_hand() {
        let found = Correlation::between(&[1.0, 2.0, 2.0, 7.0], &[0.0, 3.0, 1.0, 4.0]).unwrap();
        assert_close(found.pearson, 12.0 / 220_f64.sqrt(), 1e-12, "Pearson");
        assert_close(found.spearman, 4.5 / 22.5_f64.sqrt(), 1e-12, "Spearman");
        assert!(Correlation::between(&[0.1; 3], &[1.0, 2.0, 3.0]).is_err());
    }
}
