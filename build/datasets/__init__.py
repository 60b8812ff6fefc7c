"""From a folder of photos to a checked data set: `find_examples`, then `prepare_dataset`.

The first step needs no TensorFlow, so a wrong path or a malformed list fails at once.
"""

from build.datasets.annotations import Annotations
from build.datasets.auto import Auto, find_examples
from build.datasets.cars import StanfordCars
from build.datasets.listing import Entry, Layout, Listing, as_label
from build.datasets.preparing.prepare import DataOptions, prepare_dataset
from build.datasets.readings.layouts import ClassFolders, CsvFiles, ListFiles
from build.datasets.unsorted import Unsorted

__all__ = [
    "Annotations",
    "Auto",
    "ClassFolders",
    "CsvFiles",
    "DataOptions",
    "Entry",
    "Layout",
    "ListFiles",
    "Listing",
    "StanfordCars",
    "Unsorted",
    "as_label",
    "find_examples",
    "prepare_dataset",
]
