import pytest
from serving_samples import builtin_server, classes, needs_real_server, publish, real_server


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in ("no_proxy", "no_grpc_proxy"):
        monkeypatch.setenv(name, "127.0.0.1")


@pytest.fixture(
    scope="session",
    params=[
        pytest.param(builtin_server, id="builtin"),
        pytest.param(real_server, id="tf_serving", marks=needs_real_server),
    ],
)
def start_server(request):
    """Runs a test against each kind of server."""
    return request.param


@pytest.fixture(scope="session")
def address(start_server, tmp_path_factory):
    """A server with version 1, which has no detector, and version 2, which has that and classes."""
    export_dir = tmp_path_factory.mktemp("served") / "export"
    publish(export_dir, 1, detector=False)
    publish(export_dir, 2, more={"classes": classes})
    with start_server(export_dir) as (address, _):
        yield address


@pytest.fixture
def export_dir(tmp_path):
    return publish(tmp_path / "export", 1).parent
