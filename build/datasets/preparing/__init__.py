"""From a listing to the data set that a graph carries. This needs TensorFlow."""
