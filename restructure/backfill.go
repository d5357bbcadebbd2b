package restructure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets"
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
}

// timeWindow picks records by their time.
type timeWindow struct{ from, to time.Time }

func (w *timeWindow) holds(millis int64, hasTime bool) bool {
	if !hasTime {
		return w.from.IsZero() && w.to.IsZero()
	}
	at := time.UnixMilli(millis)
	return (w.from.IsZero() || !at.Before(w.from)) && (w.to.IsZero() || at.Before(w.to))
}

// Backfill replays records from all source files, done or not, and adds the rows that the output lacks.
// It holds a topic's lease only while it commits, and takes no file as done.
func (j *Job) Backfill(ctx context.Context, options BackfillOptions) error {
	topics, err := j.list(ctx, false)
	if err != nil {
		return err
	}
	for _, name := range options.Topics {
		if !slices.ContainsFunc(topics, func(t *Topic) bool { return t.name == name && len(t.files) > 0 }) {
			return fmt.Errorf("the topic %s is excluded, or the inputs have no file of it", name)
		}
	}
	if err := j.prepare(ctx); err != nil {
		return err
	}
	how := reading{batchRecords: j.options.BatchRecords, window: &timeWindow{options.From, options.To}}
	if options.Rate > 0 {
		how.batchRecords = min(how.batchRecords, options.Rate)
	}
	pace := pacer{rate: options.Rate, free: make(chan time.Time, 1)}
	pace.free <- time.Now()
	return j.visit(ctx, topics, func(ctx context.Context, t *Topic) error {
		if t.turnEnds = never; len(options.Topics) > 0 && !slices.Contains(options.Topics, t.name) {
			return nil
		}
		return t.inBatches(ctx, t.oldEnough(), how, func(ctx context.Context, b *batch) error {
			if err := pace.wait(ctx, b.rows); err != nil {
				return err
			}
			return t.replay(ctx, b)
		})
	})
}

func (t *Topic) replay(ctx context.Context, b *batch) error {
	for tries := 1; b.rows > 0; tries++ {
		err := t.holdOnceFree(ctx, func(ctx context.Context, journal *offsets.Journal) error {
			commit := journal.Begin()
			for _, file := range b.files {
				if file.doubtful = true; len(file.parts) > 0 && journal.State(&file.File) == offsets.New {
					commit.Touched(&file.File, file.records)
				}
			}
			return t.commit(ctx, commit, b)
		})
		if err == nil {
			break
		} else if !errors.Is(err, offsets.ErrOvertaken) || tries == maxReplays {
			return err
		}
	}
	for _, file := range b.files {
		if t.observe(FileRead, file.Path, file.records); file.damage != "" {
			t.observeDamage(file)
		}
	}
	return nil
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
	return sleep(ctx, time.Until(last.Add(time.Duration(float64(records)/float64(p.rate)*float64(time.Second)))))
}
