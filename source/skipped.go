package source

import (
	"cmp"
	"maps"
	"path"
	"slices"
)

// Skipped counts the files of one extension that are not read.
type Skipped struct {
	// Extension is "none" for files that have none, and "other" for the rest once there are very many.
	Extension string
	Count     int
	Example   string
	// Advice says what to do about them.
	Advice string
	// Topic is set for files that are named like a sink's, so that records of it are left out.
	Topic string
}

type skipReason uint8

const (
	notSkipped skipReason = iota
	marker                // holds no records, and needs no word
	unknownFormat
	otherFormat
	wrappedBackup
	headers
	noKeys
	noValues
	notCommitted
	inTable
)

var advice = map[skipReason]string{
	unknownFormat: "if they hold Avro, JSON or Parquet, describe their names in source.namePattern",
	otherFormat:   "to convert them, add their format to --input-format or source.formats",
	wrappedBackup: "no known sink names compressed Avro so: to convert them, describe their names in source.namePattern",
	headers:       "Kafka headers are never converted, and these files never cleaned",
	noKeys:        "they wait for their files of keys: if the sink has stopped writing those, unset source.keysBesideValues and wait for its next file",
	noValues:      "they wait for their files of values: if those were cleaned, delete them",
	notCommitted:  "Spark's log does not name them, so they are unfinished or of a task that was run again",
	inTable:       "they are part of a table or of another tree, and are never converted or cleaned",
}

// maxExtensions bounds the report on names whose last dot starts no real extension.
const maxExtensions = 20

type skipKey struct {
	extension string
	reason    skipReason
	topic     string
}

type skipTally map[skipKey]Skipped

func (t skipTally) add(file, topic string, reason skipReason) {
	name := splitName(path.Base(file))
	extension := cmp.Or(name.companion+cmp.Or(name.extension, path.Ext(name.stem))+name.wrapping, "none")
	if _, counted := t[skipKey{extension, reason, topic}]; !counted && reason == unknownFormat && len(t) >= maxExtensions {
		extension = "other"
	}
	t.count(skipKey{extension, reason, topic}, Skipped{extension, 1, file, advice[reason], topic})
}

func (t skipTally) addAll(more skipTally) {
	for key, skipped := range more {
		t.count(key, skipped)
	}
}

func (t skipTally) count(key skipKey, more Skipped) {
	if known, ok := t[key]; ok {
		more.Count, more.Example = more.Count+known.Count, min(more.Example, known.Example)
	}
	t[key] = more
}

func (t skipTally) sorted() []Skipped {
	return slices.SortedFunc(maps.Values(t), func(a, b Skipped) int {
		return cmp.Or(cmp.Compare(a.Extension, b.Extension), cmp.Compare(a.Advice, b.Advice), cmp.Compare(a.Topic, b.Topic))
	})
}
