// Package catalog is what is known of a topic's outputs: an [Entry] for each, and the settings and schemas that
// wrote them. A [Catalog] is the state, a [Change] gathers what one commit adds, and [Stored] is the form of
// either on disk. Most entries are on pages, which are read when they are needed.
package catalog

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"sort"

	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// maxIndexedPages bounds what look-ups keep in memory. They mostly come in the catalog's order.
const maxIndexedPages = 16

// Coverage says what to make of an output that has no entry in the catalog.
type Coverage string

const (
	// Complete catalogs have an entry for each output, so one without is a surprise.
	Complete Coverage = "complete"
	// Adopted trees had files before the journal began, whose rows the ledger does not know.
	Adopted Coverage = "adopted"
	// Unlisted outputs are ours, from before the catalog or from a damaged page: the ledger knows their rows.
	Unlisted Coverage = "unlisted"
)

// Catalog is the state as of some commit. Several goroutines may look up entries at once.
type Catalog struct {
	store Store
	// The entries are in three layers, of which each overrides those before it.
	pages  []Page                 // of the checkpoint
	recent map[target.Path]*Entry // of the commits since, but for the head
	head   map[target.Path]*Entry // which may not be in the tree yet
	// indexes are those of the pages last looked in, by name. Whoever takes the map has the lock on it.
	indexes chan map[string]pageIndex

	coverage     Coverage
	shapes       map[string]Shape
	schemas      map[string]string
	bareTemplate string
	onceSince    int64
	lastErasure  int64
	erasureSalt  string
}

// Coverage is the topic's.
func (c *Catalog) Coverage() Coverage { return cmp.Or(c.coverage, Adopted) }

// HasCoverage tells that a commit has recorded the coverage.
func (c *Catalog) HasCoverage() bool { return c.coverage != "" }

// OnceSince is the commit from which no backfill has added a row that the tree held in another shape. It is 0 before that.
func (c *Catalog) OnceSince() int64 { return c.onceSince }

// LastErasure is the number of the last commit that an erasure made.
func (c *Catalog) LastErasure() int64 { return c.lastErasure }

// Entry gives that of a path, which must not be changed, or nil.
func (c *Catalog) Entry(ctx context.Context, path target.Path) (*Entry, error) {
	if entry := c.head[path]; entry != nil {
		return entry, nil
	}
	return c.EntryBeforeHead(ctx, path)
}

// LiveEntry is Entry, but gives nil for a tombstone.
func (c *Catalog) LiveEntry(ctx context.Context, path target.Path) (*Entry, error) {
	entry, err := c.Entry(ctx, path)
	if entry == nil || entry.Removed {
		return nil, err
	}
	return entry, err
}

// EntryOrErased is Entry, but gives the tombstone of an erased output by the path that it had.
func (c *Catalog) EntryOrErased(ctx context.Context, path target.Path) (*Entry, error) {
	entry, err := c.Entry(ctx, path)
	if err != nil || c.erasureSalt == "" || entry != nil && !entry.Purged {
		return entry, err
	}
	return c.Entry(ctx, hiddenPath(c.erasureSalt, path))
}

// IsInHead tells that the last commit changes the entry of a path.
func (c *Catalog) IsInHead(path target.Path) bool { return c.head[path] != nil }

// EntryBeforeHead is Entry as of the commit before the last.
func (c *Catalog) EntryBeforeHead(ctx context.Context, path target.Path) (*Entry, error) {
	if entry := c.recent[path]; entry != nil || len(c.pages) == 0 {
		return entry, nil
	}
	index, err := c.index(ctx, c.pages[c.pageOf(path)])
	if err != nil {
		return nil, err
	}
	return index.find(path)
}

func (c *Catalog) index(ctx context.Context, p Page) (pageIndex, error) {
	indexes := <-c.indexes
	defer func() { c.indexes <- indexes }()
	if index := indexes[p.Name]; index != nil {
		return index, nil
	}
	data, err := c.readPage(ctx, p)
	if err != nil {
		return nil, err
	}
	if len(indexes) == maxIndexedPages {
		clear(indexes)
	}
	indexes[p.Name] = indexPage(data)
	return indexes[p.Name], nil
}

// dropIndexes frees their memory.
func (c *Catalog) dropIndexes() {
	<-c.indexes
	c.indexes <- map[string]pageIndex{}
}

// Query picks entries. The zero Query picks all.
type Query struct {
	// Since leaves out the entries that no later commit has changed.
	Since Stamp
	// During, if set, picks entries by their times. It is also asked of the times of many entries together.
	During func(Times) bool
}

func (q Query) admits(changed Stamp, times Times) bool {
	return changed.isAfter(q.Since) && (q.During == nil || q.During(times))
}

// Entries yields those after a path, tombstones included, in the catalog's order. It holds one page in memory.
func (c *Catalog) Entries(ctx context.Context, query Query, after target.Path, withHead bool) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		// The caller may commit meanwhile, which changes the catalog.
		pages, unfolded := slices.Clone(c.pages), c.unfolded(withHead)
		for i := c.pageOf(after); i < max(len(pages), 1); i++ {
			var entries []*Entry
			if i < len(pages) && query.admits(pages[i].Changed, pages[i].Times) {
				var err error
				entries, err = c.readEntries(ctx, pages[i])
				if err != nil {
					yield(Entry{}, err)
					return
				}
			}
			for _, entry := range overlay(entries, unfolded[i]) {
				if ComparePaths(entry.Path, after) > 0 && query.admits(entry.Changed, entry.Times) && !yield(*entry, nil) {
					return
				}
			}
		}
	}
}

// pageOf gives the position of the page to which a path belongs. It is 0 if there are none.
func (c *Catalog) pageOf(path target.Path) int {
	return max(sort.Search(len(c.pages), func(i int) bool { return ComparePaths(c.pages[i].From, path) > 0 })-1, 0)
}

// unfolded gives the entries that are on no page, in order and by the position of their page.
func (c *Catalog) unfolded(withHead bool) map[int][]*Entry {
	latest := maps.Clone(c.recent)
	if withHead {
		maps.Copy(latest, c.head)
	}
	byPage := map[int][]*Entry{}
	for path, entry := range latest {
		page := c.pageOf(path)
		byPage[page] = append(byPage[page], entry)
	}
	for _, entries := range byPage {
		slices.SortFunc(entries, compareEntries)
	}
	return byPage
}

func compareEntries(a, b *Entry) int { return ComparePaths(a.Path, b.Path) }

// overlay merges two lists that are in order.
func overlay(older, newer []*Entry) []*Entry {
	all := make([]*Entry, 0, len(older)+len(newer))
	for _, entry := range newer {
		position, isReplaced := slices.BinarySearchFunc(older, entry, compareEntries)
		all = append(all, older[:position]...)
		all = append(all, entry)
		if isReplaced {
			position++
		}
		older = older[position:]
	}
	return append(all, older...)
}
