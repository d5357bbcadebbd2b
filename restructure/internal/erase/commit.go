package erase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/parallel"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/job"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

// This file commits the changes to the files that an erasure has found.

// maxRounds stops an erasure that would never end, as another program keeps writing the rows.
const maxRounds = 10

// eraseFiles carries out a plan, and makes another until nothing is left to do. The last proves those
// before it, and finds what others have committed or set aside meanwhile.
func (e *erasure) eraseFiles(ctx context.Context) error {
	if len(e.planned) == 0 && e.isPlanCurrent {
		return nil
	}
	for range maxRounds {
		for _, s := range e.planned {
			if _, counted := e.files[s.Path]; !counted {
				e.files[s.Path] = ErasedFile{Path: s.Path.String(), Topic: s.Match.Topic, Rows: s.rows.goneCount(), Rewritten: s.keeps}
			}
		}
		if e.DryRun {
			return nil
		}
		if err := e.commitAll(ctx); err != nil {
			return err
		}
		if err := e.planFiles(ctx); err != nil || len(e.planned) == 0 {
			return err
		}
	}
	return errors.New("the erased rows keep coming back: does another program write those files?")
}

func (e *erasure) commitAll(ctx context.Context) error {
	// Files in doubt go first, as after a kill only the files beside them may show whose they are.
	slices.SortStableFunc(e.planned, func(a, b *suspect) int { return cmp.Compare(b.doubt, a.doubt) })
	byJournal := map[string][]*suspect{}
	for _, s := range e.planned {
		byJournal[s.journal] = append(byJournal[s.journal], s)
	}
	// For the same reason, the stray journal sorts first.
	for _, topic := range slices.Sorted(maps.Keys(byJournal)) {
		for group := range slices.Chunk(byJournal[topic], job.RemovedAtOnce) {
			err := e.update(ctx, topic, func(ctx context.Context, change *journal.Change) error { return e.stageAll(ctx, change, group) })
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *erasure) stageAll(ctx context.Context, change *journal.Change, suspects []*suspect) error {
	suspects = slices.DeleteFunc(slices.Clone(suspects), func(s *suspect) bool {
		err := change.CheckWrite(s.Path)
		if !fs.ValidPath(s.Path.Name) {
			err = errors.New("a manifest cannot hold this name")
		}
		if err != nil {
			e.leave(s.Path.String(), err.Error())
			e.settled[s.sighting()] = true
			delete(e.files, s.Path)
		}
		return err != nil
	})
	return parallel.Each(ctx, job.MaxOpenOutputs, suspects, func(ctx context.Context, s *suspect) error {
		if err := e.stage(ctx, change, s); err != nil {
			return fmt.Errorf("%v: %w", s.Path, err)
		}
		return nil
	})
}

// stage leaves to the next round a file that is gone, or has changed so that the decision may not hold.
func (e *erasure) stage(ctx context.Context, change *journal.Change, s *suspect) error {
	if s.version == "" {
		return remove(change, s, s.Entry)
	}
	file, err := s.Encoding.Open(ctx, e.state.Target, s.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if file.Version() != s.version && (!s.hasOtherRows() || s.adopts) {
		return nil
	}
	var entry *catalog.Entry
	if s.journal != strayJournal && s.Encoding.Format != nil {
		entry, err = entryOf(ctx, change.Catalog.Catalog, s.Found, file)
	}
	switch {
	case err != nil && (s.keeps || !errors.As(err, new(tree.CorruptError))):
		return err
	case s.keeps && (s.hasOtherRows() || entry != nil && entry.Fault() != nil): // a commit that was not finished looked like a fault too
		s.Entry = entry
		return e.rewrite(ctx, change, s, file)
	}
	return remove(change, s, cmp.Or(entry, s.Entry))
}

func remove(change *journal.Change, s *suspect, entry *catalog.Entry) error {
	if s.journal != strayJournal {
		change.Catalog.Hide(*cmp.Or(entry, &catalog.Entry{Path: s.Path}))
	}
	return change.Remove(s.Path, s.version)
}

// entryOf gives the catalog's entry if that is true of the file, and else one that is, and has the fault on record.
func entryOf(ctx context.Context, in *catalog.Catalog, found tree.Found, file *tree.Output) (*catalog.Entry, error) {
	listed, err := in.LiveEntry(ctx, found.Path)
	if err != nil {
		return nil, err
	}
	if same, err := file.Matches(listed); same || err != nil {
		return listed, err
	}
	entry, err := found.Scan(ctx, file)
	if err == nil {
		err = file.Attribute(&entry, listed, in.Coverage())
	} else if listed != nil {
		entry.Merge(listed.Times)
	}
	return &entry, err
}
