package tree

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/sorter"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
)

// This file gives the files of a survey in some order. It holds few in memory.

// Others yields the listed files that are no outputs.
func (s *Survey) Others() iter.Seq2[*File, error] { return s.filesOf(s.others.All(), nil) }

// Files yields the outputs that may hold selected rows: by user and then by time, or without a listing in the catalog's order.
func (t *Topic) Files(ctx context.Context) iter.Seq2[*File, error] {
	return t.survey.filesOf(t.candidates(ctx, catalog.Query{}), t)
}

// FilesBy yields those that have a rank, in the order of those. Without a listing it looks only at the entries that a query picks.
func (t *Topic) FilesBy(ctx context.Context, query catalog.Query, rankOf func(*File) (rank int64, isWanted bool)) iter.Seq2[*File, error] {
	return func(yield func(*File, error) bool) {
		ranked, err := t.rank(t.candidates(ctx, query), rankOf)
		if err != nil {
			yield(nil, err)
		} else {
			t.survey.filesOf(ranked.All(), t)(yield)
		}
		ranked.Close()
	}
}

// OrderByTime has the stretches come by the step of time in which they start, and only then by user. That is about
// the order of the catalog, so a job that writes many entries then writes each page once. All are then one batch.
func (t *Topic) OrderByTime(step time.Duration) (err error) {
	byUser := t.files
	defer byUser.Close()
	var open stretcher
	t.sharedFolders[""] = true
	t.files, err = t.rank(byUser.All(), func(file *File) (int64, bool) {
		open.add(file)
		return timeOrder(open.files[0].Match).From.Truncate(step).Unix(), true
	})
	return err
}

// rank gives a sorter that must be closed, also with an error.
func (t *Topic) rank(files iter.Seq2[*located, error], rankOf func(*File) (int64, bool)) (*sorter.Sorter[located], error) {
	ranked := sorter.New(t.survey.tree.TempDir, func(a, b *located) int { return cmp.Compare(a.Rank, b.Rank) })
	for l, err := range files {
		if err == nil && ranked.Held() == maxHeld {
			err = ranked.Spill()
		}
		if err != nil {
			return ranked, err
		}
		if rank, isWanted := rankOf(t.survey.file(l, t)); isWanted {
			own := *l
			own.Rank = rank
			ranked.Add(&own)
		}
	}
	return ranked, nil
}

func (t *Topic) candidates(ctx context.Context, query catalog.Query) iter.Seq2[*located, error] {
	if t.survey.IsListed && t.Err == nil {
		return t.files.All()
	}
	return func(yield func(*located, error) bool) {
		for entry, err := range t.Entries(ctx, query) {
			if err != nil {
				yield(nil, err)
				return
			}
			if !entry.Removed && !yield(t.survey.recogniser.locateEntry(t.Name, &entry), nil) {
				return
			}
		}
	}
}

func (s *Survey) filesOf(all iter.Seq2[*located, error], topic *Topic) iter.Seq2[*File, error] {
	return func(yield func(*File, error) bool) {
		for l, err := range all {
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(s.file(l, topic), nil) {
				return
			}
		}
	}
}
