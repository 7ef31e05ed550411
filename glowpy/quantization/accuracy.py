"""Measures a plan on the calibration data, and keeps layers in float to meet max_error."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

from glowpy.api import compile
from glowpy.errors import GlowError
from glowpy.formats import uncached
from glowpy.quantization.batches import Feeds
from glowpy.quantization.distance import Results, output_errors
from glowpy.quantization.exclusion import kind_of
from glowpy.quantization.layer import Layer
from glowpy.quantization.report import LayerReport, Report, Status
from glowpy.quantization.rewriting import Plan
from glowpy.quantization.trial import Trial
from glowpy.support.progress import map_with_progress

# Ranking runs the model once for each layer. max_error is checked on all the batches.
_MOST_RANKING_BATCHES = 8

Layers = tuple[Layer, ...]


def assess(
    plan: Plan, listed: Sequence[Layer], batches: Sequence[Feeds], max_error: float | None
) -> tuple[Layers, Report]:
    """Choose the layers to quantize. The report has a row for each layer in `listed`."""

    def results_with(layers: Layers) -> list[Results]:
        model = compile(uncached(plan.graph_with(layers)))
        return map_with_progress(model.run, batches, f"Running with {len(layers)} layers quantized")

    @cache
    def errors_with(layers: Layers) -> dict[str, float]:
        return output_errors(results_with(layers), expected)

    def is_close(layers: Layers) -> bool:
        return max_error is None or all(e <= max_error for e in errors_with(layers).values())

    expected = results_with(())
    trial = Trial(plan.graph, plan.layers, plan.types)
    chosen, sensitivities = plan.layers, {}
    if not is_close(chosen):
        sensitivities = _sensitivities(trial, chosen, batches, expected)
        chosen = _least_sensitive(sensitivities, is_close)

    errors, rows = trial.own_errors(batches), []
    for layer in listed:
        left_as: Status = "sensitive" if layer in plan.layers else "excluded"
        status: Status = "quantized" if layer in chosen else left_as
        figures = errors.get(layer), sensitivities.get(layer)
        rows.append(LayerReport(layer.name, kind_of(plan.graph, layer.node), status, *figures))
    return chosen, Report(rows, errors_with(chosen))


def _sensitivities(
    trial: Trial, layers: Layers, batches: Sequence[Feeds], expected: Sequence[Results]
) -> dict[Layer, float]:
    stride = -(-len(batches) // _MOST_RANKING_BATCHES)
    measure = partial(trial.sensitivity, batches=batches[::stride], expected=expected[::stride])
    return dict(zip(layers, map_with_progress(measure, layers, "Ranking the layers"), strict=True))


def _least_sensitive(
    sensitivities: Mapping[Layer, float], is_close: Callable[[Layers], bool]
) -> Layers:
    """Each try is a compilation, so the number of layers to keep in float is found by bisection.

    The error need not be monotonic in that number, but the result is always one that was measured.
    """
    ranked = tuple(sorted(sensitivities, key=sensitivities.__getitem__, reverse=True))
    counts = range(len(ranked) + 1)
    spared = bisect_left(counts, True, lo=1, key=lambda count: is_close(ranked[count:]))
    if spared not in counts:
        problem = "max_error is broken even with every layer in float"
        raise GlowError(problem, hint="the model does not give the same answer twice")
    return ranked[spared:]
