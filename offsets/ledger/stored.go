package ledger

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// maxStarts is how many start offsets are kept for a partition. Any file below the oldest is doubtful.
const maxStarts = 1 << 14

// Stored is the ledger's part of a manifest, or the whole ledger in a checkpoint.
type Stored struct {
	// Files are done, and no longer marked or blocked.
	Files map[string]Conversion `json:"files,omitempty"`
	// Marked files are reconciled, whatever else is known of them.
	Marked    map[string]bool `json:"marked,omitempty"`
	Forgotten []string        `json:"forgotten,omitempty"`
	Highest   highest         `json:"highest,omitempty"`
	// Ranges are what Redis must hold.
	Ranges   Ranges    `json:"ranges,omitempty"`
	Adoption *adoption `json:"adoption,omitempty"`
	// Packs hold files that are done, apart from those in Files.
	Packs packs `json:"packs,omitempty"`
	// Starts are the first offsets of the files that were read, by partition.
	Starts        map[int][]int64  `json:"starts,omitempty"`
	LastForgotten int64            `json:"lastForgotten,omitempty"`
	Restarts      map[int]restart  `json:"restarts,omitempty"`
	Blocked       map[string]Block `json:"blocked,omitempty"`
	// Tips has the end of each partition's highest file.
	Tips map[int]tip `json:"tips,omitempty"`
	// Gaps are inclusive ranges of offsets that no file has had, in order.
	Gaps map[int][][2]int64 `json:"gaps,omitempty"`
	// Bridges join Ranges, which have gaps in them below the Closed offset.
	Bridges Ranges        `json:"bridges,omitempty"`
	Closed  map[int]int64 `json:"closed,omitempty"`
	// Touched are the offsets of files that may have rows in the output, and are not done.
	Touched Ranges `json:"touched,omitempty"`
	// Ends are the last offsets of files that an erasure has taken records from, and whose names do not tell.
	Ends map[string]int64 `json:"ends,omitempty"`
	// Loss replaces the one before.
	Loss        *loss     `json:"loss,omitempty"`
	LastRecords time.Time `json:"lastRecords,omitzero"`
	// Told drops the notices before this commit's.
	Told    bool     `json:"told,omitempty"`
	Notices []Notice `json:"notices,omitempty"`
	// DroppedStreams are keys of Highest that an erasure takes out.
	DroppedStreams []string `json:"droppedStreams,omitempty"`
	// Inherited stands for the ledger that a copy took from its parent, until a source file is read for the copy.
	// A commit that has it replaces all that was known.
	Inherited string `json:"inherited,omitempty"`
}

// Check refuses what cannot be used, and puts the rest in order.
func (s *Stored) Check() error {
	if s.Adoption != nil {
		s.Adoption.Imported = s.Adoption.Imported.Without(nil)
	}
	if s.Loss != nil {
		s.Loss.Offsets = s.Loss.Offsets.Without(nil)
	}
	return s.Packs.check()
}

// DoubtUpTo makes every file doubtful that starts at or below the highest of some offsets.
func (s *Stored) DoubtUpTo(offsets Ranges) {
	if s.Highest == nil {
		s.Highest = highest{}
	}
	for partition, spans := range offsets {
		for _, span := range spans {
			s.Highest.raise(anyFolder(partition), span.To)
		}
	}
}

// Apply takes in one commit.
func (l *Ledger) Apply(s *Stored) {
	if s.Inherited != "" {
		*l = Empty()
		l.packs = slices.Clone(s.Packs)
	}
	if s.Inherited != "" || len(s.Highest)+len(s.Starts) > 0 {
		l.inherited = s.Inherited
	}
	l.applyFiles(s)
	l.applyOffsets(s)
	l.applyGaps(s)
	if s.Told {
		l.notices = nil
	}
	l.notices = append(l.notices, s.Notices...)
	l.adoption = cmp.Or(s.Adoption, l.adoption)
	l.loss, l.lastRecords = *cmp.Or(s.Loss, &l.loss), cmp.Or(s.LastRecords, l.lastRecords)
}

func (l *Ledger) applyFiles(s *Stored) {
	if len(s.Blocked)+len(s.Marked)+len(s.Forgotten) > 0 {
		l.epoch = newEpoch()
	}
	for key, done := range s.Files {
		if _, known := l.file(key); known {
			l.epoch = newEpoch()
		}
		l.forget(key)
		l.files[key] = done
	}
	for key, block := range s.Blocked {
		l.blocked[key] = block
		delete(l.marked, key)
	}
	maps.Copy(l.marked, s.Marked)
	l.lastForgotten = max(l.lastForgotten, s.LastForgotten)
	maps.Copy(l.ends, s.Ends)
	for _, key := range s.Forgotten {
		l.forget(key)
		delete(l.ends, key)
	}
}

func (l *Ledger) forget(key string) {
	l.packs.remove(key)
	delete(l.files, key)
	delete(l.marked, key)
	delete(l.blocked, key)
}

func (l *Ledger) applyOffsets(s *Stored) {
	for stream, offset := range s.Highest {
		l.highest.raise(stream, offset)
	}
	for _, stream := range s.DroppedStreams {
		delete(l.highest, stream)
	}
	for partition, starts := range s.Starts {
		for _, start := range starts {
			l.addStart(partition, start)
		}
	}
	maps.Copy(l.restarts, s.Restarts)
	l.ranges.AddAll(s.Ranges)
	l.touched.AddAll(s.Touched)
	l.touched.removeAll(s.Ranges)
}

func (l *Ledger) addStart(partition int, start int64) {
	starts := l.starts[partition]
	if i, known := slices.BinarySearch(starts, start); !known {
		starts = slices.Insert(starts, i, start)
	}
	if len(starts) > maxStarts {
		l.highest.raise(anyFolder(partition), starts[0])
		starts = starts[1:]
	}
	l.starts[partition] = starts
}

// Checkpoint gives the whole ledger. It is good until the next commit.
func (l *Ledger) Checkpoint() Stored {
	l.packFiles()
	return Stored{
		Files: l.files, Packs: l.packs, Marked: l.marked, Blocked: l.blocked, Ends: l.ends, LastForgotten: l.lastForgotten,
		Highest: l.highest, Starts: l.starts, Restarts: l.restarts, Ranges: l.ranges, Tips: l.tips, Gaps: l.gaps, Closed: l.closed,
		Adoption: l.adoption, Inherited: l.inherited, Notices: l.notices, Touched: l.touched, Loss: new(l.loss), LastRecords: l.lastRecords,
	}
}

// Restore makes the ledger of a checkpoint, which it uses up.
func Restore(checkpoint *Stored) Ledger {
	l, rest := Empty(), *checkpoint
	rest.Files, rest.Packs, rest.Gaps = nil, nil, nil
	l.Apply(&rest)
	l.packs = checkpoint.Packs
	if checkpoint.Files != nil { // which may be too many to copy
		l.files = checkpoint.Files
	}
	maps.Copy(l.gaps, checkpoint.Gaps)
	*checkpoint = Stored{}
	return l
}

// quotedMark starts the key of a path that JSON cannot hold. No path starts so.
const quotedMark = "\x00"

func fileKey(path string) string {
	if utf8.ValidString(path) {
		return path
	}
	return quotedMark + strconv.Quote(path)
}

func filePath(key string) string {
	quoted, isQuoted := strings.CutPrefix(key, quotedMark)
	if !isQuoted {
		return key
	}
	path, err := strconv.Unquote(quoted)
	if err != nil {
		return key
	}
	return path
}
