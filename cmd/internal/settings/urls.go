package settings

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// location is an input or the output. Its path is taken as typed, with no percent-decoding,
// as in the AWS and Hadoop tools.
type location struct{ scheme, host, path string }

func parseLocation(text string) location {
	scheme, rest, isURL := strings.Cut(text, "://")
	if !isURL || strings.Contains(scheme, "/") {
		return location{path: text}
	}
	if strings.EqualFold(scheme, "file") { // also file://out, as people write it for a relative path
		if absolute, isLocalhost := strings.CutPrefix(rest, "localhost/"); isLocalhost {
			rest = "/" + absolute
		}
		return location{scheme: "file", path: rest}
	}
	host, path, _ := strings.Cut(rest, "/")
	return location{strings.ToLower(scheme), host, "/" + path}
}

// resolveURLs turns URLs into the settings that they stand for, and plain paths.
func (s *Settings) resolveURLs(Input) error {
	if parseLocation(s.Paths.State).scheme != "" {
		return s.problemf("paths.state", "must be a plain path on the target, not a URL")
	}
	for i, node := range s.Source.HDFS.NameNodes {
		s.Source.HDFS.NameNodes[i] = strings.TrimSuffix(strings.TrimPrefix(node, "hdfs://"), "/")
	}
	if err := s.resolveInputs(); err != nil {
		return err
	}
	return s.resolveOutput()
}

func (s *Settings) resolveInputs() error {
	const key = "paths.inputs"
	var first location
	for i, text := range s.Paths.Inputs {
		input := parseLocation(text)
		if i == 0 {
			first = input
		}
		if input.scheme != first.scheme || input.host != first.host {
			return s.problemf(key, "input %d is on another source than the first; one run reads one bucket, cluster or disk", i+1)
		}
		s.Paths.Inputs[i] = input.path
	}
	switch first.scheme {
	case "":
		return nil
	case "file":
		return s.adopt(key, "source.type", &s.Source.Type, "local")
	case "s3":
		return s.adoptBucket(key, "source", &s.Source.Storage, first.host)
	case "hdfs":
		return s.adoptNameNode(key, first.host)
	}
	return s.problemf(key, "takes paths, file:///path, s3://bucket/prefix and hdfs://host/path; for other storage set source.type")
}

func (s *Settings) resolveOutput() error {
	const key = "paths.output"
	output := parseLocation(s.Paths.Output)
	s.Paths.Output = output.path
	var err error
	switch output.scheme {
	case "":
		return nil
	case "file":
		err = s.adopt(key, "target.type", &s.Target.Type, "local")
	case "s3":
		err = s.adoptBucket(key, "target", &s.Target.Storage, output.host)
	default:
		err = s.problemf(key, "takes a path or s3://bucket/prefix, or file:///path for a local folder; for other storage set target.type")
	}
	return cmp.Or(err, s.adopt(key, "paths.bucket.format", &s.Paths.Bucket.Format, ""))
}

// InputURLs and OutputURL say where the paths really are.
func (s *Settings) InputURLs() (urls []string) {
	for _, input := range s.Paths.Inputs {
		urls = append(urls, s.Source.url(input))
	}
	return urls
}

func (s *Settings) OutputURL() string { return s.Target.url(s.Paths.Output) }

func (s *Storage) url(path string) string {
	if absolute, err := filepath.Abs(path); s.Type == "local" && err == nil {
		return "file://" + filepath.ToSlash(absolute)
	}
	host := s.Bucket()
	if s.Type == "hdfs" {
		host = strings.Join(s.HDFS.NameNodes, ",")
	}
	return s.Type + "://" + host + "/" + strings.TrimPrefix(path, "/")
}

func (s *Settings) adoptBucket(urlKey, side string, storage *Storage, bucket string) error {
	if bucket == "" || strings.ContainsAny(bucket, ":@") {
		return s.problemf(urlKey, "the form is s3://bucket/prefix; the endpoint and the keys go in %s.s3 or the environment", side)
	}
	return cmp.Or(
		s.adopt(urlKey, side+".type", &storage.Type, "s3"),
		s.adopt(urlKey, side+".s3.bucket", &storage.S3.Bucket, bucket))
}

func (s *Settings) adoptNameNode(urlKey, host string) error {
	const key = "source.hdfs.nameNodes"
	if err := s.adopt(urlKey, "source.type", &s.Source.Type, "hdfs"); err != nil {
		return err
	}
	nodes := &s.Source.HDFS.NameNodes
	isHost := func(node string) bool { return strings.TrimSuffix(node, ":8020") == strings.TrimSuffix(host, ":8020") }
	if host == "" || slices.ContainsFunc(*nodes, isHost) { // The others are its standbys.
		return nil
	}
	current := strings.Join(*nodes, ",")
	err := s.adopt(urlKey, key, &current, host)
	*nodes = strings.Split(current, ",")
	return err
}

// adopt sets what the URL in urlKey implies. A URL overrides only a lower origin. Otherwise
// the two must agree, since its path means nothing on other storage.
func (s *Settings) adopt(urlKey, key string, setting *string, value string) error {
	url, other := s.origins[urlKey], s.origins[key]
	if other.rank >= url.rank && *setting != "" && !strings.EqualFold(*setting, value) {
		return s.problemf(urlKey, "the URL disagrees with %s (%s); drop that, or give a plain path", key, other.where)
	}
	*setting, s.origins[key] = value, url
	return nil
}
