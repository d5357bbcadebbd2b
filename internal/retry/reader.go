package retry

import (
	"context"
	"fmt"
	"io"
	"io/fs"
)

// Transfer is a download that can be taken up again.
type Transfer struct {
	Name   string // for errors
	Size   int64  // -1 if unknown
	Stream io.ReadCloser
	// Reopen gives the rest of the same version.
	Reopen func(offset int64) (io.ReadCloser, error)
}

// Reader reads a transfer, and reopens it where it broke. It gives io.EOF only after the last byte.
func (p Policy) Reader(ctx context.Context, transfer Transfer) io.ReadCloser {
	return &reader{Transfer: transfer, ctx: ctx, policy: p}
}

type reader struct {
	Transfer
	ctx    context.Context
	policy Policy
	offset int64
	err    error // what all further reads return
}

func (r *reader) Read(p []byte) (int, error) {
	if r.err != nil || len(p) == 0 {
		return 0, r.err
	}
	var n int
	err := r.policy.Do(r.ctx, func() (err error) {
		n, err = r.readOnce(p)
		return err
	})
	if err != nil {
		r.err = fmt.Errorf("read %s: %w", r.Name, err)
	}
	if n > 0 {
		return n, nil
	}
	return 0, r.err
}

func (r *reader) readOnce(p []byte) (n int, err error) {
	if r.Stream == nil {
		stream, err := r.Reopen(r.offset)
		if err != nil {
			return 0, err
		}
		r.Stream = stream
	}
	n, err = r.Stream.Read(p)
	r.offset += int64(n)
	if err == nil {
		return n, nil
	}
	r.closeStream()
	if r.offset == r.Size || r.Size < 0 && err == io.EOF {
		r.err = io.EOF
		return n, nil
	}
	if n > 0 {
		return n, nil // the next read reopens, with all its tries
	}
	return 0, err
}

func (r *reader) closeStream() {
	if r.Stream != nil {
		r.Stream.Close()
		r.Stream = nil
	}
}

func (r *reader) Close() error {
	r.closeStream()
	r.err = fs.ErrClosed
	return nil
}
