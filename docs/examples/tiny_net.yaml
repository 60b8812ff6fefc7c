plugins: [tiny_net.py]

MODEL:
  backbone: {name: TinyNet}

OPTIMIZER:
  new_learning_rate: 0.01
