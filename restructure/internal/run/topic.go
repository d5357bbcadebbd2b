package run

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/ledger"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/job"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

const keysPatience = 5 * time.Second

// Topic is one topic during a visit: see [Job.Each]. It is for one goroutine.
type Topic struct {
	job     *Job
	name    string
	options TopicOptions
	// shape is today's, and settings what the journal keeps of it.
	shape    tree.Shape
	settings json.RawMessage
	log      *slog.Logger
	journal  *journal.Journal
	// synced says that the journal was read, and that nothing has failed since.
	synced bool
	// previewed says that it was read once although the topic has no files.
	previewed bool
	// foundShapes are those of the files that were in the tree before us. It is nil until they are looked for.
	foundShapes []catalog.Shape
	// held is true during Update.
	held bool
	// differedFrom and participants are the settings and the IDs that need no further warning.
	differedFrom string
	participants map[catalog.Participant][]catalog.Participant
	// pretended has the paths of the files that a dry run has converted.
	pretended map[string]bool
	deleting  sync.Mutex
	pass
}

// pass is what a topic remembers until all topics are visited.
type pass struct {
	listing *source.Listing
	listed  time.Time
	files   source.Files
	// unsettled leaves out those that were done before the pass, as of the ledger's epoch settledIn.
	unsettled source.Files
	settledIn ledger.Epoch
	// reads counts how often each file was committed.
	reads map[*source.File]int
	// commits are the numbers of the pass's own.
	commits map[int64]bool
	// gone are the files that were deleted since they were listed, and left those that wait for the next pass.
	gone, left map[*source.File]bool
	// paired are the files that were checked together with their keys.
	paired map[*source.File]bool
	// blocked counts those of them that wait for an output.
	blocked int
	// told are the notices that were reported but are still in the ledger, and removed the rows that a dry run has counted.
	told    []ledger.Notice
	removed map[string]int64
	// faulty has the outputs that were written, and have a fault on record still.
	faulty          map[string]bool
	pretendsRebuilt bool
	// failure is why the first file was left.
	failure  error
	wasHeld  bool
	tidied   bool
	turnEnds time.Time
	outcome  error
}

func newPass(listing *source.Listing, listed time.Time, files source.Files) pass {
	return pass{
		listing: listing, listed: listed, files: files,
		reads: map[*source.File]int{}, gone: map[*source.File]bool{}, left: map[*source.File]bool{}, paired: map[*source.File]bool{},
		commits: map[int64]bool{}, removed: map[string]int64{}, faulty: map[string]bool{},
	}
}

// Name is the topic's.
func (t *Topic) Name() string { return t.name }

// Files gives the source files in the order of their rows. The files must not be changed.
func (t *Topic) Files() []*source.File {
	return t.filesWhere(func(*source.File) bool { return true })
}

func (t *Topic) filesWhere(keep func(*source.File) bool) []*source.File {
	return t.files.Pick(func(file *source.File) bool { return !t.gone[file] && keep(file) })
}

// unsettledIn gives the files that a ledger may not have as done. Mostly those are a few among very many, so it looks for them once.
func (t *Topic) unsettledIn(known *ledger.Ledger) source.Files {
	if t.settledIn != known.Epoch() {
		t.settledIn = known.Epoch()
		t.unsettled = t.files.Without(func(file *source.File) bool { return known.State(file) == ledger.Done && t.reads[file] == 0 })
	}
	return t.unsettled
}

// unsettledWhere is filesWhere, for a test that no file passes which is done.
func (t *Topic) unsettledWhere(keep func(*source.File) bool) []*source.File {
	return t.unsettledIn(&t.journal.Ledger).Pick(func(file *source.File) bool { return !t.gone[file] && keep(file) })
}

func (t *Topic) tooYoung(file *source.File) bool {
	return t.job.options.MinimumAge > 0 && t.listed.Sub(file.Modified) < t.job.options.MinimumAge
}

func (t *Topic) oldEnough() []*source.File {
	files := t.filesWhere(func(file *source.File) bool { return !t.tooYoung(file) })
	t.observe(job.SkippedYoung, "", int64(len(t.Files())-len(files)))
	return files
}

// Delete removes a source file and the keys that it was checked with, unless it has changed since it was listed: see [source.Source].
// Several deletes may run at once.
func (t *Topic) Delete(ctx context.Context, file *source.File) error {
	if t.listing.MayBeOutput(file) {
		return errors.New("the input is an output tree, whose files are never cleaned")
	}
	if t.job.options.DryRun {
		return nil
	}
	if err := t.job.options.Source.Delete(ctx, file.Object); err != nil {
		return err
	}
	t.deleting.Lock()
	t.gone[file] = true
	t.deleting.Unlock()
	if !t.paired[file] {
		return nil
	}
	// The values go first, since keys alone are of no use. A stop now must not part the two.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), keysPatience)
	defer cancel()
	if err := t.job.options.Source.Delete(ctx, file.Keys.Object); err != nil {
		t.log.Warn("a file of keys is left without its values", "file", file.Keys.Path, "error", err)
	}
	return nil
}

// OmitsFields tells that the rows hold only part of each record, so that they cannot stand in for the source files.
func (t *Topic) OmitsFields() bool { return format.IsExtract(t.shape.Format) }

// Update is [journal.Journal.TryUpdate] of the topic's journal.
func (t *Topic) Update(ctx context.Context, patience time.Duration, plan journal.Plan) error {
	if err := t.job.checkStill(ctx); err != nil {
		return err
	}
	t.held = true
	defer func() { t.held = false }()
	err := t.journal.TryUpdate(ctx, patience, plan)
	t.synced = err == nil || t.synced && errors.Is(err, target.ErrLocked)
	return err
}

// peek reads the journal without a lease, and without changing anything.
func (t *Topic) peek(ctx context.Context) (*journal.Journal, error) {
	return journal.Preview(ctx, t.name, t.job.state(true))
}

// TreeBegan is when the tree began without any outputs. It is zero for one that had some, and for a copy.
func (t *Topic) TreeBegan(ctx context.Context) (time.Time, error) {
	return journal.Began(ctx, t.job.options.Target)
}
