# CTest runs it, once for each build.
collect_ignore = ["test_preload.py"]
