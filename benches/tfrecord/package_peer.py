"""Times the `tfrecord` package on a file, and prints the best seconds and the number of records.

It cannot be imported beside TensorFlow, so it has a process of its own.
"""

import sys
import time

from tfrecord.reader import tfrecord_iterator

times = []
for _ in range(3):
    start = time.perf_counter()
    count = sum(1 for _ in tfrecord_iterator(sys.argv[1]))
    times.append(time.perf_counter() - start)
print(min(times), count)
