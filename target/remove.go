package target

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/objectstore"
)

// Remove moves the file into the staging, so that a process that wakes up late has nowhere to move one to.
func (l *local) Remove(_ context.Context, staging string, file Staged) (bool, error) {
	root, err := os.OpenRoot(l.root)
	if err != nil {
		return false, err
	}
	defer func() { _ = root.Close() }()
	if _, err := os.Stat(l.statePath(staging)); err != nil {
		return false, unlessMissing(err)
	}
	name := filepath.Join(l.root, file.Name)
	current, err := root.Stat(file.Name)
	if err == nil && file.Replaces != "" && localVersion(current) != file.Replaces {
		return true, nil
	}
	if err == nil {
		err = os.Rename(name, l.statePath(staging, fmt.Sprint("removed", file.At)))
	}
	if unlessMissing(err) != nil {
		return false, err
	}
	return false, unlessMissing(l.syncFolder(filepath.Dir(name)))
}

func (l *local) RemoveEmptyFolders(ctx context.Context, _ string, picks func(string) bool) error {
	var picked []string
	err := fs.WalkDir(os.DirFS(l.root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return unlessMissing(err)
		case !entry.IsDir():
		case name == stateFolder || filepath.Join(l.root, name) == l.state:
			return fs.SkipDir
		case name != "." && picks(name):
			picked = append(picked, filepath.Join(l.root, name))
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	for _, folder := range slices.Backward(picked) {
		err := os.Remove(folder)
		if err == nil {
			err = l.syncFolder(filepath.Dir(folder))
		}
		if unlessMissing(err) != nil && !errors.Is(err, fs.ErrExist) { // which says that it is not empty
			return err
		}
	}
	return nil
}

func (o *objects) Remove(ctx context.Context, staging string, file Staged) (bool, error) {
	bucket, key := o.locate(file.Path)
	version := file.Replaces
	if version != "" {
		var err error
		version, err = o.version(ctx, bucket, key)
		if version == "" {
			return false, err
		}
	}
	// This comes second, so that the version is not that of a later commit's file.
	if staged, err := o.hasAny(ctx, o.bucket, o.state+staging); !staged {
		return false, err
	}
	if version != file.Replaces {
		return true, nil
	}
	store, hasConditions := o.store.(VersionStore)
	if !hasConditions {
		return false, o.store.Delete(ctx, bucket, key)
	}
	err := store.DeleteVersion(ctx, bucket, key, version)
	if errors.Is(err, ErrConflict) {
		return true, nil
	}
	return false, err
}

func (o *objects) hasAny(ctx context.Context, bucket, prefix string) (bool, error) {
	for _, err := range o.store.List(ctx, bucket, prefix) {
		return err == nil, err
	}
	return false, nil
}

// RemoveEmptyFolders does nothing on a plug-in's store, which has no folders.
func (o *objects) RemoveEmptyFolders(ctx context.Context, bucket string, picks func(string) bool) error {
	remote, isRemote := o.store.(remoteStore)
	if !isRemote {
		return nil
	}
	bucket, root := o.locate(Path{Bucket: bucket})
	err := remote.client.RemoveEmptyFolders(ctx, bucket, root, func(folder string) bool {
		return !o.isState(folder+"/") && picks(strings.TrimPrefix(folder, root))
	})
	if errors.Is(err, objectstore.ErrNoBucket) {
		return nil
	}
	return err
}
