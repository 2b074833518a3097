"""Files that follow a specification, which settles their arrays and axes."""

from itertools import product
from typing import Any

from widthlab.data.readers.catalogue import Catalogue
from widthlab.data.stored_layout import SPACE
from widthlab.errors import WidthlabError

Keys = dict[str, Any]

_COMPRESSIBLE = ("density", "pressure", "Vx", "Vy", "Vz")
NO_STEPPING = (
    "As trajectories, it can so far be learnt only from the first state: widthlab does not yet "
    "step in time."
)


def known_layout(inputs: Catalogue, outputs: Catalogue) -> tuple[list[Keys], list[str]]:
    """The readings that a specification gives, and what it leaves open."""
    sides = {"input": inputs, "output": outputs}
    if lines := {side: line for side, file in sides.items() if (line := _open_line(file))}:
        apart = {side: f"other_{line}s" for side, line in lines.items()}
        apart |= {f"{side}_grid": f"first_{line}" for side, line in lines.items()}
        whole = dict.fromkeys(lines, "whole") | {f"{side}_grid": None for side in lines}
        only = {side: next(iter(file)) for side, file in sides.items()}
        doubt = f"The table's first {next(iter(lines.values()))} may be a grid, or values."
        return [only | apart, only | whole], [doubt]
    specified = inputs is outputs and (_pdebench(inputs) or _the_well(inputs))
    return specified or ([], [])


def _open_line(file: Catalogue) -> str | None:
    return next((at for at in ("row", "column") if {f"first_{at}", "whole"} <= set(file)), None)


def _pdebench(file: Catalogue) -> tuple[list[Keys], list[str]] | None:
    if grid := _present(file, [f"*/grid/{axis}" for axis in SPACE]):
        if "*/data" in file.shapes:
            return [_evolution(file, ["*/data"], grid, "*/grid/t")], []
        return None
    grid = _present(file, [f"{axis}-coordinate" for axis in SPACE])
    if grid and {"nu", "tensor"} <= set(file) and file["nu"].ndim > len(grid):
        axes = ["sample", *SPACE[: len(grid)]]
        return [{"input": "nu", "output": "tensor"} | _both(grid=grid, axes=axes)], []
    if grid and "tensor" in file:
        return [_evolution(file, ["tensor"], grid, "t-coordinate")], []
    if grid and len(fields := _present(file, list(_COMPRESSIBLE))) > 1:
        return _later_or_last(file, fields, grid, "t-coordinate"), [NO_STEPPING]
    return None


def _the_well(file: Catalogue) -> tuple[list[Keys], list[str]] | None:
    grid = [name for name in file if name.startswith("dimensions/") and name != "dimensions/time"]
    fields = []
    for rank in range(3):
        for name in (name for name in file if name.startswith(f"t{rank}_fields/")):
            parts = product(map(str, range(len(grid))), repeat=rank)
            fields += [f"{name}[...,{','.join(part)}]" if part else name for part in parts]
    if not (grid and fields):
        return None
    # The order of other axes than x, y and z is in an attribute, and a constant field has fewer.
    cartesian = grid == [f"dimensions/{axis}" for axis in SPACE[: len(grid)]]
    if not cartesian or {file.find(name).ndim for name in fields} != {2 + len(grid)}:
        raise WidthlabError(
            f"{file.source} follows The Well, of which widthlab so far reads only fields that vary "
            f"with the trajectory and in time, on x, y and z. It holds {file.listing()}."
        )
    return [_evolution(file, fields, grid, "dimensions/time")], [NO_STEPPING]


def _evolution(file: Catalogue, fields: list[str], grid: list[str], times: str) -> Keys:
    """From the first state to the later ones, of arrays stored as (sample, t, *space)."""
    axes = ["sample", "t", *SPACE[: len(grid)]]
    axes += ["channel"] * (file.channels(fields).ndim > len(axes))
    keys = {"input": fields, "output": fields, **_both(grid=grid), "output_axes": axes}
    return keys | {"times": times} if file.holds(times) else keys


def _later_or_last(file: Catalogue, fields: list[str], grid: list[str], times: str) -> list[Keys]:
    first, last = ([f"{name}[:,{state}]" for name in fields] for state in (0, -1))
    axes = ["sample", *SPACE[: len(grid)], "channel"]
    return [
        _evolution(file, fields, grid, times),
        {"input": first, "output": last} | _both(grid=grid, axes=axes),
    ]


def _present(file: Catalogue, names: list[str]) -> list[str]:
    return [name for name in names if name in file.shapes]


def _both(**keys: Any) -> Keys:
    return {f"{side}_{key}": value for key, value in keys.items() for side in ("input", "output")}
