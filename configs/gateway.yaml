# Dask Gateway. Needs tmrca-dask[gateway]. On a JupyterHub that has one, `kind` alone is enough.
kind: gateway
workers: 32
address: https://gateway.example.org
gateway:                      # the `gateway` section of Dask's configuration
  auth:
    type: basic
    kwargs:
      password: "{GATEWAY_PASSWORD}"   # read from this environment variable
# options:                    # the cluster options that your gateway offers
#   image: registry.example.org/tmrca-dask:0.1.0
