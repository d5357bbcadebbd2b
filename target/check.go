package target

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/parallel"
)

// scratchTime limits the removal of scratch objects, which goes on when the process is told to stop.
const scratchTime = 5 * time.Second

// CheckWrite proves that a target can be written, on scratch names that it removes.
// It reports what [Target.Prepare] does, and goes by no earlier probe.
// Of a plug-in's own kind of Target, it tries only the state.
func CheckWrite(ctx context.Context, tree Target) (atomic bool, err error) {
	switch tree := tree.(type) {
	case *local:
		defer removeIfEmpty(append(missingFolders(tree.state), missingFolders(tree.root)...))
	case *objects:
		if _, err := tree.prepare(ctx, tree.probeAnew); err != nil {
			return false, err
		}
	}
	atomic, err = tree.Prepare(ctx)
	if err != nil {
		return false, err
	}
	name := ".check-" + rand.Text()
	if err := tree.CreateState(ctx, name, []byte("check")); err != nil {
		return false, err
	}
	_, err = tree.ReadState(ctx, name)
	err = errors.Join(err, tree.RemoveState(context.WithoutCancel(ctx), name))
	if err != nil {
		return false, err
	}
	switch tree := tree.(type) {
	case *local:
		err = tree.checkTree(name)
	case *objects:
		err = tree.checkTree(ctx, name)
	}
	return atomic, err
}

// missingFolders gives a folder and those above it, as far as they do not exist.
func missingFolders(folder string) []string {
	_, err := os.Stat(folder)
	parent := filepath.Dir(folder)
	if !errors.Is(err, fs.ErrNotExist) || parent == folder {
		return nil
	}
	return append([]string{folder}, missingFolders(parent)...)
}

func removeIfEmpty(folders []string) {
	for _, folder := range folders {
		_ = os.Remove(folder)
	}
}

func (l *local) checkTree(name string) error {
	file := filepath.Join(l.root, name)
	err := l.writeFile(file, func(Content) error { return nil })
	return errors.Join(err, unlessMissing(os.Remove(file)))
}

func (o *objects) checkTree(ctx context.Context, name string) error {
	key := o.root + name
	// A run needs no right to delete in the tree, and without it the scratch object would stay.
	err := o.store.Delete(ctx, o.bucket, key)
	if errors.Is(err, fs.ErrPermission) {
		slog.Warn("only the state was written: a scratch object in the tree could not be removed", "error", err)
		return nil
	}
	if err != nil {
		return err
	}
	err = o.store.Put(ctx, o.bucket, key, section([]byte("check")), Condition{})
	if err == nil {
		_, err = o.version(ctx, o.bucket, key)
	}
	return errors.Join(err, o.removeScratch(ctx, key))
}

func (o *objects) removeScratch(ctx context.Context, keys ...string) error {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	detach := context.AfterFunc(ctx, func() { time.AfterFunc(scratchTime, cancel) })
	defer detach()
	return parallel.Each(lasting, len(keys), keys, func(ctx context.Context, key string) error {
		return o.store.Delete(ctx, o.bucket, key)
	})
}
