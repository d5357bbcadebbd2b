// Package ingest turns source files into batches of routed rows.
package ingest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/outage"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/parallel"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/rows"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

const (
	parallelFetches = 32
	// maxPrefetched is the size up to which latency matters more than bandwidth. Larger files are streamed.
	maxPrefetched = 512 << 10
)

// Reader says how to read the files of one topic.
type Reader struct {
	Source        source.Source
	Topic         string
	Format        format.Format
	ExcludeFields []string
	Template      *route.Template
	// Projects, if there are any, are those whose records get a row.
	Projects []string
	// Erased are those whose records get no row.
	Erased catalog.Erasures
	// ExpiresBefore, unless it is 0, does the same for those that are older, in Unix milliseconds.
	ExpiresBefore int64
	// Ends are the last offsets of the files that an erasure has shortened, by path.
	Ends map[string]int64
	// Window, if set, picks the records that get a row, by their time in Unix milliseconds.
	Window func(millis int64, hasTime bool) bool

	// Numbered lets the rows of a record be matched between two readings of its file.
	Numbered bool
	// WithoutKeys reads files of values alone.
	WithoutKeys bool

	Space   *rows.Space
	Threads int
	// Timed is deferred at the start of a phase.
	Timed func(phase string, start time.Time)

	toDisk *atomic.Bool // is true while a batch grows on disk
}

// File is one source file on its way through a batch.
type File struct {
	// File has its end, if that is stored beside it. Listed is the one that was asked for.
	source.File
	Listed *source.File
	// Input is set for rows that come from no source file.
	Input   Input
	Records int64
	// Withheld counts the records of other projects than the reader's.
	Withheld   int64
	TimeDoubts route.TimeDoubts
	// IsPaired says that its records got their keys from its file of keys.
	IsPaired bool
	// Departs says that the first rules of routing may have given one of its records another row or place.
	Departs bool
	// Erased counts the records that an erasure selects, and Expired those of them that go by their age. Ageless ones have none.
	Erased, Expired, Ageless int64
	// Damage says why not all of the file could be read.
	Damage string
	*rows.Store
	// Err says that the file could not be read, which is no fault of the file. Fatal says that no other will fare better.
	Err   error
	Fatal bool

	fetched *bytes.Buffer
}

// IsGone tells that the file was deleted after it was listed.
func (f *File) IsGone() bool { return !f.Fatal && errors.Is(f.Err, fs.ErrNotExist) }

var fetchBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// read fetches and converts files ahead of the caller, and yields them in order. The caller frees their rows.
func (r Reader) read(ctx context.Context, files iter.Seq[*File], room *room) iter.Seq[*File] {
	return func(yield func(*File) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		listed := make(chan chan *File)
		go func() {
			defer close(listed)
			for file := range files {
				if ctx.Err() != nil {
					return
				}
				// The rows of a file with keys are numbered, since those may have been written without.
				file.Store = &rows.Store{Space: r.Space, Numbered: r.Numbered || file.Keys != nil, ToDisk: r.toDisk}
				if r.WithoutKeys {
					file.Keys = nil
				}
				ready := make(chan *File, 1)
				ready <- file
				listed <- ready
			}
		}()
		converters := sync.Pool{New: func() any { return newConverter(&r) }}
		fetched := workAhead(listed, parallelFetches, parallelFetches, func(file *File) { file.Err = r.fetch(ctx, file) })
		converted := workAhead(room.admit(fetched), room.threads, maxFilesAhead, func(file *File) {
			defer room.converted(file)
			if file.Err == nil {
				c := converters.Get().(*converter)
				defer converters.Put(c)
				file.Err = r.convert(ctx, file, c)
			}
		})
		for ready := range converted {
			file := <-ready
			room.leave(file)
			if ctx.Err() != nil {
				file.Free()
			} else if !yield(file) {
				cancel()
			}
			room.lend(0)
		}
	}
}

func (r Reader) fetch(ctx context.Context, file *File) error {
	defer r.Timed("fetch", time.Now())
	if file.Input != nil {
		return nil
	}
	if err := r.findEnd(ctx, &file.File); err != nil {
		return err
	}
	if file.File.Size > maxPrefetched {
		return nil
	}
	content, err := r.Source.Open(ctx, file.Object)
	if err != nil {
		return err
	}
	defer content.Close()
	file.fetched = fetchBuffers.Get().(*bytes.Buffer)
	file.fetched.Reset()
	file.fetched.Grow(int(file.File.Size) + bytes.MinRead)
	_, err = file.fetched.ReadFrom(io.LimitReader(content, maxPrefetched+1))
	if file.fetched.Len() > maxPrefetched { // it has grown since it was listed
		file.fetched = nil
	}
	return err
}

// WithEnds gives copies of files, with the last offsets that are stored beside them.
func (r Reader) WithEnds(ctx context.Context, files []*source.File) ([]*source.File, error) {
	copies := make([]*source.File, len(files))
	for i, file := range files {
		copies[i] = new(*file)
	}
	return copies, parallel.Each(ctx, parallelFetches, copies, r.findEnd)
}

func (r Reader) findEnd(ctx context.Context, file *source.File) error {
	reader, ok := r.Source.(source.EndReader)
	if !ok || file.End >= 0 || file.Partition < 0 {
		return nil
	}
	end, err := reader.EndOffset(ctx, file.Object)
	if err == nil && end >= file.Start {
		file.End = end
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (r Reader) convert(ctx context.Context, file *File, c *converter) error {
	defer r.Timed("convert", time.Now())
	if file.Input != nil {
		return c.convertInput(ctx, file)
	}
	var content io.Reader
	if file.fetched != nil {
		defer fetchBuffers.Put(file.fetched)
		content, file.fetched = file.fetched, nil
	} else {
		stream, err := r.Source.Open(ctx, file.Object)
		if err != nil {
			return err
		}
		defer stream.Close()
		content = stream
	}
	var watch outage.Watch
	var keys io.Reader
	if file.Keys != nil {
		stream, err := r.Source.Open(ctx, file.Keys.Object)
		if err != nil {
			return fmt.Errorf("its file of keys: %w", err)
		}
		defer stream.Close()
		keys = watch.Stream(stream)
	}
	if err := c.convert(ctx, file, watch.Stream(content), keys); err != nil {
		file.Fatal = true
		return err
	}
	return watch.Err()
}
