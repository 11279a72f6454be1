//! Large independent sets of a random graph: `cargo run --release --example independent_set`.

use kepflow::Gpu;
use kepflow::envs::{Graph, IndependentSet, Method, Search};
use kepflow::gflownet::Environment;

fn main() -> kepflow::Result<()> {
    let graph = Graph::rb(200..=300, 0)?;
    let mut search = Search::new(&Gpu::new()?, &graph, Method::Both, IndependentSet::new(&graph).settings())?;
    search.advance(100)?;
    for set in search.sets().take(3) {
        println!("{} of {} vertices: {set:?}", set.len(), graph.vertices());
    }
    Ok(())
}
