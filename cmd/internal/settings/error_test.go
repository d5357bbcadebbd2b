package settings

import (
	"errors"
	"strings"
	"testing"
)

// refused checks the start of the error's text, and what else it must say.
func refused(t *testing.T, err error, start, says string) {
	t.Helper()
	if _, ours := errors.AsType[*Error](err); !ours || !strings.HasPrefix(err.Error(), start) || !strings.Contains(err.Error(), says) {
		t.Errorf("got  %v\nwant %s ... %s", err, start, says)
	}
}

func TestAMistakeInTheFileGetsItsLineAndWhatToDo(t *testing.T) {
	const s3 = "source:\n  type: s3\n  s3:\n    endpoint: 127.0.0.1\n    bucket: b\n"
	for _, c := range [][3]string{
		{"worker:\n  numThread: 2", "2: worker.numThread:", `did you mean "numThreads"?`},
		{"\uFEFF# a\r\nWorker: {}\r\n", "2: Worker:", `did you mean "worker"?`},
		{"topics:\n  a.b:\n    deduplicate: true", "3: topics.a.b.deduplicate:", `"deduplication"`},
		{"zzzzzz: 1", "1: zzzzzz: unknown setting; valid here: service, source", ""},
		{"compression:\n  type: gz", "2: compression.type:", `did you mean "gzip"?`},
		{"target:\n  type: hdfs", "2: target.type:", "local, s3, azure"},
		{"service:\n  interval: 5m", "2: service.interval:", `"5m" is not a whole number of seconds`},
		{"cleaner:\n  age: 0.5", "2: cleaner.age:", "whole number of days"},
		{"cleaner:\n  enable: true\n  age: 0", "3: cleaner.age:", "at least 1"},
		{"cleaner:\n  enable: maybe", "2: cleaner.enable:", "true or false"},
		{"worker:\n  numThreads: 0", "2: worker.numThreads:", "at least 1"},
		{"worker: {}\nworker: {}", "2: worker:", "already set at line 1"},
		{"worker: {}\n---\ncleaner: {}", "2: ", "second document"},
		{"worker:\n\tenable: true", "2: not valid YAML", "tabs"},
		{"worker:\n  enable:\u00a0true\n  cacheSize: 1", "", "line 2 has a no-break space"},
		{"paths:\n  properties: {timeField:value.at}", "2: paths.properties.timeField:", "a colon and a space"},
		{"format: csv", "1: format:", "block"},
		{"- a", "1: needs a block", ""},
		{"worker: {<<: 1}", "1: <<:", "block"},
		{"format:\n  excludeFields: a, b", "2: format.excludeFields:", "list"},
		{"paths:\n  inputs:\n  - a\n  -\n", "2: paths.inputs:", "line 4"},
		{"paths:\n  output: ''", "2: paths.output:", "blank"},
		{"format:\n  properties:\n    escapeFormulas: sure", "3: format.properties.escapeFormulas:", "true or false"},
		{"paths:\n  properties:\n    timeFeild: a", "3: paths.properties.timeFeild:", `"timeField"`},
		{"paths:\n  properties:\n    format: a", "3: paths.properties.format:", "paths.path.format"},
		{"service: {}\nhdfs: {name: a}", "2: hdfs:", "source.hdfs.nameNodes"},
		{"storage: {}", "1: storage:", "target.local.userId"},
		{"paths:\n  factory: org.example.FormattedPathFactory", "2: paths.factory:", "docs/plugins.md"},
		{"format:\n  factory: org.radarbase.output.Other", "2: format.factory:", "docs/plugins.md"},
		{"topics:\n  a:\n    pathProperties:\n      plugins: fixed org.example.Mine", "4: topics.a.pathProperties.plugins:", "docs/plugins.md"},
		{"paths:\n  path:\n    plugins: fixed vaule", "3: paths.path.plugins:", `did you mean "value"?`},
		{"paths:\n  path:\n    plugins: fixed, value", "3: paths.path.plugins:", "spaces"},
		{"paths:\n  bucket:\n    disabledFormats: ['(']", "3: paths.bucket.disabledFormats:", "missing closing"},
		{"paths:\n  bucket:\n    format: a", "3: paths.bucket.format:", "local target"},
		{"paths:\n  state: s3://b/state", "2: paths.state:", "plain path"},
		{"service:\n  listen: 9464", "2: service.listen:", ":port"},
		{"\nsource:\n  type: s3", "2: source.s3.endpoint:", "SOURCE_S3_ENDPOINT"},
		{s3 + "    accessToken: a", "6: source.s3.accessToken:", "SOURCE_S3_SECRET_KEY"},
		{strings.Replace(s3, "0.1", "0.1/b", 1), "4: source.s3.endpoint:", "bucket has its own"},
		{s3 + "    readTimeout: -1", "6: source.s3.readTimeout:", "at least"},
		{s3 + "paths:\n  inputs: ['s3://other/a']", "7: paths.inputs:", "source.s3.bucket (restructure.yml:5)"},
		{"target:\n  type: azure\n  azure: {endpoint: 127.0.0.1}", "3: target.azure.container:", "needed"},
	} {
		_, err := load(t, c[0], nil, Flags{})
		refused(t, err, "restructure.yml:"+c[1], c[2])
	}
}

func TestAMistakeOutsideTheFileNamesItsFlagOrVariable(t *testing.T) {
	for start, flags := range map[string]Flags{
		"--format: format.type: \"jsno\" is no known type; did you mean \"json\"?": {"format": {"jsno"}},
		"--interval: service.interval:":                                            {"interval": {"0"}},
		"--output-directory: paths.output: is blank":                               {"output-directory": {""}},
		"--output-directory: paths.output: takes a path or s3://":                  {"output-directory": {"hdfs://a/b"}},
		"--nameservice: source.hdfs.nameNodes:":                                    {"nameservice": {"a,"}},
		"command line: paths.inputs: an input is blank":                            {Inputs: {""}},
		"command line: paths.inputs: input 2 is on another source":                 {Inputs: {"a", "s3://b/a"}},
		"command line: paths.inputs: input 3 is on another source":                 {Inputs: {"s3://b/a", "s3://b/b", "s3://c/a"}},
		"command line: paths.inputs: takes paths":                                  {Inputs: {"gs://b/a"}},
		"command line: paths.inputs: the URL disagrees with source.type":           {"nameservice": {"a"}, Inputs: {"s3://b/a"}},
		"command line: paths.inputs: the URL disagrees with source.hdfs":           {"nameservice": {"a"}, Inputs: {"hdfs://b/a"}},
	} {
		_, err := load(t, "", nil, flags)
		refused(t, err, start, "")
	}
	_, err := load(t, "", env{"REDIS_URL": "localhost:6379"}, Flags{})
	refused(t, err, "REDIS_URL: redis.uri:", "redis[s]://")
}

func TestNoErrorQuotesASecret(t *testing.T) {
	for _, text := range []string{
		"redis: {uri: 'redis://:hunter2@host:port'}",
		"redis: {uri: 'redis://:hunter2/x@host'}",
		"redis: {uri: 'redis://me:12/hunter2@host'}",
		"redis: {uri: 'redis://me:12?hunter2@host'}",
		"redis: {uri: 'redis://me:12#hunter2@host'}",
		"redis: {uri: 'redis://:%hunter2@host'}",
		"redis: redis://:hunter2@host",
		"source: {s3: {secretKey:hunter2}}",
		"source: {s3: {secretKey=hunter2}}",
		"source: {s3: {secretKy: hunter2}}",
		"source: {s3: {secretKey: a,hunter2}}",
		"source: {s3: {secretKey: ,hunter2}}",
		"source: {s3: {secretKey: a,hunter2: b}}",
		"source: {s3: {secretKey: a,hunter2,hunter2}}",
		"source: {s3: {secretKey:a,hunter2}}",
		"source: {azure: {endpoint: a/sig=a,hunter2}}",
		"source: {hdfs: {properties: {a.password: a,hunter2=}}}",
		"redis: {uri: redis://:a,hunter2@host}",
		"iceberg: {token: a,hunter2}",
		"paths: {properties: {managementPortalClientSecret: a,hunter2}}",
		"source: {s3: {secretKey: [hunter2]}}",
		"source: {s3: {secretKey: {{hunter2}}}}",
		"source: {s3: {secretKey: *hunter2}}",
		"source: {s3: {secretKey: !hunter2 }}",
		"source: {s3: {secretKey: &hunter2 }}",
		"paths: {properties: {managementPortalClientSecret: &hunter2 }}",
		"source:\n  type: s3\n    secretKey:hunter2",
		"source:\n  s3:\n    readTimeout: 5\n      secretKey:hunter2",
		"source: {type: s3, s3: {bucket: b, endpoint: 'http://me:hunter2@host'}}",
		"source: {type: hdfs, hdfs: {nameNodes: ['me:hunter2@host']}}",
		"paths: {inputs: ['s3://me:hunter2@bucket/a']}",
		"paths: {output: 's3://me:hunter2/x@bucket/a'}",
	} {
		if _, err := load(t, text, nil, Flags{}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestALaterProblemPointsIntoTheFile(t *testing.T) {
	s := mustLoad(t, "paths:\n  properties:\n    timeUnit: h\n  path:\n    format: a\ntopics:\n  a.b:\n    pathProperties: {}", nil, Flags{})
	cause := errors.New("wrong")
	for key, where := range map[string]string{
		"paths.path.format":                "restructure.yml:5: ",
		"paths.path.properties.timeUnit":   "restructure.yml:3: ",
		s.Topic("a.b").PathKey + ".format": "restructure.yml:8: ",
		"worker.enable":                    "",
	} {
		err := s.Problem(key, cause)
		refused(t, err, where+key+": wrong", "")
		equal(t, errors.Is(err, cause), true)
	}
}
