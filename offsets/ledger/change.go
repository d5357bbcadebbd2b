package ledger

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

// Change gathers what one commit does to a ledger. Asked as a ledger, it answers for the state before the commit.
type Change struct {
	*Ledger
	number int64
	stored Stored
	// isSweeping says that the commit outdates so much that a checkpoint should follow.
	isSweeping bool
}

// NewChange starts that of the commit with a number.
func (l *Ledger) NewChange(number int64) *Change {
	return &Change{Ledger: l, number: number, stored: Stored{
		Files: map[string]Conversion{}, Marked: map[string]bool{}, Blocked: map[string]Block{}, Ends: map[string]int64{},
		Highest: highest{}, Starts: map[int][]int64{}, Restarts: map[int]restart{}, Ranges: Ranges{}, Touched: Ranges{},
		Tips: map[int]tip{}, Gaps: map[int][][2]int64{}, Bridges: Ranges{}, Closed: map[int]int64{},
	}}
}

// Stored is what the manifest gets.
func (c *Change) Stored() Stored { return c.stored }

// WantsCheckpoint tells that the ledger on disk would shrink much by one.
func (c *Change) WantsCheckpoint() bool { return c.isSweeping }

// IsEmpty tells that there is nothing to commit.
func (c *Change) IsEmpty() bool {
	s := &c.stored
	changes := len(s.Files) + len(s.Marked) + len(s.Forgotten) + len(s.Highest) + len(s.Starts) + len(s.Restarts) + len(s.Bridges) + len(s.Notices) +
		len(s.Ends) + len(s.DroppedStreams)
	return changes == 0 && !s.Told && s.Adoption == nil && s.Loss == nil && s.Inherited == ""
}

// Done enters a file as converted. The version and the end are taken from the file.
func (c *Change) Done(file *source.File, done Conversion) {
	done.Version, done.End = file.Version, file.End
	c.stored.Files[fileKey(file.Path)] = done
	c.reach(file, done.Records)
	if file.Partition == noPartition {
		return
	}
	last := LastOffset(file, done.Records)
	c.stored.Ranges.Add(file.Partition, file.Start, last, file.Modified)
	c.noteGap(file, done.Records)
	if c.loss.Offsets.overlaps(file.Partition, file.Start, last) {
		c.changeLoss().Offsets.remove(file.Partition, file.Start, last)
	}
}

// NoteRecords says that the commit adds rows of source files.
func (c *Change) NoteRecords(at time.Time) { c.stored.LastRecords = at.UTC().Truncate(time.Second) }

// Block enters a file that waits for some outputs.
func (c *Change) Block(file *source.File, records int64, block Block) {
	c.stored.Blocked[fileKey(file.Path)] = block
	c.Touched(file, records)
}

// Touched notes that rows of a file may be in the output, so that it is not taken for new.
func (c *Change) Touched(file *source.File, records int64) {
	c.reach(file, records)
	if file.Partition != noPartition {
		c.stored.Touched.Add(file.Partition, file.Start, LastOffset(file, records), file.Modified)
	}
}

func (c *Change) reach(file *source.File, records int64) {
	s := &c.stored
	s.Starts[file.Partition] = append(s.Starts[file.Partition], startsOf(file)...)
	if file.Partition != noPartition {
		s.Highest.raise(file.Stream, LastOffset(file, records))
		c.advanceRestart(file, records)
	}
}

// Shorten is for the commit of an erasure that is about to take records from a file which has that many.
func (c *Change) Shorten(file *source.File, records int64) {
	key := fileKey(file.Path)
	c.stored.Ends[key] = max(c.ends[key], LastOffset(file, records))
}

// Mark makes a file doubtful until it is done again.
func (c *Change) Mark(path string) { c.stored.Marked[fileKey(path)] = true }

// MarkFilesOf marks those of a commit whose rows may not all be in the tree.
func (c *Change) MarkFilesOf(commit *Stored) {
	maps.Copy(c.stored.Marked, commit.Marked)
	for key := range commit.Files {
		c.stored.Marked[key] = true
	}
	for key := range commit.Blocked {
		c.stored.Marked[key] = true
	}
}

// Forget drops a file that is gone. If it comes back, its offsets make it doubtful.
func (c *Change) Forget(path string) {
	key := fileKey(path)
	c.stored.Forgotten = append(c.stored.Forgotten, key)
	// A file that was compared may have rows in any commit so far.
	done, _ := c.file(key)
	c.stored.LastForgotten = max(c.stored.LastForgotten, cmp.Or(done.Commit, c.number))
}

// Adopt records the original's offsets that vouch for files. It is done once for a topic.
func (c *Change) Adopt(imported Ranges) {
	c.stored.Adoption = &adoption{Imported: imported}
	c.AddForeign(imported)
}

// AddForeign records offsets that were converted without this ledger.
func (c *Change) AddForeign(foreign Ranges) {
	c.stored.Ranges.AddAll(foreign)
	c.stored.DoubtUpTo(foreign)
}

// Redact takes erased IDs out of the ledger. IsTheirs tells a path that must go, and without gives a text with no ID in it.
func (c *Change) Redact(isTheirs func(path string) bool, without func(text string) string) {
	for key, done := range c.files { // as no pack holds damage
		if damage := without(done.Damage); damage != done.Damage {
			done.Damage = damage
			c.stored.Files[key] = done
			if c.waits(key) {
				c.stored.Marked[key] = true
			}
		}
	}
	for key, block := range c.blocked {
		if slices.ContainsFunc(block.Obstacles, func(o Obstacle) bool { return without(o.Output.String()) != o.Output.String() }) {
			c.Forget(filePath(key)) // which leaves it doubtful
		}
	}
	for path := range c.Paths() {
		if isTheirs(path) {
			c.Forget(path)
		}
	}
	for stream := range c.highest {
		if isTheirs(stream) {
			c.stored.DroppedStreams = append(c.stored.DroppedStreams, stream)
		}
	}
	c.stored.Told = len(c.notices) > 0
	for _, notice := range c.notices {
		notice.Name, notice.Cause = without(notice.Name), without(notice.Cause)
		c.Note(notice)
	}
}
