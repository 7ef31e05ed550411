version: 1
title: Detection
instructions:
  - name: NonMaxSuppression
    doc: >
      Select the best boxes of each class, dropping those that overlap a better one.

      Boxes is `[B, n, 4]`: two opposite corners `(y1, x1, y2, x2)`, or `(cx, cy, w, h)` if
      CenterPointBox is 1. Scores is `[B, C, n]`. Boxes that score above ScoreThreshold are visited
      from the best down, the earlier first among equals. One is dropped if its intersection over
      union with a selected box exceeds IouThreshold. Both comparisons are made in float32. A NaN
      score is never selected, and a box with a NaN or no area overlaps nothing.

      With m for MaxOutputBoxesPerClass, Indices has `C*m` rows of (batch, class, box) for each
      batch entry, and NumberOfSelectedIndices says m times over how many of them are selections.
      The rest repeat the weakest selection, or are `(batch, 0, 0)` only if there is none, which
      Glow does not always get right. If IsTFVersion4, Boxes is `[n, 4]`, Scores is `[n]`, and
      Indices is m box numbers.

      IouBound, which is not in Glow, is a scalar that takes the place of IouThreshold.
    operands:
      Indices: Out
      NumberOfSelectedIndices: Out
      Boxes: In
      Scores: In
      Corners: Out scratch
      Order: Out scratch
      IouBound: In optional
    members:
      CenterPointBox: int = 0
      MaxOutputBoxesPerClass: dim
      IouThreshold: float = 0.5
      ScoreThreshold: float = 0.0
      IsTFVersion4: bool = false
    shape_rule: detection.non_max_suppression
    checks:
      - elem_kind Boxes Scores float32
      - elem_kind Indices index
      - same_elem_kind NumberOfSelectedIndices Indices

  - name: TFLiteDetectionPostProcess
    mnemonic: tflite_detection_post_process
    doc: >
      Decode a single-shot detector's boxes against their anchors, and select the best.

      Anchors is `[n, 4]`, rows of `(y, x, h, w)`. Boxes is `[1, n, 4]`. Divided by the four scales,
      it gives each centre's shift as a fraction of the anchor's size, and the logarithm of each
      side's growth. The classes are the last NumClasses columns of Scores, `[1, n, T]`. Selection
      is that of NonMaxSuppression, except that a score equal to ScoreThreshold is enough.

      With RegularNMS, each class selects up to MaxDetectionsPerClass boxes, and the results hold
      the best MaxDetections of them all. Without it, up to MaxDetections boxes are selected by
      their best score, each fills a row for each of its MaxClassesPerDetection best classes, and
      NumDetections counts boxes, not rows. A detected box is `(y1, x1, y2, x2)`. Spare rows are 0.

      Unlike in Glow, Boxes is not overwritten, the results have room for every row, and a batch of
      more than one is refused.
    operands:
      DetectionBoxes: Out
      DetectionClasses: Out
      DetectionScores: Out
      NumDetections: Out
      Boxes: In
      Scores: In
      Anchors: In
      Scratch: Out scratch
      Order: Out scratch
    members:
      NumClasses: dim
      MaxDetections: dim
      MaxClassesPerDetection: dim = 1
      MaxDetectionsPerClass: dim = 100
      IouThreshold: float
      ScoreThreshold: float
      XScale: float = 10.0
      YScale: float = 10.0
      HScale: float = 5.0
      WScale: float = 5.0
      RegularNMS: bool = false
    shape_rule: detection.post_process
    checks:
      - elem_kind Boxes Scores Anchors float32

  - name: ROIAlign
    doc: >
      Resample boxes of a feature map to one size, by pooling bilinear samples.

      FeatureMap is `[N, H, W, C]` and Result is `[R, OutputHeight, OutputWidth, C]`. A row of Boxes
      is `(x1, y1, x2, y2)`, or `(cx, cy, w, h, degrees)` if Rotated. An extra first column gives
      the box's image; without one, BatchIndices does, also for rotated boxes, which Glow misreads.
      SpatialScale converts boxes to pixels. Aligned then moves them back by half a pixel; otherwise
      each side is made at least one pixel long.

      A bin is sampled SamplingRatio times along each axis, or if that is not positive, as many
      times as it has pixels, rounded up. A sample outside `[-1, H]` or `[-1, W]` is 0, and so is a
      bin with no samples. MAX is the largest sample, which is not the `max` mode of ONNX.

      It is an error if a box holds a NaN or a number beyond 2^40, has a negative side when Aligned,
      or names no image.
    operands: {Result: Out, FeatureMap: In, Boxes: In, BatchIndices: In optional, Pool: Out scratch}
    members:
      Mode: PoolingMode = AVG
      OutputHeight: dim
      OutputWidth: dim
      SamplingRatio: int = 0
      SpatialScale: float = 1.0
      Aligned: bool = false
      Rotated: bool = false
    shape_rule: detection.roi_align
    checks:
      - floating FeatureMap
      - same_elem_kind Boxes FeatureMap
      - elem_kind BatchIndices index

  - name: BBoxTransform
    mnemonic: bbox_transform
    doc: >
      Move and resize boxes by the deltas predicted for each class, and clip them to their image.

      A row of Rois is `(x1, y1, x2, y2)`, or `(cx, cy, w, h, degrees)` if Rotated, after an image
      number that a single image may leave out. A row of ImInfo is an image's height, width and
      scale. Lengths are divided by that scale first, and multiplied back at the end if ApplyScale.
      LegacyPlusOne counts both end pixels in a side's length.

      Deltas and BoxOut have the numbers of one box for each class. Divided by Weights, the first
      four deltas shift the centre by a fraction of each side, and give the logarithm of each side's
      growth, which stops at 62.5 times. The fifth adds radians to the angle. If AngleBoundOn, an
      angle outside the bounds moves one period towards them. A rotated box is clipped only if it is
      within ClipAngleThresh degrees of upright. RoiBatchSplits counts the boxes of each image.

      Unlike in Glow, Rois need not be sorted by image, angles are not truncated, and the number of
      boxes is limited only for 16-bit floats, to what they count exactly.
    operands: {BoxOut: Out, RoiBatchSplits: Out, Rois: In, Deltas: In, ImInfo: In}
    members:
      Weights: list[float] = [1.0, 1.0, 1.0, 1.0]
      ApplyScale: bool = true
      Rotated: bool = false
      AngleBoundOn: bool = true
      AngleBoundLo: int = -90
      AngleBoundHi: int = 90
      ClipAngleThresh: float = 1.0
      LegacyPlusOne: bool = false
    shape_rule: detection.bbox_transform
    checks: [floating Rois, same_elem_kind Deltas ImInfo Rois]

  - name: CollectRpnProposals
    doc: >
      Take the RpnPostNmsTopN best-scoring rows of all levels' Boxes, the best first.

      Each level from RpnMinLevel to RpnMaxLevel has a matrix in Boxes and a vector in Scores. Equal
      scores keep their order, and NaNs come last. If there are too few rows the rest are 0, where
      Glow reads past the end.
    operands: {Result: Out, Boxes: In variadic, Scores: In variadic, Order: Out scratch}
    members: {RpnMaxLevel: int, RpnMinLevel: int, RpnPostNmsTopN: dim}
    shape_rule: detection.collect_proposals
    checks: [floating Boxes, same_elem_kind Scores Boxes]
