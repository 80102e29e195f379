import gc
import os
import shutil
import sqlite3
import threading
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from filelock import FileLock
from hypothesis import settings
from lab_bench import Bench, follow
from reference_data import DATA
from sqlalchemy import NullPool, create_engine

from alloyloop.domain.models.shipped_knowledge import applied_knowledge
from alloyloop.store.database import Database, _connect

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


SLOW_FILES = """
    test_serving test_report test_crash_safety test_service_contract test_prefect test_drafts
    test_real_node test_studies test_weight_percent test_calphad_page test_any_order test_manual
    test_commands test_demo test_recycling_page test_creep_page test_reference
"""


def pytest_collection_modifyitems(items):
    """Slow files start first, so that no core waits for one at the end."""
    ranks = {name: rank for rank, name in enumerate(SLOW_FILES.split())}
    items.sort(key=lambda item: ranks.get(item.path.stem, len(ranks)))


def pytest_collection_finish():
    # The imported modules are most of the objects, and every full collection would visit them.
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    path = tmp_path_factory.mktemp("empty") / "campaign.db"
    Database(path).create()
    return path.read_bytes()


@pytest.fixture(scope="session")
def engine_of():
    """One engine for every database, so that each statement is compiled only once."""
    wanted = threading.local()

    def connect():
        connection = _connect(wanted.path)
        with suppress(sqlite3.Error):  # A damaged file is for the product to find.
            connection.execute("PRAGMA synchronous = OFF")
        return connection

    engine = create_engine("sqlite://", creator=connect, poolclass=NullPool)

    def connect_to(path):
        wanted.path = path
        return engine.connect()

    return lambda path: SimpleNamespace(connect=partial(connect_to, path))


@pytest.fixture(autouse=True)
def _quick_storage(monkeypatch, empty_database, engine_of):
    """In this process, a new database is a copy of one that the migrations have built, and no
    write waits for the disk, which only a power cut could show. Commands get no such shortcut."""
    monkeypatch.setattr("alloyloop.store.database._engine", engine_of)
    monkeypatch.setattr("os.fsync", lambda file: None)
    monkeypatch.setattr(Database, "create", lambda new: new.path.write_bytes(empty_database))


@pytest.fixture(scope="session")
def remembered_knowledge():
    """`applied_knowledge`, which depends on the spec alone unless there is a pool."""
    by_spec = {}

    def remembered(spec, space):
        if spec.space.pool:
            return applied_knowledge(spec, space)
        if (key := repr(spec)) not in by_spec:
            by_spec[key] = applied_knowledge(spec, space)
        return dict(by_spec[key])

    return remembered


@pytest.fixture(autouse=True)
def _quick_knowledge(monkeypatch, remembered_knowledge):
    """Tests open one campaign many times, and each time its laws and models would be chosen."""
    for module in ("problems", "knowledge_summary"):
        monkeypatch.setattr(f"alloyloop.adapters.{module}.applied_knowledge", remembered_knowledge)


@pytest.fixture(autouse=True)
def _no_spare_core(monkeypatch):
    """Other tests keep the cores busy, so a test gets worker processes only if it asks for them."""
    monkeypatch.setattr("alloyloop.flows.parallel.cores", lambda: 1)


@pytest.fixture(autouse=True)
def _quick_inbox(monkeypatch):
    monkeypatch.setattr("alloyloop.flows.loop.collection.SETTLE_SECONDS", 0)


@pytest.fixture(autouse=True)
def _own_state_folder(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip("the reference data is absent; benchmarks/README.md lists its sources")
    return DATA


@pytest.fixture
def followed(tmp_path, tmp_path_factory, worker_id):
    """Fills tmp_path with what a page of the manual leaves behind, given these files. The page's
    commands run once for all tests and workers."""
    base = tmp_path_factory.getbasetemp()
    shared = base if worker_id == "master" else base.parent

    def followed(page, *files):
        with FileLock(shared / f"{page}.lock"):
            if not (shared / page).exists():
                for file in files:
                    shutil.copy(file, tmp_path)
                follow(page, tmp_path)
                shutil.copytree(tmp_path, shared / page)
            else:
                shutil.copytree(shared / page, tmp_path, dirs_exist_ok=True)

    return followed


@pytest.fixture
def make(tmp_path):
    """Makes a campaign folder: make(top, tail) adds to a small ternary spec."""
    return lambda *args, name="lab", **options: Bench(tmp_path / name, *args, **options)


@pytest.fixture
def bench(make):
    """A campaign whose first batch of four is out."""
    bench = make(tail='[feasibility]\nphases = ["FCC"]\nprior = "none"')
    bench.step()
    return bench


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("ALLOYLOOP_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("Tests were skipped, and ALLOYLOOP_NO_SKIPS is set.")
        session.exitstatus = 1


@pytest.fixture
def prefect_home(tmp_path_factory, monkeypatch):
    """The folder of alloyloop's own server. A worker's tests share it: its first start is slow."""
    home = tmp_path_factory.getbasetemp() / "prefect"
    monkeypatch.setenv("PREFECT_HOME", str(home))
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    return home / "alloyloop-server"
