# The most accurate: every layer learns, for longer, against strong augmentation.
epochs: 24

DATASET:
  batch_size: 64

PIPELINE:
  train:
    transform:
      - RandomCrop: {min_area: 0.4}
      - RandomFlip:
      - ColorJitter: {brightness: 16, saturation: 0.25, contrast: 0.25, hue: 0.1}
      - RandomRotation:
      - RandomErasing:
      - CutMix:

MODEL:
  frozen_before: null

OPTIMIZER:
  relative_gain: 6
  newton_schulz_steps: 4
  weight_decay: 0.0005

FROZEN:
  int8: false
