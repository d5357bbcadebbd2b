package restructure

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"sync"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

const (
	parallelFetches = 32
	// maxPrefetched is the size up to which latency matters more than bandwidth. Larger files are streamed.
	maxPrefetched = 512 << 10
)

// sourceFile is one file on its way through a batch.
type sourceFile struct {
	source.File // with its end, if that is stored beside it
	listed      *source.File
	fetched     *bytes.Buffer
	// err says that the file could not be read, which is no fault of the file. Fatal says that no other will fare better.
	err   error
	fatal bool

	schema  *schema
	records int64
	damage  string
	rowStore
	// doubtful rows are compared with the output before they are written.
	doubtful bool
}

var fetchBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// read fetches and converts files ahead of the caller, and yields them in order. The caller frees their rows.
func (t *Topic) read(ctx context.Context, files []*source.File, window *timeWindow) iter.Seq[*sourceFile] {
	return func(yield func(*sourceFile) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		listed := make(chan chan *sourceFile)
		go func() {
			defer close(listed)
			for i := 0; i < len(files) && ctx.Err() == nil; i++ {
				ready := make(chan *sourceFile, 1)
				ready <- &sourceFile{File: *files[i], listed: files[i], rowStore: rowStore{job: t.job}}
				listed <- ready
			}
		}()
		converters := sync.Pool{New: func() any { return newConverter(t, window) }}
		fetched := stage(listed, parallelFetches, func(file *sourceFile) { file.err = t.fetch(ctx, file) })
		converted := stage(fetched, min(2*t.job.options.Threads, parallelFetches), func(file *sourceFile) {
			if file.err == nil {
				c := converters.Get().(*converter)
				defer converters.Put(c)
				file.err = t.convert(ctx, file, c)
			}
		})
		for ready := range converted {
			if file := <-ready; ctx.Err() != nil {
				file.free()
			} else if !yield(file) {
				cancel()
			}
		}
	}
}

// stage works on files concurrently, and passes them on in order, at most window ahead.
func stage(in <-chan chan *sourceFile, window int, work func(*sourceFile)) <-chan chan *sourceFile {
	out := make(chan chan *sourceFile, window-1)
	go func() {
		defer close(out)
		for ready := range in {
			file, done := <-ready, make(chan *sourceFile, 1)
			out <- done
			go func() {
				work(file)
				done <- file
			}()
		}
	}()
	return out
}

func (t *Topic) fetch(ctx context.Context, file *sourceFile) error {
	defer t.job.timed("fetch", time.Now())
	if err := t.findEnd(ctx, &file.File); err != nil || file.Size > maxPrefetched {
		return err
	}
	content, err := t.job.options.Source.Open(ctx, file.Object)
	if err != nil {
		return err
	}
	defer content.Close()
	file.fetched = fetchBuffers.Get().(*bytes.Buffer)
	file.fetched.Reset()
	file.fetched.Grow(int(file.Size) + bytes.MinRead)
	_, err = file.fetched.ReadFrom(io.LimitReader(content, maxPrefetched+1))
	if file.fetched.Len() > maxPrefetched { // it has grown since it was listed
		file.fetched = nil
	}
	return err
}

func (t *Topic) findEnd(ctx context.Context, file *source.File) error {
	reader, ok := t.job.options.Source.(source.EndReader)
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

func (t *Topic) convert(ctx context.Context, file *sourceFile, c *converter) error {
	defer t.job.timed("convert", time.Now())
	var content watchedReader
	if file.fetched != nil {
		defer fetchBuffers.Put(file.fetched)
		content.reader, file.fetched = file.fetched, nil
	} else {
		stream, err := t.job.options.Source.Open(ctx, file.Object)
		if err != nil {
			return err
		}
		defer stream.Close()
		content.reader = stream
	}
	if err := c.convert(ctx, file, &content); err != nil {
		file.fatal = true
		return err
	}
	return content.err
}

// watchedReader remembers a failure of the storage, which a decoder would blame on the file.
type watchedReader struct {
	reader io.Reader
	err    error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.reader.Read(p)
	if err != nil && err != io.EOF {
		r.err = err
	}
	return n, err
}
