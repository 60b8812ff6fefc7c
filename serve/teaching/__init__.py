"""Has one model label photos for another, and then sets the two side by side."""
