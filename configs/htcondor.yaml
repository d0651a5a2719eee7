# HTCondor, on a pool with a shared file system. Copy this, and fill in what your site needs.
kind: htcondor
workers: 64                   # the most at once, each on one core
wait: 24h                     # give up if the queue starts no worker for this long
options:                      # for each job; any option of dask_jobqueue.HTCondorCluster
  cores: 8
  memory: 16GB
  disk: 1GB
  # worker_extra_args: [--lifetime, 110m]   # if the pool limits how long a job runs
  job_extra_directives:
    getenv: true              # workers get your environment
    should_transfer_files: "NO"
  # interface: ib0            # the network between the driver and the nodes
  # job_script_prologue:
  #   - module load python
driver:                       # for `tmrca submit`: how the driver's job differs
  memory: 8GB
  job_extra_directives:
    getenv: true
    universe: local           # on the access point, from which it can submit workers
