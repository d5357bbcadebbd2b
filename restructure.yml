# Every setting, at its default. A key with no value, or left out, keeps its default.
# Times are in seconds. docs/settings.md is the reference.

paths:
  inputs: []              # roots, topics, partitions or files, such as [/topics]
  output: output          # the root of the output tree
  state:                  # the record of what is done; .restructure in the output
  temp:                   # scratch files; the system's temporary folder
  path:
    format: ${projectId}/${userId}/${topic}/${filename}
    plugins: fixed time key value    # add mp for ${mp:...}
    properties:
      timeBinFormat:      # the time in ${filename}; yyyyMMdd_HH'00'
      timeField:          # for data from outside RADAR, such as value.createdAt
      timeUnit:           # of a number in timeField: s, ms, us or ns
      userField:          # such as after.patient
      projectField:
      managementPortalUrl:
      managementPortalClientId:
      managementPortalClientSecret:
      managementPortalTokenUrl:      # for Hydra, such as https://host/hydra/oauth2/token
      managementPortalScopes:
      managementPortalAudience:
  bucket:                 # to spread the output over several buckets
    format:               # such as radar-${projectId}
    plugins: fixed time key value
    properties: {}
    disabledFormats: []   # regular expressions; a name that matches becomes defaultName
    defaultName: radar-output-storage

format:
  type: csv               # csv, json, parquet, avro or odm
  schemaFiles: true       # write schema-TOPIC.json beside the data
  excludeFields:          # such as [value.note]. Blank: what the tree has recorded. []: nothing
  deduplication:
    enable: false
    distinctFields: []    # compare only these, such as [key.sourceId, value.time]
    ignoreFields: []      # or compare all but these
  properties:
    escapeFormulas:       # false: put no ' before CSV text that a spreadsheet would run
    readableValues:       # true: dates, times and decimals as text, in CSV and JSON

compression:
  type: none              # none, gzip, zip or zstd
  properties: {}          # for a plug-in

source:
  type:                   # local, hdfs, s3 or azure; local unless -n or a URL says otherwise
  formats: [avro]         # also json and parquet; other files are left alone
  keysBesideValues: false # true: each NAME.avro waits for its NAME.keys.avro
  namePattern:            # for names of no known sink, such as /(?P<topic>\w+)/p(?P<partition>\d+)/(?P<offset>\d+)
  hdfs:
    nameNodes: []         # host[:port]; several for high availability
    properties: {}        # Hadoop settings
    kerberos:
      principal:          # such as radar@HOSPITAL.ORG
      keytab:             # a file; with none, the ticket cache
  s3:
    endpoint:             # such as https://s3.amazonaws.com
    region:
    bucket:
    accessToken:          # with no keys, the AWS credential chain is used
    secretKey:
    endOffsetFromTags: false
    connectTimeout: 60
    writeTimeout: 60
    readTimeout: 60
  azure:
    endpoint:             # such as https://ACCOUNT.blob.core.windows.net
    container:
    accountName:          # give these two,
    accountKey:
    sasToken:             # or this,
    username:             # or, for a gateway, these two
    password:
    endOffsetFromMetadata: false
    connectTimeout: 60
    writeTimeout: 60
    readTimeout: 60
    responseTimeout: 60
  index:
    fullSyncInterval: 3600
    emptyDirectorySyncInterval: 900
  properties: {}          # for a plug-in

target:
  type:                   # local, s3 or azure; local unless a URL says otherwise
  local:
    userId: -1            # the owner of new files; -1 is the process's own
    groupId: -1
  s3:
    endpoint:
    region:
    bucket:
    accessToken:
    secretKey:
    connectTimeout: 60
    writeTimeout: 60
    readTimeout: 60
  azure:
    endpoint:
    container:
    accountName:
    accountKey:
    sasToken:
    username:
    password:
    connectTimeout: 60
    writeTimeout: 60
    readTimeout: 60
    responseTimeout: 60
  properties: {}          # for a plug-in

redis:
  uri:                    # such as redis://localhost:6379; with none, Redis is not used
  lockPrefix: radar-output/lock

service:
  enable: false           # keep running, and poll
  interval: 300
  listen:                 # such as :9464, for /healthz, /readyz and /metrics

worker:
  enable: true            # false: only clean
  numThreads:             # every core
  maxFilesPerTopic:       # in one pass; no limit
  cacheSize: 100          # open output files, up to 32 or numThreads
  cacheOffsetsSize: 500000    # records in a batch
  minimumFileAge:         # 0 for a local source, or else 60

cleaner:
  enable: false           # delete source files whose rows are all in the output
  interval: 1260
  age: 7                  # days
  maxFilesPerTopic:       # in one pass; no limit

iceberg:
  warehouse:              # a folder or s3://bucket/prefix for a table of each topic
  enable: false           # a service keeps the tables up to date
  interval: 3600
  retention: 7            # days that an old snapshot is kept
  listen:                 # serve them as a read-only REST catalog, as at 127.0.0.1:8181
  token:                  # needed beyond loopback; or ICEBERG_TOKEN

includeProjectIds: []     # write only these projects; all

# What differs for one topic. An example:
topics:
#  questionnaire_response:
#    exclude: false
#    excludeFromDelete: true
#    # The cleaner removes older rows from the tree and the tables.
#    retentionDays: 90
#    excludeFields: [key.projectId]
#    deduplication:
#      enable: true
#      distinctFields: [key.sourceId, value.time]
#      ignoreFields: []
#    pathProperties:
#      format: ${projectId}/${userId}/${topic}/${value:name}/${filename}
#      plugins: fixed value
#      properties: {timeBinFormat: yyyyMMdd}
