"""Training, segmentation and evaluation on Spark, for data that one machine does not hold.

Executors run the same Rust as everything else, on parts that each have all the rows of some users. They need this package
installed. Only the parts' results come to the driver.
"""

from ._evaluate import evaluate
from ._segment import assign, segment
from ._train import train

__all__ = ["assign", "evaluate", "segment", "train"]
