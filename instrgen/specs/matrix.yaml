version: 1
title: Matrix products
instructions:
  - name: MatMul
    doc: >
      Multiply LHS `[M,K]` by RHS `[K,N]`.

      An empty sum is 0. Quantized operands are summed as in FullyConnected.
    operands: {Dest: Out, LHS: In, RHS: In}
    shape_rule: matrix.mat_mul
    checks: [same_elem_kind Dest LHS RHS, elem_kind LHS numeric]

  - name: BatchMatMul
    doc: Multiply each matrix of LHS `[B,M,K]` by its partner in RHS `[B,K,N]`.
    operands: {Dest: Out, LHS: In, RHS: In}
    shape_rule: matrix.batch_mat_mul
    checks: [same_elem_kind Dest LHS RHS, elem_kind LHS numeric]

  - name: GatherMatMul
    doc: >
      Multiply each row of LHS `[M,K]` by the matrix of Weights `[E,K,N]` that Indices `[M]` names.

      This is the layer of a mixture of experts. Indices are read as Gather reads them. Scales and
      Offsets have a matrix for each of Weights, and apply as in WeightOnlyMatMul. Not in Glow.
    operands:
      Dest: Out
      LHS: In
      Weights: In
      Indices: In
      Scales: In optional
      Offsets: In optional
    members: {BlockSize: int = 1}
    shape_rule: matrix.gather_mat_mul
    checks:
      - elem_kind LHS Scales Offsets float32
      - elem_kind Weights float32 float16 bfloat16 int8 uint8
      - elem_kind Indices index

  - name: FullyConnected
    doc: >
      Multiply Src `[M,K]` by Weights `[K,N]`, and add Bias `[N]` to each row.

      Quantized operands give a sum of integers: the products of the codes less their offsets, and
      Bias rounded to a multiple of the product of the two scales. The sum is exact up to 2^53 and
      never wraps. Its real value is quantized once, with halves going to even, which may differ
      from Glow by one step. Bias has the kind of Src, or is int32q.
    operands: {Dest: Out, Src: In, Weights: In, Bias: In}
    shape_rule: matrix.fully_connected
    checks: [same_elem_kind Dest Src Weights, elem_kind Src numeric]

  - name: RowwiseQuantizedFullyConnected
    doc: >
      Multiply int8q Src `[M,K]` by the transpose of Weights `[N,K]`, and add Bias `[N]`.

      Each row of Weights has its own entry in Scales and Offsets, which take the place of those in
      its type. The sum is that of FullyConnected.
    operands: {Dest: Out, Src: In, Weights: In, Bias: In, Scales: In, Offsets: In}
    shape_rule: matrix.rowwise_quantized
    given: [Dest]
    checks: [elem_kind Dest Src Weights int8q]

  - name: DynamicQuantizedFullyConnected
    doc: >
      Quantize each row of the float Src `[M,K]`, multiply by int8q Weights `[K,N]`, and add Bias.

      A row gets the offset 0, and the least scale that keeps it within the codes from -128 to 127.
      A row that holds a NaN or an infinity gives NaNs. Bias is float32, and both flags must be true.
    operands: {Dest: Out, Src: In, Weights: In, Bias: In}
    members: {IsSymmetric: bool = true, IsPerBatchElement: bool = true}
    shape_rule: matrix.dynamic_quantized
    checks: [same_elem_kind Dest Src, floating Src, elem_kind Weights int8q, elem_kind Bias float32]

  - name: DynamicRowwiseQuantizedFullyConnected
    doc: >
      Do a DynamicQuantizedFullyConnected with a scale and an offset for each column of Weights.

      Weights is still `[K,N]`. Scales and Offsets are `[N]`, and take the place of those in its type.
    operands: {Dest: Out, Src: In, Weights: In, Bias: In, Scales: In, Offsets: In}
    members: {IsSymmetric: bool = true, IsPerBatchElement: bool = true}
    shape_rule: matrix.dynamic_rowwise_quantized
    checks: [same_elem_kind Dest Src, floating Src, elem_kind Weights int8q, elem_kind Bias float32]

  - name: BatchedPairwiseDotProduct
    doc: >
      Take, row by row, the dot product of every pair of Inputs, which are each `[B,VectorSize]`.

      Dest has a column for each pair, in the order (1,0), (2,0), (2,1), (3,0) and so on.
    operands: {Dest: Out, Inputs: In variadic}
    members: {NumInputs: int, VectorSize: dim}
    shape_rule: matrix.pairwise
    checks: [same_elem_kind Dest Inputs, floating Inputs]

  - name: BatchedPairwiseDotProductGrad
    doc: >
      Give the gradient of a BatchedPairwiseDotProduct with respect to each of its Inputs.

      Unlike in Glow, an input gets a term from every pair that it is in, and the pairs are in the
      forward order.
    operands: {DestGrad: In, InputGrads: Out variadic, Inputs: In variadic}
    members: {NumInputs: int, VectorSize: dim}
    shape_rule: matrix.pairwise_grad
    in_graph: false
    checks: [same_elem_kind DestGrad Inputs, floating Inputs]
