# For the built-in sample, whose small pictures are learnt from scratch.
epochs: 6

PIPELINE:
  size: 64
  train:
    transform:
      - RandomCrop: {min_area: 0.85}
      - RandomFlip:
