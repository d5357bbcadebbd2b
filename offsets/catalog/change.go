package catalog

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"

	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// Change gathers what one commit does to a catalog. Asked as a catalog, it answers for the state before the commit.
// Enter, Hide and UseSchema may be called concurrently.
type Change struct {
	*Catalog
	number int64
	adding sync.Mutex
	stored Stored
	// mayWait says that being an erasure's is no reason to commit.
	mayWait bool
}

// NewChange starts that of the commit with a number.
func (c *Catalog) NewChange(number int64) *Change {
	stored := Stored{Shapes: map[string]Shape{}, Schemas: map[string]string{}}
	if c.onceSince == 0 {
		stored.OnceSince = number
	}
	return &Change{Catalog: c, number: number, stored: stored}
}

// Stored is what the manifest gets.
func (c *Change) Stored() Stored { return c.stored }

// IsEmpty tells that there is nothing to commit.
func (c *Change) IsEmpty() bool {
	s := &c.stored
	return len(s.Entries)+len(s.Shapes)+len(s.DroppedPages) == 0 && s.Coverage == "" && (s.LastErasure == 0 || c.mayWait)
}

// Grow makes room for some entries at once, which takes less memory than one by one.
func (c *Change) Grow(entries int) { c.stored.Entries = slices.Grow(c.stored.Entries, entries) }

// Enter puts an output in the catalog, once a commit.
func (c *Change) Enter(entry Entry) {
	entry.Changed = Stamp{}
	c.adding.Lock()
	defer c.adding.Unlock()
	c.stored.Entries = append(c.stored.Entries, entry)
}

// SetCoverage records that all outputs have their entry, or no longer do.
func (c *Change) SetCoverage(coverage Coverage) {
	if coverage != c.coverage {
		c.stored.Coverage = coverage
	}
}

// Erasing makes the commit an erasure's, which has other processes read the erasures again.
func (c *Change) Erasing(erased Erasures) {
	c.stored.LastErasure, c.stored.ErasureSalt = c.number, cmp.Or(c.erasureSalt, erased.salts[0])
}

// Postpone follows Erasing, and saves a commit that would say nothing else: the next one, which must follow, is then the erasure's.
func (c *Change) Postpone() { c.mayWait = len(c.stored.Schemas) == 0 }

// Hide follows Erasing, and takes the entry of a removed output out. It leaves a tombstone with a salted hash for a path.
func (c *Change) Hide(entry Entry) {
	c.Enter(Entry{Path: entry.Path, Removed: true, Purged: true})
	c.Enter(Entry{Path: hiddenPath(c.stored.ErasureSalt, entry.Path), Times: entry.Times, Removed: true, Erased: true})
}

// HideNothing follows Erasing, and leaves the tombstone of a path that never was. By it, a follower of a state that
// was restored can tell that its cursor is of another chain of commits.
func (c *Change) HideNothing() {
	c.Enter(Entry{Path: hiddenPath(c.stored.ErasureSalt, target.Path{Name: rand.Text()}), Removed: true, Erased: true})
}

// ReplaceSchema follows Erasing, and gives the ID of a writer schema another text.
func (c *Change) ReplaceSchema(id, text string) { c.stored.Schemas[id] = text }

// DropDamagedPages gives up the pages that cannot be read, which it names. Their outputs are then without an entry.
func (c *Change) DropDamagedPages(ctx context.Context) ([]string, error) {
	for _, p := range c.pages {
		_, err := c.readEntries(ctx, p)
		if errors.Is(err, ErrDamagedPage) {
			c.stored.DroppedPages = append(c.stored.DroppedPages, p.Name)
		} else if err != nil {
			return nil, err
		}
	}
	if len(c.stored.DroppedPages) > 0 && c.coverage == Complete {
		c.SetCoverage(Unlisted)
	}
	return c.stored.DroppedPages, nil
}
