"""Every limit that podplan sets on its input. Each is well above what real clusters bring."""

MIB, GIB = 2**20, 2**30

MAX_DUMP_BYTES = 4 * GIB
"""One `-c` file, after gunzip."""
MAX_MANIFEST_BYTES = 256 * MIB
"""One `-f` file, after gunzip."""
MAX_GZIP_RATIO = 400
"""How far a file may grow in gunzip, once it is past GZIP_RATIO_FROM_BYTES."""
GZIP_RATIO_FROM_BYTES = 64 * MIB

MAX_DEPTH = 100
"""Maps and lists inside each other."""
MAX_ALIASED_VALUES = 1_000_000
"""The values that one file's YAML aliases stand for."""
MAX_ALIASED_BYTES = 64 * MIB
"""The text that they stand for."""

MAX_GROUP_NODES = 20_000
"""The nodes of all node groups together."""
MAX_REPLICAS = 200_000
"""The pods that one workload may ask for."""
MAX_PODS = 500_000
"""The pods of all workloads together."""
MAX_STEPS = 10_000
"""The steps of one run."""
