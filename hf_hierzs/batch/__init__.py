"""Running a pipeline over a whole file: in chunks, resumably, and on several processes."""

from .chunks import classify_in_chunks, serve
from .job import Job, Summary, label_file, open_job
from .team import Team, launched_team

__all__ = ["Job", "Summary", "Team", "classify_in_chunks", "label_file", "launched_team", "open_job", "serve"]
