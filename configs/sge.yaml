# Grid Engine. Copy this, and fill in what your site needs.
kind: sge
workers: 64                   # the most at once, each on one core
wait: 24h                     # give up if the queue starts no worker for this long
options:                      # for each job; any option of dask_jobqueue.SGECluster
  cores: 8
  memory: 16GB
  walltime: "02:00:00"
  # queue: all.q
  resource_spec: h_vmem=4G    # Grid Engine is told of neither `cores` nor `memory`: ask in your site's terms
  job_extra_directives:
    - -pe smp 8
    - -S /bin/bash
    - -V                      # workers get your environment
  # interface: ib0            # the network between the driver and the nodes
  # job_script_prologue:
  #   - module load python
driver:                       # for `tmrca submit`: how the driver's job differs
  walltime: "24:00:00"
  resource_spec: h_vmem=16G
  job_extra_directives:
    - -S /bin/bash
    - -V
