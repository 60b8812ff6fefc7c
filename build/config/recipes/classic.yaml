# Fine-tuning as it was done with Caffe: the baseline that the other recipes are measured against.
epochs: 200

MODEL:
  head: {layer_norm: false, dropout: 0.5}
  loss: {label_smoothing: 0}
  frozen_before: null
  class_frequencies: training

DATASET:
  batch_size: 256

PIPELINE:
  size: 256
  train:
    transform:
      - CenterCrop: {target_size: 224}
      - RandomFlip:
      - ColorJitter: {brightness: 32, saturation: 0.5, contrast: 0.5, hue: 0.2}
  valid:
    transform:
      - CenterCrop: {target_size: 224}

OPTIMIZER:
  name: Momentum
  learning_rate: 0.001
  new_learning_rate: 0.01
  schedule: {name: Staircase, steps: 25000, factor: 0.1}
