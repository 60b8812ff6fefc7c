# A good model as soon as possible.
epochs: 2

PIPELINE:
  train:
    transform:
      - RandomCrop: {min_area: 0.85}
      - RandomFlip:

FROZEN: {}
