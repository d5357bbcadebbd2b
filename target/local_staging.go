package target

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/parallel"
)

// localStaging is a folder of numbered files, which Publish renames. A file can be renamed
// only once, so a process that wakes up late cannot overwrite the work of its successors.
type localStaging struct {
	disk
	folder string
	count  atomic.Int64
	adding sync.Mutex
	files  []string
}

func stagedFile(folder string, number int64) string {
	return filepath.Join(folder, strconv.FormatInt(number, 10))
}

// CheckWrite asks the nearest folder that exists, since Publish makes those below it.
func (l *local) CheckWrite(path Path) error {
	folder := filepath.Dir(filepath.Join(l.root, path.Name))
	for {
		err := mayWrite(folder)
		if errors.Is(err, fs.ErrPermission) {
			return &fs.PathError{Op: "write to", Path: folder, Err: err}
		}
		if !errors.Is(err, fs.ErrNotExist) || folder == l.root || folder == filepath.Dir(folder) {
			return nil // any other fault shows when the file is opened or put in place
		}
		folder = filepath.Dir(folder)
	}
}

func (l *local) Stage(name string) (Staging, error) {
	folder := l.statePath(name)
	return &localStaging{disk: l.disk, folder: folder}, l.makeFolders(folder)
}

func (s *localStaging) Add(path Path, replaces string, write func(Content) error) (Staged, error) {
	staged := Staged{Path: path, Replaces: replaces, At: s.count.Add(1)}
	name := stagedFile(s.folder, staged.At)
	err := s.writeFile(name, write)
	if err == nil {
		s.adding.Lock()
		defer s.adding.Unlock()
		s.files = append(s.files, name)
	}
	return staged, err
}

// Seal syncs the files together. For small ones, that is several times as fast as syncing each as it is written.
func (s *localStaging) Seal(ctx context.Context) error {
	err := parallel.Each(ctx, parallelWrites, s.files, func(_ context.Context, name string) error { return s.syncFile(name) })
	if err != nil {
		return err
	}
	return s.syncFolder(s.folder)
}

func (s *localStaging) Close() {}

func (l *local) Publish(ctx context.Context, staging string, files []Staged) (bool, error) {
	staging = l.statePath(staging)
	folders, err := l.makeTreeFolders(files)
	if err == nil {
		// A rename that outlasts a power cut must not lead into a folder that does not.
		err = l.syncParents(ctx, folders)
	}
	if err != nil {
		return false, err
	}
	// Where letter case does not count, two names can be one file: the second must find it changed.
	alike := map[string][]Staged{}
	for _, file := range files {
		name := strings.ToLower(file.Name)
		alike[name] = append(alike[name], file)
	}
	var conflict atomic.Bool
	err = parallel.Each(ctx, parallelWrites, slices.Collect(maps.Values(alike)), func(_ context.Context, files []Staged) error {
		for _, file := range files {
			blocked, err := moveIntoPlace(stagedFile(staging, file.At), filepath.Join(l.root, file.Name), file.Replaces)
			conflict.CompareAndSwap(false, blocked)
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return false, err
	}
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = file.Name
	}
	return conflict.Load(), l.syncParents(ctx, names)
}

// syncParents makes names in the tree durable.
func (l *local) syncParents(ctx context.Context, names []string) error {
	parents := map[string]bool{}
	for _, name := range names {
		parents[path.Dir(name)] = true
	}
	return parallel.Each(ctx, parallelWrites, slices.Collect(maps.Keys(parents)), func(_ context.Context, folder string) error {
		return l.syncFolder(filepath.Join(l.root, folder))
	})
}

// makeTreeFolders makes and returns all folders above the files, and checks that none leads out of the tree.
func (l *local) makeTreeFolders(files []Staged) ([]string, error) {
	needed := map[string]bool{}
	for _, file := range files {
		if !fs.ValidPath(file.Name) {
			return nil, fmt.Errorf("%q is not a path inside %s", file.Name, l.root)
		}
		for folder := path.Dir(file.Name); !needed[folder] && folder != "."; folder = path.Dir(folder) {
			needed[folder] = true
		}
	}
	folders := slices.Sorted(maps.Keys(needed)) // parents first
	for _, folder := range folders {
		opened, err := openInRoot(l.root, folder)
		if err == nil {
			err = opened.Close()
		} else if errors.Is(err, fs.ErrNotExist) {
			err = l.makeFolder(filepath.Join(l.root, folder))
		}
		if err != nil {
			return nil, err
		}
	}
	return folders, nil
}

func moveIntoPlace(staged, name, replaces string) (conflict bool, err error) {
	if replaces == "" {
		inheritIfSetAside(staged, name)
		if moveIfFree(staged, name) {
			return false, nil
		}
	}
	version := ""
	current, err := os.Stat(name)
	if err == nil {
		version = localVersion(current)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	if version == replaces {
		if current != nil {
			inherit(staged, current)
		}
		err = os.Rename(staged, name)
		if err == nil {
			return false, nil
		}
	}
	ours, statErr := os.Stat(staged)
	if statErr != nil { // someone else has moved it
		return false, unlessMissing(statErr)
	}
	if version == replaces {
		return false, err
	}
	// After a power cut a renamed file can have both its names.
	return current == nil || !os.SameFile(current, ours), nil
}

// inheritIfSetAside keeps NAME.corrupted as private as NAME, of which it is a copy.
func inheritIfSetAside(staged, name string) {
	suffix := filepath.Ext(name)
	if !strings.HasPrefix(suffix, ".corrupted") {
		return
	}
	if original, err := os.Stat(strings.TrimSuffix(name, suffix)); err == nil {
		inherit(staged, original)
	}
}
