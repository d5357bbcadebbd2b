package catalog

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/radaroutputrestructure/radar-output-restructure/target"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/parallel"
)

// Stored is the catalog's part of a manifest or of a checkpoint.
type Stored struct {
	BareTemplate string `json:"layout,omitempty"`
	OnceSince    int64  `json:"onceSince,omitempty"`
	LastErasure  int64  `json:"lastErasure,omitempty"`
	// ErasureSalt hides the paths of erased outputs. The first erasure sets it.
	ErasureSalt string            `json:"erasureSalt,omitempty"`
	Coverage    Coverage          `json:"coverage,omitempty"`
	Shapes      map[string]Shape  `json:"shapes,omitempty"`
	Schemas     map[string]string `json:"schemas,omitempty"`
	// Entries are those that a commit changes, and DroppedPages the names of pages that it gives up.
	Entries      []Entry  `json:"catalog,omitempty"`
	DroppedPages []string `json:"droppedPages,omitempty"`
	// Pages are set only in a checkpoint.
	Pages []Page `json:"pages,omitempty"`
}

// Check refuses what cannot be used.
func (s *Stored) Check() error {
	for i := range s.Entries {
		if err := s.Entries[i].check(); err != nil {
			return err
		}
	}
	for _, p := range s.Pages {
		if err := p.check(); err != nil {
			return err
		}
	}
	return nil
}

// Restore makes the catalog of a checkpoint, which may be empty.
func Restore(store Store, checkpoint *Stored) Catalog {
	c := Catalog{
		store: store, pages: checkpoint.Pages, recent: map[target.Path]*Entry{}, indexes: make(chan map[string]pageIndex, 1),
		shapes: map[string]Shape{}, schemas: map[string]string{},
	}
	c.indexes <- map[string]pageIndex{}
	c.Apply(checkpoint, Stamp{})
	return c
}

// Apply takes in one commit, which becomes the head.
func (c *Catalog) Apply(s *Stored, commit Stamp) {
	maps.Copy(c.recent, c.head)
	c.head = make(map[target.Path]*Entry, len(s.Entries))
	for i := range s.Entries {
		entry := &s.Entries[i]
		entry.Changed = commit
		c.head[entry.Path] = entry
	}
	c.pages = slices.DeleteFunc(c.pages, func(p Page) bool { return slices.Contains(s.DroppedPages, p.Name) })
	c.Pretend(s)
}

// Pretend takes in all of a commit but its entries, for a dry run: those stay as the tree is.
func (c *Catalog) Pretend(s *Stored) {
	maps.Copy(c.schemas, s.Schemas)
	for id, used := range s.Shapes {
		shape, known := c.shapes[id]
		if !known {
			shape = used
		}
		shape.LastRun = max(shape.LastRun, used.LastRun)
		c.shapes[id] = shape
	}
	c.bareTemplate, c.coverage = cmp.Or(s.BareTemplate, c.bareTemplate), cmp.Or(s.Coverage, c.coverage)
	c.onceSince = cmp.Or(c.onceSince, s.OnceSince)
	c.lastErasure, c.erasureSalt = max(c.lastErasure, s.LastErasure), cmp.Or(c.erasureSalt, s.ErasureSalt)
}

// Checkpoint writes anew the pages on which an entry has changed, with names that have a prefix, and gives the whole catalog.
func (c *Catalog) Checkpoint(ctx context.Context, prefix string) (Stored, error) {
	c.dropIndexes()
	old, unfolded := c.pages, c.unfolded(true)
	pages := make([][]Page, max(len(old), 1))
	var changed []int
	for i := range pages {
		if len(unfolded[i]) > 0 {
			changed = append(changed, i)
		} else if i < len(old) {
			pages[i] = old[i : i+1]
		}
	}
	err := parallel.Each(ctx, parallelPages, changed, func(ctx context.Context, i int) (err error) {
		var entries []*Entry
		if i < len(old) {
			entries, err = c.readEntries(ctx, old[i])
		}
		if err == nil {
			pages[i], err = c.writePages(ctx, prefix, overlay(entries, unfolded[i]))
		}
		return err
	})
	return Stored{
		Pages: slices.Concat(pages...), Coverage: c.coverage, Shapes: c.shapes, Schemas: c.schemas, BareTemplate: c.bareTemplate,
		OnceSince: c.onceSince, LastErasure: c.lastErasure, ErasureSalt: c.erasureSalt,
	}, err
}
