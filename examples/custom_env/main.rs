//! An environment of your own: round trips through eight cities, drawn in proportion to exp(-length).
//! `docs/environments.md` walks through it. Run it with `cargo run --release --example custom_env`.

use std::sync::Arc;

use glam::Vec2;
use kepflow::Gpu;
use kepflow::gflownet::{Definition, Environment, GFlowNet, Settings, State, check};

#[derive(Clone)]
struct Tour {
    cities: Vec<Vec2>,
}

impl Tour {
    /// The cities in the order of the trip.
    fn route(state: &State) -> Vec<usize> {
        let side =
            |side: usize| (0..state[side]).map(move |place| (state[2 + side] >> (4 * place) & 15) as usize);
        [0].into_iter().chain(side(0)).chain(side(1).rev()).chain([0]).collect()
    }

    fn length(&self, state: &State) -> f64 {
        Self::route(state)
            .windows(2)
            .map(|leg| f64::from(self.cities[leg[0]].distance(self.cities[leg[1]])))
            .sum()
    }
}

impl Environment for Tour {
    fn definition(&self) -> Definition {
        let (cities, tour) = (self.cities.len(), self.clone());
        Definition {
            words: 4,
            actions: 2 * cities,
            steps: cities - 1,
            features: 4 * cities,
            slots: cities + 3,
            constants: vec![("CITIES".into(), cities)],
            reward: Some(Arc::new(move |states| states.iter().map(|state| -tour.length(state)).collect())),
            ..Definition::new("tour.wgsl", include_str!("tour.wgsl"))
        }
    }
}

fn main() -> kepflow::Result<()> {
    let cities = [(0., 0.), (2., 0.), (4., 1.), (5., 3.), (3., 4.), (2., 2.), (1., 4.), (-1., 2.)];
    let (gpu, tour) = (Gpu::new()?, Tour { cities: cities.map(Vec2::from).to_vec() });
    println!("{} states keep the rules", check(&gpu, &tour)?.states);

    let mut model = GFlowNet::new(&gpu, &tour, Settings { width: 64, heat: 3.0, ..Settings::default() })?;
    for _ in 0..5 {
        let last = model.train(200)?[199];
        let distance = model.evaluate()?.total_variation;
        println!(
            "{:6} trajectories: loss {:.4}, total variation {distance:.3}",
            last.trajectories, last.loss
        );
    }
    for trip in model.sample(5, 0)? {
        let probability = model.log_probabilities(std::slice::from_ref(&trip.state))?[0].exp();
        println!(
            "{:?}: length {:.1}, probability {probability:.4}",
            Tour::route(&trip.state),
            -trip.log_reward
        );
    }
    Ok(())
}
