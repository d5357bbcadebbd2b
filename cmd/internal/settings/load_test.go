package settings

import (
	"errors"
	"io/fs"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
)

var known = Known{
	Formats:      []string{"csv", "json", "parquet"},
	Compressions: []string{"none", "gzip", "zip", "zstd"},
	Sources:      []string{"local", "hdfs", "s3", "azure", "ftp"},
	Targets:      []string{"local", "s3", "azure"},
	PathPlugins:  []string{"fixed", "time", "key", "value", "mp"},
}

type env map[string]string

func (e env) get(name string) string { return e[name] }

// load reads text as restructure.yml, in a new working folder.
func load(t *testing.T, text string, environment env, flags Flags) (*Settings, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile(defaultFile, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(Input{Getenv: environment.get, Flags: flags, Known: known})
}

func mustLoad(t *testing.T, text string, environment env, flags Flags) *Settings {
	t.Helper()
	s, err := load(t, text, environment, flags)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func printed(t *testing.T, s *Settings) string {
	t.Helper()
	var text strings.Builder
	if err := s.Print(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestOnlyTheDefaultFileMayBeMissing(t *testing.T) {
	t.Chdir(t.TempDir())
	s, err := Load(Input{Getenv: env{}.get, Known: known})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, []string{s.File, s.Source.Type, s.Target.Type, s.Redis.URI}, []string{"", "local", "local", ""})
	_, err = Load(Input{File: "absent.yml", Getenv: env{}.get, Known: known})
	if _, ours := errors.AsType[*Error](err); !ours || !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "absent.yml") {
		t.Errorf("got %v", err)
	}
}

func TestBlankFilesAndBlocksKeepTheDefaults(t *testing.T) {
	want := printed(t, mustLoad(t, "", nil, Flags{}))
	for _, text := range []string{
		"\n", "# nothing\n", "\uFEFF", "---\n", "{}", "~", "---\n---\n",
		"source:\ntarget: {}\nworker: null\ntopics:\ncleaner: ''\nservice: {interval: '', enable: }\npaths: {inputs: ~, properties: {format: }}",
	} {
		equal(t, printed(t, mustLoad(t, text, nil, Flags{})), want)
	}
}

func TestAFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	const clean = "format:\n  type: json\n  deduplication:\n    enable: true\nworker:\n  cacheOffsetsSize: 1000000\npaths:\n  output: é\n"
	s := mustLoad(t, clean, nil, Flags{})
	equal(t, []any{s.Format.Type, s.Format.Deduplication.Enable, s.Worker.CacheOffsetsSize, s.Paths.Output}, []any{"json", true, 1000000, "é"})
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"BOM and CRLF": "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":       string(wide),
		"markers":      "---\n" + clean + "---\n",
		"letter case":  strings.NewReplacer("json", "JSON", "true", "Yes").Replace(clean),
		"quotes":       strings.NewReplacer("1000000", `"1000000"`, "true", "'true'").Replace(clean),
		"Helm":         strings.Replace(clean, "1000000", "1e+06", 1),
		"folded":       strings.Replace(clean, "é", ">\n    é", 1),
		"anchors":      "x-on: &on {enable: true}\nx-a: &a {type: csv, deduplication: *on}\nformat: &f {<<: [*a, *f], type: json}\n" + strings.SplitAfter(clean, "true\n")[1],
	} {
		t.Run(name, func(t *testing.T) { equal(t, printed(t, mustLoad(t, text, nil, Flags{})), printed(t, s)) })
	}
}

func TestFlagsOverrideTheEnvironmentWhichOverridesTheFile(t *testing.T) {
	const file = "redis: {uri: 'redis://file'}"
	equal(t, mustLoad(t, file, env{"REDIS_URI": ""}, Flags{}).Redis.URI, "redis://file")
	equal(t, mustLoad(t, file, env{"REDIS_URL": "redis://url\n"}, Flags{}).Redis.URI, "redis://url")
	equal(t, mustLoad(t, file, env{"REDIS_URL": "redis://url", "REDIS_URI": "rediss://uri/1"}, Flags{}).Redis.URI, "rediss://uri/1")
	equal(t, mustLoad(t, file, env{"REDIS_URI": "redis://uri"}, Flags{"redis": {"redis://flag"}}).Redis.URI, "redis://flag")
}

func TestEveryFlagIsHonoured(t *testing.T) {
	s := mustLoad(t, "format: {deduplication: {enable: true}}\nworker: {maxFilesPerTopic: 20}\npaths: {inputs: [a]}", nil, Flags{
		"nameservice": {"one, two:9000"}, "output-directory": {"/out"}, "format": {"Parquet"}, "compression": {"ZSTD"},
		"deduplicate": {"false"}, "service": {"true"}, "interval": {"5"}, "cleaner": {"true"}, "no-restructure": {"true"},
		"num-threads": {"3"}, "cache-size": {"4"}, "max-files-per-topic": {"-1"}, "tmp-dir": {"tmp"}, "listen": {":0"}, Inputs: {"/b"},
	})
	equal(t, []string{s.Source.Type, s.Paths.Output, s.Paths.Temp, s.Format.Type, s.Compression.Type}, []string{"hdfs", "/out", "tmp", "parquet", "zstd"})
	equal(t, s.Source.HDFS.NameNodes, []string{"one", "two:9000"})
	equal(t, s.Paths.Inputs, []string{"/b"})
	equal(t, s.Service, Service{Enable: true, Interval: 5, Listen: ":0"})
	equal(t, s.Worker, Worker{NumThreads: 3, CacheSize: 4, CacheOffsetsSize: 500_000, MinimumFileAge: 60})
	equal(t, []bool{s.Cleaner.Enable, s.Format.Deduplication.Enable}, []bool{true, false})
}

func TestOnlyALocalSourceTakesYoungFilesByDefault(t *testing.T) {
	for text, want := range map[string]Seconds{"": 0, "worker: {minimumFileAge: 60}": 60, "source: {type: ftp}": 60} {
		equal(t, mustLoad(t, text, nil, Flags{}).Worker.MinimumFileAge, want)
	}
}

func TestAHugeAgeStaysHuge(t *testing.T) {
	for _, days := range []string{"999999", "9223372036854775807", "1e300"} {
		if age := mustLoad(t, "cleaner: {age: "+days+"}", nil, Flags{}).Cleaner.Age.Duration(); age < 50*365*24*time.Hour {
			t.Errorf("%s days became %v", days, age)
		}
	}
}

func TestURLsChooseTheStorage(t *testing.T) {
	s := mustLoad(t, "source: {type: azure}\npaths: {bucket: {format: 'x-${projectId}'}}",
		env{"SOURCE_S3_ENDPOINT": "HTTP://127.0.0.1:9000/", "SOURCE_S3_BUCKET": "other", "TARGET_S3_ENDPOINT": "127.0.0.1"},
		Flags{Inputs: {"s3://in/topics/a+b%20/", "S3://in"}, "output-directory": {"s3://out/tree/"}})
	equal(t, []string{s.Source.Type, s.Source.S3.Endpoint, s.Source.S3.Bucket}, []string{"s3", "http://127.0.0.1:9000", "in"})
	equal(t, []string{s.Target.Type, s.Target.S3.Endpoint, s.Target.S3.Bucket}, []string{"s3", "https://127.0.0.1", "out"})
	equal(t, s.Paths.Inputs, []string{"topics/a+b%20", ""})
	equal(t, []string{s.Paths.Output, s.Paths.Bucket.Format}, []string{"tree", ""})

	for input, nodes := range map[string][]string{"hdfs://c:9000/t": {"c:9000"}, "hdfs://b:8020/t": {"a", "b"}, "hdfs:///t": {"a", "b"}} {
		s = mustLoad(t, "source: {hdfs: {nameNodes: [a, 'hdfs://b']}}", nil, Flags{Inputs: {input}})
		equal(t, []any{s.Source.Type, s.Source.HDFS.NameNodes, s.Paths.Inputs}, []any{"hdfs", nodes, []string{"/t"}})
	}
}

func TestAzureTakesASignedEndpointAndTheStateGetsAContainer(t *testing.T) {
	s := mustLoad(t, "target: {type: azure, azure: {endpoint: 'http://127.0.0.1/a/?sv=1&sig=x'}}\npaths: {output: /o, bucket: {format: '${projectId}'}}", nil, Flags{})
	equal(t, []string{s.Target.Azure.Endpoint, s.Target.Azure.SASToken, s.Target.Azure.Container, s.Paths.Output},
		[]string{"http://127.0.0.1/a", "sv=1&sig=x", "radar-output-storage", "o"})
}

func TestAForgottenTypeIsRefused(t *testing.T) {
	_, err := load(t, "\ntarget: {s3: {bucket: out}}", nil, Flags{"output-directory": {"out"}})
	refused(t, err, "restructure.yml:2: target.type: is not set", "")
	buckets := env{"SOURCE_S3_BUCKET": "in", "TARGET_S3_BUCKET": "out"}
	_, err = load(t, "", buckets, Flags{})
	refused(t, err, "target.type: is not set", "")
	mustLoad(t, "", buckets, Flags{"output-directory": {"out"}})
}

func TestTheDefaultFileHasEitherEndingButNotBoth(t *testing.T) {
	mustLoad(t, "format: {type: json}", nil, Flags{})
	in := Input{Getenv: env{}.get, Known: known}
	equal(t, os.Rename(defaultFile, otherDefaultFile), nil)
	s, err := Load(in)
	equal(t, err, nil)
	equal(t, s.Format.Type, "json")

	equal(t, os.WriteFile(defaultFile, nil, 0o600), nil)
	_, err = Load(in)
	refused(t, err, "the working folder has both", "-F")
}

func TestAnEmptyListOfExclusionsIsNotTheSameAsNone(t *testing.T) {
	for text, want := range map[string][]string{"": nil, "format: {excludeFields: }": nil, "format: {excludeFields: []}": {}} {
		s := mustLoad(t, text, nil, Flags{})
		equal(t, s.Topic("any").ExcludeFields, want)
		equal(t, mustLoad(t, printed(t, s), nil, Flags{}).Topic("any").ExcludeFields, want)
	}
}

func TestATopicOverridesEachSettingOnItsOwn(t *testing.T) {
	s := mustLoad(t, `
format:
  excludeFields: [key.userId]
  deduplication: {enable: true, distinctFields: [d], ignoreFields: [i]}
paths:
  properties: {timeField: value.at, timeUnit: s}
  path: {format: "${topic}/${filename}", plugins: [fixed], properties: {timeUnit: ms}}
topics:
  a.b: {exclude: true, excludeFields: [], deduplication: {enable: false}}
  own: {excludeFromDelete: true, deduplication: {distinctFields: []}, pathProperties: {properties: {timeUnit: ns}}}
`, nil, Flags{})
	global := Topic{
		ExcludeFields: []string{"key.userId"},
		Deduplication: Deduplication{true, []string{"d"}, []string{"i"}},
		Path:          Template{"${topic}/${filename}", Names{"fixed"}, map[string]string{"timeField": "value.at", "timeUnit": "ms"}},
		PathKey:       "paths.path",
	}
	equal(t, s.Topic("unnamed"), global)
	want := global
	want.Exclude, want.ExcludeFields, want.Deduplication.Enable = true, []string{}, false
	equal(t, s.Topic("a.b"), want)
	want = global
	want.ExcludeFromDelete, want.Deduplication.DistinctFields, want.PathKey = true, []string{}, "topics.own.pathProperties"
	want.Path = Template{defaultPathFormat, Names{"fixed", "time", "key", "value"}, map[string]string{"timeField": "value.at", "timeUnit": "ns"}}
	equal(t, s.Topic("own"), want)

	equal(t, printed(t, mustLoad(t, printed(t, s), nil, Flags{})), printed(t, s))
	equal(t, mustLoad(t, printed(t, s), nil, Flags{}).Topic("own"), want)
}

func TestThePortalsVariablesReachEveryTemplateThatUsesIt(t *testing.T) {
	s := mustLoad(t, "topics: {a: {pathProperties: {plugins: mp, properties: {managementPortalClientId: file}}}}\npaths: {bucket: {plugins: MP}}",
		env{"MANAGEMENT_PORTAL_CLIENT_ID": "id", "MANAGEMENT_PORTAL_CLIENT_SECRET": "secret"}, Flags{})
	want := map[string]string{"managementPortalClientId": "id", "managementPortalClientSecret": "secret"}
	equal(t, s.Topic("a").Path.Properties, want)
	equal(t, s.Paths.Bucket.Properties, want)
	equal(t, len(s.Topic("b").Path.Properties), 0)
}

func TestTheOriginalsClassesMeanTheBuiltInParts(t *testing.T) {
	s := mustLoad(t, `
format: {factory: org.radarbase.output.format.FormatFactory}
compression: {factory: org.radarbase.hdfs.data.CompressionFactory}
paths:
  factory: org.radarbase.output.path.MonthlyObservationKeyPathFactory
  path: {plugins: fixed org.radarbase.output.path.MPPathFormatterPlugin}
`, nil, Flags{})
	equal(t, s.Paths.Path, Template{defaultPathFormat, Names{"fixed", "mp"}, map[string]string{"timeBinFormat": "yyyyMM/yyyyMMdd_HH'00'"}})
}

func TestPrintMasksEverySecret(t *testing.T) {
	text := printed(t, mustLoad(t, `
source: {type: ftp, properties: {host: visible, apiKey: hunter2, url: "ftp://me:hunter2@visible/x", connection: "Name=a;AccountKey=hunter2"}}
target: {type: azure, azure: {endpoint: "http://127.0.0.1?sig=hunter2", container: visible, username: u, password: hunter2, accountName: a}}
paths: {path: {plugins: mp, format: "key=${key:a}/${topic}/${filename}"}}
`, env{"TARGET_AZURE_ACCOUNT_KEY": "hunter2", "REDIS_URI": "redis://:hunter2@hunter2@visible:1", "MANAGEMENT_PORTAL_CLIENT_SECRET": "hunter2"}, Flags{}))
	text += printed(t, mustLoad(t, "source: {type: s3, s3: {endpoint: 127.0.0.1, bucket: visible, accessToken: hunter2, secretKey: 4242}}", nil, Flags{}))
	if strings.Contains(text, "hunter2") || strings.Contains(text, "4242") || strings.Count(text, "visible") != 5 || !strings.Contains(text, "key=${key:a}") {
		t.Error(text)
	}
}
