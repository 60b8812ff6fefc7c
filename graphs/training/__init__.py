"""The parts of a training graph: the queue, the towers, the reduction and the update."""
