import pytest
import yaml


@pytest.fixture
def spec(job):
    """The job's spec, as a dict."""
    return yaml.safe_load((job / "spec.yaml").read_text())
