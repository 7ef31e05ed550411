import pytest

from glowpy.runtime import stages


@pytest.fixture
def compilations(monkeypatch):
    """A list that grows by one whenever a stage is compiled."""
    sources, compile_stage = [], stages.compile_stage

    def recording(source, *arguments, **options):
        sources.append(source)
        return compile_stage(source, *arguments, **options)

    monkeypatch.setattr(stages, "compile_stage", recording)
    return sources
