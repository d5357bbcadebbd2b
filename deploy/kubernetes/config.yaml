# Shared by the Deployment and the cleaner, whose flags say which of the two they are.
# Keys come from the Secret radar-output, which can also set REDIS_URI.
service:
  interval: 90

source:
  type: s3
  s3:
    endpoint: http://minio:9000
    bucket: radar-intermediate-storage

target:
  type: s3
  s3:
    endpoint: http://minio:9000
    bucket: radar-output-storage

# Replicas divide the topics among themselves through leases in Redis.
redis:
  uri: redis://redis:6379

worker:
  minimumFileAge: 60 # seconds

cleaner:
  age: 7 # days

compression:
  type: gzip

paths:
  inputs: [topics]
  output: output
