package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/ledger"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/ingest"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/job"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/merge"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/rows"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// BackfillOptions select what [Job.Backfill] replays.
type BackfillOptions struct {
	// From is inclusive and To exclusive. A zero time is no bound.
	// Records without a time are replayed only if there is neither.
	From, To time.Time
	// Topics is empty for all.
	Topics []string
	// Rate limits the records replayed a second. Zero is no limit.
	Rate int64
	// Beside is the tree that the source files are converted into, if the job fills another. Its erasures hold in that one too.
	Beside target.Target
}

// Backfill replays records from all source files, done or not, and adds the rows that the tree lacks
// under every shape. It holds a topic's lease only while it commits, and takes no file as done.
func (j *Job) Backfill(ctx context.Context, options BackfillOptions) error {
	within := []Scope{{From: options.From, To: options.To, Topics: options.Topics}}
	topics, err := j.listWithin(ctx, within)
	if err != nil {
		return err
	}
	err = j.prepare(ctx, writing)
	if errors.Is(err, journal.ErrOthersRedis) {
		alone, err := j.withoutRedis()
		if err != nil {
			return err
		}
		return alone.Backfill(ctx, options)
	} else if err != nil {
		return err
	}
	if options.Beside != nil && !j.options.DryRun {
		if err := catalog.CopyErasures(ctx, options.Beside, j.options.Target); err != nil {
			return fmt.Errorf("cannot take over the erasures of the tree that the settings name: %w", err)
		}
	}
	j.observeUnread(within)
	pace := pacer{rate: options.Rate, free: make(chan time.Time, 1)}
	pace.free <- time.Now()
	return j.visit(ctx, topics, func(ctx context.Context, t *Topic) error {
		t.turnEnds = never
		if err := t.journal.Load(ctx); err != nil {
			return err
		}
		if _, err := t.findShapes(ctx, t.journal); err != nil {
			return err
		}
		p := t.pipeline(t.journal)
		p.Reader.Window, p.Reader.Numbered = windowOf(within), true
		if options.Rate > 0 {
			p.maxRows, p.grows = min(p.maxRows, options.Rate), false
		}
		replay := func(ctx context.Context, b *ingest.Batch) error {
			if err := pace.wait(ctx, b.Rows); err != nil {
				return err
			}
			return p.replay(ctx, b)
		}
		for {
			if err := p.leaveOutErased(ctx); err != nil {
				return err
			}
			if err := p.inBatches(ctx, t.oldEnough(), replay); !errors.Is(err, errErasedMeanwhile) {
				return err
			}
		}
	})
}

func (p *Pipeline) replay(ctx context.Context, b *ingest.Batch) error {
	t, tries := p.topic, 0
	plan := func(ctx context.Context, change *journal.Change) error {
		tries++
		if tries > maxReplays {
			return errors.New("other processes keep changing the output")
		}
		return p.commitReplay(ctx, change, b)
	}
	if b.Rows > 0 {
		if err := t.Update(ctx, journal.Forever, plan); err != nil {
			return err
		}
	}
	for _, file := range b.Files {
		t.observe(job.FileRead, file.Path, file.Records)
		if file.Damage != "" {
			t.observeDamage(file.Path, file.Records, file.Damage)
		}
	}
	return nil
}

func (p *Pipeline) commitReplay(ctx context.Context, change *journal.Change, b *ingest.Batch) error {
	// The rows were read before the update began.
	if erased, err := p.Journal.Erasures(ctx); err != nil || !erased.Equal(p.Reader.Erased) {
		return cmp.Or(err, errErasedMeanwhile)
	}
	var plans []plan
	for _, file := range b.Files {
		plans = append(plans, plan{File: file, parts: file.Parts})
	}
	work, plans, err := p.work(ctx, plans)
	if err != nil {
		return err
	}
	t := p.topic
	for _, held := range work.Elsewhere {
		if held.Len() > 0 && t.job.isFirst(warning{kind: "elsewhere", topic: t.name}) {
			t.log.Warn("the tree has rows under other settings, which are not written again: another form goes to another tree, with -o")
		}
	}
	result, err := p.Merger.Write(ctx, change, work)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(result.Written, func(w *merge.Written) bool { return w.Staged }) {
		change.Catalog.UseShape(t.settings, false)
	}
	t.recordFoundShapes(change, nil)
	for _, plan := range plans {
		p.noteReplayed(change, plan.File, result.Blocked)
	}
	if err := p.Commit(ctx, change, result.Written, nil); err != nil {
		return err
	}
	return t.tell(ctx, change)
}

func (p *Pipeline) noteReplayed(change *journal.Change, file *ingest.File, blocked map[*rows.Part]ledger.Obstacle) {
	done, _ := change.Ledger.Conversion(file.Path)
	switch state := change.Ledger.State(&file.File); {
	case len(file.Parts) > 0 && !state.IsConverted():
		// A run must now compare what it would have taken for new, also in another cut of the same offsets.
		change.Ledger.Touched(&file.File, file.Records)
		change.Ledger.Mark(file.Path)
	case state == ledger.Done && slices.ContainsFunc(file.Parts, func(part *rows.Part) bool { return part.Pending() > 0 }):
		done.Commit = 0 // as that one no longer has all its rows
		change.Ledger.Done(&file.File, done)
	}
	for _, part := range file.Parts {
		if obstacle, isBlocked := blocked[part]; isBlocked {
			p.topic.postpone(file.Listed, fmt.Errorf("%v: %s", obstacle.Output, obstacle.Cause))
		}
	}
}

// maxReplays is generous: without leases, a busy service may win many races.
const maxReplays = 100

// pacer spreads batches out over time, for all topics together.
type pacer struct {
	rate int64
	free chan time.Time // when the last batch was let through
}

func (p pacer) wait(ctx context.Context, records int64) error {
	if p.rate <= 0 {
		return nil
	}
	last := <-p.free
	defer func() { p.free <- time.Now() }()
	return job.Sleep(ctx, time.Until(last.Add(time.Duration(float64(records)/float64(p.rate)*float64(time.Second)))))
}

var errErasedMeanwhile = errors.New("an ID was erased after its rows were read")
