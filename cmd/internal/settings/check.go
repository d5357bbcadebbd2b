package settings

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

func (s *Settings) checkTypes(in Input) error {
	return cmp.Or(
		s.checkType("source.type", &s.Source.Type, in.Known.Sources),
		s.checkType("target.type", &s.Target.Type, in.Known.Targets),
		s.checkType("format.type", &s.Format.Type, in.Known.Formats),
		s.checkType("compression.type", &s.Compression.Type, in.Known.Compressions),
		s.checkInputFormats(),
		s.checkFormatProperties())
}

func (s *Settings) checkInputFormats() error {
	if len(s.Source.Formats) == 0 {
		return s.problemf("source.formats", "is empty: name avro, json or parquet")
	}
	for i := range s.Source.Formats {
		if err := s.checkType("source.formats", &s.Source.Formats[i], []string{"avro", "json", "parquet"}); err != nil {
			return err
		}
	}
	return nil
}

func (s *Settings) checkType(key string, name *string, known []string) error {
	lower := strings.ToLower(strings.TrimSpace(*name))
	if !slices.Contains(known, lower) {
		return s.problemf(key, "%s is no known type; %s", shown(*name), suggest(lower, known))
	}
	*name = lower
	return nil
}

func (s *Settings) checkFormatProperties() error {
	switches := []string{"escapeFormulas"}
	if s.Format.Type == "csv" || s.Format.Type == "json" { // a plug-in may have its own use for the name
		switches = append(switches, "readableValues")
	}
	for _, name := range switches {
		if text, ok := s.Format.Properties[name]; ok {
			on, err := parseBool(text)
			if err != nil {
				return s.Problem("format.properties."+name, err)
			}
			s.Format.Properties[name] = strconv.FormatBool(on)
		}
	}
	return s.checkProperties("format.properties", s.Format.Properties, switches)
}

var redisDatabase = regexp.MustCompile(`^/?\d*$`)

func (s *Settings) checkListen(key, address, example string) error {
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil && address != "" {
		return s.problemf(key, "the form is host:port or :port, as in %s", example)
	}
	return nil
}

func (s *Settings) checkAddresses(Input) error {
	err := cmp.Or(s.checkListen("service.listen", s.Service.Listen, "127.0.0.1:9464"), s.checkListen("iceberg.listen", s.Iceberg.Listen, "127.0.0.1:8181"))
	if err != nil || s.Redis.URI == "" {
		return err
	}
	// The parser's own error would quote the password. A password with a bare / ? or # spills into the later parts.
	uri, err := url.Parse(s.Redis.URI)
	if err != nil || uri.Scheme != "redis" && uri.Scheme != "rediss" || uri.Hostname() == "" ||
		!redisDatabase.MatchString(uri.Path) || strings.Contains(uri.RawQuery, "@") || uri.Fragment != "" {
		return s.problemf("redis.uri", "the form is redis[s]://[[user]:password@]host[:port][/database], with the password percent-encoded")
	}
	return nil
}

func (s *Settings) checkNumbers(Input) error {
	s.Worker.MaxFilesPerTopic = max(s.Worker.MaxFilesPerTopic, 0)
	s.Cleaner.MaxFilesPerTopic = max(s.Cleaner.MaxFilesPerTopic, 0)
	if s.Cleaner.Enable && s.Cleaner.Age < 1 {
		return s.problemf("cleaner.age", "must be at least 1 day while the cleaner is enabled")
	}
	return cmp.Or(
		atLeast(s, "service.interval", s.Service.Interval, 1),
		atLeast(s, "source.index.fullSyncInterval", s.Source.Index.FullSyncInterval, 0),
		atLeast(s, "source.index.emptyDirectorySyncInterval", s.Source.Index.EmptyDirectorySyncInterval, 0),
		atLeast(s, "target.local.userId", s.Target.Local.UserID, -1),
		atLeast(s, "target.local.groupId", s.Target.Local.GroupID, -1),
		atLeast(s, "worker.numThreads", s.Worker.NumThreads, 1),
		atLeast(s, "worker.cacheSize", s.Worker.CacheSize, 1),
		atLeast(s, "worker.cacheOffsetsSize", s.Worker.CacheOffsetsSize, 1),
		atLeast(s, "worker.minimumFileAge", s.Worker.MinimumFileAge, 0),
		atLeast(s, "cleaner.interval", s.Cleaner.Interval, 1),
		atLeast(s, "cleaner.age", s.Cleaner.Age, 0))
}

func (s *Settings) checkTimeouts(block string, timeouts Timeouts) error {
	return cmp.Or(
		atLeast(s, block+"connectTimeout", timeouts.ConnectTimeout, 0),
		atLeast(s, block+"writeTimeout", timeouts.WriteTimeout, 0),
		atLeast(s, block+"readTimeout", timeouts.ReadTimeout, 0))
}

func atLeast[T ~int | ~int64](s *Settings, key string, value, least T) error {
	if value < least {
		return s.problemf(key, "is %d, and must be at least %d", value, least)
	}
	return nil
}
