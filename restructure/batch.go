package restructure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

const (
	batchBytesPerThread = 16 << 20
	fileOverhead        = 2 << 10
	// maxFailuresInARow tells an outage from some files that cannot be read.
	maxFailuresInARow = parallelFetches
	// unreadable stands in Topic.reads for a file that is left for the next pass.
	unreadable = -1
)

// batch is the files of one commit. As far as their offsets tell, no two hold the same record.
type batch struct {
	reading
	files []*sourceFile
	// rows is less than the records read if only a window of time is replayed.
	rows, bytes int64
	highest     map[string]int64 // by stream
}

// reading says how to read files into batches.
type reading struct {
	batchRecords int64
	window       *timeWindow
}

func (b *batch) add(file *sourceFile) {
	b.files = append(b.files, file)
	for _, part := range file.parts {
		b.rows += int64(part.rows)
	}
	b.bytes += file.size + fileOverhead
	b.highest[file.Stream] = offsets.LastOffset(&file.File, file.records)
}

func (b *batch) overlaps(file *sourceFile) bool {
	highest, ok := b.highest[file.Stream]
	return ok && file.Start <= highest
}

func (b *batch) clear() {
	for _, file := range b.files {
		file.free()
	}
	*b = batch{reading: b.reading, highest: map[string]int64{}}
}

// isFull ends a batch early when other topics need the memory too.
func (j *Job) isFull(b *batch) bool {
	return b.rows >= b.batchRecords || b.bytes >= j.batchBytes || b.bytes >= j.batchBytes/4 && j.rowBytes.Load() >= 2*j.batchBytes
}

// inBatches reads files, and uses them a batch at a time. A file that is gone or cannot be read
// is passed over, so that it holds up no other; the second makes the topic's pass a failure.
func (t *Topic) inBatches(ctx context.Context, files []*source.File, how reading, use func(context.Context, *batch) error) error {
	left, failures := len(files), 0
	t.observe(FilesPlanned, "", int64(left))
	defer func() { t.observe(FilesPlanned, "", -int64(left)) }()
	b := &batch{reading: how, highest: map[string]int64{}}
	defer b.clear()
	flush := func() error {
		defer b.clear()
		if len(b.files) == 0 {
			return nil
		}
		if err := use(ctx, b); err != nil {
			return err
		}
		if left -= len(b.files); left > 0 && t.turnEnds != never && time.Now().After(t.turnEnds) {
			return errTurnOver
		}
		return nil
	}

	for file := range t.read(ctx, files, how.window) {
		if file.err != nil {
			file.free()
			if failures++; !t.passOver(file) {
				failures = 0
			} else if file.fatal || failures == maxFailuresInARow {
				return cmp.Or(flush(), fmt.Errorf("%s: %w", file.Path, file.err))
			}
			continue
		}
		if failures = 0; b.overlaps(file) {
			if err := flush(); err != nil {
				file.free()
				return err
			}
		}
		if b.add(file); t.job.isFull(b) {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return flush()
}

// passOver leaves a file that gave an error, and tells whether that is a failure.
func (t *Topic) passOver(file *sourceFile) (failed bool) {
	if !file.fatal && errors.Is(file.err, fs.ErrNotExist) {
		t.log.Debug("a source file is gone", "file", file.Path)
		t.gone[file.listed] = true
		return false
	}
	t.reads[file.listed] = unreadable
	if !file.fatal && t.unreadable != nil {
		t.log.Warn("cannot read a source file", "file", file.Path, "error", file.err)
	}
	t.unreadable = cmp.Or(t.unreadable, fmt.Errorf("%s: %w", file.Path, file.err))
	return true
}
