import pytest

from tests.devices.faked import Machine


@pytest.fixture(scope="session")
def machines(tmp_path_factory):
    with (
        Machine("mps", tmp_path_factory.mktemp("mps")) as mps,
        Machine("cuda", tmp_path_factory.mktemp("cuda")) as cuda,
    ):
        yield {"mps": mps, "cuda": cuda}


@pytest.fixture(params=["mps", "cuda"])
def machine(request, machines):
    return machines[request.param]
