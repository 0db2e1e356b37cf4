import itertools
import os
import signal
import time

import numpy as np
import pytest

import ctxdet
from ctxdet._utils.parallel import map_tasks, stop_if_abandoned
from ctxdet.cli import main


def test_results_come_in_order_and_input_is_read_lazily():
    taken = []
    items = (taken.append(number) or number for number in itertools.count())
    with ctxdet.workers(3):
        assert list(itertools.islice(map_tasks(lambda x: x * x, items), 5)) == [0, 1, 4, 9, 16]
    assert len(taken) < 30


def test_a_failure_ends_the_other_tasks():
    steps = []

    def work(number):
        if number == 0:
            time.sleep(0.1)
            raise ValueError("first")
        for _ in range(3000):
            stop_if_abandoned()
            steps.append(time.sleep(0.01))

    with ctxdet.workers(2), pytest.raises(ValueError, match="first"):
        list(map_tasks(work, range(9)))
    assert 0 < len(steps) < 3000


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "host": "127.0.0.1",
    }
    with (
        distributed.LocalCluster(**settings) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.filterwarnings("ignore:Sending large graph")
def test_a_cluster_trains_the_same_models(client, train, words, tmp_path):
    jobs = [
        (ctxdet.Localizer(features=words), [train.dataset[:16]]),
        (ctxdet.HogDetector(), [train.dataset[:6]]),
        (ctxdet.Rescorer(features=words), [train.dataset[:40], train.detections]),
        (ctxdet.Rescorer("paper", features=words), [train.dataset[:20], train.detections]),
    ]
    for model, data in jobs:
        model.fit(*data).save(tmp_path / "local")
        with ctxdet.workers(scheduler=client):
            model.fit(*data).save(tmp_path / "cluster")
        assert (tmp_path / "local").read_bytes() == (tmp_path / "cluster").read_bytes()


def test_the_command_line_takes_a_scheduler(client, on_disk, rescorer, tmp_path, monkeypatch):
    rescorer.save(tmp_path / "model")
    monkeypatch.chdir(on_disk)  # the workers have another folder
    line = [
        "rescore",
        str(tmp_path / "model"),
        "coco",
        "--split",
        "val",
        "--detections",
        "coco-val",
        "-o",
    ]
    assert main([*line, str(tmp_path / "local")]) == 0
    assert main([*line, str(tmp_path / "cluster"), "--scheduler", client.scheduler.address]) == 0
    assert (tmp_path / "local").read_bytes() == (tmp_path / "cluster").read_bytes()


def test_killing_a_worker_midway_changes_nothing(client, localizer, train):
    victim = next(iter(client.run(os.getpid).values()))
    assert victim != os.getpid()
    found = {}
    with ctxdet.workers(scheduler=client):
        for key, detections in localizer.detect_all(train.dataset):
            found[key] = detections
            if len(found) == 10:
                os.kill(victim, signal.SIGKILL)
    assert found == dict(localizer.detect_all(train.dataset))
    assert np.all([len(boxes) for boxes in found.values()])
