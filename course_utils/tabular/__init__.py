"""From a table in a file to a model's input. Importing this does not import TensorFlow."""

from course_utils.tabular.errors import TableError
from course_utils.tabular.parts import Part
from course_utils.tabular.preparing import PreparedTable, prepare
from course_utils.tabular.reading import read_table

__all__ = ["Part", "PreparedTable", "TableError", "prepare", "read_table"]
