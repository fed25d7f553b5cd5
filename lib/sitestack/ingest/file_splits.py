"""Plans an ingest: groups the input files into commits, and their splits into tasks of about equal size."""

import heapq
import math

from sitestack.ingest.inputs import InputFile
from sitestack.ingest.readers import find_reader
from sitestack.ingest.readers.base import FileSplit

# The bytes that one task reads between commits. This bounds the work that a killed ingest loses.
_TASK_BYTES = 1 << 29
# Opening a file takes about as long as reading this many bytes.
_OPEN_COST_BYTES = 1 << 14

ReadTask = list[FileSplit]


def plan_commits(files: list[InputFile], task_count: int) -> list[list[ReadTask]]:
    """Return up to `task_count` tasks for each commit. Each of `files` is wholly in one commit."""
    file_groups: list[list[InputFile]] = []
    group_bytes = 0
    for file in files:
        if not file_groups or group_bytes > task_count * _TASK_BYTES:
            file_groups.append([])
            group_bytes = 0
        file_groups[-1].append(file)
        group_bytes += file.size
    return [_assign_splits_to_tasks(_split_files(group, task_count), task_count) for group in file_groups]


def _split_files(files: list[InputFile], task_count: int) -> list[FileSplit]:
    # Splits of half a task's bytes are small enough to balance the tasks.
    target_bytes = sum(file.size for file in files) / task_count / 2
    splits = []
    for file in files:
        split_bytes = max(target_bytes, find_reader(file.path).min_split_bytes)
        split_count = min(math.ceil(file.size / split_bytes), task_count) or 1
        splits += [FileSplit(file, index, split_count) for index in range(split_count)]
    return splits


def _assign_splits_to_tasks(splits: list[FileSplit], task_count: int) -> list[ReadTask]:
    """Assign each split, the largest first, to the task with the fewest bytes."""
    tasks: list[ReadTask] = [[] for _ in range(min(task_count, len(splits)))]
    load_heap = [(0, task_index) for task_index in range(len(tasks))]
    for split in sorted(splits, key=lambda split: -split.file.size / split.split_count):
        task_bytes, task_index = load_heap[0]
        tasks[task_index].append(split)
        task_bytes += split.file.size // split.split_count + _OPEN_COST_BYTES
        heapq.heapreplace(load_heap, (task_bytes, task_index))
    return tasks
