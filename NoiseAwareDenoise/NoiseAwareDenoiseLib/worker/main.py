"""The worker process: `main.py FOLDER` runs each job in FOLDER that its input names."""

import json
import os
import queue
import shutil
import sys
import threading
import traceback
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, TextIO


def _private_input() -> TextIO:
    # On Windows, loading numpy's libraries hangs while another thread is reading descriptor 0.
    private = os.fdopen(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return private


def _clear_up_and_exit(folder: Path) -> NoReturn:
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _listen(lines: TextIO, jobs: "queue.SimpleQueue[str]", folder: Path) -> None:
    """Queue jobs until the input closes, as it does when Slicer cancels, quits or crashes."""
    for line in lines:
        jobs.put(line.strip())
    _clear_up_and_exit(folder)


def serve(folder: Path) -> None:
    jobs: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(_private_input(), jobs, folder), daemon=True).start()

    # Imported only now, so that a cancel is heard while they load.
    from noise_aware_denoise import DenoiseError
    from noise_aware_denoise.runtime.process import tune_process
    from NoiseAwareDenoiseLib.steps import finish
    from NoiseAwareDenoiseLib.worker import engine_tasks, file_tasks, transfer

    tune_process()
    tasks: dict[str, Any] = {
        "estimate": engine_tasks.estimate,
        "denoise": engine_tasks.denoise,
        "preview": engine_tasks.preview,
        "load": file_tasks.load,
        "save": file_tasks.save,
        "save_dicom": file_tasks.save_dicom,
    }

    def say(job: str, **message: Any) -> None:
        line = transfer.MARK + json.dumps({"pid": os.getpid(), "job": job, **message})
        try:
            print(line, flush=True)
        except OSError:  # Slicer has gone, and the listening thread may not have heard yet
            _clear_up_and_exit(folder)

    def report(job: str, text: str, fraction: float | None) -> None:
        say(job, text=text, fraction=fraction)

    def run(job: str) -> dict[str, Any]:
        request = json.loads((folder / job / transfer.REQUEST).read_bytes())
        blocks = transfer.allocate(request["layout"])
        finish(transfer.read_blocks(folder / job / transfer.INPUT, blocks))
        task = tasks[request["task"]]
        reply, blocks = task(blocks, partial(report, job), **request["arguments"])
        finish(transfer.write_blocks(folder / job / transfer.OUTPUT, blocks))
        return {**reply, "layout": transfer.layout_of(blocks)}

    report("", "Started", None)  # which tells Slicer the process id
    while True:
        job = jobs.get()
        try:
            say(job, reply=run(job))
        except DenoiseError as error:
            say(job, reply={"error": str(error)})
        except Exception as error:
            text = f"The work failed ({type(error).__name__}: {error}). Nothing was changed."
            say(job, reply={"error": text, "traceback": traceback.format_exc()})


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    serve(Path(sys.argv[1]))
