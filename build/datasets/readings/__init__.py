"""The ways to label the pictures that the evidence allows, and the choice among them."""
