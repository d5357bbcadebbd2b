package journal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

func hourly(user, hour int, rows int64) catalog.Entry {
	output := catalog.Entry{Path: target.Path{Name: fmt.Sprintf("p/u%d/t/%04d.csv", user, hour)}, Rows: rows}
	output.Add(int64(hour), true)
	return output
}

// enter commits outputs, and has them folded into pages at once if asked.
func (tr *tree) enter(j *Journal, fold bool, outputs ...catalog.Entry) {
	tr.Helper()
	tr.commit(j, func(c *Change) {
		for _, output := range outputs {
			c.Catalog.Enter(output)
		}
		c.manifest.Fold = fold
	})
}

func (tr *tree) rowsOf(j *Journal, query catalog.Query) map[string]int64 {
	tr.Helper()
	rows := map[string]int64{}
	var last target.Path
	for output, err := range j.Entries(tr.Context(), query) {
		must(tr, err)
		if catalog.ComparePaths(last, output.Path) >= 0 {
			tr.Fatalf("%v follows %v", output.Path, last)
		}
		rows[output.Name], last = output.Rows, output.Path
	}
	return rows
}

func (tr *tree) pages() []string {
	names, err := filepath.Glob(tr.state("*" + catalog.PageSuffix))
	must(tr, err)
	return names
}

func manyHours(hours int) (outputs []catalog.Entry) {
	for n := range 10 * hours {
		outputs = append(outputs, hourly(n%10, n/10, 1))
	}
	return outputs
}

func TestTheCatalogAndACursorAgreeWithAMapThroughCheckpointsOfTwoWriters(t *testing.T) {
	tr, random := newTree(t, nil), rand.New(rand.NewPCG(1, 2))
	writers, want, followed := []*Journal{tr.synced(), tr.synced()}, map[string]int64{}, map[string]int64{}
	var cursor catalog.Stamp
	for commit := range int64(25) {
		j := writers[random.IntN(2)]
		must(t, j.prepare(t.Context()))
		changed := map[string]catalog.Entry{}
		for range random.IntN(300) {
			output := hourly(random.IntN(20), random.IntN(200), commit+1)
			changed[output.Name], want[output.Name] = output, output.Rows
		}
		tr.enter(j, random.IntN(4) == 0, slices.Collect(maps.Values(changed))...)
		if random.IntN(3) == 0 || commit == 24 {
			reader := tr.synced()
			for name, rows := range tr.rowsOf(reader, catalog.Query{Since: cursor}) {
				if followed[name] == rows {
					t.Fatalf("%s came again", name)
				}
				followed[name] = rows
			}
			cursor = reader.Published()
		}
	}
	j := tr.synced()
	if !maps.Equal(tr.rowsOf(j, catalog.Query{}), want) || !maps.Equal(followed, want) || len(j.Catalog.PageNames()) < 2 {
		t.Errorf("the catalog, on %d pages, or its follower is not what was entered", len(j.Catalog.PageNames()))
	}
	for n := range 4000 {
		path := hourly(n%20, n/20, 0).Path
		entry, err := j.Catalog.Entry(t.Context(), path)
		if rows, entered := want[path.Name]; err != nil || entered != (entry != nil) || entered && entry.Rows != rows {
			t.Fatalf("%v has the entry %+v: %v", path, entry, err)
		}
	}
}

func TestACheckpointRewritesOnlyThePagesThatChangedAndPrunesTheOld(t *testing.T) {
	tr := newTree(t, nil)
	j := tr.synced()
	tr.enter(j, true, manyHours(400)...)
	before := tr.pages()
	tr.enter(j, true, hourly(3, 200, 2))
	after := tr.pages()
	kept := slices.DeleteFunc(slices.Clone(after), func(name string) bool { return !slices.Contains(before, name) })
	if len(before) != 4 || len(after) != 4 || len(kept) != 3 {
		t.Errorf("%q became %q", before, after)
	}
}

func TestAQueryReadsOnlyItsPagesAndOutlivesTheirPruning(t *testing.T) {
	tr := newTree(t, nil)
	j := tr.synced()
	tr.enter(j, true, manyHours(400)...)
	reader := New("t", Options{Target: j.options.Target, ReadOnly: true})
	must(t, reader.Load(t.Context()))
	count := 0
	for _, err := range reader.Entries(t.Context(), catalog.Query{}) {
		must(t, err)
		count++
		if count == 1 {
			tr.enter(j, true, hourly(0, 399, 2))
		}
	}
	must(t, os.Remove(tr.state(tr.firstPage())))
	late := tr.rowsOf(j, catalog.Query{During: func(times catalog.Times) bool { return times.Last >= 399 }})
	if count != 4000 || len(late) != 10 {
		t.Errorf("got %d entries, and %d of the last hour", count, len(late))
	}
}

func TestADamagedPageNamesItselfAndCanBeGivenUp(t *testing.T) {
	tr := newTree(t, nil)
	tr.enter(tr.synced(), true, manyHours(200)...)
	j := tr.synced()
	name := tr.firstPage()
	data, err := os.ReadFile(tr.state(name))
	must(t, err)
	must(t, os.WriteFile(tr.state(name), []byte(strings.Replace(string(data), `"rows":1`, `"rows":7`, 1)), 0o644))
	if _, err := j.Catalog.Entry(t.Context(), hourly(0, 0, 0).Path); !errors.Is(err, catalog.ErrDamagedPage) || !strings.Contains(err.Error(), "t/"+name) {
		t.Fatalf("got %v", err)
	}
	dropped, err := j.DropDamagedPages(t.Context())
	if err != nil || len(dropped) != 1 || len(tr.rowsOf(tr.synced(), catalog.Query{})) != 1000 {
		t.Errorf("gave up %q: %v", dropped, err)
	}
	tr.covers(j, catalog.Unlisted)
}

// firstPage names the one with the earliest hour.
func (tr *tree) firstPage() string {
	for _, name := range tr.pages() {
		data, err := os.ReadFile(name)
		must(tr, err)
		if strings.Contains(string(data), hourly(0, 0, 0).Name) {
			return filepath.Base(name)
		}
	}
	return ""
}

func TestALongPlanWritesItsPagesOnceAtTheEnd(t *testing.T) {
	tr := newTree(t, nil)
	must(t, tr.journal().Update(t.Context(), func(ctx context.Context, c *Change) error {
		for outputs := range slices.Chunk(manyHours(300), 1000) {
			for _, output := range outputs {
				c.Catalog.Enter(output)
			}
			must(t, c.Commit(ctx))
		}
		if pages := tr.pages(); len(pages) > 0 {
			t.Errorf("it has written %q already", pages)
		}
		return nil
	}))
	if pages, rows := tr.pages(), tr.rowsOf(tr.synced(), catalog.Query{}); len(pages) != 3 || len(rows) != 3000 {
		t.Errorf("got %d entries, and the pages %q", len(rows), pages)
	}
}
