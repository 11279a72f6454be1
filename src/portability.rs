//! Every shader, as the jobs assemble it, translated for Vulkan, Metal and DX12, and judged by a second compiler.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use naga::back::{hlsl, msl, spv};
use rand::{RngExt, SeedableRng};

use crate::envs::{
    BayesianNetwork, BitSequence, Graph, GridReward, Hypergrid, IndependentSet, Method, Search, Smiley,
};
use crate::gflownet::{Conditions, CustomLoss, Environment, GFlowNet, Loss, Settings};
use crate::kidney::{ModelKind, Rules, Run, SampleMethod, SampleSettings, Stage, TrainSettings, Training};
use crate::random::Random;
use crate::testing::{device, pool};
use crate::{Gpu, Tuning};

/// The text of every variant. The device refuses to compile one that passes wgpu's default limits.
fn shaders() -> BTreeSet<String> {
    let (_, gpu) = device(wgpu::Limits::default());
    for tuning in [Tuning::Software, Tuning::Gpu] {
        compile_all(gpu.with_tuning(tuning));
    }
    gpu.compiled().into_iter().map(|(_, text)| text).collect()
}

fn compile_all(gpu: Gpu) {
    let mut random = Random::seed_from_u64(0);
    let pools = [(8, 0.3, 2), (32, 0.9, 2), (14, 0.3, 6)].map(|(pairs, density, max_chain)| {
        let pool = pool(pairs, 2, |_, _| random.random_bool(density).then_some(1.0));
        let settings = SampleSettings {
            rules: Rules { max_chain, ..Rules::default() },
            method: SampleMethod::Flow,
            ..SampleSettings::default()
        };
        let mut run = Run::new(&gpu, &pool, &settings).unwrap();
        while run.advance(1).unwrap().stage == Stage::Solving {}
        pool
    });
    for kind in [ModelKind::Paper, ModelKind::QLearning, ModelKind::Ppo] {
        Training::new(&gpu, &pools[..1], TrainSettings { generated: 0, ..TrainSettings::new(kind) }).unwrap();
    }
    for loss in [Loss::Fm, Loss::Db, Loss::Tb, Loss::Subtb] {
        GFlowNet::new(&gpu, &Smiley, Settings { loss, replay: 64, ..Smiley.settings() }).unwrap();
    }
    let grid = Hypergrid::new(2, 8, [0.1, 0.5, 2.0], GridReward::Standard).unwrap();
    GFlowNet::new(&gpu, &grid, grid.settings()).unwrap();
    // No hidden layer, the largest row that a team holds, and one that it does not.
    for (layers, width) in [(0, 16), (5, 304), (2, 1024)] {
        GFlowNet::new(&gpu, &grid, Settings { layers, width, ..grid.settings() }).unwrap();
    }
    let graphs = BayesianNetwork::from_data(&BayesianNetwork::simulate(3, 5, 0)).unwrap();
    let linex = CustomLoss::new("linex.wgsl", include_str!("../examples/custom_loss/linex.wgsl"));
    GFlowNet::with_loss(&gpu, &graphs, graphs.settings(), &linex).unwrap();
    let strings = BitSequence::new(16, 4, 2, 1.0, 0).unwrap();
    GFlowNet::new(&gpu, &strings, strings.settings()).unwrap();
    let mut conditional = strings.definition();
    conditional.conditions = Some(Conditions::new(2, |_| vec![0.0; 2]));
    conditional.kernels(&gpu, crate::gpu::source!["gflownet/inspect"], &[], ["inspect_initial"]).unwrap();
    let graph = Graph::new(3, [(1, 2)]).unwrap();
    Search::new(&gpu, &graph, Method::Both, IndependentSet::new(&graph).settings()).unwrap();
    crate::gflownet::check(&gpu, &Smiley).unwrap();
    let mut rewarded = Smiley.definition();
    rewarded.wgsl = rewarded.wgsl.replace("fn log_reward", "fn unused");
    rewarded.reward = Some(std::sync::Arc::new(|states| vec![0.0; states.len()]));
    rewarded.kernels(&gpu, crate::gpu::source!["gflownet/inspect"], &[], ["inspect_initial"]).unwrap();
    for variant in ["const FANS = 1u", "const SLOT_WORDS = 3u"] {
        assert!(gpu.compiled().iter().any(|(_, text)| text.contains(variant)));
    }
}

#[test]
fn every_shader_translates_to_spirv_msl_and_hlsl() {
    let shaders = shaders();
    let mut pending = vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("shaders")];
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else {
            let text = std::fs::read_to_string(&path).unwrap().replace("var<team>", "var<private>");
            assert!(shaders.iter().any(|shader| shader.contains(&text)), "no job here compiles {path:?}");
        }
    }
    for text in &shaders {
        let module = naga::front::wgsl::parse_str(text).unwrap();
        let info = naga::valid::Validator::new(
            naga::valid::ValidationFlags::all(),
            naga::valid::Capabilities::empty(),
        )
        .validate(&module)
        .unwrap();
        assert!(!spv::write_vec(&module, &info, &spv::Options::default(), None).unwrap().is_empty());

        let options =
            msl::Options { lang_version: (2, 0), fake_missing_bindings: true, ..Default::default() };
        let (_, metal) = msl::write_string(&module, &info, &options, &Default::default()).unwrap();
        assert!(metal.entry_point_names.iter().all(Result::is_ok));

        let (options, pipeline, mut code) =
            (hlsl::Options::default(), hlsl::PipelineOptions::default(), String::new());
        let direct = hlsl::Writer::new(&mut code, &options, &pipeline).write(&module, &info, None).unwrap();
        assert!(direct.entry_point_names.iter().all(Result::is_ok));
    }
}

/// Logs a line for each text of `SHADERS`, with what Chromium's compiler says of it.
const JUDGING_SCRIPT: &str = "
    async function judge() {
        const adapter = await navigator.gpu.requestAdapter();
        const device = await adapter.requestDevice();
        device.onuncapturederror = event => event.preventDefault();
        for (const code of SHADERS) {
            const { messages } = await device.createShaderModule({ code }).getCompilationInfo();
            const lines = code.split('\\n');
            const faults = messages.map(({ message, lineNum }) => `${message} at: ${lines[lineNum - 1]}`);
            console.log('verdict:', faults.length ? JSON.stringify(faults) : 'valid');
        }
    }
    judge().catch(error => console.log('verdict:', String(error))).finally(() => window.close());";

/// naga does not check WGSL's rules of uniformity. Tint, the compiler in Chromium, does.
#[test]
#[ignore = "needs Chromium"]
#[cfg(unix)]
fn tint_accepts_every_shader() {
    use std::os::unix::fs::MetadataExt;

    const NOT_UNIFORM: &str = "@compute @workgroup_size(2)
        fn f(@builtin(local_invocation_index) lane: u32) { if lane == 0u { workgroupBarrier(); } }";
    let shaders: Vec<String> = [NOT_UNIFORM.into()].into_iter().chain(shaders()).collect();
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    let script = format!("const SHADERS = {};{JUDGING_SCRIPT}", serde_json::json!(shaders));
    std::fs::write(folder.path().join("judge.js"), script).unwrap();
    std::fs::write(&page, "<script src=judge.js></script>").unwrap();

    let is_root = page.metadata().unwrap().uid() == 0;
    let output = Command::new("timeout")
        .args(["120", "chromium", "--headless", "--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"])
        .args(["--enable-logging=stderr", "--no-first-run", "--disable-background-networking"])
        .args(["--disable-component-update", "--disable-sync", "--disable-quic"])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
        .arg(&page)
        .env_remove("VK_ICD_FILENAMES")
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    let verdicts: Vec<&str> = log.lines().filter_map(|line| Some(line.split_once("verdict: ")?.1)).collect();
    assert_eq!(verdicts.len(), shaders.len(), "{log}");
    assert!(verdicts[0].contains("uniform control flow"), "{}", verdicts[0]);
    let faults: BTreeSet<_> = verdicts[1..].iter().filter(|verdict| !verdict.starts_with("valid")).collect();
    assert!(faults.is_empty(), "{faults:#?}");
}
