"""Time, energy and CO2, from CodeCarbon's offline tracker."""

import logging
import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from pytorch_lightning import Trainer

from rumorsift_core.errors import require
from rumorsift_core.run.facts import Cost

WORLD_AVERAGE = 475.0
CPU_COUNTERS = {"intel_rapl", "intel_power_gadget", "windows_emi"}


def together(parts: Sequence[Cost]) -> Cost:
    """Join the costs of ranks that worked side by side. One that metered nothing has no ``basis``."""
    seconds = max(part.seconds for part in parts)
    metered = [part for part in parts if part.basis]
    for part in metered:
        if part.kwh is None:
            return part._replace(seconds=seconds)
    kwh = sum(part.kwh or 0 for part in metered)
    kg_co2 = sum(part.kg_co2 or 0 for part in metered)
    basis = metered[0].basis
    if len(metered) > 1:
        basis += f" It is the sum of {len(metered)} nodes."
    return Cost(seconds, kwh, kg_co2, basis)


class Energy:
    """Measures the time, energy and CO2 of one piece of work at a time.

    Args:
        track: Whether to track energy as well as time.
        carbon_intensity: Grams of CO2 for each kWh of your electricity. The default is the IEA's world average.
    """

    def __init__(self, track: bool = True, carbon_intensity: float = WORLD_AVERAGE) -> None:
        require(0 <= carbon_intensity < math.inf, f"energy.carbon_intensity must be 0 or more, not {carbon_intensity}")
        self.track = track
        self.carbon_intensity = carbon_intensity
        self.host_share = 1.0
        """This run's share of the machine, where a sweep's runs work side by side."""
        self._metering = True
        self._tracker: Any = None
        self._gpus: tuple[str, ...] = ()
        self._started: float | None = None

    @contextmanager
    def running(self, trainer: Trainer) -> Iterator[None]:
        """Within the block, each node's first process measures for the whole node. An error stops the measuring."""
        devices = getattr(trainer.strategy, "parallel_devices", None) or [trainer.strategy.root_device]
        self._metering = trainer.local_rank == 0
        self._gpus = tuple(visible_gpus(device.index + 1)[-1] for device in devices if device.type == "cuda")
        try:
            yield
        finally:
            if self._started is not None:
                self.stop()

    def start(self) -> None:
        """Start measuring."""
        self._tracker = None
        if self.track and self._metering:
            with suppress(Exception):  # a missing reading is unknown; it never fails a run
                self._tracker = _offline_tracker(self._gpus)
                self._tracker.start_task()
        self._started = time.perf_counter()

    def stop(self) -> Cost:
        """Stop measuring, and return what the work cost."""
        assert self._started is not None
        seconds = time.perf_counter() - self._started
        self._started = None
        if not self._metering:
            return Cost(seconds, None, None, "")
        if not self.track:
            return Cost(seconds, None, None, "Energy was not tracked.")
        with suppress(Exception):
            reading = self._tracker.stop_task()
            host_energy = reading.energy_consumed - reading.gpu_energy
            kwh = float(reading.gpu_energy + self.host_share * host_energy)
            if kwh > 0:
                return Cost(seconds, kwh, kwh * self.carbon_intensity / 1000, self._basis())
        return Cost(seconds, None, None, "Energy could not be read.")

    def _basis(self) -> str:
        # CodeCarbon tells how it reads the CPU only through this private list.
        if any(getattr(part, "_mode", None) in CPU_COUNTERS for part in self._tracker._hardware):
            basis = "CPU power was measured"
        else:
            basis = "CPU power was estimated from its rating"
        if self._gpus:
            basis += ", GPU power measured"
        basis += ", and memory power estimated."
        if self.host_share < 1:
            basis += f" The run counts {self.host_share:.0%} of the CPU and memory."
        basis += f" CO2 assumes {self.carbon_intensity:g} g/kWh"
        if self.carbon_intensity == WORLD_AVERAGE:
            basis += ", the world average"
        return f"{basis}."


def visible_gpus(count: int) -> list[str]:
    """Return the machine's names for the first ``count`` GPUs that this process can see."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if not visible:
        return [str(index) for index in range(count)]
    names = [name.strip() for name in visible.split(",")]
    return names[:count]


@cache
def _offline_tracker(gpus: tuple[str, ...]) -> Any:
    """Return the process's tracker. Every way out is shut by name, so that no CodeCarbon config can open one."""
    from codecarbon import OfflineEmissionsTracker

    logging.getLogger("codecarbon").disabled = True
    return OfflineEmissionsTracker(
        output_methods=[],
        output_handlers=[],
        emissions_endpoint=None,
        live_output_file=None,
        electricitymaps_api_token="",
        use_national_grid_eso_api=False,
        force_carbon_intensity_g_co2e_kwh=WORLD_AVERAGE,
        allow_multiple_runs=True,
        gpu_ids=list(gpus),
    )
