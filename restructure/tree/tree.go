// Package tree finds and reads the files of an output tree, whoever wrote it.
//
// An embedding program needs only [Tree], [Selection], [Formats], [Compressions], [Fault] and [UsageError],
// for the jobs that work on a tree. The other names serve this module's own jobs and views.
package tree

import (
	"log/slog"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/compress"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// Tree is an output tree, with what it takes to make sense of its files.
type Tree struct {
	Target target.Target
	// Template gives the template of a topic, and for a blank topic that of all topics that
	// have none of their own. The extension that it was made with does not matter.
	Template func(topic string) *route.Template
	// Topics names the topics that have a template of their own.
	Topics []string
	// Formats and Compressions, compress.None included, are recognised in any combination.
	Formats      []format.Format
	Compressions []compress.Compression
	// TemplateIsGuess says that those are the templates of another tree, which may not have made this one.
	TemplateIsGuess bool
	// Exclusions, if set, gives what the settings exclude of a topic. Readers get neither that nor what the state records.
	Exclusions func(topic string) Exclusions
	// NamedTopics are those that have an entry in the settings.
	NamedTopics []string
	// Pseudonyms, if set, take the place of the users' IDs, and give their devices one, in all that readers get. A row of anyone else is left out.
	Pseudonyms map[string]string
	// Buckets are searched beside the target's own, for a template that picks the bucket.
	Buckets []string
	// Journal, if set, gives the topics' journals, so that a job which surveys again or updates them reads each once.
	Journal func(topic string) *journal.Journal
	// TempDir takes what does not fit in memory. Blank is the system's.
	TempDir string
	// Log is where damaged files are named. Nil is slog's default.
	Log *slog.Logger
	// Progress, if set, is told when that many files are about to be read for their rows.
	Progress func(files int) (readOne, end func())
}
