# This machine. It is also what `tmrca run` uses without --cluster.
kind: local
# workers: 4                  # default: every core that this process may use
# dashboard: 127.0.0.1:8787   # needs bokeh
