# Any Dask cluster class, by name. This one needs dask-cloudprovider[aws], and the job's files on S3.
kind: custom
cluster_class: dask_cloudprovider.aws.EC2Cluster
workers: 8                    # as the class counts them: here, machines
options:                      # passed to the class
  region: eu-west-2
  instance_type: c7i.2xlarge
  docker_image: registry.example.org/tmrca-dask:0.1.0
  iam_instance_profile: {Name: tmrca-storage}
