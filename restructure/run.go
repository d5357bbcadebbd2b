package restructure

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

// maxReads stops a pass that would never end. A file is read again when an output
// was corrupt, or was changed by another program during the commit.
const maxReads = 5

// Run converts the files that are waiting, in one pass over all topics.
// Damaged files are no error: they are logged and observed.
func (j *Job) Run(ctx context.Context) error {
	return j.Each(ctx, func(ctx context.Context, t *Topic) error {
		err := t.run(ctx)
		t.observeBacklog(ctx, err)
		return err
	})
}

func (t *Topic) run(ctx context.Context) error {
	limit := t.job.options.MaxFilesPerTopic
	if !t.listing.Full && (len(t.files) == 0 || t.synced && len(t.waiting(limit)) == 0) {
		return nil // an idle poll costs no request to the target
	}
	if len(t.files) == 0 {
		if pending, err := t.journal.HasStaging(ctx); !pending {
			return err
		}
	}
	return t.Hold(ctx, func(ctx context.Context, _ *offsets.Journal) error { return t.convertWaiting(ctx, limit) })
}

// convertWaiting plans again after each round, since a commit may be overtaken or may mark files.
func (t *Topic) convertWaiting(ctx context.Context, limit int) error {
	for {
		err := t.tidy(ctx)
		if err == nil {
			files := t.waiting(limit)
			if len(files) == 0 {
				return nil
			}
			if i := slices.IndexFunc(files, func(file *source.File) bool { return t.reads[file] >= maxReads }); i >= 0 {
				return fmt.Errorf("the rows of %s did not stay in the output: does another program write those files?", files[i].Path)
			}
			err = t.inBatches(ctx, files, reading{batchRecords: t.job.options.BatchRecords}, t.commitFiles)
		}
		if err != nil && !errors.Is(err, offsets.ErrOvertaken) {
			return err
		}
	}
}

// waiting gives the files to convert, such that the pass stays within the limit.
func (t *Topic) waiting(limit int) []*source.File {
	room := limit - len(t.reads)
	return t.filesWhere(func(file *source.File) bool {
		reads, counted := t.reads[file]
		if t.journal.State(file) == offsets.Done || t.tooYoung(file) || reads == unreadable {
			return false
		}
		if !counted {
			room--
		}
		return counted || limit <= 0 || room >= 0
	})
}

func (t *Topic) commitFiles(ctx context.Context, b *batch) error {
	commit := t.journal.Begin()
	for _, file := range b.files {
		file.doubtful = t.journal.State(&file.File) != offsets.New
		commit.Done(&file.File, file.records, file.damage)
	}
	err := t.commit(ctx, commit, b)
	if err != nil && !errors.Is(err, offsets.ErrOvertaken) {
		return err
	}
	for _, file := range b.files {
		entry, _ := t.journal.Entry(file.Path)
		if entry.Version != file.Version {
			continue // another writer won, with other files
		}
		if t.reads[file.listed]++; err == nil {
			t.log.Debug("converted a file", "file", file.Path, "records", file.records, "reconciled", file.doubtful)
			t.observe(FileRead, file.Path, file.records)
		}
		if file.damage != "" && t.reads[file.listed] == 1 {
			t.observeDamage(file)
		}
	}
	return err
}

func (t *Topic) observeDamage(file *sourceFile) {
	t.log.Error("a source file is damaged: what could be read is converted", "file", file.Path, "records", file.records, "cause", file.damage)
	t.observe(FileDamaged, file.Path, 1)
}
