import json
import re
import typing
from pathlib import Path

import numpy
import pandas
import pytest

import kepflow
from kepflow import _native, flags


@pytest.mark.parametrize("name", ["solve", "sample", "lottery", "explain", "draw", "crossmatch", "simulate", "compare"])
def test_the_typed_keywords_are_the_commands_flags(name):
    typed = getattr(flags, f"{name.title()}Flags").__optional_keys__ | ({"seed"} if name == "draw" else set())
    assert typed - {"progress"} == {keyword for keyword, _ in _native.keywords(name)}


def test_so_are_those_of_generate_and_read_pool():
    assert flags.GenerateFlags.__optional_keys__ ^ dict(_native.keywords("generate")).keys() == {"progress", "count"}
    assert typing.get_type_hints(flags.Reading).keys() ^ dict(_native.keywords("read")).keys() == {"progress"}
    assert "precision: The largest standard error of a chance [default: 0.005]" in kepflow.sample.__doc__


def test_chances_worked_out_by_hand(frame):
    found = kepflow.sample(frame, plans=2000, by="centre")
    assert (found.optimum, found.outcome, found.method, found.bound) == (2, "done", "exact", None)
    assert found.log_z.value == pytest.approx(numpy.log(2))
    assert found.chances.to_dict("list") == {
        "recipient": ["r1", "r2", "r3", "r4"],
        "chance": [0.5, 1, 0.5, 0],
        "stderr": [0, 0, 0, 0],
        "status": ["sometimes", "always", "sometimes", "never"],
    }
    assert found.groups.transplants.tolist() == [1.5, 0.5]
    assert found.matched.mean(axis=0) == pytest.approx(found.chances.chance, abs=0.05)
    assert numpy.unique(found.donors, axis=0).tolist() == [[-1, 2, 1, -1], [1, 0, -1, -1]]
    assert found.values.shape == (2000, 1)


@pytest.mark.parametrize(
    ("name", "keywords", "arguments"),
    [
        ("sample", dict(max_chain=3, slack=1, seed=4, plans=5), "--max-chain 3 --slack 1 --seed 4 --plans 5"),
        ("sample", dict(method="flow", precision=0.03), "--method flow --precision 0.03"),
        ("solve", dict(all=True, limit=numpy.int64(7), max_chain="unlimited"), "--all --limit 7 --max-chain unlimited"),
        ("solve", dict(objective=["expected", "weight"], failure=0.3), "--objective expected,weight --failure 0.3"),
        ("lottery", dict(rule="nash", exclude=["recipient:R1"], by=None), "--rule nash --exclude recipient:R1"),
    ],
)
def test_a_job_gives_what_the_command_does(pool_file, command, name, keywords, arguments):
    found = getattr(kepflow, name)(kepflow.read_pool(pool_file), **keywords)
    printed = command(name, pool_file, *arguments.split())
    for field in printed.keys() - {"plans", "fallbacks", "diagnostics", "seconds"}:
        assert found.document[field] == printed[field]
    rows = [
        [plan_number, number, exchange["kind"], step, gift["donor"], gift["recipient"], gift["score"]]
        for plan_number, plan in enumerate(printed["plans"], 1)
        for number, exchange in enumerate(plan["exchanges"], 1)
        for step, gift in enumerate(exchange["transplants"], 1)
    ]
    assert rows and found.plans.to_numpy().tolist() == rows
    assert found.values.tolist() == [plan["values"] for plan in printed["plans"]]


def test_a_match_run_needs_no_files_between_its_steps(pool_file, command):
    pool = kepflow.read_pool(pool_file)
    fair = kepflow.lottery(pool, out="lottery.json", report=Path("report.html"))
    assert fair.probabilities @ fair.matched == pytest.approx(fair.chances.chance)
    assert "<html" in Path("report.html").read_text()

    drawn = kepflow.draw(fair, seed="-4 2 6", csv="list.csv")
    assert drawn.document == command("draw", "lottery.json", "--seed", "-4 2 6")
    assert drawn.probability == fair.probabilities[drawn.number - 1]
    assert (
        drawn.plan.to_numpy().tolist()
        == pandas.read_csv("list.csv", dtype={"donor": str, "recipient": str}).values.tolist()
    )

    failed = drawn.plan.iloc[0]
    again = kepflow.solve(pool, keep=drawn, exclude=f"arc:{failed.donor}:{failed.recipient}").plan
    kept = drawn.plan[drawn.plan.exchange != 1]
    assert len(again.merge(kept, on=["donor", "recipient"])) == len(kept)
    assert not ((again.donor == failed.donor) & (again.recipient == failed.recipient)).any()


def test_a_lottery_that_was_not_saved_has_its_fallbacks_at_the_draw(pool_file):
    kepflow.lottery(pool_file, out="lottery.json")
    kepflow.draw("lottery.json", seed=1, report="saved.html")
    kepflow.draw(kepflow.lottery(pool_file), seed=1, report="direct.html")
    saved, direct = (Path(name).read_text().split("<h2>")[-2] for name in ("saved.html", "direct.html"))
    assert direct == saved and "Transplants" in direct and "not saved" not in direct


def test_explain(frame):
    table = kepflow.explain(frame, objective="weight").recipients.set_index("recipient")
    assert (table.reason.r1, table.cost.r1, table.reason.r4) == ("costs", [3.125], "no-donor")
    assert kepflow.explain(frame, recipient="r2").recipients.reason.isna().tolist() == [True]


def test_shards_merge_into_the_whole_study(command):
    design = dict(rounds=3, replicates=4, policies=["solver", "uniform"], device="none")
    whole = kepflow.simulate(**design)
    merged = kepflow.simulate(merge=[kepflow.simulate(shard=f"{part}/2", **design) for part in (1, 2)])
    pandas.testing.assert_frame_equal(merged.outcomes, whole.outcomes)
    means = whole.replicates.groupby(["group", "policy"]).transplants.mean()
    for row in whole.outcomes.itertuples():
        assert row.transplants_low <= row.transplants == pytest.approx(means[row.group, row.policy])


def test_compare_and_raw_draws():
    pools = kepflow.generate(count=2, pairs=12)
    found = kepflow.compare(pools, methods=["optmip", "rand-greedy"], plans=10)
    assert found.pools.pool.tolist() == [1, 1, 2, 2] and found.methods.value_ratio[0] == 1
    optima = [pool["optimum"] for pool in found.document["pools"]]
    assert optima == [kepflow.solve(pool).optimum for pool in pools]
    raw = kepflow.sample(pools[0], raw=True, plans=3)
    assert raw.matched.sum(axis=1).tolist() == raw.values[:, 0].tolist() and "Sample" in raw._repr_html_()


def test_a_function_is_a_level(pool_file, frame):
    def weight(exchange):
        return sum(gift.score for gift in exchange.transplants)

    theirs = kepflow.solve(pool_file, objective=["transplants", "weight"])
    ours = kepflow.solve(pool_file, objective=["transplants", weight], out="plan.json")
    assert ours.optima == theirs.optima
    assert json.loads(Path("plan.json").read_text())["settings"]["objective"] == "transplants,weight()"
    assert kepflow.solve(pool_file, keep=ours, objective=["transplants", weight]).optima == ours.optima

    def northern(exchange):
        centres = {gift.recipient.attributes["centre"] for gift in exchange.transplants}
        return exchange.ways if centres == {"north"} else None

    assert kepflow.sample(frame, objective=northern).chances.chance.tolist() == [1, 1, 0, 0]


def test_a_pool_with_no_exchange_has_empty_tables(frame):
    found = kepflow.solve(frame, max_cycle=0)
    assert found.optimum == 0 and found.plan.empty and found.matched.tolist() == [[False] * 4]
    assert "optimum" in found._repr_html_()


def test_results_show_ids_as_text(frame):
    frame = frame.replace("r1", "<script>alert(1)</script>")
    fair = kepflow.lottery(frame)
    shown = [
        fair,
        fair.pool,
        kepflow.sample(frame),
        kepflow.explain(frame),
        kepflow.solve(frame, exclude="recipient:r3"),
    ]
    for result in shown:
        assert "&lt;script&gt;" in result._repr_html_() and "<script" not in result._repr_html_()
    assert repr(fair).startswith("Lottery(outcome='done', optimum=2")


def test_the_manuals_examples_run(examples, monkeypatch, capsys):
    monkeypatch.chdir(examples.parent)
    blocks = re.findall(r"```python\n(.*?)```", Path("docs/python.md").read_text(), re.DOTALL)
    exec("\n".join(blocks), {})
    assert capsys.readouterr().out.startswith("101 done")
