version: 1
title: Training
instructions:
  - name: EmbeddingGrad
    doc: >
      Sum each row of DestGrad into the row of WeightsGrad that its index names. Not in Glow.

      Indices is a vector, and a negative index names no row. Rows that no index names are 0.
    operands: {Indices: In, DestGrad: In, WeightsGrad: Out}
    shape_rule: training.embedding_grad
    given: [WeightsGrad]
    checks: [same_elem_kind WeightsGrad DestGrad, floating DestGrad, elem_kind Indices int64]

  - name: SGDUpdate
    doc: >
      Take a step of gradient descent. Not in Glow.

      With `g = Grad + WeightDecay * Weights`, Velocity becomes `Momentum * Velocity + g`, and Weights
      moves against it by the scalar Rate. Without Velocity it moves against g.

      With Rows, each row of Grad is for the row of Weights that Rows names, or for none if that is
      negative. All other rows stay as they are.
    operands: {Weights: InOut, Grad: In, Rate: In, Velocity: InOut optional, Rows: In optional}
    members: {Momentum: float = 0.0, WeightDecay: float = 0.0}
    shape_rule: training.update
    in_graph: false
    checks:
      - same_type Weights Velocity
      - same_elem_kind Weights Grad
      - elem_kind Weights float32 float64
      - elem_kind Rate float64
      - elem_kind Rows int64

  - name: AdamUpdate
    doc: >
      Take the step of Adam whose number, counted from 1, is the scalar Step. Not in Glow.

      Mean and Square are running averages of the gradient and of its square. WeightDecay adds to
      the gradient as in SGDUpdate, or if Decoupled scales Weights by `1 - Rate * WeightDecay`. Rate
      and Rows are as in SGDUpdate.
    operands:
      Weights: InOut
      Grad: In
      Rate: In
      Step: In
      Mean: InOut
      Square: InOut
      Rows: In optional
    members:
      Beta1: float = 0.9
      Beta2: float = 0.999
      Epsilon: float = 1e-8
      WeightDecay: float = 0.0
      Decoupled: bool = false
    shape_rule: training.update
    in_graph: false
    checks:
      - same_type Weights Mean Square
      - same_elem_kind Weights Grad
      - same_shape Rate Step
      - elem_kind Weights float32 float64
      - elem_kind Rate float64
      - elem_kind Step Rows int64

  - name: CheckFinite
    doc: End the call with an error if Src holds a NaN or an infinity. Not in Glow.
    operands: {Src: In}
    side_effects: true
    checks: [elem_kind Src float32 float64]

  - name: CheckLabels
    doc: End the call with an error unless every label is from 0 to `Classes - 1`. Not in Glow.
    operands: {Labels: In}
    members: {Classes: dim}
    side_effects: true
    checks: [elem_kind Labels index]
