package offsets

import (
	"maps"
	"strconv"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

// State is what is to be done with a source file.
type State uint8

const (
	// New rows are appended.
	New State = iota
	// Doubtful rows may be in the output already, and are added only if they are not.
	Doubtful
	// Vouched is a file that the original's offsets say it converted. It is entered unread.
	Vouched
	// Done is a file whose rows were committed, at this version.
	Done
)

// IsConverted tells that a file need not be read.
func (s State) IsConverted() bool { return s == Vouched || s == Done }

// Entry is what is known of a file that is done.
type Entry struct {
	Version string `json:"version"`
	// Records is 0 for a file that was vouched for.
	Records int64 `json:"records,omitempty"`
	// End is the last offset, or -1 if that is not known.
	End int64 `json:"end"`
	// Damage says why not all of the file could be read.
	Damage string `json:"damage,omitempty"`
}

// facts are the ledger, and any part of it: applying each commit's facts in turn gives the whole.
type facts struct {
	// Files are done, and no longer marked.
	Files map[string]Entry `json:"files,omitempty"`
	// Marked files are reconciled, whatever else is known of them.
	Marked    map[string]bool `json:"marked,omitempty"`
	Forgotten []string        `json:"forgotten,omitempty"`
	// Highest is the highest offset that may be in the output, by stream or anyFolder.
	Highest map[string]int64 `json:"highest,omitempty"`
	// Ranges are what Redis must hold.
	Ranges   ranges    `json:"ranges,omitempty"`
	Adoption *adoption `json:"adoption,omitempty"`
	// Layout is the path template, with the extension.
	Layout string `json:"layout,omitempty"`
}

func newFacts() facts {
	return facts{Files: map[string]Entry{}, Marked: map[string]bool{}, Highest: map[string]int64{}, Ranges: ranges{}}
}

// anyFolder is the stream of offsets from the original, which does not record folders.
func anyFolder(partition int) string { return "*/" + strconv.Itoa(partition) }

func (f *facts) raise(stream string, offset int64) {
	f.Highest[stream] = max(f.Highest[stream], offset)
}

func (f *facts) reaches(stream string, offset int64) bool {
	highest, ok := f.Highest[stream]
	return ok && offset <= highest
}

// addForeign records offsets that the original wrote.
func (f *facts) addForeign(foreign ranges) {
	f.Ranges.addAll(foreign)
	for partition, spans := range foreign {
		f.raise(anyFolder(partition), spans[len(spans)-1].To)
	}
}

func (f *facts) apply(change *facts) {
	for path, entry := range change.Files {
		f.Files[path] = entry
		delete(f.Marked, path)
	}
	maps.Copy(f.Marked, change.Marked)
	for _, path := range change.Forgotten {
		delete(f.Files, path)
		delete(f.Marked, path)
	}
	for stream, offset := range change.Highest {
		f.raise(stream, offset)
	}
	f.Ranges.addAll(change.Ranges)
	if change.Adoption != nil {
		f.Adoption = change.Adoption
	}
	if change.Layout != "" {
		f.Layout = change.Layout
	}
}

func (f *facts) state(file *source.File) State {
	entry, known := f.Files[file.Path]
	switch {
	case f.Marked[file.Path], known && entry.Version != file.Version:
		return Doubtful
	case known:
		return Done
	case f.Adoption.vouchesFor(file):
		return Vouched
	case f.reaches(file.Stream, file.Start), f.reaches(anyFolder(file.Partition), file.Start), f.Adoption.mayHold(file):
		return Doubtful
	}
	return New
}

// adoption is what a topic's first commit found.
type adoption struct {
	// Until is the time up to which files may be in the tree already. It is zero if the tree was empty.
	Until time.Time `json:"until,omitzero"`
	// Imported are the original's offsets.
	Imported ranges `json:"imported,omitempty"`
}

func (a *adoption) vouchesFor(file *source.File) bool {
	return a != nil && a.Imported.covers(file.Partition, span{file.Start, max(file.Start, file.End), instant{file.Modified}})
}

func (a *adoption) mayHold(file *source.File) bool {
	return a != nil && !a.Until.IsZero() && !file.Modified.After(a.Until)
}
