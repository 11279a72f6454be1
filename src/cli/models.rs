//! The calls that give a GFlowNet or an environment, for the caller to go on with.

use clap::{ArgMatches, FromArgMatches};
use kepflow::envs::Hypergrid;
use kepflow::gflownet::{CustomLoss, Environment, GFlowNet};
use kepflow::{Control, Error, Result};

use super::Call;
use super::keywords::{Task, usage};
use super::model_flags::Start;

impl Call {
    /// Ends a call of `gflownet`: a model with the environment's settings as the keywords change them, or with those of
    /// the checkpoint to `resume`.
    ///
    /// # Errors
    /// As for [`GFlowNet::new`] and [`GFlowNet::resume`], and if a keyword is wrong.
    pub fn gflownet(self, environment: &impl Environment, loss: Option<&CustomLoss>) -> Result<GFlowNet> {
        self.made_by(|task| {
            let Task::Gflownet(flags) = task else { return Err(wrong_call("gflownet")) };
            let Start { settings, resumed } = flags.start(environment.settings())?;
            let gpu = flags.device.open()?;
            match (resumed, loss) {
                (Some(checkpoint), Some(loss)) => {
                    GFlowNet::resume_with_loss(&gpu, environment, &checkpoint, loss)
                }
                (Some(checkpoint), None) => GFlowNet::resume(&gpu, environment, &checkpoint),
                (None, Some(loss)) => GFlowNet::with_loss(&gpu, environment, settings, loss),
                (None, None) => GFlowNet::new(&gpu, environment, settings),
            }
        })
    }

    /// Ends a call of `grid`, which has the flags of `hypergrid` that describe the grid.
    ///
    /// # Errors
    /// If a keyword is wrong.
    pub fn hypergrid(self) -> Result<Hypergrid> {
        self.made_by(|task| match task {
            Task::Grid(flags) => flags.grid(),
            _ => Err(wrong_call("grid")),
        })
    }

    fn made_by<T>(self, make: impl FnOnce(Task) -> Result<T>) -> Result<T> {
        let work = |matches: &ArgMatches| make(Task::from_arg_matches(matches).map_err(usage)?);
        self.with_matches(&Control::new(), work).0
    }
}

fn wrong_call(name: &str) -> Error {
    Error::Setting(format!("this is not a call of {name}"))
}
