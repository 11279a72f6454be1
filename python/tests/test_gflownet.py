import _thread
import itertools
import threading
from pathlib import Path

import numpy
import pytest

import kepflow
from kepflow import _native, flags
from kepflow.gflownet import (
    BayesianNetwork,
    BitSequence,
    CustomLoss,
    Environment,
    GFlowNet,
    Hypergrid,
    IndependentSet,
    Smiley,
)

WGSL = (Path(__file__).parents[1] / "examples/subsets.wgsl").read_text()
SIZES = dict(words=1, actions=5, steps=2, features=5, slots=5)
WORTH = numpy.array([0, 0.5, 1, 1.5, -1])


def worth(states):
    return ((states >> numpy.arange(5)) & 1) @ WORTH


def test_the_typed_keywords_are_the_flags():
    typed = {name.removesuffix("_") for name in flags.ModelFlags.__optional_keys__}
    assert typed ^ dict(_native.keywords("gflownet")).keys() == {"progress"}
    assert flags.GridFlags.__optional_keys__ ^ dict(_native.keywords("grid")).keys() == {"verbose"}


def test_a_python_reward_is_learned():
    environment = Environment(WGSL, reward=worth, **SIZES)
    assert environment.check() == (16, True)
    model = GFlowNet(environment, schedule=20_000)
    fit = model.fit(until=0.03)
    log_z = numpy.log(sum(numpy.exp(a + b) for a, b in itertools.combinations(WORTH, 2)))
    found = fit.evaluation
    assert found.log_z == pytest.approx(log_z) and found.total_variation <= 0.03
    assert found.target == pytest.approx(numpy.exp(worth(found.states) - log_z))
    assert fit.curve.trajectories.iloc[-1] == model.trajectories < 20_000

    assert numpy.exp(model.log_probabilities(found.states)) == pytest.approx(found.learned)
    estimates = model.estimate_log_probabilities(found.states, 200)
    assert (abs(estimates.value - numpy.log(found.learned)) < 5 * estimates.stderr + 1e-3).all()
    assert model.correlation(found.states, 50).pearson > 0.95
    lower, estimate, _ = model.estimate_log_z(2000)
    upper = model.log_z_upper_bound(numpy.random.default_rng(0).choice(found.states, 2000, p=found.target))
    assert lower.value < estimate.value == pytest.approx(log_z, abs=0.02)
    assert lower.value < upper.value == pytest.approx(log_z, abs=0.05)
    states, log_rewards = model.sample(4000)
    assert log_rewards == pytest.approx(worth(states))
    assert (states == found.states.T).mean(axis=0) == pytest.approx(found.learned, abs=0.03)


def test_a_run_that_has_not_learned_says_so():
    model = GFlowNet(Environment(WGSL, reward=lambda states: 20 * worth(states), **SIZES), schedule=64)
    with pytest.warns(kepflow.KepflowWarning, match="has not learned"):
        assert model.fit(evaluate=True).not_learned


def test_a_condition_is_drawn_in_python_and_reaches_the_reward():
    def reward(states):
        return worth(states[:, :1]) * states[:, 1].view(numpy.float32)

    def losses(model):
        return [batch.metrics["loss"] for batch in model.batches(3)]

    environment = Environment(WGSL, reward=reward, conditions=(1, lambda random: random.uniform(2, 3)), **SIZES)
    model = GFlowNet(environment)
    assert losses(model) == losses(GFlowNet(environment))
    drawn = next(model.batches()).states[:, 1].view(numpy.float32)
    assert 2 <= drawn.min() < drawn.max() <= 3
    model.set_condition([0])
    assert model.evaluate().log_z == pytest.approx(numpy.log(10)) and numpy.isfinite(model.predicted_log_z())
    with pytest.raises(ZeroDivisionError):
        GFlowNet(Environment(WGSL, reward=reward, conditions=(1, lambda _: 1 / 0), **SIZES)).train(1)


def test_a_loss_of_ones_own(examples):
    wgsl = (examples / "custom_loss/linex.wgsl").read_text()
    with pytest.raises(kepflow.ShaderError, match="gradient"):
        CustomLoss(wgsl.replace("-slope, slope", "slope, slope"), 0.5).check()
    # Near a parameter of 0, the Linex loss is half the square.
    ours = GFlowNet(Smiley(), custom_loss=CustomLoss(wgsl, 0.02)).train(1).loss[0]
    assert ours == pytest.approx(GFlowNet(Smiley()).train(1).loss[0] / 2, rel=0.05)


def test_real_data_reaches_the_wgsl():
    reward = "fn log_reward(state: State) -> f32 { return f32(SCALE) * bitcast<f32>(data[firstLeadingBit(state[0])]); }"
    environment = Environment(WGSL + reward, data=WORTH, constants={"SCALE": 2}, **SIZES)
    states, log_rewards = GFlowNet(environment).sample(20)
    assert log_rewards == pytest.approx(2 * WORTH[numpy.log2(states[:, 0]).astype(int)])


def test_a_checkpoint_goes_on_as_the_command_would(command):
    grid = Hypergrid(side=6)
    model = GFlowNet(grid, loss="subtb", lambda_=0.8, batch=16)
    assert model.train(5).step.tolist() == [1, 2, 3, 4, 5]
    model.save("grid.safetensors")
    resumed = GFlowNet(grid, resume="grid.safetensors")
    batches = list(resumed.batches(5))
    assert [batch.metrics["loss"] for batch in batches] == model.train(5).loss.tolist()
    assert batches[0].losses.mean() == pytest.approx(batches[0].metrics["loss"], rel=1e-4)
    printed = command(
        "hypergrid", "--side", 6, "--loss", "subtb", "--lambda", 0.8, "--batch", 16, "--trajectories", 160
    )
    assert (printed["log_z"], printed["total_variation"]) == (resumed.log_z, resumed.evaluate().total_variation)
    with pytest.raises(kepflow.SettingError, match="`batch` is 16 in the checkpoint"):
        GFlowNet(grid, resume="grid.safetensors", batch=32)


def test_shipped_environments_decode_their_states():
    states, log_rewards = GFlowNet(Smiley()).sample(20)
    assert numpy.exp(log_rewards) == pytest.approx([1 + smiles for smiles, _, _ in Smiley().decode(states)])

    Path("path.col").write_text("p edge 3 2\ne 1 2\ne 2 3\n")
    for path in (IndependentSet(3, [(1, 2), (2, 3)]), IndependentSet.read("path.col")):
        assert sorted(path.decode(GFlowNet(path).evaluate().states)) == [[], [1], [1, 3], [2], [3]]

    strings = BitSequence(16, 4, 1, beta=2)
    distances = (numpy.array(strings.decode(strings.test_set())) != strings.decode(strings.modes)).sum(axis=1)
    assert distances.tolist() == list(range(16))
    assert GFlowNet(strings).log_rewards(strings.test_set()) == pytest.approx(-2 * distances)

    cause, noise, other = numpy.random.default_rng(0).normal(size=(3, 200))
    network = BayesianNetwork(numpy.column_stack([cause, cause + 0.1 * noise, other]))
    found = GFlowNet(network).evaluate()
    assert len(found.states) == 25 and network.decode(found.states)[found.target.argmax()] in ([(0, 1)], [(1, 0)])


def test_a_shipped_environment_takes_another_reward():
    grid = Hypergrid(side=4).with_reward(lambda states: -states[:, :1].astype(float))
    model = GFlowNet(grid, batch=16)
    states, log_rewards = model.sample(50)
    assert log_rewards.tolist() == [-x for x, _ in grid.decode(states)]
    assert model.train_on(states[:1], 1, 20).log_reward.tolist() == pytest.approx([log_rewards[0]] * 20, abs=1e-4)


def test_a_rewards_exception_comes_back_and_training_goes_on():
    mistakes = [ZeroDivisionError("mine")]

    def reward(states):
        if mistakes:
            raise mistakes[0]
        return worth(states)

    model = GFlowNet(Environment(WGSL, reward=reward, **SIZES))
    with pytest.raises(ZeroDivisionError) as caught:
        model.train(3)
    assert caught.value is mistakes.pop()
    assert model.train(3).loss.tolist() == GFlowNet(Environment(WGSL, reward=worth, **SIZES)).train(3).loss.tolist()


@pytest.mark.parametrize(
    ("wgsl", "reward", "kind", "words"),
    [
        (WGSL.replace("countOneBits", "count"), worth, kepflow.ShaderError, "environment.wgsl"),
        (WGSL.replace("return has(state, action)", "return false"), worth, kepflow.RuleError, "parents"),
        (WGSL, lambda _: [0.0], kepflow.RuleError, "rewards"),
        (WGSL, lambda states: worth(states) - numpy.inf, kepflow.RuleError, "rewards"),
    ],
    ids=["shader", "parents", "too few rewards", "infinite rewards"],
)
def test_a_wrong_environment_is_refused(wgsl, reward, kind, words):
    with pytest.raises(kind, match=words):
        Environment(wgsl, reward=reward, **SIZES).check()


def test_ctrl_c_leaves_a_checkpoint_and_a_model_that_goes_on():
    model = GFlowNet(Smiley())
    model.train(1)
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(10**9, out="smiley.safetensors")
    steps = model.steps
    assert GFlowNet(Smiley(), resume="smiley.safetensors").steps == steps
    assert model.train(1).step.tolist() == [steps + 1]


def test_a_flag_that_takes_true_or_false_takes_a_bool():
    for value in (True, False):
        assert GFlowNet(Smiley(), centre=value).settings["centre"] is value
