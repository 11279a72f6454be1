import pickle

import numpy
import pandas
import pytest
from kep_solver import model
from kep_solver.entities import Status
from kep_solver.fileio import read_file
from kep_solver.programme import Programme

import kepflow


def test_a_dataframe_is_read_like_its_csv(frame):
    frame.to_csv("pool.csv", index=False)
    pool, read = kepflow.Pool.from_dataframe(frame), kepflow.read_pool("pool.csv")
    assert pool.sha256 == read.sha256
    assert pool.arcs.score.tolist() == frame.score.tolist()
    assert pool.recipients.set_index("recipient").centre.to_dict() == dict(
        r1="north", r2="north", r3="south", r4="south"
    )
    assert pool.donors.paired_recipient.tolist() == ["r1", "r2", "r3", "r4"]


def test_numeric_ids_with_gaps_stay_whole():
    table = pandas.DataFrame({"donor": [1, 2, 3], "paired_recipient": [1, 2, numpy.nan], "recipient": [2, None, 1]})
    plan = kepflow.solve(table.iloc[[2, 0, 1]]).plan
    assert list(zip(plan.kind, plan.donor, plan.recipient, strict=True)) == [("chain", "3", "1"), ("chain", "1", "2")]


def test_an_index_of_ids_is_a_column(frame):
    matrix = pandas.DataFrame([[0, 4], [5, 0]], index=["p1", "p2"], columns=["p1", "p2"])
    assert kepflow.solve(matrix, objective="weight").optimum == 9
    for drop in (True, False):
        assert len(kepflow.Pool.from_dataframe(frame.set_index("donor", drop=drop)).arcs) == len(frame)


def test_columns_can_be_named(frame):
    renamed = frame.rename(columns={"donor": "Spender, Nr."})
    with pytest.raises(kepflow.InputError, match="<DataFrame>.*`column`"):
        kepflow.Pool.from_dataframe(renamed)
    pool = kepflow.Pool.from_dataframe(renamed, column={"donor": "Spender, Nr.", "score": None})
    assert set(pool.arcs.score) == {1}
    with pytest.raises(kepflow.SettingError, match="has been read"):
        kepflow.solve(pool, sheet="March")


def test_a_pool_is_written_with_a_warning_of_what_is_lost(frame):
    pool = kepflow.Pool.from_dataframe(frame)
    pool.write("pool.yaml")
    pandas.testing.assert_frame_equal(kepflow.read_pool("pool.yaml").arcs, pool.arcs)
    with pytest.warns(kepflow.KepflowWarning) as caught:
        pool.write("pool.wmd")
    assert "ids become numbers" in str(caught[0].message) and caught[0].filename == __file__


def test_a_pickled_pool_gives_the_same_answers(frame, pool_file):
    pool = kepflow.Pool.from_dataframe(frame.assign(failure=[0.1, 0.2, 0.3, 0.4, 0.5]))
    copy = pickle.loads(pickle.dumps(pool))
    assert copy.arcs.equals(pool.arcs) and copy.recipients.equals(pool.recipients) and copy.donors.equals(pool.donors)
    pool = kepflow.read_pool(pool_file)
    assert kepflow.sample(pickle.loads(pickle.dumps(pool))).plans.equals(kepflow.sample(pool).plans)


def test_kep_solver_agrees_on_its_own_instance(pool_file):
    instance = read_file(str(pool_file))
    assert kepflow.solve(instance, objective="uk").optima == kepflow.solve(pool_file, objective="uk").optima

    before = kepflow.solve(instance, max_chain=0)
    instance.recipient(before.plan.recipient.iloc[0]).status = Status.Left
    for gift in instance.transplants[::3]:
        gift.known_to_fail = True
    programme = Programme([model.TransplantCount()], maxCycleLength=3, maxChainLength=0, description="")
    theirs = programme.solve_single(instance)[0].values[0]
    assert kepflow.solve(instance, max_chain=0).optimum == theirs < before.optimum


def test_kep_solvers_properties_become_attributes(pool_file):
    instance = read_file(str(pool_file))
    for number, recipient in enumerate(instance.allRecipients()):
        recipient.property = {"waited": numpy.int64(number), "visits": [1, 2]}
    table = kepflow.Pool.from_kep_solver(instance).recipients
    assert table.waited.tolist() == list(range(70)) and "visits" not in table
    assert table.pra.tolist() == [recipient.cPRA for recipient in instance.allRecipients()]


def test_crossmatch_takes_tables_and_gives_the_commands_pool(examples, command):
    paths = [examples / "tables" / name for name in ("donors.csv", "recipients.csv")]
    donors, recipients = (pandas.read_csv(path) for path in paths)
    pairs = [(donors.donor[0], recipient) for recipient in recipients.recipient]
    with pytest.warns(kepflow.KepflowWarning) as caught:
        pool = kepflow.crossmatch(donors, recipients, why=pairs)
    assert "laboratory must confirm" in str(caught[-1].message)
    command("crossmatch", *paths, "--out", "pool.json")
    assert pool.arcs.equals(kepflow.read_pool("pool.json").arcs)
    suited = set(pool.arcs[pool.arcs.donor == donors.donor[0]].recipient)
    assert set(pool.why[pool.why.obstacles.map(len) == 0].recipient) == suited
    assert kepflow.solve(pool).optimum == command("solve", "pool.json")["optimum"]


def test_generate_gives_the_pools_that_it_writes():
    pools = kepflow.generate(count=2, pairs=20, patient_groups=[0, 1, 0, 0], out="pool.json")
    assert pools[1].arcs.equals(kepflow.read_pool("pool-2.json").arcs)
    assert not pools[0].arcs.equals(pools[1].arcs)
    assert set(pools[0].recipients.blood_group) == {"A"}
