package run

import (
	"context"
	"fmt"
	"slices"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/ledger"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/ingest"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

// maxReads stops a pass that would never end. A file is read again when an output
// was corrupt, or was changed by another program during the commit.
const maxReads = 5

// Run converts the files that are waiting, in one pass over all topics.
// Damaged files are no error: they are logged and observed.
func (j *Job) Run(ctx context.Context) error {
	defer j.warnOfUnknownFields()
	topics, err := j.listAll(ctx, converting)
	if err != nil {
		return err
	}
	j.observeUnread(nil)
	return j.visit(ctx, topics, func(ctx context.Context, t *Topic) error {
		err := t.run(ctx)
		t.observeBacklog(ctx, err)
		return err
	})
}

func (t *Topic) run(ctx context.Context) error {
	limit := t.job.options.MaxFilesPerTopic
	if !t.listing.Full && (t.files.Len() == 0 || t.synced && len(t.waiting(limit)) == 0) {
		return nil // an idle poll costs no request to the target
	}
	if t.files.Len() == 0 {
		if needed, err := t.needsTurn(ctx); !needed {
			return err
		}
	}
	return t.Update(ctx, 0, func(ctx context.Context, change *journal.Change) error { return t.convertWaiting(ctx, change, limit) })
}

// needsTurn tells whether a topic without files has a commit to finish, or a loss to record.
func (t *Topic) needsTurn(ctx context.Context) (bool, error) {
	o := &t.job.options
	if !t.options.Exclude && !t.previewed && (o.Registry != nil || o.PollInterval > 0) {
		preview, err := t.peek(ctx)
		if err != nil {
			return false, err
		}
		t.previewed = true
		t.observeLastRecords(preview)
		if preview.Ledger.Loss() != nil {
			return true, nil
		}
	}
	return t.journal.HasStaging(ctx)
}

// convertWaiting looks again after each round, since a commit may mark files.
func (t *Topic) convertWaiting(ctx context.Context, change *journal.Change, limit int) error {
	for {
		if err := t.tell(ctx, change); err != nil {
			return err
		}
		p := t.pipeline(t.journal)
		if err := p.leaveOutErased(ctx); err != nil {
			return err
		}
		if err := p.tidy(ctx, change); err != nil {
			return err
		}
		files := t.waiting(limit)
		if i := slices.IndexFunc(files, func(file *source.File) bool { return t.reads[file] >= maxReads }); i >= 0 {
			return fmt.Errorf("the rows of %s did not stay in the output: does another program write those files?", files[i].Path)
		}
		if len(files) == 0 {
			return nil
		}
		t.job.converted.Store(true)
		err := p.inBatches(ctx, files, func(ctx context.Context, b *ingest.Batch) error { return p.commitFiles(ctx, change, b) })
		if err != nil {
			return err
		}
	}
}

// waiting gives the files to convert, such that the pass stays within the limit.
func (t *Topic) waiting(limit int) []*source.File {
	room := limit - len(t.reads) - (len(t.left) - t.blocked)
	return t.unsettledWhere(func(file *source.File) bool {
		counted := t.reads[file] > 0
		if t.journal.Ledger.State(file) == ledger.Done || t.tooYoung(file) || t.left[file] {
			return false
		}
		if !counted {
			room--
		}
		return counted || limit <= 0 || room >= 0
	})
}
