"""The clock behind the benchmark's timings."""

import os
import time

# CPU time does not count other jobs' turns, but on Windows it ticks only every 16 ms.
clock = time.perf_counter if os.name == "nt" else time.process_time
