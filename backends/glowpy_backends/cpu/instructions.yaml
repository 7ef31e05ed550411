version: 1
title: The cpu back end
enums:
  RowReduction: [SUM, MAX, MIN]
  RecurrentCell: [RNN, GRU, LSTM]
instructions:
  - name: CPUElementwise
    doc: >
      Evaluate Body at each position, with Inputs as its parameters.

      Operands are seen in the shapes that Body gives them, so only their sizes have to match.
    operands: {Dest: Out, Inputs: In optional variadic}
    members: {Body: formula}
    inplace: [[Dest, Inputs]]
    shape_rule: glowpy_backends.cpu.shapes:elementwise
    given: [Dest]

  - name: CPURowReduction
    doc: Evaluate Body as CPUElementwise does, and reduce the results along its last axis.
    operands: {Dest: Out, Inputs: In optional variadic}
    members: {Reduction: RowReduction, Body: formula}
    shape_rule: glowpy_backends.cpu.shapes:row_reduction
    given: [Dest]
    checks: [elem_kind Dest float32]

  - name: CPUMatMul
    doc: >
      Multiply LHS `[..., M, K]` by RHS, and evaluate Epilogue on the product and Inputs.

      The last axis of Epilogue has the N columns. RHS is `[..., K, N]`, or `[..., N, K]` with
      TransposedRHS, or is packed into panels of W columns as `[..., ceil(N / W), K, W]`. Sparse
      changes no result: it lets the kernel skip the zeros of LHS, if RHS is packed and finite.
      A packed RHS may be stored in 16 bits.
    operands: {Dest: Out, LHS: In, RHS: In, Inputs: In optional variadic}
    members: {TransposedRHS: bool = false, Sparse: bool = false, Epilogue: formula}
    inplace: [[Dest, Inputs]]
    shape_rule: glowpy_backends.cpu.shapes:mat_mul
    given: [Dest]
    checks: [elem_kind LHS float32 float64 int32 uint32 int64 uint64]

  - name: CPUConvolution
    doc: >
      Convolve Src `[N,H,W,C]` with Filter, and evaluate Epilogue on the sums and Inputs.

      The last axis of Epilogue has the output channels. Filter holds one matrix per group, plain or
      packed as for CPUMatMul, with a row for each kernel position and input channel. Sparse is
      as there too.
    operands: {Dest: Out, Src: In, Filter: In, Inputs: In optional variadic}
    members:
      Sparse: bool = false
      Kernels: list[int]
      Strides: list[int] = [1, 1]
      Pads: list[dim] = [0, 0, 0, 0]
      Dilation: list[int] = [1, 1]
      Epilogue: formula
    inplace: [[Dest, Inputs]]
    shape_rule: glowpy_backends.cpu.shapes:convolution
    given: [Dest]
    checks: [elem_kind Src float32 float64, same_elem_kind Filter Src]

  - name: CPUDepthwiseConvolution
    doc: >
      Convolve Src `[N,H,W,C]` with Filter `[kh,kw,D,C]`, and evaluate Epilogue on the sums and
      Inputs.

      The channels form groups of D, each of which gives as many results. With a D of 1, each
      channel stays apart.
    operands: {Dest: Out, Src: In, Filter: In, Inputs: In optional variadic}
    members:
      Kernels: list[int]
      Strides: list[int] = [1, 1]
      Pads: list[dim] = [0, 0, 0, 0]
      Dilation: list[int] = [1, 1]
      Epilogue: formula
    inplace: [[Dest, Inputs]]
    shape_rule: glowpy_backends.cpu.shapes:depthwise_convolution
    given: [Dest]
    checks: [elem_kind Src Filter float32]

  - name: CPUSeparableConvolution
    doc: >
      Do a CPUDepthwiseConvolution, with a 1x1 CPUConvolution by Expansion before it, and one by
      Projection after it.

      Each has its own epilogue, and these take their shares of Inputs in turn. The epilogue of a
      convolution that is absent is ignored.
    operands:
      Dest: Out
      Src: In
      Filter: In
      Expansion: In optional
      Projection: In optional
      Inputs: In optional variadic
    members:
      Kernels: list[int]
      Strides: list[int] = [1, 1]
      Pads: list[dim] = [0, 0, 0, 0]
      Dilation: list[int] = [1, 1]
      AfterExpansion: formula
      AfterFilter: formula
      AfterProjection: formula
    shape_rule: glowpy_backends.cpu.shapes:separable_convolution
    given: [Dest]
    checks: [elem_kind Src Filter Expansion Projection float32]

  - name: CPUPlanarConvolution
    doc: >
      Convolve Src `[N,C,H,W]` with Filter `[M,C/Group,kh,kw]`, and evaluate Epilogue on the sums and
      Inputs.

      The sums are `[N,M,OH,OW]`, so the last axis of Epilogue is a row of the image.
    operands: {Dest: Out, Src: In, Filter: In, Inputs: In optional variadic}
    members:
      Strides: list[int] = [1, 1]
      Pads: list[dim] = [0, 0, 0, 0]
      Dilation: list[int] = [1, 1]
      Group: int = 1
      Epilogue: formula
    inplace: [[Dest, Inputs]]
    shape_rule: glowpy_backends.cpu.shapes:planar_convolution
    given: [Dest]
    checks: [elem_kind Src float32 float64, same_elem_kind Filter Src]

  - name: CPUSlidingMax
    doc: Do a SlidingMax whose Argmax nothing reads.
    operands: {Dest: Out, Src: In}
    members:
      Axis: int
      Kernel: int
      Stride: int = 1
      Pads: list[dim] = [0, 0]
      Dilation: int = 1
    shape_rule: glowpy_backends.cpu.shapes:sliding_max
    checks: [elem_kind Src float32 float64 int8 uint8]

  - name: CPURecurrent
    doc: >
      Do the RNN, GRU or LSTM that Kind names, with each part of Weights packed as for CPUMatMul.

      Weights is `[parts, panels, H, W]`. Only an LSTM has Cell and Peepholes. Alphas and Betas have
      an entry for each of Gate, Candidate and Readout. What the cell has no use for is ignored.
    operands:
      Dest: Out
      Hidden: InOut
      Cell: InOut optional
      Inputs: In
      Weights: In
      Bias: In
      Lengths: In
      Peepholes: In optional
    members:
      Kind: RecurrentCell
      Gate: RecurrentActivation = SIGMOID
      Candidate: RecurrentActivation = TANH
      Readout: RecurrentActivation = TANH
      Alphas: list[float] = [0.0, 0.0, 0.0]
      Betas: list[float] = [0.0, 0.0, 0.0]
      Clip: float = .inf
      Reverse: bool = false
      LinearBeforeReset: bool = false
      InputForget: bool = false
      QuantizeHidden: bool = false
      CellClip: float = .inf
    shape_rule: glowpy_backends.cpu.shapes:recurrent
    checks:
      - elem_kind Inputs Weights Bias float32
      - elem_kind Hidden Cell Peepholes float32
      - elem_kind Lengths index

  - name: CPUFilterGrad
    doc: >
      Give the gradient of an unpadded NHWC Convolution with respect to its filters.

      Dest is `[kh,kw,C/Group,M]`. The pixels are summed in parts, whose sums go through Partial.
    operands: {Dest: Out, Src: In, DestGrad: In, Partial: Out scratch}
    members:
      Kernels: list[int]
      Strides: list[int] = [1, 1]
      Group: int = 1
      Dilation: list[int] = [1, 1]
    shape_rule: glowpy_backends.cpu.shapes:filter_grad
    checks: [elem_kind Src DestGrad float32]

  - name: CPUWinogradConvolution
    doc: >
      Convolve Src `[N,H,W,C]` with Filter `[kh,kw,C,M]`, and evaluate Epilogue on the sums and Inputs.

      It works on tiles of results whose side is Tile, 2 or 4. Transformed must be Winograd's
      transform of Filter, packed as for CPUMatMul. Filter serves the tiles that are not finite.
      Blockwise, it does a few tiles at a time, and its scratch operands are empty.

      A Src of bytes gives int32 sums, by the transforms of `layout/integer_winograd.py`, which must
      be exact for Filter. Transformed is then packed as for CPUDotConvolution, in pairs of int16.
    operands:
      Dest: Out
      Src: In
      Filter: In
      Transformed: In
      Patches: Out scratch
      Products: Out scratch
      Inputs: In optional variadic
    members:
      Tile: int
      Blockwise: bool = false
      Pads: list[dim] = [0, 0, 0, 0]
      Dilation: list[int] = [1, 1]
      Epilogue: formula
    inplace: [[Dest, Inputs]]
    shape_rule: glowpy_backends.cpu.shapes:winograd_convolution
    given: [Dest]
    checks: [elem_kind Src float32 int8 uint8]

  - name: CPUGatherColumns
    doc: >
      Pick the columns that Indices names from a matrix `[K, Columns]`, packed as for CPUMatMul.

      Data may also be `[panels, K / D, W, D]`, with D rows side by side. Dest has the axes of
      Indices, and then K. Indices are read as Gather reads them.
    operands: {Dest: Out, Data: In, Indices: In}
    members: {Columns: int}
    shape_rule: glowpy_backends.cpu.shapes:gather_columns
    checks: [elem_kind Data float32 float16 bfloat16 int8 uint8, elem_kind Indices index]

  - name: CPUTopK
    doc: TopK, with room in Scratch to sort the positions of up to 16 rows at a time.
    operands: {Values: Out, Indices: Out, Input: In, Scratch: Out scratch}
    members: {K: dim}
    shape_rule: glowpy_backends.cpu.shapes:top_k
    checks:
      - same_elem_kind Values Input
      - elem_kind Indices index
      - elem_kind Input float32 float64 integer

  - name: CPUMaxSplat
    doc: Compute `max(Src, SplatValue)`. A NaN wins.
    operands: {Dest: Out, Src: In}
    members: {SplatValue: float}
    inplace: [[Dest, Src]]
    data_parallel: true
    checks: [same_type Dest Src, elem_kind Src float quantized]

  - name: CPUConvDKKC8
    doc: >
      Convolve Src `[N,H,W,C]` with a Filter that is packed as `[M/8,kh,kw,C/Group,8]`, and add Bias.

      This is Glow's packing. It is taken for programs written for Glow, and is packed anew.
    operands: {Dest: Out, Src: In, Filter: In, Bias: In}
    members:
      Kernels: list[int]
      Strides: list[int] = [1, 1]
      Pads: list[dim] = [0, 0, 0, 0]
      Group: int = 1
    shape_rule: glowpy_backends.cpu.shapes:convolution_dkkc8
    checks: [elem_kind Src Filter Bias float32]

  - name: CPUConvert
    doc: >
      Do a ConvertTo, a Quantize or a Dequantize, whichever the kinds call for.

      Unlike those it takes no fused kind, so it is data-parallel and can be a step of a formula.
      Exact says that Dest holds every value of Src, so that converting back can be left out.
    operands: {Dest: Out, Src: In}
    members: {Exact: bool = false}
    data_parallel: true
    shape_rule: glowpy_backends.cpu.shapes:convert
    given: [Dest]

  - name: CPUDotConvolution
    doc: >
      Do a CPUConvolution on narrow operands, as many at a time as fill 32 bits of Src.

      With D of those, Filter is `[groups, panels, K / D, W, D]`, and D divides each group's input
      channels. With one group and no padding or dilation, it need only divide the elements under a
      row of the kernel.

      Integers give int32 sums, and bfloat16 gives float32 ones. A matrix product is a
      convolution of images with one pixel. Guarded changes no result: it makes the kernel look out
      for codes on which its fastest instruction could saturate. Sparse is as for CPUMatMul, and
      does not count with Guarded.
    operands: {Dest: Out, Src: In, Filter: In, Inputs: In optional variadic}
    members:
      Guarded: bool = false
      Sparse: bool = false
      Kernels: list[int]
      Strides: list[int] = [1, 1]
      Pads: list[dim] = [0, 0, 0, 0]
      Dilation: list[int] = [1, 1]
      Epilogue: formula
    inplace: [[Dest, Inputs]]
    shape_rule: glowpy_backends.cpu.shapes:dot_convolution
    given: [Dest]
    checks: [elem_kind Src int8 uint8 int16 bfloat16]

  - name: CPUWeightOnlyMatMul
    doc: >
      Do a WeightOnlyMatMul, and evaluate Epilogue on the product and Inputs.

      Weights, Scales and Offsets are packed into panels of W columns, as for CPUMatMul. With
      Nibbles a row of Weights has `W / 2` bytes. Their low halves are its first codes, and their
      high halves are the rest.
    operands:
      Dest: Out
      LHS: In
      Weights: In
      Scales: In optional
      Offsets: In optional
      Inputs: In optional variadic
    members:
      BlockSize: int = 1
      Nibbles: bool = false
      Epilogue: formula
    inplace: [[Dest, Inputs]]
    shape_rule: glowpy_backends.cpu.shapes:weight_only_mat_mul
    given: [Dest]
    checks:
      - elem_kind LHS float32
      - elem_kind Weights float16 bfloat16 int8
      - elem_kind Scales Offsets float32 float16 bfloat16 int8

  - name: CPUQuantizeBlocks
    doc: >
      Quantize each row of Src `[M,K]` to int8, with a scale for each BlockSize elements.

      A scale is its block's largest magnitude over 127. Blocks is `[M, K / BlockSize, 2]`, and holds
      the scale and the sum of the block's Codes.
    operands: {Codes: Out, Blocks: Out, Src: In}
    members: {BlockSize: int}
    shape_rule: glowpy_backends.cpu.shapes:quantize_blocks
    checks: [elem_kind Src float32]

  - name: CPUBlockMatMul
    doc: >
      Do a CPUWeightOnlyMatMul in integers, on the Codes and Blocks that CPUQuantizeBlocks gives.

      Weights is `[panels, K / 4, W, 4]`, or `W / 2` wide with Nibbles, which are unsigned. Offset
      is subtracted from every weight, and so are Offsets. Each of the weights' blocks is made of
      whole blocks of Codes.
    operands:
      Dest: Out
      Codes: In
      Blocks: In
      Weights: In
      Scales: In
      Offsets: In optional
      Inputs: In optional variadic
    members:
      BlockSize: int
      Offset: int = 0
      Nibbles: bool = false
      Epilogue: formula
    inplace: [[Dest, Inputs]]
    shape_rule: glowpy_backends.cpu.shapes:block_mat_mul
    given: [Dest]
    checks:
      - elem_kind Codes int8
      - elem_kind Blocks float32
      - elem_kind Weights int8 uint8
      - elem_kind Scales Offsets float32 float16 bfloat16 int8

  - name: CPUGatherMatMul
    doc: >
      Do a GatherMatMul whose Weights, Scales and Offsets are packed, each matrix as for
      CPUWeightOnlyMatMul. Weights in float32 have neither Scales nor Offsets.
    operands:
      Dest: Out
      LHS: In
      Weights: In
      Indices: In
      Scales: In optional
      Offsets: In optional
    members:
      BlockSize: int = 1
      Nibbles: bool = false
    shape_rule: glowpy_backends.cpu.shapes:gather_mat_mul
    given: [Dest]
    checks:
      - elem_kind Dest LHS float32
      - elem_kind Weights float32 float16 bfloat16 int8
      - elem_kind Scales Offsets float32 float16 bfloat16 int8
      - elem_kind Indices index
