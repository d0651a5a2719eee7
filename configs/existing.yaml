# A Dask scheduler that is already running. It is never scaled or stopped.
kind: existing
address: tls://127.0.0.1:8786
# scheduler_file: scheduler.json   # in place of the address
keys:                              # for a tls:// address only
  ca_file: keys/ca.pem
  cert: keys/client.pem
  key: keys/client.key
