package restructure

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

var errEmpty = errors.New("the file is empty")

// output is an existing output file, open for reading.
type output struct {
	target.File
	job     *Job
	attempt int
	layout  format.Layout
	content io.Closer
	reader  format.Reader // at the first row, or nil
	failure atomic.Pointer[error]
}

// unusableError is proof that one version of an output holds no rows that can be relied on.
type unusableError struct {
	attempt int
	version string
	cause   error
}

func (u unusableError) Error() string { return u.cause.Error() }

// withOutput opens an attempt, reads its header and uses it. If the file turns out to be unusable,
// the destination remembers that and it is no error; nor is a file that is gone.
func (t *Topic) withOutput(ctx context.Context, d *destination, attempt int, use func(*output) error) error {
	if slices.ContainsFunc(d.unusable, func(u unusableError) bool { return u.attempt == attempt }) {
		return nil
	}
	file, err := t.job.options.Target.Open(ctx, d.path(attempt))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	o := &output{File: file, job: t.job, attempt: attempt}
	defer o.close()
	if err = o.rewind(); err == nil {
		err = use(o)
	}
	if unusable, ok := errors.AsType[unusableError](err); ok {
		d.unusable = append(d.unusable, unusable)
	} else if err != nil {
		return fmt.Errorf("%v: %w", d.path(attempt), err)
	}
	return nil
}

// ReadAt remembers a failure of the storage, which a decoder would blame on the file.
func (o *output) ReadAt(p []byte, offset int64) (int, error) {
	n, err := o.File.ReadAt(p, offset)
	if err != nil && err != io.EOF {
		o.failure.Store(new(err))
	}
	return n, err
}

func (o *output) bytes() *io.SectionReader { return io.NewSectionReader(o, 0, o.Size()) }

func (o *output) blame(err error) error {
	if failure := o.failure.Load(); failure != nil {
		return *failure
	}
	return unusableError{o.attempt, o.Version(), err}
}

func (o *output) rewind() error {
	if o.closeContent(); o.Size() == 0 {
		return o.blame(errEmpty)
	}
	content, err := o.job.options.Compression.NewReader(o.bytes())
	if err != nil {
		return o.blame(err)
	}
	o.content = content
	if o.reader, err = o.job.options.Format.NewReader(content); err != nil {
		return o.blame(err)
	}
	o.layout = o.reader.Layout()
	return nil
}

// eachRow reads the whole file, since only its end shows that it is sound.
func (o *output) eachRow(ctx context.Context, use func(row []byte) error) error {
	if o.reader == nil {
		if err := o.rewind(); err != nil {
			return err
		}
	}
	reader := o.reader
	o.reader = nil
	for count := 0; count%1024 != 0 || ctx.Err() == nil; count++ {
		row, err := reader.Next()
		if err == io.EOF && o.failure.Load() == nil {
			return nil
		} else if err != nil {
			return o.blame(err)
		}
		if err := use(row); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (o *output) closeContent() {
	if o.content != nil {
		_ = o.content.Close()
		o.content = nil
	}
}

func (o *output) close() {
	o.closeContent()
	_ = o.Close()
}
