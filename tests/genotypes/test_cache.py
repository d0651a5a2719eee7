"""Importing once, only what is needed, and never trusting what has changed."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fsspec
import numpy as np
import pytest
import xarray
import zarr

from tests.genotypes.toys import Tasks, content, random_calls, read_all
from tests.support.vcf import bgzip, open_vcf, uncovered, vcf_lines, write_lines, write_vcf
from tmrca_dask.core.errors import InputError, TmrcaError
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.core.tasks import serial_map
from tmrca_dask.genotypes.sources import (
    ImportNeeded,
    Needs,
    import_store,
    open_genomes,
    prune_imports,
    survey,
)
from tmrca_dask.genotypes.store import convert, memo

pytestmark = pytest.mark.usefixtures("small_pieces")

EVERYTHING = Needs(everything=True)
POSITION, CALLS = random_calls(spacing_bp=10_000)
REGION = ("1", 4_000_000, 4_300_000)
SAMPLES = np.arange(7)


@pytest.fixture
def vcf(tmp_path):
    path = Path(write_vcf(tmp_path / "a.vcf", POSITION, CALLS, ids=[f"rs{at}" for at in POSITION]))
    path.write_bytes(bgzip(path.read_bytes(), 1500))
    return path


def genomes_of(path, needs=EVERYTHING, run=serial_map):
    return open_genomes(survey([str(path)]), needs, str(Path(path).parent / "cache"), run)


def chunks(folder):
    return sorted(Path(folder).rglob("call_genotype/[0-9]*"))


@pytest.mark.parametrize("indexed", [False, True])
def test_a_region_is_imported_alone_and_reads_as_in_the_whole(tmp_path, vcf, indexed):
    if indexed:
        Path(f"{vcf}.tbi").touch()
    tasks = Tasks()
    region, whole = genomes_of(vcf, Needs([REGION]), tasks), open_vcf(vcf, tmp_path / "whole")
    assert 0 < len(chunks(tmp_path / "cache")) < len(chunks(tmp_path / "whole")) / 4
    volumes = len(list((tmp_path / "whole").rglob("catalog")))
    assert (tasks.descriptions.count("Indexing genomes") < volumes) == indexed
    assert np.array_equal(region.read(*REGION, SAMPLES).calls, whole.read(*REGION, SAMPLES).calls)
    assert region.fingerprint(*REGION) == whole.fingerprint(*REGION)
    assert region.extent("1") == whole.extent("1")
    assert uncovered(region, "1", 0, 10**8) == uncovered(whole, "1", 0, 10**8)
    with pytest.raises(TmrcaError, match="not among the regions"):
        region.read("1", 0, 100_000, SAMPLES)


def test_other_chromosomes_are_not_read_through(tmp_path, vcf):
    tasks = Tasks()
    genomes = genomes_of(vcf, Needs([("2", 0, 1000)]), tasks)
    assert tasks.descriptions == ["Indexing genomes"]
    assert genomes.extent("1") == (POSITION[0] - 1, POSITION[-1])


def test_ids_bring_their_surroundings(vcf):
    at = int(POSITION[400])
    genomes = genomes_of(vcf, Needs(ids=[f"rs{at}", "rs0"], id_flank_bp=300_000))
    assert genomes.find("1", at)[0].alleles == ("A", "G")
    assert len(genomes.read("1", at - 300_000, at + 300_000, SAMPLES).position) > 40
    assert genomes.locate_ids([f"rs{POSITION[0]}"])[0][1:] == ("1", POSITION[0])


def test_nothing_is_imported_twice_or_written_by_a_plan(tmp_path, vcf):
    with pytest.raises(ImportNeeded) as needed:
        genomes_of(vcf, run=None)
    assert needed.value.size_bytes >= vcf.stat().st_size
    assert not (tmp_path / "cache").exists()
    genomes_of(vcf, Needs([REGION]))
    written = {path: path.stat().st_ino for path in chunks(tmp_path)}
    genomes_of(vcf, Needs([REGION]), run=None)
    with pytest.raises(ImportNeeded):
        genomes_of(vcf, run=None)
    genomes_of(vcf)
    assert {path: path.stat().st_ino for path in written} == written
    genomes_of(vcf, run=Tasks(survive=0))


def test_a_copied_job_keeps_its_import(tmp_path, vcf, tmp_path_factory):
    before = content(genomes_of(vcf))
    moved = tmp_path_factory.mktemp("moved")
    shutil.copytree(tmp_path, moved, copy_function=shutil.copy, dirs_exist_ok=True)
    shutil.rmtree(tmp_path)
    assert content(genomes_of(moved / "a.vcf", run=None)) == before


def test_a_change_of_one_call_is_seen_there_and_only_there(tmp_path):
    path = Path(write_vcf(tmp_path / "a.vcf", POSITION, CALLS))
    before, times = genomes_of(path), path.stat()
    calls, at = CALLS.copy(), int(POSITION[500])
    calls[500, 3] ^= 1
    write_vcf(path, POSITION, calls)
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    after = genomes_of(path)
    assert np.array_equal(read_all(after).calls, calls)
    assert after.fingerprint("1", at - 1, at) != before.fingerprint("1", at - 1, at)
    assert after.fingerprint("1", 0, at - 20_000) == before.fingerprint("1", 0, at - 20_000)


@pytest.mark.parametrize(
    "changed",
    ["6 A G 0|1 1|1", "5 A T 0|1 1|1", "5 A G 1|0 1|1", "5 A G 0/1 1|1", "5 A G 1|1 0|1", "5 A G 0|1 1|.",
     "5 A G 0|1 1", "5 A G 0|1 1|1 FILTER=q10", "5 A G 0|1 1|1 INFO=AA=G", "5 A G 0|1 1|1 0|0"],
)  # fmt: skip
def test_whatever_could_change_a_result_changes_the_fingerprint(opened, changed):
    assert opened(changed).fingerprint("1", 0, 9) != opened("5 A G 0|1 1|1").fingerprint("1", 0, 9)


def test_a_new_chromosome_or_sample_order_changes_no_fingerprint(tmp_path, vcf):
    reversed_calls = CALLS.reshape(-1, 7, 2)[:, ::-1].reshape(-1, 14)
    lines = [*vcf_lines(POSITION[:77], CALLS[:77], contig="7"), *vcf_lines(POSITION, reversed_calls)]
    grown = write_lines(tmp_path / "b.vcf", lines, [f"s{index:04d}" for index in SAMPLES[::-1]])
    assert genomes_of(grown).fingerprint(*REGION) == genomes_of(vcf).fingerprint(*REGION)


def test_a_file_that_changes_during_import_is_refused(tmp_path, vcf):
    def rewriting(description, function, arguments):
        if description == "Importing genomes":
            os.utime(vcf, (1, 1))
        return serial_map(description, function, arguments)

    with pytest.raises(InputError, match="changed while"):
        genomes_of(vcf, run=rewriting)
    assert not list(tmp_path.rglob("*.summary"))


@pytest.mark.parametrize("whole", [False, True])
def test_an_interrupted_import_resumes(tmp_path, vcf, whole, monkeypatch):
    monkeypatch.setattr(convert, "_TASK_SECONDS", 0)

    def attempt(run, name="a.vcz"):
        if whole:
            import_store(survey([str(vcf)]), str(tmp_path / name), run)
            return genomes_of(tmp_path / name)
        return open_genomes(survey([str(vcf)]), EVERYTHING, str(tmp_path / name), run)

    once, last = Tasks(), Tasks()
    expected = content(attempt(once, "once.vcz"))
    for _ in range(4):
        with pytest.raises(KeyboardInterrupt):
            attempt(Tasks(survive=3))
    if whole:
        with pytest.raises(InputError, match="not whole"):
            survey([str(tmp_path / "a.vcz")])
    assert content(attempt(last)) == expected
    assert len(last.descriptions) == len(once.descriptions) - 12


KILLED = """
import os, sys
from tmrca_dask.core.tasks import serial_map
from tmrca_dask.genotypes.sources import import_store, survey
left, sync = int(sys.argv[3]), os.fsync
def dying(descriptor):
    global left
    left -= 1
    sync(descriptor) if left else os.kill(os.getpid(), 9)
os.fsync = dying
import_store(survey([sys.argv[1]]), sys.argv[2], serial_map)
"""


def test_kill_in_the_middle_of_a_row(tmp_path, vcf, monkeypatch):
    monkeypatch.undo()
    store = tmp_path / "a.vcz"
    assert subprocess.run([sys.executable, "-c", KILLED, vcf, store, "12"]).returncode == -signal.SIGKILL
    assert list(store.rglob("*.partial"))
    assert not (store / ".zgroup").exists()
    import_store(survey([str(vcf)]), str(store), serial_map)
    assert np.array_equal(read_all(genomes_of(store)).calls, CALLS)


def test_two_drivers_at_once(tmp_path, vcf):
    def drive(_):
        import_store(survey([str(vcf)]), str(tmp_path / "a.vcz"), serial_map)
        return [read_all(genomes_of(path)).calls for path in (vcf, tmp_path / "a.vcz")]

    with ThreadPoolExecutor(2) as threads:
        assert all(np.array_equal(calls, CALLS) for found in threads.map(drive, range(2)) for calls in found)


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[-5] ^= 1
    path.write_bytes(data)


HARMS = [Path.unlink, flip_a_bit, lambda path: path.write_bytes(path.read_bytes()[:20])]


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("pattern", ["call_genotype/0.1.0", "0.records", "0.summary", "catalog", "ids"])
def test_damage_in_the_cache_is_mended_by_the_worker_that_meets_it(tmp_path, vcf, harm, pattern):
    sent = pickle.dumps(genomes_of(vcf))
    harm(next(tmp_path.rglob(pattern)))
    memo.memo.__init__()
    assert np.array_equal(read_all(pickle.loads(sent)).calls, CALLS)
    assert len(pickle.loads(sent).locate_ids([f"rs{at}" for at in POSITION])) == len(POSITION)


def test_purged_chunks_are_imported_again_before_any_is_read(tmp_path, vcf):
    genomes_of(vcf)
    before = {path: path.read_bytes() for path in chunks(tmp_path)}
    for path in list(before)[::4]:
        path.unlink()
    with pytest.raises(ImportNeeded):
        genomes_of(vcf, run=None)
    genomes_of(vcf)
    assert {path: path.read_bytes() for path in chunks(tmp_path)} == before


def test_a_purged_cache_is_not_mended_from_a_changed_file(tmp_path):
    genomes = genomes_of(write_vcf(tmp_path / "a.vcf", POSITION, CALLS))
    shutil.rmtree(tmp_path / "cache")
    write_vcf(tmp_path / "a.vcf", POSITION, 1 - CALLS)
    with pytest.raises(InputError, match="changed while"):
        read_all(genomes)


def test_pruning_keeps_what_the_jobs_use_and_what_is_not_ours(tmp_path, vcf):
    singles = [write_vcf(tmp_path / f"{name}.vcf", POSITION, CALLS[:, :2], samples=[name]) for name in "xy"]
    cache = tmp_path / "cache"

    def files():
        return {path: path.stat().st_size for path in cache.rglob("*") if path.is_file()}

    genomes_of(vcf), open_vcf(singles, cache)
    (cache / "notes.txt").write_text("mine")
    used = files()
    genomes_of(write_vcf(tmp_path / "b.vcf", POSITION, 1 - CALLS))
    shutil.copytree(next(cache.rglob("*.vcz")), cache / "v2" / f"{'0' * 32}.vcz")
    everything, surveys = files(), [survey([str(vcf)]), survey(singles)]
    unused_bytes = sum(everything.values()) - sum(used.values())
    assert prune_imports(surveys, str(cache), dry_run=True) == unused_bytes
    assert files() == everything
    assert prune_imports(surveys, str(cache)) == unused_bytes
    assert files() == used
    prune_imports([], str(cache))
    assert list(cache.iterdir()) == [cache / "notes.txt"]


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize(
    "name", ["call_genotype/3.1.0", "variant_position/3", "sample_id/0", "tmrca/catalog"]
)
def test_damage_in_a_store_is_refused_until_it_is_imported_again(tmp_path, vcf, harm, name):
    store = tmp_path / "a.vcz"
    import_store(survey([str(vcf)]), str(store), serial_map)
    genomes_of(store)
    harm(store / name)
    with pytest.raises(InputError, match=f"{name} is (missing|corrupt)"):
        genomes_of(store)
    import_store(survey([str(vcf)]), str(store), serial_map)
    assert np.array_equal(read_all(genomes_of(store)).calls, CALLS)


@pytest.mark.parametrize("pattern", ["0.summary", "catalog", "volumes"])
def test_cut_off_sidecars_in_the_cache_are_made_again(tmp_path, vcf, pattern):
    genomes_of(vcf)
    next(tmp_path.rglob(pattern)).write_bytes(b"")
    assert np.array_equal(read_all(genomes_of(vcf)).calls, CALLS)


def test_an_edited_store_is_read_afresh_without_its_sidecars(tmp_path, vcf):
    store = tmp_path / "a.vcz"
    import_store(survey([str(vcf)]), str(store), serial_map)
    assert np.array_equal(xarray.open_zarr(store).call_genotype.values.reshape(CALLS.shape), CALLS)
    zarr.open_array(store / "call_genotype", mode="r+")[0] = 1
    with pytest.raises(InputError, match="delete its `tmrca` folder"):
        genomes_of(store)
    shutil.rmtree(store / "tmrca")
    assert read_all(genomes_of(store)).calls[0].all()


def test_import_overwrites_nothing_but_its_own_unfinished_work(tmp_path, vcf, monkeypatch):
    monkeypatch.setattr(convert, "_TASK_SECONDS", 0)
    other, store = write_vcf(tmp_path / "b.vcf", POSITION[:99], 1 - CALLS[:99]), str(tmp_path / "a.vcz")
    for taken in (tmp_path, other):
        with pytest.raises(InputError, match="did not write it"):
            import_store(survey([str(vcf)]), str(taken), serial_map)
    with pytest.raises(KeyboardInterrupt):
        import_store(survey([str(vcf)]), store, Tasks(survive=12))
    import_store(survey([other]), store, serial_map)
    import_store(survey([other]), store, Tasks(survive=0))
    with pytest.raises(InputError, match="other genomes"):
        import_store(survey([str(vcf)]), store, serial_map)
    assert np.array_equal(read_all(genomes_of(store)).calls, 1 - CALLS[:99])


def test_sources_caches_and_stores_may_be_urls(tmp_path, vcf):
    folder = f"memory://{tmp_path.name}"
    fsspec.filesystem("memory").pipe(f"{folder}/a.vcf.gz", vcf.read_bytes())
    import_store(survey([f"{folder}/*.gz"]), f"{folder}/a.vcz", serial_map)
    for name in ("a.vcf.gz", "a.vcz"):
        assert content(open_vcf(f"{folder}/{name}", f"{folder}/cache")) == content(genomes_of(vcf))


def test_a_file_on_a_simple_web_server(tmp_path, vcf):
    pytest.importorskip("aiohttp")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            genomes = open_vcf(f"http://127.0.0.1:{server.server_port}/a.vcf", tmp_path / "cache")
        finally:
            server.shutdown()
    assert np.array_equal(read_all(genomes).calls, CALLS)


def test_reading_within_intervals_through_a_tiny_cache(vcf, monkeypatch):
    monkeypatch.setattr(memo, "MEMO_BYTES", 5000)
    genomes = pickle.loads(pickle.dumps(genomes_of(vcf)))
    within = Intervals(np.arange(0, 10**7, 500_000), np.arange(0, 10**7, 500_000) + 30_000)
    window = genomes.read("1", 0, 10**7, np.array([6, 2]), within)
    assert np.array_equal(window.calls, CALLS[within.contains(POSITION)][:, [12, 13, 4, 5]])
    assert len(pickle.dumps(genomes)) < 5000


def test_threads_that_share_a_memo_read_what_one_does(vcf, monkeypatch):
    monkeypatch.setattr(memo, "MEMO_BYTES", 200_000)
    genomes, starts = genomes_of(vcf), np.random.default_rng(0).integers(0, 8_000_000, 200).tolist()
    with ThreadPoolExecutor(4) as threads:
        found = threads.map(lambda start: genomes.read("1", start, start + 10**6, SAMPLES).calls, starts)
        for start, calls in zip(starts, found, strict=True):
            assert np.array_equal(calls, CALLS[(start < POSITION) & (start + 10**6 >= POSITION)])
