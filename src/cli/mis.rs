//! `kepflow mis`.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kepflow::envs::{Graph, GraphFormat, IndependentSet, Method, Search, SearchGoal};
use kepflow::gflownet::Environment;
use kepflow::report::{Document, plot};
use kepflow::{Destination, Result};
use serde_json::json;

use super::args::{refuse_idle, seconds};
use super::model_flags::{Changes, Start};
use super::output::{print, print_json, tell, wrapped};
use super::training_flags::TrainingArgs;

/// The defaults that the help gives. The density is that of the usual Erdos-Renyi benchmark for independent sets.
const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(20);
const DEFAULT_DENSITY: f64 = 0.15;

#[derive(clap::Args)]
pub struct Args {
    /// The graph: DIMACS, PACE, METIS or a list of edges; - is standard input
    #[arg(value_name = "GRAPH", required_unless_present = "generate")]
    path: Option<PathBuf>,
    /// The graph's format [default: what its name or its content shows]
    #[arg(long, value_name = "NAME", conflicts_with = "generate")]
    format: Option<GraphFormat>,
    /// How many distinct sets to give, largest first
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    sets: u16,
    /// Stop after this long [default: 20, unless --trajectories is given]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// What looks for the sets
    #[arg(long, value_enum, default_value_t)]
    method: Method,
    /// Make a random graph, in place of reading one
    #[arg(long, value_name = "MODEL", conflicts_with = "path")]
    generate: Option<Model>,
    /// The generated graph's size, or a range of sizes
    #[arg(long, value_name = "N[-M]", default_value = "200-300", value_parser = range, requires = "generate")]
    vertices: RangeInclusive<usize>,
    /// er: the chance of each edge [default: 0.15]
    #[arg(long, value_name = "P", requires = "generate")]
    density: Option<f64>,
    /// Fixes the generated graph
    #[arg(long, value_name = "N", default_value_t = 0, requires = "generate")]
    graph_seed: u64,
    /// Write the generated graph, in DIMACS text
    #[arg(long, value_name = "FILE", requires = "generate")]
    save_graph: Option<PathBuf>,
    #[command(flatten)]
    training: TrainingArgs<Changes>,
}

#[derive(Clone, Copy, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Model {
    /// Model RB: cliques joined by bundles of edges
    Rb,
    /// Erdos-Renyi
    Er,
}

fn range(text: &str) -> Result<RangeInclusive<usize>, std::num::ParseIntError> {
    let (low, high) = text.split_once('-').unwrap_or((text, text));
    Ok(low.parse()?..=high.parse()?)
}

fn read(path: &Path, format: Option<GraphFormat>) -> Result<Graph> {
    let graph = format.map_or_else(|| Graph::read(path), |format| Graph::read_as(path, format))?;
    for note in graph.notes() {
        tell(format_args!("{}: {note}", path.display()));
    }
    Ok(graph)
}

pub fn run(args: Args) -> Result<()> {
    let start = Instant::now();
    let is_er = matches!(args.generate, Some(Model::Er));
    refuse_idle([(args.density.is_some() && !is_er, "--density needs the model er")])?;
    let density = args.density.unwrap_or(DEFAULT_DENSITY);
    let graph = match (&args.path, args.generate) {
        (Some(path), _) => read(path, args.format)?,
        (_, Some(Model::Er)) => Graph::erdos_renyi(args.vertices.clone(), density, args.graph_seed)?,
        _ => Graph::rb(args.vertices.clone(), args.graph_seed)?,
    };
    let file = args.path.as_deref().or(args.save_graph.as_deref());
    let Start { settings, resumed } = args.training.start(IndependentSet::new(&graph).settings())?;
    refuse_idle([(settings.auto_heat, "--auto-heat does not suit a search; give --heat")])?;
    let outputs = args.training.open(file)?;
    if let Some(path) = &args.save_graph {
        Destination::new(path)?.write(graph.to_dimacs().as_bytes())?;
    }
    let gpu = args.training.device.open()?;
    let mut search = match &resumed {
        Some(checkpoint) => Search::resume(&gpu, &graph, args.method, checkpoint)?,
        None => Search::new(&gpu, &graph, args.method, settings.clone())?,
    };

    let time_limit = args.time_limit.or(args.training.trajectories.is_none().then_some(DEFAULT_TIME_LIMIT));
    let goal = SearchGoal {
        trajectories: args.training.trajectories,
        time_limit: time_limit.map(|limit| limit.saturating_sub(start.elapsed())),
        sets: args.sets.into(),
    };
    let mut session = outputs.session(outputs.control());
    let outcome = search.run(&mut session, &goal)?;
    let sets: Vec<Vec<usize>> = search.sets().take(goal.sets).collect();
    outputs.finish(&session, |curve| plot::independent_set(&graph, &sets[0], curve))?;

    let sets: Vec<Vec<usize>> =
        sets.iter().map(|set| set.iter().map(|&vertex| graph.label(vertex)).collect()).collect();

    let best = sets[0].len();
    let seconds = start.elapsed().as_secs_f64();
    let trajectories = search.trajectories();
    if args.training.json {
        let generate = args.generate.map(|model| {
            json!({"model": model, "vertices": args.vertices, "density": is_er.then_some(density), "seed": args.graph_seed})
        });
        let time_limit = time_limit.map(|limit| limit.as_secs_f64());
        let flags =
            json!({"sets": args.sets, "time_limit": time_limit, "method": args.method, "generate": generate});
        let result = json!({
            "graph": {"vertices": graph.vertices(), "edges": graph.edges().len()},
            "outcome": outcome,
            "best": best,
            "proved": search.proved(),
            "sets": sets,
            "trajectories": trajectories,
            "seconds": seconds,
            "adapter": gpu.adapter().to_string(),
        });
        print_json(&Document::new(json!(settings), result).with_settings(flags).of_file(graph.sha256()))?;
    } else {
        print(|out| {
            writeln!(out, "Graph      {} vertices, {} edges", graph.vertices(), graph.edges().len())?;
            let proof = if search.proved() {
                "proved by a cover of as many cliques"
            } else {
                "not proved the largest"
            };
            writeln!(out, "Best       an independent set of {best} ({proof})")?;
            writeln!(out, "Run        {trajectories} trajectories, {seconds:.1} s on {}", gpu.adapter())?;
            for (set, number) in sets.iter().zip(1..) {
                writeln!(out, "\nSet {number}: size {}", set.len())?;
                wrapped(out, set, " ")?;
            }
            Ok(())
        })?;
    }
    outcome.require_done("the search was over")
}
