version: 1
title: Classical machine learning
enums:
  TreeAggregate: [SUM, MIN, MAX]
instructions:
  - name: TreeEnsemble
    doc: >
      Take each row of Src down every decision tree, and combine what the leaves hold. Not in Glow.

      A walk starts at one of Roots and takes Depth steps. A row of Nodes has a column of Src, and
      then four nodes to go on to: if that element and the node's threshold are unordered, if the
      element is less, if it is greater, and if they are equal. The first nodes are the leaves, which
      lead to themselves. A leaf's row of Weights goes to the columns of Dest from its entry in
      FirstTargets on. Trees are combined in order, starting from 0, or from an infinity under MIN
      and MAX. A node, a column or a leaf that does not exist is an error.
    operands: {Dest: Out, Src: In, Roots: In, Nodes: In, Thresholds: In, FirstTargets: In, Weights: In}
    members: {Targets: int, Depth: int, Aggregate: TreeAggregate = SUM}
    shape_rule: classical.tree_ensemble
    checks:
      - elem_kind Src float32 float64
      - same_elem_kind Src Thresholds
      - same_elem_kind Src Weights
      - elem_kind Roots int32
      - elem_kind Nodes int32
      - elem_kind FirstTargets int32

  - name: CouplePairs
    doc: >
      Find the probability of each class from those within each pair of classes. Not in Glow.

      A row of Src has, for the pairs (0, 1), (0, 2) and so on, the probability of the first. This is
      the second method of Wu, Lin and Weng, and it stops where libsvm does: once the error is under
      `0.005 / Classes`, or after 100 sweeps.
    operands: {Dest: Out, Src: In, Scratch: Out scratch}
    members: {Classes: int}
    shape_rule: classical.couple_pairs
    checks: [elem_kind Src float32 float64]
