version: 1
title: Quantization
instructions:
  - name: Quantize
    doc: >
      Map floats to the nearest codes of Dest, saturating. NaN gives the offset.

      Ties go to the even number of steps before the offset is added, as in ONNX. Glow adds it first.
    operands: {Dest: Out, Src: In}
    data_parallel: true
    checks: [same_shape Dest Src, quantized Dest, floating Src]

  - name: Dequantize
    doc: >
      Give the real values that the codes of Src stand for.

      A Src of any fused kind gives `[rows, columns]`, which is not its own shape. So unlike in Glow
      this is not marked data-parallel.
    operands: {Dest: Out, Src: In}
    shape_rule: quantization.dequantize
    given: [Dest]
    checks: [floating Dest, elem_kind Src quantized fused]

  - name: QuantizeLinear
    doc: >
      Give `round(Src / Scale) + ZeroPoint` in the kind of Dest, saturating. Not in Glow.

      Scale and ZeroPoint are each a scalar, or have the rank of Src and size 1 wherever they repeat.
      On Axis, one entry serves BlockSize elements in a row. Ties go to even, and NaN gives the
      integer 0. A narrow float is not rounded to a whole number, and saturates only with Saturate.
    operands: {Dest: Out, Src: In, Scale: In, ZeroPoint: In optional}
    members: {Axis: int = 0, BlockSize: int = 1, Saturate: bool = true}
    shape_rule: quantization.quantize_linear
    given: [Dest]
    checks:
      - elem_kind Src float32 float64
      - elem_kind Dest int8 uint8 int16 uint16 narrow
      - same_elem_kind Src Scale
      - same_elem_kind Dest ZeroPoint

  - name: DequantizeLinear
    doc: >
      Give `(Src - ZeroPoint) * Scale`, computed in the kind of Scale. Not in Glow.

      The parameters are laid out as those of QuantizeLinear.
    operands: {Dest: Out, Src: In, Scale: In, ZeroPoint: In optional}
    members: {Axis: int = 0, BlockSize: int = 1}
    shape_rule: quantization.dequantize_linear
    checks:
      - elem_kind Src integer narrow
      - elem_kind Scale float32 float64 int32
      - same_elem_kind Src ZeroPoint

  - name: RescaleQuantized
    doc: >
      Express the values of Src with the scale and offset of Dest.

      They saturate at the limits of the kind, where Glow always uses those of 8 bits.
    operands: {Dest: Out, Src: In}
    data_parallel: true
    given: [Dest]
    checks: [same_shape Dest Src, same_elem_kind Dest Src, quantized Dest]

  - name: IntLookupTable
    doc: >
      Replace each code of Src by its entry in Mapping, which lists all codes from the lowest up.

      Scales and offsets play no part. Any element may read any entry, so unlike in Glow this is not
      marked data-parallel.
    operands: {Dest: Out, Src: In, Mapping: In}
    shape_rule: quantization.int_lookup_table
    checks: [same_elem_kind Dest Mapping, quantized Dest, elem_kind Src int8q uint8q int16q]

  - name: LookupTable
    doc: >
      Apply a piecewise-linear function, whose pieces are the (slope, intercept) rows of Table.

      OperatorArgs is a range `[low, high]`, cut into one equal cell for each entry of TableIdx. The
      entry names the cell's piece. The outer cells reach to infinity, and NaN stays NaN. Operator
      just records which function is approximated. Any element may read any piece, so unlike in Glow
      this is not marked data-parallel.
    operands: {Dest: Out, Src: In, Table: In, TableIdx: In}
    members:
      Operator: LUTOperator = NONE
      OperatorArgs: list[float]
    shape_rule: quantization.lookup_table
    given: [Dest]
    checks: [elem_kind Dest Src float quantized, floating Table, elem_kind TableIdx int32]

  - name: QuantizationProfile
    doc: >
      Count the finite values of InputTensor into the equal bins of Histogram.

      ComputationInfo is the range `[low, high]` of the bins. An all-zero histogram takes the range
      of the input. Later inputs widen it as needed, and each old count is then shared between the
      new bins that its bin overlaps. A range of one point, where Glow divides by zero, moves whole.
    operands:
      InputTensor: In
      Histogram: InOut
      ComputationInfo: InOut
      Scratch: Out scratch
    side_effects: true
    shape_rule: quantization.quantization_profile
    checks: [elem_kind InputTensor Histogram ComputationInfo float32]
