# Every other recipe, and the user's own file, is laid over this one.
epochs: 5

MODEL:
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

# A teacher's scores hold more than labels do, and take longer to learn.
STUDENT:
  epochs: 8

# With a frozen trunk, this stands in place of all the above.
FROZEN:
  DATASET: {name: Auto, batch_size: 32, valid_fraction: 0}
  PIPELINE: {size: 224}
  METRIC:
    - MeanClassAccuracy:
