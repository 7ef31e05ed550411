"""Pieces of graphs that the passes look for, and near misses of them."""

from tests.differential.motifs import (
    attention,
    bands,
    control,
    images,
    layouts,
    products,
    quantized,
    rows,
    sizes,
    spectra,
    steps,
)
from tests.differential.sketch import Sketch


def _history(g):
    """A motif with sums in it, at many sizes. No call may show which ones came before."""
    g.plan_many_calls()
    summing = (
        *(attention.attention, products.product, images.convolutions, images.wide_convolution),
        *(layouts.decoder, rows.embedding_bag, rows.reduction, rows.layer_norm, steps.chain),
    )
    return g.choice(summing)(g)


MOTIFS = {
    "attention": (attention.attention, 6),
    "band": (bands.banded_attention, 2),
    "product": (products.product, 3),
    "tied": (products.tied_table, 1),
    "convolution": (images.convolutions, 3),
    "winograd": (images.wide_convolution, 2),
    "decoder": (layouts.decoder, 2),
    "indexing": (layouts.indexing, 3),
    "bag": (rows.embedding_bag, 2),
    "reduction": (rows.reduction, 2),
    "normalization": (rows.layer_norm, 1),
    "selection": (rows.selected_tokens, 2),
    "separable": (images.inverted_residual, 1),
    "group_norm": (images.group_norm, 1),
    "rectified": (products.after_relu, 1),
    "phase": (spectra.phase, 1),
    "chain": (steps.chain, 2),
    "movement": (steps.movement, 1),
    "quantized": (quantized.layers, 3),
    "integer": (quantized.integer_operator, 2),
    "weight_only": (quantized.weight_only, 1),
    "sizes": (sizes.computed_sizes, 2),
    "control": (control.program, 6),
    "history": (_history, 2),
}
"""Each with its weight."""


def draw(seed, motifs=tuple(MOTIFS)):
    g = Sketch(seed)
    (name,) = g.choices(motifs, [MOTIFS[name][1] for name in motifs])
    g.outputs.append(steps.wander(g, MOTIFS[name][0](g), most=3))
    return g.finished()
