// Package ledger is what is known of a topic's source files: which versions are converted, and how far the
// offsets have come. A [Ledger] is the state, a [Change] gathers what one commit adds, and [Stored] is the
// form of either on disk. The package does no I/O.
package ledger

import (
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/radaroutputrestructure/radar-output-restructure/source"

	"github.com/radaroutputrestructure/radar-output-restructure/target"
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

// Conversion is what is known of a file that is done.
type Conversion struct {
	Version string `json:"version"`
	// Records is 0 for a file that was vouched for.
	Records int64 `json:"records,omitempty"`
	// End is the last offset, or -1 if that is not known.
	End int64 `json:"end"`
	// Damage says why not all of the file could be read.
	Damage string `json:"damage,omitempty"`
	// Commit is the one that took the file as new, and so has all its rows. It is 0 if there is no such commit.
	Commit int64 `json:"commit,omitempty"`
	// Keys is the version of the file of keys that it was read with, if any.
	Keys string `json:"keys,omitempty"`
	// Withheld stands for the list of projects that left some of its records out, if one did.
	Withheld string `json:"withheld,omitempty"`
}

// Block is a source file of which all rows were committed but those for some outputs.
type Block struct {
	Version string `json:"version"`
	// Shape is the ID of the settings under which it was read.
	Shape string `json:"shape"`
	// Doubtful says that the rows that wait may be held all the same.
	Doubtful  bool       `json:"doubtful,omitempty"`
	Obstacles []Obstacle `json:"obstacles"`
}

// Obstacle is an output that may not be read or written.
type Obstacle struct {
	Output target.Path `json:"output"`
	// Place is the name of the first attempt of that output's place.
	Place string `json:"place"`
	Cause string `json:"cause"`
}

// Ledger is the state as of some commit. It names source files by their fileKey, and [Stored] says what its fields mean.
type Ledger struct {
	files         map[string]Conversion
	packs         packs
	marked        map[string]bool
	blocked       map[string]Block
	ends          map[string]int64
	lastForgotten int64

	highest  highest
	starts   map[int][]int64
	restarts map[int]restart
	ranges   Ranges
	touched  Ranges
	tips     map[int]tip
	gaps     map[int][][2]int64
	closed   map[int]int64

	adoption    *adoption
	inherited   string
	notices     []Notice
	loss        loss
	lastRecords time.Time
	epoch       Epoch
}

// Epoch stays the same for as long as every file that is done stays so.
type Epoch struct{ identity *byte }

// Epoch is the present one, which no other ledger has.
func (l *Ledger) Epoch() Epoch { return l.epoch }

func newEpoch() Epoch { return Epoch{new(byte)} }

// Empty knows no file.
func Empty() Ledger {
	return Ledger{
		files: map[string]Conversion{}, marked: map[string]bool{}, blocked: map[string]Block{}, ends: map[string]int64{},
		highest: highest{}, starts: map[int][]int64{}, restarts: map[int]restart{}, ranges: Ranges{}, touched: Ranges{},
		tips: map[int]tip{}, gaps: map[int][][2]int64{}, closed: map[int]int64{}, epoch: newEpoch(),
	}
}

// State tells what to do with a file.
func (l *Ledger) State(file *source.File) State {
	key := fileKey(file.Path)
	done, known := l.file(key)
	hadOtherKeys := done.Keys != "" && file.Keys != nil && done.Keys != file.Keys.Version
	switch {
	case l.waits(key), known && done.Version != file.Version, hadOtherKeys:
		return Doubtful
	case known:
		return Done
	case l.adoption.vouchesFor(file):
		return Vouched
	case l.HadStart(file):
		return Doubtful
	case l.followsRestart(file):
		return New
	case l.highest.reaches(file.Stream, file.Start), l.adoption.mayHold(file):
		return Doubtful
	}
	return New
}

// waits tells that a file is marked or blocked.
func (l *Ledger) waits(key string) bool {
	_, blocked := l.blocked[key]
	return blocked || l.marked[key]
}

// Conversion tells what was recorded for a path.
func (l *Ledger) Conversion(path string) (Conversion, bool) { return l.file(fileKey(path)) }

// BlockOf tells what a file waits for. It is exact if no other row of the file is in doubt.
func (l *Ledger) BlockOf(file *source.File) (block Block, exact bool) {
	key := fileKey(file.Path)
	block, blocked := l.blocked[key]
	return block, blocked && block.Version == file.Version && !l.marked[key]
}

// Paths yields those that are done, marked or blocked, some twice.
func (l *Ledger) Paths() iter.Seq[string] {
	return func(yield func(string) bool) {
		for key := range l.allFiles() {
			if !yield(filePath(key)) {
				return
			}
		}
		for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(l.marked)), maps.Keys(l.blocked)) {
			if !yield(filePath(key)) {
				return
			}
		}
	}
}

// Ends gives the last offsets of the files that an erasure has shortened, by path.
func (l *Ledger) Ends() map[string]int64 {
	ends := map[string]int64{}
	for key, end := range l.ends {
		ends[filePath(key)] = end
	}
	return ends
}

// Len is about how many files are done.
func (l *Ledger) Len() int { return len(l.files) + len(l.packs)*filesPerPack }

// WithheldBesides names the files that are done but for the records that a list of projects, other than this one, left out.
func (l *Ledger) WithheldBesides(projects string) (paths []string) {
	for key, done := range l.files { // as no pack holds such a file
		if done.Withheld != "" && done.Withheld != projects && !l.waits(key) {
			paths = append(paths, filePath(key))
		}
	}
	return paths
}

// LastForgotten is the highest [Conversion.Commit] of a source file that is gone.
func (l *Ledger) LastForgotten() int64 { return l.lastForgotten }

// Ranges are the offsets of the files that are done, or were until they were deleted. They must not be changed.
func (l *Ledger) Ranges() Ranges { return l.ranges }

// IsOwn tells that the ledger has source files which were read for this tree, and not for the one that it is a copy of.
func (l *Ledger) IsOwn() bool { return l.inherited == "" && len(l.highest)+len(l.starts) > 0 }

// HasAdopted tells that a run has taken in what was done for the topic before.
func (l *Ledger) HasAdopted() bool { return l.adoption != nil }

// HadStart tells that a file which was read, in whatever folder, may have begun with the same record.
func (l *Ledger) HadStart(file *source.File) bool {
	return slices.ContainsFunc(startsOf(file), func(start int64) bool {
		_, known := slices.BinarySearch(l.starts[file.Partition], start)
		return known || l.highest.reaches(anyFolder(file.Partition), start)
	})
}

// FillsGap tells that a file is doubtful only for being late: now that its records are counted, its offsets overlap no other's.
func (l *Ledger) FillsGap(file *source.File, records int64) bool {
	key, last := fileKey(file.Path), LastOffset(file, records)
	_, known := l.file(key)
	if known || l.waits(key) || file.Partition == noPartition || file.EndOnly || l.HadStart(file) || l.adoption.mayHold(file) {
		return false
	}
	return !l.ranges.overlaps(file.Partition, file.Start, last) && !l.touched.overlaps(file.Partition, file.Start, last)
}

// HadRecords tells that each of a file's records was converted before, from this file or another.
func (l *Ledger) HadRecords(file *source.File, records int64) bool {
	done, known := l.Conversion(file.Path)
	if known && done.Version == file.Version && done.Withheld == "" {
		return true
	}
	if file.Partition == noPartition {
		return l.HadStart(file)
	}
	return done.Withheld == "" && done.Damage == "" && l.ranges.Covers(file.Partition, file.Start, LastOffset(file, records))
}

// LastRecords is when a commit last added the rows of a source file, or zero.
func (l *Ledger) LastRecords() time.Time { return l.lastRecords }

// LastOffset is the highest offset that a file with that many records is known to reach.
func LastOffset(file *source.File, records int64) int64 {
	if file.End >= 0 {
		return file.End
	}
	return file.Start + max(records-1, 0)
}

// highest has the highest offset that may be in the output, by stream or anyFolder.
type highest map[string]int64

func (h highest) raise(stream string, offset int64) { h[stream] = max(h[stream], offset) }

func (h highest) reaches(stream string, offset int64) bool {
	reached, ok := h[stream]
	return ok && offset <= reached
}

// anyFolder is the stream of offsets whose folder is not known, such as the original's.
func anyFolder(partition int) string { return "*/" + strconv.Itoa(partition) }

// noPartition is that of files without offsets. Their fingerprints stand in for start offsets, and so are as bounded in number.
const noPartition = -1

// fingerprint is that of a stream, or of "*/SIZE/NAME".
func fingerprint(text string) int64 { return int64(xxh3.HashString(text) >> 16) }

// startsOf gives what a file is recognised by. One without offsets is so where it was before, and by its name and size anywhere.
func startsOf(file *source.File) []int64 {
	if file.Partition != noPartition {
		return []int64{file.Start}
	}
	anywhere := fmt.Sprintf("*/%d/%s", file.Size, strings.ToValidUTF8(path.Base(file.Path), "_"))
	return []int64{fingerprint(file.Stream), fingerprint(anywhere)}
}

// adoption is what a topic's first commit found.
type adoption struct {
	// Until is the time up to which files may be in a tree that was not empty. It is
	// zero where the catalog knows such rows by their outputs.
	Until time.Time `json:"until,omitzero"`
	// Imported are the original's offsets.
	Imported Ranges `json:"imported,omitempty"`
}

func (a *adoption) vouchesFor(file *source.File) bool {
	return a != nil && a.Imported.covers(file.Partition, span{file.Start, max(file.Start, file.End), instant{file.Modified}})
}

func (a *adoption) mayHold(file *source.File) bool {
	return a != nil && !a.Until.IsZero() && !file.Modified.After(a.Until)
}
