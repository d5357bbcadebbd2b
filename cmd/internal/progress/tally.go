// Package progress counts what a pass does, for a bar on a terminal and a closing summary.
package progress

import (
	"fmt"
	"hash/maphash"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"

	"github.com/radaroutputrestructure/radar-output-restructure/cleaner"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
)

// Task is a kind of pass, as the log and the metrics name it.
type Task string

const (
	Restructure Task = "restructure"
	Clean       Task = "clean"
	Verify      Task = "verify"
	Backfill    Task = "backfill"
	Audit       Task = "audit"
	Copy        Task = "copy"
	Erase       Task = "erase"
	Iceberg     Task = "iceberg"
)

// Tally is one pass. Observe and Judged may be called concurrently, until Finish.
type Tally struct {
	Task     Task
	dryRun   bool
	started  time.Time
	terminal *Terminal
	bar      *mpb.Bar

	counting sync.Mutex
	counts   map[restructure.EventKind]int64
	// sources has hashes of the names of source files, since a repair reads one again.
	sources                 map[uint64]struct{}
	seed                    maphash.Seed
	files, records, outputs int64
	verdicts                map[cleaner.Verdict]int64
	times                   map[string]time.Duration
}

// Start begins a pass. The terminal may be nil.
func Start(task Task, terminal *Terminal, dryRun bool) *Tally {
	t := &Tally{
		Task: task, dryRun: dryRun, started: time.Now(), terminal: terminal, seed: maphash.MakeSeed(),
		counts: map[restructure.EventKind]int64{}, sources: map[uint64]struct{}{},
		verdicts: map[cleaner.Verdict]int64{}, times: map[string]time.Duration{},
	}
	if terminal != nil && (task != Clean || !dryRun) { // that one prints a list
		t.bar = terminal.startBar(string(task))
	}
	return t
}

// Observe counts an event of the job.
func (t *Tally) Observe(event restructure.Event) {
	t.counting.Lock()
	defer t.counting.Unlock()
	t.counts[event.Kind] += event.Count
	switch {
	case event.Kind == restructure.FileRead:
		if t.isFirstRead(event.Name) {
			t.files++
			t.records += event.Count
		}
		if t.bar != nil {
			t.bar.Increment()
		}
	case event.Kind == restructure.FilesPlanned && t.bar != nil:
		t.bar.SetTotal(t.counts[event.Kind], false)
	case event.Kind == restructure.OutputWritten && !event.Again:
		t.outputs++
	case event.Kind == restructure.Timed:
		t.times[event.Name] += event.Duration
	}
}

// isFirstRead remembers no outputs, of which a tree has millions.
func (t *Tally) isFirstRead(name string) bool {
	if t.Task == Audit || t.Task == Copy || t.Task == Iceberg {
		return true
	}
	before := len(t.sources)
	t.sources[maphash.String(t.seed, name)] = struct{}{}
	return len(t.sources) > before
}

// Judged counts a verdict of the cleaner.
func (t *Tally) Judged(verdict cleaner.Verdict) {
	t.counting.Lock()
	defer t.counting.Unlock()
	t.verdicts[verdict]++
}

// FoundDamage tells that the pass was the first to find data damaged or missing.
func (t *Tally) FoundDamage() bool {
	return t.counts[restructure.FileDamaged]+t.counts[restructure.OutputSetAside]+t.counts[restructure.OutputHarmed]+
		t.verdicts[cleaner.FoundDamaged]+t.verdicts[cleaner.RowsMissing]+t.verdicts[cleaner.NotFound] > 0
}

// Unread counts the files that are named like a sink's, and that the settings do not read.
func (t *Tally) Unread() int64 { return t.counts[restructure.FilesUnread] }

// Read counts the source files that were converted or checked.
func (t *Tally) Read() int64 { return t.files }

// SawNothing tells that no file was read, and none was left for a reason.
func (t *Tally) SawNothing() bool {
	_, others := t.figures()
	return t.Read() == 0 && len(others) == 0
}

// TopicsFailed tells that the pass went on after the failure of some topics.
func (t *Tally) TopicsFailed() bool { return t.counts[restructure.TopicFailed] > 0 }

// PrintTimes lists the phases.
func (t *Tally) PrintTimes(out io.Writer) {
	fmt.Fprintf(out, "Time per stage of %s, summed over what ran at once:\n", t.Task)
	for _, phase := range slices.Sorted(maps.Keys(t.times)) {
		fmt.Fprintf(out, "  %-8s %9.3f s\n", phase, t.times[phase].Seconds())
	}
}
