version: 1
title: Attention
instructions:
  - name: Attention
    doc: >
      Compute `SoftMax(Scale * Query @ transpose(Key)) @ Values`, with Masks on the scores. Not in
      Glow.

      Key is `[..., L, D]` and Values `[..., L, E]`, with equally many matrices. The rows of Query
      `[..., D]` are dealt to those in equal runs, so heads that share their keys need no copy of
      them. Dest has as many rows, of length E. Each of the four is seen through its shuffle, if it
      has one, which must leave the last axis last. Unless Keys is -1, it is L, and Key and Values
      may each have further rows that are not read, as a cache with spare room has. They have the
      kind of Query, or are float16 beside a float32 one.

      Masks apply in order: a float one is added, and a bool one puts Fill where it is false. They
      repeat along axes of size 1, but not the last, to the shape Scores. By default that is the
      shape of Query with L for D. With ZeroUndefined, a row whose softmax is NaN gives zeros.

      Causal and Window confine each query to a band of the keys. With i and j on the last two axes
      of Scores, Causal keeps `j <= i + Diagonal`, and a Window other than 0 keeps
      `j > i + Diagonal - Window`. After a cache, Diagonal is its length. Where that differs from
      row to row, an int64 mask whose last axis is 1 is added to Diagonal.

      The band acts as a last bool mask, unless Banded lists some of the Masks by position. Then it
      acts through those: outside it, a bool one counts as false and a float one as Fill.

      MayRound lets a back end round the result of the softmax, and Values, to bfloat16.
    operands: {Dest: Out, Query: In, Key: In, Values: In, Masks: In optional variadic}
    members:
      Scale: float = 1.0
      Fill: float = -inf
      ZeroUndefined: bool = false
      Scores: list[dim] = []
      QueryShuffle: list[int] = []
      KeyShuffle: list[int] = []
      ValuesShuffle: list[int] = []
      DestShuffle: list[int] = []
      Causal: bool = false
      Window: int = 0
      Diagonal: dim = 0
      Banded: list[int] = []
      Keys: dim = -1
      MayRound: bool = false
    shape_rule: attention.attention
    checks: [same_elem_kind Dest Query, same_elem_kind Key Values, elem_kind Query float]

  - name: UpdateCache
    doc: >
      Write the rows of Src into the cache Dest, at a place of its own for each entry. Not in Glow.

      Dest is `[batch, heads, rows, size]`, and Src differs only in its rows. Those of entry b go to
      the rows from `Starts[b]` on, and must end within the first Length. Zeros follow them up to
      Length, or with ClearsAll to the end of Dest.
    operands: {Dest: InOut, Src: In, Starts: In}
    members:
      Length: dim
      ClearsAll: bool = false
    shape_rule: attention.update_cache
    checks: [same_elem_kind Dest Src, elem_kind Dest float integer, elem_kind Starts int64]
