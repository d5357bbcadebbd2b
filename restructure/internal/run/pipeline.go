package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/ledger"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/ingest"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/job"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/merge"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

// compressionRatio is about how much larger rows are than their compressed file.
const compressionRatio = 6

// Pipeline is the way that all jobs share, in one shape: from ingest, through merge, to a journal.
type Pipeline struct {
	topic   *Topic
	Journal *journal.Journal
	Reader  ingest.Reader
	Merger  *merge.Merger
	// maxRows ends a batch, unless that may grow.
	maxRows int64
	grows   bool
	// exact compares whole rows, also under deduplication.
	exact bool
	// unreadRecord says why the recorded exclusions are not known. No file is read then.
	unreadRecord error
}

// pipeline works in today's shape.
func (t *Topic) pipeline(journal *journal.Journal) *Pipeline {
	err := t.followRecord(journal)
	p := t.pipelineOf(journal, t.shape, catalog.ContentID(string(t.settings)))
	p.unreadRecord = err
	p.Reader.Numbered = len(p.earlierShapes())+len(p.firstRules()) > 0
	return p
}

func (t *Topic) pipelineOf(journal *journal.Journal, shape tree.Shape, shapeID string) *Pipeline {
	j := t.job
	return &Pipeline{
		topic: t, Journal: journal, maxRows: j.options.BatchRecords, grows: true,
		Reader: ingest.Reader{
			Source: j.options.Source, Topic: t.name, Format: shape.Format, ExcludeFields: shape.ExcludeFields, Template: shape.Template,
			Projects: j.options.IncludeProjects, Space: j.space, Threads: j.options.Threads, Timed: j.timed,
		},
		Merger: merge.New(merge.Options{
			Target: j.options.Target, Journal: journal, Topic: t.name, Shape: shape, ShapeID: shapeID, Workers: j.workers, Timed: j.timed,
			OmitSchemaFiles: j.options.OmitSchemaFiles,
		}),
	}
}

// under gives a pipeline for comparing the same files in another shape.
func (p *Pipeline) under(shape tree.Shape, shapeID string, exact bool) *Pipeline {
	if exact {
		shape.Deduplication = format.Deduplication{}
	}
	other := p.topic.pipelineOf(p.Journal, shape, shapeID)
	other.Reader.Numbered, other.Reader.Erased, other.exact = p.Reader.Numbered, p.Reader.Erased, exact
	other.Reader.ExpiresBefore, other.Reader.Ends = p.Reader.ExpiresBefore, p.Reader.Ends
	return other
}

func (p *Pipeline) batching(use func(context.Context, *ingest.Batch) error) ingest.Batching {
	how := ingest.Batching{Rows: p.maxRows, Bytes: p.topic.job.batchBytes, Use: use, Leave: p.topic.leave}
	if p.grows {
		how.Growth = &ingest.Growth{OldBytes: p.oldBytes, Until: p.topic.turnEnds}
	}
	return how
}

func (p *Pipeline) oldBytes(ctx context.Context, places []route.Place) (int64, error) {
	stored, err := p.Merger.StoredBytes(ctx, places)
	_, hasLines := p.Merger.Format.(format.Continuer)
	if !hasLines || p.Merger.Compression.Extension() != "" {
		stored *= compressionRatio
	}
	return stored, err
}

// inBatches reads files, and uses them a batch at a time until the topic's turn is over.
func (p *Pipeline) inBatches(ctx context.Context, files []*source.File, use func(context.Context, *ingest.Batch) error) error {
	guard, err := p.newGuard(ctx)
	if err != nil {
		return err
	}
	t, left, reader := p.topic, len(files), p.Reader
	reader.Format = guard
	t.observe(job.FilesPlanned, "", int64(left))
	defer func() { t.observe(job.FilesPlanned, "", -int64(left)) }()
	return reader.InBatches(ctx, files, p.batching(func(ctx context.Context, b *ingest.Batch) error {
		if err := guard.check(ctx, p.Journal); err != nil {
			return err
		}
		if err := use(ctx, b); err != nil {
			return err
		}
		for _, file := range b.Files {
			t.observe(job.RowsErased, file.Path, file.Erased-file.Expired)
			t.observe(job.RowsExpired, file.Path, file.Expired)
			t.observe(job.RowsAgeless, file.Path, file.Ageless)
		}
		left -= len(b.Files)
		if left > 0 && t.turnEnds != never && time.Now().After(t.turnEnds) {
			return errTurnOver
		}
		return nil
	}))
}

// leave notes a file that gave an error. Unless it is gone, that makes the topic's pass a failure.
func (t *Topic) leave(file *ingest.File) {
	if file.IsGone() {
		t.log.Debug("a source file is gone", "file", file.Path)
		t.gone[file.Listed] = true
		return
	}
	if !file.Fatal && t.failure != nil {
		t.log.Warn("cannot read a source file", "file", file.Path, "error", file.Err)
	}
	t.postpone(file.Listed, fmt.Errorf("%s: %w", file.Path, file.Err))
}

// postpone leaves a file for the next pass. The first cause is that of the topic's failure.
func (t *Topic) postpone(file *source.File, cause error) {
	t.left[file] = true
	t.failure = cmp.Or(t.failure, cause)
}

// Commit commits what was staged, and tells of it. Whole has the files whose rows are all in the commit.
func (p *Pipeline) Commit(ctx context.Context, change *journal.Change, written []*merge.Written, whole map[string]bool) error {
	t := p.topic
	rebuilt := false
	for _, w := range written {
		switch {
		case errors.Is(w.Corruption, merge.ErrEmpty):
			change.Ledger.Note(ledger.Notice{Kind: ledger.OutputEmpty, Name: w.Entry.String()})
		case w.Corruption != nil:
			change.Ledger.Note(ledger.Notice{Kind: ledger.OutputSetAside, Name: w.Entry.String(), Cause: w.Corruption.Error(), Count: w.Kept})
		case w.Fault != nil:
			change.Ledger.Note(ledger.Notice{Kind: ledger.OutputHarmed, Name: w.Entry.String(), Cause: w.Fault.Error()})
		}
		if errors.Is(w.Corruption, merge.ErrEdited) { // which held some of their rows when they were compared
			whole = nil
		}
		rebuilt = rebuilt || w.Corruption != nil
	}
	if rebuilt && !t.pretendsRebuilt {
		t.pretendsRebuilt = t.job.options.DryRun // which finds the same corruption again
		p.markOthers(change, whole)
	}
	if change.IsEmpty() {
		return nil
	}
	started, number := time.Now(), change.Number()
	err := change.Commit(ctx)
	t.job.timed("commit", started)
	if err != nil {
		return err
	}
	for _, w := range written {
		t.observeWritten(w)
	}
	t.commits[number] = true
	return nil
}

// markOthers has all converted files reconciled, as any may have had rows in an output that was set aside.
func (p *Pipeline) markOthers(change *journal.Change, whole map[string]bool) {
	paths := slices.Collect(p.Journal.Ledger.Paths())
	for file := range p.topic.files.All() {
		if p.Journal.Ledger.State(file) == ledger.Vouched {
			paths = append(paths, file.Path)
		}
	}
	for _, path := range paths {
		if !whole[path] {
			change.Ledger.Mark(path)
		}
	}
}
