version: 1
title: Products of codes
instructions:
  - name: IntegerMatMul
    doc: >
      Multiply the codes LHS `[M,K]` less LHSOffset by the codes RHS `[K,N]` less RHSOffsets `[N]`.

      LHSOffset is a scalar. The int32 sums are exact, and wrap if they overflow, which takes more
      than 33,025 terms. Not in Glow.
    operands: {Dest: Out, LHS: In, RHS: In, LHSOffset: In, RHSOffsets: In}
    shape_rule: quantized_products.integer_mat_mul
    checks:
      - elem_kind LHS RHS int8 uint8
      - same_elem_kind LHS LHSOffset
      - same_elem_kind RHS RHSOffsets

  - name: IntegerConvolution
    doc: >
      Convolve the codes Src less SrcOffset with the codes Filter less FilterOffsets `[M]`.

      The shapes are those of a channels-last Convolution, and the padding stands for SrcOffset. The
      sums are those of IntegerMatMul. Not in Glow.
    operands: {Dest: Out, Src: In, Filter: In, SrcOffset: In, FilterOffsets: In}
    members:
      Kernels: list[int]
      Strides: list[int] = [1, 1]
      Pads: list[dim] = [0, 0, 0, 0]
      Group: int = 1
      Dilation: list[int] = [1, 1]
    shape_rule: quantized_products.integer_convolution
    checks:
      - elem_kind Src Filter int8 uint8
      - same_elem_kind Src SrcOffset
      - same_elem_kind Filter FilterOffsets

  - name: WeightOnlyMatMul
    doc: >
      Multiply the float32 LHS `[M,K]` by `(Weights - Offsets) * Scales`, all taken as float32.

      Weights is `[K,N]`. Scales and Offsets have one row for each BlockSize rows of it, and stand
      for 1 and 0 where they are left out. MayQuantize lets a back end round LHS to 8 bits, block by
      block, and the option `precision` decides whether it counts. Not in Glow.
    operands: {Dest: Out, LHS: In, Weights: In, Scales: In optional, Offsets: In optional}
    members: {BlockSize: int = 1, MayQuantize: bool = false}
    shape_rule: quantized_products.weight_only_mat_mul
    checks:
      - elem_kind LHS Scales Offsets float32
      - elem_kind Weights float16 bfloat16 int8 uint8
