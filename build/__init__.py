"""Compiles a configuration, a data set and pretrained weights into a MetaGraph."""
