format: glowpy quantization profile
version: 1
model: 20ed2f895b070273c9e5f26214fac335514aae68e4abaf1b3640e3dd2eeb2b98
tensors:
  x:
    low: -10.0
    high: 117.5
    counts: [3, 40, 12, 0, 5, 0, 0, 1]
