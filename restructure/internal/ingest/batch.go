package ingest

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"path"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/ledger"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/rows"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

const (
	fileOverhead = 2 << 10
	// maxFailuresInARow tells an outage from some files that cannot be read.
	maxFailuresInARow = parallelFetches
)

// Batch is the files of one commit. As far as their offsets tell, no two hold the same record.
type Batch struct {
	Files []*File
	// Rows is less than the records read if only a window of time is replayed.
	Rows int64

	bytes   int64
	parts   int
	highest map[string]int64  // by stream
	starts  map[[2]int64]bool // partition and offset, which are the same for a file in two folders
	// goal is the bytes up to which the batch grows on disk, or 0.
	goal int64
	// spilled counts the first files, whose rows are all on disk.
	spilled int
	// next has the files that follow.
	next *room
}

func newBatch(next *room) *Batch {
	return &Batch{highest: map[string]int64{}, starts: map[[2]int64]bool{}, next: next}
}

// FreeRows says that the rows are staged, and lets those of the next batch take their place.
func (b *Batch) FreeRows() {
	for _, file := range b.Files {
		file.Free()
	}
	b.next.lend(b.bytes)
}

// Parts gives the parts of all files, in order.
func (b *Batch) Parts() (parts []*rows.Part) {
	for _, file := range b.Files {
		parts = append(parts, file.Parts...)
	}
	return parts
}

// start stands in for a file without offsets by its size, so that a copy of it goes in a later batch.
func start(file *File) [2]int64 {
	if file.Partition < 0 {
		return [2]int64{-file.File.Size, int64(xxh3.HashString(path.Base(file.Path)))}
	}
	return [2]int64{int64(file.Partition), file.Start}
}

// weight is about the bytes that a converted file takes.
func (f *File) weight() int64 { return f.Size + fileOverhead }

func (b *Batch) add(file *File) {
	b.Files = append(b.Files, file)
	for _, part := range file.Parts {
		b.Rows += int64(part.Rows)
	}
	b.bytes += file.weight()
	b.parts += len(file.Parts) + 1
	b.highest[file.Stream] = ledger.LastOffset(&file.File, file.Records)
	b.starts[start(file)] = true
}

func (b *Batch) overlaps(file *File) bool {
	highest, ok := b.highest[file.Stream]
	return ok && file.Start <= highest || b.starts[start(file)]
}

// spill makes room for the many parts of a batch that grows.
func (b *Batch) spill() error {
	for ; b.spilled < len(b.Files); b.spilled++ {
		if err := b.Files[b.spilled].Spill(); err != nil {
			return err
		}
	}
	return nil
}

func (b *Batch) clear() {
	for _, file := range b.Files {
		file.Free()
	}
	*b = *newBatch(b.next)
}

// Batching says where batches end, and who gets them.
type Batching struct {
	// Rows and Bytes end a batch with the file that reaches either, unless it grows on disk.
	Rows, Bytes int64
	// AnyOrder lets files whose offsets overlap or go back share a batch, which must then not be committed.
	AnyOrder bool
	// Growth is nil if batches do not grow.
	Growth *Growth
	// Use gets each batch, whose rows are freed when it returns.
	Use func(context.Context, *Batch) error
	// Leave gets each file that is gone or cannot be read. Such a file holds up no other.
	Leave func(*File)
}

// fillsMemory ends a batch early when other topics need the memory too.
func (how Batching) fillsMemory(b *Batch, space *rows.Space) bool {
	return b.Rows >= how.Rows || b.bytes >= how.Bytes || b.bytes >= how.Bytes/4 && space.MemoryIsFull()
}

// InBatches reads files, and uses them a batch at a time.
func (r Reader) InBatches(ctx context.Context, files []*source.File, how Batching) error {
	return r.inBatches(ctx, how, func(yield func(*File) bool) {
		for _, listed := range files {
			if !yield(&File{File: *listed, Listed: listed}) {
				return
			}
		}
	})
}

func (r Reader) inBatches(ctx context.Context, how Batching, files iter.Seq[*File]) error {
	room := newRoom(min(2*r.Threads, parallelFetches), how.Bytes)
	b := newBatch(room)
	defer b.clear()
	r.toDisk = new(atomic.Bool)
	flush := func() error {
		defer b.clear()
		r.toDisk.Store(false)
		if len(b.Files) == 0 {
			return nil
		}
		return how.Use(ctx, b)
	}

	failures := 0
	for file := range r.read(ctx, files, room) {
		failures++
		if file.Err == nil || file.IsGone() {
			failures = 0
		}
		if file.Err != nil {
			file.Free()
			how.Leave(file)
			if file.Fatal || failures == maxFailuresInARow {
				return cmp.Or(flush(), fmt.Errorf("%s: %w", file.Path, file.Err))
			}
			continue
		}
		if !how.AnyOrder && b.overlaps(file) {
			if err := flush(); err != nil {
				file.Free()
				return err
			}
		}
		b.add(file)
		if b.goal == 0 && !how.fillsMemory(b, r.Space) {
			continue
		}
		next := flush
		if how.grows(ctx, b, r.Space) {
			r.toDisk.Store(true)
			next = b.spill
		}
		if err := next(); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return flush()
}
