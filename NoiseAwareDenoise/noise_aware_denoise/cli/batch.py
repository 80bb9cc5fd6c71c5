"""Running many jobs, so that one's failure never stops the rest."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from .console import Console
from .denoising import denoise_jobs
from .job import ScanJob
from .messages import error_message

JobGroup = Sequence[ScanJob]  # one scan, or runs that are denoised together
_SMALL = 32 << 20  # bytes on disk; larger scans are never in memory two at a time


@dataclass
class Batch:
    """`failed` has a message for each job that did."""

    console: Console
    denoised: list[ScanJob] = field(default_factory=list)
    already_done: list[ScanJob] = field(default_factory=list)
    failed: dict[ScanJob, str] = field(default_factory=dict)

    def run(self, groups: Sequence[JobGroup]) -> None:
        """The next scan is read, and the last one written, while the network runs."""
        ahead: Future[bool] | None = None
        written: Future[None] | None = None
        with ThreadPoolExecutor(2) as pool:
            for index, group in enumerate(groups):
                is_read = ahead.result() if ahead else self._read(group)
                following = groups[index + 1 : index + 2]
                overlaps = bool(following) and all(map(_is_small, (group, *following)))
                ahead = pool.submit(self._read, following[0]) if overlaps else None
                progress = partial(self._show, index)
                if is_read and self._attempt(group, partial(denoise_jobs, group, progress)):
                    if written:
                        written.result()
                    written = pool.submit(self._write, group)
                if written and not overlaps:
                    written.result()

    def _read(self, group: JobGroup) -> bool:
        """Whether the group is now ready to denoise."""

        def read() -> bool:
            if not [job for job in group if not job.is_done()]:
                self.already_done.extend(group)
                return False
            for job in group:
                job.read()
            return True

        return self._attempt(group, read)

    def _write(self, group: JobGroup) -> None:
        for job in group:
            if not job.outputs:
                self.already_done.append(job)
            elif self._attempt([job], job.write):
                self.denoised.append(job)
                for warning in job.warnings + job.file_notes:
                    self.console.warn(f"Warning: {job.source.title}: {warning}")
                self.console.say(job.summary)
            job.release()

    def _attempt(self, group: JobGroup, step: Callable[[], object]) -> bool:
        """Whether the step neither raised nor returned False."""
        try:
            return step() is not False
        except Exception as error:
            message, titles = error_message(error), ", ".join(job.source.title for job in group)
            is_named = message.startswith(titles)
            self.console.warn(f"Failed: {message if is_named else f'{titles}: {message}'}")
            for job in group:
                self.failed[job] = message
                job.release()
            return False

    def _show(self, index: int, done: float) -> None:
        self.console.show(index + done)


def _is_small(group: JobGroup) -> bool:
    return sum(job.size for job in group) < _SMALL
