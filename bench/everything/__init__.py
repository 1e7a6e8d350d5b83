"""Times every command, HTTP operation and Python function at three sizes, each beside a peer or a baseline."""
