import pytest
from hypothesis import HealthCheck, settings

from autograd.compiler import machine

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=[8, 4, 2], ids=["512-bit", "256-bit", "128-bit"])
def any_vector_width(request, monkeypatch):
    """Compile as for each kind of processor. LLVM splits vectors that this one lacks."""
    pretend = machine.host()._replace(
        lanes=request.param, registers=16 if request.param == 4 else 32
    )
    monkeypatch.setattr(machine, "_detect", lambda: pretend)
