package settings

import (
	"cmp"
	"slices"
	"strings"
)

// This file holds what settings written for the original may say.

const oldLayout = "this is the layout of version 0.6 and older. Move hdfs.name or the host names of hdfs.nameNodes to " +
	"source.hdfs.nameNodes, hdfs.properties to source.hdfs.properties, and set source.type to hdfs. " +
	"Move storage.properties.localUid and localGid to target.local.userId and groupId. " +
	"Drop hdfs.lockPath (locks are in Redis, under redis.lockPrefix, or in the output), and then the blocks hdfs and storage"

// movedKeys gives advice for keys that were once valid.
var movedKeys = map[string]string{"hdfs": oldLayout, "storage": oldLayout}

const (
	monthlyFactory = "MonthlyObservationKeyPathFactory"
	monthlyTimeBin = "yyyyMM/yyyyMMdd_HH'00'"
	noJava         = "Java classes cannot be loaded; docs/plugins.md tells how to write a plug-in in Go"
)

var pluginClasses = map[string]string{
	"FixedPathFormatterPlugin": "fixed",
	"TimePathFormatterPlugin":  "time",
	"KeyPathFormatterPlugin":   "key",
	"ValuePathFormatterPlugin": "value",
	"MPPathFormatterPlugin":    "mp",
}

// originalClass gives the short name of a class in one of the original's packages, or else "".
// Its classes moved between those, and its own examples name packages that they had left.
func originalClass(name string) string {
	for _, root := range []string{"org.radarbase.output.", "org.radarbase.hdfs.", "org.radarcns.hdfs."} {
		if strings.HasPrefix(name, root) {
			return name[strings.LastIndexByte(name, '.')+1:]
		}
	}
	return ""
}

// checkFactories replaces each factory by what it means.
func (s *Settings) checkFactories(Input) error {
	if originalClass(s.Paths.Factory) == monthlyFactory {
		s.Paths.Properties = merged(map[string]string{"timeBinFormat": monthlyTimeBin}, s.Paths.Properties)
	}
	return cmp.Or(
		s.checkFactory("format.factory", &s.Format.Factory, "FormatFactory"),
		s.checkFactory("compression.factory", &s.Compression.Factory, "CompressionFactory"),
		s.checkFactory("paths.factory", &s.Paths.Factory, "FormattedPathFactory", "ObservationKeyPathFactory", monthlyFactory))
}

func (s *Settings) checkFactory(key string, factory *string, classes ...string) error {
	if *factory != "" && !slices.Contains(classes, originalClass(*factory)) {
		return s.problemf(key, "%s is not the original's %s. %s", shown(*factory), strings.Join(classes, " or "), noJava)
	}
	*factory = ""
	return nil
}
