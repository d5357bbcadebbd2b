package restructure

import (
	"context"
	"slices"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/parallel"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

// tidy brings the ledger in line with the listing, once a pass.
func (t *Topic) tidy(ctx context.Context) error {
	if t.tidied || len(t.files) == 0 {
		return nil
	}
	commit := t.journal.Begin()
	vouched, err := t.vouched(ctx)
	if err != nil {
		return err
	}
	for _, file := range vouched {
		commit.Done(file, 0, "")
	}
	for _, path := range t.vanished() {
		commit.Forget(path)
	}
	before, layout := t.journal.Layout(), t.options.Template.String()
	if before != "" && before != layout {
		t.log.Warn("the format or the paths have changed, for new files only: run backfill to convert the older ones too", "before", before, "now", layout)
		commit.SetLayout(layout)
	}
	if !commit.IsEmpty() {
		if err := commit.Finish(ctx); err != nil {
			return err
		}
	}
	if t.tidied = true; len(vouched) > 0 {
		t.log.Info("took files as done, going by the original's offsets", "files", len(vouched))
	}
	return nil
}

// vouched gives the files that the original's offsets cover, up to their end if that can be known.
func (t *Topic) vouched(ctx context.Context) ([]*source.File, error) {
	isVouched := func(file *source.File) bool { return t.journal.State(file) == offsets.Vouched }
	files := t.filesWhere(isVouched)
	for i, file := range files {
		files[i] = new(*file)
	}
	err := parallel.Each(ctx, parallelFetches, files, t.findEnd)
	return slices.DeleteFunc(files, func(file *source.File) bool { return !isVouched(file) }), err
}

// vanished gives the paths in the ledger that others have deleted.
func (t *Topic) vanished() (paths []string) {
	// A later commit may hold files that are newer than the listing.
	if !t.listing.Full || t.journal.LastCommit().After(t.listed) {
		return nil
	}
	listed := make(map[string]bool, len(t.files))
	for _, file := range t.files {
		listed[file.Path] = true
	}
	return slices.DeleteFunc(t.journal.Paths(), func(path string) bool { return listed[path] || !t.listing.Covers(path) })
}
