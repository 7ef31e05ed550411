version: 1
title: Resampling
instructions:
  - name: WeightedGather
    doc: >
      Make each slice of Dest along Axis a weighted sum of slices of Data. Not in Glow.

      Indices and Weights are `[slices, taps]`. A tap whose weight is zero takes no part, whatever
      its index and whatever lies there. Otherwise a negative index counts from the end, and one out
      of range is an error.
    operands: {Dest: Out, Data: In, Indices: In, Weights: In}
    members: {Axis: int}
    shape_rule: resampling.weighted_gather
    checks: [same_elem_kind Weights Data, elem_kind Data float integer, elem_kind Indices index]

  - name: SlidingMax
    doc: >
      Take the largest element of each window along Axis, and say where it lies. Not in Glow.

      Pads is `[before, after]`, and takes no part. The int64 Argmax holds positions in the flattened
      Src. The first NaN wins, or else the first among equals. A window that holds no element gives
      zero at the position 0.
    operands: {Dest: Out, Argmax: Out, Src: In}
    members:
      Axis: int
      Kernel: int
      Stride: int = 1
      Pads: list[dim] = [0, 0]
      Dilation: int = 1
    shape_rule: resampling.sliding_max
    checks: [elem_kind Src float integer]

  - name: BoxMax
    doc: >
      Take each channel's largest element in each box of pixels, and say where it lies. Not in Glow.

      Src is `[N,H,W,C]` and Dest `[B,C]`. A row of Boxes `[B,5]` is an image's number, the first row
      and column, and the row and column beyond the last. What lies outside the image takes no part,
      but a number that names no image is an error. Argmax and empty boxes are as in SlidingMax.
    operands: {Dest: Out, Argmax: Out, Src: In, Boxes: In}
    shape_rule: resampling.box_max
    checks: [floating Src, elem_kind Boxes index]

  - name: ROIAlignLargestTerm
    mnemonic: roi_align_largest_term
    doc: >
      Do an upright ROIAlign that keeps the largest term of any sample, as the `max` mode of ONNX
      does. Not in Glow.

      A sample has four terms, each a neighbouring pixel times its bilinear weight. Boxes is `[R, 4]`,
      and all else is as in ROIAlign.
    operands: {Result: Out, FeatureMap: In, Boxes: In, BatchIndices: In}
    members:
      OutputHeight: dim
      OutputWidth: dim
      SamplingRatio: int = 0
      SpatialScale: float = 1.0
      Aligned: bool = false
    shape_rule: resampling.roi_align_largest_term
    checks: [floating FeatureMap, same_elem_kind Boxes FeatureMap, elem_kind BatchIndices index]
