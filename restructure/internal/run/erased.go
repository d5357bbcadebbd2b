package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/ledger"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/job"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

// This file keeps the other jobs from bringing erased rows back.

// leaveOutErased has the pipeline read files without the rows that are erased by now.
func (p *Pipeline) leaveOutErased(ctx context.Context) (err error) {
	p.Reader.Erased, err = p.Journal.Erasures(ctx)
	p.Reader.Ends = p.Journal.Ledger.Ends()
	p.Reader.ExpiresBefore = ExpiresBefore(p.topic.job.options.Topic(p.topic.name).Retention)
	if !p.Reader.Erased.IsEmpty() {
		p.topic.dropErasedFolders(p.Reader.Erased)
	}
	return err
}

// ExpiresBefore gives the Unix milliseconds before which rows are older than a retention, or 0 if that is none.
// It moves by the hour, so that an hourly output goes whole.
func ExpiresBefore(retention time.Duration) int64 {
	if retention <= 0 {
		return 0
	}
	return time.Now().Add(-retention).Truncate(time.Hour).UnixMilli()
}

// dropErasedFolders leaves out the source files whose path would put an erased ID in the ledger.
func (t *Topic) dropErasedFolders(erased catalog.Erasures) {
	listed := t.files.Len()
	t.files = t.files.Without(func(file *source.File) bool { return erased.HasFolderOf(file.Path) })
	if t.files.Len() < listed {
		t.settledIn = ledger.Epoch{}
	}
	t.observe(job.SkippedErased, "", int64(listed-t.files.Len()))
}

// dropErasedFolders asks the target only if some path may have an ID.
func (j *Job) dropErasedFolders(ctx context.Context, topics []*Topic) error {
	mayHaveID := func(t *Topic) bool {
		for file := range t.files.All() {
			if catalog.MayHaveIDFolder(file.Path) {
				return true
			}
		}
		return false
	}
	if !slices.ContainsFunc(topics, mayHaveID) {
		return nil
	}
	erased, err := catalog.ReadErasures(ctx, j.options.Target)
	for _, t := range topics {
		t.dropErasedFolders(erased)
	}
	return err
}

// undoLateWrites ends a pass: see [journal.Journal.UndoLateWrites].
func (j *Job) undoLateWrites(ctx context.Context, topics []*Topic) error {
	if ctx.Err() != nil {
		return nil
	}
	var failures []error
	for _, t := range topics {
		failures = append(failures, t.journal.UndoLateWrites(ctx, func(due []catalog.Erasure, buckets []string) error {
			return j.eraseAgain(ctx, due, buckets)
		}))
	}
	return errors.Join(failures...)
}

// Tree is the one that the job writes.
func (j *Job) Tree() tree.Tree {
	o := j.options
	return tree.Tree{
		Target: o.Target, Topics: o.NamedTopics, TempDir: o.TempDir,
		Template: func(topic string) *route.Template { return cmp.Or(o.Topic(topic).Template, j.template) },
		Formats:  append(tree.Formats(), o.Format), Compressions: append(tree.Compressions(), o.Compression),
	}
}

func (j *Job) eraseAgain(ctx context.Context, due []catalog.Erasure, buckets []string) error {
	from := j.Tree()
	from.Buckets = buckets
	changed, _, err := j.erase(ctx, from, j.options.Registry, j.options.Log, due)
	if err != nil {
		return fmt.Errorf("cannot erase again what this process may have put in place during an erasure: %w", err)
	}
	if changed > 0 {
		j.options.Log.Warn("erased again what this process had put in place during an erasure", "files", changed)
	}
	return nil
}
