package target

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/parallel"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/scratch"
)

const (
	packInMemory = 8 << 20
	// putTries counts writes that were seen not to have landed. The store has retried each.
	putTries = 2
)

// pack is a staging in one object: the files of a batch, end to end.
type pack struct {
	target *objects
	name   string
	adding sync.Mutex
	bytes  *scratch.Buffer
}

func (o *objects) Stage(name string) (Staging, error) {
	return &pack{target: o, name: name, bytes: scratch.New(o.tempDir, packInMemory)}, nil
}

func (p *pack) Add(path Path, replaces string, write func(Content) error) (Staged, error) {
	file := scratch.New(p.target.tempDir, fileInMemory)
	defer file.Close()
	if err := write(file); err != nil {
		return Staged{}, err
	}
	p.adding.Lock()
	defer p.adding.Unlock()
	staged := Staged{Path: path, Replaces: replaces, At: p.bytes.Size(), Size: file.Size()}
	var err error
	staged.Hash, err = hash(io.TeeReader(file.Reader(), p.bytes))
	return staged, err
}

func hash(content io.Reader) (string, error) {
	hasher := xxh3.New()
	_, err := io.Copy(hasher, content)
	return fmt.Sprintf("%x", hasher.Sum128().Bytes()), err
}

func (p *pack) Seal(ctx context.Context) error {
	return p.target.store.Put(ctx, p.target.bucket, p.target.state+p.name, p.bytes.Reader(), Condition{})
}

func (p *pack) Close() { p.bytes.Close() }

func (o *objects) Publish(ctx context.Context, staging string, files []Staged) (bool, error) {
	pack, err := o.download(ctx, o.bucket, o.state+staging, packInMemory)
	if err != nil {
		return false, unlessMissing(err)
	}
	defer func() { _ = pack.Close() }()
	var conflict atomic.Bool
	err = parallel.Each(ctx, parallelWrites, files, func(ctx context.Context, file Staged) error {
		// Damaged bytes are not published. As a conflict, they are made again from the sources.
		sum, err := hash(io.NewSectionReader(pack, file.At, file.Size))
		blocked := sum != file.Hash
		if err == nil && !blocked {
			bucket, key := o.locate(file.Path)
			blocked, err = o.replace(ctx, bucket, key, io.NewSectionReader(pack, file.At, file.Size), file.Replaces)
		}
		conflict.CompareAndSwap(false, blocked)
		return err
	})
	return conflict.Load(), err
}

// replace writes over the old version, which is blank for none. A write that failed or was
// refused may have landed, so it looks: our bytes mean done, the old version means try again,
// and anything else is a conflict.
func (o *objects) replace(ctx context.Context, bucket, key string, content *io.SectionReader, old string) (conflict bool, _ error) {
	conditional, err := o.Prepare(ctx)
	if err != nil {
		return false, err
	}
	store, condition := o.store, Condition{}
	if conditional {
		store, condition = o.conditional, Condition{Absent: old == "", Version: old}
	}
	for try := 0; ; try++ {
		if try > 0 || !conditional {
			version, same, lookErr := o.look(ctx, bucket, key, content)
			switch {
			case lookErr != nil:
				return false, errors.Join(err, lookErr)
			case same || version != old:
				return !same, nil
			case try == putTries:
				return false, err
			}
		}
		err = store.Put(ctx, bucket, key, io.NewSectionReader(content, 0, content.Size()), condition)
		if err == nil {
			return false, nil
		}
	}
}

// look gives the version of an object, blank if there is none, and whether it holds the content.
func (o *objects) look(ctx context.Context, bucket, key string, content *io.SectionReader) (version string, same bool, _ error) {
	stored, version, err := o.store.Get(ctx, bucket, key)
	if err != nil {
		return "", false, unlessMissing(err)
	}
	defer stored.Close()
	theirs, err := hash(stored)
	if err != nil {
		return "", false, err
	}
	ours, err := hash(io.NewSectionReader(content, 0, content.Size()))
	return version, ours == theirs, err
}
