package settings

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Input is all that settings come from.
type Input struct {
	// File must exist. If it is blank, restructure.yml or .yaml in the working folder is read, if there is one.
	File   string
	Getenv func(name string) string
	Flags  Flags
	Known  Known
}

// Flags are the values on the command line, by the flags' long names and [Inputs]. Only a list has several.
type Flags map[string][]string

// Inputs stands for the arguments that are no flags.
const Inputs = "INPUT"

// flagKeys has the setting that each flag overrides.
var flagKeys = map[string]string{
	"cache-size":          "worker.cacheSize",
	"cleaner":             "cleaner.enable",
	"compression":         "compression.type",
	"deduplicate":         "format.deduplication.enable",
	"format":              "format.type",
	"input-format":        "source.formats",
	"interval":            "service.interval",
	"listen":              "service.listen",
	"max-files-per-topic": "worker.maxFilesPerTopic",
	"num-threads":         "worker.numThreads",
	"output-directory":    "paths.output",
	"redis":               "redis.uri",
	"service":             "service.enable",
	"tmp-dir":             "paths.temp",
	"warehouse":           "iceberg.warehouse",
}

// WithOutput gives the input as if -o named a tree, or without one as if there were no -o.
func (in Input) WithOutput(tree ...string) Input {
	in.Flags = maps.Clone(in.Flags)
	in.Flags["output-directory"] = tree
	return in
}

// Known lists every name that settings can choose, built in or not, in lower case.
type Known struct {
	Formats, Compressions, Sources, Targets, PathPlugins []string
}

// Load lays the file, the environment and the flags over the defaults, in that order, and checks the
// result. It leaves to the caller what depends on the command: whether there are inputs, and whether
// the worker or the cleaner is enabled. Templates are checked by compiling them: see [Settings.Problem].
func Load(in Input) (*Settings, error) {
	s, err := layOver(in)
	if err == nil {
		s.guardSources(in)
	}
	return s, err
}

func layOver(in Input) (*Settings, error) {
	s := defaults()
	if err := s.readFile(in.File); err != nil {
		return nil, err
	}
	s.applyEnvironment(in)
	for _, step := range []func(Input) error{
		s.applyFlags, s.resolveURLs, s.checkTypes, s.checkFactories, s.checkTemplates,
		s.checkSource, s.checkTarget, s.checkAddresses, s.checkNumbers, s.checkRetention, s.checkIceberg,
	} {
		if err := step(in); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// variable drops the line end that a secret made with echo, or an env file from Windows, brings along.
func (in Input) variable(name string) string { return strings.TrimRight(in.Getenv(name), "\r\n") }

func (s *Settings) applyEnvironment(in Input) {
	read := func(name, key string, into *string) {
		if value := in.variable(name); value != "" {
			*into, s.origins[key] = value, origin{fromEnvironment, name}
		}
	}
	for side, storage := range map[string]*Storage{"source": &s.Source.Storage, "target": &s.Target.Storage} {
		prefix := strings.ToUpper(side)
		read(prefix+"_S3_ACCESS_TOKEN", side+".s3.accessToken", &storage.S3.AccessToken)
		read(prefix+"_S3_SECRET_KEY", side+".s3.secretKey", &storage.S3.SecretKey)
		read(prefix+"_S3_BUCKET", side+".s3.bucket", &storage.S3.Bucket)
		read(prefix+"_S3_ENDPOINT", side+".s3.endpoint", &storage.S3.Endpoint)
		read(prefix+"_AZURE_USERNAME", side+".azure.username", &storage.Azure.Username)
		read(prefix+"_AZURE_PASSWORD", side+".azure.password", &storage.Azure.Password)
		read(prefix+"_AZURE_ACCOUNT_NAME", side+".azure.accountName", &storage.Azure.AccountName)
		read(prefix+"_AZURE_ACCOUNT_KEY", side+".azure.accountKey", &storage.Azure.AccountKey)
		read(prefix+"_AZURE_SAS_TOKEN", side+".azure.sasToken", &storage.Azure.SASToken)
	}
	read("ICEBERG_TOKEN", "iceberg.token", &s.Iceberg.Token)
	read("REDIS_URL", "redis.uri", &s.Redis.URI)
	read("REDIS_URI", "redis.uri", &s.Redis.URI)
}

func (s *Settings) applyFlags(in Input) error {
	for flag, key := range flagKeys {
		s.override(key, "--"+flag, in.Flags[flag]...)
	}
	s.override("paths.inputs", "command line", in.Flags[Inputs]...)
	for _, off := range in.Flags["no-restructure"] {
		s.override("worker.enable", "--no-restructure", strconv.FormatBool(off == "false"))
	}
	for _, nodes := range in.Flags["nameservice"] {
		s.override("source.hdfs.nameNodes", "--nameservice", strings.Split(strings.ReplaceAll(nodes, " ", ""), ",")...)
		s.override("source.type", "--nameservice", "hdfs")
	}
	if s.IsFromFlag("paths.output") && s.Paths.Output == "" {
		return s.problemf("paths.output", "is blank")
	}
	return nil
}

// override leaves the setting alone if there is no value.
func (s *Settings) override(key, flag string, values ...string) {
	if len(values) == 0 {
		return
	}
	setting := reflect.ValueOf(s).Elem()
	for name := range strings.SplitSeq(key, ".") {
		names, fields := fieldsOf(setting)
		setting = fields[slices.Index(names, name)]
	}
	s.origins[key] = origin{fromFlag, flag}
	if setting.Kind() == reflect.Slice {
		setting.Set(reflect.ValueOf(slices.Clone(values)))
	} else {
		_ = decodeScalar(values[0], setting) // the flag has the setting's type
	}
}
