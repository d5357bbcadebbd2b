package run

import (
	"context"
	"errors"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/ledger"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/job"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// observeBacklog tells what a turn with that outcome has left.
func (t *Topic) observeBacklog(ctx context.Context, outcome error) {
	if t.synced && t.files.Len() > 0 {
		t.observeSkipped()
	}
	if errors.Is(outcome, target.ErrLocked) {
		// The holder may be dead, as the original's lock outlasts it by a day.
		if journal, err := t.peek(ctx); err == nil {
			t.observeOldest(journal)
		}
	} else if !t.journal.LastCommit().IsZero() {
		t.observeOldest(t.journal)
	}
}

func (t *Topic) observeSkipped() {
	unsettled := t.unsettledIn(&t.journal.Ledger)
	counts := map[job.EventKind]int64{job.SkippedDone: int64(t.files.Len() - unsettled.Len())}
	for file := range unsettled.All() {
		switch {
		case t.reads[file] > 0, t.left[file], t.gone[file]:
		case t.journal.Ledger.State(file) == ledger.Done:
			counts[job.SkippedDone]++
		case t.tooYoung(file):
			counts[job.SkippedYoung]++
		default:
			counts[job.SkippedOverLimit]++
		}
	}
	for kind, count := range counts {
		if count > 0 {
			t.observe(kind, "", count)
		}
	}
}

func (t *Topic) observeOldest(journal *journal.Journal) {
	event := job.Event{Kind: job.OldestWaiting, Topic: t.name}
	oldest, count := t.oldestWaiting(journal)
	if count > 0 {
		event.Duration, event.Count = max(time.Since(oldest.Modified), 0), count
	}
	t.job.options.Observe(event)
	t.observeLastRecords(journal)
	// A file that waits may yet make up for it.
	if loss := journal.Ledger.Loss(); loss != nil && count == 0 && t.job.isFirst(warning{kind: "loss", topic: t.name}) {
		t.log.Error("rows may be lost: restore a later backup or the source files, or take the loss with audit --accept", "cause", loss.Error())
		t.observe(job.OutputHarmed, "", 1)
	}
}

func (t *Topic) observeLastRecords(journal *journal.Journal) {
	if last := journal.Ledger.LastRecords(); !last.IsZero() {
		t.job.options.Observe(job.Event{Kind: job.LastRecords, Topic: t.name, Duration: time.Since(last)})
	}
}

// oldestWaiting also counts the files that wait.
func (t *Topic) oldestWaiting(journal *journal.Journal) (oldest source.Object, count int64) {
	for file := range t.unsettledIn(&journal.Ledger).All() {
		if t.gone[file] || journal.Ledger.State(file).IsConverted() {
			continue
		}
		if count == 0 || file.Modified.Before(oldest.Modified) {
			oldest = file.Object
		}
		count++
	}
	return oldest, count
}
