"""Running a classifier over a whole file: in chunks, resumably, again on a later version, and on several processes."""

from .chunks import classify_in_chunks, serve
from .job import Job, open_job
from .processes import Processes, launched_processes

__all__ = ["Job", "Processes", "classify_in_chunks", "launched_processes", "open_job", "serve"]
