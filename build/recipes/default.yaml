# Every other recipe, and the user's own file, is laid over this one.
epochs: 5

MODEL:
  backbone: {name: GoogLeNet}
  head: {name: PooledHead}
  loss: {name: CrossEntropy, label_smoothing: 0.2}

DATASET:
  name: Auto
  batch_size: 32

PIPELINE:
  size: 224
  train:
    transform:
      - RandomCrop: {min_area: 0.6}
      - RandomFlip:

OPTIMIZER:
  name: Muon
  learning_rate: 0.001
  new_learning_rate: 0.001
  schedule: {name: WarmupDecay}

METRIC:
  - MeanClassAccuracy:

BY_BACKBONE:
  GoogLeNet:
    MODEL: {frozen_before: inception_3a}
  VGG16:
    MODEL: {frozen_before: conv3_1}
