"""Routes for scoring Memory, and for dreams. One that takes over 20 seconds answers `running`."""

from typing import Annotated

from fastapi import APIRouter, Query
from typing_extensions import TypedDict

from gateway import upkeep_views as views
from gateway.api.callers import Calling, Running
from tenants.inputs import Name
from tenants.upkeep.dreams import dream, results
from tenants.upkeep.evaluation import evaluate, reports

router = APIRouter(tags=["upkeep"])

Scope = Annotated[tuple[Name, ...], Query(max_length=1000)]


class Trend(TypedDict):
    trend: list[views.PointView]


class Dreams(TypedDict):
    runs: list[views.ListedRun]


@router.post("/reports")
async def make_report(asked: evaluate.Evaluation, caller: Calling, runtime: Running) -> views.ReportView:
    """Score the partitions, name the notes to fix, and save the report. It changes no note."""
    return views.report(caller, await evaluate.evaluate(runtime.upkeep, caller, asked))


@router.get("/reports")
async def show_trend(caller: Calling, runtime: Running, scope: Scope = ()) -> Trend:
    """The saved reports that cover these partitions, the oldest first: the latest, and one a day before."""
    return {"trend": [*map(views.point, await reports.trend(runtime.vault, caller, scope))]}


@router.get("/reports/{run}")
async def show_report(
    run: Name, caller: Calling, runtime: Running, scope: Scope = (), dream: Name | None = None
) -> views.ReportView:
    """A saved report, or the one that a dream began with. With `dream`, compared with that dream's."""
    return views.report(caller, await reports.read(runtime.vault, caller, run, scope, dream))


@router.post("/dreams")
async def start_dream(asked: dream.Dreaming, caller: Calling, runtime: Running) -> views.DreamView:
    """Stage merges, and requests to forget stale notes. Each waits for a yes."""
    return await show_dream(await dream.dream(runtime.upkeep, caller, asked, dream.Way()), caller, runtime)


@router.get("/dreams")
async def list_dreams(caller: Calling, runtime: Running) -> Dreams:
    """The latest 30 that you started, or that ran in a partition that you keep."""
    return {"runs": [views.listed(caller, run) for run in await results.latest(runtime.vault, caller)]}


@router.get("/dreams/{run}")
async def show_dream(run: Name, caller: Calling, runtime: Running) -> views.DreamView:
    """Its proposals and what became of each. `POST /rollbacks` with `run` takes them all back."""
    return views.dream(caller, await results.read(runtime.vault, caller, run), runtime.public_url)
