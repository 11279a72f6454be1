//! The posterior over Bayesian networks of five variables: `cargo run --release --example bayesian_network`.

use kepflow::envs::BayesianNetwork;
use kepflow::gflownet::{Environment, FitGoal, GFlowNet};
use kepflow::train::Session;
use kepflow::{Control, Gpu};

fn main() -> kepflow::Result<()> {
    let posterior = BayesianNetwork::from_data(&BayesianNetwork::simulate(5, 100, 0))?;
    let mut model = GFlowNet::new(&Gpu::new()?, &posterior, posterior.settings())?;
    let fit = model.fit(&mut Session::new(Control::new()), &FitGoal::default())?;
    if let Some(sign) = fit.not_learned {
        eprintln!("{sign}");
    }

    let exact = model.evaluate()?;
    println!("{} graphs: total variation {:.3}", exact.objects.len(), exact.total_variation);
    println!("Jensen-Shannon divergence {:.4}", exact.jensen_shannon);
    let lower = model.estimate_log_z(2000, 0)?.lower_bound.value;
    println!(
        "log Z is {:.2}; the model has {:.2}, and its lower bound is {lower:.2}",
        exact.log_z,
        model.log_z()
    );
    println!("edge    posterior  learned");
    for (parent, child) in posterior.edges(&model.sample(1, 0)?[0].state) {
        let (target, learned) = posterior.edge_probability(&exact, parent, child);
        println!("{parent} -> {child}  {target:9.3}  {learned:7.3}");
    }
    Ok(())
}
