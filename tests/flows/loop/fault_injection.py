"""Puts a campaign through kills, crowds and hostile disks, in real processes.

Run by test_crash_safety.py as a process of its own, since it forks: a fork starts at once, so
every kill lands in alloyloop's work and not in Python's start-up.
"""

import gc
import os
import random
import resource
import signal
import sys
import time
import traceback
from itertools import count
from pathlib import Path

from lab_bench import OBJECTIVES, Bench, csv_of, rows_of, ternary

from alloyloop import Refusal
from alloyloop.adapters.files import write_atomically
from alloyloop.flows.loop import collection

TOP, PHASES = "max_batches = 3", '[feasibility]\nprior = "none"\n'
TEST = '[[tests]]\nname = "weighing"\nmeasures = ["density"]\nper_batch = 2\n'
UNAIDED = OBJECTIVES.replace("\ngoal", '\nestimate = "none"\ngoal')
"""Shipped models would take most of the time, and they write nothing."""
collection.SETTLE_SECONDS = 0


def fork(work):
    gc.freeze()  # A collection in the fork would copy all of the memory that it shares.
    if pid := os.fork():
        return pid
    try:
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def ended(pid):
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, -signal.SIGKILL), code
    return code == 0


def screened(row):
    return {name: value for name, value in ternary(row).items() if name in row}


def drive(bench, call=lambda stage, work: work()):
    """The whole campaign, with a lab that fills in each sheet that it finds."""
    while not (report := bench.step(call=call)).finished:
        assert not report.refused, report
        for sheet in bench.folder.glob("outbox/batch-*.csv"):
            write_atomically(
                bench.folder / "inbox" / sheet.name,
                bench.filled(int(sheet.stem[-3:]), screened).encode(),
            )
        for sheet in bench.folder.glob("outbox/weighing-*.csv"):
            rows = [
                row | {"density": ternary(row)["density"]} for row in rows_of(sheet.read_text())
            ]
            write_atomically(bench.folder / "inbox" / sheet.name, csv_of(rows).encode())


def outcome(bench):
    bench.campaign.verify()
    sheets = {path.name: path.read_bytes() for path in bench.folder.glob("outbox/[!.]*")}
    return bench.campaign.export(), bench.campaign.export(table="tests"), sheets, bench.kinds()


def kills(scratch, lab, moments, batches, tests=0):
    top = f"max_batches = {batches}"
    tail = f'{PHASES}{TEST * tests}[lab]\nkind = "{lab}"'
    folders = (Bench(scratch / str(n), top, tail, objectives=UNAIDED) for n in count())
    drive(calm := next(folders))
    start = time.perf_counter()
    timed = next(folders)
    ended(fork(lambda: drive(timed)))
    duration, expected, killed = time.perf_counter() - start, outcome(calm), 0

    def dying_at(boundary):
        boundaries = count()

        def call(stage, work):
            if next(boundaries) == boundary:
                os.kill(os.getpid(), signal.SIGKILL)
            return work()

        return call

    for boundary, bench in enumerate(folders):
        if ended(fork(lambda: drive(bench, dying_at(boundary)))):  # noqa: B023
            break
        drive(bench)
        assert outcome(bench) == expected, boundary
    rng = random.Random(0)
    while killed < moments:
        bench, finished = next(folders), False
        for _ in range(3):
            if not finished:
                pid = fork(lambda: drive(bench))  # noqa: B023
                time.sleep(rng.uniform(0, duration / 2))
                os.kill(pid, signal.SIGKILL)
                finished = ended(pid)
                killed += not finished
        drive(bench)
        assert outcome(bench) == expected, bench.folder
    print(f"{boundary} boundaries, {killed} moments")


def crowd(scratch):
    Bench(scratch / "warm").step()  # Otherwise each process does the imports for itself.
    bench = Bench(scratch / "fresh")
    files = [
        bench.put(f"{n}.csv", f"Al,Co,Ni,hardness,density\n{n + 1},1,{98 - n},{n},7\n")
        for n in range(16)
    ]
    workers = [fork(bench.step) for _ in files]
    workers += [fork(lambda file=file: bench.campaign.import_file(file)) for file in files]
    while bench.status()["measured"] < 16:
        time.sleep(0.05)
    assert all(map(ended, workers))
    assert (bench.status()["pending"], bench.kinds().count("campaign_created")) == (4, 1)
    assert [path.name for path in bench.folder.glob("outbox/*")] == ["batch-001.csv"]
    print(bench.campaign.verify()["replayed"], "batch")


def hostile_disk(scratch):
    drive(Bench(scratch / "warm", TOP))
    bench = Bench(scratch / "lab", TOP)
    bench.step()
    bench.put("inbox/r.csv", bench.filled())
    before = outcome(bench)

    def full():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2048, 2048))

    def read_only():
        for path in [bench.folder, *bench.folder.rglob("*")]:
            path.chmod(0o555)
        if os.geteuid() == 0:
            os.setuid(65534)

    def refused(spoil):
        spoil()
        assert bench.status()["pending"] == 4
        try:
            bench.step()
        except (Refusal, OSError) as fault:
            print(fault, flush=True)

    for spoil in (full, read_only):
        assert ended(fork(lambda: refused(spoil)))  # noqa: B023
        for path in [bench.folder, *bench.folder.rglob("*")]:
            path.chmod(0o755)
        assert outcome(bench) == before
    assert not bench.step().refused and bench.status()["batches"] == 2


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), *[int(a) if a.isdigit() else a for a in sys.argv[3:]])
