package restructure

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/parallel"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// commit stages the rows of a batch that the outputs lack, and commits them.
func (t *Topic) commit(ctx context.Context, commit *offsets.Commit, b *batch) error {
	destinations, err := t.eachDestination(ctx, b, func(ctx context.Context, d *destination) error {
		if _, err := t.compare(ctx, d); err != nil {
			return err
		}
		return t.write(ctx, commit, d)
	})
	if err == nil {
		err = t.stageSchemas(ctx, commit, destinations)
	}
	if err != nil {
		return commit.Abort(ctx, err)
	}
	var written []writtenOutput
	for _, d := range destinations {
		written = append(written, d.written...)
	}
	if slices.ContainsFunc(written, func(w writtenOutput) bool { return w.corruption != nil }) {
		t.markOthers(commit, b)
	}
	if t.journal.Layout() == "" && b.window == nil {
		commit.SetLayout(t.options.Template.String())
	}
	if len(written) == 0 && commit.IsEmpty() {
		return nil
	}
	defer t.job.timed("commit", time.Now())
	if err := commit.Finish(ctx); err != nil {
		return err
	}
	for _, w := range written {
		if t.observe(OutputWritten, w.path.String(), w.rows); errors.Is(w.corruption, errEmpty) {
			t.log.Warn("replaced an empty output: it is rebuilt from the source files that remain", "output", w.path.String())
		} else if w.corruption != nil {
			t.log.Error("set a corrupt output aside: it is rebuilt from the source files that remain", "output", w.path.String(), "cause", w.corruption)
			t.observe(OutputSetAside, w.path.String(), 1)
		}
	}
	return nil
}

// markOthers has all converted files reconciled, as any may have had rows in an output that was set aside.
func (t *Topic) markOthers(commit *offsets.Commit, b *batch) {
	inBatch := map[string]bool{}
	for _, file := range b.files {
		inBatch[file.Path] = b.window == nil
	}
	paths := t.journal.Paths()
	for _, file := range t.files {
		if t.journal.State(file) == offsets.Vouched {
			paths = append(paths, file.Path)
		}
	}
	for _, path := range paths {
		if !inBatch[path] {
			commit.Mark(path)
		}
	}
}

// stageSchemas puts the schema of the first rows beside each new output, unless one is there.
func (t *Topic) stageSchemas(ctx context.Context, commit *offsets.Commit, destinations []*destination) error {
	schemas := map[target.Path]*schema{}
	for _, d := range destinations {
		for _, w := range d.written {
			if w.created == nil {
				continue
			}
			if path := (target.Path{Bucket: d.place.Bucket, Name: d.place.SchemaPath(w.attempt, t.name)}); schemas[path] == nil {
				schemas[path] = w.created
			}
		}
	}
	return parallel.Each(ctx, t.job.options.OpenFiles, slices.Collect(maps.Keys(schemas)), func(ctx context.Context, path target.Path) error {
		if names, err := t.listOutputs(ctx, path); err != nil || slices.Contains(names, path.Name) {
			return err
		}
		return commit.Stage(path, "", func(content target.Content) error {
			var indented bytes.Buffer
			if err := json.Indent(&indented, []byte(schemas[path].text), "", "  "); err != nil {
				return err
			}
			_, err := indented.WriteTo(content)
			return err
		})
	})
}
