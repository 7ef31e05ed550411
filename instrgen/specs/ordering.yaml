version: 1
title: Ordering and searching
instructions:
  - name: ArgMax
    doc: >
      Find the first position of the largest element along Axis, which must not be empty.

      NaNs are passed over, and the result is 0 where there is nothing else. Dest drops the axis, or
      has it with size 1 under KeepDims. It is int64 by default.
    operands: {Dest: Out, Src: In}
    members: {Axis: int, KeepDims: bool = false}
    shape_rule: ordering.arg_extreme
    checks: [elem_kind Dest index, elem_kind Src numeric]

  - name: ArgMin
    doc: >
      Find the first position of the smallest element along Axis, which must not be empty.

      NaNs are passed over, and the result is 0 where there is nothing else. Dest drops the axis, or
      has it with size 1 under KeepDims. It is int64 by default.
    operands: {Dest: Out, Src: In}
    members: {Axis: int, KeepDims: bool = false}
    shape_rule: ordering.arg_extreme
    checks: [elem_kind Dest index, elem_kind Src numeric]

  - name: TopK
    doc: >
      Find the K largest elements along the last axis and their positions, largest first.

      NaN counts as the largest of all, and equal elements keep their order. Indices is int64 by
      default. Scratch may be empty, since the selection works inside Indices.
    operands: {Values: Out, Indices: Out, Input: In, Scratch: Out scratch}
    members: {K: dim}
    shape_rule: ordering.top_k
    checks: [same_elem_kind Values Input, elem_kind Indices index, elem_kind Input numeric]

  - name: RankRows
    doc: >
      Count, for each row of the matrix Src, the distinct rows that sort before it. Not in Glow.

      Rows sort by their first elements that differ. NaN is the largest of all, and equals itself.
    operands: {Dest: Out, Src: In, Order: Out scratch}
    shape_rule: ordering.rank_rows
    checks: [elem_kind Dest int64, elem_kind Src float integer bool]

  - name: NonZero
    doc: >
      List the flat positions at which Cond holds, and fill the rest of Dest with zeros.

      Dest has any shape with room for all the positions, and is an int32 column by default. Under
      Truncates it may have less room, and takes the first. Glow declares it data-parallel and
      in-place, but it is neither.
    operands: {Dest: Out, Cond: In}
    members: {Truncates: bool = false}
    shape_rule: ordering.non_zero
    checks: [elem_kind Dest index, elem_kind Cond bool]

  - name: CountNonZero
    doc: Count the positions at which Cond holds. Dest is an int64 scalar.
    operands: {Dest: Out, Cond: In}
    shape_rule: ordering.count_non_zero
    checks: [elem_kind Cond bool]

  - name: Bucketize
    doc: >
      Count, for each element, the ascending Boundaries that are less than it. NaN gives 0.

      Boundaries are first rounded to the kind of Src.
    operands: {Dest: Out, Src: In}
    members:
      Boundaries: list[float]
    shape_rule: ordering.bucketize
    checks: [elem_kind Src float32 float64]
