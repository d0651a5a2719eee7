# Slurm. Copy this, and fill in what your site needs.
kind: slurm
workers: 64                   # the most at once, each on one core
wait: 24h                     # give up if the queue starts no worker for this long
options:                      # for each job; any option of dask_jobqueue.SLURMCluster
  cores: 8
  memory: 16GB
  walltime: "02:00:00"
  # queue: normal
  # account: my-project
  # job_extra_directives:
  #   - --qos=normal
  # interface: ib0            # the network between the driver and the nodes
  # job_script_prologue:
  #   - module load python
driver:                       # for `tmrca submit`: how the driver's job differs
  memory: 8GB
  walltime: "24:00:00"
