version: 1
title: Recurrent layers
enums:
  RecurrentActivation:
    [SIGMOID, TANH, RELU, AFFINE, LEAKY_RELU, THRESHOLDED_RELU, SCALED_TANH, HARD_SIGMOID, ELU,
     SOFTSIGN, SOFTPLUS]
instructions:
  - name: RNN
    doc: >
      Run `h = Candidate(x + h @ Weights + Bias)` along each of B sequences. Not in Glow.

      Inputs `[T,B,H]` holds every step's x, already multiplied by the layer's input weights.
      Weights is `[H,H]` and Bias `[H]`. Hidden `[B,H]` goes from the first h to the last, and Dest
      `[T,B,H]` gets the h of each step.

      A sequence has as many steps as its entry in Lengths `[B]`, and with Reverse takes them from
      the last to the first. Dest is 0 beyond them. The argument of an activation is first limited
      to `[-Clip, Clip]`. Alphas and Betas have an entry for each activation, in the members' order.
    operands:
      Dest: Out
      Hidden: InOut
      Inputs: In
      Weights: In
      Bias: In
      Lengths: In
      Sums: Out scratch
    members:
      Candidate: RecurrentActivation = TANH
      Alphas: list[float] = [0.0]
      Betas: list[float] = [0.0]
      Clip: float = .inf
      Reverse: bool = false
    shape_rule: recurrent.rnn
    checks:
      - same_elem_kind Hidden Weights Bias Inputs
      - floating Inputs
      - elem_kind Lengths index

  - name: GRU
    doc: >
      Run a gated recurrent unit along each sequence, as RNN runs its cell. Not in Glow.

      The last axes of Inputs, Weights and Bias have three parts of H. With
      `s = x + h @ Weights + Bias`, the first two give `z = Gate(s)` and `r = Gate(s)`. The third
      gives `n = Candidate(x + (r * h) @ Weights + Bias)`, or with LinearBeforeReset
      `n = Candidate(x + r * (h @ Weights + Bias))`. Then `h = (1 - z) * n + z * h`.
    operands:
      Dest: Out
      Hidden: InOut
      Inputs: In
      Weights: In
      Bias: In
      Lengths: In
      Sums: Out scratch
    members:
      Gate: RecurrentActivation = SIGMOID
      Candidate: RecurrentActivation = TANH
      Alphas: list[float] = [0.0, 0.0]
      Betas: list[float] = [0.0, 0.0]
      Clip: float = .inf
      Reverse: bool = false
      LinearBeforeReset: bool = false
    shape_rule: recurrent.gru
    checks:
      - same_elem_kind Hidden Weights Bias Inputs
      - floating Inputs
      - elem_kind Lengths index

  - name: LSTM
    doc: >
      Run a long short-term memory along each sequence, as RNN runs its cell. Not in Glow.

      `s = x + h @ Weights + Bias` has four parts of H, for i, o, f and n, and Peepholes `[3H]` has
      a p for each of the first three. Cell `[B,H]` goes from the first c to the last. A step takes
      `i = Gate(s + p * c)`, f likewise or with InputForget `f = 1 - i`, and `n = Candidate(s)`.
      Then `c = f * c + i * n`, `o = Gate(s + p * c)` and `h = o * Readout(c)`. Clip does not apply
      to Readout. With QuantizeHidden, the h in `h @ Weights` is first rounded to 256 even steps,
      which span 0 and all of that sequence's h, and of which one is 0. Each new c is limited to
      `[-CellClip, CellClip]`.
    operands:
      Dest: Out
      Hidden: InOut
      Cell: InOut
      Inputs: In
      Weights: In
      Bias: In
      Lengths: In
      Peepholes: In
      Sums: Out scratch
    members:
      Gate: RecurrentActivation = SIGMOID
      Candidate: RecurrentActivation = TANH
      Readout: RecurrentActivation = TANH
      Alphas: list[float] = [0.0, 0.0, 0.0]
      Betas: list[float] = [0.0, 0.0, 0.0]
      Clip: float = .inf
      Reverse: bool = false
      InputForget: bool = false
      QuantizeHidden: bool = false
      CellClip: float = .inf
    shape_rule: recurrent.lstm
    checks:
      - same_elem_kind Hidden Weights Bias Inputs
      - same_elem_kind Cell Peepholes Inputs
      - floating Inputs
      - elem_kind Lengths index

  - name: LinearAttention
    doc: >
      Run attention whose memory is a matrix S for each head, along T steps. Not in Glow.

      State `[B,H,K,V]` goes from the first S to the last. A step multiplies the rows of S by its
      Decay `[B,T,H,K]`, and adds the outer product of its Key `[B,T,H,K]` and its Values
      `[B,T,H,V]`. With Rate `[B,T,H]`, `Rate * (Values - Key @ S)` takes the place of Values, which
      is the delta rule. Then Dest `[B,T,H,G,V]` gets `Query @ S`, for the G rows of Query
      `[B,T,H,G,K]`.
    operands:
      Dest: Out
      State: InOut
      Query: In
      Key: In
      Values: In
      Decay: In
      Rate: In optional
    shape_rule: recurrent.linear_attention
    checks: [elem_kind State Query Key Values Decay Rate float32]
