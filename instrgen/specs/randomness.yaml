version: 1
title: Random numbers
instructions:
  - name: GaussianFill
    doc: >
      Fill Dest with normal samples, whose standard deviation is Scale. Input gives only the shape.

      The samples depend on nothing but the integer part of Seed and their flat positions, so every
      run repeats them. They differ from Glow's. Dest may be any float, and is float16 by default.
    operands: {Dest: Out, Input: In}
    members: {Mean: float = 0.0, Scale: float = 1.0, Seed: float = 0.0}
    shape_rule: randomness.gaussian_fill
    checks: [elem_kind Dest float]

  - name: RandomUniform
    doc: >
      Fill Dest with uniform draws from between 0 and 1, never either of them. Not in Glow.

      Generator is the one word of a SplitMix64 generator, and moves on by a step for each draw.
      Keep it in a state, and every call draws afresh. The draws are not fit for cryptography.
    operands: {Dest: Out, Generator: InOut}
    shape_rule: randomness.random_uniform
    given: [Dest]
    checks: [elem_kind Dest float64, elem_kind Generator uint64]

  - name: Multinomial
    doc: >
      Turn uniform Draws `[B,S]` into classes, as likely as the softmax of Logits `[B,C]` says.

      A draw picks the first class at which the cumulative probability reaches it. It must be above
      0 and at most 1. A row of Logits needs a finite maximum and no NaN. Not in Glow.
    operands: {Dest: Out, Logits: In, Draws: In, Cumulative: Out scratch}
    shape_rule: randomness.multinomial
    checks: [floating Logits, elem_kind Draws float64]
