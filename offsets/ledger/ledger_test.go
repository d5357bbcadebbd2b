package ledger

import (
	"fmt"
	"testing"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

func commit(l *Ledger, change func(*Change)) {
	c := l.NewChange(1)
	change(c)
	l.Apply(new(c.Stored()))
}

func sinkFile(start, end int64) *source.File {
	return &source.File{Object: source.Object{Path: fmt.Sprintf("t+0+%d+%d.avro", start, end), Version: "1"}, Stream: "0", Start: start, End: end}
}

func dump(number int) *source.File {
	name := fmt.Sprintf("dump-%d.avro", number)
	return &source.File{Object: source.Object{Path: "t/" + name, Size: 100}, Partition: noPartition, Stream: name, End: -1}
}

func TestALateFileFillsAGapOnlyIfItOverlapsNothingThatWasRead(t *testing.T) {
	l := Empty()
	commit(&l, func(c *Change) {
		c.Done(sinkFile(10, 19), Conversion{})
		c.Touched(sinkFile(30, 39), 10)
		c.Done(sinkFile(50, 59), Conversion{})
	})
	old := l.Checkpoint()
	old.GuessTouched()
	for _, l := range []Ledger{throughCheckpoint(t, l), Restore(&old)} {
		for file, want := range map[*source.File]bool{
			sinkFile(0, 9): true, sinkFile(20, -1): true, sinkFile(0, 10): false, sinkFile(21, -1): false, sinkFile(35, 40): false, sinkFile(10, 19): false,
		} {
			if got := l.FillsGap(file, 10); got != want {
				t.Errorf("%s fills a gap: %t", file.Path, got)
			}
		}
	}
}

func TestFilesWithoutOffsetsTakeBoundedRoomAndAreNeverTakenForNewAgain(t *testing.T) {
	l := Empty()
	old := Stored{Highest: highest{"dump-0.avro": 7, "*/100/dump-0.avro": 0, "day=1/0": 5}}
	old.Fingerprint()
	l.Apply(&old)
	if l.State(dump(0)) != Doubtful || l.State(dump(1)) != New || len(l.highest) != 1 {
		t.Errorf("format 2 has become %v", old)
	}
	commit(&l, func(c *Change) {
		for n := 1; n < maxStarts; n++ {
			c.Done(dump(n), Conversion{})
			c.Forget(dump(n).Path)
		}
	})
	l = throughCheckpoint(t, l)
	if len(l.highest) != 2 || len(l.starts[noPartition]) != maxStarts {
		t.Errorf("it keeps %d streams and %d starts", len(l.highest), len(l.starts[noPartition]))
	}
	for n := range maxStarts {
		moved := dump(n)
		moved.Path, moved.Stream = "t/moved/"+moved.Stream, "moved/"+moved.Stream
		if l.State(dump(n)) != Doubtful || l.State(moved) != Doubtful {
			t.Fatalf("%s would be written again", moved.Path)
		}
	}
}

func TestAFileThatReachesIntoARestartMakesItsOffsetsDoubtful(t *testing.T) {
	l := Empty()
	commit(&l, func(c *Change) { c.Done(sinkFile(0, 19), Conversion{}) })
	again := func(start, end int64) *source.File {
		file := sinkFile(start, end)
		file.Modified = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
		return file
	}
	commit(&l, func(c *Change) { c.Restart(again(0, 5)) })
	commit(&l, func(c *Change) { c.Done(again(0, 5), Conversion{}) })
	commit(&l, func(c *Change) { c.Done(again(4, 11), Conversion{}) })
	if within, after := l.State(again(8, 9)), l.State(again(12, 13)); within != Doubtful || after != New {
		t.Errorf("got the states %d and %d", within, after)
	}
}

func TestTheEpochEndsWheneverAFileMayBeDoneNoLonger(t *testing.T) {
	done, rewritten := sinkFile(0, 9), sinkFile(0, 9)
	rewritten.Version = "2"
	for name, change := range map[string]func(*Change){
		"another file":    func(c *Change) { c.Done(sinkFile(10, 19), Conversion{}) },
		"another version": func(c *Change) { c.Done(rewritten, Conversion{}) },
		"marked":          func(c *Change) { c.Mark(done.Path) },
		"blocked":         func(c *Change) { c.Block(done, 10, Block{}) },
		"forgotten":       func(c *Change) { c.Forget(done.Path) },
	} {
		l := Empty()
		commit(&l, func(c *Change) { c.Done(done, Conversion{}) })
		l.packFiles()
		before := l.Epoch()
		commit(&l, change)
		if stays, isDone := l.Epoch() == before, l.State(done) == Done; stays != isDone {
			t.Errorf("%s: the epoch stays: %t, and the file is done: %t", name, stays, isDone)
		}
	}
}
